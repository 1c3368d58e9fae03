"""Solved weights, and the whole way from a scan to its labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...scan import UNLABELLED, Array, Prediction, Scan
from .appearance import channels_of
from .decision import decide
from .descriptors import describe
from .grid import gather
from .layers import Layer
from .parallel import each
from .projection import Projection
from .voxels import Voxels


@dataclass(frozen=True, eq=False)
class Segmenter:
    voxel_size: float
    threads: int
    evidence: int
    projections: Sequence[Projection]
    ids: Sequence[int]
    weights: Mapping[int, Sequence[Array]]
    """By the channels that they read, and by layer; a column for each of `ids`."""

    def __call__(self, scan: Scan, among: Sequence[int], unknown: bool) -> Prediction:
        ids = [class_id for class_id in among if class_id in self.ids]
        if not ids:
            labels = np.full(len(scan), UNLABELLED if unknown else among[0], np.uint16)
            return Prediction(labels, np.zeros(len(scan), np.float32))
        present = channels_of(scan)
        channels = max(known for known in self.weights if known & present == known)
        columns = [self.ids.index(class_id) for class_id in ids]
        voxels = Voxels(scan, self.voxel_size, channels)
        labels = np.empty(len(voxels.grid), np.uint16)
        confidence = np.empty(len(voxels.grid), np.float32)

        def segment(is_ground: bool) -> None:
            layer = Layer(voxels, is_ground)
            scores = self._scores(layer, self.weights[channels][is_ground][:, columns])
            best, confidence[layer.members], is_known = decide(layer, scores, self.evidence)
            labels[layer.members] = np.where(
                is_known | (not unknown), np.take(ids, best), UNLABELLED
            )

        each(segment, [side for side in (False, True) if side in voxels.on_ground], self.threads)
        return Prediction(gather(labels, voxels.of_point), gather(confidence, voxels.of_point))

    def _scores(self, layer: Layer, weights: Array) -> Array:
        values, projection = describe(layer), self.projections[layer.is_ground]
        # The layers are seldom the same size, so each may use every thread for its largest step.
        parts = min(self.threads, len(layer) // 4096 + 1)
        score = partial(projection.scores, values, weights, layer.voxels.colour is not None)
        return np.concatenate(each(lambda part: score(part, parts), range(parts), parts))
