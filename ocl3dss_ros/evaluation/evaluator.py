"""Follows a stream, scores the learner's predictions and writes the results."""

import json
from pathlib import Path
from typing import Any

from ..files import replacing, require_writable
from ..protocol import Event, Plan
from ..protocol.stream import BEFORE_TRAINING
from ..scan import Labels
from .console import Display
from .tally import Tally

FORMAT_VERSION = 1


class Evaluator:
    def __init__(self, plan: Plan, output: Path, display: Display) -> None:
        require_writable("output", output / "results.json")
        self._plan, self._output, self._display = plan, output, display
        self._tally = Tally(plan)
        self._last_scored: tuple[Event, Labels] | None = None

    def follow(self, event: Event, predicted: Labels | None = None) -> dict[str, Any] | None:
        """Returns the scores so far when a task's scoring ends."""
        step = event.step
        self._display.follow(step)
        if step.kind == "validate":
            assert event.labels is not None and predicted is not None
            self._tally.add(event.labels, predicted, step.domain)
            self._last_scored = event, predicted
        elif step.kind == "score":
            self._tally.close(step.task)
            if step.task != BEFORE_TRAINING:
                scores = self._tally.scores()
                self._display.task_scored(step.task, scores["miou"][-1])
                return scores
        return None

    def finish(
        self, settings: dict[str, Any], sent: int, trained: int, memory_bytes: int
    ) -> dict[str, Any]:
        from .report import write_report  # matplotlib takes a second to import.

        results = {
            "format_version": FORMAT_VERSION,
            "settings": {**settings, "output": str(self._output)},
            "synthetic": self._plan.synthetic,
            **self._tally.scores(),
            "counts": {"sent": sent, "trained": trained, "scored": self._tally.scored},
            "memory_bytes": memory_bytes,
        }
        with replacing(self._output / "results.json") as partial:
            partial.write_text(json.dumps(results, allow_nan=False) + "\n", "utf-8")
        assert self._last_scored is not None
        write_report(self._output / "report.html", results, self._plan, *self._last_scored)
        self._display.summary(results, self._output)
        return results
