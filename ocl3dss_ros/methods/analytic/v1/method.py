"""Class-balanced ridge regression on fixed features, solved from running sums.

Sums do not depend on order, so nothing is forgotten.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from zlib import crc32

import numpy as np

from ....core.probabilities import VoxelProbabilities
from ....core.scan import OTHER, Array, Prediction, Scan
from ....errors import InputError
from ....features.extractor import COLOUR, Extractor, LayerFeatures, channels_of
from ....native.threads import each
from ....settings import Settings, thread_count
from ....settings.presets import FEATURES
from ...method import MAX_FREE_HEIGHT, Example, ObstaclePriors, State, relabelled, without_evidence
from ...specification import DecisionRule, Specification
from ..projection import Projection
from .samples import CLICK, SCAN, SampledScan, sample_scan
from .statistics import Statistics, draw_projection


class AnalyticV1:
    """Version 1. It keeps clicks apart from what scans taught, so each can be undone."""

    def __init__(self, settings: Settings, specification: Specification) -> None:
        self._settings = settings
        self._threads = thread_count(settings)
        self._rule = specification.decision
        self._extractor = specification.make_extractor(settings.voxel_size)
        size = settings.features or FEATURES
        projections = [
            draw_projection(settings.seed, is_ground, self._extractor.rows(is_ground), size)
            for is_ground in (False, True)
        ]
        self._scans = Statistics(projections, self._threads)
        self._clicks: list[SampledScan] = []

    def start_task(self, classes: Mapping[int, str]) -> None:
        """A class needs no room until its first label."""

    def update(self, batch: Sequence[Example]) -> None:
        for example in batch:
            if (example.labels < OTHER).any():
                sampled = sample_scan(example, SCAN, self._extractor, self._settings, *example.key)
                self._scans.add([sampled])

    def teach(self, example: Example) -> None:
        """Learn a click: a few points of one class."""
        points = np.flatnonzero(example.labels < OTHER)
        count = len(np.unique(example.labels[points]))
        if count != 1:
            raise InputError(f"a click must label points of one class, not of {count}")
        # Keyed by what was clicked, not when, so that the order of clicks does not matter.
        key = crc32(points.astype("<i8").tobytes())
        self._clicks.append(sample_scan(example, CLICK, self._extractor, self._settings, key))

    def click(self, index: int) -> SampledScan:
        return self._clicks[index]

    def redo(self, index: int, click: SampledScan, class_id: int) -> None:
        layers = [each._replace(labels=relabelled(each.labels, class_id)) for each in click.layers]
        self._clicks.insert(index, click._replace(layers=layers, classes=(class_id,)))

    def undo(self, index: int) -> None:
        del self._clicks[index]

    def forget(self, class_id: int) -> None:
        """Drop a class's clicks. What scans taught of it stays, as examples of the unknown."""
        self._clicks = [click for click in self._clicks if class_id not in click.classes]
        self._scans.forget(class_id)

    def snapshot(self) -> "RidgePredictor":
        statistics = self._scans
        if self._clicks:
            # However many scans taught a class, a few clicks must be able to overrule them. As
            # clicks mount up the scans keep a share, or all that they taught would fade.
            statistics = statistics.capped(max(1, len(self._clicks) / self._rule.clicks_to_scans))
            # Even rounding must not depend on their order.
            statistics.add(sorted(self._clicks, key=SampledScan.content))
        return RidgePredictor(
            self._extractor,
            self._rule,
            self._threads,
            statistics.evidence,
            statistics.projections,
            statistics.ids,
            statistics.solve(self._rule),
            ObstaclePriors(dict.fromkeys(statistics.raised_classes(), MAX_FREE_HEIGHT)),
        )

    def state(self) -> State:
        return {"scans": self._scans.state(), "clicks": [click.state() for click in self._clicks]}

    def restore(self, state: State) -> None:
        self._scans.restore(state["scans"])
        self._clicks = [SampledScan.restored(click) for click in state["clicks"]]

    def memory_bytes(self) -> int:
        arrays = [array for click in self._clicks for layer in click.layers for array in layer]
        return sum(kept.nbytes for kept in [*arrays, *self._scans.sums])


@dataclass(frozen=True, eq=False)
class RidgePredictor:
    """Version 1's solved weights, frozen."""

    extractor: Extractor
    rule: DecisionRule
    threads: int
    evidence: int
    projections: Sequence[Projection]
    ids: Sequence[int]
    weights: Mapping[int, Sequence[Array]]  # By the channels that they read, and then by layer.
    obstacle_priors: ObstaclePriors

    def __call__(self, scan: Scan, among: Sequence[int]) -> Prediction:
        ids = [class_id for class_id in among if class_id in self.ids]
        if not ids:
            return without_evidence(scan, among)
        present = channels_of(scan)
        channels = max(known for known in self.weights if known & present == known)
        columns = [self.ids.index(class_id) for class_id in ids]
        voxels = self.extractor(scan, channels)
        coloured = bool(channels & COLOUR)

        def decide_layer(is_ground: bool) -> tuple[Array, ...]:
            layer = voxels.layer(is_ground)
            head = self.weights[channels][is_ground][:, columns]
            projection = self.projections[is_ground]
            scores = projection.scores(layer.values, [head], self.threads, coloured).T.copy()
            return layer.members, *_decide(scores, layer, is_ground, self.evidence, self.rule)

        layers = [is_ground for is_ground in (False, True) if is_ground in voxels.on_ground]
        decided = each(decide_layer, layers, self.threads)
        members, best, odds, is_known = map(np.hstack, zip(*decided, strict=True))
        column_of_voxel = np.empty_like(members)
        column_of_voxel[members] = np.arange(len(members))
        of_point = column_of_voxel.take(voxels.of_point)
        return Prediction(
            np.array(ids, np.uint16).take(best).take(of_point),
            odds.max(axis=0).take(of_point),
            VoxelProbabilities(odds, ids, of_point),
            (~is_known).take(of_point),
        )


def _decide(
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
