"""The part of a scan round a click or a mark. Lengths are in voxels, unless they say otherwise."""

import math
from typing import NamedTuple

import numpy as np

from ..core.scan import Array, Scan
from ..features.surface import columns_of, heights_of
from ..geometry.grid import Cells, quantise
from ..geometry.reductions import lowest_by
from ..native.kernels import kernel

GROUND_HEIGHT = 0.5  # Up to this height, a point is of the ground.
_MARGIN = 75


class Surroundings(NamedTuple):
    """Valid points, in metres from `place`."""

    place: Array
    points: Array  # Their places in the scan, rising.
    xyz: Array
    height: Array  # Above the ground.

    @classmethod
    def of(
        cls, scan: Scan, chosen: Array, voxel_size: float, middle: int | None = None
    ) -> "Surroundings":
        """Those of the chosen points. The place is `middle`'s, by default the most central's."""
        own = scan.xyz.take(chosen, axis=0).astype(np.float64)
        if middle is None:
            middle = chosen[np.square(own - own.mean(axis=0)).sum(axis=1).argmin()]
        place = scan.xyz[middle].astype(np.float64)
        margin = _MARGIN * voxel_size
        points = in_box(scan.xyz, own.min(axis=0) - margin, own.max(axis=0) + margin)
        points = points[scan.valid[points]]
        xyz = (scan.xyz.take(points, axis=0) - place).astype(np.float32)
        return cls(place, points, xyz, heights_of(columns_of(xyz)).above_ground)


def cells_of(xyz: Array, size: float, kinds: Array | None = None) -> Cells:
    """Cubes of that size, which are parted further by the points' kinds, if those are given."""
    cubes, _ = quantise(xyz, size, np.zeros(3))
    if kinds is None:
        return cubes
    return Cells(cubes.of_finer.astype(np.int64) << 20 | kinds)


def one_in_each(cells: Cells) -> Array:
    """A point of each cell."""
    return lowest_by(cells.of_finer, np.zeros(len(cells.of_finer), np.float32), len(cells))


def thinned(xyz: Array, size: float) -> Array:
    """The places in `xyz` of one point for each cube of that size."""
    return one_in_each(cells_of(xyz, size)) if len(xyz) else np.empty(0, np.intp)


def in_box(xyz: Array, low: Array, high: Array) -> Array:
    """The points between two corners."""
    points = np.empty(len(xyz), np.int64)
    count = _list_in_box(xyz, low, high, points)
    return points[:count].copy()


@kernel
def _list_in_box(xyz: Array, low: Array, high: Array, points: Array) -> int:
    count = 0
    for i in range(len(xyz)):
        if low[0] <= xyz[i, 0] <= high[0] and low[1] <= xyz[i, 1] <= high[1]:
            points[count] = i
            count += low[2] <= xyz[i, 2] <= high[2]
    return count


@kernel
def nearest_point(xyz: Array, valid: Array, place: Array) -> tuple[int, float]:
    """The valid point that is nearest to a place, and its distance."""
    nearest = 0
    least = np.inf
    for i in range(len(xyz)):
        x, y, z = xyz[i, 0] - place[0], xyz[i, 1] - place[1], xyz[i, 2] - place[2]
        squared = x * x + y * y + z * z
        if valid[i] and squared < least:
            nearest = i
            least = squared
    return nearest, math.sqrt(least)
