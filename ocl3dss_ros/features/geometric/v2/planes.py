"""Planes through the windows of a pyramid of columns. Lengths are in voxels."""

import math
from typing import NamedTuple

import numpy as np

from ....core.scan import Array
from ....geometry.grid import Pyramid
from ....native.kernels import kernel
from ..shape import moments_by


class PlaneFits(NamedTuple):
    """The least-squares fits of one level, in which z = offset + slope_x x + slope_y y."""

    level: int
    rows: Array  # For each cell: offset, slope_x, slope_y, and the deviation of what is left.

    @property
    def roughness(self) -> Array:
        return self.rows[:, 3].astype(np.float32)

    def height(self, columns: Pyramid, xyz: Array) -> Array:
        """Of each of the pyramid's points (a row of `xyz`) above its cell's plane."""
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
    doubt: float = 1e-6,
) -> PlaneFits:
    """Fit a plane to each row of window moments.

    Where the points leave it open, as one beam's do, it follows the `prior`, so that a slope is
    described as level ground is. `stiffness` is the variance that the prior's slope stands for,
    and `doubt` is the weight of points that counts as much as the prior.
    """
    rows = np.empty((len(windows), 4))
    before = prior.under(columns, level) if prior else np.zeros_like(rows)
    _fit(windows, before, float(stiffness), float(doubt if prior else 0), rows)
    return PlaneFits(level, rows)


def window_moments(columns: Pyramid, level: int, xyz: Array, weights: Array) -> Array:
    """The moments of the weighted points in each window of a level."""
    grid = columns.grids[level]
    return grid.around(moments_by(columns.cells[level], xyz, weights, len(grid)))


@kernel
def _fit(moments: Array, prior: Array, stiffness: float, doubt: float, out: Array) -> None:
    for i in range(len(moments)):
        m, weight = moments[i], max(moments[i, 0], 1e-30)
        x, y, z = m[1] / weight, m[2] / weight, m[3] / weight
        xx, xy, yy = abs(m[4] / weight - x * x), m[5] / weight - x * y, abs(m[7] / weight - y * y)
        xz, yz, zz = m[6] / weight - x * z, m[8] / weight - y * z, m[9] / weight - z * z
        sx, sy = xx + stiffness, yy + stiffness
        tx, ty = xz + stiffness * prior[i, 1], yz + stiffness * prior[i, 2]
        determinant = max(sx * sy - xy * xy, stiffness**2)
        a, b = (tx * sy - ty * xy) / determinant, (ty * sx - tx * xy) / determinant
        left = zz - 2 * (a * xz + b * yz) + a * a * xx + 2 * a * b * xy + b * b * yy
        own = weight / (weight + doubt)
        out[i, 0] = own * (z - a * x - b * y) + (1 - own) * prior[i, 0]
        out[i, 1] = own * a + (1 - own) * prior[i, 1]
        out[i, 2] = own * b + (1 - own) * prior[i, 2]
        out[i, 3] = math.sqrt(max(left, 0.0))


@kernel
def _above(planes: Array, cells: Array, xyz: Array, heights: Array) -> None:
    for i, cell in enumerate(cells):
        below = planes[cell, 0] + planes[cell, 1] * xyz[i, 0] + planes[cell, 2] * xyz[i, 1]
        heights[i] = xyz[i, 2] - below
