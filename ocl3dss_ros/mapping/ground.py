"""Which points lie on the ground, by their shape alone. Lengths are in metres."""

from typing import NamedTuple

import numpy as np

from ..core.probabilities import for_all_points
from ..core.scan import Array, Scan, valid_part
from ..features.surface import MAX_DEPTH, Columns, columns_of, heights_of
from ..frames.footprint import UNKNOWN_FOOTPRINT, Footprint
from ..geometry.grid import CellGrid
from ..geometry.reductions import count_between, gather
from .steps import find_steps

# A point between these heights over the tolerance covers the ground in its column.
_MIN_COVER = 0.05
MAX_COVER = 1.15
# A thing is sampled densely if it has so many points in a window, times their range squared.
_MIN_DENSITY = 4000
_BESIDE_CELLS = 3  # Within which open ground speaks for covered ground,
_BESIDE_HEIGHT = 0.03  # if their heights differ by less than this.
_LEVEL_HEIGHT = 0.02


class GroundEstimate(NamedTuple):
    """For each point, its height above the ground, and whether it lies on open ground."""

    height: Array
    is_on: Array
    tolerance: float
    is_edge: Array  # Of a drop.
    covered: Array  # The points of the ground that a thing stands over,
    beside: Array  # and for each of them, a point of open ground beside it.
    valid: Array  # The points that are in the columns of `grid`.
    grid: CellGrid

    @property
    def is_level(self) -> Array:
        """Whether each point is of the ground, also under a thing."""
        return self.is_on | (np.abs(self.height) < _LEVEL_HEIGHT)


def find_ground(
    scan: Scan, tolerance: float, footprint: Footprint = UNKNOWN_FOOTPRINT
) -> GroundEstimate:
    """The ground of a levelled scan. A point that is higher than `tolerance` is not on it."""
    xyz = valid_part(scan).xyz
    valid = np.flatnonzero(scan.valid)
    if not len(xyz):
        height = np.zeros(len(scan), np.float32)
        grid = CellGrid(valid, flat=True)
        return GroundEstimate(height, scan.valid, tolerance, scan.valid, valid, valid, valid, grid)
    columns = columns_of(xyz)
    grid = columns.grid
    lowest = columns.lowest.points
    steps = find_steps(xyz, footprint)
    rise, height = heights_of(columns, gather(steps.levels, gather(steps.of_point, lowest)))
    is_low = (height <= tolerance) & (rise >= -MAX_DEPTH)
    cover = count_between(grid.of_finer, height - tolerance, _MIN_COVER, MAX_COVER, len(grid))
    is_on = is_low & gather(cover == 0, grid.of_finer)
    is_edge = gather(steps.is_edge, steps.of_point) & (height <= tolerance)
    covered, beside = _covered_ground(columns, rise, is_low, is_on, cover, footprint.lidar)
    return GroundEstimate(
        height=for_all_points(height, scan.valid, 0),
        is_on=for_all_points(is_on, scan.valid, 0),
        tolerance=tolerance,
        is_edge=for_all_points(is_edge, scan.valid, 0),
        covered=valid[covered],
        beside=valid[beside],
        valid=valid,
        grid=grid,
    )


def _covered_ground(
    columns: Columns, rise: Array, is_low: Array, is_on: Array, cover: Array, lidar: Array
) -> tuple[Array, Array]:
    """The low points under things that are level with open ground, and a point of that for each.

    Under a thing that is sampled sparsely, they may be its own lowest ring, so they are left out.
    """
    _, centre, grid, lowest = columns
    open_points = np.where(gather(is_on, lowest.points), lowest.points.astype(np.int32), -1)
    for _ in range(_BESIDE_CELLS):
        open_points = np.where(open_points < 0, grid.window_max(open_points), open_points)
    counts = grid.around(cover.astype(np.float32)[:, None])[:, 0]
    x, y = (lowest.xyz[:, axis] + (centre - lidar)[axis] for axis in (0, 1))
    is_dense = counts * (x * x + y * y) > _MIN_DENSITY
    points = np.flatnonzero(is_low & ~is_on)
    beside = gather(np.where(is_dense, open_points, -1), grid.of_finer.take(points))
    is_level = (beside >= 0) & (np.abs(rise[points] - rise[beside]) < _BESIDE_HEIGHT)
    return points[is_level], beside[is_level]
