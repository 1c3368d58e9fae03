"""Learning from the drive on a robot, beside its clouds and never in their way."""

from collections.abc import Callable
from threading import Lock

from ..core.classes import name_key
from ..driven.strip import Strip
from ..pipeline import Pipeline
from ..result import Result
from .worker import Worker


class LiveDrive:
    """Hands the strips to the worker. If that falls behind, it learns only one a lidar.

    Any thread may use it. `on_update` is called on the worker's, when a strip has been learned.
    """

    def __init__(self, pipeline: Pipeline, worker: Worker, on_update: Callable[[], object]) -> None:
        given = pipeline.settings.driven_class
        self._names = [given] if given else []  # All that the class has had, the newest first.
        self._pipeline = pipeline
        self._worker = worker
        self._on_update = on_update
        self._lock = Lock()
        self._due: list[Strip] = []

    @property
    def name(self) -> str | None:
        """The class that is taught. A reset or a load may bring an earlier name back."""
        table = self._pipeline.learner.snapshot().table
        return next(filter(table.find, self._names), self._names[0]) if self._names else None

    def follow_rename(self, old: str, new: str) -> None:
        if self._names and name_key(old) in map(name_key, self._names):
            self._names = [new, *(name for name in self._names if name != new)]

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
            self._due = [*self._due, *strips][-self._pipeline.follower.lidar_count :]
            self._worker.offer_labels(self._learn, nbytes=0)

    def _learn(self) -> None:
        with self._lock:
            strips = self._due
            self._due = []
        for strip in strips:
            if self.name and strip.teach(self._pipeline.learner, self.name) is not None:
                self._on_update()
