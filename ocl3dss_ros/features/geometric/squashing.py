"""Fixed functions that bring a measurement to about -1 to 1."""

import numpy as np

from ...core.scan import Array
from ...native.kernels import kernel


@kernel
def with_sign(value: Array, half: float) -> Array:
    """0 at nothing, and a half at `half`, on either side."""
    return value / (np.abs(value) + np.float32(half))


@kernel
def magnitude(value: Array, typical: float) -> Array:
    """-1 at nothing, 0 at `typical`, and towards 1 beyond it."""
    return (value + value) / (np.abs(value) + np.float32(typical)) - np.float32(1)


def deviation(mean: Array, mean_square: Array) -> Array:
    """The standard deviation, from two means."""
    return np.sqrt(np.maximum(mean_square - mean * mean, 0))
