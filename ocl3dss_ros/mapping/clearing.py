"""Which remembered points a new scan sees through, because the thing has moved away."""

from typing import Any

import numpy as np

from ..core.scan import Array, Scan
from ..geometry.range_image import Pixels, project, render
from ..native.kernels import kernel

_SEARCH_ROWS = 8  # For a ray under a point: a little more than lie between 16 beams.
_HANGING_HEIGHT = 0.5  # In metres. What is higher may hang, as a barrier does,
_HANGING_GAP = 0.04  # so a ray must pass this close under it.
_MAP_SIDE = 512  # More voxels than lie across the map.
_SAME_THING_CLOUDS = 2  # Voxels that were last seen within so many clouds may be of one thing.


def seen_through(
    scan: Scan, on_ground: Array, origin: Array, places: Array, heights: Array, margin: float
) -> Array:
    """Whether each of the places, in the levelled scan's frame, is empty now.

    It is if the nearest ray at or under it goes on beyond it, and nothing stands in front of it or
    beside it. A ray over it would prove nothing, as low things lie between a lidar's beams.
    """
    pixels = project(scan.xyz, origin)
    nearest = render(pixels, scan.valid)
    non_ground = render(pixels, scan.valid & ~on_ground)
    top_row = int((pixels.rows * scan.valid).max(initial=0))
    return _is_empty(project(places, origin), heights, nearest, non_ground, top_row, margin)


@kernel
def with_tops(is_gone: Array, xyz: Array, seen: Array, size: float) -> Array:
    """Add what was last seen on top of the gone voxels. Against the sky, no ray can clear it."""
    gone_in_column = np.full((_MAP_SIDE, _MAP_SIDE), -1, np.int32)
    for gone in np.flatnonzero(is_gone):
        gone_in_column[_column(xyz[gone, 0], size), _column(xyz[gone, 1], size)] = gone
    result = is_gone.copy()
    for i in range(len(xyz)):
        below = gone_in_column[_column(xyz[i, 0], size), _column(xyz[i, 1], size)]
        if below >= 0 and xyz[i, 2] > xyz[below, 2]:
            result[i] |= abs(seen[i] - seen[below]) <= _SAME_THING_CLOUDS
    return result


@kernel
def _column(coordinate: float, size: float) -> int:
    return int(np.floor(coordinate / size)) % _MAP_SIDE


@kernel
def _is_empty(
    places: Pixels, heights: Array, nearest: Array, non_ground: Array, top_row: int, margin: float
) -> Array:
    columns, rows = nearest.shape
    is_empty = np.zeros(len(heights), np.bool_)
    for i, distance in enumerate(places.ranges):
        column: Any = np.int64(places.columns[i])
        row: Any = np.int64(places.rows[i])
        left = (column - 1) % columns
        right = (column + 1) % columns
        search = _SEARCH_ROWS
        if heights[i] > _HANGING_HEIGHT:
            search = int(min(_HANGING_GAP * (rows / 2) / (distance + 0.01), _SEARCH_ROWS))
        under = row + 1
        ray = np.inf
        while under > max(row - search, 0) and ray == np.inf:
            under -= 1
            ray = min(nearest[left, under], nearest[column, under], nearest[right, under])
        if row > top_row or not distance + margin / 3 < ray < np.inf:
            continue
        is_empty[i] = True
        for beside in (left, column, right):
            for level in range(max(under - 1, 0), min(row + 2, rows)):
                is_empty[i] &= non_ground[beside, level] > distance + margin
    return is_empty
