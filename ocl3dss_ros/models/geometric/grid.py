"""Sparse grids of cubes or of vertical columns, and sums over their cells and neighbours."""

from functools import cached_property

import numpy as np

from ...scan import Array
from .compiled import kernel

_BITS = 21
_AXIS = (1 << _BITS) - 1
_MIDDLE = 1 << (_BITS - 1)
_REACH = _MIDDLE - 1024  # The margin keeps a neighbour's key from wrapping at any level.
_LOW_BITS = 1 | 1 << _BITS | 1 << 2 * _BITS


class Grid:
    """The occupied cells in x, y, z order, so that a column's cubes are adjacent, bottom first."""

    def __init__(self, keys: Array, finer: "Grid | None" = None) -> None:
        self.keys, self.of_finer = _group(keys, np.argsort(keys))
        """`of_finer` gives the cell of each thing that this grid was made from."""
        self.of_voxel: Array = (
            np.arange(len(self), dtype=np.uint32)
            if finer is None
            else self.of_finer.take(finer.of_voxel)
        )

    def __len__(self) -> int:
        return len(self.keys)

    def coarser(self) -> "Grid":
        return Grid((self.keys & ~_LOW_BITS) >> 1, self)

    def columns(self) -> "Grid":
        return Grid(self.keys & ~_AXIS | _MIDDLE, self)

    @cached_property
    def neighbours(self) -> tuple[Array, Array]:
        """Compressed rows of the occupied cells among each cell's 3 x 3 x 3, itself included."""
        starts = np.zeros(len(self) + 1, np.int64)
        cells = np.empty(27 * len(self) + 3, np.uint32)
        _neighbours(np.append(self.keys, [np.iinfo(np.int64).max] * 3), starts, cells)
        return starts, cells[: starts[-1]]

    def collect(self, rows: Array) -> Array:
        """Sum the rows of the finer grid into the cells of this one."""
        return sum_by(self.of_finer, rows, len(self))

    def around(self, rows: Array) -> Array:
        """Sum the rows of each cell's neighbours."""
        sums = np.zeros_like(rows)
        _around(*self.neighbours, rows, sums)
        return sums


def voxelise(xyz: Array, voxel_size: float) -> tuple[Grid, Array]:
    """The finest grid, and the points in units of its cells, measured from their median.

    The median makes everything independent of the origin. Points beyond the keys' reach, a
    million cells, are drawn in to it.
    """
    middle = len(xyz) // 2
    centre = np.array([np.partition(axis, middle)[middle] for axis in xyz.T], np.float64)
    keys, points = np.empty(len(xyz), np.int64), np.empty(xyz.shape)
    _locate(xyz.astype(np.float64, copy=False), centre, voxel_size, keys, points)
    return Grid(keys), points


def sum_by(groups: Array, rows: Array, count: int) -> Array:
    sums = np.zeros((count, rows.shape[1]), rows.dtype)
    _sum_by(groups, rows, sums)
    return sums


@kernel
def _locate(xyz: Array, centre: Array, size: float, keys: Array, points: Array) -> None:
    for i in range(len(xyz)):
        key = 0
        for axis in range(3):
            position = min(max((xyz[i, axis] - centre[axis]) / size, -_REACH), _REACH)
            points[i, axis] = position
            # The odd shift keeps round coordinates, and a floor at the median, off cell faces.
            key = key << _BITS | int(position + (_MIDDLE + 0.4142135))
        keys[i] = key


def _group(keys: Array, order: Array) -> tuple[Array, Array]:
    unique, groups = np.empty_like(keys), np.empty(len(keys), np.uint32)
    return unique[: _number(keys, order, unique, groups)], groups


@kernel
def _number(keys: Array, order: Array, unique: Array, groups: Array) -> int:
    count, last = 0, -1
    for i in order:
        count += keys[i] != last
        last = unique[count - 1] = keys[i]
        groups[i] = count - 1
    return count


@kernel
def _neighbours(keys: Array, starts: Array, cells: Array) -> None:
    """Nine cursors, one for each adjacent column, only ever move forward through the keys."""
    cursors = np.zeros(9, np.int64)
    count = 0
    for i in range(len(starts) - 1):
        for column in range(9):
            low = keys[i] + ((column // 3 - 1) << 2 * _BITS) + ((column % 3 - 1) << _BITS) - 1
            j = cursors[column]
            j += keys[j] < low
            j += keys[j] < low
            while keys[j] < low:
                j += 1
            cursors[column] = j
            # Write all three candidates and count the real ones: a branch here mispredicts.
            cells[count], cells[count + 1], cells[count + 2] = j, j + 1, j + 2
            count += (keys[j] < low + 3) + (keys[j + 1] < low + 3) + (keys[j + 2] < low + 3)
        starts[i + 1] = count


@kernel
def _sum_by(groups: Array, rows: Array, sums: Array) -> None:
    for i in range(len(rows)):
        group = groups[i]
        for k in range(rows.shape[1]):
            sums[group, k] += rows[i, k]


@kernel
def _around(starts: Array, cells: Array, rows: Array, sums: Array) -> None:
    for i in range(len(rows)):
        for n in range(starts[i], starts[i + 1]):
            j = cells[n]
            for k in range(rows.shape[1]):
                sums[i, k] += rows[j, k]
