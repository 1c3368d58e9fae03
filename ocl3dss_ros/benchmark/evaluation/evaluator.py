"""Follows a stream, scores the learner's predictions and writes the results."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ...core.classes import ClassInfo
from ...core.scan import OTHER, UNLABELLED, Array, Labels, Scan
from ...io import checkpoint
from ...io.files import replacing
from ...io.results import CLOSED_VIEW, FORMAT_VERSION, OPEN_VIEW, write_results
from ...methods import classifier_of
from ...settings import Settings
from ..folder import RunFolder
from ..protocol import Event, Plan
from ..protocol.stream import BEFORE_TRAINING
from .console import Display
from .tally import Tally
from .tensorboard import log_scores

_VIEW_POINTS = 20_000


class Evaluator:
    """Scores a run as its events pass, saves after each task, and writes the results."""

    def __init__(self, settings: Settings, plan: Plan, display: Display, tasks_done: int) -> None:
        self._settings = settings
        self._plan = plan
        self._display = display
        self._folder = RunFolder(settings)
        self._code = self._folder.code()
        self._tally = Tally(plan)
        self._view = View()
        self._sent = 0
        self._began = time.monotonic()
        if tasks_done:
            state = checkpoint.read(self._folder.saved("scores", tasks_done))
            self._tally.restore(state["tally"])
            self._view = View(**{"format_version": CLOSED_VIEW, **state["view"]})
            self._sent = state["sent"]
            self._began -= state["seconds"]
            display.resumed(tasks_done, self._sent + self._tally.scored)

    def follow(
        self, event: Event, predicted: Labels | None = None, unknown: Array | None = None
    ) -> dict[str, Any] | None:
        """Take in an event and its prediction. Returns the scores so far if a task is scored."""
        step, scan, truth = event
        self._display.follow(step)
        if step.kind == "train":
            self._sent += 1
        elif step.kind == "validate":
            assert scan is not None and truth is not None and predicted is not None
            self._tally.add(truth, predicted, unknown, step.domain)
            if step.task != BEFORE_TRAINING:
                self._view.add(step.task, scan, truth, predicted, unknown)
        elif step.kind == "score_within":
            self._tally.close(step.task, self._sent, within=True)
        elif step.kind == "score":
            self._tally.close(step.task, self._sent)
            if step.task != BEFORE_TRAINING:
                return self._end_task(step.task)
        return None

    def finish(self, trained: int, memory_bytes: int) -> dict[str, Any]:
        from ...reports import write_run_report  # Plotly is slow to import.

        plan = self._plan
        output = self._folder.path
        settings = {**self._settings.resolved(), **plan.recorded, "output": str(output)}
        if settings["backbone"] == "unet_small" and classifier_of(settings["strategy"]):
            settings["backbone"] = "geometric"  # It got a network's default, and has no network.
        results = {
            "format_version": FORMAT_VERSION,
            **self._code,
            "settings": settings,
            "synthetic": plan.synthetic,
            **self._tally.scores(),
            "counts": {"sent": self._sent, "trained": trained, "scored": self._tally.scored},
            "memory_bytes": memory_bytes,
            "seconds": time.monotonic() - self._began,
            "scenes": plan.scenes,
            "statistics": plan.statistics,
        }
        self._view.write(output / "view.npz", plan.table)
        write_run_report(output, results)
        # Last, because this file marks the run as finished.
        write_results(output, results)
        self._folder.drop_progress()
        self._display.summary(results, output)
        return results

    def _end_task(self, task: int) -> dict[str, Any]:
        state = {
            "tally": self._tally.state(),
            "view": vars(self._view),
            "sent": self._sent,
            "seconds": time.monotonic() - self._began,
        }
        checkpoint.write(self._folder.saved("scores", task + 1), state)
        self._folder.drop_old_progress()
        scores = self._tally.scores()
        self._display.task_scored(task, scores)
        if self._settings.tensorboard:
            log_scores(self._folder.path / "tensorboard", scores)
        return scores


@dataclass
class View:
    """The content of view.npz: the last validation scene, thinned, with each task's answers."""

    xyz: Array = field(default_factory=lambda: np.zeros((0, 3), np.float32))
    truth: Array = field(default_factory=lambda: np.zeros(0, np.uint16))
    predicted: list[Array] = field(default_factory=list)
    format_version: int = OPEN_VIEW  # A run that began with closed answers goes on with them.

    def add(
        self, task: int, scan: Scan, truth: Labels, predicted: Labels, unknown: Array | None
    ) -> None:
        if unknown is not None and self.format_version == OPEN_VIEW:
            predicted = np.where(unknown, OTHER, predicted)
        valid = np.flatnonzero(scan.valid)
        points = valid[np.linspace(0, len(valid) - 1, min(len(valid), _VIEW_POINTS)).astype(int)]
        xyz = scan.xyz[points].astype(np.float32)
        truth = truth[points].astype(np.uint16)
        predicted = predicted[points].astype(np.uint16)
        scored = truth != UNLABELLED
        # Task-incremental scoring brings one scene several times, with a task's points each.
        again = len(self.predicted) > task and np.array_equal(xyz, self.xyz)
        self.truth = np.where(scored, truth, self.truth) if again else truth
        earlier = self.predicted[task] if again else np.uint16(UNLABELLED)
        self.xyz = xyz
        self.predicted[task:] = [np.where(scored, predicted, earlier)]

    def write(self, path: Path, table: Sequence[ClassInfo]) -> None:
        with replacing(path) as partial:
            np.savez_compressed(
                partial,
                format_version=self.format_version,
                xyz=self.xyz,
                truth=self.truth,
                predicted=np.array(self.predicted),
                names=np.array([info.name for info in table]),
                colors=np.array([info.color for info in table], np.uint8),
            )
