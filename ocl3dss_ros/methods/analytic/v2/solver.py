"""One ridge regression for all classes, and the scores that it gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ....core.scan import Array
from ....features.extractor import LayerFeatures, TiledExtractor
from ...specification import DecisionRuleV2
from ..candidates import Candidates
from ..channels import impute, learned_channels, subsets
from ..detectors import DETECTOR_UNITS, solve_detector, with_background
from ..linear_algebra import in_parallel, ridge
from ..priors import class_priors
from ..projection import HIGHEST_OUTPUT, SCALE, Projection, RandomLayer, Units
from ..samples import Samples, Taught
from .weighing import Overruled, evidence, overruled, weighted_sources

_UNIT_WEIGHT = 1 << 22  # The whole number that stands for a weight of 1.
_SAMPLES_AT_ONCE = (1 << 24) // HIGHEST_OUTPUT**2  # float32 holds their sums exactly.
_MAX_GAIN = 2  # Or clicks that others contradict would spread their class everywhere.
_VOTER_STRIDE = 4


class _Weights(NamedTuple):
    """All that scores one layer of a cloud with certain channels. Weights have a column a class."""

    projection: Projection
    classifier: Array
    detectors: Array
    own_scores: Array  # This layer's part of each class's mean score on its own samples.


@dataclass(frozen=True, eq=False)
class SolutionV2:
    """The solved weights."""

    rule: DecisionRuleV2
    threads: int
    layers: Sequence[Mapping[int, _Weights]]  # Raised and ground, by the channels that they read.
    powers: Array  # How far each class is scaled towards the same score on its own samples.

    def channels(self, columns: Sequence[int]) -> int:
        return max(self.layers[0])

    def score(
        self, layer: LayerFeatures, is_ground: bool, channels: int, columns: Sequence[int]
    ) -> Candidates:
        rule = self.rule
        own = np.maximum(sum(each[channels].own_scores for each in self.layers), 1e-6)
        factors = (np.minimum(rule.own_score / own, _MAX_GAIN) ** self.powers).astype(np.float32)
        weights = self.layers[is_ground][channels]
        heads = [(weights.classifier * factors)[:, columns], weights.detectors[:, columns]]
        classes, detected = np.split(
            weights.projection.scores(layer.values, heads, self.threads), 2
        )
        explained = np.maximum(detected - rule.detector_noise, 0).sum(axis=0)
        scores = np.vstack([classes, explained])
        smoothed = layer.smooth(scores.T, rule.segment_share, rule.window_share)
        np.maximum(smoothed, scores - rule.context_limit, out=smoothed)
        rows = np.arange(len(columns), dtype=np.uint16)[:, None]
        return Candidates(rows, smoothed[:-1], smoothed[-1], layer.counts, layer.values)

    def adapt(
        self, pieces: Sequence[Candidates], is_ground: bool, channels: int, columns: Sequence[int]
    ) -> None:
        voters = np.hstack([piece.values[:, ::_VOTER_STRIDE] for piece in pieces])
        counts = np.concatenate([piece.counts[::_VOTER_STRIDE] for piece in pieces])
        priors = class_priors(voters, counts, self.rule.prior_weight[is_ground], self.rule)
        for piece in pieces:
            np.add(piece.values, priors[:, None], out=piece.values)


@dataclass(frozen=True)
class SolverV2:
    """Solves from all samples anew each time."""

    layers: Sequence[RandomLayer]
    extractor: TiledExtractor
    rule: DecisionRuleV2
    threads: int
    nbytes = 0

    def solve(self, taught: Mapping[int, Taught]) -> SolutionV2:
        rule = self.rule
        mean_evidence = sum(evidence(each, rule) for each in taught.values()) / max(len(taught), 1)
        penalty = rule.least_penalty + rule.added_penalty / (mean_evidence or 1)
        left_out = overruled(taught, self.extractor, rule)
        layers = in_parallel(
            lambda is_ground: self._solve_layer(taught, left_out, is_ground, penalty),
            (False, True) if taught else (),
            self.threads,
        )
        caution = min(1 + rule.added_caution / (mean_evidence or 1), rule.most_caution)
        changes = {
            "prior_weight": [caution * weight for weight in rule.prior_weight],
            "least_known": caution * rule.least_known,
        }
        powers = np.array([1 if each.has_only_clicks else 0.5 for each in taught.values()])
        return SolutionV2(rule.model_copy(update=changes), self.threads, layers, powers)

    def _solve_layer(
        self, taught: Mapping[int, Taught], left_out: Overruled, is_ground: bool, penalty: float
    ) -> dict[int, _Weights]:
        channels = learned_channels(taught.values())
        units = self.layers[is_ground].units(channels)
        gram, totals = self._sums(taught, left_out, is_ground, units)
        first_units = units.take(np.arange(min(len(gram), DETECTOR_UNITS)))
        detectors = []
        for each in taught.values():
            sources = with_background(weighted_sources(each, self.rule), each, taught.values())
            clicks = evidence(each, self.rule)
            detectors.append(
                solve_detector(
                    sources, clicks, first_units, is_ground, subsets(channels), self.rule
                )
            )
        solved = {}
        for subset in subsets(channels):
            used = units.reading(subset)
            scaled_penalty = penalty * len(used) * len(taught) * _UNIT_WEIGHT * SCALE**2
            weights = ridge(gram[np.ix_(used, used)], totals[used], scaled_penalty)
            stacked = np.stack([each[subset] for each in detectors], axis=1)
            solved[subset] = _Weights(
                units.take(used).projection,
                weights.astype(np.float32),
                stacked[first_units.reading(subset)].astype(np.float32),
                (weights * totals[used]).sum(axis=0) / _UNIT_WEIGHT,
            )
        return solved

    def _sums(
        self, taught: Mapping[int, Taught], left_out: Overruled, is_ground: bool, units: Units
    ) -> tuple[Array, Array]:
        """The Gram matrix, and a column of totals a class. They are whole numbers, and exact."""
        parts = []
        backgrounds = []
        for column, each in enumerate(taught.values()):
            for (positives, background), weight in weighted_sources(each, self.rule):
                is_kept = positives.on_ground == is_ground
                if id(positives) in left_out:
                    is_kept &= ~left_out[id(positives)]
                whole_weight = round(_UNIT_WEIGHT * weight / positives.size)
                parts.append((positives.take(np.flatnonzero(is_kept)), column, whole_weight))
                backgrounds.append(background.in_layer(is_ground))
        samples = Samples.joined([part for part, _, _ in parts])
        labels = np.concatenate([np.full(part.size, column) for part, column, _ in parts])
        impute(samples, labels, backgrounds, self.extractor.rows(is_ground))
        gram = np.zeros((len(units.channels),) * 2)
        totals = np.zeros((len(gram), len(taught)))
        ends = np.cumsum([part.size for part, _, _ in parts])
        for values, (_, column, weight) in zip(np.split(samples.values, ends), parts, strict=False):
            for start in range(0, len(values), _SAMPLES_AT_ONCE):
                outputs = units.outputs(values[start : start + _SAMPLES_AT_ONCE])
                gram += np.float64(weight) * (outputs @ outputs.T)
                totals[:, column] += weight * outputs.sum(axis=1, dtype=np.float64)
        return gram, totals
