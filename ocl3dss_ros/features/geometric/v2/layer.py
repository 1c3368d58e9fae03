"""What the two layers share: windows, appearance, smoothing, and how descriptors are stored.

Level l has cells of 2^l voxels, and a cell's window is itself and its neighbours.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ....core.scan import Array
from ....geometry.grid import Pyramid, Segments
from ....geometry.reductions import sum_by
from ....native.kernels import kernel
from ...extractor import UNIT, FeatureRows
from ..squashing import deviation, magnitude
from .scene import LayeredScan, LayerVoxels

_MOST = np.float32(127)
Table: TypeAlias = Sequence[Array] | Array
"""Rows of equal length."""


class Rows(NamedTuple):
    """Some descriptors, each from about -1 to 1: of the voxels, or of their cells."""

    values: Table
    cells: Array | None = None


Group = Callable[[Any], Iterator[Rows]]
Groups = dict[Group, int]
"""A layer's groups, and how many descriptors each gives: intensity, colour, and then geometry."""


def rows_of(groups: Groups) -> FeatureRows:
    """Where the channels lie among a layer's descriptors."""
    lit, coloured, *_, end = np.cumsum([*groups.values()]).tolist()
    return FeatureRows(range(lit), range(lit, coloured), range(coloured, end))


def window_means(
    pyramid: Pyramid,
    rows: Table,
    levels: tuple[int, ...],
    weights: Array | None = None,
    prior: float = 1e-3,
) -> list[Array]:
    """At each level, the weighted means of the rows in every window, with a column a cell.

    `prior` is the weight of a 0 that each window starts with.
    """
    first, grids = levels[0], pyramid.grids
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

    groups: Groups
    pyramid: Pyramid
    segments: Segments
    smoothing_level: int

    def __init__(self, scene: LayeredScan, voxels: LayerVoxels) -> None:
        self.scene, self.voxels = scene, voxels
        self.xyz, self.height, self.columns = voxels.xyz, voxels.height, voxels.columns

    def __len__(self) -> int:
        return len(self.xyz)

    def means(
        self, rows: Table, levels: tuple[int, ...], weights: Array | None = None
    ) -> Iterator[tuple[Array, Array]]:
        """At each level, `window_means` and each voxel's cell."""
        means = window_means(self.pyramid, rows, levels, weights)
        return zip(means, (self.pyramid.cells[level] for level in levels), strict=True)

    def describe(self) -> Array:
        """A row of int8 for each descriptor, and a column for each voxel."""
        values, first = np.zeros((sum(self.groups.values()), len(self)), np.int8), 0
        for group, size in self.groups.items():
            number = first
            for rows, cells in group(self) if len(self) else ():
                _store(np.ascontiguousarray(rows, np.float32), cells, values[number:])
                number += len(rows)
            first += size
        return values

    def smooth(self, scores: Array, segment: float, window: float) -> Array:
        """As `LayerFeatures.smooth`."""
        rows, segments = np.ascontiguousarray(scores.T), self.segments
        sums = np.zeros((len(segments), len(rows) + 1), np.float32)
        _accumulate(segments.of_voxel, rows, None, sums)
        of_segments = sums[:, 1:].T * (np.float32(segment) / segments.sizes)
        [(of_windows, cells)] = self.means(rows, (self.smoothing_level,))
        smoothed = rows * np.float32(1 - segment - window)
        _add(np.ascontiguousarray(of_segments), segments.of_voxel, smoothed)
        _add(np.float32(window) * of_windows, cells, smoothed)
        return smoothed


def colour(layer: SceneLayer) -> Iterator[Rows]:
    """Brightness, contrast and two hues, of the voxel and of its windows."""
    if (own := layer.voxels.colour) is not None:
        yield Rows(2 * own.T[[0, 2, 3]])
        for (mean, square, *hues), cells in layer.means(own.T, (0, 2, 3)):
            yield Rows(2 * np.stack([mean, magnitude(deviation(mean, square), 0.1), *hues]), cells)


@kernel
def _store(rows: Array, cells: Array | None, out: Array) -> None:
    whole = np.empty(rows.shape[1], np.int8)
    for k in range(len(rows)):
        for i in range(len(whole)):
            whole[i] = np.rint(min(max(rows[k, i] * np.float32(UNIT), -_MOST), _MOST))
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
def _add(scores: Array, cells: Array, voxels: Array) -> None:
    for k in range(len(scores)):
        for i in range(len(cells)):
            voxels[k, i] += scores[k, cells[i]]
