"""A seeded random layer of rectified units, each of which reads a few descriptors."""

from typing import Any, NamedTuple

import numpy as np

from ....core.scan import Array
from ....core.seeds import keyed_rng
from ....features.extractor import FeatureRows
from ....native.kernels import kernel
from ....native.vectors import LANES, Floats, floats_at, gated, load, spread, store

_DEVIATION = 0.5
"""Of the weights and biases. With four inputs of about 1, a unit's sum is about 1 too."""
_TILE, _FEATURES, _CLASSES = 4 * LANES, 32, 3
"""Four registers of voxels by three classes leave AVX2 just enough registers for the factors."""


class Projection(NamedTuple):
    """The random weights of one layer's units."""

    inputs: Array  # Six descriptors a feature.
    gains: Array  # Their six weights, and a bias.

    @classmethod
    def draw(cls, seed: int, is_ground: bool, rows: FeatureRows, size: int) -> "Projection":
        rng = keyed_rng(seed, "projection", is_ground)
        inputs = rng.integers(rows.geometry.start, rows.geometry.stop, (size, 6))
        gains = rng.normal(0, _DEVIATION * np.array([1, 1, 1, 1, 0, 0, 1]), (size, 7))
        # The later features read three descriptors of geometry, and the rest of appearance.
        mixed = slice(geometric_size(size), None)
        count = size - geometric_size(size)
        inputs[mixed, 3] = rng.integers(rows.intensity.start, rows.intensity.stop, count)
        inputs[mixed, 4:] = rng.integers(rows.colour.start, rows.colour.stop, (count, 2))
        gains[mixed, 3:6] = rng.normal(0, _DEVIATION, (count, 3))
        gains[0] = 0, 0, 0, 0, 0, 0, 3  # The intercept.
        return cls(inputs, gains.astype(np.float32))

    def features(self, values: Array) -> Array:
        """A row for each feature, a column for each of the descriptors' columns."""
        features = np.empty((len(self.inputs), values.shape[1]), np.float32)
        _features(np.ascontiguousarray(values), self.inputs, self.gains, features)
        return features

    def scores(self, values: Array, weights: Array, coloured: bool, part: int, parts: int) -> Array:
        """`features.T @ weights` for one of equal parts of the voxels, with no features held.

        Short weights read only the first features.
        """
        start, stop = (values.shape[1] * end // parts for end in (part, part + 1))
        features, classes = weights.shape
        padded = np.zeros((features, classes + -classes % _CLASSES), np.float32)
        padded[:, :classes] = weights
        # A feature's last two inputs are for colour.
        has_six = (self.gains[:features, 4:6] != 0).any(axis=1) & coloured
        scores = np.empty((stop - start, classes), np.float32)
        buffers = tuple(map(_buffer, (len(values), _FEATURES, padded.shape[1])))
        _scores(values, start, tuple(self), has_six, padded, buffers, scores)
        return scores


def geometric_size(size: int) -> int:
    """The number of features, the first ones, that read neither intensity nor colour."""
    return max(1, size // 2)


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
def _row(matrix: Floats, row: int) -> Any:
    at = row * _TILE
    a, b = load(matrix, at), load(matrix, at + LANES)
    return a, b, load(matrix, at + 2 * LANES), load(matrix, at + 3 * LANES)


@kernel
def _put(matrix: Floats, row: int, values: Any) -> None:
    for part in range(4):
        store(matrix, row * _TILE + part * LANES, values[part])


@kernel
def _plus(sums: Any, factor: float, row: Any) -> Any:
    f = spread(factor)
    return sums[0] + f * row[0], sums[1] + f * row[1], sums[2] + f * row[2], sums[3] + f * row[3]


@kernel
def _scores(
    values: Array, start: int, layer: Any, has_six: Array, weights: Array, buffers: Any, out: Array
) -> None:
    """A tile of voxels at a time, with its features in the first-level cache."""
    (inputs, gains), (tile, hidden, totals) = layer, buffers
    given, units = floats_at(tile.ctypes.data), floats_at(hidden.ctypes.data)
    sums = floats_at(totals.ctypes.data)
    for done in range(0, len(out), _TILE):
        width = min(_TILE, len(out) - done)
        for row in range(len(values)):
            for i in range(width):
                tile[row, i] = values[row, np.uint64(start + done + i)]
        totals[:] = 0
        for first in range(0, len(weights), _FEATURES):
            last = min(first + _FEATURES, len(weights))
            for n in range(first, last):
                bias = spread(gains[n, 6])
                x = bias, bias, bias, bias
                for j in range(4):
                    x = _plus(x, gains[n, j], _row(given, inputs[n, j]))
                if has_six[n]:
                    for j in range(4, 6):
                        x = _plus(x, gains[n, j], _row(given, inputs[n, j]))
                x = gated(x[0], x[0]), gated(x[1], x[1]), gated(x[2], x[2]), gated(x[3], x[3])
                _put(units, n - first, x)
            for k in range(0, len(totals), _CLASSES):
                a, b, c = _row(sums, k), _row(sums, k + 1), _row(sums, k + 2)
                for n in range(first, last):
                    x = _row(units, n - first)
                    a = _plus(a, weights[n, k], x)
                    b = _plus(b, weights[n, k + 1], x)
                    c = _plus(c, weights[n, k + 2], x)
                _put(sums, k, a)
                _put(sums, k + 1, b)
                _put(sums, k + 2, c)
        for i in range(width):
            for k in range(out.shape[1]):
                out[done + i, k] = totals[k, i]
