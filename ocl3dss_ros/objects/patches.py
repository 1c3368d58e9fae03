"""Patches: pillars of one kind that touch, and the gaps between them. Lengths are in metres."""

from typing import Any

import numpy as np

from ..core.scan import Array
from ..geometry.grid import COLUMN_STEP
from ..native.kernels import kernel
from ..native.vectors import LANES, floats_at, gated, load, maximum, spread, store

# Between the middles of pillars.
TOUCH = 0.33
_TOUCH_CELLS = 2
_MAX_GAP = 2.0  # Between a thing and a fragment, as between a car's rear and its roof.
_GAP_CELLS = 10
_STRIPS = np.array([-COLUMN_STEP, 0, COLUMN_STEP])  # From a key to those of the strips round it.
_X, _Y, _CELL_X, _CELL_Y, _PATCH, _NEAREST = _ROWS = range(6)  # Of the table that is searched.


def patches_of(keys: Array, xyz: Array, kinds: Array) -> tuple[Array, int]:
    """Each pillar's patch, and the number of patches."""
    patches = np.arange(len(keys))
    return patches, _number(keys, xyz, kinds, patches)


def gaps_between(keys: Array, xyz: Array, patches: Array) -> tuple[Array, Array, Array]:
    """For each pillar near another patch: its own patch, the nearest other, and the gap.

    The narrowest gaps come first.
    """
    nearest = _nearest_others(keys, xyz, patches)
    own = np.flatnonzero(nearest >= 0)
    others = nearest.take(own)
    x, y, _ = (xyz.take(own, axis=0) - xyz.take(others, axis=0)).T
    gaps = np.sqrt(x * x + y * y)
    order = gaps.argsort()
    return patches.take(own.take(order)), patches.take(others.take(order)), gaps.take(order)


def _nearest_others(keys: Array, xyz: Array, patches: Array) -> Array:
    """For each pillar, the nearest of another patch, or -1.

    The pillars are sorted into strips as wide as a gap. Those that fill a vector then lie close
    together, and all their neighbours are in three runs.
    """
    count = len(keys)
    nearest = np.empty(count, np.int64)
    if not count:
        return nearest
    cell_x = keys // COLUMN_STEP
    cell_y = keys - cell_x * COLUMN_STEP
    strip_keys = cell_x // _GAP_CELLS * COLUMN_STEP + cell_y
    order = strip_keys.argsort()
    strip_keys = strip_keys.take(order)
    starts = np.arange(0, count, LANES)
    lowest = strip_keys.take(starts) - _GAP_CELLS
    highest = strip_keys.take(starts + LANES - 1, mode="clip") + _GAP_CELLS
    firsts = strip_keys.searchsorted(_STRIPS[:, None] + lowest)
    ends = strip_keys.searchsorted(_STRIPS[:, None] + highest, "right")
    x, y, _ = xyz[count // 2]  # From there, float32 is fine enough in any frame.
    table = np.zeros((len(_ROWS), len(starts) * LANES), np.float32)
    for row, values in enumerate((xyz[:, 0] - x, xyz[:, 1] - y, cell_x, cell_y, patches)):
        table[row, :count] = values.take(order)
    _search(table, firsts, ends)
    nearest[order] = np.append(-1, order).take(table[_NEAREST, :count].astype(np.int64))
    return nearest


@kernel
def _search(table: Array, firsts: Array, ends: Array) -> None:
    """Fill the table's last row with the nearest column of another patch, counted from 1."""
    floats = floats_at(table.ctypes.data)
    width = table.shape[1]
    zero = spread(0)
    one = spread(1)
    for block in range(firsts.shape[1]):
        start = block * LANES
        best = nearest = zero
        for strip in range(len(firsts)):
            for j in range(np.uint64(firsts[strip, block]), np.uint64(ends[strip, block])):
                x = load(floats, _X * width + start) - spread(table[_X, j])
                y = load(floats, _Y * width + start) - spread(table[_Y, j])
                cells_x = load(floats, _CELL_X * width + start) - spread(table[_CELL_X, j])
                cells_y = load(floats, _CELL_Y * width + start) - spread(table[_CELL_Y, j])
                other = load(floats, _PATCH * width + start) - spread(table[_PATCH, j])
                between = maximum(maximum(cells_x, zero - cells_x) - one, zero)
                in_disc = spread(_GAP_CELLS**2 + 1) - between * between - cells_y * cells_y
                closeness = gated(spread(_MAX_GAP**2) - x * x - y * y, in_disc * other * other)
                nearest = maximum(nearest, gated(spread(j + 1), closeness - best))
                best = maximum(best, closeness)
        store(floats, _NEAREST * width + start, nearest)


@kernel
def root_of(parents: Array, item: Any) -> int:
    """The item that stands for that one's group. The way to it gets shorter."""
    while parents[item] != item:
        parents[item] = parents[parents[item]]
        item = parents[item]
    return item


@kernel
def _number(keys: Array, xyz: Array, kinds: Array, parents: Array) -> int:
    count = np.uint64(len(keys))
    step = np.uint64(1)
    for line in range(_TOUCH_CELLS + 1):
        first = np.uint64(0)
        for i in range(count):
            middle = keys[i] + line * COLUMN_STEP
            while first < count and (first <= i or keys[first] < middle - _TOUCH_CELLS):
                first += step
            j = first
            while j < count and keys[j] <= middle + _TOUCH_CELLS:
                x = xyz[i, 0] - xyz[j, 0]
                y = xyz[i, 1] - xyz[j, 1]
                touch = (kinds[i] == kinds[j]) & (x * x + y * y < TOUCH**2)
                if touch & (parents[i] != parents[j]):
                    one = root_of(parents, parents[i])
                    other = root_of(parents, parents[j])
                    parents[max(one, other)] = parents[i] = parents[j] = min(one, other)
                j += step
    patches = 0
    for i in range(count):  # A parent comes before its child, so it has its number already.
        is_root = parents[i] == np.int64(i)
        parents[i] = patches if is_root else parents[parents[i]]
        patches += is_root
    return patches
