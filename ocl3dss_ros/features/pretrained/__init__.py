"""The pretrained extractor: version 2's descriptors, and what a frozen network makes of them."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...core.scan import Array, Scan
from ...native.threads import each
from ..extractor import UNIT, FeatureRows, LayerFeatures, Region
from ..geometric.v2 import GeometricExtractorV2, GeometricRegion
from ..geometric.v2.ground import GroundLayer
from ..geometric.v2.layer import SceneLayer
from ..geometric.v2.raised import RaisedLayer
from ..geometric.v2.scene import Reference
from .graph import Voxels, graph_of, voxels_of
from .layers import Layers
from .network import FEATURES, forward
from .outputs import KIND_ROWS, store_rows


@dataclass(frozen=True, eq=False)
class PretrainedExtractor(GeometricExtractorV2):
    """The extractor for one voxel size and one network."""

    weights: Mapping[str, Array]
    threads: int

    @classmethod
    def of(
        cls, voxel_size: float, stored: Mapping[str, Array], threads: int
    ) -> "PretrainedExtractor":
        """With the weights as a file has them."""
        weights = {name: array.astype(np.float32) for name, array in stored.items()}
        return cls(voxel_size, weights, threads)

    def rows(self, is_ground: bool) -> FeatureRows:
        rows = super().rows(is_ground)
        first_kind = rows.size + FEATURES
        kinds = range(first_kind, first_kind + KIND_ROWS)
        return rows._replace(learned=range(rows.size, first_kind), kinds=kinds)

    def region(self, scan: Scan, reference: Reference) -> "PretrainedRegion":
        return PretrainedRegion(self, scan, reference)


class PretrainedRegion(GeometricRegion):
    """Each layer is the other's context, so both are described at once."""

    def __init__(self, extractor: PretrainedExtractor, scan: Scan, reference: Reference) -> None:
        super().__init__(scan, extractor.voxel_size, reference)

        def described(kind: type[SceneLayer]) -> tuple[SceneLayer, Array, Voxels]:
            layer = kind(self)
            descriptors = layer.describe()
            return layer, descriptors, voxels_of(layer, descriptors, extractor.voxel_size)

        parts = each(described, (RaisedLayer, GroundLayer), extractor.threads)
        self._layers, self._descriptors, voxels = zip(*parts, strict=True)
        graph = graph_of(*self._layers, *voxels)
        inputs = [np.multiply(each.inputs, np.float32(1 / UNIT)).T for each in voxels]
        self.outputs = forward(Layers(extractor.weights), graph, *inputs)

    def layer(self, is_ground: bool) -> LayerFeatures:
        descriptors = self._descriptors[is_ground]
        count, size = descriptors.shape
        values = np.empty((count + FEATURES + KIND_ROWS, size), np.int8)
        values[:count] = descriptors
        store_rows(self.outputs[is_ground], values[count:])
        return self.features_of(self._layers[is_ground], values)
