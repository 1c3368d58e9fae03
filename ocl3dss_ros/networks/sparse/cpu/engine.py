"""The compiled kernels behind the engine interface, with their gradients."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from ....errors import InputError
from ....native.vectors import HAS_BFLOAT16, LANES
from ..engine import KernelMap, PairEngine, running_statistics, uses_batch_statistics
from ..voxels import Level
from . import pairs
from .convolution import block_rows, convolve, kernel_gradient
from .norm import batch_norm_statistics, gradients, normalise

# On a transient output: what it was normalised from. That is kept anyway, so the next layer
# saves it instead of its input, which spares a fifth of a network's activations.
_ORIGIN = "_normalised_from"


class CpuEngine(PairEngine):
    """The engine `cpu`. With `bfloat16`, wide layers round the factors of their products."""

    name = "cpu"

    def __init__(self, bfloat16: bool = False) -> None:
        if bfloat16 and not HAS_BFLOAT16:
            raise InputError(
                "precision: bfloat16 on a CPU needs the AVX-512 BF16 instructions, which this one "
                "lacks; choose float32"
            )
        self._bfloat16 = bfloat16

    def neighbours(self, keys: Tensor) -> list[Tensor]:
        self.require("the voxels' keys", keys, keys.shape, dtype=torch.int64)
        return pairs.neighbours(keys)

    def coarsen(self, keys: Tensor) -> Level:
        self.require("the voxels' keys", keys, keys.shape, dtype=torch.int64)
        return pairs.coarsen(keys)

    def convolve(self, x: Tensor, kernel: Tensor, kernel_map: KernelMap) -> Tensor:
        self.require_operands(x, kernel, kernel_map)
        return _Convolution.apply(x.contiguous(), kernel, kernel_map, self._bfloat16)

    def layer(
        self,
        x: Tensor,
        kernel: Tensor,
        kernel_map: KernelMap,
        norm: nn.BatchNorm1d,
        residual: Tensor | None = None,
        relu: bool = True,
        track: bool = True,
        transient: bool = False,
    ) -> Tensor:
        width = kernel.shape[-1]
        state = (norm.weight, norm.bias, *running_statistics(norm))
        if width % LANES or not all(t is not None and t.is_contiguous() for t in state):
            return super().layer(x, kernel, kernel_map, norm, residual, relu, track)
        self.require_operands(x, kernel, kernel_map)
        for tensor in state:
            self.require("batch norm", tensor, (width,))
        if residual is not None:
            self.require("the residual", residual, (kernel_map.outputs, width))
            residual = residual.contiguous()
        x = x.contiguous()
        if torch.is_grad_enabled() or uses_batch_statistics(norm, kernel_map.outputs):
            options = (kernel_map, self._bfloat16, norm, relu, track, transient)
            return _Layer.apply(x, kernel, norm.weight, norm.bias, residual, *options)
        statistics = batch_norm_statistics(norm)
        return convolve(x, kernel, kernel_map, self._bfloat16, None, statistics, residual, relu)


class _Convolution(torch.autograd.Function):
    """A convolution, for autograd."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, kernel: Tensor, kernel_map: KernelMap, bfloat16: bool
    ) -> Tensor:
        ctx.save_for_backward(x, kernel)
        ctx.kernel_map = kernel_map
        ctx.bfloat16 = bfloat16
        return convolve(x, kernel, kernel_map, bfloat16)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, kernel = ctx.saved_tensors
        return *_convolution_gradients(ctx, x, kernel, grad.contiguous()), None, None


class _Layer(torch.autograd.Function):
    """Convolution, batch norm, residual and ReLU as one step, for autograd."""

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        kernel: Tensor,
        weight: Tensor,  # Read from `norm`, as is the bias, but autograd must see both.
        bias: Tensor,
        residual: Tensor | None,
        kernel_map: KernelMap,
        bfloat16: bool,
        norm: nn.BatchNorm1d,
        relu: bool,
        track: bool,
        transient: bool,
    ) -> Tensor:
        rows = kernel_map.outputs
        block = block_rows(rows)
        ctx.kernel_map = kernel_map
        ctx.bfloat16 = bfloat16
        ctx.batch = uses_batch_statistics(norm, rows)
        moments = x.new_empty(math.ceil(rows / block), 2, len(weight)) if ctx.batch else None
        y = convolve(x, kernel, kernel_map, bfloat16, moments)
        statistics = batch_norm_statistics(norm, moments, block, rows, track)
        out = normalise(y, statistics, residual, relu)
        ctx.relu = relu
        gate = out if relu and residual is not None else None
        ctx.save_for_backward(kernel, y, gate, statistics, *getattr(x, _ORIGIN, (x, None)))
        if transient and relu and residual is None:
            setattr(out, _ORIGIN, (y, statistics))
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        kernel, y, gate, statistics, x, x_statistics = ctx.saved_tensors
        of_residual = ctx.needs_input_grad[4]
        grad_y, grad_weight, grad_bias, grad_residual = gradients(
            grad, y, gate, statistics, ctx.batch, ctx.relu, of_residual
        )
        if x_statistics is not None:
            x = normalise(x, x_statistics, None, relu=True)
        grad_x, grad_kernel = _convolution_gradients(ctx, x, kernel, grad_y)
        of_options = (None,) * 6
        return grad_x, grad_kernel, grad_weight, grad_bias, grad_residual, *of_options


def _convolution_gradients(
    ctx: Any, x: Tensor, kernel: Tensor, grad: Tensor
) -> tuple[Tensor | None, Tensor | None]:
    of_x, of_kernel = ctx.needs_input_grad[:2]
    grad_x = convolve(grad, kernel.mT, ctx.kernel_map.transposed, ctx.bfloat16) if of_x else None
    grad_kernel = kernel_gradient(x, grad, ctx.kernel_map) if of_kernel else None
    return grad_x, grad_kernel
