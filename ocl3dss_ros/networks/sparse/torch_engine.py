"""The reference engine: gather, multiply and scatter in plain torch, on any device."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from .engine import KernelMap, PairEngine
from .voxels import STEPS, Level, halve, unique


class TorchEngine(PairEngine):
    """The engine `torch`."""

    name = "torch"

    def neighbours(self, keys: Tensor) -> list[Tensor]:
        pairs = []
        for step in STEPS:
            wanted = keys + step
            found = torch.searchsorted(keys, wanted).clamp_(max=len(keys) - 1)
            rows = (keys[found] == wanted).nonzero()[:, 0]
            pairs.append(torch.stack([found[rows], rows]).int())
        return pairs

    def coarsen(self, keys: Tensor) -> Level:
        halved, octant = halve(keys)
        coarse, parent = unique(halved)
        children = ((octant == k).nonzero()[:, 0] for k in range(8))
        return Level(coarse, [torch.stack([rows, parent[rows]]).int() for rows in children])

    def convolve(self, x: Tensor, kernel: Tensor, kernel_map: KernelMap) -> Tensor:
        return _Convolution.apply(x, kernel, kernel_map)


class _Convolution(torch.autograd.Function):
    """A convolution with gradients by hand: autograd would keep every offset's gathered rows."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, kernel: Tensor, kernel_map: KernelMap) -> Tensor:
        ctx.save_for_backward(x, kernel)
        ctx.kernel_map = kernel_map
        if kernel_map.identity is None:
            out = x.new_zeros(kernel_map.outputs, kernel.shape[2])
        else:
            out = x @ kernel[kernel_map.identity]
        for k, sources, targets in _offsets(kernel_map):
            _scatter(out, targets, x.index_select(0, sources) @ kernel[k])
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor, None]:
        x, kernel = ctx.saved_tensors
        centre = ctx.kernel_map.identity
        grad = grad.contiguous()
        grad_x = None
        grad_kernel = torch.empty_like(kernel)
        if ctx.needs_input_grad[0]:
            grad_x = torch.zeros_like(x) if centre is None else grad @ kernel[centre].T
        if centre is not None:
            torch.mm(x.T, grad, out=grad_kernel[centre])
        for k, sources, targets in _offsets(ctx.kernel_map):
            rows = grad.index_select(0, targets)
            torch.mm(x.index_select(0, sources).T, rows, out=grad_kernel[k])
            if grad_x is not None:
                _scatter(grad_x, sources, rows @ kernel[k].T)
        return grad_x, grad_kernel, None


def _scatter(out: Tensor, rows: Tensor, values: Tensor) -> None:
    # On a CPU, only int64 indices take torch's vectorised path.
    out.index_add_(0, rows.long(), values)


def _offsets(kernel_map: KernelMap) -> Iterator[tuple[int, Tensor, Tensor]]:
    pairs = zip(kernel_map.sources, kernel_map.targets, strict=True)
    for k, (sources, targets) in enumerate(pairs):
        if k != kernel_map.identity:
            yield k, sources, targets
