"""The threads that segment each lidar's newest cloud. They never wait for learning."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from threading import Condition, Event, Lock, Thread
from typing import Any, NamedTuple

from ..io.inspector import Inspector
from ..io.pointcloud2 import Cloud, decode
from ..native.threads import occupying_a_core
from ..pipeline import Pipeline
from ..result import Result
from .coverage import LidarFault
from .health import LidarHealth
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
    since: float = math.inf  # The arrival of the oldest message that it replaced, or its own.


class Segmenter:
    """Runs the pipeline, and hands each result to `show`, with what is wrong with its cloud.

    A cloud may start while the last is still under way, but the results keep their order.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        status: Status,
        lidars: Mapping[str, LidarHealth],
        show: Callable[[Result, LidarFault | None], None],
    ) -> None:
        self.recent = RecentClouds()
        self._pipeline = pipeline
        self._status = status
        self._lidars = lidars
        self._show = show
        self._inspector = Inspector(status.inform, status.warn)
        self._wake = Condition()
        self._waiting: dict[str, _Job] = {}  # By topic, in the order of their turns.
        self._running: list[tuple[str, float]] = []  # The topic and `since` of each job.
        self._is_stopped = False
        self._starting = Lock()
        self._last_done = Event()
        self._last_done.set()
        # A network keeps every core busy with one cloud.
        count = 2 if pipeline.settings.strategy == "analytic" else 1
        self._threads = [Thread(target=self._run, daemon=True) for _ in range(count)]
        for thread in self._threads:
            thread.start()

    def offer(self, message: Any, topic: str) -> None:
        """Take a PointCloud2, in place of one of that topic that still waits."""
        now = time.monotonic()
        self._status.arrivals.append(now)
        self._status.count("clouds")
        with self._wake:
            replaced = self._waiting.get(topic, _Job(None))
            if replaced.arrival is not None:
                self._status.count("drops")
            self._waiting[topic] = _Job(message, now, min(replaced.since, now))
            self._wake.notify()

    def repeat(self) -> None:
        """Segment the newest clouds once more."""
        with self._wake:
            for cloud in self.recent.newest():
                self._waiting.setdefault(cloud.topic, _Job(cloud))
            self._wake.notify()

    def lag(self, topic: str) -> float:
        """The seconds since the oldest cloud came that no result has answered or overtaken."""
        with self._wake:
            times = [since for own, since in self._running if own == topic]
            times.append(self._waiting.get(topic, _Job(None)).since)
        return max(time.monotonic() - min(times), 0)

    @contextmanager
    def between_clouds(self) -> Iterator[None]:
        """Wait for the clouds that are under way, and keep later ones from the map meanwhile."""
        previous, done = self._take_turn()
        previous.wait()
        try:
            yield
        finally:
            done.set()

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
                    job = self._waiting.pop(topic)
                    self._running.append((topic, job.since))
                cloud = job.source if job.arrival is None else self._decode(job.source, topic)
                fault = self._lidars[topic].verdict
                previous, done = self._take_turn()
            if cloud:
                with self._refusing(topic), occupying_a_core():
                    self._segment(cloud, fault, job.arrival, previous)
            previous.wait()
            with self._wake:
                self._running.remove((topic, job.since))
            done.set()

    def _take_turn(self) -> tuple[Event, Event]:
        """The end of the last turn at the map, and the event that ends this one."""
        with self._wake:
            previous = self._last_done
            self._last_done = Event()
            return previous, self._last_done

    def _segment(
        self, cloud: Cloud, fault: LidarFault | None, arrival: float | None, previous: Event
    ) -> None:
        if arrival is None:  # A repeated cloud may be a map, and two at once would not fit.
            previous.wait()
        is_blind = bool(fault and fault.is_blind)  # It would mislead the poses and the map.
        self._show(self._pipeline.run(cloud, is_next=not is_blind, wait=previous.wait), fault)
        if arrival is not None:
            self._status.latencies.append(time.monotonic() - arrival)
            self._status.count("segmented")

    def _decode(self, message: Any, topic: str) -> Cloud | None:
        with self._refusing(topic):
            cloud = decode(message, topic)
            self._inspector.inspect("the cloud", cloud.points, cloud.scan)
            self._lidars[topic].judge(cloud, time.monotonic())
            if cloud.scan.valid.any():  # A map takes seconds, and clicks may go to it meanwhile.
                self.recent.add(cloud)
            return cloud
        return None

    def _refusing(self, topic: str) -> AbstractContextManager[None]:
        return self._status.surviving(f"cloud refused on {topic}", "malformed")
