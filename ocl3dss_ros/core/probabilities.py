"""What `Prediction.probability` reads. Nothing is done for each point until it is called."""

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..errors import InputError
from .classes import ClassInfo, class_id
from .scan import UNLABELLED, Array, Classes, Prediction


@dataclass(frozen=True, eq=False)
class VoxelProbabilities:
    """A predictor's probabilities. It keeps the arrays, so nothing may write to them later."""

    values: Array  # A row for each of `ids`, and a column for each voxel.
    ids: Sequence[int]
    of_point: Array

    def __call__(self, ids: Sequence[int]) -> Array:
        return probability_of(ids, self.values, self.ids)[self.of_point]


def probability_of(wanted: Sequence[int], values: Array, ids: Sequence[int]) -> Array:
    """For each column of `values`, whose rows are of `ids`, the sum over the `wanted` ones."""
    total = np.zeros(values.shape[1], np.float32)
    chosen = set(wanted)
    for row, number in enumerate(ids):
        if number in chosen:
            total += values[row]
    return np.minimum(total, 1, out=total)  # Rounding can take a sum past 1.


@dataclass(frozen=True, eq=False)
class ScanProbabilities:
    """A learner's probabilities: by id or name, and for invalid points too."""

    table: Sequence[ClassInfo]
    valid: Array
    of_valid: Callable[[Sequence[int]], Array] | None
    """The predictor's, for the valid points. None if it had no class to give."""
    certain: Array | None = None  # For each point, the class that a person gave it, or UNLABELLED.

    def __call__(self, classes: Classes) -> Array:
        is_one = isinstance(classes, str) or not np.iterable(classes)
        items: Iterable[Any] = [classes] if is_one else classes  # type: ignore[assignment]
        ids = sorted({self._id_of(item) for item in items})
        if self.of_valid is None or not ids:
            return np.zeros(len(self.valid), np.float32)
        return _with_certain(for_all_points(self.of_valid(ids), self.valid, 0), self.certain, ids)

    def _id_of(self, item: Any) -> int:
        if isinstance(item, str):
            return class_id(self.table, item)
        try:
            number = operator.index(item)
        except TypeError:
            raise InputError(f"classes: give ids or names, not {item!r}") from None
        if not 0 <= number < len(self.table):
            hint = f"use 0 to {len(self.table) - 1}" if self.table else "there are no classes yet"
            raise InputError(f"class id {number} is out of range: {hint}")
        return number


def probabilities_at(prediction: Prediction, points: Array) -> Callable[[Sequence[int]], Array]:
    """A learner's `probability` by ids, for a few valid points, at the cost of only those."""
    of_points, certain = _narrowed(prediction, points)
    return lambda ids: _with_certain(of_points(ids), certain, ids)


def mean_probabilities(prediction: Prediction, groups: Array, ids: Sequence[int]) -> Array:
    """A row for each column of valid points in `groups`: their mean probability of each class."""
    of_points, certain = _narrowed(prediction, groups.ravel())
    if not hasattr(of_points, "means"):  # A predictor's quicker way to all classes at once.
        probability = probabilities_at(prediction, groups.ravel())
        return np.column_stack([probability([n]).reshape(groups.shape).mean(axis=0) for n in ids])
    if certain is None:
        return of_points.means(ids, np.ones(groups.shape, bool))
    certain = certain.reshape(groups.shape)
    means = of_points.means(ids, certain == UNLABELLED)
    for labels in certain:
        known = np.flatnonzero(labels != UNLABELLED)
        means[known] += (labels[known, None] == ids) / len(groups)
    return means


def _narrowed(prediction: Prediction, points: Array) -> tuple[Any, Array | None]:
    """The predictor's probabilities and the certain classes, of only these valid points."""
    whole = prediction._probabilities
    assert isinstance(whole, ScanProbabilities)
    of_valid: Any = whole.of_valid
    if of_valid is None:
        return lambda _: np.zeros(len(points), np.float32), None
    certain = None if whole.certain is None else whole.certain.take(points)
    if len(of_valid.of_point) < len(whole.valid):
        points = whole.valid.cumsum(dtype=np.int32).take(points) - 1
    return replace(of_valid, of_point=of_valid.of_point.take(points)), certain


def _with_certain(values: Array, certain: Array | None, ids: Sequence[int]) -> Array:
    if certain is None:
        return values
    is_wanted = np.zeros(UNLABELLED + 1, np.float32)
    is_wanted[[*ids]] = 1
    return np.where(certain == UNLABELLED, values, is_wanted.take(certain))


def for_all_points(values: Array, valid: Array, otherwise: int) -> Array:
    """The valid points' `values` in their places among all. It copies only if it has to."""
    if len(values) == len(valid):
        return values
    result = np.full(len(valid), otherwise, values.dtype)
    result[valid] = values
    return result
