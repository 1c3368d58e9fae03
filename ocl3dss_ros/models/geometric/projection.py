"""A seeded random layer of rectified units, each of which reads a few descriptors."""

from typing import NamedTuple

import numpy as np

from ...scan import Array
from ...seeds import keyed_rng
from .compiled import kernel
from .descriptors import COLOUR_ROWS, INTENSITY_ROWS, row_count

_TILE, _GROUP = 512, 8


class Projection(NamedTuple):
    inputs: Array
    """Six descriptors a feature."""
    gains: Array
    """Their six weights, and a bias."""

    @classmethod
    def draw(cls, seed: int, is_ground: bool, size: int) -> "Projection":
        rng = keyed_rng(seed, "projection", is_ground)
        first = INTENSITY_ROWS + COLOUR_ROWS
        inputs = rng.integers(first, row_count(is_ground), (size, 6))
        gains = rng.normal(0, [0.5, 0.5, 0.5, 0.5, 0, 0, 0.5], (size, 7))
        # The later features read three descriptors of geometry, and the rest of appearance.
        mixed = slice(geometric_size(size), None)
        count = size - geometric_size(size)
        inputs[mixed, 3] = rng.integers(INTENSITY_ROWS, size=count)
        inputs[mixed, 4:] = rng.integers(INTENSITY_ROWS, first, (count, 2))
        gains[mixed, 3:6] = rng.normal(0, 0.5, (count, 3))
        gains[0] = 0, 0, 0, 0, 0, 0, 3  # The intercept.
        return cls(inputs, gains.astype(np.float32))

    def features(self, values: Array) -> Array:
        """A row for each feature, a column for each of the descriptors' columns."""
        features = np.empty((len(self.inputs), values.shape[1]), np.float32)
        _features(np.ascontiguousarray(values), self.inputs, self.gains, 0, features)
        return features

    def scores(self, values: Array, weights: Array, part: int = 0, parts: int = 1) -> Array:
        """`features.T @ weights` for one of equal parts of the voxels, with no features held.

        Short weights read only the first features.
        """
        start, stop = (values.shape[1] * end // parts for end in (part, part + 1))
        padded = np.ascontiguousarray(np.pad(weights, ((0, -len(weights) % _GROUP), (0, 0))))
        scores = np.empty((stop - start, weights.shape[1]), np.float32)
        _scores(values, start, self.inputs, self.gains, padded, scores)
        return scores


def geometric_size(size: int) -> int:
    """This many features, the first, read neither intensity nor colour."""
    return max(1, size // 2)


@kernel
def _features(values: Array, inputs: Array, gains: Array, first: int, out: Array) -> None:
    """Rows are indexed in place: a view of each would cost more than its arithmetic."""
    for j in range(min(len(out), len(inputs) - first)):
        n = first + j
        a, b, c = inputs[n, 0], inputs[n, 1], inputs[n, 2]
        d, e, f = inputs[n, 3], inputs[n, 4], inputs[n, 5]
        ga, gb, gc = gains[n, 0], gains[n, 1], gains[n, 2]
        gd, ge, gf, bias = gains[n, 3], gains[n, 4], gains[n, 5], gains[n, 6]
        for i in range(out.shape[1]):
            total = bias + ga * values[a, i] + gb * values[b, i] + gc * values[c, i]
            total = total + gd * values[d, i] + ge * values[e, i] + gf * values[f, i]
            out[j, i] = max(total, np.float32(0))


@kernel
def _scores(
    values: Array, start: int, inputs: Array, gains: Array, weights: Array, out: Array
) -> None:
    """A tile of voxels and eight features at a time, so that the features stay in the L1 cache."""
    tile = np.zeros((len(values), _TILE), np.float32)
    hidden = np.zeros((_GROUP, _TILE), np.float32)
    for done in range(0, len(out), _TILE):
        width = min(_TILE, len(out) - done)
        for row in range(len(values)):
            for i in range(width):
                tile[row, i] = values[row, np.uint64(start + done + i)]
        totals = np.zeros((weights.shape[1], _TILE), np.float32)
        for n in range(0, len(weights), _GROUP):
            _features(tile, inputs, gains, n, hidden)
            for k in range(len(totals)):
                a, b, c, d = weights[n, k], weights[n + 1, k], weights[n + 2, k], weights[n + 3, k]
                e, f = weights[n + 4, k], weights[n + 5, k]
                g, h = weights[n + 6, k], weights[n + 7, k]
                for i in range(_TILE):
                    total = totals[k, i] + a * hidden[0, i] + b * hidden[1, i] + c * hidden[2, i]
                    total = total + d * hidden[3, i] + e * hidden[4, i] + f * hidden[5, i]
                    totals[k, i] = total + g * hidden[6, i] + h * hidden[7, i]
        for i in range(width):
            for k in range(len(totals)):
                out[done + i, k] = totals[k, i]
