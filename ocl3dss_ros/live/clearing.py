"""Which remembered points a new scan sees through, because the thing has moved away."""

from typing import Any

import numpy as np

from ..core.scan import Array, Scan
from ..native.kernels import kernel

_COLUMNS, _ROWS = 720, 400
"""Of the range image. Its pixels are about half a degree wide and a third of one high."""
_BELOW = 8
"""The rows in which a ray under a point is sought: a little more than lie between 16 beams."""
_HANGING, _THINNEST = 0.5, 0.04
"""In metres. What is higher may hang, as a barrier does, so a ray must pass this close under it."""
_SIDE = 512
"""More voxels than lie across the map."""
_TOGETHER = 2
"""Voxels that were last seen within so many clouds may be of one thing."""


def seen_through(
    scan: Scan, on_ground: Array, origin: Array, places: Array, heights: Array, margin: float
) -> Array:
    """Whether each of the places, in the upright scan's frame, is empty now.

    It is if the nearest ray at or under it goes on beyond it, and nothing stands in front of it or
    beside it. A ray over it would prove nothing, as low things lie between a lidar's beams.
    """
    nearest, standing = np.full((2, _COLUMNS, _ROWS), np.inf, np.float32)
    top = _render(*_pixels(scan.xyz, origin), scan.valid, on_ground, nearest, standing)
    return _compare(*_pixels(places, origin), heights, nearest, standing, top, margin)


@kernel
def with_tops(is_gone: Array, xyz: Array, seen: Array, size: float) -> Array:
    """Add what was last seen on top of the gone voxels. Against the sky, no ray can clear it."""
    below, result = np.full((_SIDE, _SIDE), -1, np.int32), is_gone.copy()
    for j in np.flatnonzero(is_gone):
        below[int(np.floor(xyz[j, 0] / size)) % _SIDE, int(np.floor(xyz[j, 1] / size)) % _SIDE] = j
    for i in range(len(xyz)):
        k = below[int(np.floor(xyz[i, 0] / size)) % _SIDE, int(np.floor(xyz[i, 1] / size)) % _SIDE]
        result[i] |= k >= 0 and xyz[i, 2] > xyz[k, 2] and abs(seen[i] - seen[k]) <= _TOGETHER
    return result


@kernel
def _pixels(xyz: Array, origin: Array) -> tuple[Array, Array, Array]:
    """Each point's column, row and range. Ratios stand in for angles, which are slow to compute."""
    columns, rows = np.empty(len(xyz), np.uint16), np.empty(len(xyz), np.uint16)
    ranges, tiny = np.empty(len(xyz), np.float32), 1e-9
    for i in range(len(xyz)):
        x, y, z = xyz[i, 0] - origin[0], xyz[i, 1] - origin[1], xyz[i, 2] - origin[2]
        flat, turn = np.sqrt(x * x + y * y), y / (abs(x) + abs(y) + tiny)
        columns[i] = min((1 + turn if x >= 0 else 3 - turn) * (_COLUMNS / 4), _COLUMNS - 1)
        rows[i] = min((1 + z / (flat + abs(z) + tiny)) * (_ROWS / 2), _ROWS - 1)
        ranges[i] = np.sqrt(flat * flat + z * z)
    return columns, rows, ranges


@kernel
def _render(
    columns: Array,
    rows: Array,
    ranges: Array,
    valid: Array,
    on_ground: Array,
    nearest: Array,
    standing: Array,
) -> int:
    """The least range in each pixel, of all points and of the raised ones. Returns the top row."""
    top = 0
    for i in range(len(ranges)):
        if valid[i]:
            pixel, top = (columns[i], rows[i]), max(top, rows[i])
            nearest[pixel] = min(nearest[pixel], ranges[i])
            standing[pixel] = min(standing[pixel], np.inf if on_ground[i] else ranges[i])
    return top


@kernel
def _compare(
    columns: Array,
    rows: Array,
    ranges: Array,
    heights: Array,
    nearest: Array,
    standing: Array,
    top: int,
    margin: float,
) -> Array:
    is_empty = np.zeros(len(ranges), np.bool_)
    for i in range(len(ranges)):
        column: Any = np.int64(columns[i])
        row: Any = np.int64(rows[i])
        left, right = (column - 1) % _COLUMNS, (column + 1) % _COLUMNS
        close = int(min(_THINNEST * (_ROWS / 2) / (ranges[i] + 0.01), _BELOW))
        under, ray = row + 1, np.inf
        while under > max(row - (close if heights[i] > _HANGING else _BELOW), 0) and ray == np.inf:
            under -= 1
            ray = min(nearest[left, under], nearest[column, under], nearest[right, under])
        if row > top or not ranges[i] + margin / 3 < ray < np.inf:
            continue
        is_empty[i] = True
        for beside in (left, column, right):
            for level in range(max(under - 1, 0), min(row + 2, _ROWS)):
                is_empty[i] &= standing[beside, level] > ranges[i] + margin
    return is_empty
