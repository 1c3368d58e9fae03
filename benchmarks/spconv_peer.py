"""spconv behind the engine interface, so that it runs the very same network."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch
from spconv.core import ConvAlgo
from spconv.pytorch import functional, ops
from torch import Tensor, nn

from ocl3dss_ros.sparse import Engine, Voxels
from ocl3dss_ros.sparse.engine import Kind
from ocl3dss_ros.sparse.keys import DEEPEST, unpack

# Its backward pass asks for a CUDA stream even on a CPU.
ops.get_current_stream = lambda: 0

_FUNCTIONS = {
    "same": functional.indice_subm_conv,
    "down": functional.indice_conv,
    "up": functional.indice_inverse_conv,
}


def adopt_layout(net: nn.Module) -> None:
    """Store kernels as spconv does, (Cout, K, Cin), so that no timed step converts them."""
    for kernel in net.parameters():
        if kernel.ndim == 3:
            kernel.data = kernel.data.permute(2, 0, 1).contiguous().permute(1, 2, 0)


class SpconvEngine(Engine):
    name = "spconv"

    def maps(self, scenes: Sequence[Voxels]) -> Callable[[Kind, int], Any]:
        zyx = [unpack(scene.levels[0].keys).flip(1) for scene in scenes]
        finest = torch.cat([nn.functional.pad(c, (1, 0), value=i) for i, c in enumerate(zyx)]).int()
        blocks = [(size >> DEEPEST) + 1 for size in finest[:, 1:].amax(0).tolist()]

        def voxels(level: int) -> Tensor:
            return pairs(level - 1, False)[0] if level else finest

        @cache
        def pairs(level: int, same: bool) -> Any:
            shape = [size << DEEPEST - level for size in blocks]
            size, stride, padding = (3, 1, 1) if same else (2, 2, 0)
            geometry = ([value] * 3 for value in (size, stride, padding, 1, 0))
            return ops.get_indice_pairs(
                voxels(level), len(scenes), shape, ConvAlgo.Native, *geometry, same, False
            )

        def kernel_map(kind: Kind, level: int) -> Any:
            if kind == "point":
                return None
            reached = level + {"same": 0, "down": 1, "up": -1}[kind]
            _, lists, counts = pairs(min(level, reached), kind == "same")
            return _FUNCTIONS[kind], lists, counts, len(voxels(reached))

        return kernel_map

    def convolve(self, x: Tensor, kernel: Tensor, kernel_map: Any) -> Tensor:
        if kernel_map is None:
            return x @ kernel[0]
        function, *pairs = kernel_map
        side = 3 if len(kernel) == 27 else 2
        weight = kernel.permute(2, 0, 1).unflatten(1, (side,) * 3).contiguous()
        return function(x, weight, *pairs, ConvAlgo.Native)
