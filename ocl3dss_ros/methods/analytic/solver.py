"""From the samples to the weights. Only the classes that changed, and their pairs, are solved."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from ...core.scan import Array
from ...features.extractor import FeatureRows, TiledExtractor
from ..specification import DecisionRuleV3
from .anchors import Anchors
from .channels import impute, subsets
from .detectors import DETECTOR_UNITS, solve_detector, with_background
from .linear_algebra import in_parallel
from .pairs import Sums, WeightedRows, carried_over, pair_row, solve_pair
from .products import padded
from .projection import KIND_GAIN, SCALE, RandomLayer, copying_units
from .samples import Samples, Taught
from .solution import LayerWeights, PairSolution
from .weighing import WeightedClass

_LEAST_SHARE = 0.005  # Of a class's weight. With less in a layer, it is no candidate there.


class PairSolver:
    """Solves both layers, for each combination of the channels that were learned."""

    def __init__(
        self,
        layers: Sequence[RandomLayer],
        extractor: TiledExtractor,
        rule: DecisionRuleV3,
        threads: int,
    ) -> None:
        self.layers = layers
        self._extractor = extractor
        self._rule = rule
        self._threads = threads
        self._classes: dict[int, WeightedClass] = {}
        self._solvers: dict[tuple[bool, int], _LayerSolver] = {}

    @property
    def nbytes(self) -> int:
        return sum(solver.nbytes for solver in self._solvers.values())

    def solve(self, taught: Mapping[int, Taught]) -> PairSolution:
        classes = in_parallel(self._weighted, [*taught.items()], 1)
        self._classes = dict(zip(taught, classes, strict=True))
        channels = np.array([each.channels for each in classes], int)
        self._solvers = {
            (is_ground, subset): self._solver(is_ground, subset)
            for is_ground in (False, True)
            for subset in subsets(int(np.bitwise_or.reduce(channels)))
        }
        solve = partial(_LayerSolver.solve, classes=classes)
        layers = in_parallel(solve, [*self._solvers.values()], self._threads)
        return PairSolution(
            self._rule,
            self._threads,
            dict(zip(self._solvers, layers, strict=True)),
            channels,
            np.array([each.caution for each in classes]),
            np.array([each.has_only_clicks for each in taught.values()], bool),
        )

    def _weighted(self, item: tuple[int, Taught]) -> WeightedClass:
        class_id, taught = item
        known = self._classes.get(class_id)
        if known and known.taught is taught:
            return known
        return WeightedClass(taught, self._extractor, self._rule)

    def _solver(self, is_ground: bool, channels: int) -> "_LayerSolver":
        if known := self._solvers.get((is_ground, channels)):
            return known
        rows = self._extractor.rows(is_ground)
        return _LayerSolver(self.layers[is_ground], is_ground, channels, rows, self._rule)


class _Member(NamedTuple):
    """A class in one layer."""

    weighted: WeightedClass
    sums: Sums
    detector: Array
    anchors: Anchors


class _LayerSolver:
    """Solves one layer for clouds with certain channels, and keeps its last results."""

    def __init__(
        self,
        layer: RandomLayer,
        is_ground: bool,
        channels: int,
        rows: FeatureRows,
        rule: DecisionRuleV3,
    ) -> None:
        self._units = layer.units(channels)
        self._first_units = self._units.take(np.arange(min(len(layer.inputs), DETECTOR_UNITS)))
        self._is_ground = is_ground
        self._channels = channels
        self._rows = rows
        self._rule = rule
        self._members: list[_Member] = []
        self._pairs = np.empty((0, padded(len(layer.inputs))), np.float32)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for member in self._members for array in member.sums)

    def solve(self, classes: Sequence[WeightedClass]) -> LayerWeights:
        is_present = np.array([c.share_in(self._is_ground) >= _LEAST_SHARE for c in classes], bool)
        place_of = {member.weighted: place for place, member in enumerate(self._members)}
        present = [*compress(classes, is_present)]
        former = [place_of.get(each, -1) for each in present]
        members = [
            self._member(each, classes, self._members[place] if place >= 0 else None)
            for each, place in zip(present, former, strict=True)
        ]
        pairs, lacking = carried_over(self._pairs, former)
        for later, earlier in lacking:
            pairs[pair_row(later, earlier)] = self._pair(members[later], members[earlier])
        self._members = members
        self._pairs = pairs
        detectors = np.array([member.detector for member in members], np.float32).T
        places = np.where(is_present, is_present.cumsum() - 1, -1)
        anchors = [members[place].anchors if place >= 0 else None for place in places]
        return LayerWeights(self._units.projection, detectors, pairs, places, anchors)

    def _member(
        self, weighted: WeightedClass, classes: Sequence[WeightedClass], known: _Member | None
    ) -> _Member:
        if known and weighted.taught.has_background:
            return known
        detector = self._detector(weighted, classes)
        if known:
            return known._replace(detector=detector)
        clicks = weighted.taught.single_clicks
        anchors = Anchors.of(clicks, self._is_ground, self._channels, self._rows)
        return _Member(weighted, self._sums(weighted, True), detector, anchors)

    def _sums(self, weighted: WeightedClass, is_chosen: Array | bool) -> Sums:
        positives = self._in_layer(weighted.samples(), weighted.weights * is_chosen)
        return Sums.of(self._units, positives, self._in_layer(*weighted.background()))

    def _in_layer(self, samples: Samples, weights: Array) -> WeightedRows:
        kept = np.flatnonzero((samples.on_ground == self._is_ground) & (weights > 0))
        samples = samples.take(kept)
        impute(samples, np.zeros(samples.size), [], self._rows)
        return WeightedRows(samples.values, weights[kept])

    def _detector(self, weighted: WeightedClass, classes: Sequence[WeightedClass]) -> Array:
        """Its weights, less the noise, so that it explains a voxel by what it scores over 0."""
        rule = self._rule
        every = (each.taught for each in classes)
        sources = with_background(weighted.detector_sources(), weighted.taught, every)
        units = self._first_units
        channels = self._channels
        weights = solve_detector(
            sources, weighted.evidence, units, self._is_ground, [channels], rule
        )[channels]
        noise = rule.detector_noise + (weighted.caution - 1) * rule.least_known
        weights[0] -= noise / units.projection.gains[0, -1]  # The first unit is the intercept.
        if self._rows.kinds:
            untaught = weighted.untaught_kinds(self._is_ground, self._rows.kinds)
            of_kinds = copying_units(len(weights))[: len(untaught)]
            weights[of_kinds] -= untaught / (KIND_GAIN * SCALE)
        return weights

    def _pair(self, first: _Member, second: _Member) -> Array:
        """A channel that one of the two has never been seen with says nothing about them."""
        used = self._units.reading(first.weighted.channels & second.weighted.channels)
        sums = self._sums_against(first, second), self._sums_against(second, first)
        evidence = min(first.weighted.evidence, second.weighted.evidence)
        penalty = self._rule.least_penalty + self._rule.added_penalty / evidence
        return solve_pair(*sums, used, penalty)

    def _sums_against(self, member: _Member, rival: _Member) -> Sums:
        is_overruled = member.weighted.overruled_by(rival.weighted)
        if is_overruled is None:
            return member.sums
        return self._sums(member.weighted, ~is_overruled)
