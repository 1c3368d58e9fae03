"""Finding the ground under a scan's voxels. Lengths are in voxels."""

import numpy as np

from ....core.scan import Array
from ..grid import Cells, Pyramid, gather, highest_by
from .planes import PlaneFits, fit, window_moments

_ROUNDS = ((5, 2.0, 5.0), (5, 1.5, 5.0), (4, 1.0, 3.0), (3, 1.0, 2.0))
"""Each fit's level, and the height above and the depth below it that halve a voxel's weight."""
_SEED_LEVEL, _STIFFNESS, _DOUBT = 2, 2.0, 0.5
_SURELY_GROUND, _MAYBE_GROUND, _TALLEST_STACK = 0.4, 0.9, 1.3
"""Below the first height a voxel is ground; below the second, unless that much stands on it."""
_DEEPEST = 2.25
"""What lies deeper under the ground is a reflection."""


def find_ground(grid: Cells, columns: Pyramid, xyz: Array) -> tuple[PlaneFits, Array]:
    """The ground's planes, and whether each voxel is part of the ground."""
    z = xyz[:, 2].astype(np.float32)
    stack = _stacked_above(grid, z)
    cells = columns.cells[_SEED_LEVEL]
    depth = highest_by(cells, -z, len(columns.grids[_SEED_LEVEL]))
    seeds = np.flatnonzero(-z >= gather(depth, cells))
    trust = np.where(stack[seeds] < 1, np.float32(1), np.float32(1e-3))
    planes = _sink(columns.of(seeds), xyz.take(seeds, axis=0), trust)
    height = planes.height(columns, xyz)
    # The foot of a wall or a trunk is low, but it belongs to what stands on it.
    is_low = (height < _SURELY_GROUND) | (height < _MAYBE_GROUND) & (stack < _TALLEST_STACK)
    return planes, is_low & (height > -_DEEPEST)


def _stacked_above(grid: Cells, z: Array) -> Array:
    """How far each voxel's column goes on upwards, across gaps of at most one cell."""
    tops = np.flatnonzero(np.append(np.diff(grid.keys) > 2, True))
    return np.repeat(z[tops], np.diff(tops, prepend=-1)) - z


def _sink(columns: Pyramid, xyz: Array, trust: Array) -> PlaneFits:
    """Planes that settle, round by round, on the lowest wide surface. Outliers lose weight."""
    planes, weights = None, trust
    for level, above, below in _ROUNDS:
        moments = window_moments(columns, level, xyz, weights)
        doubt = _DOUBT if level < _ROUNDS[0][0] else 0
        planes = fit(columns, level, moments, planes, _STIFFNESS, doubt)
        height = planes.height(columns, xyz)
        weights = trust / (1 + np.square(np.square(np.maximum(height / above, height / -below))))
    assert planes
    return planes
