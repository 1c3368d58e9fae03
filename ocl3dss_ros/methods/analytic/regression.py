"""Ridge regression onto one-hot classes, whose sums follow the samples as those come and go."""

from typing import NamedTuple

import numpy as np

from ...core.scan import Array
from ...core.seeds import keyed_rng
from ...native.kernels import kernel
from .linear_algebra import ridge
from .units import HIGHEST, SCALE, Units

WHOLE = 1 << 22
"""What stands for a weight of 1."""
_AT_ONCE = (1 << 24) // HIGHEST**2  # Samples whose sums float32 holds exactly.


class TrainingSet(NamedTuple):
    """One layer's samples, with whole numbers for weights."""

    values: Array
    ranks: Array
    weights: Array
    labels: Array

    def identities(self) -> Array:
        """A hash of each sample, without its weight."""
        factors = keyed_rng(0, "hash").integers(0, 1 << 63, self.values.shape[1] + 1, np.uint64)
        hashes = self.ranks.view(np.uint64) + self.labels.astype(np.uint64) * factors[-1]
        _add_hashes(self.values, factors, hashes)
        return hashes


class Regression:
    """Its sums are of whole numbers. So they are exact, and do not depend on what came before.

    A change then costs only the samples that it adds, removes or weighs anew.
    """

    def __init__(self, units: Units) -> None:
        self.units = units
        self._gram = np.zeros((len(units.channels),) * 2)  # Only the lower triangle is kept up.
        self._totals: dict[int, Array] = {}  # The weighted sum of each class's outputs.
        self._held: TrainingSet | None = None

    @property
    def nbytes(self) -> int:
        return sum(a.nbytes for a in (self._gram, *self._totals.values(), *(self._held or ())))

    def follow(self, samples: TrainingSet) -> None:
        """Make the sums those of these samples."""
        both = samples
        if held := self._held:
            leaving = held._replace(weights=-held.weights)
            both = TrainingSet(*map(np.concatenate, zip(samples, leaving, strict=True)))
        _, first, same = np.unique(both.identities(), return_index=True, return_inverse=True)
        changes = np.bincount(same, both.weights)
        for change in np.unique(changes[changes != 0]):
            changed = first[changes == change]
            for start in range(0, len(changed), _AT_ONCE):
                part = changed[start : start + _AT_ONCE]
                self._add(both.values.take(part, axis=0), both.labels[part], change)
        self._totals = {number: total for number, total in self._totals.items() if total.any()}
        self._held = samples

    def solve(self, ids: list[int], places: Array, penalty: float) -> tuple[Array, Array]:
        """The weights of the units at `places`, with a column a class, and each one's own score."""
        nothing = np.zeros(len(self._gram))
        targets = np.stack([self._totals.get(number, nothing)[places] for number in ids], axis=1)
        gram = self._gram.take(places, axis=0)
        gram = gram if len(places) == len(nothing) else gram.take(places, axis=1)
        weights = ridge(gram, targets, penalty * len(places) * len(ids) * WHOLE * SCALE**2)
        return weights, (weights * targets).sum(axis=0) / WHOLE

    def _add(self, values: Array, labels: Array, weight: float) -> None:
        outputs = self.units.outputs(values)
        _add_lower(outputs @ outputs.T, weight, self._gram)
        ids = np.unique(labels)
        totals = (labels == ids[:, None]).astype(np.float32) @ outputs.T
        for number, total in zip(ids.tolist(), totals.astype(np.float64), strict=True):
            self._totals[number] = self._totals.get(number, 0) + weight * total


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
