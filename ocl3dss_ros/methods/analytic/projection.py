"""A random layer of rectified units, each of which reads a few descriptors."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.scan import Array
from ...native.kernels import kernel
from ...native.vectors import LANES, Floats, floats_at, gated, ints_at, load, spread, store

_TILE, _FEATURES, _CLASSES = 3 * LANES, 128, 3
"""Three registers of voxels by three classes leave AVX2 enough registers for the factors."""


class Projection(NamedTuple):
    """The random weights of one layer's units."""

    inputs: Array  # Six descriptors a feature.
    gains: Array  # Their six weights, and a bias.

    def features(self, values: Array) -> Array:
        """A row for each feature, a column for each of the descriptors' columns."""
        features = np.empty((len(self.inputs), values.shape[1]), np.float32)
        _features(np.ascontiguousarray(values), self.inputs, self.gains, features)
        return features

    def scores(
        self, values: Array, weights: Sequence[Array], coloured: bool, part: int, parts: int
    ) -> Array:
        """`weights.T @ features` for one of equal parts of the voxels, with no features held.

        It stacks the results of all the `weights`. Short ones read only the first features.
        """
        start, stop = (values.shape[1] * end // parts for end in (part, part + 1))
        triples = [(w, k) for w in weights for k in range(0, w.shape[1], _CLASSES)]
        depths = np.array([len(w) for w, _ in triples])
        packed = np.zeros((len(triples), depths.max(), _CLASSES), np.float32)
        rows: list[int] = []  # Those of the padded triples that are a class's.
        for number, (w, k) in enumerate(triples):
            width = min(_CLASSES, w.shape[1] - k)
            packed[number, : len(w), :width] = w[:, k : k + width]
            rows += range(number * _CLASSES, number * _CLASSES + width)
        # A feature's last two inputs are for colour.
        has_six = (self.gains[:, 4:6] != 0).any(axis=1) & coloured
        layer = (self.inputs * _TILE).astype(np.int32), np.ascontiguousarray(self.gains), has_six
        scores = np.empty((len(rows), stop - start), np.float32)
        buffers = tuple(map(_buffer, (len(values), _FEATURES, len(triples) * _CLASSES)))
        _scores(values, start, layer, (packed, depths, np.array(rows)), buffers, scores)
        return scores


@kernel
def _features(values: Array, inputs: Array, gains: Array, out: Array) -> None:
    """Rows are indexed in place: a view of each would cost more than its arithmetic."""
    for n in range(len(out)):
        a, b, c = inputs[n, 0], inputs[n, 1], inputs[n, 2]
        d, e, f = inputs[n, 3], inputs[n, 4], inputs[n, 5]
        ga, gb, gc = gains[n, 0], gains[n, 1], gains[n, 2]
        gd, ge, gf, bias = gains[n, 3], gains[n, 4], gains[n, 5], gains[n, 6]
        for i in range(out.shape[1]):
            total = bias + ga * values[a, i] + gb * values[b, i] + gc * values[c, i]
            total = total + gd * values[d, i] + ge * values[e, i] + gf * values[f, i]
            out[n, i] = max(total, np.float32(0))


def _buffer(rows: int) -> Array:
    """The memory for a tile. It starts on a cache line, so that no load straddles two."""
    buffer = np.zeros(rows * _TILE + 16, np.float32)
    return buffer[-buffer.ctypes.data % 64 // 4 :][: rows * _TILE].reshape(rows, _TILE)


@kernel
def _row(matrix: Floats, at: int) -> Any:
    return load(matrix, at), load(matrix, at + LANES), load(matrix, at + 2 * LANES)


@kernel
def _put(matrix: Floats, at: int, values: Any) -> None:
    for part in range(3):
        store(matrix, at + part * LANES, values[part])


@kernel
def _plus(sums: Any, factor: float, row: Any) -> Any:
    f = spread(factor)
    return sums[0] + f * row[0], sums[1] + f * row[1], sums[2] + f * row[2]


@kernel
def _scores(values: Array, start: int, layer: Any, heads: Any, buffers: Any, out: Array) -> None:
    """A tile of voxels at a time, with its features in the first-level cache.

    The inner loops go by pointers, as an array's index is tested for being negative.
    """
    (packed, depths, rows), (tile, hidden, totals) = heads, buffers
    inputs, gains, has_six = (
        ints_at(layer[0].ctypes.data),
        floats_at(layer[1].ctypes.data),
        layer[2],
    )
    given, units = floats_at(tile.ctypes.data), floats_at(hidden.ctypes.data)
    sums, weights = floats_at(totals.ctypes.data), floats_at(packed.ctypes.data)
    for done in range(0, out.shape[1], _TILE):
        width = min(_TILE, out.shape[1] - done)
        for row in range(len(values)):
            for i in range(width):
                given[row * _TILE + i] = values[row, np.uint64(start + done + i)]
        totals[:] = 0
        for first in range(0, packed.shape[1], _FEATURES):
            for n in range(first, min(first + _FEATURES, packed.shape[1])):
                bias = spread(gains[7 * n + 6])
                x = bias, bias, bias
                for j in range(4):
                    x = _plus(x, gains[7 * n + j], _row(given, inputs[6 * n + j]))
                if has_six[np.uint64(n)]:
                    for j in range(4, 6):
                        x = _plus(x, gains[7 * n + j], _row(given, inputs[6 * n + j]))
                x = gated(x[0], x[0]), gated(x[1], x[1]), gated(x[2], x[2])
                _put(units, (n - first) * _TILE, x)
            for k in range(len(depths)):
                if depths[k] <= first:
                    continue
                at, own = k * _CLASSES * _TILE, (k * packed.shape[1] + first) * _CLASSES
                a, b, c = _row(sums, at), _row(sums, at + _TILE), _row(sums, at + 2 * _TILE)
                for n in range(min(_FEATURES, depths[k] - first)):
                    x = _row(units, n * _TILE)
                    a = _plus(a, weights[own + 3 * n], x)
                    b = _plus(b, weights[own + 3 * n + 1], x)
                    c = _plus(c, weights[own + 3 * n + 2], x)
                _put(sums, at, a)
                _put(sums, at + _TILE, b)
                _put(sums, at + 2 * _TILE, c)
        for k in range(len(rows)):
            for i in range(width):
                out[k, np.uint64(done + i)] = sums[rows[k] * _TILE + i]
