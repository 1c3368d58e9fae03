"""What the two layers share: windows, appearance, smoothing, and how descriptors are stored.

Level l has cells of 2^l voxels, and a cell's window is itself and its neighbours.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from ....core.scan import Array
from ....geometry.grid import Pyramid, Segments
from ....geometry.reductions import add_gathered, sum_by
from ....native.kernels import kernel
from ...extractor import UNIT
from ..shape import deviation, squash
from .scene import LayeredScan, LayerVoxels

_INT8_MAX = np.float32(127)
Table: TypeAlias = Sequence[Array] | Array  # Rows of equal length.
Levels: TypeAlias = tuple[int, ...]  # In rising order.


class Rows(NamedTuple):
    """Some descriptors, each from about -1 to 1: of the voxels, or of their cells."""

    values: Any  # A Table.
    cells: Array | None = None


Groups = dict[Callable[[Any], Iterator[Rows]], int]
"""A layer's groups, and how many descriptors each gives: intensity, colour, and then geometry."""


def window_means(
    pyramid: Pyramid, rows: Table, levels: Levels, weights: Array | None = None, prior: float = 1e-3
) -> list[Array]:
    """At each level, the weighted means of the rows in every window, with a column a cell.

    `prior` is the weight of a 0 that each window starts with.
    """
    first = levels[0]
    grids = pyramid.grids
    # The window's sums go four columns at a time.
    sums = np.zeros((len(grids[first]), max(len(rows) + 1, 4)), np.float32)
    given = None if weights is None else weights.astype(np.float32, copy=False)
    _accumulate(pyramid.cells[first], np.ascontiguousarray(rows, np.float32), given, sums)
    means = []
    for level in range(first, levels[-1] + 1):
        if level > first:
            sums = sum_by(grids[level].of_finer, sums, len(grids[level]))
        if level in levels:
            means.append(np.empty((len(rows), len(sums)), np.float32))
            _divide(grids[level].around(sums), np.float32(prior), means[-1])
    return means


class SceneLayer:
    """A layer's voxels, with the windows and the segments that hold no others."""

    groups: ClassVar[Groups]
    pyramid: Pyramid
    segments: Segments
    smoothing_level: int

    def __init__(self, scene: LayeredScan, voxels: LayerVoxels) -> None:
        self.scene = scene
        self.voxels = voxels
        self.xyz = voxels.xyz
        self.height = voxels.height
        self.columns = voxels.columns

    def __len__(self) -> int:
        return len(self.xyz)

    def means(self, rows: Table, levels: Levels, weights: Array | None = None) -> Iterator[Rows]:
        """At each level, `window_means` and each voxel's cell."""
        means = window_means(self.pyramid, rows, levels, weights)
        return map(Rows, means, (self.pyramid.cells[level] for level in levels))

    def describe(self) -> Array:
        """The descriptors: a row of int8 for each, and a column for each voxel."""
        values = np.zeros((sum(self.groups.values()), len(self)), np.int8)
        first = 0
        for group, size in self.groups.items():
            number = first
            for rows, cells in group(self) if len(self) else ():
                table = np.ascontiguousarray(rows, np.float32)
                _store(table, cells, np.empty(table.shape[1], np.int8), values[number:])
                number += len(rows)
            first += size
        return values

    def smooth(self, scores: Array, segment: float, window: float) -> Array:
        """As `LayerFeatures.smooth`."""
        rows = np.ascontiguousarray(scores.T)
        sums = np.zeros((len(self.segments), len(rows) + 1), np.float32)
        _accumulate(self.segments.of_voxel, rows, None, sums)
        of_segments = sums[:, 1:].T * (np.float32(segment) / self.segments.sizes)
        of_windows, cells = next(self.means(rows, (self.smoothing_level,)))
        smoothed = rows * np.float32(1 - segment - window)
        add_gathered(np.ascontiguousarray(of_segments), self.segments.of_voxel, smoothed)
        add_gathered(np.float32(window) * of_windows, cells, smoothed)
        return smoothed

    def smooth_sparse(self, classes: Array, scores: Array, segment: float, window: float) -> Array:
        """As `LayerFeatures.smooth_sparse`."""
        grid = self.pyramid.grids[self.smoothing_level]
        cells = self.pyramid.cells[self.smoothing_level]
        width = int(classes.max()) + 2  # The last column counts the voxels.
        of_segments = np.zeros((len(self.segments), width), np.float32)
        of_cells = np.zeros((len(grid), width), np.float32)
        _add_sparse(self.segments.of_voxel, classes, scores, of_segments)
        _add_sparse(cells, classes, scores, of_cells)
        smoothed = scores * np.float32(1 - segment - window)
        _add_means(of_segments, self.segments.of_voxel, classes, np.float32(segment), smoothed)
        _add_means(grid.around(of_cells), cells, classes, np.float32(window), smoothed)
        return smoothed


def colour(layer: SceneLayer) -> Iterator[Rows]:
    """Brightness, contrast and two hues, of the voxel and of its windows."""
    if (own := layer.voxels.colour) is not None:
        yield Rows(2 * own.T[[0, 2, 3]])
        for (mean, square, *hues), cells in layer.means(own.T, (0, 2, 3)):
            yield Rows(2 * np.stack([mean, squash(deviation(mean, square), 0.1), *hues]), cells)


@kernel
def _store(rows: Array, cells: Array | None, whole: Array, out: Array) -> None:
    for k in range(len(rows)):
        for i in range(len(whole)):
            whole[i] = np.rint(min(max(rows[k, i] * np.float32(UNIT), -_INT8_MAX), _INT8_MAX))
        for i in range(out.shape[1]):
            out[k, i] = whole[i if cells is None else cells[i]]


@kernel
def _accumulate(cells: Array, rows: Array, weights: Array | None, sums: Array) -> None:
    """Each cell's weight, and then its weighted sum of each row."""
    for i, cell in enumerate(cells):
        weight = np.float32(1) if weights is None else weights[i]
        sums[cell, 0] += weight
        for k in range(len(rows)):
            sums[cell, np.uint64(k + 1)] += weight * rows[k, i]


@kernel
def _divide(sums: Array, prior: float, means: Array) -> None:
    for i in range(len(sums)):
        scale = np.float32(1) / (sums[i, 0] + prior)
        for k in range(len(means)):
            means[k, i] = sums[i, k + 1] * scale


@kernel
def _add_sparse(cells: Array, classes: Array, scores: Array, sums: Array) -> None:
    for i, cell in enumerate(cells):
        sums[cell, -1] += 1
        for k in range(len(scores)):
            sums[cell, classes[k, i]] += scores[k, i]


@kernel
def _add_means(sums: Array, cells: Array, classes: Array, share: float, out: Array) -> None:
    for i, cell in enumerate(cells):
        factor = share / sums[cell, -1]
        for k in range(len(out)):
            out[k, i] += factor * sums[cell, classes[k, i]]
