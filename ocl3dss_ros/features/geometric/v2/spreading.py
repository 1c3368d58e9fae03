"""How far a click spreads: along paths from it, which grow long wherever the surface changes."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from ....core.scan import Array
from ....geometry.grid import CellGrid, Pyramid, components
from ..shape import shapes, squash
from .layer import window_means
from .scene import LayeredScan, LayerVoxels

_GROUND_REACH = 60  # In voxels, along a surface that does not change.
_OBJECT_REACH = 12
_LEAST_STEP = 0.03  # Smaller ones are all alike: near a kerb, the ground plane's tilt makes them.
_FOOT_HEIGHT = 1.5  # A lower click may mean the ground beside an object, so it does not climb.
_SMALL_RADIUS = 18  # About a car's.
_SMALL_HEIGHT = 11  # Anything taller may be two things, such as a trunk and its crown.


def over_ground(scene: LayeredScan, voxel: int) -> Array:
    """The odds of each column of the ground. Kerbs and changes of texture and shade stop a path."""
    traits = [100 * scene.steps.clip(_LEAST_STEP, 0.2)]
    traits += [4 * row for row in _appearance(scene.ground)]
    return _odds(scene.ground.columns, 1, traits, voxel, _GROUND_REACH)


def over_object(scene: LayeredScan, voxel: int) -> Array:
    """The odds of each raised voxel. Gaps stop a path, and so do changes of shape and shade.

    A small object that stands free is meant as a whole.
    """
    pyramid = Pyramid.over(CellGrid(scene.keys), 1)
    local = shapes(pyramid.sums(scene.moments, (0,))[0])
    traits = [8 * squash(local.thick, 0.15), 4 * local.normal_z]
    traits += [2 * row for row in _appearance(scene.raised)]
    odds = _odds(pyramid, 0, traits, voxel, _OBJECT_REACH)
    height = scene.raised.height
    if height[voxel] < _FOOT_HEIGHT:
        return odds * (height < height[voxel] + _FOOT_HEIGHT / 2)
    objects = components(pyramid.grids[0], np.zeros(len(odds), np.float32), 0.0)
    inside = objects == objects[voxel]
    xy = scene.raised.xyz[inside, :2]
    radius = np.linalg.norm(xy - xy.mean(axis=0), axis=1).max()
    if radius <= _SMALL_RADIUS and height[inside].max() <= _SMALL_HEIGHT:
        return np.maximum(odds, 0.2 * inside)
    return odds


def _appearance(voxels: LayerVoxels) -> list[Array]:
    """The rank of intensity, and the brightness and hues, as far as the cloud has them."""
    rows = [] if voxels.intensity is None else [voxels.intensity[:, 0]]
    return rows if voxels.colour is None else [*rows, *voxels.colour.T[[0, 2, 3]]]


def _odds(pyramid: Pyramid, level: int, traits: list[Array], voxel: int, reach: float) -> Array:
    """Odds that fall with the length of the shortest path through the cells of a level.

    A step costs a cell's width, and more by how unlike the clicked window its own window is.
    """
    grid = pyramid.grids[level]
    cells = pyramid.cells[level]
    means = window_means(pyramid, traits, (0,))[0].take(pyramid.cells[0], axis=1)
    unlike = np.square(means - means[:, voxel, None]).sum(axis=0)
    counts = np.bincount(cells, minlength=len(grid))
    costs = 2**level * (1 + np.bincount(cells, unlike, len(grid)) / np.maximum(counts, 1))
    costs[counts == 0] = np.inf
    starts, around = grid.neighbours
    steps = csr_array((costs.take(around), around, starts), (len(grid), len(grid)))
    lengths = dijkstra(steps, indices=cells[voxel], limit=reach).take(cells)
    return np.maximum(1 - lengths / reach, 0) ** 2 / (1 + unlike)
