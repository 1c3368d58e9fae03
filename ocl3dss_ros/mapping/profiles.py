"""A scan as profiles: in each direction from the lidar, the lowest point at each range."""

from typing import NamedTuple

import numpy as np

from ..core.scan import Array
from ..features.surface import lowest_and_bare
from ..native.kernels import kernel

SECTORS = 256  # Each is 1 to 2 degrees wide, so every lidar's rings have a point in it.
_BINS = 256  # Of a sector. Half of them lie within _MIDDLE_RANGE, where they are 5 to 20 cm long.
_MIDDLE_RANGE = 12.0


class Profiles(NamedTuple):
    """The occupied bins, by sector and then by range. Places are in metres from the lidar."""

    starts: Array  # Each sector's first bin, and then the number of bins.
    xyz: Array  # Of each bin's lowest point.
    ranges: Array  # Likewise, on the floor plan.
    is_bare: Array  # Whether nothing stands on it.
    of_point: Array


def profiles_of(xyz: Array, lidar: Array) -> Profiles:
    """The profiles of a levelled scan's valid points."""
    starts, of_point = _number_bins(xyz, lidar)
    z = (xyz[:, 2] - xyz.dtype.type(lidar[2])).astype(np.float32)
    lowest, is_bare = lowest_and_bare(of_point, z, starts[-1])
    places = xyz.take(lowest, axis=0) - lidar
    return Profiles(starts, places, np.hypot(places[:, 0], places[:, 1]), is_bare, of_point)


@kernel
def _number_bins(xyz: Array, lidar: Array) -> tuple[Array, Array]:
    """Ratios stand in for angles and logarithms, which are slow to compute."""
    bins = np.empty(len(xyz), np.uint32)
    numbers = np.zeros(SECTORS * _BINS + 1, np.int64)
    for i in range(len(xyz)):
        x = xyz[i, 0] - lidar[0]
        y = xyz[i, 1] - lidar[1]
        turn = y / (abs(x) + abs(y) + 1e-9)
        sector = min(int((1 + turn if x >= 0 else 3 - turn) * (SECTORS / 4)), SECTORS - 1)
        distance = np.sqrt(x * x + y * y)
        ring = min(int(_BINS * distance / (distance + _MIDDLE_RANGE)), _BINS - 1)
        bins[i] = sector * _BINS + ring
        numbers[bins[i] + 1] = 1
    numbers = numbers.cumsum()
    for i in range(len(xyz)):
        bins[i] = numbers[bins[i]]
    return numbers[::_BINS].copy(), bins
