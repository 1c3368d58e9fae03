"""`inputs: descriptors`: the geometric backbone's fixed descriptors, as a network's inputs.

A class that comes late gets a few dozen updates, too few to learn shape from raw voxels.
"""

import numpy as np
import torch
from torch import Tensor, nn

from ..scan import Array, Scan
from ..sparse import Grid
from .decoders import uniform
from .geometric.appearance import channels_of
from .geometric.descriptors import describe, row_count
from .geometric.layers import Layer
from .geometric.parallel import each
from .geometric.voxels import Voxels
from .inputs import CHANNELS, voxel_inputs

BACKBONE_CHANNELS = 16
_BYPASS = 64
_FIRST = CHANNELS["relative"]
_WIDTH = _FIRST + row_count(False) + row_count(True)


def described_inputs(scan: Scan, coords: Array, inverse: Array, size: float, threads: int) -> Array:
    """The relative inputs, then the descriptors of a raised voxel or those of the ground."""
    rows = np.zeros((len(coords), _WIDTH), np.float32)
    rows[:, :_FIRST] = voxel_inputs("relative", scan, coords, inverse, size)
    voxels = Voxels(scan, size, channels_of(scan))
    # The two grids need not be aligned, so any point of a voxel links them.
    twin = np.empty(len(coords), np.intp)
    twin[inverse] = voxels.of_point

    def fill(is_ground: bool) -> None:
        values, first = describe(Layer(voxels, is_ground)), _FIRST + is_ground * row_count(False)
        members = voxels.on_ground == is_ground
        column = (members.cumsum() - 1)[twin[members[twin]]]
        rows[members[twin], first : first + len(values)] = values.take(column, axis=1).T

    each(fill, np.unique(voxels.on_ground).tolist(), threads)
    return rows


class Described(nn.Module):
    """A 1 x 1 layer narrows the descriptors for the backbone, and passes some round it."""

    def __init__(self, inner: nn.Module, width: int, generator: torch.Generator) -> None:
        super().__init__()
        self.inner, self.width = inner, width + _BYPASS
        self.kernel = uniform([_WIDTH, BACKBONE_CHANNELS + _BYPASS], _WIDTH, generator)
        self.bias = uniform([BACKBONE_CHANNELS + _BYPASS], _WIDTH, generator)

    def forward(self, inputs: Tensor, grid: Grid) -> Tensor:
        mixed = torch.addmm(self.bias, inputs, self.kernel)
        narrow, bypass = mixed.split([BACKBONE_CHANNELS, _BYPASS], dim=1)
        return torch.cat([self.inner(narrow.contiguous(), grid), bypass.relu()], dim=1)
