"""The thread that segments each lidar's newest cloud. It never waits for learning."""

import time
from collections.abc import Callable
from threading import Condition, Thread
from typing import Any

from ..io.inspector import Inspector
from .cloud import Cloud, decode
from .frames import ESTIMATED
from .pipeline import Segmented
from .status import Status
from .teaching import Teaching


class SegmentingThread:
    """Runs the pipeline with the model that `teaching` has now, and hands each result to `show`."""

    def __init__(
        self, teaching: Teaching, status: Status, show: Callable[[Segmented], object]
    ) -> None:
        self._teaching, self._status, self._show = teaching, status, show
        self._inspector = Inspector(status.inform, status.warn)
        self._changed = Condition()
        self._next: dict[str, tuple[Any, float]] = {}  # By topic, in the order of their turns.
        self._is_due_again = self._is_stopped = False
        self.fixed_frame = ""  # Of the last cloud that was fused.
        self._thread = Thread(target=self._run, daemon=True)
        self._thread.start()

    def offer(self, message: Any, topic: str = "") -> None:
        """Take a PointCloud2, in place of one of that topic that still waits."""
        self._status.arrivals.append(now := time.monotonic())
        self._status.count("clouds")
        with self._changed:
            if topic in self._next:
                self._status.count("drops")
            self._next[topic] = message, now
            self._changed.notify()

    def repeat(self) -> None:
        """Segment the newest clouds once more."""
        with self._changed:
            self._is_due_again = True
            self._changed.notify()

    def stop(self) -> None:
        with self._changed:
            self._is_stopped = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._next or self._is_due_again or self._is_stopped)
                if self._is_stopped:
                    return
                topic = next(iter(self._next), "")
                job, self._is_due_again = self._next.pop(topic, None), False
            with self._status.surviving("cloud refused", "malformed"):
                if job:
                    self._segment_new(decode(job[0], topic), arrival=job[1])
                else:
                    for cloud in self._teaching.recent.newest():
                        self._segment(cloud)

    def _segment_new(self, cloud: Cloud, arrival: float) -> None:
        self._inspector.inspect("the cloud", cloud.points, cloud.scan)
        if cloud.scan.valid.any():  # A map takes seconds, and clicks may go to it meanwhile.
            self._teaching.recent.add(cloud)
        self._segment(cloud)
        self._status.latencies.append(time.monotonic() - arrival)
        self._status.count("segmented")

    def _segment(self, cloud: Cloud) -> None:
        teaching = self._teaching
        result = teaching.pipeline.segment(cloud, lesson=teaching.lessons, learner=teaching.learner)
        if result.placed and (fixed := result.placed.fixed_frame) != self.fixed_frame:
            how = "by poses that KISS-ICP estimates" if fixed == ESTIMATED else f"in frame {fixed}"
            self._status.inform(f"fusing {how}")
            self.fixed_frame = fixed
        self._show(result)
