"""The whole way from a scan to its labels: features, scores and the decision."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ....core.probabilities import probability_of
from ....core.scan import Array, Prediction, Scan
from ....features.extractor import COLOUR, Extractor, LayerFeatures, channels_of
from ....native.threads import each
from ...method import ObstaclePriors, without_evidence
from ...specification import DecisionRule
from ..projection import Projection

_VOXELS_A_THREAD = 4096


@dataclass(frozen=True, eq=False)
class RidgePredictor:
    """The analytic learner's solved weights, frozen."""

    extractor: Extractor
    rule: DecisionRule
    threads: int
    evidence: int
    projections: Sequence[Projection]
    ids: Sequence[int]
    weights: Mapping[int, Sequence[Array]]
    """By the channels that they read, and by layer; a column for each of `ids`."""
    obstacle_priors: ObstaclePriors

    def __call__(self, scan: Scan, among: Sequence[int]) -> Prediction:
        ids = [class_id for class_id in among if class_id in self.ids]
        if not ids:
            return without_evidence(scan, among)
        present = channels_of(scan)
        channels = max(known for known in self.weights if known & present == known)
        columns = [self.ids.index(class_id) for class_id in ids]
        voxels = self.extractor(scan, channels)
        labels = np.empty(len(voxels.on_ground), np.uint16)
        confidence, unknown = np.empty(len(labels), np.float32), np.empty(len(labels), bool)

        def label(is_ground: bool) -> tuple[Array, Array]:
            layer, weights = voxels.layer(is_ground), self.weights[channels][is_ground][:, columns]
            score = partial(self.projections[is_ground].scores, layer.values, [weights])
            # The layers are seldom the same size, so each may use every thread for this step.
            parts = min(self.threads, len(layer.members) // _VOXELS_A_THREAD + 1)
            scores = each(lambda n: score(bool(channels & COLOUR), n, parts), range(parts), parts)
            best, odds, is_known = decide(
                np.hstack(scores).T.copy(), layer, is_ground, self.evidence, self.rule
            )
            confidence[layer.members] = odds.max(axis=0)
            labels[layer.members], unknown[layer.members] = np.take(ids, best), ~is_known
            return layer.members, odds

        sides = [side for side in (False, True) if side in voxels.on_ground]
        probabilities = _LayerProbabilities(each(label, sides, self.threads), ids, voxels.of_point)
        of_point = voxels.of_point.astype(np.intp)
        return Prediction(
            labels.take(of_point), confidence.take(of_point), probabilities, unknown.take(of_point)
        )


@dataclass(frozen=True, eq=False)
class _LayerProbabilities:
    """VoxelProbabilities whose layers are joined only when they are asked for."""

    layers: Sequence[tuple[Array, Array]]  # Each one's voxels, and their probabilities.
    ids: Sequence[int]
    of_point: Array

    def __call__(self, ids: Sequence[int]) -> Array:
        total = np.empty(sum(len(members) for members, _ in self.layers), np.float32)
        for members, values in self.layers:
            total[members] = probability_of(ids, values, self.ids)
        return total[self.of_point]


def decide(
    scores: Array, layer: LayerFeatures, is_ground: bool, evidence: int, rule: DecisionRule
) -> tuple[Array, Array, Array]:
    """For each row of `scores`: its best column, a column of odds, and whether it is known."""
    smoothed = layer.smooth(scores, rule.segment_share, rule.window_share)
    known = smoothed.sum(axis=0)
    # Training gave every class the same weight. This scan's own shares make the rare ones rare.
    votes = _softmax(rule.vote_sharpness * smoothed) * np.sqrt(layer.counts)
    votes = votes.sum(axis=1, keepdims=True)
    prior = np.log(votes / votes.sum() + rule.least_share)
    reliance = min(max(rule.few_labels / evidence, 1), rule.most_reliance)
    final = smoothed + rule.prior_weight[is_ground] * reliance * (prior - prior.max())
    final = np.maximum(final, scores.T.copy() - rule.context_limit)
    # What no class explains competes too, so an unknown voxel has a low confidence.
    odds = _softmax(rule.confidence_sharpness * np.vstack([final, rule.own_score - known]))
    return final.argmax(axis=0), odds[:-1], known >= rule.least_known[is_ground]


def _softmax(scores: Array) -> Array:
    odds = np.exp(scores - scores.max(axis=0))
    return odds / odds.sum(axis=0)
