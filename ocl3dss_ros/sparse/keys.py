"""A voxel's coordinates as one integer, whose order is that of (x, y, z)."""

import numpy as np
import torch
from torch import Tensor

from ..errors import InputError

BITS = 21
FIELD = (1 << BITS) - 1
X, Y, Z = 1 << 2 * BITS, 1 << BITS, 1

# Keys are relative to a corner that lies on this level's lattice, so that halving them this
# many times gives the same cells as halving the true coordinates.
DEEPEST = 4

# The key steps to the 13 neighbours before the centre of a 3 x 3 x 3 kernel, x fastest.
STEPS = [(k % 3 - 1) * X + (k // 3 % 3 - 1) * Y + (k // 9 - 1) * Z for k in range(13)]


def pack(cells: Tensor) -> Tensor:
    """Keys for int64 coordinates of shape (3, N) that keep every level's neighbours."""
    x, y, z = (_from_zero(axis) for axis in cells)
    return z.add_(y, alpha=Y).add_(x, alpha=X)


def unpack(keys: Tensor) -> Tensor:
    """Small coordinates (N, 3) with the same neighbours, at every level, as the true ones."""
    return torch.stack([keys >> 2 * BITS, keys >> BITS & FIELD, keys & FIELD], dim=1)


def halve(keys: Tensor) -> tuple[Tensor, Tensor]:
    """Each voxel's parent key, and its place among that parent's 8 children, x fastest."""
    place = (keys >> 2 * BITS & 1) | (keys >> BITS - 1 & 2) | (keys << 2 & 4)
    return (keys & ~(X | Y | Z)) >> 1, place


def unique(keys: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct keys in order, and the place of each given key among them."""
    if keys.is_cpu:  # NumPy's sort is vectorised.
        distinct, inverse = np.unique(keys.numpy(), return_inverse=True)
        return torch.from_numpy(distinct), torch.from_numpy(inverse)
    return torch.unique(keys, return_inverse=True)


def _from_zero(axis: Tensor) -> Tensor:
    if not len(axis):
        return axis.clone()
    low, high = (int(end) for end in axis.aminmax())
    low = low >> DEEPEST << DEEPEST
    # FIELD itself stays empty: a step of -1 from 0 borrows and lands there.
    if high - low < FIELD:
        return axis - low
    # Far outliers: close each gap to one empty cell of the deepest level.
    blocks, inverse = unique(axis >> DEEPEST)
    closed = blocks.diff(prepend=blocks[:1]).clamp_(max=2).cumsum(0)
    axis = closed[inverse] << DEEPEST | axis & (1 << DEEPEST) - 1
    if int(axis.max()) >= FIELD:
        raise InputError(
            f"the cloud fills more than {FIELD:,} voxels along one axis: "
            "raise voxel_size or crop the cloud"
        )
    return axis
