"""The appearance of voxels: colour, and intensity as ranks, which are the same on any scale."""

import numpy as np

from ...core.scan import Array
from ...geometry.reductions import ranked, sum_by
from ...native.kernels import kernel

_QUANTILES = 64


def intensity_scale(intensity: Array) -> Array:
    """Evenly spaced quantiles, then the lowest value, and last where the top hundredth starts."""
    count = len(intensity)
    ranks = (2 * np.arange(_QUANTILES) + 1) * count // (2 * _QUANTILES)
    return ranked(intensity, np.append(ranks, [0, count * 99 // 100])).astype(np.float32)


def intensity_sums(intensity: Array, scale: Array, of_point: Array, count: int) -> Array:
    """For each of `count` groups, the sums of four things about its points' intensity.

    They are the rank from -1 to 1, its square, being the lowest of all, as the returns from glass
    and dark paint are, and being among the highest, as those from signs and number plates are.
    """
    sums = np.zeros((count, 4), np.float32)
    _add_ranks(np.ascontiguousarray(intensity), scale, of_point, sums)
    return sums


@kernel
def _add_ranks(values: Array, scale: Array, groups: Array, sums: Array) -> None:
    for i in range(len(values)):
        value = values[i]
        group = groups[i]
        balance = np.int32(0)
        for k in range(_QUANTILES):
            balance = np.int32(balance + (scale[k] < value) - (scale[k] > value))
        rank = np.float32(balance) / np.float32(_QUANTILES)
        sums[group, 0] += rank
        sums[group, 1] += rank * rank
        sums[group, 2] += np.float32(value <= scale[_QUANTILES])
        sums[group, 3] += np.float32(value > scale[_QUANTILES + 1])


def colours(rgb: Array, of_point: Array, counts: Array) -> Array:
    """Each voxel's brightness from -1 to 1, its square, and two hues that shade does not change."""
    red, green, blue = (sum_by(of_point, rgb.astype(np.float32), len(counts)).T) / counts
    total = red + green + blue
    brightness = total / 382.5 - 1
    hues = 5 * (red - blue) / (total + 30), 5 * (2 * green - red - blue) / (total + 30)
    return np.stack([brightness, brightness**2, *np.tanh(hues)], axis=1)
