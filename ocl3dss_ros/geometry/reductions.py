"""Fast reductions: over groups of rows, and exact medians and quantiles without a full sort."""

import numpy as np

from ..core.scan import Array
from ..native.kernels import kernel
from ..native.vectors import add_quad, store_quad, zero_quad

_BINS = 4096
_MEDIAN_SAMPLE_SIZE = 2048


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


def lowest_by(groups: Array, values: Array, count: int) -> Array:
    """The member that has the lowest value, in each of `count` groups. Of equal ones, the last."""
    lowest = np.full(count, np.iinfo(np.int64).max)
    _lowest_by(groups, np.ascontiguousarray(values, np.float32).view(np.int32), lowest)
    return ~lowest.astype(np.uint32)


def count_between(cells: Array, heights: Array, low: float, high: float, count: int) -> Array:
    """The number of points between two heights, in each of `count` cells."""
    found = np.zeros(count, np.int32)
    _count_between(cells, heights, low, high, found)
    return found


def median(values: Array) -> float:
    """A quicker `np.sort(values)[len(values) // 2]`, which searches only near a sample's median."""
    middle = len(values) // 2
    sample = np.sort(values[:: len(values) // _MEDIAN_SAMPLE_SIZE | 1])
    low = sample[len(sample) * 9 // 20]
    high = sample[len(sample) * 11 // 20]
    near = np.empty(len(values), values.dtype)
    below, count = _between(values, low, high, near)
    if not below <= middle < below + count:
        return float(np.partition(values, middle)[middle])
    return float(np.partition(near[:count], middle - below)[middle - below])


def ranked(values: Array, ranks: Array) -> Array:
    """A quicker `np.sort(values)[ranks]`, of finite values. It sorts only the bins that it must."""
    values = values.astype(np.float64)
    low = values.min()
    bins = np.empty(len(values), np.uint16)
    counts = np.zeros(_BINS, np.int64)
    lowest = np.full(_BINS, np.inf)
    highest = np.full(_BINS, -np.inf)
    _histogram(values, low, max(values.max() - low, 1e-300), bins, counts, lowest, highest)
    wanted = np.searchsorted(counts.cumsum(), ranks, "right")
    found = lowest[wanted]
    # Intensity has few distinct values, so most of its bins need no sorting either.
    is_mixed = lowest[wanted] < highest[wanted]
    is_sorted = np.zeros(_BINS, bool)
    is_sorted[wanted[is_mixed]] = True
    left_out = np.where(is_sorted, 0, counts).cumsum()
    found[is_mixed] = np.sort(values[is_sorted.take(bins)])[(ranks - left_out[wanted])[is_mixed]]
    return found


@kernel
def gather_into(values: Array, cells: Array, out: Array) -> None:
    """Write `values[cells]` into `out`, which may be `cells` itself."""
    for i in range(len(cells)):
        out[i] = values[cells[i]]


@kernel
def add_gathered(rows: Array, cells: Array, out: Array) -> None:
    """Add `rows[:, cells]` to `out`."""
    for k in range(len(rows)):
        for i in range(len(cells)):
            out[k, i] += rows[k, cells[i]]


@kernel
def _sum_by(groups: Array, rows: Array, sums: Array) -> None:
    width = rows.shape[1]
    for i in range(len(rows)):
        for k in range(0, width - 3, 4):
            before = add_quad(zero_quad(rows), sums, groups[i], k)
            store_quad(add_quad(before, rows, i, k), sums, groups[i], k)
        for k in range(width - width % 4, width):
            sums[groups[i], np.uint64(k)] += rows[i, np.uint64(k)]


@kernel
def _highest_by(groups: Array, values: Array, highest: Array) -> None:
    for i in range(len(values)):
        highest[groups[i]] = max(highest[groups[i]], values[i])


@kernel
def _lowest_by(groups: Array, bits: Array, lowest: Array) -> None:
    """A float's bits and its index make one whole number, whose minimum needs no branch."""
    for i in range(len(groups)):
        size = bits[i] & 0x7FFFFFFF
        rank = -size if bits[i] < 0 else size
        lowest[groups[i]] = min(lowest[groups[i]], rank << 32 | 0xFFFFFFFF - i)


@kernel
def _count_between(cells: Array, heights: Array, low: float, high: float, found: Array) -> None:
    for i in range(len(cells)):
        found[cells[i]] += (heights[i] > low) & (heights[i] < high)


@kernel
def _histogram(
    values: Array, low: float, span: float, bins: Array, counts: Array, lows: Array, highs: Array
) -> None:
    """Fill in each value's bin, and each bin's count, lowest value and highest value."""
    for i in range(len(values)):
        value = values[i]
        n = np.uint16((value - low) / span * (_BINS - 1))
        bins[i] = n
        counts[n] += 1
        lows[n] = min(lows[n], value)
        highs[n] = max(highs[n], value)


@kernel
def _between(values: Array, low: float, high: float, near: Array) -> tuple[int, int]:
    below = count = 0
    for i in range(len(values)):
        value = near[np.uint64(count)] = values[i]
        below += value < low
        count += (value >= low) & (value <= high)
    return below, count
