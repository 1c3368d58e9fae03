"""The threads that segment each lidar's newest cloud. They never wait for learning."""

import time
from collections import deque
from collections.abc import Callable
from threading import Condition, Event, Lock, Thread
from typing import Any, NamedTuple

from ..io.inspector import Inspector
from ..io.pointcloud2 import Cloud, decode
from ..native.threads import occupying_a_core
from ..pipeline import Pipeline, Result
from .status import Status

_MAX_CLOUDS = 40  # Of each lidar,
_MAX_POINTS = 5_000_000  # and in those together.


class RecentClouds:
    """The last clouds of each lidar. Any thread may use it."""

    def __init__(self) -> None:
        self._clouds: dict[str, deque[Cloud]] = {}
        self._lock = Lock()

    def add(self, cloud: Cloud) -> None:
        with self._lock:
            own = self._clouds.setdefault(cloud.topic, deque(maxlen=_MAX_CLOUDS))
            if own and (cloud.stamp <= own[-1].stamp or cloud.frame != own[-1].frame):
                own.clear()  # Their transforms no longer hold.
            own.append(cloud)
            while len(own) > 1 and sum(len(each.scan) for each in own) > _MAX_POINTS:
                own.popleft()

    def by_lidar(self) -> list[list[Cloud]]:
        """Each lidar's clouds, oldest first."""
        with self._lock:
            return [list(own) for own in self._clouds.values()]

    def newest(self) -> list[Cloud]:
        return [own[-1] for own in self.by_lidar()]


class _Job(NamedTuple):
    """A message with the time of its arrival, or a cloud that is segmented again."""

    source: Any
    arrival: float | None = None


class Segmenter:
    """Runs the pipeline, and hands each result to `show`.

    A cloud may start while the last is still under way, but the results keep their order.
    """

    def __init__(self, pipeline: Pipeline, status: Status, show: Callable[[Result], None]) -> None:
        self.recent = RecentClouds()
        self._pipeline = pipeline
        self._status = status
        self._show = show
        self._inspector = Inspector(status.inform, status.warn)
        self._wake = Condition()
        self._waiting: dict[str, _Job] = {}  # By topic, in the order of their turns.
        self._is_stopped = False
        self._starting = Lock()
        self._last_done = Event()
        self._last_done.set()
        # A network keeps every core busy with one cloud.
        count = 2 if pipeline.settings.strategy == "analytic" else 1
        self._threads = [Thread(target=self._run, daemon=True) for _ in range(count)]
        for thread in self._threads:
            thread.start()

    def offer(self, message: Any, topic: str = "") -> None:
        """Take a PointCloud2, in place of one of that topic that still waits."""
        now = time.monotonic()
        self._status.arrivals.append(now)
        self._status.count("clouds")
        with self._wake:
            if topic in self._waiting and self._waiting[topic].arrival is not None:
                self._status.count("drops")
            self._waiting[topic] = _Job(message, now)
            self._wake.notify()

    def repeat(self) -> None:
        """Segment the newest clouds once more."""
        with self._wake:
            for cloud in self.recent.newest():
                self._waiting.setdefault(cloud.topic, _Job(cloud))
            self._wake.notify()

    def stop(self) -> None:
        with self._wake:
            self._is_stopped = True
            self._wake.notify_all()
        for thread in self._threads:
            thread.join()

    def _run(self) -> None:
        while True:
            with self._starting:  # One at a time, so that the recent clouds keep their order.
                with self._wake:
                    self._wake.wait_for(lambda: self._waiting or self._is_stopped)
                    if self._is_stopped:
                        return
                    topic = next(iter(self._waiting))
                    source, arrival = self._waiting.pop(topic)
                cloud = source if arrival is None else self._decode(source, topic)
                if not cloud:
                    continue
                previous = self._last_done
                self._last_done = done = Event()
            with self._status.surviving("cloud refused", "malformed"), occupying_a_core():
                self._segment(cloud, arrival, previous)
            previous.wait()
            done.set()

    def _segment(self, cloud: Cloud, arrival: float | None, previous: Event) -> None:
        if arrival is None:  # A repeated cloud may be a map, and two at once would not fit.
            previous.wait()
        self._show(self._pipeline.run(cloud, wait=previous.wait))
        if arrival is not None:
            self._status.latencies.append(time.monotonic() - arrival)
            self._status.count("segmented")

    def _decode(self, message: Any, topic: str) -> Cloud | None:
        with self._status.surviving("cloud refused", "malformed"):
            cloud = decode(message, topic)
            self._inspector.inspect("the cloud", cloud.points, cloud.scan)
            if cloud.scan.valid.any():  # A map takes seconds, and clicks may go to it meanwhile.
                self.recent.add(cloud)
            return cloud
        return None
