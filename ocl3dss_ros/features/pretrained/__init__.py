"""The pretrained extractor: version 2's descriptors, and what a frozen network makes of them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ...core.scan import Array, Scan
from ...native.threads import each
from ..extractor import UNIT, FeatureRows, LayerFeatures
from ..geometric.v2 import GeometricExtractorV2, GeometricRegion
from ..geometric.v2.ground import GroundLayer
from ..geometric.v2.layer import SceneLayer
from ..geometric.v2.raised import RaisedLayer
from ..geometric.v2.scene import Reference
from .graph import InputLayer, graph_of, intensity_inputs, voxels_of
from .layers import Layers, aligned_copy, product_of_bytes
from .network import FEATURES, LAYER_NAMES, LayerOutputs, context_of, head
from .outputs import KIND_ROWS, store_rows


@dataclass(frozen=True, eq=False)
class PretrainedExtractor(GeometricExtractorV2):
    """The extractor for one voxel size and one network."""

    weights: Mapping[str, Array]
    threads: int
    reads_intensity: bool = True

    @classmethod
    def of(
        cls, voxel_size: float, stored: Mapping[str, Array], threads: int
    ) -> "PretrainedExtractor":
        """With the weights as a file has them."""
        weights = {name: aligned_copy(array) for name, array in stored.items()}
        return cls(voxel_size, weights, threads)

    def rows(self, is_ground: bool) -> FeatureRows:
        rows = super().rows(is_ground)
        first_kind = rows.size + FEATURES
        kinds = range(first_kind, first_kind + KIND_ROWS)
        return rows._replace(learned=range(rows.size, first_kind), kinds=kinds)

    def without_intensity(self) -> "PretrainedExtractor":
        return replace(self, reads_intensity=False)

    def region(self, scan: Scan, reference: Reference) -> "PretrainedRegion":
        return PretrainedRegion(self, scan, reference)


class _Described(NamedTuple):
    """One layer, before it has seen the other."""

    layer: SceneLayer
    descriptors: Array
    voxels: InputLayer
    stem: Array  # The output of the network's first step.


class PretrainedRegion:
    """Each layer is the other's context, so both are described at once."""

    def __init__(self, extractor: PretrainedExtractor, scan: Scan, reference: Reference) -> None:
        # The layers refer to the scene, so it must not hold them: a cycle is freed late.
        self.scene = GeometricRegion(scan, extractor.voxel_size, reference)
        self.of_point = self.scene.of_point
        self.on_ground = self.scene.on_ground
        self._layers = Layers(extractor.weights)
        describe = partial(self._describe, extractor)
        raised, ground = self._described = each(describe, (False, True), extractor.threads)
        graph = graph_of(raised.layer, ground.layer, raised.voxels, ground.voxels)
        self._contexts = context_of(self._layers, graph, raised.stem, ground.stem)

    def outputs(self, is_ground: bool) -> LayerOutputs:
        """What the network says of that layer."""
        _, _, voxels, stem = self._described[is_ground]
        return head(self._layers, LAYER_NAMES[is_ground], voxels, stem, self._contexts[is_ground])

    def layer(self, is_ground: bool) -> LayerFeatures:
        layer, descriptors, _, _ = self._described[is_ground]
        count, size = descriptors.shape
        values = np.empty((count + FEATURES + KIND_ROWS, size), np.int8)
        values[:count] = descriptors
        store_rows(self.outputs(is_ground), values[count:])
        return self.scene.features_of(layer, values)

    def spread(self, point: int) -> Array:
        return self.scene.spread(point)

    def _describe(self, extractor: PretrainedExtractor, is_ground: bool) -> _Described:
        layer = GroundLayer(self.scene) if is_ground else RaisedLayer(self.scene)
        descriptors = layer.describe()
        voxels = voxels_of(layer, descriptors, extractor.voxel_size)
        if not extractor.reads_intensity:
            voxels.inputs[: intensity_inputs(is_ground)] = 0
        name = LAYER_NAMES[is_ground]
        weights = extractor.weights
        stem = product_of_bytes(voxels.inputs, UNIT, weights[name], weights[f"{name}.bias"])
        return _Described(layer, descriptors, voxels, stem)
