"""What a network asks of a sparse convolution engine, and the kernel maps that ours share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn

from ...errors import InputError
from .voxels import MAX_LEVEL, Level, Voxels

# point: 1 x 1 x 1. same: 3 x 3 x 3, submanifold. down: 2 x 2 x 2 with stride 2, to the next
# level. up: its transpose, to the level before.
Kind = Literal["point", "same", "down", "up"]
VOLUME: dict[Kind, int] = {"point": 1, "same": 27, "down": 8, "up": 8}
# A narrower layer stays in float32: it reads raw inputs, such as positions, which 8 bits blur.
NARROWEST_IN_BFLOAT16 = 16


class Engine(ABC):
    """A way of convolving. It holds no state, so threads may share one."""

    name: ClassVar[str]

    @abstractmethod
    def maps(self, scenes: Sequence[Voxels]) -> Callable[[Kind, int], Any]:
        """A function from a kind of layer and its input's level to the batch's kernel map."""

    @abstractmethod
    def convolve(self, x: Tensor, kernel: Tensor, kernel_map: Any) -> Tensor:
        """out[u] = sum over k of x[u + offset k] @ kernel[k], for a kernel (K, Cin, Cout)."""

    def layer(
        self,
        x: Tensor,
        kernel: Tensor,
        kernel_map: Any,
        norm: nn.BatchNorm1d,
        residual: Tensor | None = None,
        relu: bool = True,
        track: bool = True,
        transient: bool = False,
    ) -> Tensor:
        """relu(norm(convolve(x)) + residual). Without `track`, running statistics stay put.

        A `transient` output goes unchanged to the next layer and nowhere else, so an engine
        need not keep it for the backward pass.
        """
        y = self.convolve(x, kernel, kernel_map)
        mean, variance = running_statistics(norm)
        batch = uses_batch_statistics(norm, len(y))
        if batch and not track:
            mean = mean.clone()
            variance = variance.clone()
        y = nn.functional.batch_norm(
            y, mean, variance, norm.weight, norm.bias, batch, norm.momentum or 0.0, norm.eps
        )
        if residual is not None:
            y += residual
        return torch.relu_(y) if relu else y


def uses_batch_statistics(norm: nn.BatchNorm1d, rows: int) -> bool:
    """Whether batch norm measures this batch. One row has no variance, so it never does."""
    return norm.training and rows > 1


def running_statistics(norm: nn.BatchNorm1d) -> tuple[Tensor, Tensor]:
    """A batch norm's running mean and variance."""
    assert norm.running_mean is not None and norm.running_var is not None
    return norm.running_mean, norm.running_var


class Grid:
    """A batch of voxelised scenes, whose voxels are its rows. Each kernel map is built once."""

    def __init__(self, scenes: Sequence[Voxels], engine: Engine) -> None:
        if not scenes:
            raise InputError("a batch needs at least one scene")
        self.engine = engine
        self.sizes = [len(scene) for scene in scenes]
        self._scenes = scenes
        self.kernel_map = cache(engine.maps(list(scenes)))

    @property
    def coords(self) -> Tensor:
        return torch.cat([scene.coords for scene in self._scenes])

    def __len__(self) -> int:
        return sum(self.sizes)


@dataclass(eq=False)
class KernelMap:
    """Pairs of rows: at offset k, sources[k][i] adds to targets[k][i]. Both strictly ascend."""

    sources: list[Tensor]
    targets: list[Tensor]
    inputs: int
    outputs: int
    identity: int | None = None  # The offset, if any, that pairs every row with itself.
    index: Any = None  # An engine's own tables of these lists, made on first use.

    @cached_property
    def transposed(self) -> "KernelMap":
        return KernelMap(self.targets, self.sources, self.outputs, self.inputs, self.identity)


class PairEngine(Engine):
    """An engine that works from lists of pairs, which are kept with each scene."""

    @abstractmethod
    def neighbours(self, keys: Tensor) -> list[Tensor]:
        """For each of voxels.STEPS, int32 rows (2, n): the voxel at that step, and its origin."""

    @abstractmethod
    def coarsen(self, keys: Tensor) -> Level:
        """The next level, with int32 rows (2, n) of child and parent for each of the 8 octants."""

    def maps(self, scenes: Sequence[Voxels]) -> Callable[[Kind, int], KernelMap]:
        return _Batch(self, scenes).kernel_map

    def require_operands(
        self, x: Tensor, kernel: Tensor, pairs: KernelMap, device: Any = "cpu"
    ) -> None:
        inputs, outputs = kernel.shape[-2:]
        self.require("the kernel", kernel, (len(pairs.sources), inputs, outputs), device)
        self.require("the input", x, (pairs.inputs, inputs), device)

    def require(
        self, what: str, tensor: Tensor, shape: Any, device: Any = "cpu", dtype: Any = torch.float32
    ) -> None:
        """Refuse a wrong tensor, with which a kernel's bare pointers would corrupt memory."""
        if tensor.dtype != dtype or tensor.device != torch.device(device):
            raise InputError(
                f"engine: {self.name} needs {what} as {dtype} on {device}, not {tensor.dtype} on "
                f"{tensor.device}; convert it or choose engine torch"
            )
        if tensor.shape != shape:
            raise InputError(f"{what} must have shape {tuple(shape)}, not {tuple(tensor.shape)}")


class _Batch:
    """The scenes' pairs, joined into kernel maps on request."""

    def __init__(self, engine: PairEngine, scenes: Sequence[Voxels]) -> None:
        self.engine = engine
        self.scenes = scenes
        self.device = scenes[0].coords.device
        self.strided: dict[int, KernelMap] = {}

    def kernel_map(self, kind: Kind, depth: int) -> KernelMap:
        if kind == "down":
            return self._down(depth)
        if kind == "up":
            return self._down(depth - 1).transposed
        levels = self._levels(depth)
        starts = _starts(levels)
        size = starts[-1]
        rows = torch.arange(size, dtype=torch.int32, device=self.device)
        if kind == "point":
            return KernelMap([rows], [rows], size, size, identity=0)
        for level in levels:
            level.neighbours = level.neighbours or self.engine.neighbours(level.keys)
        there, here = self._join([level.neighbours for level in levels], starts, starts)
        # Offset 26 - k is offset k seen from the other voxel.
        sources = [*there, rows, *here[::-1]]
        targets = [*here, rows, *there[::-1]]
        return KernelMap(sources, targets, size, size, identity=13)

    def _down(self, depth: int) -> KernelMap:
        if depth not in self.strided:
            levels = self._levels(depth + 1)
            fine = _starts(self._levels(depth))
            coarse = _starts(levels)
            children, parents = self._join([level.children for level in levels], fine, coarse)
            self.strided[depth] = KernelMap(children, parents, fine[-1], coarse[-1])
        return self.strided[depth]

    def _levels(self, depth: int) -> list[Level]:
        if not 0 <= depth <= MAX_LEVEL:
            raise ValueError(f"levels run from 0 to {MAX_LEVEL}, not to {depth}")
        for scene in self.scenes:
            for finer in range(depth):
                if finer + 1 not in scene.levels:
                    scene.levels[finer + 1] = self.engine.coarsen(scene.levels[finer].keys)
        return [scene.levels[depth] for scene in self.scenes]

    def _join(
        self, scenes: list[list[Tensor]], inputs: list[int], outputs: list[int]
    ) -> tuple[list[Tensor], list[Tensor]]:
        """Each offset's pairs of all scenes, numbered by their rows in the batch."""
        joined = scenes[0]
        if len(scenes) > 1:
            starts = torch.tensor([inputs, outputs], dtype=torch.int32, device=self.device)
            shifts = starts[:, 1:-1].split(1, dim=1)
            joined = [
                torch.cat([first, *map(torch.add, rest, shifts)], dim=1)
                for first, *rest in zip(*scenes, strict=True)
            ]
        return [pairs[0] for pairs in joined], [pairs[1] for pairs in joined]


def _starts(levels: list[Level]) -> list[int]:
    return list(accumulate((len(level.keys) for level in levels), initial=0))
