"""The kind of place that a cloud shows, as the shipped network sees it."""

from functools import cache

import numpy as np

from ...core.kinds import INDOOR, PLACES
from ...core.scan import Array, Scan, valid_part
from ..extractor import channels_of
from ..geometric.v2.scene import Reference
from ..geometric.v2.tiles import MAX_POINTS
from . import PretrainedExtractor
from .graph import USUAL_VOXEL
from .outputs import place_probabilities
from .weights import read_weights

_MIN_VOXELS = 200  # Fewer may be a single thing, which could stand anywhere.
_LEAST_SHARE = 0.75
_LEAST_INDOOR_POINTS = 3  # In a voxel. With fewer, the smaller voxels of indoors would not touch.


def place_of(scan: Scan) -> str | None:
    """`street`, `field` or `indoor`, or None if it is unclear. It takes as long as a prediction."""
    scan = _middle_of(valid_part(scan))
    if len(scan) < _MIN_VOXELS:
        return None
    region = _extractor().region(scan, Reference.of(scan, channels_of(scan)))
    counts = region.scene.counts
    if len(counts) < _MIN_VOXELS:
        return None
    of_voxels = np.hstack([place_probabilities(region.outputs(layer)) for layer in (False, True)])
    shares = np.average(of_voxels, axis=1, weights=np.sqrt(counts))
    place = PLACES[shares.argmax()]
    is_too_sparse = place == INDOOR and counts.mean() < _LEAST_INDOOR_POINTS
    return None if shares.max() < _LEAST_SHARE or is_too_sparse else place


@cache
def _extractor() -> PretrainedExtractor:
    return PretrainedExtractor.of(USUAL_VOXEL, read_weights(), threads=1)


def _middle_of(scan: Scan) -> Scan:
    """A map is judged by the points that are nearest to one in its middle."""
    if len(scan) <= MAX_POINTS:
        return scan
    xy = scan.xyz[:, :2]
    middle = xy[_distances(xy, np.median(xy, axis=0)).argmin()]
    return scan[np.argpartition(_distances(xy, middle), MAX_POINTS)[:MAX_POINTS]]


def _distances(xy: Array, point: Array) -> Array:
    return np.abs(xy - point).max(axis=1)
