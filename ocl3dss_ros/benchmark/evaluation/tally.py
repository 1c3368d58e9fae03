"""Counts predictions against the truth, and derives the scores of results.json."""

from typing import Any, NamedTuple

import numpy as np

from ...core import metrics
from ...core.scan import Array, Labels
from ..protocol import Plan
from ..protocol.stream import BEFORE_TRAINING


class Round(NamedTuple):
    """One scoring of the validation scenes."""

    task: int
    clouds: int  # The training clouds so far, of all tasks.
    within: bool  # It came within the task, and not at its end.
    counts: Array  # By domain, truth, predicted class, and whether the open answer was unknown.

    @property
    def closed(self) -> Array:
        """Each domain's confusion matrix, with a learned class for every point."""
        return metrics.closed_confusion(self.counts)

    @property
    def open(self) -> Array:
        """Each domain's confusion matrix, with a last column for the answer unknown."""
        return metrics.open_confusion(self.counts)


class Tally:
    """The point counts of a run's rounds of scoring, and the scores that follow from them."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        # The order lists the classes as they are learned, then those that the run does not reach.
        self._index_of = metrics.places_of(plan.order)
        self._names = [plan.table[class_id].name for class_id in plan.order]
        self._columns = [self._index_of[list(task.classes)] for task in plan.tasks]
        self._learned = [int(columns.max()) + 1 for columns in self._columns]
        self._classes = self._learned[-1]
        domains = len(plan.tasks) if plan.domains else 1
        self._counts = np.zeros((domains, len(plan.order), self._classes, 2), np.int64)
        self._rounds: list[Round] = []
        self.scored = 0

    def add(
        self, truth: Labels, predicted: Labels, unknown: Array | None = None, domain: int = 0
    ) -> None:
        """Count one cloud. `unknown` marks the points whose open answer is none of the classes."""
        rows = self._index_of[truth]
        columns = self._index_of[predicted]
        scored = columns[rows >= 0]
        if len(scored) and not 0 <= scored.min() <= scored.max() < self._classes:
            raise ValueError("the learner left a validation point without a learned class")
        counts = self._counts[domain]
        counts += metrics.count_points(rows, columns, counts.shape[:2], unknown)
        self.scored += 1

    def close(self, task: int, clouds: int = 0, within: bool = False) -> None:
        """End a round after that many training clouds: after the task, or `within` it."""
        self._rounds.append(Round(task, clouds, within, self._counts))
        self._counts = np.zeros_like(self._counts)

    def state(self) -> dict[str, Any]:
        return {"rounds": [list(each) for each in self._rounds], "scored": self.scored}

    def restore(self, state: dict[str, Any]) -> None:
        self._rounds = [Round(*each) for each in state["rounds"]]
        self.scored = state["scored"]

    def scores(self) -> dict[str, Any]:
        """The part of results.json that derives from the tasks closed so far."""
        table = self._plan.table
        trained = [each for each in self._rounds if each.task != BEFORE_TRAINING]
        ends = [each for each in trained if not each.within]
        untrained = self._rounds[0] if self._plan.domains else None
        scores: dict[str, Any] = {
            "classes": self._names[: self._classes],
            "classes_not_reached": self._names[self._classes :],
            "tasks": [
                {"name": task.name, "classes": [table[class_id].name for class_id in task.classes]}
                for task in self._plan.tasks
            ],
            **self._closed_scores(ends, untrained),
            **self._open_scores(ends, untrained),
        }
        anytime_metrics, anytime = self._anytime_scores(trained)
        if len(trained) > len(ends):
            scores["metrics_open"] |= anytime_metrics
            scores["anytime"] = anytime
        else:
            scores["metrics_open"] |= dict.fromkeys(anytime_metrics)
        return metrics.as_json(scores)

    def _closed_scores(self, ends: list[Round], untrained: Round | None) -> dict[str, Any]:
        iou = np.array([self._iou(end.task, end.closed) for end in ends])
        iou_seen = np.array([self._iou(end.task, end.closed, seen_only=True) for end in ends])
        accuracy = np.array([self._accuracy(end.task, end.closed, seen_only=True) for end in ends])
        at_first = self._accuracy(untrained.task, untrained.closed) if untrained else None
        scores: dict[str, Any] = {
            "confusion": [end.closed.sum(axis=0) for end in ends],
            "iou": iou,
            "iou_seen": iou_seen,
            "accuracy": accuracy,
            "miou": [metrics.mean(row) for row in iou],
            "miou_all": np.nansum(iou, axis=1) / len(self._names),
            "miou_seen": [metrics.mean(row) for row in iou_seen],
            "forgetting": self._by_name(metrics.forgetting(self._when_learned(iou), iou[-1])),
            "metrics": metrics.continual_metrics(accuracy, at_first),
        }
        if untrained:
            scores["domain_confusion"] = [each.closed for each in (untrained, *ends)]
            scores["accuracy_untrained"] = at_first
        return scores

    def _open_scores(self, ends: list[Round], untrained: Round | None) -> dict[str, Any]:
        iou = np.array([self._iou(end.task, end.open) for end in ends])
        accuracy = np.array([self._accuracy(end.task, end.open) for end in ends])
        at_first = self._accuracy(untrained.task, untrained.open) if untrained else None
        scores: dict[str, Any] = {
            "confusion_open": [end.open.sum(axis=0) for end in ends],
            "iou_open": iou,
            "accuracy_open": accuracy,
            "miou_open": [metrics.mean(row) for row in iou],
            "forgetting_open": self._by_name(self._when_learned(iou) - iou[-1]),
            "metrics_open": metrics.continual_metrics(accuracy, at_first),
        }
        if untrained:
            scores["domain_confusion_open"] = [each.open for each in (untrained, *ends)]
            scores["accuracy_untrained_open"] = at_first
        return scores

    def _anytime_scores(self, rounds: list[Round]) -> tuple[dict[str, float], dict[str, Any]]:
        """The metrics over all rounds, those within the tasks too, and each round's open scores."""
        tasks = np.array([each.task for each in rounds])
        accuracy = np.array([self._accuracy(each.task, each.open) for each in rounds])
        by_round = {
            "task": tasks,
            "clouds": [each.clouds for each in rounds],
            "confusion_open": [
                each.open if self._plan.domains else each.open[0] for each in rounds
            ],
            "accuracy_open": accuracy,
            "average_accuracy": metrics.average_accuracies(accuracy, tasks),
            "worst_case_accuracy": metrics.worst_case_accuracies(accuracy, tasks),
        }
        return metrics.anytime_metrics(accuracy, tasks), by_round

    def _iou(self, task: int, counts: Array, seen_only: bool = False) -> Array:
        return metrics.iou(counts.sum(axis=0), self._learned[task], seen_only)[: self._classes]

    def _accuracy(self, task: int, counts: Array, seen_only: bool = False) -> Array:
        """The mean IoU on each task, in a round of scoring after `task` or within it."""
        if not self._plan.domains:
            iou = self._iou(task, counts, seen_only)
            return np.array([metrics.mean(iou[columns]) for columns in self._columns])
        # A class that a domain lacks is left out, or one stray point would move its mean.
        each = [metrics.iou(part, len(part))[: len(part)][part.any(axis=1)] for part in counts]
        return np.array([metrics.mean(iou) for iou in each])

    def _when_learned(self, iou: Array) -> Array:
        """Each class's IoU after the task that brought it."""
        classes = np.arange(self._classes)
        first = np.searchsorted(self._learned, classes, side="right")
        return iou[np.minimum(first, len(iou) - 1), classes]

    def _by_name(self, values: Array) -> dict[str, float]:
        return dict(zip(self._names, values, strict=False))
