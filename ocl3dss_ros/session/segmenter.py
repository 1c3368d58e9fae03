"""The threads that segment each lidar's newest cloud. They never wait for learning."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from threading import Condition, Event, Lock, Thread
from typing import Any, NamedTuple

from ..io.inspector import Inspector
from ..io.pointcloud2 import Cloud, decode
from ..native.threads import lower_priority, occupying_a_core
from ..pipeline import CloudShape, Pipeline
from ..result import Result
from .coverage import LidarFault
from .health import LidarHealth
from .obstacles import LiveObstacles
from .status import Status

_MAX_CLOUDS = 40  # Of each lidar,
_MAX_POINTS = 5_000_000  # and in those together.
_NICE = 3  # Of late labels. Learning has 10.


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
    """A message or its cloud with the time of its arrival, or a cloud that is segmented again."""

    topic: str
    source: Any
    arrival: float | None = None
    since: float = math.inf  # The arrival of the oldest message that it replaced, or its own.
    fault: LidarFault | None = None
    shape: CloudShape | None = None


class Segmenter:
    """Runs the pipeline, and hands each result to `show`, with what is wrong with its cloud.

    One thread decodes the clouds, and finds the obstacles of those that would wait too long.
    The others label. A cloud may start while the last is under way, but results keep their order.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        status: Status,
        lidars: Mapping[str, LidarHealth],
        obstacles: LiveObstacles,
        show: Callable[[Result, LidarFault | None], None],
    ) -> None:
        self.recent = RecentClouds()
        self._pipeline = pipeline
        self._status = status
        self._lidars = lidars
        self._obstacles = obstacles
        self._show = show
        self._inspector = Inspector(status.inform, status.warn)
        self._wake = Condition()
        # By topic, in the order of their turns.
        self._to_decode: dict[str, _Job] = {}
        self._to_label: dict[str, _Job] = {}
        self._running: list[tuple[str, float]] = []  # The topic and `since` of each job.
        self._is_stopped = False
        self._last_done = Event()
        self._last_done.set()
        # A network keeps every core busy with one cloud.
        count = 2 if pipeline.settings.strategy == "analytic" else 1
        # A cloud whose obstacles did not wait must leave the cores to those of the next one.
        self._low_priority = ThreadPoolExecutor(count, initializer=partial(lower_priority, _NICE))
        loops = [self._decode_all] + count * [self._label_all]
        self._threads = [Thread(target=loop, daemon=True) for loop in loops]
        for thread in self._threads:
            thread.start()

    def offer(self, message: Any, topic: str) -> None:
        """Take a PointCloud2, in place of one of that topic that still waits."""
        now = time.monotonic()
        self._status.arrivals.append(now)
        self._status.count("clouds")
        self._enqueue(self._to_decode, _Job(topic, message, now, now))

    def repeat(self) -> None:
        """Segment the newest clouds once more."""
        with self._wake:
            for cloud in self.recent.newest():
                job = _Job(cloud.topic, cloud, fault=self._lidars[cloud.topic].verdict)
                self._to_label.setdefault(cloud.topic, job)
            self._wake.notify_all()

    def lag(self, topic: str) -> float:
        """The seconds since the oldest cloud came that no result has answered or overtaken."""
        now = time.monotonic()
        return now - min([now, *self._unanswered(topic)])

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
        self._low_priority.shutdown()

    def _decode_all(self) -> None:
        while job := self._next(self._to_decode):
            with self._refusing(job.topic):
                self._decode(job)
            self._finish(job)

    def _decode(self, job: _Job) -> None:
        assert job.arrival is not None
        lidar = self._lidars[job.topic]
        cloud = decode(job.source, job.topic)
        self._inspector.inspect("the cloud", cloud.points, cloud.scan)
        lidar.judge(cloud, time.monotonic())
        decoded = job._replace(source=cloud, fault=lidar.verdict)
        earlier = [since for since in self._unanswered(job.topic) if since < job.since]
        is_behind = self._obstacles.is_behind(job.topic, job.arrival, earlier)
        if _is_blind(decoded.fault) or not is_behind:
            self._enqueue(self._to_label, decoded)
            return
        lidar.note_overload(time.monotonic())
        self._status.count("early_obstacles")
        with occupying_a_core():
            shape = self._pipeline.shape_of(cloud)
            self._enqueue(self._to_label, decoded._replace(shape=shape))
            self._obstacles.before_labels(cloud, shape, decoded.fault, job.arrival)

    def _label_all(self) -> None:
        while True:
            with self._wake:  # Turns are taken in the order of the clouds.
                if not (job := self._next(self._to_label)):
                    return
                previous, done = self._take_turn()
                # Not before, as a dropped cloud gets no pose. Not after, as a map takes seconds.
                if job.arrival is not None and job.source.scan.valid.any():
                    self.recent.add(job.source)
            with self._refusing(job.topic), occupying_a_core():
                self._label(job, previous)
            previous.wait()
            self._finish(job)
            done.set()

    def _label(self, job: _Job, previous: Event) -> None:
        if job.arrival is None:  # A repeated cloud may be a map, and two at once would not fit.
            previous.wait()
        is_next = not _is_blind(job.fault)  # It would mislead the poses and the map.
        run = partial(self._pipeline.run, job.source, is_next=is_next, wait=previous.wait)
        result = self._low_priority.submit(run, shape=job.shape).result() if job.shape else run()
        if is_next:
            self._obstacles.after_labels(result, job.fault, job.arrival)
        self._show(result, job.fault)
        if job.arrival is not None:
            self._status.latencies.append(time.monotonic() - job.arrival)
            self._status.count("segmented")

    def _enqueue(self, queue: dict[str, _Job], job: _Job) -> None:
        with self._wake:
            replaced = queue.get(job.topic)
            if replaced and replaced.arrival is not None:
                self._status.count("drops")
                job = job._replace(since=replaced.since)
            queue[job.topic] = job
            self._wake.notify_all()

    def _next(self, queue: dict[str, _Job]) -> _Job | None:
        """Wait for a job, which then counts as running. None once it is stopped."""
        with self._wake:
            self._wake.wait_for(lambda: queue or self._is_stopped)
            if self._is_stopped:
                return None
            job = queue.pop(next(iter(queue)))
            self._running.append((job.topic, job.since))
            return job

    def _finish(self, job: _Job) -> None:
        with self._wake:
            self._running.remove((job.topic, job.since))

    def _unanswered(self, topic: str) -> list[float]:
        """The `since` of that lidar's jobs that wait or run."""
        with self._wake:
            queues = self._to_decode, self._to_label
            waiting = [queue[topic].since for queue in queues if topic in queue]
            return waiting + [since for own, since in self._running if own == topic]

    def _take_turn(self) -> tuple[Event, Event]:
        """The end of the last turn at the map, and the event that ends this one."""
        with self._wake:
            previous = self._last_done
            self._last_done = Event()
            return previous, self._last_done

    def _refusing(self, topic: str) -> AbstractContextManager[None]:
        return self._status.surviving(f"cloud refused on {topic}", "malformed")


def _is_blind(fault: LidarFault | None) -> bool:
    return bool(fault and fault.is_blind)
