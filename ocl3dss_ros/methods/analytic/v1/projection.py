"""The seeded draw of the random layer."""

import numpy as np

from ....core.seeds import keyed_rng
from ....features.extractor import FeatureRows
from ..projection import Projection

_DEVIATION = 0.5
"""Of the weights and biases. With four inputs of about 1, a unit's sum is about 1 too."""


def draw_projection(seed: int, is_ground: bool, rows: FeatureRows, size: int) -> Projection:
    """The units of one layer."""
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
    return Projection(inputs, gains.astype(np.float32))


def geometric_size(size: int) -> int:
    """The number of features, the first ones, that read neither intensity nor colour."""
    return max(1, size // 2)
