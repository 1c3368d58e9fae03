"""Batch norm, residual and ReLU in as few passes over memory as they allow.

Widths are whole vectors. `statistics` has four rows: mean, scale, bias and 1 / deviation.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn

from ....native.vectors import LANES, Floats, gated, given, load, shifted, spread, store
from ..engine import running_statistics
from .buffers import empty
from .parallel import ParallelKernel, helper

_BLOCK_FLOATS = 4096  # Three such blocks fit a first-level cache.
_PART_FLOATS = 8 * _BLOCK_FLOATS


@helper
def measure(y: Floats, start: int, stop: int, width: int, moments: Floats) -> None:
    """A block's mean and squares about that mean, which do not cancel as plain squares do."""
    for c in range(0, width, LANES):
        total = squares = spread(0)
        for row in range(start, stop):
            total = total + load(y, row * width + c)
        mean = total * spread(1 / (stop - start))
        for row in range(start, stop):
            centred = load(y, row * width + c) - mean
            squares = squares + centred * centred
        store(moments, c, mean)
        store(moments, width + c, squares)


@helper
def _normalised(y: Floats, row: int, c: int, width: int, statistics: Floats) -> Any:
    centred = load(y, row * width + c) - load(statistics, c)
    return centred * load(statistics, width + c) + load(statistics, 2 * width + c)


@helper
def _before_relu(y: Floats, out: Floats, row: int, c: int, width: int, statistics: Floats) -> Any:
    """A value with the sign that ReLU saw. Only a residual makes the output necessary."""
    return load(out, row * width + c) if given(out) else _normalised(y, row, c, width, statistics)


@helper
def finish(
    y: Floats,
    out: Floats,
    start: int,
    stop: int,
    width: int,
    statistics: Floats,
    residual: Floats,
    relu: bool,
) -> None:
    """Apply batch norm, the residual and ReLU to a block of rows."""
    for row in range(start, stop):
        for c in range(0, width, LANES):
            at = row * width + c
            value = _normalised(y, row, c, width, statistics)
            if given(residual):
                value = value + load(residual, at)
            store(out, at, gated(value, value) if relu else value)


@ParallelKernel
def _statistics(
    _: int,
    moments: Floats,
    block: int,
    rows: int,
    width: int,
    means: Floats,
    variances: Floats,
    weight: Floats,
    bias: Floats,
    constants: Floats,
    statistics: Floats,
) -> None:
    eps = constants[0]
    momentum = constants[1]
    for c in range(width):
        mean = means[c]
        variance = variances[c]
        if given(moments):
            mean = squares = 0.0
            for i, start in enumerate(range(0, rows, block)):
                mean += min(block, rows - start) * moments[2 * i * width + c]
            mean /= rows
            for i, start in enumerate(range(0, rows, block)):
                offset = moments[2 * i * width + c] - mean
                squares += moments[(2 * i + 1) * width + c] + min(block, rows - start) * offset**2
            variance = squares / rows
            if momentum:
                means[c] += momentum * (mean - means[c])
                variances[c] += momentum * (squares / (rows - 1) - variances[c])
        inverse = 1 / math.sqrt(variance + eps)
        statistics[c] = mean
        statistics[width + c] = weight[c] * inverse
        statistics[2 * width + c] = bias[c]
        statistics[3 * width + c] = inverse


def batch_norm_statistics(
    norm: nn.BatchNorm1d,
    moments: Tensor | None = None,
    block: int = 0,
    rows: int = 0,
    track: bool = False,
) -> Tensor:
    """The statistics of a batch, from its blocks' moments, or else the running ones."""
    width = norm.num_features
    momentum = (norm.momentum or 0.0) if track else 0.0
    constants = torch.tensor([norm.eps, momentum], dtype=torch.float32)
    statistics = constants.new_empty(4, width)
    state = (*running_statistics(norm), norm.weight, norm.bias)
    _statistics(1, moments, block, rows, width, *state, constants, statistics)
    return statistics


@ParallelKernel
def _normalise(
    part: int,
    block: int,
    rows: int,
    width: int,
    y: Floats,
    out: Floats,
    statistics: Floats,
    residual: Floats,
    relu: bool,
) -> None:
    finish(y, out, part * block, min(rows, (part + 1) * block), width, statistics, residual, relu)


def normalise(y: Tensor, statistics: Tensor, residual: Tensor | None, relu: bool) -> Tensor:
    """Apply batch norm, the residual and ReLU to all of y."""
    out = empty(*y.shape)
    _normalise(*_parts(y), y, out, statistics, residual, relu)
    return out


@ParallelKernel
def _reduce(
    part: int,
    block: int,
    rows: int,
    width: int,
    grad: Floats,
    stride: int,
    y: Floats,
    out: Floats,
    relu: bool,
    statistics: Floats,
    sums: Floats,
) -> None:
    sums = shifted(sums, 2 * part * width)
    stop = min(rows, (part + 1) * block)
    step = max(1, _BLOCK_FLOATS // width)
    for start in range(part * block, stop, step):
        for c in range(0, width, LANES):
            mean = load(statistics, c)
            total = along = spread(0)
            for row in range(start, min(stop, start + step)):
                value = load(grad, row * stride + c)
                if relu:
                    value = gated(value, _before_relu(y, out, row, c, width, statistics))
                total = total + value
                along = along + value * (load(y, row * width + c) - mean)
            along = along * load(statistics, 3 * width + c)
            store(sums, c, load(sums, c) + total)
            store(sums, width + c, load(sums, width + c) + along)


@ParallelKernel
def _propagate(
    part: int,
    block: int,
    rows: int,
    width: int,
    grad: Floats,
    stride: int,
    y: Floats,
    out: Floats,
    relu: bool,
    statistics: Floats,
    sums: Floats,
    grad_y: Floats,
    grad_residual: Floats,
) -> None:
    share = spread(1 / rows)
    for row in range(part * block, min(rows, (part + 1) * block)):
        for c in range(0, width, LANES):
            at = row * width + c
            value = load(grad, row * stride + c)
            if relu:
                value = gated(value, _before_relu(y, out, row, c, width, statistics))
            if given(grad_residual):
                store(grad_residual, at, value)
            if given(sums):
                standard = (load(y, at) - load(statistics, c)) * load(statistics, 3 * width + c)
                value = value - share * (load(sums, c) + standard * load(sums, width + c))
            store(grad_y, at, value * load(statistics, width + c))


def gradients(
    grad: Tensor,
    y: Tensor,
    out: Tensor | None,
    statistics: Tensor,
    batch: bool,
    relu: bool,
    residual: bool,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    """The gradients of y, weight, bias and residual. `out` is needed if ReLU followed the last."""
    if grad.stride(1) != 1:
        grad = grad.contiguous()
    parts = _parts(y)
    shared = (*parts, grad, grad.stride(0), y, out, relu, statistics)
    sums = y.new_zeros(parts[0], 2, y.shape[1])
    _reduce(*shared, sums)
    sums = sums.sum(0)
    grad_y = empty(*y.shape)
    grad_residual = empty(*y.shape) if residual else None
    _propagate(*shared, sums if batch else None, grad_y, grad_residual)
    return grad_y, sums[1], sums[0], grad_residual


def _parts(y: Tensor) -> tuple[int, int, int, int]:
    """The number of parts, the rows of each, and the shape of y."""
    rows, width = y.shape
    block = max(1, _PART_FLOATS // width)
    return math.ceil(rows / block), block, rows, width
