"""From the samples of one layer to its weights: a classifier, and a detector for each class."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...core.scan import Array
from ...features.extractor import COLOUR, INTENSITY, FeatureRows
from ..specification import DecisionRuleV2
from .linear_algebra import ridge
from .memory import Taught
from .projection import Projection
from .regression import WHOLE, Regression, TrainingSet
from .samples import Lesson, Samples
from .units import SCALE, RandomLayer, Units

_DETECTOR_UNITS, _DETECTOR_SAMPLES = 256, 1024


class LayerWeights(NamedTuple):
    """All that scores one layer of a cloud with certain channels. Weights have a column a class."""

    projection: Projection
    classifier: Array
    detectors: Array  # They read only the first units.


class LayerSolver:
    """It keeps what it worked out the last time, and works only on the classes that changed."""

    def __init__(self, layer: RandomLayer, is_ground: bool, rows: FeatureRows) -> None:
        self.layer, self._is_ground, self._rows = layer, is_ground, rows
        self._channels, self._regression = 0, Regression(layer.units(0))
        self._detectors: dict[int, tuple[Taught, dict[int, Array]]] = {}

    @property
    def nbytes(self) -> int:
        return self._regression.nbytes

    def solve(self, taught: Mapping[int, Taught], rule: DecisionRuleV2) -> dict[int, LayerWeights]:
        """For each set of the channels that were learned."""
        channels = 0
        for each in taught.values():
            for lesson, _ in _lessons(each, rule):
                channels |= int(np.bitwise_or.reduce(lesson.own.channels))
        if channels != self._channels:
            self._regression, self._detectors = Regression(self.layer.units(channels)), {}
            self._channels = channels
        units = self._regression.units
        self._regression.follow(self._training_set(taught, rule))
        few = units.take(np.arange(min(len(units.channels), _DETECTOR_UNITS)))
        subsets = [subset for subset in range(channels + 1) if subset & channels == subset]
        kept = {n: both for n, both in self._detectors.items() if both[0] is taught.get(n)}
        self._detectors = {
            n: kept.get(n) or (each, self._detector(each, few, subsets, rule))
            for n, each in taught.items()
        }
        evidence = sum(_evidence(each, rule) for each in taught.values()) / len(taught)
        penalty = rule.least_penalty + rule.added_penalty / evidence
        solved = {}
        for subset in subsets:
            places, first = units.reading(subset), few.reading(subset)
            choosing = self._regression.solve([*taught], places, penalty)
            knowing = np.stack([own[subset][first] for _, own in self._detectors.values()], axis=1)
            both = choosing.astype(np.float32), knowing.astype(np.float32)
            solved[subset] = LayerWeights(units.take(places).projection, *both)
        return solved

    def _training_set(self, taught: Mapping[int, Taught], rule: DecisionRuleV2) -> TrainingSet:
        """A class's samples weigh the same together, however many scans they came from."""
        parts, weights, labels, backgrounds = [], [], [], []
        for class_id, each in taught.items():
            for (own, background), weight in _lessons(each, rule):
                parts.append(here := self._of_this_layer(own))
                weights.append(np.full(here.size, round(WHOLE * weight / own.size)))
                labels.append(np.full(here.size, class_id, np.uint16))
                backgrounds.append(background)
        samples, of_class = Samples.joined(parts), np.concatenate(labels)
        if (samples.channels != self._channels).any():
            others = self._of_this_layer(Samples.joined(backgrounds))
            for channel, rows in ((INTENSITY, self._rows.intensity), (COLOUR, self._rows.colour)):
                _lend(samples, of_class, Samples.joined([samples, others]), channel, rows)
        return TrainingSet(samples.values, samples.ranks, np.concatenate(weights), of_class)

    def _detector(
        self, taught: Taught, units: Units, subsets: Sequence[int], rule: DecisionRuleV2
    ) -> dict[int, Array]:
        """Weights that score 1 on a class and 0 on its own background. No other class has a say."""
        size, shared = len(units.channels), self._channels
        gram, target = np.zeros((size, size)), np.zeros(size)
        for (own, background), weight in _lessons(taught, rule):
            against = weight * rule.background_weight
            for is_own, (samples, total) in enumerate([(background, against), (own, weight)]):
                samples = samples.part(0, _DETECTOR_SAMPLES)
                outputs = units.outputs(self._of_this_layer(samples).values)
                each = total / max(samples.size, 1)
                gram += each * (outputs @ outputs.T).astype(np.float64)
                target += is_own * each * outputs.sum(axis=1, dtype=np.float64)
            shared &= int(np.bitwise_and.reduce(own.channels))
        penalty = rule.detector_penalty[0] + rule.detector_penalty[1] / _evidence(taught, rule)
        weights = {}
        for subset in subsets:
            places, weights[subset] = units.reading(subset & shared), np.zeros(len(gram))
            weights[subset][places] = ridge(
                gram[np.ix_(places, places)], target[places], penalty * len(places) * SCALE**2
            )
        return weights

    def _of_this_layer(self, samples: Samples) -> Samples:
        return samples.take(np.flatnonzero(samples.on_ground == self._is_ground))


def _evidence(taught: Taught, rule: DecisionRuleV2) -> float:
    """How much a class was taught, in clicks."""
    return taught.click_count + rule.clicks_a_scan * taught.scan_count


def _lessons(taught: Taught, rule: DecisionRuleV2) -> list[tuple[Lesson, float]]:
    """A class's lessons, with their weights. A few clicks weigh as much as all of its scans."""
    scans, clicks, count = taught
    share = min(count / rule.overruling_clicks, 1) if scans else 1
    return [(lesson, weight) for lesson, weight in ((scans, 1.0), (clicks, share)) if lesson]


def _lend(samples: Samples, labels: Array, pool: Samples, channel: int, rows: range) -> None:
    """Fill in a channel from random samples that have it: of the same class, or else of any.

    Zeros would mark the class, which a cloud with that channel could then never match.
    """
    has, lenders = samples.channels & channel != 0, np.flatnonzero(pool.channels & channel)
    for class_id in np.unique(labels[~has]) if len(lenders) else ():
        kin = np.flatnonzero(has & (labels == class_id))
        source, places = (samples, kin) if len(kin) else (pool, lenders)
        # Paired by the random parts of their ranks, so that a new sample changes few pairs.
        dice = source.ranks[places] % 1
        order, lacking = dice.argsort(), np.flatnonzero(~has & (labels == class_id))
        chosen = places[order[dice[order].searchsorted(samples.ranks[lacking] % 1) - 1]]
        samples.values[lacking, rows.start : rows.stop] = source.values[
            chosen, rows.start : rows.stop
        ]
