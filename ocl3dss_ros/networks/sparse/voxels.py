"""From points to voxels, each with one integer as its key, whose order is that of (x, y, z)."""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from ...errors import InputError

_MAX_CELL = 2.0**53  # Beyond this a float64 no longer tells one voxel from the next.
BITS = 21  # Of each axis in a key.
FIELD = (1 << BITS) - 1
X, Y, Z = 1 << 2 * BITS, 1 << BITS, 1  # One step along each axis, in a key.

# Keys are relative to a corner that lies on this level's lattice, so that halving them this
# many times gives the same cells as halving the true coordinates.
MAX_LEVEL = 4

# The key steps to the 13 neighbours before the centre of a 3 x 3 x 3 kernel, x fastest.
STEPS = [(k % 3 - 1) * X + (k // 3 % 3 - 1) * Y + (k // 9 - 1) * Z for k in range(13)]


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
    scaled = torch.from_numpy(np.array(xyz.T, np.float64, order="C")).to(device)
    # CUDA would multiply by a plain number's reciprocal, which moves points on a voxel's face.
    scaled.div_(scaled.new_tensor(voxel_size)).floor_()
    if len(xyz) and not all(abs(float(end)) < _MAX_CELL for end in scaled.aminmax()):
        raise InputError(
            f"xyz has a coordinate that is not finite or is beyond {_MAX_CELL * voxel_size:.1e} m: "
            "remove that point"
        )
    cells = scaled.long()
    keys, inverse = unique(pack(cells))
    # Any point of a voxel will do, so it does not matter which write lands last.
    member = torch.empty_like(keys).scatter_(0, inverse, torch.arange(len(xyz), device=device))
    return Voxels(cells.T[member].contiguous(), inverse, {0: Level(keys)})


def pack(cells: Tensor) -> Tensor:
    """Keys for int64 coordinates of shape (3, N) that keep every level's neighbours."""
    x, y, z = (_from_zero(axis) for axis in cells)
    return z.add_(y, alpha=Y).add_(x, alpha=X)


def unpack(keys: Tensor) -> Tensor:
    """Small coordinates (N, 3) with the same neighbours, at every level, as the true ones."""
    return torch.stack([keys >> 2 * BITS, keys >> BITS & FIELD, keys & FIELD], dim=1)


def halve(keys: Tensor) -> tuple[Tensor, Tensor]:
    """Each voxel's parent key, and its octant among that parent's 8 children, x fastest."""
    octant = (keys >> 2 * BITS & 1) | (keys >> BITS - 1 & 2) | (keys << 2 & 4)
    return (keys & ~(X | Y | Z)) >> 1, octant


def unique(keys: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct keys in order, and the index of each given key among them."""
    if keys.is_cpu:  # NumPy's sort is vectorised.
        distinct, inverse = np.unique(keys.numpy(), return_inverse=True)
        return torch.from_numpy(distinct), torch.from_numpy(inverse)
    return torch.unique(keys, return_inverse=True)


def _from_zero(axis: Tensor) -> Tensor:
    if not len(axis):
        return axis.clone()
    low, high = (int(end) for end in axis.aminmax())
    low = low >> MAX_LEVEL << MAX_LEVEL
    # FIELD itself stays empty: a step of -1 from 0 borrows and lands there.
    if high - low < FIELD:
        return axis - low
    # Far outliers: close each gap to one empty cell of the deepest level.
    blocks, inverse = unique(axis >> MAX_LEVEL)
    closed = blocks.diff(prepend=blocks[:1]).clamp_(max=2).cumsum(0)
    axis = closed[inverse] << MAX_LEVEL | axis & (1 << MAX_LEVEL) - 1
    if int(axis.max()) >= FIELD:
        raise InputError(
            f"the cloud fills more than {FIELD:,} voxels along one axis: "
            "raise voxel_size or crop the cloud"
        )
    return axis
