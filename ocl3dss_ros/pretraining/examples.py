"""The examples that the network learns from: scans of the worlds, as graphs with labels."""

from typing import NamedTuple

import numpy as np

from ..core import kinds
from ..core.scan import UNLABELLED, Array, Labels, Scan
from ..core.seeds import keyed_rng
from ..features.extractor import channels_of
from ..features.geometric.v2.ground import GroundLayer
from ..features.geometric.v2.raised import RaisedLayer
from ..features.geometric.v2.scene import LayeredScan, Reference
from ..features.pretrained.graph import USUAL_VOXEL, Graph, graph_of, voxels_of
from ..methods.analytic.augmentation import rougher
from ..worlds.chance import Chance
from ..worlds.scans import world_scan

_PLACE_ODDS = {"street": 69, "field": 12, "indoor": 19}
_ROUGHER_SHARE = 0.06  # Of the scans, which are then merged, stretched and tilted.
_MAX_VOXELS = 36_000
_MIN_POINTS = 500
_EMPHASIS = {
    kinds.POLE: 2,
    kinds.TRUNK: 1.7,
    kinds.PERSON: 2.2,
    kinds.OBJECT: 2,
    kinds.SIDEWALK: 1.5,
}


class WorldExample(NamedTuple):
    """A scan of a world. The arrays are of its voxels, the raised ones first."""

    graph: Graph
    place: int
    kinds: Array
    weights: Array


def world_example(seed: int, number: int) -> WorldExample:
    """It depends only on the seed and its number."""
    chance = Chance(keyed_rng(seed, "example", number))
    place = chance.pick(_PLACE_ODDS)
    scan, labels = world_scan(place, seed, number)
    if len(scan) < _MIN_POINTS:
        return world_example(seed + 1, number)
    voxel_size = _draw_voxel_size(chance, place)
    if chance.happens(_ROUGHER_SHARE):
        scan, origins = rougher(scan, voxel_size, chance.rng)
        labels = labels[origins]
    scene, labels = _cropped(chance, scan, labels, voxel_size)
    raised, ground = RaisedLayer(scene), GroundLayer(scene)
    voxels = [voxels_of(layer, layer.describe(), voxel_size) for layer in (raised, ground)]
    graph = graph_of(raised, ground, *voxels)
    return WorldExample(graph, kinds.PLACES.index(place), *_targets(scene, labels))


def _draw_voxel_size(chance: Chance, place: str) -> float:
    """Mostly that of the place's starter. It must also tell the place at another starter's."""
    if place == "indoor":
        return chance.pick({0.05: 3, 0.1: 3, chance.log_uniform(0.03, 0.15): 1, USUAL_VOXEL: 3})
    return chance.pick({USUAL_VOXEL: 86, chance.log_uniform(0.1, 0.4): 12, 0.05: 2})


def _cropped(
    chance: Chance, scan: Scan, labels: Labels, voxel_size: float
) -> tuple[LayeredScan, Labels]:
    """A scan with too many voxels keeps the surroundings of one point."""
    reference = Reference.of(scan, channels_of(scan))
    scene = LayeredScan(scan, voxel_size, reference)
    if len(scene.counts) <= _MAX_VOXELS:
        return scene, labels
    xy = np.vstack([scene.raised.xyz, scene.ground.xyz])[:, :2]
    distances = np.linalg.norm(xy - xy[scene.of_point[int(chance(0, len(scan)))]], axis=1)
    is_kept = (distances < np.sort(distances)[_MAX_VOXELS]).take(scene.of_point)
    return LayeredScan(scan[is_kept], voxel_size, reference), labels[is_kept]


def _targets(scene: LayeredScan, labels: Labels) -> tuple[Array, Array]:
    """Each voxel's commonest kind, and its weight: the root of its points, and more if rare."""
    is_labelled = labels != UNLABELLED
    cells = scene.of_point[is_labelled].astype(np.intp) * kinds.KINDS + labels[is_labelled]
    votes = np.bincount(cells, minlength=len(scene.counts) * kinds.KINDS).reshape(-1, kinds.KINDS)
    commonest = votes.argmax(axis=1)
    weights = np.sqrt(votes.max(axis=1))
    emphasis = np.array([_EMPHASIS.get(kind, 1) for kind in range(kinds.KINDS)])
    weights *= emphasis[commonest] / weights.sum()
    return commonest.astype(np.uint8), weights.astype(np.float32)
