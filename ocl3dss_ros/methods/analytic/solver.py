"""From the samples of one layer to its weights: a classifier, and a detector for each class."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...core.scan import Array
from ...features.extractor import COLOUR, INTENSITY, FeatureRows
from ..specification import DecisionRuleV2
from .linear_algebra import ridge
from .overruling import Overruled
from .projection import Projection
from .regression import WHOLE, Regression, TrainingSet
from .samples import Lesson, Samples
from .taught import Taught
from .units import SCALE, RandomLayer, Units
from .weighing import evidence, is_from_clicks, mean_evidence, weighed_lessons

_DETECTOR_UNITS, _DETECTOR_SAMPLES = 160, 1024
_MOST_GAIN = 2  # Or clicks that others contradict would spread their class everywhere.


class LayerWeights(NamedTuple):
    """All that scores one layer of a cloud with certain channels. Weights have a column a class."""

    projection: Projection
    classifier: Array
    detectors: Array  # They read only the first units.
    own_scores: Array  # This layer's part of each class's mean score on its own samples.


class LayerSolver:
    """It keeps what it worked out the last time, and works only on the classes that changed."""

    def __init__(self, layer: RandomLayer, is_ground: bool, rows: FeatureRows) -> None:
        self.layer, self._is_ground, self._rows = layer, is_ground, rows
        self._channels, self._regression = 0, Regression(layer.units(0))
        self._detectors: dict[int, tuple[Taught, dict[int, Array]]] = {}

    @property
    def nbytes(self) -> int:
        return self._regression.nbytes

    def solve(
        self, taught: Mapping[int, Taught], left_out: Overruled, rule: DecisionRuleV2
    ) -> dict[int, LayerWeights]:
        """For each set of the channels that were learned."""
        channels = 0
        for each in taught.values():
            for lesson in each.lessons:
                channels |= int(np.bitwise_or.reduce(lesson.own.channels))
        if channels != self._channels:
            self._regression, self._detectors = Regression(self.layer.units(channels)), {}
            self._channels = channels
        units = self._regression.units
        self._regression.follow(self._training_set(taught, left_out, rule))
        few = units.take(np.arange(min(len(units.channels), _DETECTOR_UNITS)))
        subsets = [subset for subset in range(channels + 1) if subset & channels == subset]
        self._update_detectors(taught, few, subsets, rule)
        penalty = rule.least_penalty + rule.added_penalty / mean_evidence(taught, rule)
        solved = {}
        for subset in subsets:
            places, first = units.reading(subset), few.reading(subset)
            choosing, own_scores = self._regression.solve([*taught], places, penalty)
            knowing = np.stack([own[subset][first] for _, own in self._detectors.values()], axis=1)
            both = choosing.astype(np.float32), knowing.astype(np.float32)
            solved[subset] = LayerWeights(units.take(places).projection, *both, own_scores)
        return solved

    def _training_set(
        self, taught: Mapping[int, Taught], left_out: Overruled, rule: DecisionRuleV2
    ) -> TrainingSet:
        """A class's samples weigh the same together, however many scans they came from."""
        parts, weights, labels, backgrounds = [], [], [], []
        for class_id, each in taught.items():
            for (own, background), weight in weighed_lessons(each, rule):
                kept = own.take(np.flatnonzero(~left_out[id(own)])) if id(own) in left_out else own
                parts.append(here := self._of_this_layer(kept))
                weights.append(np.full(here.size, round(WHOLE * weight / own.size)))
                labels.append(np.full(here.size, class_id, np.uint16))
                backgrounds.append(background)
        samples, of_class = Samples.joined(parts), np.concatenate(labels)
        if (samples.channels != self._channels).any():
            others = self._of_this_layer(Samples.joined(backgrounds))
            for channel, rows in ((INTENSITY, self._rows.intensity), (COLOUR, self._rows.colour)):
                _lend(samples, of_class, Samples.joined([samples, others]), channel, rows)
        return TrainingSet(samples.values, samples.ranks, np.concatenate(weights), of_class)

    def _update_detectors(
        self, taught: Mapping[int, Taught], units: Units, subsets: list[int], rule: DecisionRuleV2
    ) -> None:
        kept, self._detectors = self._detectors, {}
        for class_id, each in taught.items():
            lessons = weighed_lessons(each, rule)
            if not any(lesson.background.size for lesson, _ in lessons):
                # An object that was cut out of its cloud: all that the others saw stands in.
                others = [t for number, t in taught.items() if number != class_id]
                seen = [part for other in others for lesson in other.lessons for part in lesson]
                rest = Samples.lowest([lessons[0][0].background, *seen], _DETECTOR_SAMPLES)
                lessons = [(Lesson(lesson.own, rest), weight) for lesson, weight in lessons]
            elif class_id in kept and kept[class_id][0] is each:
                self._detectors[class_id] = kept[class_id]
                continue
            penalty = rule.detector_penalty[0] + rule.detector_penalty[1] / evidence(each, rule)
            weights = self._detector(lessons, units, subsets, rule.background_weight, penalty)
            self._detectors[class_id] = each, weights

    def _detector(
        self,
        lessons: list[tuple[Lesson, float]],
        units: Units,
        subsets: list[int],
        background_weight: float,
        penalty: float,
    ) -> dict[int, Array]:
        """Weights that score 1 on a class and 0 on its own background."""
        size, shared = len(units.channels), self._channels
        gram, target = np.zeros((size, size)), np.zeros(size)
        for lesson, weight in lessons:
            own, background = (samples.part(0, _DETECTOR_SAMPLES) for samples in lesson)
            # Few labels leave most of a class in its own background, which then must not weigh.
            variety = len(np.unique(own.values.view(f"V{own.values.shape[1]}"))) / _DETECTOR_SAMPLES
            against = weight * background_weight * variety**1.5
            for is_own, (samples, total) in enumerate([(background, against), (own, weight)]):
                outputs = units.outputs(self._of_this_layer(samples).values)
                each = total / max(samples.size, 1)
                gram += each * (outputs @ outputs.T).astype(np.float64)
                target += is_own * each * outputs.sum(axis=1, dtype=np.float64)
            shared &= int(np.bitwise_and.reduce(lesson.own.channels))
        weights = {}
        for subset in subsets:
            places, weights[subset] = units.reading(subset & shared), np.zeros(len(gram))
            weights[subset][places] = ridge(
                gram[np.ix_(places, places)], target[places], penalty * len(places) * SCALE**2
            )
        return weights

    def _of_this_layer(self, samples: Samples) -> Samples:
        return samples.take(np.flatnonzero(samples.on_ground == self._is_ground))


def levelled(
    layers: Sequence[Mapping[int, LayerWeights]], taught: Mapping[int, Taught], rule: DecisionRuleV2
) -> list[dict[int, LayerWeights]]:
    """Scale each class towards the same score on its own samples, so that a varied one is heard.

    One from clicks goes all the way, or the clicks that were most alike would give the strongest.
    """
    powers = np.array([1 if is_from_clicks(each) else 0.5 for each in taught.values()])

    def scaled(weights: LayerWeights, subset: int) -> LayerWeights:
        own = sum(layer[subset].own_scores for layer in layers)
        own = np.maximum(own, 1e-6)  # Clicks may have overruled all of a class.
        factors = (np.minimum(rule.own_score / own, _MOST_GAIN) ** powers).astype(np.float32)
        return weights._replace(classifier=weights.classifier * factors)

    return [{subset: scaled(own, subset) for subset, own in layer.items()} for layer in layers]


def cautious(rule: DecisionRuleV2, taught: Mapping[int, Taught]) -> DecisionRuleV2:
    """The rule that trusts the scores less while little was taught."""
    factor = min(1 + rule.added_caution / mean_evidence(taught, rule), rule.most_caution)
    weights, least = [factor * weight for weight in rule.prior_weight], factor * rule.least_known
    return rule.model_copy(update={"prior_weight": weights, "least_known": least})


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
