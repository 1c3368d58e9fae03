"""Gather, multiply and scatter in one pass, a cache-sized block of output rows at a time."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from ....native.vectors import LANES, REGISTERS, Floats, Longs, given, shifted, spread, store
from ..engine import NARROWEST_IN_BFLOAT16, KernelMap
from .buffers import empty
from .norm import finish, measure
from .pairs import GRANULE, indexed, pairs_into
from .parallel import ParallelKernel
from .tiles import gradient_tile, product_tile

# A tile's sums, one row of weights and one input must all fit the registers.
_MAX_TILE_VECTORS = 4 if REGISTERS == 32 else 2
_product_1 = product_tile(8, 1)
_product_2 = product_tile(8 if REGISTERS == 32 else 6, 2)
_product_3 = product_tile(8, 3)
_product_4 = product_tile(6, 4)
_TILE_CHANNELS = 8
_gradient_1 = gradient_tile(_TILE_CHANNELS, 1)
_gradient_2 = gradient_tile(_TILE_CHANNELS if REGISTERS == 32 else _TILE_CHANNELS // 2, 2)

# Rows and weights that stay in a second-level cache. The rows are multiples of GRANULE.
_BLOCK = 512
_GRADIENT_BLOCK = 256
_CACHED_WEIGHTS = 1 << 17


@ParallelKernel
def _convolve(
    part: int,
    block: int,
    rows: int,
    table: Longs,
    offsets: int,
    columns: int,
    x: Floats,
    inputs: int,
    out: Floats,
    outputs: int,
    panels: Floats,
    width: int,
    is_bfloat16: bool,
    moments: Floats,
    statistics: Floats,
    residual: Floats,
    relu: bool,
) -> None:
    start = part * block
    stop = min(rows, (part + 1) * block)
    for at in range(start * outputs, stop * outputs, LANES):
        store(out, at, spread(0))
    for k in range(offsets):
        sources, targets, count = pairs_into(shifted(table, k * columns), start, stop)
        for c in range(0, outputs, width):
            panel = shifted(panels, (k * outputs + c) * inputs)
            sums = shifted(out, c)
            if width == LANES:
                _product_1(x, inputs, sources, sums, outputs, targets, count, panel, is_bfloat16)
            elif width == 2 * LANES:
                _product_2(x, inputs, sources, sums, outputs, targets, count, panel, is_bfloat16)
            elif width == 3 * LANES:
                _product_3(x, inputs, sources, sums, outputs, targets, count, panel, is_bfloat16)
            else:
                _product_4(x, inputs, sources, sums, outputs, targets, count, panel, is_bfloat16)
    if given(moments):
        measure(out, start, stop, outputs, shifted(moments, 2 * part * outputs))
    if given(statistics):
        finish(out, out, start, stop, outputs, statistics, residual, relu)


def block_rows(rows: int) -> int:
    """The rows of a block: enough to pay for loading the weights, and a few for each thread."""
    shared = rows // (4 * torch.get_num_threads() * GRANULE) * GRANULE
    return max(GRANULE, min(_BLOCK, shared))


def convolve(
    x: Tensor,
    kernel: Tensor,
    kernel_map: KernelMap,
    bfloat16: bool,
    moments: Tensor | None = None,
    statistics: Tensor | None = None,
    residual: Tensor | None = None,
    relu: bool = False,
) -> Tensor:
    """Convolve. While a block is cached, fill its `moments`, or apply `statistics` and the rest."""
    inputs, outputs = kernel.shape[1:]
    if outputs % LANES:
        return convolve(x, _padded(kernel, LANES), kernel_map, bfloat16)[:, :outputs].contiguous()
    width = LANES * next(v for v in range(_MAX_TILE_VECTORS, 0, -1) if outputs % (v * LANES) == 0)
    panels = kernel.unflatten(2, (-1, width)).transpose(1, 2)
    is_bfloat16 = bfloat16 and inputs >= NARROWEST_IN_BFLOAT16 and inputs % 2 == 0
    if is_bfloat16:
        x, panels = _in_bfloat16(x, panels)
    else:
        panels = panels.contiguous()
    rows = kernel_map.outputs
    table = indexed(kernel_map)
    block = block_rows(rows)
    out = empty(rows, outputs)
    layout = (math.ceil(rows / block), block, rows, table, len(table), table.shape[1])
    operands = (x, x.shape[1], out, outputs, panels, width, is_bfloat16)
    _convolve(*layout, *operands, moments, statistics, residual, relu)
    return out


def _in_bfloat16(x: Tensor, panels: Tensor) -> tuple[Tensor, Tensor]:
    """The operands in bfloat16, with two neighbouring input channels in each 32-bit word."""
    words = empty(len(x), x.shape[1] // 2)
    words.view(torch.bfloat16).copy_(x)
    if panels.stride(2) == 1:  # The transposed kernel of a backward pass is paired already.
        rounded = panels.mT.to(torch.bfloat16, memory_format=torch.contiguous_format)
        return words, rounded.view(torch.int32).mT.contiguous()
    rounded = panels.to(torch.bfloat16, memory_format=torch.contiguous_format)
    bits = rounded.view(torch.uint16).int()
    return words, torch.add(bits[:, :, 0::2], bits[:, :, 1::2], alpha=1 << 16)


@ParallelKernel
def _correlate(
    part: int,
    slab: int,
    group: int,
    block: int,
    rows: int,
    table: Longs,
    offsets: int,
    columns: int,
    x: Floats,
    inputs: int,
    grad: Floats,
    outputs: int,
    sums: Floats,
) -> None:
    """A part is a slab of rows and a group of offsets. Every slab has sums of its own."""
    index, first = divmod(part * group, offsets)
    size = inputs * outputs
    sums = shifted(sums, index * offsets * size)
    for at in range(first * size, (first + group) * size, LANES):
        store(sums, at, spread(0))
    end = min(rows, (index + 1) * slab)
    for start in range(index * slab, end, block):
        stop = min(end, start + block)
        for k in range(first, first + group):
            sources, targets, count = pairs_into(shifted(table, k * columns), start, stop)
            for c in range(0, outputs if count else 0, 2 * LANES):
                panel = shifted(sums, k * size + c)
                dy = shifted(grad, c)
                if c + LANES == outputs:
                    _gradient_1(x, inputs, sources, dy, outputs, targets, count, panel, outputs)
                else:
                    _gradient_2(x, inputs, sources, dy, outputs, targets, count, panel, outputs)


def kernel_gradient(x: Tensor, grad: Tensor, kernel_map: KernelMap) -> Tensor:
    """The gradient of a convolution's weights."""
    inputs = x.shape[1]
    outputs = grad.shape[1]
    if inputs % _TILE_CHANNELS or outputs % LANES:
        whole = kernel_gradient(_padded(x, _TILE_CHANNELS), _padded(grad, LANES), kernel_map)
        return whole[:, :inputs, :outputs]
    rows = kernel_map.outputs
    table = indexed(kernel_map)
    offsets = len(table)
    threads = torch.get_num_threads()
    # Small kernels read each row once for all offsets; large ones keep one offset in cache.
    group = offsets if offsets * inputs * outputs <= _CACHED_WEIGHTS else 1
    groups = offsets // group
    slabs = 1 if threads == 1 else math.ceil(4 * threads / groups)
    slab = max(1, math.ceil(rows / (slabs * _GRADIENT_BLOCK))) * _GRADIENT_BLOCK
    slabs = max(1, math.ceil(rows / slab))
    sums = x.new_empty(slabs, offsets, inputs, outputs)
    layout = (slabs * groups, slab, group, _GRADIENT_BLOCK, rows, table, len(table), table.shape[1])
    _correlate(*layout, x, inputs, grad, outputs, sums)
    return sums[0] if slabs == 1 else sums.sum(0)


def _padded(tensor: Tensor, multiple: int) -> Tensor:
    missing = -tensor.shape[-1] % multiple
    return pad(tensor, (0, missing)) if missing else tensor
