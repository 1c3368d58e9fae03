"""The running sums of all that was learned, and the weights that follow from them."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any, TypeVar

import numpy as np

from ....core.scan import Array
from ...specification import DecisionRule
from ..linear_algebra import in_parallel
from ..projection import Projection
from .projection import geometric_size
from .ridge import RidgeSums
from .samples import SampledScan, WeightedSamples

R = TypeVar("R")
_ROWS_AT_ONCE = 2048


class Statistics:
    """The sufficient statistics of ridge regression, for each of the two layers."""

    def __init__(self, projections: Sequence[Projection], threads: int) -> None:
        self.projections, self._threads = projections, threads
        self.sums = [RidgeSums(len(projection.inputs)) for projection in projections]
        self.mass: dict[int, float] = {}  # The weight of each class.
        self.weight = 0.0  # Of all classes, forgotten ones too: they stay in the Gram matrices.
        self.evidence = 0
        self.channels = {0}

    def add(self, scans: Sequence[SampledScan]) -> None:
        def add_layer(layer: int) -> None:
            values, weights, labels = WeightedSamples.joined(
                [sampled.layers[layer] for sampled in scans]
            )
            for start in range(0, len(labels), _ROWS_AT_ONCE):
                part = slice(start, start + _ROWS_AT_ONCE)
                features = self.projections[layer].features(values[:, part])
                self.sums[layer].add(features, weights[part], labels[part])

        if scans:
            self._by_layer(add_layer)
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
        other.weight, other.channels = self.weight * factor, set(self.channels)
        return other

    def solve(self, rule: DecisionRule) -> tuple[list[int], dict[int, list[Array]]]:
        """The classes, and each layer's weights for every set of channels that was learned."""
        ids, size = sorted(self.mass), self.sums[0].size
        if not ids:
            return ids, {}
        penalty = min(rule.least_penalty + rule.added_penalty / self.evidence, rule.most_penalty)
        penalty = penalty * size * self.weight
        sizes = geometric_size(size), size
        solved = self._by_layer(lambda layer: self.sums[layer].solve(penalty, ids, sizes))
        geometric, full = (self._calibrated(ids, w, rule) for w in zip(*solved, strict=True))
        # With no channel ever seen, the later features are geometric too.
        return ids, {c: full if c or self.channels == {0} else geometric for c in self.channels}

    def standing(self) -> list[int]:
        """The classes whose features add up to more in the raised layer than on the ground."""
        ids = sorted(self.mass)
        raised, ground = (np.abs(sums.targets(ids)).sum(axis=0) for sums in self.sums)
        return [class_id for class_id, more in zip(ids, raised > ground, strict=True) if more]

    def _calibrated(
        self, ids: list[int], layers: Sequence[Array], rule: DecisionRule
    ) -> list[Array]:
        """Equal scores on their own samples make up for classes that had few scans."""
        own = sum(
            (weights * sums.targets(ids)[: len(weights)]).sum(axis=0)
            for weights, sums in zip(layers, self.sums, strict=True)
        )
        scale = rule.own_score * np.array([self.mass[class_id] for class_id in ids]) / own
        return [(weights * scale).astype(np.float32) for weights in layers]

    def _by_layer(self, work: Callable[[int], R]) -> list[R]:
        return in_parallel(work, range(len(self.sums)), self._threads)

    def state(self) -> dict[str, Any]:
        return {
            # Saved because another NumPy may draw other numbers from the same seed.
            "projections": [projection._asdict() for projection in self.projections],
            "sums": [sums.state() for sums in self.sums],
            "mass": [[class_id, mass] for class_id, mass in self.mass.items()],
            "weight": self.weight,
            "evidence": self.evidence,
            "channels": sorted(self.channels),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.projections = [Projection(**arrays) for arrays in state["projections"]]
        self.sums = [RidgeSums(len(projection.inputs)) for projection in self.projections]
        for sums, saved in zip(self.sums, state["sums"], strict=True):
            sums.restore(saved)
        self.mass, self.weight = dict(state["mass"]), state["weight"]
        self.evidence, self.channels = state["evidence"], set(state["channels"])
