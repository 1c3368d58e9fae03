"""What the network reads: each voxel's inputs, and the cells that the voxels lie in."""

import math
from typing import NamedTuple

import numpy as np

from ...core.scan import Array
from ...geometry.grid import CellGrid, Pyramid
from ..extractor import UNIT
from ..geometric.shape import deviation, squash
from ..geometric.v2.ground import GroundLayer
from ..geometric.v2.layer import SceneLayer
from ..geometric.v2.raised import RaisedLayer
from .layers import Membership, Windows

USUAL_VOXEL = 0.2  # In metres.


class InputLayer(NamedTuple):
    """One layer's voxels."""

    inputs: Array  # int8, with a column a voxel. Those that need intensity are the first rows.
    cells: Membership  # Cubes of two voxels for the raised layer, and such columns for the ground.
    segments: Membership


class GraphLevel(NamedTuple):
    """The cubes or the columns of one size."""

    windows: Windows
    of_finer: Membership  # Where the cells of half that size lie.


class Graph(NamedTuple):
    """A scan, as the network sees it."""

    raised: InputLayer
    ground: InputLayer
    cubes: list[GraphLevel]  # Of the raised voxels, 2 and 4 voxels wide.
    columns: list[GraphLevel]  # Of both layers, from 2 to 32 voxels wide.
    column_of_cube: list[Membership]  # For each size of cubes.


def graph_of(
    raised: SceneLayer, ground: SceneLayer, raised_voxels: InputLayer, ground_voxels: InputLayer
) -> Graph:
    """The two layers' voxels, with the cells that join them."""
    return Graph(
        raised_voxels,
        ground_voxels,
        [*map(_level, raised.pyramid.grids[1:3])],
        [*map(_level, ground.columns.grids[1:])],
        [_column_of_cube(raised.pyramid, raised.columns, level) for level in (1, 2)],
    )


def intensity_inputs(is_ground: bool) -> int:
    """How many of a layer's inputs are zero in a scan without intensity."""
    return 2 + next(iter((GroundLayer if is_ground else RaisedLayer).groups.values()))


def voxels_of(layer: SceneLayer, descriptors: Array, voxel_size: float) -> InputLayer:
    """The layer's inputs, and its voxels' smallest cells and segments."""
    of_intensity, of_colour, *_ = layer.groups.values()
    inputs = [
        _own_intensity(layer),
        descriptors[:of_intensity],
        descriptors[of_intensity + of_colour :],  # The worlds have no colour.
        _own_geometry(layer, voxel_size),
    ]
    cells = Membership(layer.pyramid.cells[1], len(layer.pyramid.grids[1]))
    return InputLayer(
        np.vstack(inputs), cells, Membership(layer.segments.of_voxel, len(layer.segments))
    )


def _own_intensity(layer: SceneLayer) -> Array:
    """Whether there is any, and the rank of the voxel's own."""
    if (intensity := layer.voxels.intensity) is None:
        return np.zeros((2, len(layer)), np.int8)
    return _as_int8([np.ones(len(layer), np.float32), 2 * intensity[:, 0]])


def _own_geometry(layer: SceneLayer, voxel_size: float) -> Array:
    """What the descriptors leave out: the scale, heights, and how a voxel's own points lie."""
    scene = layer.scene
    height = layer.height
    columns = layer.columns
    part = (
        slice(len(scene.raised.xyz), None) if isinstance(layer, GroundLayer) else slice(len(layer))
    )
    moments = scene.own_moments[part]
    thickness = deviation(moments[:, 3], moments[:, 9]).astype(np.float32)
    rows = [
        np.full(len(layer), math.log2(voxel_size / USUAL_VOXEL) / 1.5, np.float32),
        np.log(np.minimum(scene.counts[part], 16)) - 1,
    ]
    if isinstance(layer, GroundLayer):
        rows += [2 * squash(thickness, 0.04), 2 * squash(scene.steps, 0.06)]
        rows += [2 * squash(columns.highest(side, 1) - side, 0.3) for side in (height, -height)]
    else:
        z = layer.xyz[:, 2].astype(np.float32)
        rows += [2 * squash(thickness, 0.15), height / 2 - 1, height / 6 - 1.5]
        rows += [np.log1p(np.maximum(height, 0)) - 2.5]
        rows += [np.log1p(columns.highest(side, 3) - side) - 2 for side in (z, -z)]
    return _as_int8(rows)


def _as_int8(rows: list[Array]) -> Array:
    return np.rint(np.array(rows, np.float32) * UNIT).clip(-127, 127).astype(np.int8)


def _level(grid: CellGrid) -> GraphLevel:
    windows = Windows(*grid.neighbours, grid.offsets(), grid.window_size)
    return GraphLevel(windows, Membership(grid.of_finer, len(grid)))


def _column_of_cube(cubes: Pyramid, columns: Pyramid, level: int) -> Membership:
    of_cube = np.empty(len(cubes.grids[level]), np.uint32)
    of_cube[cubes.cells[level]] = columns.cells[level]
    return Membership(of_cube, len(columns.grids[level]))
