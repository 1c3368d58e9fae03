"""The colour of voxels."""

import numpy as np

from ...core.scan import Array
from ...geometry.reductions import sum_by


def colours(rgb: Array, of_point: Array, counts: Array) -> Array:
    """Each voxel's brightness from -1 to 1, its square, and two hues that shade does not change."""
    red, green, blue = (sum_by(of_point, rgb.astype(np.float32), len(counts)).T) / counts
    total = red + green + blue
    brightness = total / 382.5 - 1
    hues = 5 * (red - blue) / (total + 30), 5 * (2 * green - red - blue) / (total + 30)
    return np.stack([brightness, brightness**2, *np.tanh(hues)], axis=1)
