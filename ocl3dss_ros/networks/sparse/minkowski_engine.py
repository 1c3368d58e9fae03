"""The same networks on MinkowskiEngine's own coordinate maps and convolutions."""

from collections.abc import Callable, Sequence
from functools import cache
from inspect import signature

import MinkowskiEngine as ME
import torch
from torch import Tensor
from torch.nn.functional import pad

from .engine import Engine, Kind
from .voxels import Voxels, unpack

HAS_CUDA: bool = ME.is_cuda_available()

_MODE = signature(ME.MinkowskiConvolution).parameters["convolution_mode"].default
_Convolution = Callable[[Tensor, Tensor], Tensor]


class MinkowskiEngine(Engine):
    """The engine `minkowski`."""

    name = "minkowski"

    def maps(self, scenes: Sequence[Voxels]) -> Callable[[Kind, int], _Convolution]:
        if not any(map(len, scenes)):  # The library refuses an empty batch.
            return lambda kind, level: _pointwise
        return _Batch(scenes).convolution

    def convolve(self, x: Tensor, kernel: Tensor, kernel_map: _Convolution) -> Tensor:
        return kernel_map(x, kernel)


class _Batch:
    """The scenes in one of the library's coordinate managers."""

    def __init__(self, scenes: Sequence[Voxels]) -> None:
        # The library's coordinates are int32, which the true ones may overflow.
        parts = [
            pad(unpack(scene.levels[0].keys), (1, 0), value=index)
            for index, scene in enumerate(scenes)
        ]
        coordinates = torch.cat(parts).int()
        # The library's default would reset torch's threads to the number of cores.
        self.manager = ME.CoordinateManager(
            D=3,
            num_threads=torch.get_num_threads(),
            coordinate_map_type=getattr(ME.CoordinateMapType, coordinates.device.type.upper()),
        )
        self.keys = [self.manager.insert_and_map(coordinates)[0]]

    def convolution(self, kind: Kind, level: int) -> _Convolution:
        if kind == "point":
            return _pointwise
        reached = level + {"same": 0, "down": 1, "up": -1}[kind]
        while len(self.keys) <= max(level, reached):
            self.keys.append(self.manager.stride(self.keys[-1], 2))
        function = ME.MinkowskiConvolutionFunction
        if kind == "up":
            function = ME.MinkowskiConvolutionTransposeFunction
        keys = self.keys[level], self.keys[reached]
        settings = (_generator(kind), _MODE, *keys, self.manager)
        return lambda x, kernel: function.apply(x, kernel.contiguous(), *settings)


@cache
def _generator(kind: Kind) -> ME.KernelGenerator:
    size, stride = (3, 1) if kind == "same" else (2, 2)
    return ME.KernelGenerator(kernel_size=size, stride=stride, dilation=1, dimension=3)


def _pointwise(x: Tensor, kernel: Tensor) -> Tensor:
    """A 1 x 1 x 1 convolution, which the library's own layers also do as a plain product."""
    return x @ kernel[0]
