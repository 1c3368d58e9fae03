"""The four operations that the network is made of. Features are float32, with a row a cell."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ...core.scan import Array
from ...native.buffers import aligned
from ...native.kernels import kernel
from ...native.vectors import (
    LANES,
    Floats,
    Ints,
    floats_at,
    gated,
    given,
    ints_at,
    load,
    maximum,
    spread,
    store,
)

STRIP = 2 * LANES  # The channels that a kernel holds in registers. Every width is a multiple of 32.
_BATCH = 48  # Voxels whose inputs stay in the first-level cache.


class Membership(NamedTuple):
    """Which of some coarser cells each row lies in."""

    of_row: Array
    size: int


class Windows(NamedTuple):
    """Each cell's occupied neighbours, as compressed rows."""

    starts: Array
    cells: Array
    offsets: Array  # Each neighbour's place in the window.
    size: int  # The places in a window: 9 for columns, and 27 for cubes.


class Layers:
    """Runs the operations with fixed weights."""

    def __init__(self, weights: Mapping[str, Array]) -> None:
        self.weights = weights

    def linear(
        self,
        name: str,
        x: Array,
        width: int,
        plus: Array | None = None,
        at: Membership | None = None,
        relu: bool = True,
    ) -> Array:
        """`x @ weight + bias`, and each row's own row of `plus`, or its group's."""
        return product(x, self.weights[name], self.weights[f"{name}.bias"], plus, at, relu)

    def convolve(self, name: str, x: Array, windows: Windows) -> Array:
        """A sparse convolution of each channel by itself, rectified."""
        return convolution(x, self.weights[name], windows, relu=True)

    def mean(self, x: Array, groups: Membership) -> Array:
        """The mean of each group's rows, or zeros if it has none."""
        out = aligned(groups.size, x.shape[1], np.zeros)
        _add_rows(x, groups.of_row, shares_in(groups), out)
        return out

    def highest(self, x: Array, groups: Membership) -> Array:
        """The same for the maximum of rectified features."""
        out = aligned(groups.size, x.shape[1], np.zeros)
        _keep_highest(x, groups.of_row, out)
        return out


def aligned_copy(array: Array) -> Array:
    """A copy as float32 that starts on a cache line."""
    copy = aligned(1, array.size).reshape(array.shape)
    copy[...] = array
    return copy


def product_of_bytes(values: Array, unit: int, weight: Array, bias: Array) -> Array:
    """As `Layers.linear` for `values.T / unit`, which is never held as floats."""
    out = aligned(values.shape[1], weight.shape[1])
    batch = aligned(len(values), _BATCH)
    _product_of_bytes(values, aligned_copy(weight / unit), bias, batch, out)
    return out


def product(
    x: Array, weight: Array, bias: Array, plus: Array | None, at: Membership | None, relu: bool
) -> Array:
    """As `Layers.linear`. `x` may have any strides."""
    out = aligned(len(x), weight.shape[1])
    steps = x.strides[0] // 4, x.strides[1] // 4
    operands = x, plus, at and at.of_row
    addresses = tuple(0 if array is None else array.ctypes.data for array in operands)
    _product(addresses, steps, weight, bias, relu, out)
    return out


def convolution(x: Array, weight: Array, windows: Windows, relu: bool) -> Array:
    """As `Layers.convolve`. `weight` has a row for each place in a window."""
    out = aligned(*x.shape)
    _convolve(x, weight, windows.starts, windows.cells, windows.offsets, relu, out)
    return out


def shares_in(groups: Membership) -> Array:
    """For each group, the share that one of its rows has in its mean."""
    counts = np.bincount(groups.of_row, minlength=groups.size)
    return 1 / np.maximum(counts, 1).astype(np.float32)


@kernel
def strip_at(values: Floats, index: int) -> Any:
    """STRIP numbers, as two vectors."""
    return load(values, index), load(values, index + LANES)


@kernel
def add_product(total: Any, left: Any, right: Any) -> Any:
    """`total + left * right`, for strips."""
    return total[0] + left[0] * right[0], total[1] + left[1] * right[1]


@kernel
def store_strip(strip: Any, relu: bool, out: Floats, index: int) -> None:
    """Write a strip, rectified if `relu`."""
    low, high = strip
    store(out, index, gated(low, low) if relu else low)
    store(out, index + LANES, gated(high, high) if relu else high)


@kernel
def _filled(value: float) -> Any:
    return spread(value), spread(value)


@kernel
def _first_strip(bias: Any, plus: Floats, groups: Ints, row: int, width: int, channel: int) -> Any:
    """The bias, and the row's own row of `plus` or its group's."""
    if not given(plus):
        return bias
    low, high = strip_at(plus, (groups[row] if given(groups) else row) * width + channel)
    return bias[0] + low, bias[1] + high


@kernel
def _product(
    addresses: Any, steps: Any, weight: Array, bias: Array, relu: bool, out: Array
) -> None:
    """Six rows at a time. The last row stands in for any that are beyond it."""
    x = floats_at(addresses[0])
    plus = floats_at(addresses[1])
    groups = ints_at(addresses[2])
    weights = floats_at(weight.ctypes.data)
    biases = floats_at(bias.ctypes.data)
    result = floats_at(out.ctypes.data)
    row_step, step = steps
    count, width = out.shape
    for first in range(0, count, 6):
        second = min(first + 1, count - 1)
        third = min(first + 2, count - 1)
        fourth = min(first + 3, count - 1)
        fifth = min(first + 4, count - 1)
        sixth = min(first + 5, count - 1)
        for channel in range(0, width, STRIP):
            start = strip_at(biases, channel)
            a = _first_strip(start, plus, groups, first, width, channel)
            b = _first_strip(start, plus, groups, second, width, channel)
            c = _first_strip(start, plus, groups, third, width, channel)
            d = _first_strip(start, plus, groups, fourth, width, channel)
            e = _first_strip(start, plus, groups, fifth, width, channel)
            f = _first_strip(start, plus, groups, sixth, width, channel)
            for k in range(len(weight)):
                strip = strip_at(weights, k * width + channel)
                a = add_product(a, strip, _filled(x[first * row_step + k * step]))
                b = add_product(b, strip, _filled(x[second * row_step + k * step]))
                c = add_product(c, strip, _filled(x[third * row_step + k * step]))
                d = add_product(d, strip, _filled(x[fourth * row_step + k * step]))
                e = add_product(e, strip, _filled(x[fifth * row_step + k * step]))
                f = add_product(f, strip, _filled(x[sixth * row_step + k * step]))
            store_strip(a, relu, result, first * width + channel)
            store_strip(b, relu, result, second * width + channel)
            store_strip(c, relu, result, third * width + channel)
            store_strip(d, relu, result, fourth * width + channel)
            store_strip(e, relu, result, fifth * width + channel)
            store_strip(f, relu, result, sixth * width + channel)


@kernel
def _product_of_bytes(values: Array, weight: Array, bias: Array, batch: Array, out: Array) -> None:
    addresses = np.int64(batch.ctypes.data), np.int64(0), np.int64(0)
    steps = np.int64(1), np.int64(_BATCH)
    for done in range(0, len(out), _BATCH):
        part = out[done : done + _BATCH]
        for k in range(len(values)):
            for i in range(len(part)):
                batch[k, i] = values[k, np.uint64(done + i)]
        _product(addresses, steps, weight, bias, np.bool_(True), part)


@kernel
def _convolve(
    x: Array, weight: Array, starts: Array, cells: Array, offsets: Array, relu: bool, out: Array
) -> None:
    values = floats_at(x.ctypes.data)
    weights = floats_at(weight.ctypes.data)
    result = floats_at(out.ctypes.data)
    count, width = x.shape
    for i in range(count):
        for channel in range(0, width, STRIP):
            total = _filled(np.float32(0))
            for n in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                neighbour = strip_at(values, cells[n] * width + channel)
                total = add_product(
                    total, neighbour, strip_at(weights, offsets[n] * width + channel)
                )
            store_strip(total, relu, result, i * width + channel)


@kernel
def _add_rows(x: Array, groups: Array, shares: Array, out: Array) -> None:
    values = floats_at(x.ctypes.data)
    result = floats_at(out.ctypes.data)
    width = x.shape[1]
    for i, group in enumerate(groups):
        share = spread(shares[group])
        for channel in range(0, width, LANES):
            at = group * width + channel
            store(result, at, load(result, at) + share * load(values, i * width + channel))


@kernel
def _keep_highest(x: Array, groups: Array, out: Array) -> None:
    values = floats_at(x.ctypes.data)
    result = floats_at(out.ctypes.data)
    width = x.shape[1]
    for i, group in enumerate(groups):
        for channel in range(0, width, LANES):
            at = group * width + channel
            store(result, at, maximum(load(result, at), load(values, i * width + channel)))
