"""How far a click's correction goes: along the surface, while the model sees no other thing.

Paths from the click grow long at steps, at gaps, and where the surface becomes unlike the clicked
one. A point changes if its path is short for how sure the model was. Lengths are in voxels.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from ..core.probabilities import probabilities_at
from ..core.scan import UNLABELLED, Array, Prediction, Scan
from ..geometry.grid import CellGrid
from ..native.kernels import kernel
from ..result import Result
from .surroundings import GROUND_HEIGHT, Surroundings, cells_of, in_box, one_in_each

_RADIUS = 35
_CELLS = (0.6, 1.8, 5.0)  # Paths run between touching cells. The large ones bridge a lidar's rings.
_MAX_NODES = 25_000  # A denser cloud gets larger cells.
_STEP_COST = 5.0  # Of a rise of the ground, such as a kerb, against a level way.
_CLIMB_COST = 0.4  # Things stand upright, so a way up them is short.
_GAP = 1.0  # A longer way through the air counts twice.
_LAYER_COST = 5.0  # Between the ground and what stands on it.
_BORDER_COST = 1.5  # Where the model's probabilities change.
_MIN_PROBABILITY = 0.01
_CLICKED_MARGIN = 0.7  # The share of the model's error at the click that is taken to hold round it.
_AGREED_REACH = 0.8  # For points that have the class already. They keep it from now on.
_UNOPPOSED_REACH = 0.25  # Where no class was wrong, as a new model does not yet see any border.


class _Layer(NamedTuple):
    """How a click spreads on the ground, or on a thing."""

    reach: float
    shade_cost: float  # Of a difference in intensity from the click.
    sureness: float  # By how much the model's margin for another class shortens the reach.


_GROUND = _Layer(reach=34, shade_cost=0.5, sureness=0.4)
_RAISED = _Layer(reach=25, shade_cost=0.3, sureness=0.5)


class _Nodes(NamedTuple):
    """Small cells, each with one of its points."""

    of_point: Array
    points: Array  # In the scan.
    xyz: Array
    is_low: Array
    shade: Array  # The intensity, in its deviations.
    size: float


def spread(
    result: Result,
    around: Surroundings,
    is_rival: Array,
    class_id: int | None,
    ids: Sequence[int],
    voxel_size: float,
) -> Array:
    """Which of the points round a click get its class. `ids` are the model's classes.

    A point that is nearer to a rival, to which a person gave another class, never does.
    """
    corner = np.array([_RADIUS, _RADIUS, np.inf]) * voxel_size
    near = in_box(around.xyz, -corner, corner)
    nodes = _nodes(result.segmented.cloud.scan, around, near, voxel_size)
    clicked = np.square(around.xyz[near]).sum(axis=1).argmin()
    start = int(nodes.of_point[clicked])
    layer = _GROUND if nodes.is_low[start] else _RAISED
    labels = result.labels.take(nodes.points)
    probabilities, margins = _opinion(result.segmented.prediction, nodes.points, ids, class_id)
    roots = np.sqrt(probabilities)

    firsts, ends = _edges(nodes)
    lengths = np.empty(len(ends))
    borders = np.empty(len(ends))
    _lengths(firsts, ends, nodes.xyz, nodes.is_low, roots, lengths, borders)
    unlike = np.square(roots - roots[start]).sum(axis=1)
    unlike += layer.shade_cost * np.square(nodes.shade - nodes.shade[start])
    unlike += (labels != labels[start]) & (labels != class_id)

    def paths(costs: Array, sources: Any, limit: float) -> Array:
        graph = csr_array((costs, ends, firsts), (len(labels), len(labels)))
        return dijkstra(graph, indices=sources, min_only=True, limit=limit)

    reach = layer.reach * np.exp(-layer.sureness * (margins - _CLICKED_MARGIN * margins[start]))
    reach[labels == class_id] *= _AGREED_REACH
    if result.labels[around.points[near[clicked]]] in (class_id, UNLABELLED):
        reach *= _UNOPPOSED_REACH
    is_inside = paths(lengths * (1 + unlike[ends]) + borders, [start], reach.max()) < reach
    rivals = np.unique(nodes.of_point[is_rival[around.points[near]]])
    if len(rivals):
        own = paths(lengths + borders, [start], reach.max())
        is_inside &= own < paths(lengths + borders, rivals, reach.max())
    of_points = np.zeros(len(around.points), bool)
    of_points[near] = is_inside[nodes.of_point] & ~is_rival[around.points[near]]
    return of_points


def _nodes(scan: Scan, around: Surroundings, near: Array, voxel_size: float) -> _Nodes:
    xyz = around.xyz.take(near, axis=0) / np.float32(voxel_size)
    is_low = around.height[near] <= GROUND_HEIGHT * voxel_size
    cells = cells_of(xyz, _CELLS[0], is_low)
    size = _CELLS[0] * max(len(cells) / _MAX_NODES, 1) ** 0.5
    if size > _CELLS[0]:
        cells = cells_of(xyz, size, is_low)
    counts = np.bincount(cells.of_finer)

    def means(values: Array) -> Array:
        return (np.bincount(cells.of_finer, values) / counts).astype(np.float32)

    middles = np.column_stack([means(axis) for axis in xyz.T])
    points = around.points[near]
    shade: Array = np.zeros(len(cells), np.float32)
    if scan.intensity is not None:
        wider = cells_of(middles, _CELLS[1]).of_finer
        shade = means(scan.intensity[points])
        shade = (np.bincount(wider, shade) / np.bincount(wider))[wider]
        shade /= shade.std() or 1
    some = one_in_each(cells)
    return _Nodes(cells.of_finer, points[some], middles, is_low[some], shade, size)


def _opinion(
    prediction: Prediction, points: Array, ids: Sequence[int], class_id: int | None
) -> tuple[Array, Array]:
    """A row of probabilities for each point, and by how much its best class beats this one."""
    probability = probabilities_at(prediction, points)
    shares = np.column_stack([*(probability([n]) for n in ids), np.zeros(len(points), np.float32)])
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-9)
    own = shares[:, ids.index(class_id) if class_id in ids else -1]
    return shares, np.log((shares.max(axis=1) + _MIN_PROBABILITY) / (own + _MIN_PROBABILITY))


def _edges(nodes: _Nodes) -> tuple[Array, Array]:
    """The ways between nodes, as compressed rows. Only the shortest change the layer."""
    starts, ends = _touching(nodes.xyz, np.arange(len(nodes.xyz)), nodes.size)
    is_across = nodes.is_low[starts] != nodes.is_low[ends]
    pairs = [(starts[is_across], ends[is_across])]
    for is_low in np.unique(nodes.is_low):
        members = np.flatnonzero(nodes.is_low == is_low)
        pairs += [_touching(nodes.xyz, members, size) for size in (nodes.size, *_CELLS[1:])]
    starts, ends = map(np.concatenate, zip(*pairs, strict=True))
    firsts = np.append(0, np.bincount(starts, minlength=len(nodes.xyz)).cumsum())
    return firsts, ends.take(starts.argsort(kind="stable"))


def _touching(xyz: Array, members: Array, size: float) -> tuple[Array, Array]:
    """The ways between the heads of cells that touch, and between each head and its cell."""
    cells = cells_of(xyz[members], size)
    heads = members[one_in_each(cells)]
    firsts, around = CellGrid(cells.keys).neighbours
    starts = np.concatenate([heads.repeat(np.diff(firsts)), members, heads[cells.of_finer]])
    ends = np.concatenate([heads[around], heads[cells.of_finer], members])
    is_way = starts != ends
    return starts[is_way], ends[is_way]


@kernel
def _lengths(
    firsts: Array,
    ends: Array,
    xyz: Array,
    is_low: Array,
    roots: Array,
    lengths: Array,
    borders: Array,
) -> None:
    """What each way costs by its shape, and what by the change of the model's probabilities."""
    for i in range(len(xyz)):
        for way in range(firsts[i], firsts[i + 1]):
            j = ends[way]
            level = (xyz[i, 0] - xyz[j, 0]) ** 2 + (xyz[i, 1] - xyz[j, 1]) ** 2
            rise = abs(xyz[i, 2] - xyz[j, 2])
            if is_low[i] and is_low[j]:
                lengths[way] = math.sqrt(level) + _STEP_COST * rise
            else:
                through_air = max(math.sqrt(level + rise**2) - _GAP, 0)
                lengths[way] = math.sqrt(level + (_CLIMB_COST * rise) ** 2) + through_air
            lengths[way] += _LAYER_COST * (is_low[i] != is_low[j]) + 1e-3
            change = 0.0
            for k in range(roots.shape[1]):
                change += (roots[i, k] - roots[j, k]) ** 2
            borders[way] = _BORDER_COST * math.sqrt(change)
