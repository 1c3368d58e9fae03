"""Version 1 of the geometric extractor: hand-made descriptors of shape, height and appearance."""

from dataclasses import dataclass

import numpy as np

from ....core.scan import Array, Scan
from ...extractor import FeatureRows, Features, LayerFeatures
from .descriptors import describe, rows_of
from .layers import Layer, VoxelisedScan

_SMALL_RADIUS = 18  # In voxels: about a car's.
_SMALL_HEIGHT = 11  # Anything taller may be two things, such as a trunk and its crown.


@dataclass(frozen=True)
class GeometricExtractor:
    """The extractor for one voxel size."""

    voxel_size: float

    def rows(self, is_ground: bool) -> FeatureRows:
        return rows_of(is_ground)

    def __call__(self, scan: Scan, channels: int = 0) -> Features:
        return _GeometricFeatures(scan, self.voxel_size, channels)


class _GeometricFeatures(VoxelisedScan):
    """A scan whose layers are described on request."""

    def layer(self, is_ground: bool) -> LayerFeatures:
        layer = Layer(self, is_ground)
        return LayerFeatures(layer.members, layer.counts, describe(layer), layer.smooth)

    def whole_object(self, points: Array) -> Array:
        hits = np.bincount(self.of_point[points], minlength=len(self.grid))
        layer = Layer(self, is_ground=False)
        objects = layer.objects().of_voxel
        shares = np.bincount(objects, hits[layer.members], minlength=1) / len(points)
        if shares.max() <= 0.5:
            return points
        inside = objects == shares.argmax()
        xy = layer.xyz[:2, inside]
        radius = np.hypot(*(xy - xy.mean(axis=1, keepdims=True))).max()
        if radius > _SMALL_RADIUS or layer.height[inside].max() > _SMALL_HEIGHT:
            return points
        return np.union1d(points, np.flatnonzero(np.isin(self.of_point, layer.members[inside])))
