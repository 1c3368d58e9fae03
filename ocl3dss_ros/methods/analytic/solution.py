"""The solved weights of version 3, and the scores that they give."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...core.scan import Array
from ...features.extractor import LayerFeatures
from ..specification import DecisionRuleV3
from .adaptation import adapt
from .projection import Projection
from .scores import Scores
from .tournament import compete


class LayerWeights(NamedTuple):
    """All that scores one layer of a cloud with certain channels."""

    projection: Projection
    detectors: Array  # A column for each class that the layer has. They read only the first units.
    pairs: Array  # A row for each pair of those classes.
    places: Array  # Each class's place among those, or -1.


@dataclass(frozen=True, eq=False)
class PairSolution:
    """A Solution in which nothing depends on the classes that are not asked for."""

    rule: DecisionRuleV3
    threads: int
    layers: Mapping[tuple[bool, int], LayerWeights]  # By the layer and the channels.
    class_channels: Array
    cautions: Array

    def channels(self, columns: Sequence[int]) -> int:
        return int(np.bitwise_or.reduce(self.class_channels[columns]))

    def score(
        self, layer: LayerFeatures, is_ground: bool, channels: int, columns: Sequence[int]
    ) -> Scores:
        weights = self.layers[is_ground, channels]
        places = weights.places[columns]
        present = np.flatnonzero(places >= 0).astype(np.uint16)
        if not len(present):
            zeros = np.zeros((len(columns), len(layer.counts)), np.float32)
            classes = np.indices(zeros.shape, np.uint16)[0]
            return Scores(classes, zeros, zeros[0].copy(), layer.counts, layer.values)
        rule = self.rule
        places = places[present]
        classes, scores = compete(
            layer.values,
            weights.projection,
            weights.detectors[:, places],
            weights.pairs,
            places,
            rule,
            self.threads,
        )
        assert layer.smooth_sparse
        smoothed = layer.smooth_sparse(classes, scores, rule.segment_share, rule.window_share)
        scores -= rule.context_limit
        np.maximum(smoothed, scores, out=smoothed)
        classes = classes[:-1] if len(present) == len(columns) else present.take(classes[:-1])
        return Scores(classes, smoothed[:-1], smoothed[-1], layer.counts, layer.values)

    def adapt(self, pieces: Sequence[Scores], is_ground: bool, columns: Sequence[int]) -> None:
        prior_weight = self.rule.prior_weight[is_ground] * self.cautions[columns].min()
        adapt(pieces, len(columns), prior_weight, self.rule)
