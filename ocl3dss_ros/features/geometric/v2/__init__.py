"""Version 2 of the geometric extractor. Its descriptors are local, and ignore density and slope."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ....core.scan import Array, Scan
from ...extractor import FeatureRows, LayerFeatures, Region, Tile
from .ground import GroundLayer
from .layer import SceneLayer
from .raised import RaisedLayer
from .scene import LEVELS, LayeredScan, Reference
from .spreading import over_ground, over_object
from .tiles import MARGIN, MAX_POINTS, Blocks


@dataclass(frozen=True)
class GeometricExtractorV2:
    """The extractor for one voxel size."""

    voxel_size: float

    def rows(self, is_ground: bool) -> FeatureRows:
        return FeatureRows.of_groups((GroundLayer if is_ground else RaisedLayer).groups.values())

    def __call__(self, scan: Scan, channels: int = 0) -> Region:
        return self.region(scan, Reference.of(scan, channels))

    def region(self, scan: Scan, reference: Reference) -> Region:
        """A cloud, or a part of the one that `reference` is of."""
        return GeometricRegion(scan, self.voxel_size, reference)

    def tiles(self, scan: Scan, channels: int = 0) -> list[Tile]:
        reference = Reference.of(scan, channels)
        tile = partial(_Tile, scan, self, reference)
        if len(scan) <= MAX_POINTS:
            return [tile(lambda: slice(None), len(scan))]
        blocks = Blocks(scan.xyz, self.voxel_size, reference.centre)
        return [
            tile(partial(blocks.points, np.concatenate([own, margin])), blocks.count(own))
            for own, margin in blocks.tiles()
        ]

    def without_intensity(self) -> "GeometricExtractorV2":
        return self

    def around(self, scan: Scan, channels: int, point: int) -> tuple[Tile, int]:
        reach = (MARGIN + 1) * 2 ** (LEVELS - 1) * self.voxel_size
        near_x, near_y = (np.abs(axis - axis[point]) < reach for axis in scan.xyz.T[:2])
        near = np.flatnonzero(near_x & near_y)
        tile = _Tile(scan, self, Reference.of(scan, channels), lambda: near, len(near))
        return tile, int(near.searchsorted(point))


@dataclass
class _Tile:
    cloud: Scan
    extractor: GeometricExtractorV2
    reference: Reference
    list_points: Callable[[], Array | slice]  # On request: all tiles' lists would fill the memory.
    own: int

    @property
    def points(self) -> Array | slice:
        return self.list_points()

    def scan(self) -> Scan:
        points = self.points
        return self.cloud if isinstance(points, slice) else self.cloud[points]

    def features(self) -> Region:
        return self.extractor.region(self.scan(), self.reference)


class GeometricRegion(LayeredScan):
    """A scan whose layers are made and described on request."""

    def layer(self, is_ground: bool) -> LayerFeatures:
        layer = GroundLayer(self) if is_ground else RaisedLayer(self)
        return self.features_of(layer, layer.describe())

    def features_of(self, layer: SceneLayer, values: Array) -> LayerFeatures:
        members = np.flatnonzero(self.on_ground == isinstance(layer, GroundLayer))
        counts = self.counts[members]
        return LayerFeatures(members, counts, values, layer.smooth, layer.smooth_sparse)

    def spread(self, point: int) -> Array:
        voxel = int(self.of_point[point])
        odds = np.zeros(len(self.on_ground))
        if self.on_ground[voxel]:
            odds[self.on_ground] = over_ground(self, voxel - len(self.raised.xyz))
        else:
            odds[~self.on_ground] = over_object(self, voxel)
        return odds
