"""The objects of one scan, before anything is known of their tracks."""

from typing import NamedTuple

import numpy as np

from ..core.scan import Array, Labels
from ..mapping.ground import GroundEstimate
from .clustering import Expectation, cluster
from .groups import Groups
from .hulls import centres_of
from .pillars import Pillars, members_of

MAX_OBJECTS = 1000  # In a scan, and in all tracks.
_MAX_SAMPLES = 96


class Instances(NamedTuple):
    """A scan's objects, by their numbers."""

    pillars: Pillars
    of_pillar: Array  # Each one's object, or -1.
    hulls: Array
    is_small: Array  # No larger than a van, or indoors than a person.
    points: Groups
    samples: Groups  # Some of the points, which stand for each when its motion is measured.
    left_out: int  # The number of the farthest, if there were too many.


def instances_of(
    pillars: Pillars,
    expected: Expectation,
    ground: GroundEstimate,
    labels: Labels,
    lidar: Array,
    voxel_size: float,
) -> Instances:
    """`lidar` is where the scan was taken."""
    of_pillar, hulls, is_small = cluster(pillars, expected, voxel_size)
    left_out = max(len(hulls) - MAX_OBJECTS, 0)
    if left_out:
        kept = np.hypot(*(centres_of(hulls) - lidar[:2]).T).argsort()[:MAX_OBJECTS]
        numbers = np.full(len(hulls) + 1, -1)
        numbers[kept] = np.arange(MAX_OBJECTS)
        of_pillar = numbers.take(of_pillar)
        hulls = hulls.take(kept, axis=0)
        is_small = is_small.take(kept)
    points, parts = members_of(pillars, of_pillar, ground, labels, expected.movers >= 0)
    samples = points.sampled(_MAX_SAMPLES, parts)
    return Instances(pillars, of_pillar, hulls, is_small, points, samples, left_out)
