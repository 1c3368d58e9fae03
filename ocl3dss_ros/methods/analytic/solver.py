"""From the samples of one layer to its weights: a classifier, and a detector for each class."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...core.scan import Array
from ...core.seeds import keyed_rng
from ...features.extractor import COLOUR, INTENSITY, FeatureRows
from ...native.kernels import kernel
from ..specification import DecisionRuleV2
from .linear_algebra import ridge
from .projection import HIGHEST_OUTPUT, SCALE, Projection, RandomLayer, Units
from .samples import ClassSamples, Samples, Taught
from .weighing import Overruled, evidence, mean_evidence, weighted_sources

UNIT_WEIGHT = 1 << 22  # The whole number that stands for a weight of 1.
_SAMPLES_AT_ONCE = (1 << 24) // HIGHEST_OUTPUT**2  # float32 holds their sums exactly.
_DETECTOR_UNITS = 160
_DETECTOR_SAMPLES = 1024
_MAX_GAIN = 2  # Or clicks that others contradict would spread their class everywhere.


class TrainingSet(NamedTuple):
    """One layer's samples, with whole numbers for weights."""

    values: Array
    ranks: Array
    weights: Array
    labels: Array

    def hashes(self) -> Array:
        """A hash of each sample, without its weight."""
        factors = keyed_rng(0, "hash").integers(0, 1 << 63, self.values.shape[1] + 1, np.uint64)
        hashes = self.ranks.view(np.uint64) + self.labels.astype(np.uint64) * factors[-1]
        _add_hashes(self.values, factors, hashes)
        return hashes


class Regression:
    """Ridge regression onto one-hot classes, whose sums follow the samples as those come and go.

    The sums are of whole numbers, so they are exact, and do not depend on what came before. A
    change then costs only the samples that it adds, removes or weighs anew.
    """

    def __init__(self, units: Units) -> None:
        self.units = units
        self._gram = np.zeros((len(units.channels),) * 2)  # Only the lower triangle is kept up.
        self._totals: dict[int, Array] = {}  # The weighted sum of each class's outputs.
        self._samples: TrainingSet | None = None

    @property
    def nbytes(self) -> int:
        return sum(a.nbytes for a in (self._gram, *self._totals.values(), *(self._samples or ())))

    def update(self, samples: TrainingSet) -> None:
        """Make the sums those of these samples."""
        both = samples
        if self._samples:
            leaving = self._samples._replace(weights=-self._samples.weights)
            both = TrainingSet(*map(np.concatenate, zip(samples, leaving, strict=True)))
        _, first, inverse = np.unique(both.hashes(), return_index=True, return_inverse=True)
        changes = np.bincount(inverse, both.weights)
        for change in np.unique(changes[changes != 0]):
            changed = first[changes == change]
            for start in range(0, len(changed), _SAMPLES_AT_ONCE):
                part = changed[start : start + _SAMPLES_AT_ONCE]
                self._add(both.values.take(part, axis=0), both.labels[part], change)
        self._totals = {class_id: total for class_id, total in self._totals.items() if total.any()}
        self._samples = samples

    def solve(self, ids: list[int], used: Array, penalty: float) -> tuple[Array, Array]:
        """The weights of the `used` units, with a column a class, and each class's own score."""
        zeros = np.zeros(len(self._gram))
        targets = np.stack([self._totals.get(class_id, zeros)[used] for class_id in ids], axis=1)
        gram = self._gram.take(used, axis=0)
        gram = gram if len(used) == len(zeros) else gram.take(used, axis=1)
        weights = ridge(gram, targets, penalty * len(used) * len(ids) * UNIT_WEIGHT * SCALE**2)
        return weights, (weights * targets).sum(axis=0) / UNIT_WEIGHT

    def _add(self, values: Array, labels: Array, weight: float) -> None:
        outputs = self.units.outputs(values)
        _add_lower(outputs @ outputs.T, weight, self._gram)
        ids = np.unique(labels)
        totals = (labels == ids[:, None]).astype(np.float32) @ outputs.T
        for class_id, total in zip(ids.tolist(), totals.astype(np.float64), strict=True):
            self._totals[class_id] = self._totals.get(class_id, 0) + weight * total


class LayerWeights(NamedTuple):
    """All that scores one layer of a cloud with certain channels. Weights have a column a class."""

    projection: Projection
    classifier: Array
    detectors: Array  # They read only the first units.
    own_scores: Array  # This layer's part of each class's mean score on its own samples.


class LayerSolver:
    """Solves one layer. It keeps its last results, and works only on the classes that changed."""

    def __init__(self, layer: RandomLayer, is_ground: bool, rows: FeatureRows) -> None:
        self.layer = layer
        self.regression = Regression(layer.units(0))
        self._is_ground = is_ground
        self._rows = rows
        self._channels = 0
        self._detectors: dict[int, tuple[Taught, dict[int, Array]]] = {}

    def solve(
        self, taught: Mapping[int, Taught], left_out: Overruled, rule: DecisionRuleV2
    ) -> dict[int, LayerWeights]:
        """The weights for each subset of the channels that were learned."""
        channels = int(np.bitwise_or.reduce([c for each in taught.values() for c in each.channels]))
        if channels != self._channels:
            self.regression = Regression(self.layer.units(channels))
            self._detectors = {}
            self._channels = channels
        self.regression.update(self._training_set(taught, left_out, rule))
        units = self.regression.units
        first_units = units.take(np.arange(min(len(units.channels), _DETECTOR_UNITS)))
        self._update_detectors(taught, first_units, rule)
        penalty = rule.least_penalty + rule.added_penalty / mean_evidence(taught, rule)
        solved = {}
        for subset in _subsets(channels):
            used = units.reading(subset)
            classifier, own_scores = self.regression.solve([*taught], used, penalty)
            detectors = np.stack([each[subset] for _, each in self._detectors.values()], axis=1)
            detectors = detectors[first_units.reading(subset)].astype(np.float32)
            solved[subset] = LayerWeights(
                units.take(used).projection, classifier.astype(np.float32), detectors, own_scores
            )
        return solved

    def _training_set(
        self, taught: Mapping[int, Taught], left_out: Overruled, rule: DecisionRuleV2
    ) -> TrainingSet:
        """The layer's samples. A class's weigh the same together, however many scans gave them."""
        parts = []
        weights = []
        labels = []
        backgrounds = []
        for class_id, each in taught.items():
            for (positives, background), weight in weighted_sources(each, rule):
                is_kept = positives.on_ground == self._is_ground
                if id(positives) in left_out:
                    is_kept &= ~left_out[id(positives)]
                kept = positives.take(np.flatnonzero(is_kept))
                parts.append(kept)
                weights.append(np.full(kept.size, round(UNIT_WEIGHT * weight / positives.size)))
                labels.append(np.full(kept.size, class_id, np.uint16))
                backgrounds.append(background)
        samples = Samples.joined(parts)
        class_ids = np.concatenate(labels)
        if (samples.channels != self._channels).any():
            others = Samples.joined(backgrounds).in_layer(self._is_ground)
            for channel, rows in ((INTENSITY, self._rows.intensity), (COLOUR, self._rows.colour)):
                _impute(samples, class_ids, Samples.joined([samples, others]), channel, rows)
        return TrainingSet(samples.values, samples.ranks, np.concatenate(weights), class_ids)

    def _update_detectors(
        self, taught: Mapping[int, Taught], units: Units, rule: DecisionRuleV2
    ) -> None:
        previous = self._detectors
        self._detectors = {}
        for class_id, each in taught.items():
            sources = weighted_sources(each, rule)
            if not any(source.background.size for source, _ in sources):
                # An object that was cut out of its cloud: all that the others saw stands in.
                others = [other for number, other in taught.items() if number != class_id]
                seen = [part for other in others for source in other.sources for part in source]
                rest = Samples.lowest([sources[0][0].background, *seen], _DETECTOR_SAMPLES)
                sources = [(source._replace(background=rest), weight) for source, weight in sources]
            elif class_id in previous and previous[class_id][0] is each:
                self._detectors[class_id] = previous[class_id]
                continue
            penalty = rule.detector_penalty[0] + rule.detector_penalty[1] / evidence(each, rule)
            self._detectors[class_id] = each, self._detector(sources, units, penalty, rule)

    def _detector(
        self,
        sources: list[tuple[ClassSamples, float]],
        units: Units,
        penalty: float,
        rule: DecisionRuleV2,
    ) -> dict[int, Array]:
        """By subset of the channels, weights that score 1 on a class and 0 on its background."""
        target = np.zeros(len(units.channels))
        gram = np.zeros((len(target), len(target)))
        shared_channels = self._channels
        for source, weight in sources:
            positives, background = (samples.part(0, _DETECTOR_SAMPLES) for samples in source)
            # Few labels leave most of a class in its own background, which then must not weigh.
            distinct = len(np.unique(positives.values.view(f"V{positives.values.shape[1]}")))
            against = weight * rule.background_weight * (distinct / _DETECTOR_SAMPLES) ** 1.5
            for samples, total_weight, score in ((background, against, 0), (positives, weight, 1)):
                outputs = units.outputs(samples.in_layer(self._is_ground).values)
                sample_weight = total_weight / max(samples.size, 1)
                gram += sample_weight * (outputs @ outputs.T).astype(np.float64)
                target += score * sample_weight * outputs.sum(axis=1, dtype=np.float64)
            shared_channels &= int(np.bitwise_and.reduce(source.positives.channels))
        weights = {subset: np.zeros(len(target)) for subset in _subsets(self._channels)}
        for subset, solved in weights.items():
            used = units.reading(subset & shared_channels)
            scaled_penalty = penalty * len(used) * SCALE**2
            solved[used] = ridge(gram[np.ix_(used, used)], target[used], scaled_penalty)
        return weights


def calibrated(
    layers: Sequence[Mapping[int, LayerWeights]], taught: Mapping[int, Taught], rule: DecisionRuleV2
) -> list[dict[int, LayerWeights]]:
    """Scale each class towards the same score on its own samples, so that a varied one can win.

    One from clicks goes all the way, or the clicks that were most alike would give the strongest.
    """
    powers = np.array([1 if each.has_only_clicks else 0.5 for each in taught.values()])

    def scaled(weights: LayerWeights, subset: int) -> LayerWeights:
        own = sum(layer[subset].own_scores for layer in layers)
        own = np.maximum(own, 1e-6)  # Clicks may have overruled all of a class.
        factors = (np.minimum(rule.own_score / own, _MAX_GAIN) ** powers).astype(np.float32)
        return weights._replace(classifier=weights.classifier * factors)

    return [{subset: scaled(each, subset) for subset, each in layer.items()} for layer in layers]


def cautious(rule: DecisionRuleV2, taught: Mapping[int, Taught]) -> DecisionRuleV2:
    """The rule that trusts the scores less while little was taught."""
    factor = min(1 + rule.added_caution / mean_evidence(taught, rule), rule.most_caution)
    prior_weight = [factor * weight for weight in rule.prior_weight]
    least_known = factor * rule.least_known
    return rule.model_copy(update={"prior_weight": prior_weight, "least_known": least_known})


def _subsets(channels: int) -> list[int]:
    return [subset for subset in range(channels + 1) if subset & channels == subset]


def _impute(samples: Samples, labels: Array, pool: Samples, channel: int, rows: range) -> None:
    """Fill in a channel from random samples that have it: of the same class, or else of any.

    Zeros would mark the class, which a cloud with that channel could then never match.
    """
    has_channel = samples.channels & channel != 0
    in_pool = np.flatnonzero(pool.channels & channel)
    if not len(in_pool):
        return
    columns = slice(rows.start, rows.stop)
    for class_id in np.unique(labels[~has_channel]):
        lacking = np.flatnonzero(~has_channel & (labels == class_id))
        in_class = np.flatnonzero(has_channel & (labels == class_id))
        source, donors = (samples, in_class) if len(in_class) else (pool, in_pool)
        # Paired by the random parts of their ranks, so that a new sample changes few pairs.
        fractions = source.ranks[donors] % 1
        order = fractions.argsort()
        chosen = donors[order[fractions[order].searchsorted(samples.ranks[lacking] % 1) - 1]]
        samples.values[lacking, columns] = source.values[chosen, columns]


@kernel
def _add_lower(matrix: Array, weight: float, sums: Array) -> None:
    for i in range(len(matrix)):
        for j in range(i + 1):
            sums[i, j] += weight * matrix[i, j]


@kernel
def _add_hashes(values: Array, factors: Array, hashes: Array) -> None:
    for i in range(len(values)):
        total = hashes[i]
        for k in range(values.shape[1]):
            total += np.uint64(np.uint8(values[i, k])) * factors[k]
        hashes[i] = total
