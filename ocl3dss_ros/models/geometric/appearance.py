"""Intensity and colour, as a few numbers for each voxel."""

import numpy as np

from ...scan import Array, Scan
from .compiled import kernel
from .grid import Cells, sum_by
from .selection import ranked

INTENSITY, COLOUR = 1, 2
"""Bits that name a scan's channels."""
_QUANTILES = 64


def channels_of(scan: Scan) -> int:
    """A channel that never varies is a driver's placeholder, and counts as missing."""
    lit = scan.intensity is not None and (scan.intensity != scan.intensity[0]).any()
    coloured = scan.rgb is not None and (scan.rgb[1:] != scan.rgb[:-1]).any()
    return INTENSITY * bool(lit) | COLOUR * bool(coloured)


def ranks_of(intensity: Array) -> Array:
    """Each point's rank in the scan, from -1 to 1, and its square.

    A rank is the same under any rising function of intensity, so no sensor's scale is assumed.
    """
    places = (2 * np.arange(_QUANTILES) + 1) * len(intensity) // (2 * _QUANTILES)
    ranks = np.empty((len(intensity), 2), np.float32)
    _rank(np.array(intensity), ranked(intensity, places).astype(np.float32), ranks)
    return ranks


def colours(rgb: Array, voxels: Cells, counts: Array) -> Array:
    """Each voxel's brightness from -1 to 1, its square, and two hues that shade does not change."""
    red, green, blue = (sum_by(voxels.of_finer, rgb.astype(np.float32), len(voxels)).T) / counts
    total = red + green + blue
    brightness = total / 382.5 - 1
    hues = 5 * (red - blue) / (total + 30), 5 * (2 * green - red - blue) / (total + 30)
    return np.stack([brightness, brightness**2, *np.tanh(hues)], axis=1)


@kernel
def _rank(values: Array, quantiles: Array, ranks: Array) -> None:
    for i in range(len(values)):
        balance = np.int32(0)
        for k in range(_QUANTILES):
            balance = np.int32(balance + (quantiles[k] < values[i]) - (quantiles[k] > values[i]))
        ranks[i, 0] = rank = balance / _QUANTILES
        ranks[i, 1] = rank * rank
