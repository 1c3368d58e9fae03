"""A batch of voxelised scenes, as a network sees it."""

from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor

from ..errors import InputError
from .engine import Engine
from .voxels import Voxels


class Grid:
    """Rows are the scenes' voxels in order. Each kernel map is built once, on first use."""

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
