"""The learner's side of a benchmark."""

from ..core.scan import Prediction
from ..io import checkpoint
from ..learner import Learner
from ..settings import Settings, mounting_of
from ..settings.unused import without_unused
from .folder import RunFolder
from .protocol import Event
from .protocol.stream import BEFORE_TRAINING


class Driver:
    """Drives a learner through a benchmark's stream, and saves it after each task."""

    def __init__(self, settings: Settings, tasks_done: int = 0) -> None:
        self._settings = settings
        self._folder = RunFolder(settings)
        if tasks_done:
            changes = {"threads": settings.threads, "recompute": settings.recompute}
            saved = self._folder.saved("learner", tasks_done)
            self.learner = Learner.load(saved, allow_plugins=True, **changes)
            self._trained = checkpoint.read(self._folder.saved("trained", tasks_done))["clouds"]
        else:
            # No mounting applies to a benchmark's scans, so its model must not keep one.
            settings = Settings(**settings.resolved() | mounting_of(Settings()))
            self.learner = Learner(without_unused(settings))
            self._trained = 0

    def follow(self, event: Event) -> Prediction | None:
        step, scan, labels = event
        if step.kind == "start":
            self.learner.start_task(step.classes, step.clouds)
        elif step.kind == "finish":
            self.learner.finish_task()
        elif step.kind == "train":
            assert scan is not None
            self.learner.learn(scan, labels, step.classes)
            self._trained += 1
        elif step.kind == "validate":
            assert scan is not None
            return self.learner.predict(scan, among=step.classes, unknown=False)
        elif step.kind == "score" and step.task != BEFORE_TRAINING:
            done = step.task + 1
            checkpoint.write(self._folder.saved("trained", done), {"clouds": self._trained})
            self.learner.save(self._folder.saved("learner", done))
        return None

    def finish(self) -> dict[str, int]:
        """Save the checkpoint, and return the learner's figures for `Evaluator.finish`."""
        if self._settings.checkpoint:
            self.learner.save(self._settings.checkpoint)
        return {"trained": self._trained, "memory_bytes": self.learner.memory_bytes}
