"""The whole way from a scan to its labels: features, scores and the decision."""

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
from ...native.threads import each
from ..method import ObstaclePriors, without_evidence
from ..specification import DecisionRuleV2
from .decision import class_priors, decide
from .samples import Samples
from .solver import LayerWeights

_VOXELS_A_THREAD = 4096
_GLIMPSED = 400
"""About how many voxels of a layer, in each tile, leave their descriptors in a prediction."""


class Glimpse(NamedTuple):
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
    layers: Sequence[Mapping[int, LayerWeights]]
    """For the raised layer and the ground, by the channels that they read."""
    obstacle_priors: ObstaclePriors
    samples: Sequence[Samples]
    """Those that were solved for, without their backgrounds."""

    def __call__(self, scan: Scan, among: Sequence[int]) -> Prediction:
        ids = [class_id for class_id in among if class_id in self.ids]
        if not ids:
            return without_evidence(scan, among)
        columns = [self.ids.index(class_id) for class_id in ids]
        channels = channels_of(scan) & max(self.layers[0])
        pieces, of_point, glimpses = self._scores(scan, channels, columns)
        counts = np.split(np.bincount(of_point), np.cumsum([p.shape[1] for p in pieces[:-1]]))
        priors = [class_priors(pieces[g::2], counts[g::2], bool(g), self.rule) for g in (0, 1)]
        sides = zip(pieces, cycle((False, True)), cycle(priors))
        decided = [decide(*side, self.rule) for side in sides]
        best, confidence, is_known = map(np.concatenate, zip(*decided, strict=True))
        labels = np.array(ids, np.uint16).take(best)
        return Prediction(
            labels.take(of_point),
            confidence.take(of_point),
            PiecedProbabilities(pieces, ids, of_point, channels, glimpses),
            (~is_known).take(of_point),
        )

    def _scores(
        self, scan: Scan, channels: int, columns: list[int]
    ) -> tuple[list[Array], Array, list[Glimpse]]:
        """The scores of each tile's two layers in turn, and each point's place in them all."""
        pieces: list[Array] = []
        glimpses: list[Glimpse] = []
        of_point = np.empty(len(scan), np.intp)
        for tile in steps(self.extractor.tiles(scan, channels), "tiles"):
            region = tile.features()
            score = partial(self._layer_scores, region, channels, columns)
            layers = each(score, (False, True), self.threads)
            scores = [own for own, _ in layers]
            glimpses += [glimpse for _, glimpse in layers if glimpse]
            if isinstance(points := tile.points, slice):  # The only tile, which has no margin.
                return scores, region.of_point.astype(np.intp), glimpses
            is_own = np.zeros(len(region.on_ground), bool)
            is_own[own := region.of_point[: tile.own]] = True
            before = sum(piece.shape[1] for piece in pieces)
            of_point[points[: tile.own]] = (is_own.cumsum() + (before - 1)).take(own)
            parts = np.split(is_own, [scores[0].shape[1]])
            pieces += [s.compress(part, axis=1) for s, part in zip(scores, parts, strict=True)]
        return pieces, of_point, glimpses

    def _layer_scores(
        self, region: Region, channels: int, columns: list[int], is_ground: bool
    ) -> tuple[Array, Glimpse | None]:
        """A column a voxel: a score for each class, and last how well any class explains it."""
        if is_ground not in region.on_ground:
            return np.empty((len(columns) + 1, 0), np.float32), None
        layer, weights = region.layer(is_ground), self.layers[is_ground][channels]
        heads = [weights.classifier[:, columns], weights.detectors[:, columns]]
        score = partial(weights.projection.scores, layer.values, heads, False)
        # The layers are seldom the same size, so each may use every thread for this step.
        parts = min(self.threads, len(layer.members) // _VOXELS_A_THREAD + 1)
        both = np.hstack(each(lambda part: score(part, parts), range(parts), parts))
        (classes, detected), rule = np.split(both, 2), self.rule
        explained = np.maximum(detected - rule.detector_noise, 0).sum(axis=0)
        scores = np.vstack([classes, explained])
        smoothed = layer.smooth(scores.T, rule.segment_share, rule.window_share)
        step = len(layer.members) // _GLIMPSED + 1
        glimpse = Glimpse(is_ground, step, layer.values[:, ::step].copy())
        return np.maximum(smoothed, scores - rule.context_limit, out=smoothed), glimpse


@dataclass(frozen=True, eq=False)
class PiecedProbabilities:
    """As VoxelProbabilities, but in pieces: to join those of a large cloud would double them."""

    pieces: Sequence[Array]
    ids: Sequence[int]
    of_point: Array
    channels: int
    glimpses: Sequence[Glimpse]
    """With the channels that were read, they save advice from describing the scan again."""

    def __call__(self, ids: Sequence[int]) -> Array:
        parts = [probability_of(ids, piece, self.ids) for piece in self.pieces]
        return np.concatenate(parts).take(self.of_point)
