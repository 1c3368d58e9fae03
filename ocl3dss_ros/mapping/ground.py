"""Which points lie on the ground, by their shape alone. Lengths are in metres."""

from typing import NamedTuple

import numpy as np

from ..core.probabilities import for_all_points
from ..core.scan import Array, Scan, valid_part
from ..features.geometric.v2.scene import LEVELS
from ..features.geometric.v2.terrain import fit_terrain
from ..frames.footprint import UNKNOWN_FOOTPRINT, Footprint
from ..geometry.grid import CellGrid, Pyramid
from ..geometry.reductions import gather, highest_by, lowest_by
from ..native.kernels import kernel
from .profiles import MAX_STANDING, MIN_STANDING, count_between
from .steps import find_steps

_CELL = 0.2
_OPENING_CELLS = 2  # To each side. What is narrower than these five is not part of the ground.
_MAX_RISE = np.float32(0.2)  # Of the ground above the terrain's planes, as of a pavement.
MAX_DEPTH = 0.45  # What lies deeper is a reflection, or the bottom of a drop.
_MAX_OVERHANG = 1.0  # A point up to this height covers the ground in its cell.
# A thing is sampled densely if it has so many points in a window, times their range squared.
_MIN_DENSITY = 3000
_BESIDE_CELLS = 3  # Within which open ground speaks for covered ground,
_BESIDE_HEIGHT = 0.03  # if their heights differ by less than this.


class GroundEstimate(NamedTuple):
    """For each point, its height above the ground, and whether it lies on open ground."""

    height: Array
    is_on: Array
    tolerance: float
    is_edge: Array  # Of a drop.
    covered: Array  # The points of the ground that a thing stands over,
    beside: Array  # and for each of them, a point of open ground beside it.


class _Columns(NamedTuple):
    """The valid points in a grid of columns."""

    xyz: Array
    centre: Array
    grid: CellGrid
    lowest: Array  # The lowest point of each.
    is_bare: Array  # Whether nothing stands on that.


def find_ground(
    scan: Scan, tolerance: float, footprint: Footprint = UNKNOWN_FOOTPRINT
) -> GroundEstimate:
    """The ground of a levelled scan. A point that is higher than `tolerance` is not on it.

    The terrain's planes take out the slope, and keep to the level that the robot is on. An opening
    of the lowest heights that are left then follows kerbs, and passes under whatever is small.
    """
    valid = scan.valid
    xyz = valid_part(scan).xyz
    if not len(xyz):
        none = np.empty(0, np.intp)
        return GroundEstimate(np.zeros(len(scan), np.float32), valid, tolerance, valid, none, none)
    columns = _columns_of(xyz)
    cells = columns.grid.of_finer
    steps = find_steps(xyz, footprint)
    levels = steps.levels[steps.of_point[columns.lowest]]
    rise = _above_terrain(columns, levels)
    is_raised = xyz[columns.lowest, 2] > levels
    height = rise - gather(_ground_rise(columns, rise, is_raised), cells)
    is_low = (height <= tolerance) & (rise >= -MAX_DEPTH)
    least = tolerance + MIN_STANDING / 2
    standing = count_between(cells, height, least, least + _MAX_OVERHANG, len(columns.grid))
    is_on = is_low & gather(standing == 0, cells)
    is_edge = gather(steps.is_edge, steps.of_point) & (height <= tolerance)
    covered, beside = _covered_ground(columns, rise, is_low, is_on, standing, footprint.lidar)
    numbers = np.flatnonzero(valid)
    return GroundEstimate(
        height=for_all_points(height, valid, 0),
        is_on=for_all_points(is_on, valid, 0),
        tolerance=tolerance,
        is_edge=for_all_points(is_edge, valid, 0),
        covered=numbers[covered],
        beside=numbers[beside],
    )


def _columns_of(xyz: Array) -> _Columns:
    centre = np.median(xyz[:: len(xyz) // 256 + 1], axis=0).astype(np.float64)
    grid = CellGrid(_column_keys(xyz, centre), flat=True)
    cells = grid.of_finer
    z = (xyz[:, 2] - xyz.dtype.type(centre[2])).astype(np.float32)
    lowest = lowest_by(cells, z, len(grid))
    above = z - gather(z[lowest], cells)
    is_bare = count_between(cells, above, MIN_STANDING, MAX_STANDING, len(grid)) == 0
    return _Columns(xyz, centre, grid, lowest, is_bare)


def _above_terrain(columns: _Columns, levels: Array) -> Array:
    """Each point's height above the planes. Where a column has one of `levels`, they follow it."""
    xyz, centre, grid, lowest, is_bare = columns
    has_level = np.isfinite(levels)
    seeds = xyz.take(lowest, axis=0) - centre
    seeds[has_level, 2] = levels[has_level] - centre[2]
    pyramid = Pyramid.over(grid, LEVELS, np.arange(len(grid), dtype=np.uint32))
    planes = fit_terrain(pyramid, seeds / _CELL, is_bare | has_level)
    return _above(planes.rows, pyramid.cells[planes.level], grid.of_finer, xyz, centre)


def _ground_rise(columns: _Columns, rise: Array, is_raised: Array) -> Array:
    """The height of each column's ground above the planes. `is_raised` ones have none in sight."""
    grid = columns.grid
    infinity = np.float32(np.inf)
    low = -highest_by(grid.of_finer, np.where(rise < -MAX_DEPTH, -infinity, -rise), len(grid))
    is_raised = is_raised | (low > _MAX_RISE)
    low[is_raised] = infinity
    # A closing first, or one beam that measures too low would sink the ground all round it.
    filled = grid.window_max(np.where(is_raised | ~columns.is_bare, -infinity, low))
    depth = grid.window_max(-np.maximum(filled, low))
    depth = np.minimum(depth, -low)
    for _ in range(_OPENING_CELLS):
        depth = grid.window_max(depth)
    opened = -depth
    for _ in range(_OPENING_CELLS):
        opened = grid.window_max(opened)
    return np.where(is_raised & (opened > 0), np.float32(0), np.minimum(opened, _MAX_RISE))


def _covered_ground(
    columns: _Columns, rise: Array, is_low: Array, is_on: Array, standing: Array, lidar: Array
) -> tuple[Array, Array]:
    """The low points under things that are level with open ground, and a point of that for each.

    Under a thing that is sampled sparsely, they may be its own lowest ring, so they are left out.
    """
    xyz, _, grid, lowest, _ = columns
    open_points = np.where(is_on[lowest], lowest.astype(np.int64), -1)
    for _ in range(_BESIDE_CELLS):
        open_points = np.where(open_points < 0, grid.window_max(open_points), open_points)
    counts = grid.around(standing.astype(np.float32)[:, None])[:, 0]
    places = xyz.take(lowest, axis=0) - lidar
    is_dense = counts * (places[:, 0] ** 2 + places[:, 1] ** 2) > _MIN_DENSITY
    points = np.flatnonzero(is_low & ~is_on)
    beside = np.where(is_dense, open_points, -1)[grid.of_finer[points]]
    is_level = (beside >= 0) & (np.abs(rise[points] - rise[beside]) < _BESIDE_HEIGHT)
    return points[is_level], beside[is_level]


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
def _above(planes: Array, plane_of: Array, cells: Array, xyz: Array, centre: Array) -> Array:
    """Each point's height above its plane. The planes are in cells, measured from `centre`."""
    rise = np.empty(len(xyz), np.float32)
    for i, cell in enumerate(cells):
        n = plane_of[cell]
        x = xyz[i, 0] - centre[0]
        y = xyz[i, 1] - centre[1]
        rise[i] = xyz[i, 2] - centre[2] - planes[n, 0] * _CELL - planes[n, 1] * x - planes[n, 2] * y
    return rise
