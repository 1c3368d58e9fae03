"""The whole way from a scan to its labels: features, scores and the decision.

Scores have a column a voxel: a row for each class, and last how well any class explains it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import NamedTuple

import numpy as np

from ...core.probabilities import probability_of
from ...core.scan import Array, Prediction, Scan
from ...features.extractor import Region, TiledExtractor, channels_of
from ...io.progress import steps
from ...native.kernels import kernel
from ...native.threads import each
from ..method import ObstaclePriors, without_evidence
from ..specification import DecisionRuleV2
from .samples import Samples
from .solver import LayerWeights

_SUBSAMPLED_VOXELS = 400  # About how many of a layer, in each tile, a prediction keeps for advice.
_VOTER_STRIDE = 4
_VOTING_ROUNDS = 3


class Subsample(NamedTuple):
    """The descriptors of every `step`-th voxel of one layer, with a column a voxel."""

    is_ground: bool
    step: int
    values: Array


@dataclass(frozen=True, eq=False)
class AnalyticPredictor:
    """The analytic learner's solved weights, frozen."""

    extractor: TiledExtractor
    rule: DecisionRuleV2
    threads: int
    ids: Sequence[int]
    layers: Sequence[Mapping[int, LayerWeights]]  # Raised and ground, by the channels they read.
    obstacle_priors: ObstaclePriors
    samples: Sequence[Samples]  # The positives that were solved for.

    def __call__(self, scan: Scan, among: Sequence[int]) -> Prediction:
        ids = [class_id for class_id in among if class_id in self.ids]
        if not ids:
            return without_evidence(scan, among)
        columns = [self.ids.index(class_id) for class_id in ids]
        channels = channels_of(scan) & max(self.layers[0])
        pieces, of_point, subsamples = self._scores(scan, channels, columns)
        counts = np.split(np.bincount(of_point), np.cumsum([p.shape[1] for p in pieces[:-1]]))
        priors = [
            _class_priors(pieces[is_ground::2], counts[is_ground::2], is_ground, self.rule)
            for is_ground in (False, True)
        ]
        decided = [
            _decide(scores, is_ground, priors[is_ground], self.rule)
            for scores, is_ground in zip(pieces, cycle((False, True)))
        ]
        best, confidence, is_known = map(np.concatenate, zip(*decided, strict=True))
        return Prediction(
            np.array(ids, np.uint16).take(best).take(of_point),
            confidence.take(of_point),
            PiecedProbabilities(pieces, ids, of_point, channels, subsamples),
            (~is_known).take(of_point),
        )

    def _scores(
        self, scan: Scan, channels: int, columns: list[int]
    ) -> tuple[list[Array], Array, list[Subsample]]:
        """The scores of each tile's two layers in turn, and each point's column in them all."""
        pieces: list[Array] = []
        subsamples: list[Subsample] = []
        of_point = np.empty(len(scan), np.intp)
        for tile in steps(self.extractor.tiles(scan, channels), "tiles"):
            region = tile.features()
            score = partial(self._layer_scores, region, channels, columns)
            layers = each(score, (False, True), self.threads)
            raised, ground = (scores for scores, _ in layers)
            subsamples += [subsample for _, subsample in layers if subsample]
            points = tile.points
            if isinstance(points, slice):  # The only tile, which has no margin.
                return [raised, ground], region.of_point.astype(np.intp), subsamples
            own_voxels = region.of_point[: tile.own]
            is_own = np.zeros(len(region.on_ground), bool)
            is_own[own_voxels] = True
            before = sum(piece.shape[1] for piece in pieces)
            of_point[points[: tile.own]] = (is_own.cumsum() + (before - 1)).take(own_voxels)
            pieces.append(raised.compress(is_own[: raised.shape[1]], axis=1))
            pieces.append(ground.compress(is_own[raised.shape[1] :], axis=1))
        return pieces, of_point, subsamples

    def _layer_scores(
        self, region: Region, channels: int, columns: list[int], is_ground: bool
    ) -> tuple[Array, Subsample | None]:
        if is_ground not in region.on_ground:
            return np.empty((len(columns) + 1, 0), np.float32), None
        layer = region.layer(is_ground)
        weights = self.layers[is_ground][channels]
        heads = [weights.classifier[:, columns], weights.detectors[:, columns]]
        stacked = weights.projection.scores(layer.values, heads, self.threads)
        classes, detected = np.split(stacked, 2)
        explained = np.maximum(detected - self.rule.detector_noise, 0).sum(axis=0)
        scores = np.vstack([classes, explained])
        smoothed = layer.smooth(scores.T, self.rule.segment_share, self.rule.window_share)
        np.maximum(smoothed, scores - self.rule.context_limit, out=smoothed)
        step = len(layer.members) // _SUBSAMPLED_VOXELS + 1
        return smoothed, Subsample(is_ground, step, layer.values[:, ::step].copy())


@dataclass(frozen=True, eq=False)
class PiecedProbabilities:
    """As VoxelProbabilities, but in pieces: to join those of a large cloud would double them."""

    pieces: Sequence[Array]
    ids: Sequence[int]
    of_point: Array
    channels: int  # Those that were read.
    subsamples: Sequence[Subsample]  # They save advice from describing the scan again.

    def __call__(self, ids: Sequence[int]) -> Array:
        parts = [probability_of(ids, piece, self.ids) for piece in self.pieces]
        return np.concatenate(parts).take(self.of_point)


def _class_priors(
    pieces: Sequence[Array], counts: Sequence[Array], is_ground: bool, rule: DecisionRuleV2
) -> Array:
    """What is added to each class's score in one layer, from its share of the whole cloud's votes.

    Training gave every class the same weight. The cloud's own shares make the rare ones rare. A
    voxel weighs as it does in sampling, and each round starts from the last one's shares, as in
    Saerens et al. (2002).
    """
    voters = np.hstack([scores[:-1, ::_VOTER_STRIDE] for scores in pieces])
    weights = np.sqrt(np.concatenate([each[::_VOTER_STRIDE] for each in counts]), dtype=np.float32)
    # The softmax's exponentials serve every round.
    odds = np.exp(rule.vote_sharpness * (voters - voters.max(axis=0)))
    priors = np.zeros(len(odds), np.float32)
    for _ in range(_VOTING_ROUNDS):
        factors = np.exp(rule.vote_sharpness * priors)
        votes = factors * np.einsum("cv,v", odds, weights / np.einsum("c,cv", factors, odds))
        shares = votes / max(votes.sum(), 1) + rule.least_share
        priors = (rule.prior_weight[is_ground] * np.log(shares)).astype(np.float32)
    return priors


def _decide(
    scores: Array, is_ground: bool, priors: Array, rule: DecisionRuleV2
) -> tuple[Array, Array, Array]:
    """Each voxel's best row, its probability, and whether the voxel is of any class at all.

    The classes' rows become their probabilities.
    """
    classes = scores[:-1]
    classes += priors[:, None]
    classes *= rule.sharpness[is_ground]
    best = np.zeros(classes.shape[1], np.uint16)
    highest = classes[0].copy()
    _argmax(classes, best, highest)
    classes -= highest
    np.exp(classes, out=classes)
    confidence = known_probability(scores[-1], is_ground, rule) / classes.sum(axis=0)
    classes *= confidence
    return best, confidence, scores[-1] >= rule.least_known


def known_probability(explained: Array, is_ground: bool, rule: DecisionRuleV2) -> Array:
    """The probability of being in any class at all."""
    slope = rule.known_sharpness[is_ground] / 2
    return 0.5 + 0.5 * np.tanh((explained - rule.least_known) * slope)


@kernel
def _argmax(scores: Array, rows: Array, highest: Array) -> None:
    """Find each column's highest row, ten times as fast as NumPy does."""
    for k in range(1, len(scores)):
        for i in range(len(rows)):
            rows[i] = k if scores[k, i] > highest[i] else rows[i]
            highest[i] = max(highest[i], scores[k, i])
