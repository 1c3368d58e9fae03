"""The ground's surface under a levelled cloud, by its shape alone. Lengths are in metres."""

from typing import NamedTuple

import numpy as np

from ..core.scan import Array
from ..geometry.grid import CellGrid, Pyramid
from ..geometry.reductions import count_between, gather, lowest_by
from ..native.kernels import kernel
from .geometric.v2.scene import LEVELS
from .geometric.v2.terrain import fit_terrain

_CELL = 0.2
_OPENING_CELLS = 2  # To each side. What is narrower than these five is not part of the ground.
_MAX_RISE = np.float32(0.2)  # Of the ground above the terrain's planes, as of a pavement.
_MIN_DIP = 0.02  # To fill shallower ones would lift the ground, and hide the lowest obstacles.
MAX_DEPTH = 0.45  # What lies deeper is a reflection, or the bottom of a drop.
# A point between these heights above another stands on it, as a wall does on its foot.
_MIN_STANDING = 0.2
_MAX_STANDING = 0.6


class LowestPoints(NamedTuple):
    """The lowest point in each of some cells."""

    points: Array
    xyz: Array  # Measured from some origin.
    is_bare: Array  # Whether nothing stands on it.


class Columns(NamedTuple):
    """Valid points in a grid of columns."""

    xyz: Array
    centre: Array
    grid: CellGrid
    lowest: LowestPoints  # Measured from the centre.


class Heights(NamedTuple):
    """The height of each point."""

    above_planes: Array
    above_ground: Array


def columns_of(xyz: Array) -> Columns:
    """The columns of a cloud's valid points."""
    centre = np.median(xyz[:: len(xyz) // 256 + 1], axis=0).astype(np.float64)
    keys = np.empty(len(xyz), np.int64)
    _column_keys(xyz.ravel(), centre[0], centre[1], keys)
    grid = CellGrid(keys, flat=True)
    return Columns(xyz, centre, grid, lowest_points(xyz, centre, grid.of_finer, len(grid)))


def lowest_points(xyz: Array, origin: Array, cells: Array, count: int) -> LowestPoints:
    """The lowest point in each of `count` cells."""
    z = (xyz[:, 2] - xyz.dtype.type(origin[2])).astype(np.float32, copy=False)
    points = lowest_by(cells, z, count)
    z -= gather(gather(z, points), cells)
    places = xyz.take(points, axis=0).astype(np.float64, copy=False)
    for axis in range(3):  # NumPy is slow on rows of three.
        places[:, axis] -= origin[axis]
    standing = count_between(cells, z, _MIN_STANDING, _MAX_STANDING, count)
    return LowestPoints(points, places, standing == 0)


def heights_of(columns: Columns, levels: Array | None = None) -> Heights:
    """Planes take out the terrain's slope. An opening of what is left then follows kerbs.

    `levels` has the ground's z in each column whose lowest point is known to lie off it, else NaN.
    """
    xyz, centre, grid, lowest = columns
    if levels is None:
        levels = np.full(len(grid), np.nan)
    has_level = np.isfinite(levels)
    seeds = lowest.xyz / _CELL
    seeds[has_level, 2] = (levels[has_level] - centre[2]) / _CELL
    pyramid = Pyramid.over(grid, LEVELS, np.arange(len(grid), dtype=np.uint32))
    planes = fit_terrain(pyramid, seeds, lowest.is_bare | has_level)
    rise = np.empty(len(xyz), np.float32)
    _above(planes.rows, pyramid.cells[planes.level], grid.of_finer, xyz, centre, rise)
    ground = _ground_rise(columns, rise, is_raised=xyz[lowest.points, 2] > levels)
    return Heights(rise, rise - gather(ground, grid.of_finer))


def _ground_rise(columns: Columns, rise: Array, is_raised: Array) -> Array:
    """The height of each column's ground above the planes. `is_raised` ones have none in sight."""
    grid = columns.grid
    infinity = np.float32(np.inf)
    low = np.full(len(grid), infinity)
    totals = np.zeros((len(grid), 2))
    _add_rises(grid.of_finer, rise, low, totals)
    is_raised = is_raised | (low > _MAX_RISE)
    low[is_raised] = infinity
    # A closing first, or one beam that measures too low would sink the ground all round it.
    means = totals[:, 1] / totals[:, 0]
    filled = np.maximum(low, np.minimum(means, 0, dtype=np.float32))
    filled = grid.window_max(np.where(is_raised | ~columns.lowest.is_bare, -infinity, filled))
    depth = grid.window_max(-np.maximum(filled, low))
    depth = np.where(depth < -low - _MIN_DIP, depth, -low)
    for _ in range(_OPENING_CELLS):
        depth = grid.window_max(depth)
    opened = -depth
    for _ in range(_OPENING_CELLS):
        opened = grid.window_max(opened)
    return np.where(is_raised & (opened > 0), np.float32(0), np.minimum(opened, _MAX_RISE))


@kernel
def _column_keys(xyz: Array, centre_x: float, centre_y: float, keys: Array) -> None:
    """The key of each point's column. Points beyond the keys' reach, 200 km, are drawn in."""
    for i in range(len(keys)):
        x = min(max((xyz[3 * i] - centre_x) / _CELL, -1e6), 1e6)
        y = min(max((xyz[3 * i + 1] - centre_y) / _CELL, -1e6), 1e6)
        keys[i] = np.int64(np.int32(x + (1 << 20))) << 21 | np.int32(y + (1 << 20))


@kernel
def _above(
    planes: Array, plane_of: Array, cells: Array, xyz: Array, centre: Array, rise: Array
) -> None:
    """Each point's height above its plane. The planes are in cells, measured from `centre`."""
    for i in range(len(cells)):
        n = plane_of[cells[i]]
        x = xyz[i, 0] - centre[0]
        y = xyz[i, 1] - centre[1]
        rise[i] = xyz[i, 2] - centre[2] - planes[n, 0] * _CELL - planes[n, 1] * x - planes[n, 2] * y


@kernel
def _add_rises(cells: Array, rise: Array, low: Array, totals: Array) -> None:
    """Each column's lowest rise that is no reflection's, and its count and sum of all rises."""
    for i in range(len(cells)):
        cell = cells[i]
        is_lower = (rise[i] < low[cell]) & (rise[i] >= np.float32(-MAX_DEPTH))
        low[cell] = rise[i] if is_lower else low[cell]
        totals[cell, 0] += 1
        totals[cell, 1] += rise[i]
