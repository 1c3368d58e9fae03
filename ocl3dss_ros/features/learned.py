"""An extractor that adds a backbone's features to the geometric descriptors, or replaces them.

The voxels, their two layers, smoothing and the spread of a click stay the geometric extractor's.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_matrix

from ..core.scan import Array, Scan
from .extractor import (
    COLOUR,
    INTENSITY,
    UNIT,
    FeatureRows,
    LayerFeatures,
    Region,
    Tile,
    TiledExtractor,
)

LEAST_WIDTH = 4  # Of a backbone. Layer norm takes away a mean and a deviation, so fewer say little.
_DEVIATION = 0.7  # Of a voxel's features, so that a byte reaches to 2.8 deviations.
_LEAST_DEVIATION = 1e-4  # Less is rounding.
_TINY = np.finfo(np.float32).tiny


@dataclass(frozen=True)
class LearnedExtractor:
    """A TiledExtractor whose last rows are a backbone's features."""

    geometric: TiledExtractor
    backbone: Callable[[Scan], tuple[Array, Array]]  # Gives rows of features, and each point's row.
    width: int
    with_descriptors: bool

    def rows(self, is_ground: bool) -> FeatureRows:
        none = FeatureRows(range(0), range(0), range(0))
        rows = self.geometric.rows(is_ground) if self.with_descriptors else none
        return rows._replace(learned=range(rows.size, rows.size + self.width))

    def __call__(self, scan: Scan, channels: int = 0) -> Region:
        return _Region(self, self.geometric(scan, channels), scan, channels)

    def tiles(self, scan: Scan, channels: int = 0) -> list[Tile]:
        return [_Tile(self, tile, channels) for tile in self.geometric.tiles(scan, channels)]

    def without_intensity(self) -> TiledExtractor:
        return self

    def around(self, scan: Scan, channels: int, point: int) -> tuple[Tile, int]:
        """The tile that a prediction would use: a backbone may see all of it."""
        for tile in self.tiles(scan, channels):
            points = tile.points
            if isinstance(points, slice):
                return tile, point
            if point in points[: tile.own]:
                return tile, int(np.argmax(points == point))
        raise AssertionError("each point is one tile's own")


class _Tile:
    def __init__(self, extractor: LearnedExtractor, inner: Tile, channels: int) -> None:
        self._extractor = extractor
        self._inner = inner
        self._channels = channels
        self.own = inner.own

    @property
    def points(self) -> Array | slice:
        return self._inner.points

    def scan(self) -> Scan:
        return self._inner.scan()

    def features(self) -> Region:
        return _Region(self._extractor, self._inner.features(), self.scan(), self._channels)


class _Region:
    def __init__(self, extractor: LearnedExtractor, inner: Region, scan: Scan, channels: int):
        self._inner = inner
        self._with_descriptors = extractor.with_descriptors
        self.of_point = inner.of_point
        self.on_ground = inner.on_ground
        intensity = scan.intensity if channels & INTENSITY else None
        rgb = scan.rgb if channels & COLOUR else None
        features, rows = extractor.backbone(Scan(scan.xyz, intensity, rgb))
        # The two grids are not aligned, so a voxel gets the mean of its points' features.
        shares = (1 / np.bincount(self.of_point)).astype(np.float32).take(self.of_point)
        shape = len(self.on_ground), len(features)
        self._features = csr_matrix((shares, (self.of_point, rows)), shape) @ features

    def layer(self, is_ground: bool) -> LayerFeatures:
        layer = self._inner.layer(is_ground)
        values = _normalised(self._features[layer.members]).T
        parts = [layer.values, values] if self._with_descriptors else [values]
        return layer._replace(values=np.ascontiguousarray(np.vstack(parts)))

    def spread(self, point: int) -> Array:
        return self._inner.spread(point)


def _normalised(features: Array) -> Array:
    """Layer norm, as int8. It takes any scale and needs no statistics of other voxels."""
    features = features / np.maximum(np.abs(features).max(axis=1, keepdims=True), _TINY)
    features -= features.mean(axis=1, keepdims=True)
    deviation = np.maximum(features.std(axis=1, keepdims=True), _LEAST_DEVIATION)
    features *= _DEVIATION * UNIT / deviation
    return np.rint(features).clip(-127, 127).astype(np.int8)
