"""Which points lie on the ground, by their shape alone. Lengths are in metres."""

from typing import NamedTuple

import numpy as np

from ..core.probabilities import for_all_points
from ..core.scan import Array, Scan, valid_part
from ..features.geometric.v2.scene import LEVELS
from ..features.geometric.v2.terrain import fit_terrain
from ..geometry.grid import CellGrid, Pyramid
from ..geometry.reductions import gather, highest_by, lowest_by
from ..native.kernels import kernel

_CELL = 0.2
_OPENING = 2
"""Cells to each side. What is narrower than these five is not part of the ground."""
_SWELL = 0.2
"""How far the ground may rise above the terrain's planes, as a pavement does."""
DEEPEST = 0.45
"""What lies deeper is a reflection, or the bottom of a drop."""
_STANDING = 0.2, 0.6
"""A point this far above another stands on it, as a wall does on its foot."""


class Heights(NamedTuple):
    """For each point, its height above the ground, and whether it lies on it."""

    height: Array
    is_on: Array
    tolerance: float


def ground_of(scan: Scan, tolerance: float) -> Heights:
    """The ground of an upright scan. A point that is higher than `tolerance` is not on it.

    The terrain's planes take out the slope. An opening of the lowest heights that are left then
    follows kerbs and hollows, and passes under whatever is small.
    """
    xyz = valid_part(scan).xyz
    if not len(xyz):
        return Heights(np.zeros(len(scan), np.float32), scan.valid, tolerance)
    centre = np.median(xyz[:: len(xyz) // 256 + 1], axis=0).astype(np.float64)
    plan = CellGrid(_column_keys(xyz, centre), flat=True)
    cells, rise = plan.of_finer, _above_terrain(xyz, centre, plan)
    is_ghost = rise < -DEEPEST
    depth = highest_by(cells, np.where(is_ghost, np.float32(-_SWELL), -rise), len(plan))
    for _ in range(_OPENING):
        depth = plan.highest_around(depth)
    floor = -depth
    for _ in range(_OPENING):
        floor = plan.highest_around(floor)
    height = rise - gather(np.minimum(floor, _SWELL), cells)
    is_foot = gather(_stood_on(cells, height - tolerance, len(plan)), cells)
    is_on = (height <= tolerance) & ~(is_foot | is_ghost)
    height, is_on = for_all_points(height, scan.valid, 0), for_all_points(is_on, scan.valid, 0)
    return Heights(height, is_on, tolerance)


def _above_terrain(xyz: Array, centre: Array, plan: CellGrid) -> Array:
    cells, z = plan.of_finer, (xyz[:, 2] - xyz.dtype.type(centre[2])).astype(np.float32)
    lowest = lowest_by(cells, z, len(plan))
    is_bare = ~_stood_on(cells, z - gather(z[lowest], cells), len(plan))
    columns = Pyramid.over(plan, LEVELS, np.arange(len(plan), dtype=np.uint32))
    planes = fit_terrain(columns, (xyz.take(lowest, axis=0) - centre) / _CELL, is_bare)
    return _above(planes.rows, columns.cells[planes.level], cells, xyz, centre)


@kernel
def _column_keys(xyz: Array, centre: Array) -> Array:
    """Points beyond the keys' reach, 200 km, are drawn in to it."""
    keys = np.empty(len(xyz), np.int64)
    for i in range(len(xyz)):
        x = min(max((xyz[i, 0] - centre[0]) / _CELL, -1e6), 1e6)
        y = min(max((xyz[i, 1] - centre[1]) / _CELL, -1e6), 1e6)
        keys[i] = np.int64(np.int32(x + (1 << 20))) << 21 | np.int32(y + (1 << 20))
    return keys


@kernel
def _stood_on(cells: Array, heights: Array, count: int) -> Array:
    found = np.zeros(count, np.bool_)
    for i, cell in enumerate(cells):
        found[cell] |= (heights[i] > _STANDING[0]) & (heights[i] < _STANDING[1])
    return found


@kernel
def _above(planes: Array, plane_of: Array, cells: Array, xyz: Array, centre: Array) -> Array:
    """The planes are in cells, measured from `centre`."""
    rise = np.empty(len(xyz), np.float32)
    for i, cell in enumerate(cells):
        n, x, y = plane_of[cell], xyz[i, 0] - centre[0], xyz[i, 1] - centre[1]
        rise[i] = xyz[i, 2] - centre[2] - planes[n, 0] * _CELL - planes[n, 1] * x - planes[n, 2] * y
    return rise
