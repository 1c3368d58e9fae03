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
_OPENING_CELLS = 2  # To each side. What is narrower than these five is not part of the ground.
_MAX_RISE = 0.2  # Of the ground above the terrain's planes, as of a pavement.
MAX_DEPTH = 0.45  # What lies deeper is a reflection, or the bottom of a drop.
# A point between these heights above another stands on it, as a wall does on its foot.
_MIN_STANDING = 0.2
_MAX_STANDING = 0.6


class GroundEstimate(NamedTuple):
    """For each point, its height above the ground, and whether it lies on it."""

    height: Array
    is_on: Array
    tolerance: float


def find_ground(scan: Scan, tolerance: float) -> GroundEstimate:
    """The ground of a levelled scan. A point that is higher than `tolerance` is not on it.

    The terrain's planes take out the slope. An opening of the lowest heights that are left then
    follows kerbs and hollows, and passes under whatever is small.
    """
    xyz = valid_part(scan).xyz
    if not len(xyz):
        return GroundEstimate(np.zeros(len(scan), np.float32), scan.valid, tolerance)
    centre = np.median(xyz[:: len(xyz) // 256 + 1], axis=0).astype(np.float64)
    grid = CellGrid(_column_keys(xyz, centre), flat=True)
    cells = grid.of_finer
    rise = _above_terrain(xyz, centre, grid)
    is_reflection = rise < -MAX_DEPTH
    depth = highest_by(cells, np.where(is_reflection, np.float32(-_MAX_RISE), -rise), len(grid))
    for _ in range(_OPENING_CELLS):
        depth = grid.window_max(depth)
    floor = -depth
    for _ in range(_OPENING_CELLS):
        floor = grid.window_max(floor)
    height = rise - gather(np.minimum(floor, _MAX_RISE), cells)
    is_foot = gather(_stood_on(cells, height - tolerance, len(grid)), cells)
    is_on = (height <= tolerance) & ~(is_foot | is_reflection)
    height = for_all_points(height, scan.valid, 0)
    is_on = for_all_points(is_on, scan.valid, 0)
    return GroundEstimate(height, is_on, tolerance)


def _above_terrain(xyz: Array, centre: Array, grid: CellGrid) -> Array:
    cells = grid.of_finer
    z = (xyz[:, 2] - xyz.dtype.type(centre[2])).astype(np.float32)
    lowest = lowest_by(cells, z, len(grid))
    is_bare = ~_stood_on(cells, z - gather(z[lowest], cells), len(grid))
    columns = Pyramid.over(grid, LEVELS, np.arange(len(grid), dtype=np.uint32))
    planes = fit_terrain(columns, (xyz.take(lowest, axis=0) - centre) / _CELL, is_bare)
    return _above(planes.rows, columns.cells[planes.level], cells, xyz, centre)


@kernel
def _column_keys(xyz: Array, centre: Array) -> Array:
    """The key of each point's column. Points beyond the keys' reach, 200 km, are drawn in."""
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
        found[cell] |= (heights[i] > _MIN_STANDING) & (heights[i] < _MAX_STANDING)
    return found


@kernel
def _above(planes: Array, plane_of: Array, cells: Array, xyz: Array, centre: Array) -> Array:
    """Each point's height above its plane. The planes are in cells, measured from `centre`."""
    rise = np.empty(len(xyz), np.float32)
    for i, cell in enumerate(cells):
        n = plane_of[cell]
        x = xyz[i, 0] - centre[0]
        y = xyz[i, 1] - centre[1]
        rise[i] = xyz[i, 2] - centre[2] - planes[n, 0] * _CELL - planes[n, 1] * x - planes[n, 2] * y
    return rise
