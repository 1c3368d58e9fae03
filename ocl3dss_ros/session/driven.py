"""Learning from the drive on a robot, beside its clouds and never in their way."""

from collections.abc import Callable
from threading import Lock

from ..driven.strip import Strip
from ..pipeline import Pipeline
from ..result import Result
from .worker import Worker


class LiveDrive:
    """Hands the strips to the worker. If that falls behind, it learns only the newest.

    Any thread may use it. `on_update` is called on the worker's, when a strip has been learned.
    """

    def __init__(self, pipeline: Pipeline, worker: Worker, on_update: Callable[[], object]) -> None:
        self.name = pipeline.settings.driven_class
        self._pipeline = pipeline
        self._worker = worker
        self._on_update = on_update
        self._lock = Lock()
        self._due: list[Strip] = []

    def add(self, result: Result) -> None:
        """Take the next cloud."""
        if self.name and result.pose:
            levelled = result.segmented.cloud
            with self._lock:
                self._offer(self._pipeline.follower.add_cloud(result.cloud, levelled, result.pose))

    def poll(self) -> None:
        with self._lock:
            self._offer(self._pipeline.follower.follow_poses())

    def restart(self) -> None:
        """The way so far teaches no more."""
        with self._lock:
            self._pipeline.follower.restart()
            self._due = []

    def _offer(self, strips: list[Strip]) -> None:
        if strips:
            self._due = strips
            self._worker.offer_labels(self._learn, nbytes=0)

    def _learn(self) -> None:
        with self._lock:
            strips = self._due
            self._due = []
        for strip in strips:
            if self.name and strip.teach(self._pipeline.learner, self.name) is not None:
                self._on_update()
