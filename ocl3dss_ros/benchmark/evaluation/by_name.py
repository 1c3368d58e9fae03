"""Counts a saved model's answers against labels whose classes it shares only by their names."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core import metrics
from ...core.classes import SKIPPED, ClassInfo, find_class
from ...core.scan import OTHER, Array, Labels, Prediction, class_ids_in
from ...learner.snapshot import Snapshot

_MAIN_CONFUSIONS = 10


class Confusion(NamedTuple):
    """The points of one class of the data that a model gave one other class."""

    truth: str
    predicted: str
    points: int
    share: float  # Of the true class's points, in percent.


class CloudErrors(NamedTuple):
    """What a model got wrong in one cloud."""

    wrong: float  # The share of its scored points, in percent.
    confusion: Confusion | None  # The largest.


class NamedTally:
    """One model's point counts. A row is a class of the data, and a column a learned class."""

    def __init__(self, model: Snapshot) -> None:
        learned = model.table.learned
        self._learned = [
            info if n in learned else SKIPPED for n, info in enumerate(model.table.by_id)
        ]
        self._names = [model.table.of_id[number].name for number in learned]
        self._column_of = metrics.places_of(learned)
        self._rows: dict[int, Array] = {}  # By the data's class, with OTHER for none of them.

    def column(self, name: str) -> int | None:
        """That of the learned class with this name, if there is one."""
        number = find_class(self._learned, name)
        return None if number is None else int(self._column_of[number])

    def add(
        self, truth: Labels, prediction: Prediction, classes: Sequence[ClassInfo]
    ) -> CloudErrors:
        """Count a cloud that has a point of one of `classes`, which its labels index."""
        present = class_ids_in(truth)
        rows = metrics.places_of([*present, OTHER])[truth]
        columns = self._column_of[prediction.labels]
        shape = len(present) + 1, len(self._names)
        counts = metrics.count_points(rows, columns, shape, prediction._unknown)
        # OTHER is none of the classes that the cloud labels, so any further answer may be right.
        names = [classes[number].name for number in present]
        counts[-1, ~np.isin(range(len(self._names)), self._columns(names))] = 0
        for number, row in zip([*present, OTHER], counts, strict=True):
            self._rows[number] = self._rows.get(number, 0) + row
        closed = metrics.closed_confusion(counts)
        errors = self._confusions(names, closed[:-1])
        wrong = sum(each.points for each in errors) + closed[-1].sum()
        return CloudErrors(100 * wrong / np.count_nonzero(rows >= 0), next(iter(errors), None))

    def scores(self, classes: Sequence[ClassInfo]) -> dict[str, Any]:
        """The scores on those classes, which are defined as a benchmark's final ones."""
        names = [info.name for info in classes]
        closed = metrics.closed_confusion(self._counts(range(len(names))))
        has_points = closed.any(axis=1)
        is_learned = np.array([self.column(name) is not None for name in names])
        learned = np.flatnonzero(is_learned).tolist()
        counts = self._aligned(classes, learned, [*np.flatnonzero(~is_learned).tolist(), OTHER])
        scores: dict[str, Any] = {}
        for kind, confusion in (("", metrics.closed_confusion), ("_open", metrics.open_confusion)):
            iou = np.where(has_points, 0.0, np.nan)
            iou[learned] = metrics.iou(confusion(counts), len(learned))[: len(learned)]
            scores[f"miou{kind}"] = metrics.mean(iou[is_learned])
            scores[f"miou_present{kind}"] = metrics.mean(iou[has_points])
            scores[f"iou{kind}"] = dict(zip(names, iou, strict=True))
        matched = self._columns(names)
        errors = self._confusions(names, closed)[:_MAIN_CONFUSIONS]
        return scores | {
            "points": dict(zip(names, closed.sum(axis=1), strict=True)),
            "not_learned": [names[n] for n in np.flatnonzero(~is_learned)],
            "not_in_data": [name for n, name in enumerate(self._names) if n not in matched],
            "confusions": [each._asdict() for each in errors],
            "confusion": {"truth": names, "predicted": self._names, "points": closed},
        }

    def miou_among(self, classes: Sequence[ClassInfo], ids: Sequence[int]) -> float:
        """The closed mIoU of these learned classes, on their points alone."""
        confusion = metrics.closed_confusion(self._aligned(classes, ids, []))
        return metrics.mean(metrics.iou(confusion, len(ids)))

    def _aligned(
        self, classes: Sequence[ClassInfo], learned: Sequence[int], others: Sequence[int]
    ) -> Array:
        """These rows as the scorer takes them: the learned classes lead, in the columns too."""
        first = self._columns([classes[number].name for number in learned])
        rest = [column for column in range(len(self._names)) if column not in first]
        return self._counts([*learned, *others])[:, first + rest]

    def _counts(self, ids: Sequence[int]) -> Array:
        counts = np.zeros((len(ids), len(self._names), 2), np.int64)
        for row, number in enumerate(ids):
            counts[row] = self._rows.get(number, 0)
        return counts

    def _columns(self, names: Sequence[str]) -> list[int]:
        return [column for column in map(self.column, names) if column is not None]

    def _confusions(self, names: Sequence[str], closed: Array) -> list[Confusion]:
        """The wrong answers for these rows, the most points first."""
        found = []
        for name, row in zip(names, closed, strict=True):
            for column in sorted({*np.flatnonzero(row)} - {self.column(name)}):
                share = 100 * row[column] / row.sum()
                found.append(Confusion(name, self._names[column], row[column], share))
        return sorted(found, key=lambda each: -each.points)
