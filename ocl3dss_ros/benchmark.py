"""The benchmark in one process. The ROS nodes drive the same stream, pupil and evaluator."""

from typing import Any

from .evaluation.console import Display
from .evaluation.evaluator import Evaluator
from .files import require_writable
from .learner import Learner
from .protocol import Event, open_stream
from .scan import Prediction
from .settings import Settings


class Pupil:
    """A learner that follows a stream."""

    def __init__(self, settings: Settings) -> None:
        if settings.checkpoint:
            require_writable("checkpoint", settings.checkpoint)
        self.learner = Learner(settings)
        self._trained = 0

    def follow(self, event: Event) -> Prediction | None:
        step, scan, labels = event
        if step.kind == "start":
            self.learner.start_task(step.classes)
        elif step.kind == "finish":
            self.learner.finish_task()
        elif step.kind == "train":
            assert scan is not None
            self.learner.learn(scan, labels, step.classes)
            self._trained += 1
        elif step.kind == "validate":
            assert scan is not None
            return self.learner.predict(scan, among=step.classes, unknown=False)
        return None

    def finish(self) -> dict[str, Any]:
        """What the evaluator needs to know of the learner."""
        settings = self.learner.settings
        if settings.checkpoint:
            self.learner.save(settings.checkpoint)
        return {
            "settings": settings.resolved(),
            "trained": self._trained,
            "memory_bytes": self.learner.memory_bytes,
        }


def check(settings: Settings) -> None:
    """Raise what bad data or paths would raise in a node, before any node starts."""
    open_stream(settings)
    require_writable("output", settings.output / "results.json")
    if settings.checkpoint:
        require_writable("checkpoint", settings.checkpoint)


def run(settings: Settings, quiet: bool = True) -> dict[str, Any]:
    """Write results.json and report.html into `output`, and return the results."""
    stream = open_stream(settings)
    pupil = Pupil(settings)
    sent = 0
    with Display(stream.plan, quiet) as display:
        evaluator = Evaluator(stream.plan, settings.output, display)
        for event in stream:
            training = event.step.kind == "train"
            sent += training
            prediction = pupil.follow(event if training else event._replace(labels=None))
            evaluator.follow(event, prediction.labels if prediction else None)
        return evaluator.finish(sent=sent, **pupil.finish())
