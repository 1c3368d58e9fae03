"""Finding the ground under a scan's voxels. Lengths are in voxels."""

import numpy as np

from ....core.scan import Array
from ....geometry.grid import Cells, Pyramid
from ....geometry.reductions import gather, highest_by
from ....native.kernels import kernel
from .planes import PlaneFits, fit, window_moments

_ROUNDS = ((5, 1.5, 5.0), (4, 1.0, 5.0), (4, 1.0, 3.0), (3, 1.5, 2.0), (3, 1.0, 2.0))
"""Each fit's level, and the height above and the depth below it that halve a voxel's weight."""
_SEED_LEVEL, _STIFFNESS, _DOUBT = 2, 2.0, 0.5
_HIGHEST, _TALLEST_STACK = 0.9, 1.3
"""Below that height a voxel is ground, unless that much stands on it."""
_FAR = np.float32(1 << 22)  # Beyond any height that the grid has.
_DEEPEST = 2.25
"""What lies deeper under the ground is a reflection."""


def find_ground(grid: Cells, columns: Pyramid, xyz: Array) -> tuple[PlaneFits, Array]:
    """The ground's planes, and whether each voxel is part of the ground."""
    stack = _stacked_above(grid, xyz[:, 2].astype(np.float32))
    lowest = np.flatnonzero(np.diff(columns.cells[0], prepend=-1))
    planes = fit_terrain(columns.of(lowest), xyz.take(lowest, axis=0), stack.take(lowest) < 1)
    height = planes.height(columns, xyz)
    # The foot of a wall or a trunk is low, but it belongs to what stands on it.
    return planes, (height < _HIGHEST) & (height > -_DEEPEST) & (stack < _TALLEST_STACK)


def fit_terrain(columns: Pyramid, xyz: Array, is_bare: Array) -> PlaneFits:
    """The ground's planes, from each column's lowest voxel and whether nothing stands on it."""
    is_supported, floor = np.zeros(len(xyz), bool), xyz[:, 2].astype(np.float32)
    _support(*columns.grids[0].neighbours, floor, is_supported)
    # A reflection lies alone, so it stands for its cell only where there is nothing else.
    depth = np.where(is_supported, -floor, -floor - _FAR)
    grid, cells = columns.grids[_SEED_LEVEL], columns.cells[_SEED_LEVEL]
    seeds = np.flatnonzero(depth >= gather(highest_by(cells, depth, len(grid)), cells))
    # The ground of a very sparse cloud lies alone too, so that must still outweigh walls.
    trust = np.where(is_supported[seeds], 1, 0.3) * np.where(is_bare[seeds], 1, 1e-3)
    return _sink(columns.of(seeds), xyz.take(seeds, axis=0), trust.astype(np.float32))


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


@kernel
def _support(starts: Array, cells: Array, floor: Array, out: Array) -> None:
    """Whether each column has a neighbour whose lowest voxel is about as low as its own."""
    for i in range(len(floor)):
        alike = 0
        for n in range(starts[i], starts[i + 1]):
            alike += abs(floor[cells[np.uint64(n)]] - floor[i]) < 1
        out[i] = alike > 1
