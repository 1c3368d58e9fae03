"""Cutting a large cloud into tiles, along the faces of the coarsest columns, its blocks."""

from collections.abc import Iterator

import numpy as np

from ....core.scan import Array
from ....geometry.grid import Cells, column_keys
from ....native.kernels import kernel
from .scene import LEVELS

MAX_POINTS = 1 << 20  # Of a tile without its margin, unless they are too dense to part.
MARGIN = 2  # In blocks. The widest window reaches one, and what it averages may come from another.
_NARROWEST = 4 * MARGIN  # Halves of less would be mostly margin.


class Blocks:
    """A cloud's points, by block."""

    def __init__(self, xyz: Array, voxel_size: float, centre: Array) -> None:
        cells = Cells(column_keys(xyz, voxel_size, centre, LEVELS - 1))
        self._xy = cells.xy
        self._counts = np.bincount(cells.of_finer)
        self._starts = self._counts.cumsum() - self._counts
        self._order = np.empty(len(xyz), np.uint32)
        _sort(cells.of_finer, self._starts.copy(), self._order)

    def count(self, blocks: Array) -> int:
        return int(self._counts[blocks].sum())

    def points(self, blocks: Array) -> Array:
        """The indices of those blocks' points, block by block."""
        counts = self._counts[blocks]
        shifts = np.repeat(self._starts[blocks] - (counts.cumsum() - counts), counts)
        return self._order.take(np.arange(len(shifts)) + shifts)

    def tiles(self) -> Iterator[tuple[Array, Array]]:
        """Each tile's own blocks, and those of its margin."""
        return self._halved(np.arange(len(self._xy)), np.arange(0))

    def _halved(self, own: Array, others: Array) -> Iterator[tuple[Array, Array]]:
        xy = self._xy[own]
        beside = self._xy[others]
        low = xy.min(axis=0)
        high = xy.max(axis=0)
        margin = others[((beside >= low - MARGIN) & (beside <= high + MARGIN)).all(axis=1)]
        axis = (high - low).argmax()
        if self.count(own) <= MAX_POINTS or high[axis] - low[axis] < _NARROWEST:
            yield own, margin
            return
        order = xy[:, axis].argsort()
        totals = self._counts[own[order]].cumsum()
        middle = xy[order[np.searchsorted(totals, totals[-1] / 2)], axis]
        is_first = xy[:, axis] < max(middle, low[axis] + 1)
        for half in (is_first, ~is_first):
            yield from self._halved(own[half], np.concatenate([margin, own[~half]]))


@kernel
def _sort(blocks: Array, free: Array, order: Array) -> None:
    for point, block in enumerate(blocks):
        order[free[block]] = point
        free[block] += 1
