"""The threads that segment each lidar's newest cloud. They never wait for learning."""

import time
from collections.abc import Callable
from functools import partial
from threading import Condition, Event, Lock, Thread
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
        self._starting, self._last_done = Lock(), Event()
        self._last_done.set()
        self._surviving = partial(status.surviving, "cloud refused", "malformed")
        self.fixed_frame = ""  # Of the last cloud that was fused.
        # A network keeps every core busy with one cloud.
        count = 2 if teaching.settings.strategy == "analytic" else 1
        self._threads = [Thread(target=self._run, daemon=True) for _ in range(count)]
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
            with self._starting:  # One at a time, so that the recent clouds keep their order.
                with self._changed:
                    self._changed.wait_for(lambda: self._waiting or self._is_stopped)
                    if self._is_stopped:
                        return
                    source, arrival = self._waiting.pop(topic := next(iter(self._waiting)))
                cloud = source if arrival is None else None
                with self._surviving():
                    cloud = cloud or self._decode(source, topic)
                if not cloud:
                    continue
                previous, self._last_done = self._last_done, (done := Event())
            with self._surviving(), occupying_a_core():
                self._segment(cloud, arrival, previous)
            previous.wait()
            done.set()

    def _segment(self, cloud: Cloud, arrival: float | None, previous: Event) -> None:
        teaching, status = self._teaching, self._status
        if arrival is None:  # A repeated cloud may be a map, and two at once would not fit.
            previous.wait()
        lesson = teaching.lessons  # First, so that it is never newer than the model.
        predicted = teaching.pipeline.predict(cloud, teaching.learner, lesson)
        previous.wait()
        result = teaching.pipeline.conclude(predicted)
        if result.placed and (fixed := result.placed.fixed_frame) != self.fixed_frame:
            how = "by poses that KISS-ICP estimates" if fixed == ESTIMATED else f"in {fixed}"
            status.inform(f"fusing {how}")
            self.fixed_frame = fixed
        teaching.clicking.saw(result)
        self._show(result)
        if arrival is not None:
            status.latencies.append(time.monotonic() - arrival)
            status.count("segmented")

    def _decode(self, message: Any, topic: str) -> Cloud:
        cloud = decode(message, topic)
        self._inspector.inspect("the cloud", cloud.points, cloud.scan)
        if cloud.scan.valid.any():  # A map takes seconds, and clicks may go to it meanwhile.
            self._teaching.recent.add(cloud)
        return cloud
