"""Finding the ground, by planes through the windows of columns. Lengths are in voxels."""

import math
from typing import NamedTuple

import numpy as np

from ....core.scan import Array
from ....geometry.grid import Cells, Pyramid
from ....geometry.reductions import gather, highest_by
from ....native.kernels import kernel
from ..shape import moments_by, stacked_above

_ROUNDS = ((5, 1.5, 5.0), (4, 1.0, 5.0), (4, 1.0, 3.0), (3, 1.5, 2.0), (3, 1.0, 2.0))
"""Each fit's level, and the height above and the depth below it that halve a voxel's weight."""
_SEED_LEVEL = 2  # Each cell of it gives its lowest voxel to the fits.
_STIFFNESS = 2.0  # This and the next are as in `fit`.
_PRIOR_WEIGHT = 0.5
_HIGHEST_GROUND = 0.9  # A lower voxel is ground, unless _TALLEST_STACK stands on it.
_TALLEST_STACK = 1.3
_DEEPEST_GROUND = 2.25  # What lies deeper is a reflection.
_BEYOND_ANY_HEIGHT = np.float32(1 << 22)


class PlaneFits(NamedTuple):
    """The least-squares fits of one level, in which z = offset + slope_x x + slope_y y."""

    level: int
    rows: Array  # For each cell: offset, slope_x, slope_y, and the deviation of what is left.

    @property
    def roughness(self) -> Array:
        return self.rows[:, 3].astype(np.float32)

    def height(self, columns: Pyramid, xyz: Array) -> Array:
        """The height of each of the pyramid's points (a row of `xyz`) above its cell's plane."""
        heights = np.empty(len(xyz), np.float32)
        _above(self.rows, columns.cells[self.level], xyz, heights)
        return heights

    def under(self, columns: Pyramid, level: int) -> Array:
        """The rows that hold for the cells of this or a finer level."""
        rows = self.rows
        for grid in columns.grids[self.level : level : -1]:
            rows = rows.take(grid.of_finer, axis=0)
        return rows


def fit(
    columns: Pyramid,
    level: int,
    windows: Array,
    prior: PlaneFits | None,
    stiffness: float,
    prior_weight: float = 1e-6,
) -> PlaneFits:
    """Fit a plane to each row of window moments.

    Where the points leave it open, as one beam's do, it follows the `prior`, so that a slope is
    described as level ground is. `stiffness` is the variance that the prior's slope stands for,
    and `prior_weight` is the weight of points that counts as much as the prior.
    """
    rows = np.empty((len(windows), 4))
    before = prior.under(columns, level) if prior else np.zeros_like(rows)
    _fit(windows, before, float(stiffness), float(prior_weight if prior else 0), rows)
    return PlaneFits(level, rows)


def window_moments(columns: Pyramid, level: int, xyz: Array, weights: Array) -> Array:
    """The moments of the weighted points in each window of a level."""
    grid = columns.grids[level]
    return grid.around(moments_by(columns.cells[level], xyz, weights, len(grid)))


@kernel
def _fit(moments: Array, prior: Array, stiffness: float, prior_weight: float, out: Array) -> None:
    for i in range(len(moments)):
        m = moments[i]
        weight = max(moments[i, 0], 1e-30)
        x, y, z = m[1] / weight, m[2] / weight, m[3] / weight
        xx, xy, yy = abs(m[4] / weight - x * x), m[5] / weight - x * y, abs(m[7] / weight - y * y)
        xz, yz, zz = m[6] / weight - x * z, m[8] / weight - y * z, m[9] / weight - z * z
        sx, sy = xx + stiffness, yy + stiffness
        tx, ty = xz + stiffness * prior[i, 1], yz + stiffness * prior[i, 2]
        determinant = max(sx * sy - xy * xy, stiffness**2)
        a = (tx * sy - ty * xy) / determinant
        b = (ty * sx - tx * xy) / determinant
        left = zz - 2 * (a * xz + b * yz) + a * a * xx + 2 * a * b * xy + b * b * yy
        own = weight / (weight + prior_weight)
        out[i, 0] = own * (z - a * x - b * y) + (1 - own) * prior[i, 0]
        out[i, 1] = own * a + (1 - own) * prior[i, 1]
        out[i, 2] = own * b + (1 - own) * prior[i, 2]
        out[i, 3] = math.sqrt(max(left, 0.0))


@kernel
def _above(planes: Array, cells: Array, xyz: Array, heights: Array) -> None:
    for i, cell in enumerate(cells):
        below = planes[cell, 0] + planes[cell, 1] * xyz[i, 0] + planes[cell, 2] * xyz[i, 1]
        heights[i] = xyz[i, 2] - below


def find_ground(grid: Cells, columns: Pyramid, xyz: Array) -> tuple[PlaneFits, Array]:
    """The ground's planes, and whether each voxel is part of the ground."""
    stack = stacked_above(grid, xyz[:, 2].astype(np.float32))
    lowest = np.flatnonzero(np.diff(columns.cells[0], prepend=-1))
    planes = fit_terrain(columns.of(lowest), xyz.take(lowest, axis=0), stack.take(lowest) < 1)
    height = planes.height(columns, xyz)
    is_low = (height < _HIGHEST_GROUND) & (height > -_DEEPEST_GROUND)
    # The foot of a wall or a trunk is low, but it belongs to what stands on it.
    return planes, is_low & (stack < _TALLEST_STACK)


def fit_terrain(columns: Pyramid, xyz: Array, is_bare: Array) -> PlaneFits:
    """The ground's planes, from each column's lowest voxel and whether nothing stands on it."""
    floor = xyz[:, 2].astype(np.float32)
    is_supported = np.zeros(len(xyz), bool)
    _support(*columns.grids[0].neighbours, floor, is_supported)
    # A reflection lies alone, so it stands for its cell only where there is nothing else.
    depth = np.where(is_supported, -floor, -floor - _BEYOND_ANY_HEIGHT)
    cells = columns.cells[_SEED_LEVEL]
    deepest = highest_by(cells, depth, len(columns.grids[_SEED_LEVEL]))
    seeds = np.flatnonzero(depth >= gather(deepest, cells))
    # The ground of a very sparse cloud lies alone too, so that must still outweigh walls.
    trust = np.where(is_supported[seeds], 1, 0.3) * np.where(is_bare[seeds], 1, 1e-3)
    return _sink(columns.of(seeds), xyz.take(seeds, axis=0), trust.astype(np.float32))


def _sink(columns: Pyramid, xyz: Array, trust: Array) -> PlaneFits:
    """Planes that settle, round by round, on the lowest wide surface. Outliers lose weight."""
    planes = None
    weights = trust
    for level, above, below in _ROUNDS:
        moments = window_moments(columns, level, xyz, weights)
        prior_weight = _PRIOR_WEIGHT if level < _ROUNDS[0][0] else 0
        planes = fit(columns, level, moments, planes, _STIFFNESS, prior_weight)
        height = planes.height(columns, xyz)
        weights = trust / (1 + np.square(np.square(np.maximum(height / above, height / -below))))
    assert planes
    return planes


@kernel
def _support(starts: Array, cells: Array, floor: Array, out: Array) -> None:
    """Whether each column has a neighbour whose lowest voxel is about as low as its own."""
    for i in range(len(floor)):
        alike = 0
        for n in range(starts[i], starts[i + 1]):
            alike += abs(floor[cells[np.uint64(n)]] - floor[i]) < 1
        out[i] = alike > 1
