"""What is kept of a lidar's scans for a second. Places are in the tracks' frame."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from ..core.scan import Array, Scan
from ..geometry.rigid import transformed
from ..mapping.view import RangeView
from ..native.kernels import kernel
from .clustering import Expectation
from .groups import Groups
from .instances import Instances

_SETTLED_AGES = 0.5, 1.0  # In seconds. What one scan had in a shadow, the other mostly saw.
_SETTLED_REACH = 0.2  # In metres,
_SETTLED_RISE = 0.5  # and upwards. What is higher has come since, as a car does over a kerb.


class Sighting(NamedTuple):
    """A scan's rays, its objects, and the pillars that stood still."""

    lidar: Hashable
    time: float
    view: RangeView | None
    ids: Array  # Of each object's track.
    samples: Groups  # Some of each object's points.
    still_xyz: Array  # By rising x.
    still_floors: Array
    still_ids: Array  # Of each one's track, or 0.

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
        ids = tracks["id"].copy()
        is_moving = np.append(tracks["is_moving"], False).take(instances.of_pillar)
        still = np.flatnonzero(~is_moving & (expected.movers < 0))
        still = still.take(instances.pillars.xyz[still, 0].argsort())
        xyz = instances.pillars.xyz.take(still, axis=0)
        owners = np.append(ids, 0).take(instances.of_pillar.take(still))
        return cls(
            lidar, now, view, ids, samples, xyz, instances.pillars.floors.take(still), owners
        )

    def numbers_of(self, ids: Array) -> Array:
        """The number that each track's object has here, or -1."""
        if not len(self.ids):
            return np.full(len(ids), -1)
        order = self.ids.argsort()
        numbers = order.take(self.ids.searchsorted(ids, sorter=order), mode="clip")
        return np.where(self.ids.take(numbers) == ids, numbers, -1)


def samples_of(instances: Instances, scan: Scan, to_level: Array) -> Groups:
    """The places of each object's samples."""
    points, starts = instances.samples
    xyz = scan.xyz.take(points, axis=0)
    return Groups(transformed(to_level, xyz, np.float64), starts)


def at_ages(earlier: Sequence[Sighting], now: float, ages: Sequence[float]) -> list[Sighting]:
    """The sightings that come nearest to these ages, each once."""
    if not earlier:
        return []
    own = np.array([now - then.time for then in earlier])
    return [earlier[n] for n in {int(np.abs(own - age).argmin()) for age in ages}]


def are_settled(xyz: Array, ids: Array, earlier: Sequence[Sighting], now: float) -> Array:
    """Whether something stood still at each place before, which was not of the track in `ids`."""
    found = np.zeros(len(xyz), bool)
    for then in at_ages(earlier, now, _SETTLED_AGES):
        firsts = then.still_xyz[:, 0].searchsorted(xyz[:, 0] - _SETTLED_REACH)
        _find_neighbours(xyz, ids, then.still_xyz, then.still_ids, firsts, found)
    return found


@kernel
def _find_neighbours(
    xyz: Array, ids: Array, others: Array, other_ids: Array, firsts: Array, found: Array
) -> None:
    for i in range(len(xyz)):
        j = firsts[i]
        while j < len(others) and others[j, 0] < xyz[i, 0] + _SETTLED_REACH and not found[i]:
            squared = (others[j, 0] - xyz[i, 0]) ** 2 + (others[j, 1] - xyz[i, 1]) ** 2
            is_as_high = others[j, 2] > xyz[i, 2] - _SETTLED_RISE
            found[i] = squared < _SETTLED_REACH**2 and is_as_high and other_ids[j] != ids[i]
            j += 1
