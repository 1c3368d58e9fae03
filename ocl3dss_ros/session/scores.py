"""A live model's running IoU and forgetting, from the labels that it is given."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Lock
from typing import Any

import numpy as np

from ..core import metrics
from ..core.scan import OTHER, Array, Labels, Scan, class_ids_in
from ..learner.learner import Learner
from ..learner.snapshot import Snapshot

_WINDOW = 100  # The messages that the running IoU is taken over.
_ENOUGH_POINTS = 1000  # With fewer in its reference, a class moves to a message with twice as many.
_MAX_KEPT_POINTS = 5_000_000  # In all references together.

Labelled = Sequence[tuple[Scan, Labels]]
"""One message of labels: each cloud that it labels, with those labels."""
ClassCounts = dict[int, Array]
"""By class id, the 2 x 2 confusion matrix of that class against all else."""


@dataclass(eq=False)
class _Kept:
    """A message that is the reference of some classes."""

    clouds: Labelled
    scored_at: int = 0  # The number of the message after which it was last scored.

    @property
    def size(self) -> int:
        return sum(len(scan) for scan, _ in self.clouds)


@dataclass
class _Reference:
    """The message on which a class's forgetting is measured, and the class's IoU on it."""

    kept: _Kept
    points: int
    best: float = np.nan
    latest: float = np.nan


class RunningScores:
    """Scores each message of labels before it is learned. Any thread may read the summary.

    A fall of the running IoU may only mean a harder place. So forgetting is measured as in the
    benchmark, on points that stay the same: each class keeps an early message as its reference.
    """

    def __init__(self, current_learner: Callable[[], Learner]) -> None:
        self._current_learner = current_learner
        self._lock = Lock()
        self._restart()

    @contextmanager
    def scoring(self, clouds: Labelled) -> Iterator[None]:
        """Learn the message within this block. If that is refused, it does not count."""
        with self._lock:
            before = self._follow_model()
        counts = _count(before, clouds)
        yield
        with self._lock:
            after = self._follow_model()
            self._messages += 1
            self._window.append(counts)
            self._sum_window()
            self._choose_references(clouds, after.table.learned)
            kept = min(self._kept(), key=lambda each: each.scored_at, default=None)
        if kept:  # One for each message, in turn, so that the cost does not grow with the classes.
            self._score_again(kept, after)

    def summary(self) -> dict[str, Any]:
        """The scores of the learned classes by name, as JSON, with None for what is not known."""
        with self._lock:
            table = self._follow_model().table
            names = {number: table.of_id[number].name for number in table.learned}
            iou = {name: self._iou.get(number, np.nan) for number, name in names.items()}
            lost = {number: each.best - each.latest for number, each in self._references.items()}
            forgetting = {name: lost.get(number, np.nan) for number, name in names.items()}
            scores = {
                "messages": self._messages,
                "miou": metrics.mean(np.array([*iou.values()])),
                "iou": iou,
                "points": {name: self._points.get(number, 0) for number, name in names.items()},
                "mean_forgetting": metrics.mean(np.array([*forgetting.values()])),
                "forgetting": forgetting,
            }
        return metrics.as_json(scores)

    def _restart(self) -> None:
        self._learner = self._current_learner()
        self._messages = 0
        self._window: deque[ClassCounts] = deque(maxlen=_WINDOW)
        self._references: dict[int, _Reference] = {}
        self._sum_window()

    def _follow_model(self) -> Snapshot:
        """The model as it is now. The scores of another model, or of a class that is gone, go."""
        if self._current_learner() is not self._learner:
            self._restart()
        model = self._learner.snapshot()
        for number in {*self._iou, *self._references}.difference(model.table.learned):
            self._references.pop(number, None)
            for counts in self._window:
                counts.pop(number, None)
            self._sum_window()
        return model

    def _sum_window(self) -> None:
        total = _summed(self._window)
        self._iou = {number: _iou(counts) for number, counts in total.items()}
        self._points = {number: counts[0].sum() for number, counts in total.items()}

    def _kept(self) -> list[_Kept]:
        return [*dict.fromkeys(each.kept for each in self._references.values())]

    def _choose_references(self, clouds: Labelled, learned: Sequence[int]) -> None:
        kept = _Kept(clouds)
        if kept.size + sum(each.size for each in self._kept()) > _MAX_KEPT_POINTS:
            return
        labels = np.concatenate([labels[scan.valid] for scan, labels in clouds])
        points = np.bincount(labels, minlength=OTHER)
        for number in learned:
            earlier = self._references[number].points if number in self._references else 0
            if earlier < _ENOUGH_POINTS and points[number] > 2 * earlier:
                self._references[number] = _Reference(kept, points[number])

    def _score_again(self, kept: _Kept, model: Snapshot) -> None:
        counts = _count(model, kept.clouds)
        with self._lock:
            kept.scored_at = self._messages
            for number, reference in self._references.items():
                if reference.kept is kept:
                    reference.latest = _iou(counts[number])
                    reference.best = np.fmax(reference.best, reference.latest)


def _count(model: Snapshot, clouds: Labelled) -> ClassCounts:
    return _summed([_count_cloud(model, scan, labels) for scan, labels in clouds])


def _count_cloud(model: Snapshot, scan: Scan, labels: Labels) -> ClassCounts:
    """The counts of the learned classes that it labels. Any other may be among OTHER's points."""
    present = class_ids_in(labels[scan.valid])
    ids = [number for number in present if number in model.table.learned]
    if not ids:
        return {}
    rest = len(ids)
    row_of = metrics.places_of(ids, others=rest)
    rows = np.where(scan.valid & (labels <= OTHER), row_of[labels], -1)
    columns = row_of[model.predict(scan).labels]
    confusion = metrics.closed_confusion(metrics.count_points(rows, columns, (rest + 1, rest + 1)))
    hits = np.diag(confusion)
    missed = confusion.sum(axis=1) - hits
    false = confusion.sum(axis=0) - hits
    return {number: np.array([[hits[n], missed[n]], [false[n], 0]]) for n, number in enumerate(ids)}


def _summed(parts: Sequence[ClassCounts]) -> ClassCounts:
    total: ClassCounts = {}
    for part in parts:
        for number, counts in part.items():
            total[number] = total.get(number, 0) + counts
    return total


def _iou(counts: Array) -> float:
    return float(metrics.iou(counts, learned=1)[0])
