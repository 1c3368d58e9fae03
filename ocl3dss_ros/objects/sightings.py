"""What is kept of a lidar's scans for a second. Places are in the tracks' frame."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from ..core.scan import Array
from ..mapping.view import RangeView
from .clustering import Expectation
from .groups import Groups
from .instances import Instances
from .still import StillPillars

_SETTLED_AGES = 0.5, 1.0  # In seconds. What one scan had in a shadow, the other mostly saw.
_SETTLED_REACH = 0.2  # In metres,
_SETTLED_RISE = 0.5  # and upwards. What is higher has come since, as a car does over a kerb.


class Sighting(NamedTuple):
    """A scan's rays, its objects, and the pillars that stood still."""

    lidar: Hashable
    time: float
    view: RangeView | None
    numbers: dict[int, int]  # Of the objects, by their tracks' ids.
    samples: Groups  # Some of each object's points.
    still: StillPillars

    @classmethod
    def of(
        cls,
        lidar: Hashable,
        now: float,
        view: RangeView | None,
        instances: Instances,
        samples: Groups,
        tracks: Array,
        expected: Expectation,
    ) -> "Sighting":
        """A stray part of a moving thing is not still, or the thing would split as it passes."""
        ids = tracks["id"]
        numbers = {track: number for number, track in enumerate(ids.tolist())}
        is_moving = np.append(tracks["is_moving"], False).take(instances.of_pillar)
        owners = np.append(ids, 0).take(instances.of_pillar)
        pillars = instances.pillars
        is_still = ~is_moving & (expected.movers < 0)
        still = StillPillars.of(pillars.xyz, pillars.floors, owners, is_still)
        return cls(lidar, now, view, numbers, samples, still)


def by_age(earlier: Sequence[Sighting], now: float, age: float) -> list[Sighting]:
    """The sightings, from the one that comes nearest to that age."""
    return sorted(earlier, key=lambda then: abs(now - then.time - age))


def at_ages(earlier: Sequence[Sighting], now: float, ages: Sequence[float]) -> list[Sighting]:
    """The sightings that come nearest to these ages, each once."""
    nearest = (then for age in ages for then in by_age(earlier, now, age)[:1])
    return list({then.time: then for then in nearest}.values())


def are_settled(xyz: Array, ids: Array, earlier: Sequence[Sighting], now: float) -> Array:
    """Whether something stood still at each place before, which was not of the track in `ids`."""
    found = np.zeros(len(xyz), bool)
    for then in at_ages(earlier, now, _SETTLED_AGES):
        found |= then.still.nearest(xyz, ids, _SETTLED_REACH, _SETTLED_RISE) >= 0
    return found
