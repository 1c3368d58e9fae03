"""spconv behind the engine interface, so that it runs the very same network.

Its own layers choose the algorithm: masked implicit GEMM on a GPU, gather and scatter on a CPU.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import spconv.pytorch as spconv
import torch
from torch import Tensor, nn
from torch.func import functional_call

from ocl3dss_ros.networks.sparse import Engine, Voxels
from ocl3dss_ros.networks.sparse.engine import Kind
from ocl3dss_ros.networks.sparse.voxels import MAX_LEVEL, unpack

if not torch.cuda.is_available():  # Its backward pass asks for a CUDA stream even on a CPU.
    spconv.ops.get_current_stream = lambda: 0

_Convolution = Callable[[Tensor, Tensor], Tensor]


def adopt_layout(net: nn.Module) -> None:
    """Store kernels as spconv does, (Cout, K, Cin), so that no timed step converts them."""
    for kernel in net.parameters():
        if kernel.ndim == 3:
            kernel.data = kernel.data.permute(2, 0, 1).contiguous().permute(1, 2, 0)


class SpconvEngine(Engine):
    name = "spconv"

    def maps(self, scenes: Sequence[Voxels]) -> Callable[[Kind, int], _Convolution]:
        batch = _Batch(scenes)
        return lambda kind, level: partial(batch.convolve, kind, level)

    def convolve(self, x: Tensor, kernel: Tensor, kernel_map: _Convolution) -> Tensor:
        return kernel_map(x, kernel)


class _Batch:
    def __init__(self, scenes: Sequence[Voxels]) -> None:
        zyx = [unpack(scene.levels[0].keys).flip(1) for scene in scenes]
        numbered = [nn.functional.pad(cells, (1, 0), value=n) for n, cells in enumerate(zyx)]
        finest = torch.cat(numbered).int()
        shape = [((size >> MAX_LEVEL) + 1) << MAX_LEVEL for size in finest[:, 1:].amax(0).tolist()]
        self.scenes = len(scenes)
        self.levels = {0: (finest, shape)}
        self.pairs: dict[str, Any] = {}

    def convolve(self, kind: Kind, level: int, x: Tensor, kernel: Tensor) -> Tensor:
        if kind == "point":
            return x @ kernel[0]
        layer = _layer(kind, level, *kernel.shape[1:]).train(torch.is_grad_enabled())
        weight = kernel.permute(2, 0, 1).unflatten(1, layer.kernel_size).contiguous()
        tensor = spconv.SparseConvTensor(x, *self.levels[level], self.scenes)
        tensor.indice_dict = self.pairs
        out = functional_call(layer, {"weight": weight}, (tensor,))
        self.pairs = out.indice_dict
        if kind == "down":
            self.levels[level + 1] = out.indices, out.spatial_shape
        return out.features


@cache
def _layer(kind: Kind, level: int, inputs: int, outputs: int) -> Any:
    """Layers with one key share their pairs. The weights come with each call."""
    with torch.device("meta"):
        if kind == "same":
            return spconv.SubMConv3d(inputs, outputs, 3, bias=False, indice_key=f"same {level}")
        if kind == "down":
            return spconv.SparseConv3d(
                inputs, outputs, 2, 2, bias=False, indice_key=f"to {level + 1}"
            )
        return spconv.SparseInverseConv3d(inputs, outputs, 2, bias=False, indice_key=f"to {level}")
