"""Sparse grids of cubes or of vertical columns, and sums over their cells and neighbours."""

from copy import copy
from typing import Any

import numpy as np

from ..core.scan import Array
from ..native.kernels import kernel
from ..native.vectors import add_quad, store_quad, zero_quad
from .reductions import gather, gather_into, highest_by, median, sum_by

_BITS = 21  # Of each axis in a cell's key.
_AXIS_MASK = (1 << _BITS) - 1
COLUMN_STEP = 1 << _BITS  # From a column's key to that of the next along x.
_LOWEST_BITS = 1 | 1 << _BITS | 1 << 2 * _BITS
_ORIGIN = 1 << (_BITS - 1)
_REACH = _ORIGIN - 1024  # The margin keeps a neighbour's key from wrapping at any level.
_SHIFT = _ORIGIN + 0.4142135  # Keeps round coordinates, and a floor at the median, off the faces.
_POINTS_AT_ONCE = 1 << 16
_DIGIT_BITS = 11
_DIGITS = 1 << _DIGIT_BITS
_BEYOND_ANY_KEY = np.full(3, np.iinfo(np.int64).max)


class Cells:
    """The occupied cells in x, y, z order, so that a column's cubes are adjacent, bottom first."""

    def __init__(self, keys: Array) -> None:
        self.of_finer = np.empty(len(keys), np.uint32)  # The cell of each of the given keys.
        buffer = np.empty_like(keys)
        # Neighbours in a list are mostly in one cell, so only the first of each run is sorted.
        run_count = _find_runs(keys, buffer, self.of_finer)
        runs = buffer[:run_count].copy()
        cell_of_run = np.empty(run_count, np.uint32)
        cell_count = _number_cells(runs, _order_of(runs), buffer, cell_of_run)
        self.keys = buffer[:cell_count]
        gather_into(cell_of_run, self.of_finer, self.of_finer)

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def z(self) -> Array:
        """Each cube's z, in cells."""
        return self.keys & _AXIS_MASK

    @property
    def xy(self) -> Array:
        """Each column's x and y, in cells."""
        return np.stack([self.keys >> _BITS, self.keys & _AXIS_MASK], axis=1)

    def centres(self, level: int) -> Array:
        """The x and y of each column's centre, if these are the columns of that level."""
        from_origin = self.xy - (_ORIGIN >> level)
        return from_origin.astype(np.float32) * 2**level + (2**level / 2 + _ORIGIN - _SHIFT)

    def columns(self) -> "CellGrid":
        return CellGrid(self.keys >> _BITS, flat=True)


class CellGrid(Cells):
    """Cells with their windows: the occupied cells of the 3 x 3 (x 3) about each."""

    def __init__(self, keys: Array, flat: bool = False) -> None:
        super().__init__(keys)
        self._flat = flat
        slabs = (0,) if flat else (-1, 0, 1)
        lines = np.array([(x << 2 * _BITS) + (y << _BITS) for x in slabs for y in (-1, 0, 1)])
        cursors = np.zeros(len(lines), np.uint64)
        starts = np.zeros(len(self) + 1, np.int64)
        cells = np.empty(3 * len(lines) * len(self) + 3, np.uint32)
        _neighbours(np.concatenate([self.keys, _BEYOND_ANY_KEY]), lines, cursors, starts, cells)
        self.neighbours = starts, cells[: starts[-1]]  # The windows, as compressed rows.

    def coarser(self) -> "CellGrid":
        return CellGrid((self.keys & ~_LOWEST_BITS) >> 1, self._flat)

    @property
    def window_size(self) -> int:
        return 9 if self._flat else 27

    def offsets(self) -> Array:
        """The place of each of `neighbours` in its window, counted in x, y, z order."""
        corner = _LOWEST_BITS >> _BITS if self._flat else _LOWEST_BITS
        places = np.empty(len(self.neighbours[1]), np.uint8)
        _offsets(*self.neighbours, self.keys, corner, places)
        return places

    def around(self, rows: Array) -> Array:
        """Sum the rows in each cell's window."""
        width = rows.shape[1]
        if width < 4:
            quads = np.zeros((len(rows), 4), rows.dtype)
            quads[:, :width] = rows
            return self.around(quads)[:, :width]
        sums = np.empty_like(rows)
        sum_windows = _sum_windows if width > 4 else _sum_windows_of_four
        sum_windows(*self.neighbours, rows, sums)
        return sums

    def window_max(self, values: Array) -> Array:
        """The highest value in each cell's window."""
        highest = np.empty_like(values)
        _window_max(*self.neighbours, values, highest)
        return highest


class Pyramid:
    """Grids whose cells double in size, and the cell of each of some voxels at every level."""

    def __init__(self, grids: list[CellGrid], finest: Array) -> None:
        self.grids = grids
        self.cells = [finest]
        for grid in grids[1:]:
            self.cells.append(gather(grid.of_finer, self.cells[-1]))

    @classmethod
    def over(cls, grid: CellGrid, levels: int, finest: Array | None = None) -> "Pyramid":
        """The pyramid above a grid, by default for the voxels that the grid was made from."""
        grids = [grid]
        while len(grids) < levels:
            grids.append(grids[-1].coarser())
        return cls(grids, grid.of_finer if finest is None else finest)

    def of(self, voxels: Array) -> "Pyramid":
        """The same grids, for fewer voxels."""
        return Pyramid(self.grids, self.cells[0].take(voxels))

    def part(self, voxels: slice) -> "Pyramid":
        """The same grids, for a range of the voxels."""
        other = copy(self)
        other.cells = [cells[voxels] for cells in self.cells]
        return other

    def sums(self, rows: Array, levels: tuple[int, ...]) -> list[Array]:
        """At each of the rising `levels`, the sum of the voxels' rows in every cell's window."""
        rows = sum_by(self.cells[levels[0]], rows, len(self.grids[levels[0]]))
        sums = [self.grids[levels[0]].around(rows)]
        for level in range(levels[0] + 1, levels[-1] + 1):
            grid = self.grids[level]
            rows = sum_by(grid.of_finer, rows, len(grid))
            if level in levels:
                sums.append(grid.around(rows))
        return sums

    def highest(self, values: Array, level: int) -> Array:
        """The highest of the voxels' values in each voxel's window."""
        of_cells = highest_by(self.cells[level], values, len(self.grids[level]))
        return gather(self.grids[level].window_max(of_cells), self.cells[level])


class Segments:
    """A division of a layer's voxels into connected groups."""

    def __init__(self, of_voxel: Array) -> None:
        self.of_voxel = of_voxel
        self.sizes = np.bincount(of_voxel).astype(np.float32)

    def __len__(self) -> int:
        return len(self.sizes)

    def means(self, rows: Array) -> Array:
        return sum_by(self.of_voxel, rows, len(self)) / self.sizes[:, None]


def median_of(xyz: Array) -> Array:
    """The median of each axis. A grid that starts there does not depend on the origin."""
    return np.array([median(axis) for axis in xyz.T])


def quantise(xyz: Array, voxel_size: float, centre: Array) -> tuple[Cells, Array]:
    """The finest grid, and the points in units of its cells, measured from `centre`.

    Points beyond the keys' reach, a million cells, are drawn in to it.
    """
    keys, points = _keys_and_places(xyz, voxel_size, centre)
    return Cells(keys), points


def column_keys(xyz: Array, voxel_size: float, centre: Array, level: int) -> Array:
    """The key of each point's column at a level of the grid that `quantise` makes."""
    keys = np.empty(len(xyz), np.int64)
    for start in range(0, len(xyz), _POINTS_AT_ONCE):
        part = slice(start, start + _POINTS_AT_ONCE)
        cubes, _ = _keys_and_places(xyz[part], voxel_size, centre)
        x, y = cubes >> 2 * _BITS, (cubes >> _BITS) & _AXIS_MASK
        keys[part] = (x >> level) << _BITS | (y >> level)
    return keys


def components(grid: CellGrid, values: Array, step: float) -> Array:
    """Number the groups of cells that join by neighbours whose values differ by at most `step`.

    A cell whose value is NaN stays alone.
    """
    groups = np.arange(len(grid), dtype=np.uint32)
    _components(*grid.neighbours, values, step, groups)
    return groups


def _keys_and_places(xyz: Array, voxel_size: float, centre: Array) -> tuple[Array, Array]:
    keys = np.empty(len(xyz), np.int64)
    points = np.empty(xyz.shape)
    _locate(xyz.ravel(), tuple(map(float, centre)), float(voxel_size), points.ravel(), keys)
    return keys, points


def _order_of(keys: Array) -> Array:
    """The order that sorts the keys."""
    order = np.arange(len(keys), dtype=np.uint32)
    if (keys[:-1] <= keys[1:]).all():
        return order
    spare = np.empty_like(order)
    passes = _radix_sort(keys, order, spare, np.empty(_DIGITS + 1, np.uint32))
    return spare if passes % 2 else order


@kernel
def _locate(xyz: Array, centre: Any, size: float, points: Array, keys: Array) -> None:
    """`xyz` and `points` are flat, or the loop would not vectorise."""
    for i in range(len(keys)):
        key: Any = 0
        for axis in range(3):
            position = min(max((xyz[3 * i + axis] - centre[axis]) / size, -_REACH), _REACH)
            points[3 * i + axis] = position
            key = key << _BITS | np.int32(position + _SHIFT)
        keys[i] = key


@kernel
def _find_runs(keys: Array, firsts: Array, runs: Array) -> int:
    count = 0
    last = -1
    for i, key in enumerate(keys):
        count += key != last
        last = firsts[count - 1] = key
        runs[i] = count - 1
    return count


@kernel
def _radix_sort(keys: Array, order: Array, spare: Array, starts: Array) -> int:
    """Returns the passes, each of which swaps `order` and `spare`. An axis mostly takes one."""
    passes = 0
    for axis in range(0, 3 * _BITS, _BITS):
        low = _AXIS_MASK
        high = 0
        for i in range(len(keys)):
            low = min(low, keys[i] >> axis & _AXIS_MASK)
            high = max(high, keys[i] >> axis & _AXIS_MASK)
        for shift in range(0, _BITS, _DIGIT_BITS):
            if not high - low >> shift:
                break
            digits = min((high - low >> shift) + 1, _DIGITS)
            for digit in range(digits + 1):
                starts[digit] = 0
            for i in range(len(keys)):
                starts[(((keys[i] >> axis & _AXIS_MASK) - low >> shift) & _DIGITS - 1) + 1] += 1
            for digit in range(digits):
                starts[digit + 1] += starts[digit]
            for i in range(len(keys)):
                digit = ((keys[order[i]] >> axis & _AXIS_MASK) - low >> shift) & _DIGITS - 1
                spare[starts[digit]] = order[i]
                starts[digit] += 1
            order, spare = spare, order
            passes += 1
    return passes


@kernel
def _number_cells(keys: Array, order: Array, unique: Array, groups: Array) -> int:
    count = 0
    last = -1
    for i in order:
        count += keys[i] != last
        last = unique[count - 1] = keys[i]
        groups[i] = count - 1
    return count


@kernel
def _neighbours(keys: Array, lines: Array, cursors: Array, starts: Array, cells: Array) -> None:
    """A cursor for each adjacent line of three cells only ever moves forward through the keys."""
    # Unsigned indices need no test for being negative, which would double the time.
    one = np.uint64(1)
    two = np.uint64(2)
    count = np.uint64(0)
    for i in range(len(starts) - 1):
        for line in range(len(lines)):
            low = keys[i] + lines[line] - 1
            j = cursors[line]
            j += np.uint64((keys[j] < low) + (keys[j + one] < low) + (keys[j + two] < low))
            while keys[j] < low:
                j += one
            cursors[line] = j
            # Write all three candidates and count the real ones: a branch here mispredicts.
            cells[count], cells[count + one], cells[count + two] = j, j + one, j + two
            end = low + 3
            count += np.uint64((keys[j] < end) + (keys[j + one] < end) + (keys[j + two] < end))
        starts[i + 1] = count


@kernel
def _offsets(starts: Array, cells: Array, keys: Array, corner: int, places: Array) -> None:
    for i, key in enumerate(keys):
        for n in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            step = keys[cells[n]] - key + corner
            places[n] = 9 * (step >> 2 * _BITS) + 3 * (step >> _BITS & 3) + (step & 3)


@kernel
def _sum_windows(starts: Array, cells: Array, rows: Array, sums: Array) -> None:
    """Sum twelve columns at a time, in registers. A row's last quads may overlap."""
    last = rows.shape[1] - 4
    for first in range(0, rows.shape[1], 12):
        p, q, r = min(first, last), min(first + 4, last), min(first + 8, last)
        for i in range(len(rows)):
            a = b = c = zero_quad(rows)
            for n in range(starts[i], starts[i + 1]):
                j = cells[np.uint64(n)]
                a = add_quad(a, rows, j, p)
                b = add_quad(b, rows, j, q)
                c = add_quad(c, rows, j, r)
            store_quad(a, sums, i, p)
            store_quad(b, sums, i, q)
            store_quad(c, sums, i, r)


@kernel
def _sum_windows_of_four(starts: Array, cells: Array, rows: Array, sums: Array) -> None:
    for i in range(len(rows)):
        total = zero_quad(rows)
        for n in range(starts[i], starts[i + 1]):
            total = add_quad(total, rows, cells[np.uint64(n)], 0)
        store_quad(total, sums, i, 0)


@kernel
def _window_max(starts: Array, cells: Array, values: Array, highest: Array) -> None:
    for i in range(len(values)):
        best = values[i]
        last = np.uint64(starts[i + 1] - 1)
        # Nine at a time, with the last one repeated: a loop of varying length mispredicts.
        for first in range(starts[i], starts[i + 1], 9):
            for k in range(9):
                value = values[cells[min(np.uint64(first + k), last)]]
                best = value if value > best else best
        highest[i] = best


@kernel
def _components(starts: Array, cells: Array, values: Array, step: float, parent: Array) -> None:
    """Union-find in which a parent always comes before its child, so one pass numbers them."""
    for i in range(len(values)):
        for n in range(starts[i], starts[i + 1]):
            if cells[n] >= i:
                break
            if abs(values[i] - values[cells[n]]) <= step:
                a, b = parent[i], parent[cells[n]]
                while a != b:
                    a, b = max(a, b), min(a, b)
                    above = parent[a]
                    parent[a] = b if above == a else min(above, b)
                    a = b if above == a else above
    count = 0
    for i in range(len(parent)):
        is_root = parent[i] == i
        parent[i] = count if is_root else parent[parent[i]]
        count += is_root
