"""From points to voxels."""

import math
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError
from .keys import pack, unique

# Beyond this a float64 no longer tells one voxel from the next.
_FARTHEST = 2.0**53


@dataclass(eq=False)
class Level:
    """One scene at one stride. Engines fill in the pairs of rows, each (2, n), on first use."""

    keys: Tensor
    children: list[Tensor] = field(default_factory=list)
    neighbours: list[Tensor] = field(default_factory=list)


@dataclass(eq=False)
class Voxels:
    """The occupied voxels of one scene, sorted by (x, y, z). Keep it to keep its kernel maps."""

    coords: Tensor
    inverse: Tensor
    levels: dict[int, Level] = field(repr=False)

    def __len__(self) -> int:
        return len(self.coords)

    @property
    def nbytes(self) -> int:
        """The memory held, which grows when a network first runs on these voxels."""
        tensors = [self.coords, self.inverse]
        for level in list(self.levels.values()):
            tensors += [level.keys, *level.children, *level.neighbours]
        return sum(tensor.nbytes for tensor in tensors)


def voxelise(xyz: np.ndarray, voxel_size: float, device: str | torch.device = "cpu") -> Voxels:
    """Put each of N x 3 points in the voxel floor(xyz / voxel_size)."""
    if xyz.ndim != 2 or xyz.shape[1] != 3:
        raise InputError(f"xyz must have shape N x 3, not {xyz.shape}")
    if not 0 < voxel_size < math.inf:
        raise InputError(f"voxel_size must be a positive number, not {voxel_size}")
    scaled = torch.from_numpy(np.array(xyz.T, np.float64, order="C")).to(device)
    # CUDA would multiply by a plain number's reciprocal, which moves points on a voxel's face.
    scaled.div_(scaled.new_tensor(voxel_size)).floor_()
    if len(xyz) and not all(abs(float(end)) < _FARTHEST for end in scaled.aminmax()):
        raise InputError(
            f"xyz has a coordinate that is not finite or is beyond {_FARTHEST * voxel_size:.1e} m: "
            "remove that point"
        )
    cells = scaled.long()
    keys, inverse = unique(pack(cells))
    # Any point of a voxel will do, so it does not matter which write lands last.
    member = torch.empty_like(keys).scatter_(0, inverse, torch.arange(len(xyz), device=device))
    return Voxels(cells.T[member].contiguous(), inverse, {0: Level(keys)})
