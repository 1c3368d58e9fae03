"""The running sums of all that was learned, and the weights that follow from them."""

from collections.abc import Sequence
from copy import copy
from itertools import compress

import numpy as np
from scipy.linalg import solve_triangular

from ....core.scan import OTHER, Array
from ....core.seeds import keyed_rng
from ....features.extractor import FeatureRows
from ...method import State
from ...specification import DecisionRule
from ..linear_algebra import BAND, cholesky, in_parallel
from ..projection import GAIN_DEVIATION, Projection
from .samples import SampledScan, WeightedSamples

_SAMPLES_AT_ONCE = 2048


def draw_projection(seed: int, is_ground: bool, rows: FeatureRows, size: int) -> Projection:
    """Draw the random units of one layer."""
    rng = keyed_rng(seed, "projection", is_ground)
    inputs = rng.integers(rows.geometry.start, rows.geometry.stop, (size, 6))
    gains = rng.normal(0, GAIN_DEVIATION * np.array([1, 1, 1, 1, 0, 0, 1]), (size, 7))
    # The later features read three descriptors of geometry, and the rest of appearance.
    mixed = slice(geometric_size(size), None)
    count = size - geometric_size(size)
    inputs[mixed, 3] = rng.integers(rows.intensity.start, rows.intensity.stop, count)
    inputs[mixed, 4:] = rng.integers(rows.colour.start, rows.colour.stop, (count, 2))
    gains[mixed, 3:6] = rng.normal(0, GAIN_DEVIATION, (count, 3))
    gains[0] = 0, 0, 0, 0, 0, 0, 3  # The intercept.
    return Projection(inputs, gains.astype(np.float32))


def geometric_size(size: int) -> int:
    """The number of features, the first ones, that read neither intensity nor colour."""
    return max(1, size // 2)


class RidgeSums:
    """The running sums of a weighted ridge regression onto one-hot classes."""

    def __init__(self, size: int) -> None:
        self.size = size
        # The Gram matrix, in bands of rows that stop at the diagonal: half the memory.
        self.bands: list[Array] = [
            np.zeros((min(BAND, size - top), min(top + BAND, size))) for top in range(0, size, BAND)
        ]
        self.totals: dict[int, Array] = {}  # The weighted sum of each class's features.

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in [*self.bands, *self.totals.values()])

    def add(self, features: Array, weights: Array, labels: Array) -> None:
        """Add samples, a column each. One that is labelled OTHER has the target 0 everywhere."""
        roots = np.sqrt(weights)
        scaled = features * roots
        gram = scaled @ scaled.T
        for band in self.bands:
            end = band.shape[1]
            band += gram[end - len(band) : end, :end]
        ids = np.unique(labels[labels != OTHER])
        totals = ((labels == ids[:, None]) * roots) @ scaled.T
        for class_id, total in zip(ids.tolist(), totals.astype(np.float64), strict=True):
            self.totals[class_id] = self.totals.get(class_id, 0) + total

    def scaled(self, factor: float) -> "RidgeSums":
        copy = RidgeSums(self.size)
        copy.bands = [band * factor for band in self.bands]
        copy.totals = {class_id: total * factor for class_id, total in self.totals.items()}
        return copy

    def targets(self, ids: Sequence[int]) -> Array:
        """A column of `totals` for each class."""
        return np.reshape([self.totals.get(c, np.zeros(self.size)) for c in ids], (-1, self.size)).T

    def solve(self, penalty: float, ids: Sequence[int], sizes: Sequence[int]) -> list[Array]:
        """For each of `sizes`, the weights (a column a class) that read that many first features.

        A Cholesky factor's leading block factorises the leading block, so one serves them all.
        """
        gram = np.zeros((self.size, self.size))
        for band in self.bands:
            end = band.shape[1]
            gram[end - len(band) : end, :end] = band
        gram[np.diag_indices(self.size)] += penalty
        factor = cholesky(gram)
        half = solve_triangular(factor, self.targets(ids), lower=True, check_finite=False)
        return [
            solve_triangular(factor[:n, :n], half[:n], "T", lower=True, check_finite=False)
            for n in sizes
        ]

    def state(self) -> State:
        totals = {str(class_id): total.copy() for class_id, total in self.totals.items()}
        return {"bands": [band.copy() for band in self.bands], "totals": totals}

    def restore(self, state: State) -> None:
        self.bands = [band.copy() for band in state["bands"]]
        self.totals = {int(class_id): total.copy() for class_id, total in state["totals"].items()}


class Statistics:
    """The sufficient statistics of ridge regression, for each of the two layers."""

    def __init__(self, projections: Sequence[Projection], threads: int) -> None:
        self.projections = projections
        self._threads = threads
        self.sums = [RidgeSums(len(projection.inputs)) for projection in projections]
        self.mass: dict[int, float] = {}  # The weight of each class.
        self.weight = 0.0  # Of all classes, forgotten ones too: they stay in the Gram matrices.
        self.evidence = 0
        self.channels = {0}

    @property
    def ids(self) -> list[int]:
        return sorted(self.mass)

    def add(self, scans: Sequence[SampledScan]) -> None:
        def add_layer(layer: int) -> None:
            values, weights, labels = WeightedSamples.joined([scan.layers[layer] for scan in scans])
            for start in range(0, len(labels), _SAMPLES_AT_ONCE):
                part = slice(start, start + _SAMPLES_AT_ONCE)
                features = self.projections[layer].features(values[:, part])
                self.sums[layer].add(features, weights[part], labels[part])

        in_parallel(add_layer, range(len(self.sums)), self._threads)
        for sampled in scans:
            for class_id in sampled.classes:
                self.mass[class_id] = self.mass.get(class_id, 0.0) + 1
                # Also in a layer where it is yet to be seen, so that memory never grows later.
                for sums in self.sums:
                    sums.totals.setdefault(class_id, np.zeros(sums.size))
            self.weight += len(sampled.classes)
            self.evidence += sampled.evidence
            self.channels.add(sampled.channels)

    def forget(self, class_id: int) -> None:
        self.mass.pop(class_id, None)
        for sums in self.sums:
            sums.totals.pop(class_id, None)

    def capped(self, most: float) -> "Statistics":
        """A copy, scaled down until no class weighs more than `most`. Its solution is the same."""
        factor = most / max([most, *self.mass.values(), self.weight / (len(self.mass) + 1)])
        other = copy(self)
        other.sums = [sums.scaled(factor) for sums in self.sums]
        other.mass = {class_id: mass * factor for class_id, mass in self.mass.items()}
        other.weight = self.weight * factor
        other.channels = set(self.channels)
        return other

    def solve(self, rule: DecisionRule) -> dict[int, list[Array]]:
        """Each layer's weights, a column a class, for every set of channels that was learned."""
        if not self.ids:
            return {}
        size = self.sums[0].size
        penalty = min(rule.least_penalty + rule.added_penalty / self.evidence, rule.most_penalty)
        penalty = penalty * size * self.weight
        sizes = geometric_size(size), size
        solved = in_parallel(lambda s: s.solve(penalty, self.ids, sizes), self.sums, self._threads)
        geometric, full = (self._calibrated(layers, rule) for layers in zip(*solved, strict=True))
        # With no channel ever seen, the later features are geometric too.
        return {c: full if c or self.channels == {0} else geometric for c in self.channels}

    def raised_classes(self) -> list[int]:
        """The classes whose features add up to more in the raised layer than on the ground."""
        raised, ground = (np.abs(sums.targets(self.ids)).sum(axis=0) for sums in self.sums)
        return [*compress(self.ids, raised > ground)]

    def _calibrated(self, layers: Sequence[Array], rule: DecisionRule) -> list[Array]:
        """Scale the classes to equal scores on their own samples, as some had few scans."""
        own = sum(
            (weights * sums.targets(self.ids)[: len(weights)]).sum(axis=0)
            for weights, sums in zip(layers, self.sums, strict=True)
        )
        scale = rule.own_score * np.array([self.mass[class_id] for class_id in self.ids]) / own
        return [(weights * scale).astype(np.float32) for weights in layers]

    def state(self) -> State:
        return {
            # Saved because another NumPy may draw other numbers from the same seed.
            "projections": [projection._asdict() for projection in self.projections],
            "sums": [sums.state() for sums in self.sums],
            "mass": [[class_id, mass] for class_id, mass in self.mass.items()],
            "weight": self.weight,
            "evidence": self.evidence,
            "channels": sorted(self.channels),
        }

    def restore(self, state: State) -> None:
        self.projections = [Projection(**arrays) for arrays in state["projections"]]
        self.sums = [RidgeSums(len(projection.inputs)) for projection in self.projections]
        for sums, saved in zip(self.sums, state["sums"], strict=True):
            sums.restore(saved)
        self.mass = dict(state["mass"])
        self.weight = state["weight"]
        self.evidence = state["evidence"]
        self.channels = set(state["channels"])
