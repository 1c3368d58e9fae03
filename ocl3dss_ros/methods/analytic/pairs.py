"""A ridge regression for each pair of classes, from the samples of those two alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core.scan import Array
from ...native.kernels import kernel
from .products import padded, solve_in_place
from .projection import SCALE, Units


class WeightedRows(NamedTuple):
    """Samples' descriptors, with a row a sample."""

    values: Array
    weights: Array


class Sums(NamedTuple):
    """What a ridge needs of one class's samples in one layer."""

    gram: Array  # The weighted products of the units' outputs: the lower triangle, row by row.
    total: Array  # The weighted sum of the outputs.

    @classmethod
    def of(cls, units: Units, positives: WeightedRows, background: WeightedRows) -> "Sums":
        """The background adds its covariance: a margin should vary little over a whole scene.

        Two classes alone do not show which differences are common to all things, and a margin
        that rested on those would hand much of a new place to the rarer of the two.
        """
        count = len(positives.weights)
        values, weights = map(np.concatenate, zip(positives, background, strict=True))
        weights = weights.astype(np.float32)
        outputs = units.projection.features(values.T.astype(np.float32, order="C"))
        total = outputs[:, :count] @ weights[:count]
        if len(background.weights):
            mean = outputs[:, count:] @ (weights[count:] / weights[count:].sum())
            outputs[:, count:] -= mean[:, None]
        outputs *= np.sqrt(weights)
        return cls((outputs @ outputs.T)[np.tri(len(outputs), dtype=bool)], total)


def solve_pair(first: Sums, second: Sums, used: Array, penalty: float) -> Array:
    """The weights that score 1 on the first class, and -1 on the second. `used` are some units."""
    size = len(used)
    system = np.zeros((size + 1, padded(size)), np.float32)
    _add_triangles(first.gram, second.gram, used, 2 * penalty * size * SCALE**2, system)
    system[size, :size] = (first.total - second.total).take(used)
    solve_in_place(system, size)
    weights = np.zeros(padded(len(first.total)), np.float32)
    weights[used] = system[size, :size]
    return weights


def pair_row(later: int, earlier: Array | int) -> Array | int:
    """A pair's row in a table of weights, from the places of its classes."""
    return later * (later - 1) // 2 + earlier


@kernel
def pair_start(one: int, other: int, width: int) -> int:
    """The same in a kernel, for classes in either order, as the index of the row's first number."""
    later = max(one, other)
    return (later * (later - 1) // 2 + min(one, other)) * width


def carried_over(table: Array, former: Sequence[int]) -> tuple[Array, list[tuple[int, int]]]:
    """A table for other classes, and the pairs that it lacks.

    `former` has each class's place in the old table, or -1. Their order has not changed.
    """
    places = np.array(former, np.intp)
    new = np.empty((max(len(places) * (len(places) - 1) // 2, 1), table.shape[1]), np.float32)
    lacking = []
    for later, place in enumerate(places):
        earlier = np.arange(later)
        is_kept = (places[:later] >= 0) & (place >= 0)
        new[pair_row(later, earlier[is_kept])] = table[pair_row(place, places[:later][is_kept])]
        lacking += [(later, other) for other in earlier[~is_kept].tolist()]
    return new, lacking


@kernel
def _add_triangles(first: Array, second: Array, used: Array, penalty: float, out: Array) -> None:
    for i in range(len(used)):
        start = used[i] * (used[i] + 1) // 2
        for j in range(i + 1):
            at = np.uint64(start + used[j])
            out[i, j] = first[at] + second[at]
        out[i, i] += penalty
