"""How far a click spreads: along paths from it, which grow long wherever the surface changes."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from ....core.scan import Array
from ..grid import CellGrid, Pyramid
from ..shape import shapes
from ..squashing import magnitude
from .layer import window_means
from .scene import Scene

P = dict(gr=12, gs=30, gi=6, rr=12, rt=3, ri=3, rn=2, fall=2, gl=1, rl=0, rh=0.0)


def over_ground(scene: Scene, voxel: int) -> Array:
    """The odds of each column of the ground. Kerbs and changes of texture and shade stop a path."""
    ground = scene.ground
    traits = [P["gs"] * np.minimum(scene.steps, 0.2)]
    traits += [P["gi"] * ground.intensity[:, 0]] if ground.intensity is not None else []
    traits += [*P["gi"] * ground.colour.T[[0, 2, 3]]] if ground.colour is not None else []
    return _odds(ground.columns, P["gl"], traits, voxel, P["gr"])


def over_object(scene: Scene, voxel: int) -> Array:
    """The odds of each raised voxel. Gaps stop a path, and so do changes of shape and shade."""
    raised, pyramid = scene.raised, Pyramid.over(CellGrid(scene.keys), 2)
    local = shapes(pyramid.sums(scene.moments, (0,))[0])
    traits = [
        P["rt"] * magnitude(local.thick, 0.15),
        P["rn"] * local.normal_z,
        P["rh"] * raised.height,
    ]
    traits += [P["ri"] * raised.intensity[:, 0]] if raised.intensity is not None else []
    traits += [*P["ri"] * raised.colour.T[[0, 2, 3]]] if raised.colour is not None else []
    return _odds(pyramid, P["rl"], traits, voxel, P["rr"])


def _odds(pyramid: Pyramid, level: int, traits: list[Array], voxel: int, reach: float) -> Array:
    """They fall with the length of the shortest path through the cells of a level.

    A step costs a cell's width, and more by how unlike the clicked window its own window is.
    """
    grid, cells = pyramid.grids[level], pyramid.cells[level]
    means = window_means(pyramid, traits, (0,))[0].take(pyramid.cells[0], axis=1)
    unlike = np.square(means - means[:, voxel, None]).sum(axis=0)
    counts = np.bincount(cells, minlength=len(grid))
    costs = 2**level * (1 + np.bincount(cells, unlike, len(grid)) / np.maximum(counts, 1))
    starts, around = grid.neighbours
    steps = csr_array((np.where(counts, costs, np.inf).take(around), around, starts))
    lengths = dijkstra(steps, indices=cells[voxel], limit=reach).take(cells)
    return np.maximum(1 - lengths / reach, 0) ** P["fall"] / (1 + unlike)
