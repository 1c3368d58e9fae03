"""The threads that segment each lidar's newest cloud. They never wait for learning."""

import time
from collections.abc import Callable
from threading import Condition, Event, Thread
from typing import Any, NamedTuple

from ..io.inspector import Inspector
from ..native.threads import occupying_a_core
from .cloud import Cloud, decode
from .frames import ESTIMATED
from .pipeline import Segmented
from .status import Status
from .teaching import Teaching


class _Job(NamedTuple):
    """A message with the time of its arrival, or a cloud that is segmented again."""

    source: Any
    arrival: float | None = None


class SegmentingThreads:
    """Runs the pipeline with the model that `teaching` has now, and hands each result to `show`.

    A cloud may start while the last is still under way, but the results keep their order.
    """

    def __init__(
        self, teaching: Teaching, status: Status, show: Callable[[Segmented], object]
    ) -> None:
        self._teaching, self._status, self._show = teaching, status, show
        self._inspector = Inspector(status.inform, status.warn)
        self._changed = Condition()
        self._waiting: dict[str, _Job] = {}  # By topic, in the order of their turns.
        self._is_stopped = False
        self._last_done: Event | None = None
        self.fixed_frame = ""  # Of the last cloud that was fused.
        self._threads = [Thread(target=self._run, daemon=True) for _ in range(2)]
        for thread in self._threads:
            thread.start()

    def offer(self, message: Any, topic: str = "") -> None:
        """Take a PointCloud2, in place of one of that topic that still waits."""
        self._status.arrivals.append(now := time.monotonic())
        self._status.count("clouds")
        with self._changed:
            if topic in self._waiting and self._waiting[topic].arrival is not None:
                self._status.count("drops")
            self._waiting[topic] = _Job(message, now)
            self._changed.notify()

    def repeat(self) -> None:
        """Segment the newest clouds once more."""
        with self._changed:
            for cloud in self._teaching.recent.newest():
                self._waiting.setdefault(cloud.topic, _Job(cloud))
            self._changed.notify()

    def stop(self) -> None:
        with self._changed:
            self._is_stopped = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._is_stopped)
                if self._is_stopped:
                    return
                job = self._waiting.pop(topic := next(iter(self._waiting)))
                previous, self._last_done = self._last_done, (done := Event())
            with self._status.surviving("cloud refused", "malformed"), occupying_a_core():
                self._segment(job, topic, previous)
            if previous:
                previous.wait()
            done.set()

    def _segment(self, job: _Job, topic: str, previous: Event | None) -> None:
        teaching, status = self._teaching, self._status
        cloud = job.source if job.arrival is None else self._decode(job.source, topic)
        lesson = teaching.lessons  # First, so that it is never newer than the model.
        predicted = teaching.pipeline.predict(cloud, teaching.learner, lesson)
        if previous:
            previous.wait()
        result = teaching.pipeline.conclude(predicted)
        if result.placed and (fixed := result.placed.fixed_frame) != self.fixed_frame:
            how = "by poses that KISS-ICP estimates" if fixed == ESTIMATED else f"in {fixed}"
            status.inform(f"fusing {how}")
            self.fixed_frame = fixed
        self._show(result)
        if job.arrival is not None:
            status.latencies.append(time.monotonic() - job.arrival)
            status.count("segmented")

    def _decode(self, message: Any, topic: str) -> Cloud:
        cloud = decode(message, topic)
        self._inspector.inspect("the cloud", cloud.points, cloud.scan)
        if cloud.scan.valid.any():  # A map takes seconds, and clicks may go to it meanwhile.
            self._teaching.recent.add(cloud)
        return cloud
