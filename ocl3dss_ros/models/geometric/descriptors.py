"""Fixed descriptors of each voxel's surroundings."""

from dataclasses import dataclass

import numpy as np

from ...scan import Array, Scan
from .grid import Grid, voxelise
from .shape import shapes, voxel_moments

LEVELS = 5
SIZE = 8 * LEVELS


@dataclass(frozen=True, eq=False)
class Described:
    voxels: Grid
    values: Array
    """A row for each descriptor, a column for each voxel."""


def describe(scan: Scan, voxel_size: float) -> Described:
    voxels, points = voxelise(scan.xyz, voxel_size)
    moments, _ = voxel_moments(voxels, points)
    z, grid, rows = moments[:, 3], voxels, []
    for level in range(LEVELS):
        if level:
            grid = grid.coarser()
            moments = grid.collect(moments)
        around = grid.around(moments)
        s, size = shapes(around)[:, grid.of_voxel], 2**level
        count = np.log(around[grid.of_voxel, 0]) / (2 + level) - 1
        rows += [*(2 * s[[0, 1, 6]] / size - 1), np.log(s[2] / size + 0.02) / 2 + 1]
        rows += [2 * s[5] - 1, 2 * s[7] - 1, (z - s[10]) / size, count]
    return Described(voxels, np.array(rows, np.float32))
