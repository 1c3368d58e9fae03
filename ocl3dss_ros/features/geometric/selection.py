"""Medians and quantiles, exactly, without sorting every value."""

import numpy as np

from ...core.scan import Array
from ...native.kernels import kernel

_BINS, _SAMPLE = 4096, 2048


def median(values: Array) -> float:
    """`np.sort(values)[len(values) // 2]`. A sample brackets it, and a pass keeps the near."""
    middle, sample = len(values) // 2, np.sort(values[:: len(values) // _SAMPLE | 1])
    low, high = sample[len(sample) * 9 // 20], sample[len(sample) * 11 // 20]
    near = np.empty(len(values), values.dtype)
    below, count = _between(values, low, high, near)
    if not below <= middle < below + count:
        return float(np.partition(values, middle)[middle])
    return float(np.partition(near[:count], middle - below)[middle - below])


def ranked(values: Array, places: Array) -> Array:
    """`np.sort(values)[places]`, of finite values. It sorts only the bins that hold a place."""
    values = values.astype(np.float64)
    bins, counts = np.empty(len(values), np.uint16), np.zeros(_BINS, np.int64)
    lowest, highest = np.full(_BINS, np.inf), np.full(_BINS, -np.inf)
    low = values.min()
    _bin(values, low, max(values.max() - low, 1e-300), bins, counts, lowest, highest)
    wanted = np.searchsorted(counts.cumsum(), places, "right")
    # Intensity has few distinct values, so most of its bins need no sorting either.
    found, is_mixed = lowest[wanted], lowest[wanted] < highest[wanted]
    is_sorted = np.zeros(_BINS, bool)
    is_sorted[wanted[is_mixed]] = True
    left_out = np.where(is_sorted, 0, counts).cumsum()
    found[is_mixed] = np.sort(values[is_sorted.take(bins)])[(places - left_out[wanted])[is_mixed]]
    return found


@kernel
def _bin(
    values: Array, low: float, span: float, bins: Array, counts: Array, least: Array, most: Array
) -> None:
    for i, value in enumerate(values):
        bins[i] = n = np.uint16((value - low) / span * (_BINS - 1))
        counts[n] += 1
        least[n], most[n] = min(least[n], value), max(most[n], value)


@kernel
def _between(values: Array, low: float, high: float, near: Array) -> tuple[int, int]:
    below = count = 0
    for i in range(len(values)):
        value = near[np.uint64(count)] = values[i]
        below += value < low
        count += (value >= low) & (value <= high)
    return below, count
