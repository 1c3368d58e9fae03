"""Fast reductions: over groups of rows, and exact medians and quantiles without a full sort."""

import numpy as np

from ..core.scan import Array
from ..native.kernels import kernel
from ..native.quads import plus, put, zeros

_BINS, _SAMPLE = 4096, 2048


def gather(values: Array, cells: Array) -> Array:
    """A quicker `values.take(cells)`, which would first copy the cells as int64, and check each."""
    out = np.empty(len(cells), values.dtype)
    gather_into(np.ascontiguousarray(values), cells, out)
    return out


def sum_by(groups: Array, rows: Array, count: int) -> Array:
    """The sum of the rows in each of `count` groups."""
    sums = np.zeros((count, rows.shape[1]), rows.dtype)
    _sum_by(groups, np.ascontiguousarray(rows), sums)
    return sums


def highest_by(groups: Array, values: Array, count: int) -> Array:
    """The highest value in each of `count` groups."""
    highest = np.full(count, -np.inf, np.float32)
    _highest_by(groups, values, highest)
    return highest


@kernel
def lowest_by(groups: Array, values: Array, count: int) -> Array:
    """The member that has the lowest value, in each of `count` groups."""
    members, least = np.empty(count, np.uint32), np.full(count, np.inf, np.float32)
    for i, group in enumerate(groups):
        members[group] = i if values[i] <= least[group] else members[group]
        least[group] = min(least[group], values[i])
    return members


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
def gather_into(values: Array, cells: Array, out: Array) -> None:
    """Write `values[cells]` into `out`, which may be `cells` itself."""
    for i in range(len(cells)):
        out[i] = values[cells[i]]


@kernel
def _sum_by(groups: Array, rows: Array, sums: Array) -> None:
    width = rows.shape[1]
    for i in range(len(rows)):
        for k in range(0, width - 3, 4):
            put(plus(plus(zeros(rows), sums, groups[i], k), rows, i, k), sums, groups[i], k)
        for k in range(width - width % 4, width):
            sums[groups[i], np.uint64(k)] += rows[i, np.uint64(k)]


@kernel
def _highest_by(groups: Array, values: Array, highest: Array) -> None:
    for i in range(len(values)):
        highest[groups[i]] = max(highest[groups[i]], values[i])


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
