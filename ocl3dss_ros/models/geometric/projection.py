"""A seeded random layer of rectified units, each of which reads a few descriptors."""

from typing import NamedTuple

import numpy as np

from ...scan import Array
from ...seeds import keyed_rng
from .compiled import kernel
from .descriptors import COLOUR_ROWS, INTENSITY_ROWS, row_count
from .scoring import scores_of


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
        _features(np.ascontiguousarray(values), self.inputs, self.gains, features)
        return features

    def scores(self, values: Array, weights: Array, coloured: bool, part: int, parts: int) -> Array:
        """`features.T @ weights` for one of equal parts of the voxels, with no features held.

        Short weights read only the first features.
        """
        voxels = range(*(values.shape[1] * end // parts for end in (part, part + 1)))
        return scores_of(values, voxels, self.inputs, self.gains, weights, coloured)


def geometric_size(size: int) -> int:
    """This many features, the first, read neither intensity nor colour."""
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
