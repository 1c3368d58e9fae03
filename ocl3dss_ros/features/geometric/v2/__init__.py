"""Version 2 of the geometric extractor. Its descriptors are local, and ignore density and slope."""

from dataclasses import dataclass

import numpy as np

from ....core.scan import Array, Scan
from ...extractor import FeatureRows, LayerFeatures, Region, Tile
from .ground import GroundLayer
from .layer import rows_of
from .raised import RaisedLayer
from .scene import LEVELS, LayeredScan, Reference
from .spreading import over_ground, over_object
from .tiles import MARGIN, MOST_POINTS, Blocks


@dataclass(frozen=True)
class GeometricExtractorV2:
    """The extractor for one voxel size."""

    voxel_size: float

    def rows(self, is_ground: bool) -> FeatureRows:
        return rows_of((GroundLayer if is_ground else RaisedLayer).groups)

    def __call__(self, scan: Scan, channels: int = 0) -> Region:
        return _Region(scan, self.voxel_size, Reference.of(scan, channels))

    def tiles(self, scan: Scan, channels: int = 0) -> list[Tile]:
        whole = _Tile(scan, self.voxel_size, Reference.of(scan, channels), slice(None), len(scan))
        if len(scan) <= MOST_POINTS:
            return [whole]
        blocks = Blocks(scan.xyz, self.voxel_size, whole.reference.centre)
        return [_TileOfBlocks(whole, blocks, own, margin) for own, margin in blocks.tiles()]

    def around(self, scan: Scan, channels: int, point: int) -> tuple[Tile, int]:
        reference, size = Reference.of(scan, channels), self.voxel_size
        reach = (MARGIN + 1) * 2 ** (LEVELS - 1) * size
        x, y = (np.abs(scan.xyz[:, axis] - scan.xyz[point, axis]) < reach for axis in (0, 1))
        points = np.flatnonzero(x & y)
        return _Tile(scan, size, reference, points, len(points)), int(points.searchsorted(point))


@dataclass
class _Tile:
    cloud: Scan
    voxel_size: float
    reference: Reference
    points: Array | slice
    own: int

    def scan(self) -> Scan:
        return self.cloud if isinstance(self.points, slice) else self.cloud[self.points]

    def features(self) -> Region:
        return _Region(self.scan(), self.voxel_size, self.reference)


class _TileOfBlocks:
    """It lists its points only when it is asked, as all the lists would fill the memory."""

    def __init__(self, whole: _Tile, blocks: Blocks, own: Array, margin: Array) -> None:
        self._whole, self._blocks, self._chosen = whole, blocks, np.concatenate([own, margin])
        self.own = blocks.count(own)

    @property
    def points(self) -> Array:
        return self._blocks.points(self._chosen)

    def scan(self) -> Scan:
        return self._whole.cloud[self.points]

    def features(self) -> Region:
        return _Region(self.scan(), self._whole.voxel_size, self._whole.reference)


class _Region:
    """A scene whose layers are made and described on request."""

    def __init__(self, scan: Scan, voxel_size: float, reference: Reference) -> None:
        self._scene = LayeredScan(scan, voxel_size, reference)
        self.of_point, self.on_ground = self._scene.of_point, self._scene.on_ground

    def layer(self, is_ground: bool) -> LayerFeatures:
        layer = GroundLayer(self._scene) if is_ground else RaisedLayer(self._scene)
        members = np.flatnonzero(self.on_ground == is_ground)
        return LayerFeatures(members, self._scene.counts[members], layer.describe(), layer.smooth)

    def spread(self, point: int) -> Array:
        voxel, raised = int(self.of_point[point]), len(self._scene.raised.xyz)
        odds = np.zeros(len(self.on_ground))
        if self.on_ground[voxel]:
            odds[raised:] = over_ground(self._scene, voxel - raised)
        else:
            odds[:raised] = over_object(self._scene, voxel)
        return odds
