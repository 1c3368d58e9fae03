"""Sparse residual U-Nets, with MinkowskiEngine's weight layout and initialisation."""

from itertools import count

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from ..errors import InputError
from .decoders import uniform
from .sparse import Grid
from .sparse.engine import VOLUME, Kind

_SHAPES = {  # The width of the stem, and then each stage's width and its number of blocks.
    "res16unet34a": (32, (32, 64, 128, 256, 256, 128, 64, 64), (2, 3, 4, 6, 2, 2, 2, 2)),
    "unet_small": (16, (16, 32, 64, 64, 64, 64, 32, 16), (1,) * 8),
}
_BLOCK_MOMENTUM = 0.1
_OTHER_MOMENTUM = 0.02  # Of batch norm, as in the published Res16UNet.


class _Layer(nn.Module):
    """Convolution, batch norm, residual and ReLU as one step, so that an engine can fuse them."""

    def __init__(
        self,
        kind: Kind,
        level: int,
        inputs: int,
        outputs: int,
        generator: torch.Generator,
        momentum: float = _OTHER_MOMENTUM,
        transient: bool = False,
    ) -> None:
        super().__init__()
        self.kind = kind
        self.level = level
        self.transient = transient
        shape = (inputs, outputs) if kind == "point" else (VOLUME[kind], inputs, outputs)
        fan = VOLUME[kind] * (outputs if kind == "up" else inputs)
        self.kernel = uniform(shape, fan, generator)
        self.norm = nn.BatchNorm1d(outputs, momentum=momentum)

    def forward(
        self, x: Tensor, grid: Grid, track: bool, residual: Tensor | None = None, relu: bool = True
    ) -> Tensor:
        kernel = self.kernel[None] if self.kind == "point" else self.kernel
        kernel_map = grid.kernel_map(self.kind, self.level)
        return grid.engine.layer(
            x, kernel, kernel_map, self.norm, residual, relu, track, self.transient
        )


class _Block(nn.Module):
    """A residual block of two layers."""

    def __init__(self, level: int, inputs: int, outputs: int, generator: torch.Generator) -> None:
        super().__init__()
        self.first = _Layer(
            "same", level, inputs, outputs, generator, _BLOCK_MOMENTUM, transient=True
        )
        self.second = _Layer("same", level, outputs, outputs, generator, _BLOCK_MOMENTUM)
        self.shortcut = None
        if inputs != outputs:
            self.shortcut = _Layer("point", level, inputs, outputs, generator)

    def forward(self, x: Tensor, grid: Grid, track: bool) -> Tensor:
        residual = x if self.shortcut is None else self.shortcut(x, grid, track, relu=False)
        return self.second(self.first(x, grid, track), grid, track, residual)


class _Stage(nn.Module):
    """A step down or up to the next level, then residual blocks."""

    def __init__(
        self, step: _Layer, inputs: int, outputs: int, blocks: int, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.step = step
        level = step.level + 1 if step.kind == "down" else step.level - 1
        self.blocks = nn.ModuleList(
            _Block(level, outputs if i else inputs, outputs, generator) for i in range(blocks)
        )


class _Projection(nn.Module):
    """The final 1 x 1 layer."""

    def __init__(self, inputs: int, outputs: int, generator: torch.Generator) -> None:
        super().__init__()
        self.kernel = uniform((inputs, outputs), inputs, generator)
        self.bias = uniform((1, outputs), inputs, generator)

    def forward(self, x: Tensor) -> Tensor:
        return torch.addmm(self.bias, x, self.kernel)


class UNet(nn.Module):
    """A backbone that gives features for each voxel of a grid. The engine comes with the grid.

    `features` adds a final 1 x 1 layer of that width. `recompute` keeps only each block's input
    for the backward pass, which saves memory and changes no result.
    """

    def __init__(
        self,
        name: str,
        in_channels: int,
        generator: torch.Generator,
        features: int | None = None,
        recompute: bool = False,
    ) -> None:
        super().__init__()
        width, widths, depths = _SHAPES[name]
        self.in_channels = in_channels
        self.recompute = recompute
        self.stem = _Layer("same", 0, in_channels, width, generator)
        self.encoder = nn.ModuleList()
        self.decoder = nn.ModuleList()
        stages = list(zip(widths, depths, strict=True))
        skips = []
        for level, (planes, blocks) in enumerate(stages[:4]):
            step = _Layer("down", level, width, width, generator)
            self.encoder.append(_Stage(step, width, planes, blocks, generator))
            skips.append(width)
            width = planes
        for level, (planes, blocks) in zip((4, 3, 2, 1), stages[4:], strict=True):
            step = _Layer("up", level, width, planes, generator)
            joined = planes + skips.pop()
            self.decoder.append(_Stage(step, joined, planes, blocks, generator))
            width = planes
        self.final = _Projection(width, features, generator) if features else nn.Identity()
        self.width = features or width

    def forward(self, x: Tensor, grid: Grid) -> Tensor:
        if x.shape != (len(grid), self.in_channels):
            raise InputError(
                f"the network needs {len(grid)} x {self.in_channels} input features, "
                f"a row for each voxel, not {tuple(x.shape)}"
            )
        x = self._run(self.stem, x, grid)
        skips = []
        for stage in self.encoder:
            skips.append(x)
            x = self._stage(stage, x, grid)
        for stage in self.decoder:
            x = self._stage(stage, x, grid, skips.pop())
        return self.final(x)

    def _stage(self, stage: nn.Module, x: Tensor, grid: Grid, skip: Tensor | None = None) -> Tensor:
        assert isinstance(stage, _Stage)
        x = self._run(stage.step, x, grid)
        if skip is not None:
            x = torch.cat([x, skip], dim=1)
        for block in stage.blocks:
            x = self._run(block, x, grid)
        return x

    def _run(self, part: nn.Module, x: Tensor, grid: Grid) -> Tensor:
        if not (self.recompute and torch.is_grad_enabled()):
            return part(x, grid, track=True)
        # Only the first pass may move the running statistics.
        passes = count()

        def run(x: Tensor) -> Tensor:
            return part(x, grid, track=next(passes) == 0)

        return checkpoint(run, x, use_reentrant=False, preserve_rng_state=False)
