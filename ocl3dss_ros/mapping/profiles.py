"""A scan as profiles: in each direction from the lidar, the lowest point at each range."""

from typing import NamedTuple

import numpy as np

from ..core.scan import Array
from ..features.surface import lowest_points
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
    of_point = np.empty(len(xyz), np.uint32)
    numbers = np.zeros(SECTORS * _BINS + 1, np.uint32)
    _find_bins(xyz.ravel(), lidar[0], lidar[1], of_point)
    _number_bins(of_point, numbers)
    starts = numbers[::_BINS].astype(np.int64)
    _, places, is_bare = lowest_points(xyz, lidar, of_point, starts[-1])
    return Profiles(starts, places, np.hypot(places[:, 0], places[:, 1]), is_bare, of_point)


@kernel
def _find_bins(xyz: Array, lidar_x: float, lidar_y: float, bins: Array) -> None:
    """Ratios stand in for angles and logarithms, which are slow. Only a flat `xyz` vectorises."""
    for i in range(len(bins)):
        x = xyz[3 * i] - lidar_x
        y = xyz[3 * i + 1] - lidar_y
        turn = y / (abs(x) + abs(y) + 1e-9)
        sector = np.int32(min((1 + turn if x >= 0 else 3 - turn) * (SECTORS / 4), SECTORS - 1))
        distance = np.sqrt(x * x + y * y)
        ring = np.int32(min(_BINS * distance / (distance + _MIDDLE_RANGE), _BINS - 1))
        bins[i] = sector * _BINS + ring


@kernel
def _number_bins(bins: Array, numbers: Array) -> None:
    """Count only the occupied bins, in place. `numbers` gets how many lie before each."""
    for i in range(len(bins)):
        numbers[bins[i] + 1] = 1
    for n in range(1, len(numbers)):
        numbers[n] += numbers[n - 1]
    for i in range(len(bins)):
        bins[i] = numbers[bins[i]]
