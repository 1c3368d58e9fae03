"""Which points lie on the ground, by their shape alone. Lengths are in metres."""

from typing import NamedTuple

import numpy as np

from ..core.probabilities import for_all_points
from ..core.scan import Array, Scan, valid_part
from ..features.geometric.grid import Pyramid, gather, highest_by, quantise
from ..features.geometric.v2.scene import LEVELS
from ..features.geometric.v2.terrain import find_ground
from ..native.kernels import kernel

_CELL = 0.2
_OPENING = 2
"""Cells to each side. What is narrower than these five is not part of the ground."""
_SWELL = 0.2
"""How far the ground may rise above the terrain's planes, as a pavement does."""
DEEPEST = 0.45
"""What lies deeper is a reflection, or the bottom of a drop."""
_FOOT = 0.2, 0.6
"""What is this high takes the lower points of its column with it, as a wall does its foot."""


class Heights(NamedTuple):
    """For each point, its height above the ground, and whether it lies on it."""

    height: Array
    is_on: Array


def ground_of(scan: Scan, tolerance: float) -> Heights:
    """The ground of an upright scan. A point that is higher than `tolerance` is not on it.

    The terrain's planes take out the slope. An opening of the lowest heights that are left then
    follows kerbs and hollows, and passes under whatever is small.
    """
    xyz = valid_part(scan).xyz
    if not len(xyz):
        return Heights(np.zeros(len(scan), np.float32), scan.valid)
    grid, points = quantise(xyz, _CELL, xyz[len(xyz) // 2].astype(np.float64))
    columns = Pyramid.over(grid.columns(), LEVELS)
    some = np.empty(len(grid), np.intp)
    some[grid.of_finer] = np.arange(len(xyz))  # Any one point stands for its voxel.
    planes, _ = find_ground(grid, columns, voxels := points.take(some, axis=0))
    terrain = voxels[:, 2] - planes.height(columns, voxels)
    rise = ((points[:, 2] - gather(terrain, grid.of_finer)) * _CELL).astype(np.float32)

    plan, cells = columns.grids[0], gather(columns.cells[0], grid.of_finer)
    depth = highest_by(cells, np.where(rise > -DEEPEST, -rise, -np.float32(_SWELL)), len(plan))
    for _ in range(_OPENING):
        depth = plan.highest_around(depth)
    floor = -depth
    for _ in range(_OPENING):
        floor = plan.highest_around(floor)
    height = rise - gather(np.minimum(floor, _SWELL), cells)
    is_on = np.empty(len(xyz), np.bool_)
    _lying(height, rise, cells, tolerance, np.zeros(len(plan), np.bool_), is_on)
    return Heights(for_all_points(height, scan.valid, 0), for_all_points(is_on, scan.valid, 0))


@kernel
def _lying(
    height: Array, rise: Array, cells: Array, tolerance: float, is_foot: Array, out: Array
) -> None:
    low, high = _FOOT
    for i, cell in enumerate(cells):
        is_foot[cell] |= tolerance + low < height[i] < tolerance + high
    for i, cell in enumerate(cells):
        out[i] = height[i] <= tolerance and rise[i] > -DEEPEST and not is_foot[cell]
