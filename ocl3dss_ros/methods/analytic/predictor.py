"""The whole way from a scan to its labels: features, scores and the decision."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ...core.scan import Array, Prediction, Scan
from ...features.extractor import INTENSITY, Region, TiledExtractor, channels_of
from ...io.progress import steps
from ...native.kernels import kernel
from ...native.threads import each
from ..method import ObstaclePriors, without_evidence
from ..specification import SharedRule
from .candidates import Candidates, Solution
from .samples import Samples

_SUBSAMPLED_VOXELS = 400  # About how many of a layer, in each tile, a prediction keeps for advice.
_LAYERS = (False, True)


class Subsample(NamedTuple):
    """The descriptors of every `step`-th voxel of one layer, with a column a voxel."""

    is_ground: bool
    step: int
    values: Array


class _Decided(NamedTuple):
    """The outcome for each voxel of one tile's layer."""

    best: Array
    confidence: Array
    is_known: Array


@dataclass(frozen=True, eq=False)
class AnalyticPredictor:
    """The analytic learner's solved weights, frozen."""

    extractor: TiledExtractor
    solution: Solution
    threads: int
    ids: Sequence[int]
    obstacle_priors: ObstaclePriors
    samples: Sequence[Samples]  # The positives that were solved for.
    backgrounds: Sequence[Samples]  # All else in the clouds that those are from.

    def __call__(self, scan: Scan, among: Sequence[int]) -> Prediction:
        ids = [class_id for class_id in among if class_id in self.ids]
        if not ids:
            return without_evidence(scan, among)
        columns = [self.ids.index(class_id) for class_id in ids]
        channels = channels_of(scan) & self.solution.channels(columns)
        pieces, of_point = self._scores(scan, channels, columns)
        decide = partial(self._decide, pieces, channels, columns)
        raised, ground = each(decide, _LAYERS, self.threads)
        decided = [layer for tile in zip(raised, ground, strict=True) for layer in tile]
        best, confidence, is_known = map(np.concatenate, zip(*decided, strict=True))
        probabilities = [(piece.classes, piece.values) for piece in pieces]
        return Prediction(
            np.array(ids, np.uint16).take(best).take(of_point),
            confidence.take(of_point),
            PiecedProbabilities(probabilities, ids, of_point, channels, _subsamples(pieces)),
            (~is_known).take(of_point),
        )

    def _scores(
        self, scan: Scan, channels: int, columns: list[int]
    ) -> tuple[list[Candidates], Array]:
        """The scores of each tile's two layers in turn, and each point's column in them all."""
        pieces: list[Candidates] = []
        of_point = np.empty(len(scan), np.intp)
        for tile in steps(self._extractor_for(columns).tiles(scan, channels), "tiles"):
            region = tile.features()
            score = partial(self._layer_scores, region, channels, columns)
            layers = each(score, _LAYERS, self.threads)
            points = tile.points
            if isinstance(points, slice):  # The only tile, which has no margin.
                return layers, region.of_point.astype(np.intp)
            own_voxels = region.of_point[: tile.own]
            is_own = np.zeros(len(region.on_ground), bool)
            is_own[own_voxels] = True
            before = sum(len(piece.counts) for piece in pieces)
            of_point[points[: tile.own]] = (is_own.cumsum() + (before - 1)).take(own_voxels)
            pieces += map(Candidates.compress, layers, np.split(is_own, [len(layers[0].counts)]))
        return pieces, of_point

    def _extractor_for(self, columns: list[int]) -> TiledExtractor:
        """Intensity changes all of the network's features, so most classes must have seen it."""
        seen = sum(bool(self.solution.channels([column]) & INTENSITY) for column in columns)
        return self.extractor if 2 * seen >= len(columns) else self.extractor.without_intensity()

    def _layer_scores(
        self, region: Region, channels: int, columns: list[int], is_ground: bool
    ) -> Candidates:
        if is_ground not in region.on_ground:
            return Candidates.of_no_voxel()
        return self.solution.score(region.layer(is_ground), is_ground, channels, columns)

    def _decide(
        self, pieces: list[Candidates], channels: int, columns: list[int], is_ground: bool
    ) -> list[_Decided]:
        """The outcome in each tile's layer. Its scores become probabilities."""
        layer = pieces[is_ground::2]
        if filled := [piece for piece in layer if len(piece.counts)]:
            self.solution.adapt(filled, is_ground, channels, columns)
        return [_softmax(piece, is_ground, self.solution.rule) for piece in layer]


@dataclass(frozen=True, eq=False)
class PiecedProbabilities:
    """The probabilities of each voxel's candidates. To join the pieces would double them."""

    pieces: Sequence[tuple[Array, Array]]  # The classes and the values, as in Candidates.
    ids: Sequence[int]
    of_point: Array
    channels: int  # Those that were read.
    subsamples: Sequence[Subsample]  # They save advice from describing the scan again.

    def __call__(self, ids: Sequence[int]) -> Array:
        is_wanted = np.array([number in ids for number in self.ids], np.float32)
        totals = [np.zeros(values.shape[1], np.float32) for _, values in self.pieces]
        for (classes, values), total in zip(self.pieces, totals, strict=True):
            _add_wanted(classes, values, is_wanted, total)
        # Rounding can take a sum past 1.
        return np.minimum(np.concatenate(totals), 1).take(self.of_point)

    def means(self, ids: Sequence[int], is_counted: Array) -> Array:
        """With the points in the shape of `is_counted`: each column's mean for each class.

        A point that is not counted has a probability of 0.
        """
        voxels = np.where(is_counted, self.of_point.reshape(is_counted.shape), -1)
        places = np.array([ids.index(n) if n in ids else 0 for n in self.ids], np.uint32)
        weights = np.array([(n in ids) / len(voxels) for n in self.ids], np.float32)
        means = np.zeros((voxels.shape[1], len(ids)), np.float32)
        for classes, values in self.pieces:
            _add_rows(classes, values, voxels, places, weights, means)
            voxels -= values.shape[1]
        return means


def known_probability(explained: Array, is_ground: bool, rule: SharedRule) -> Array:
    """The probability of being in any class at all."""
    slope = rule.known_sharpness[is_ground] / 2
    return 0.5 + 0.5 * np.tanh((explained - rule.least_known) * slope)


def _subsamples(pieces: Sequence[Candidates]) -> list[Subsample]:
    subsamples = []
    for number, piece in enumerate(pieces):
        if len(piece.counts):
            step = len(piece.counts) // _SUBSAMPLED_VOXELS + 1
            subsamples.append(Subsample(number % 2 == 1, step, piece.descriptors[:, ::step].copy()))
    return subsamples


def _softmax(scores: Candidates, is_ground: bool, rule: SharedRule) -> _Decided:
    """Turn the scores into probabilities, in place."""
    values = scores.values
    rows = np.zeros(values.shape[1], np.uint16)
    highest = np.full(len(rows), -np.inf, np.float32)
    _subtract_highest(values, np.float32(rule.sharpness[is_ground]), highest, rows)
    best = np.empty_like(rows)
    _pick(np.broadcast_to(scores.classes, values.shape), rows, best)
    np.exp(values, out=values)
    confidence = known_probability(scores.explained, is_ground, rule) / values.sum(axis=0)
    values *= confidence
    return _Decided(best, confidence, scores.explained >= rule.least_known)


@kernel
def _subtract_highest(scores: Array, factor: float, highest: Array, rows: Array) -> None:
    """Scale the scores, and make each column's highest 0. `rows` become the places of those."""
    for k in range(len(scores)):
        for i in range(len(rows)):
            score = scores[k, i] = factor * scores[k, i]
            rows[i] = k if score > highest[i] else rows[i]
            highest[i] = max(highest[i], score)
    for k in range(len(scores)):
        for i in range(len(rows)):
            scores[k, i] -= highest[i]


@kernel
def _pick(classes: Array, rows: Array, picked: Array) -> None:
    for i, row in enumerate(rows):
        picked[i] = classes[row, i]


@kernel
def _add_wanted(classes: Array, values: Array, is_wanted: Array, total: Array) -> None:
    step = classes.shape[1] > 1  # One column may stand for all.
    for k in range(len(values)):
        for i in range(len(total)):
            total[i] += values[k, i] * is_wanted[classes[k, np.uint64(i * step)]]


@kernel
def _add_rows(
    classes: Array, values: Array, voxels: Array, places: Array, weights: Array, sums: Array
) -> None:
    """Add the candidates of those `voxels` that are in this piece, each at its class's place."""
    step = classes.shape[1] > 1
    for i in range(len(sums)):
        for member in range(len(voxels)):
            voxel = voxels[member, i]
            if 0 <= voxel < values.shape[1]:
                for k in range(len(values)):
                    number = classes[k, np.uint64(voxel * step)]
                    sums[i, places[number]] += values[k, voxel] * weights[number]
