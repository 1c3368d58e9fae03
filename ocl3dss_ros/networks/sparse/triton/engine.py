"""The Triton kernels behind the engine interface, with their gradients."""

from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import pad
from triton import cdiv, next_power_of_2

from ..engine import NARROWEST_IN_BFLOAT16, KernelMap
from ..torch_engine import TorchEngine
from . import kernels

ROWS = 64  # The output rows of a tile.
_PAIRS = 32  # The pairs in one product of a kernel's gradient.
_PROGRAMS = 1024  # Several for each multiprocessor of a large GPU.
_SHORTEST_SLAB = 8 * _PAIRS


class Tiles(NamedTuple):
    """Output rows in tiles of ROWS, all int32. -1 is a missing neighbour, or pads the last tile."""

    targets: Tensor  # (tiles * ROWS,): the output row in each place.
    sources: Tensor  # (offsets, tiles * ROWS): its input row at each offset.
    offsets: Tensor  # (tiles, offsets): those at which a tile has a neighbour come first.
    counts: Tensor  # (tiles,): how many those are.


class Tables:
    """A kernel map as the kernels read it: all pairs in one list, offset k's from starts[k].

    It is built on the map's device, without waiting for it.
    """

    def __init__(self, kernel_map: KernelMap) -> None:
        counts = [len(rows) for rows in kernel_map.sources]
        self.sources = torch.cat(kernel_map.sources)
        self.targets = torch.cat(kernel_map.targets)
        starts = torch.tensor(list(accumulate(counts, initial=0)))
        self.starts = starts.to(self.sources.device, non_blocking=True)
        self.longest = max(counts)
        self._shape = len(counts), kernel_map.outputs

    @cached_property
    def tiles(self) -> Tiles:
        volume, rows = self._shape
        offset = torch.repeat_interleave(self.starts.diff(), output_size=len(self.sources))
        table = self.sources.new_full(self._shape, -1)
        table[offset, self.targets.long()] = self.sources
        # Rows with like neighbours share a tile, which then skips the offsets that all lack.
        bits = torch.arange(volume, dtype=torch.int32, device=table.device)[:, None]
        order = ((table >= 0).int() << bits).sum(0, dtype=torch.int32).argsort(stable=True)
        padding = (0, -rows % ROWS)
        sources = pad(table[:, order], padding, value=-1).contiguous()
        used = (sources.unflatten(1, (-1, ROWS)) >= 0).any(2).T.int()
        offsets = used.argsort(dim=1, descending=True, stable=True).int().contiguous()
        return Tiles(pad(order.int(), padding, value=-1), sources, offsets, used.sum(1).int())


def tables(kernel_map: KernelMap) -> Tables:
    """A kernel map's tables, which are made on first use."""
    if kernel_map.index is None:
        kernel_map.index = Tables(kernel_map)
    return kernel_map.index


class TritonEngine(TorchEngine):
    """The engine `triton`. Its maps and batch norm are torch's; `bfloat16` rounds only factors."""

    name = "triton"

    def __init__(self, bfloat16: bool = False) -> None:
        self._dtype = torch.bfloat16 if bfloat16 else torch.float32

    def convolve(self, x: Tensor, kernel: Tensor, kernel_map: KernelMap) -> Tensor:
        self.require_operands(x, kernel, kernel_map, kernel_map.sources[0].device)
        dtype = self._dtype if kernel.shape[-2] >= NARROWEST_IN_BFLOAT16 else torch.float32
        return _Convolution.apply(x, kernel, kernel_map, dtype)


class _Convolution(torch.autograd.Function):
    """A convolution, for autograd."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, kernel: Tensor, kernel_map: KernelMap, dtype: torch.dtype
    ) -> Tensor:
        x = x.to(dtype).contiguous()
        kernel = kernel.to(dtype)
        ctx.save_for_backward(x, kernel)
        ctx.kernel_map = kernel_map
        return _convolve(x, kernel, kernel_map)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, kernel = ctx.saved_tensors
        of_x, of_kernel = ctx.needs_input_grad[:2]
        grad = grad.to(x.dtype).contiguous()
        grad_x = _convolve(grad, kernel.mT, ctx.kernel_map.transposed) if of_x else None
        grad_kernel = _kernel_gradient(x, grad, ctx.kernel_map) if of_kernel else None
        return grad_x, grad_kernel, None, None


def _convolve(x: Tensor, kernel: Tensor, kernel_map: KernelMap) -> Tensor:
    volume, inputs, outputs = kernel.shape
    out = x.new_empty(kernel_map.outputs, outputs, dtype=torch.float32)
    if not len(out):
        return out
    tiles = tables(kernel_map).tiles
    width = _tile_side(outputs, 64)
    sizes = (volume, len(tiles.targets), inputs, outputs)
    with torch.cuda.device_of(x):
        launch = kernels.convolve[len(tiles.counts), cdiv(outputs, width)]
        launch(x, kernel.contiguous(), out, *tiles, *sizes, ROWS, _tile_side(inputs, 32), width)
    return out


def _kernel_gradient(x: Tensor, grad: Tensor, kernel_map: KernelMap) -> Tensor:
    volume = len(kernel_map.sources)
    inputs = x.shape[1]
    outputs = grad.shape[1]
    if not len(x):
        return x.new_zeros(volume, inputs, outputs, dtype=torch.float32)
    pairs = tables(kernel_map)
    height = _tile_side(inputs, 64)
    width = _tile_side(outputs, 64)
    down = cdiv(inputs, height)
    across = cdiv(outputs, width)
    # A small kernel has too few tiles to fill a GPU, so its pairs are shared out as well.
    slabs = min(cdiv(_PROGRAMS, volume * down * across), cdiv(pairs.longest, _SHORTEST_SLAB))
    sums = x.new_empty(volume, slabs, inputs, outputs, dtype=torch.float32)
    lists = (pairs.sources, pairs.targets, pairs.starts)
    with torch.cuda.device_of(x):
        launch = kernels.correlate[volume * slabs, down, across]
        launch(x, grad, sums, *lists, slabs, inputs, outputs, _PAIRS, height, width)
    return sums.sum(1)


def _tile_side(channels: int, most: int) -> int:
    """A tile's side for so many channels: a power of two, from 16 to `most`."""
    return max(16, min(most, next_power_of_2(channels)))
