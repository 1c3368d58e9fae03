"""Scores from point counts, in percent. NaN stands for what is undefined."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .scan import UNLABELLED, Array


def places_of(ids: Sequence[int], others: int = -1) -> Array:
    """A lookup from a label to its place in `ids`. Any other label gets `others`."""
    places = np.full(UNLABELLED + 1, others)
    places[list(ids)] = range(len(ids))
    return places


def count_points(
    rows: Array, columns: Array, shape: Sequence[int], unknown: Array | None = None
) -> Array:
    """The points by true class, predicted class, and whether their open answer is unknown.

    A point whose row is negative is not scored.
    """
    height, width = shape
    cells = 2 * (rows * width + columns) + (0 if unknown is None else unknown)
    return np.bincount(cells[rows >= 0], minlength=2 * height * width).reshape(height, width, 2)


def closed_confusion(counts: Array) -> Array:
    """Those counts as a confusion matrix, with a learned class for every point."""
    return counts.sum(axis=-1)


def open_confusion(counts: Array) -> Array:
    """Those counts as a confusion matrix, with a last column for the answer unknown."""
    unknown = counts[..., 1].sum(axis=-1, keepdims=True)
    return np.concatenate([counts[..., 0], unknown], axis=-1)


def iou(confusion: Array, learned: int, seen_only: bool = False) -> Array:
    """Each class's IoU. Rows are truth and columns predictions, both in the order learned.

    The rows from `learned` on are classes still to come, which `seen_only` leaves out.
    A further column, as for the answer unknown, adds to the misses and has no IoU.
    """
    counts = np.asarray(confusion, np.float64)
    hits = np.diag(counts)[:learned]
    predicted = counts[: learned if seen_only else None, :learned].sum(axis=0)
    union = counts[:learned].sum(axis=1) + predicted - hits
    scores = np.full(counts.shape[1], np.nan)
    np.divide(100 * hits, union, out=scores[:learned], where=union > 0)
    return scores


def mean(values: Array) -> float:
    """The mean of the values that are defined."""
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else np.nan


def forgetting(at_learning: Array, at_end: Array) -> Array:
    """The paper's forgetting: the share of a class's IoU that was lost."""
    lost = np.full(len(at_end), np.nan)
    return np.divide(100 * (at_learning - at_end), at_learning, out=lost, where=at_learning > 0)


def continual_metrics(accuracy: Array, untrained: Array | None = None) -> dict[str, float]:
    """The usual metrics. `accuracy[t, i]` is task i's score after task t; `untrained`, at first."""
    tasks = len(accuracy)
    final = accuracy[-1, :tasks]
    learned = np.diag(accuracy)
    best = np.array([np.fmax.reduce(accuracy[:-1, i]) for i in range(tasks - 1)])
    ahead = np.diag(accuracy, 1)[: tasks - 1]
    return {
        "average_accuracy": mean(final),
        "backward_transfer": mean((final - learned)[:-1]),
        "forward_transfer": np.nan if untrained is None else mean(ahead - untrained[1:tasks]),
        "average_incremental_accuracy": mean(average_accuracies(accuracy, np.arange(tasks))),
        "forgetting_measure": mean(best - final[:-1]),
        "learning_accuracy": mean(learned),
    }


def anytime_metrics(accuracy: Array, tasks: Array) -> dict[str, float]:
    """The anytime metrics of Caccia et al. (2022) and De Lange et al. (2023).

    `accuracy[n, i]` is task i's score in round n, which came while `tasks[n]` was learned.
    """
    return {
        "average_anytime_accuracy": mean(average_accuracies(accuracy, tasks)),
        "minimum_accuracy": mean(_lowest(accuracy, tasks)[-1, : tasks[-1]]),
        "worst_case_accuracy": worst_case_accuracies(accuracy, tasks)[-1],
    }


def average_accuracies(accuracy: Array, tasks: Array) -> Array:
    """In each round, the mean score on the tasks begun so far."""
    return np.array([mean(row[: task + 1]) for row, task in zip(accuracy, tasks, strict=True)])


def worst_case_accuracies(accuracy: Array, tasks: Array) -> Array:
    """In each round, that mean with each earlier task at its lowest score so far."""
    is_current = np.arange(accuracy.shape[1]) == tasks[:, None]
    return average_accuracies(np.where(is_current, accuracy, _lowest(accuracy, tasks)), tasks)


def as_json(value: Any) -> Any:
    """The value in plain lists and numbers, with None for NaN."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_json(item) for item in value]
    return None if isinstance(value, float) and math.isnan(value) else value


def _lowest(accuracy: Array, tasks: Array) -> Array:
    """In each round, each earlier task's lowest score since the task after it began."""
    is_earlier = np.arange(accuracy.shape[1]) < tasks[:, None]
    return np.fmin.accumulate(np.where(is_earlier, accuracy, np.nan))
