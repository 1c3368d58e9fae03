"""Kernels for a batch of voxels that fills three registers, and stays in the first-level cache.

A buffer has a row of BATCH numbers for each descriptor, unit or class. The inner loops go by
pointers, as an array's index is tested for being negative.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.scan import Array
from ...native.buffers import aligned
from ...native.kernels import kernel
from ...native.threads import each
from ...native.vectors import LANES, Floats, Ints, floats_at, gated, load, spread, store

# Three registers of voxels by three classes leave AVX2 enough registers for the factors.
BATCH = 3 * LANES
CLASSES_AT_ONCE = 3
_VOXELS_A_THREAD = 4096


def in_parts(work: Callable[[int, int], None], count: int, threads: int) -> None:
    """Work on ranges of that many voxels, side by side."""
    # The two layers are seldom the same size, so each may use every thread for this step.
    parts = min(threads, count // _VOXELS_A_THREAD + 1)
    ends = [count * part // parts for part in range(parts + 1)]
    each(lambda part: work(ends[part], ends[part + 1]), range(parts), parts)


def batch_buffer(rows: int) -> Array:
    """That many rows of zeros."""
    return aligned(rows, BATCH, np.zeros)


def in_blocks(weights: Array) -> Array:
    """Weights with a column a class, as blocks of CLASSES_AT_ONCE columns. Zeros fill the last."""
    rows, classes = weights.shape
    filled = np.zeros((rows, classes + -classes % CLASSES_AT_ONCE), np.float32)
    filled[:, :classes] = weights
    return filled.reshape(rows, -1, CLASSES_AT_ONCE).transpose(1, 0, 2).copy()


@kernel
def load_batch(values: Array, start: int, count: int, batch: Floats) -> None:
    """Copy the descriptors of that many voxels into a buffer."""
    for row in range(len(values)):
        for i in range(count):
            batch[row * BATCH + i] = values[row, np.uint64(start + i)]


@kernel
def store_unit(
    batch: Floats, offsets: Ints, gains: Floats, n: int, is_wide: bool, units: Floats, row: int
) -> None:
    """Write the outputs of unit `n` into that row of `units`. It reads six inputs, or four."""
    bias = spread(gains[7 * n + 6])
    x = bias, bias, bias
    for j in range(4):
        x = _add_scaled(x, gains[7 * n + j], _load_row(batch, offsets[6 * n + j]))
    if is_wide:
        for j in range(4, 6):
            x = _add_scaled(x, gains[7 * n + j], _load_row(batch, offsets[6 * n + j]))
    _store_row(units, row * BATCH, (gated(x[0], x[0]), gated(x[1], x[1]), gated(x[2], x[2])))


@kernel
def add_block(
    inputs: Floats, count: int, weights: Floats, at: int, sums: Floats, block: int
) -> None:
    """Add that many rows of inputs, by the weights from `at` on, to one block's sums."""
    first = block * CLASSES_AT_ONCE * BATCH
    a = _load_row(sums, first)
    b = _load_row(sums, first + BATCH)
    c = _load_row(sums, first + 2 * BATCH)
    for n in range(count):
        x = _load_row(inputs, n * BATCH)
        a = _add_scaled(a, weights[at + 3 * n], x)
        b = _add_scaled(b, weights[at + 3 * n + 1], x)
        c = _add_scaled(c, weights[at + 3 * n + 2], x)
    _store_row(sums, first, a)
    _store_row(sums, first + BATCH, b)
    _store_row(sums, first + 2 * BATCH, c)


@kernel
def score_batch(inputs: Array, blocks: Array, biases: Array, sums: Array) -> None:
    """Fill `sums` with linear scores of the inputs, by weights as `in_blocks` gives them."""
    for row, bias in enumerate(biases):
        sums[row] = bias
    rows = floats_at(inputs.ctypes.data)
    weights = floats_at(blocks.ctypes.data)
    depth = blocks.shape[1]
    for block in range(len(blocks)):
        at = block * depth * CLASSES_AT_ONCE
        add_block(rows, depth, weights, at, floats_at(sums.ctypes.data), block)


@kernel
def _load_row(matrix: Floats, at: int) -> Any:
    return load(matrix, at), load(matrix, at + LANES), load(matrix, at + 2 * LANES)


@kernel
def _store_row(matrix: Floats, at: int, values: Any) -> None:
    for part in range(3):
        store(matrix, at + part * LANES, values[part])


@kernel
def _add_scaled(sums: Any, factor: float, row: Any) -> Any:
    f = spread(factor)
    return sums[0] + f * row[0], sums[1] + f * row[1], sums[2] + f * row[2]
