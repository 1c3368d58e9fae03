"""The solved weights of version 3, and the scores that they give."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...core.scan import Array
from ...features.extractor import LayerFeatures
from ..specification import DecisionRuleV3
from .adaptation import adapt
from .anchors import Anchors, add_bonuses
from .candidates import Candidates
from .projection import Projection
from .tournament import compete


class LayerWeights(NamedTuple):
    """All that scores one layer of a cloud with certain channels."""

    projection: Projection
    detectors: Array  # A column for each class that the layer has. They read only the first units.
    pairs: Array  # A row for each pair of those classes.
    places: Array  # Each class's place among those, or -1.
    anchors: Sequence[Anchors | None]  # Of each class, if the layer has it.


@dataclass(frozen=True, eq=False)
class PairSolution:
    """A Solution in which nothing depends on the classes that are not asked for.

    The one exception is the detector of a class that was cut out of its clouds.
    """

    rule: DecisionRuleV3
    threads: int
    layers: Mapping[tuple[bool, int], LayerWeights]  # By the layer and the channels.
    class_channels: Array
    cautions: Array
    has_only_clicks: Array

    def channels(self, columns: Sequence[int]) -> int:
        return int(np.bitwise_or.reduce(self.class_channels[columns]))

    def score(
        self, layer: LayerFeatures, is_ground: bool, channels: int, columns: Sequence[int]
    ) -> Candidates:
        weights = self.layers[is_ground, channels]
        places = weights.places[columns]
        present = np.flatnonzero(places >= 0).astype(np.uint16)
        if not len(present):
            zeros = np.zeros((len(columns), len(layer.counts)), np.float32)
            classes = np.indices(zeros.shape, np.uint16)[0]
            return Candidates(classes, zeros, zeros[0].copy(), layer.counts, layer.values)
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
        return Candidates(classes, smoothed[:-1], smoothed[-1], layer.counts, layer.values)

    def adapt(
        self, pieces: Sequence[Candidates], is_ground: bool, channels: int, columns: Sequence[int]
    ) -> None:
        prior_weight = self.rule.prior_weight[is_ground] * self.cautions[columns].min()
        adapt(pieces, len(columns), prior_weight, self.rule)
        if not self.has_only_clicks[columns].all():  # Else no click is light.
            anchors = self.layers[is_ground, channels].anchors
            add_bonuses(pieces, [anchors[column] for column in columns], self.rule)
