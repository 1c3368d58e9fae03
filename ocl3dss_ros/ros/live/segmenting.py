"""The thread that segments the newest cloud. It never waits for learning."""

import time
from collections.abc import Callable
from threading import Condition, Thread
from typing import Any, NamedTuple

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2

from ...classes import find_class
from ...cloud_fields import (
    absent_fields,
    fields_of,
    kept_fields,
    scan_of,
    segmented_fields,
    upright,
)
from ...inspector import Inspector
from ...learner import Learner
from ...scan import Array, Prediction, Scan
from ...settings import Settings, comma_list
from ..cloud import to_cloud
from .status import Status


class Cloud(NamedTuple):
    """A decoded message, in the sensor's own axes."""

    header: Any
    height: int
    points: Array
    scan: Scan

    @classmethod
    def of(cls, message: PointCloud2) -> "Cloud":
        points = fields_of(message)
        return cls(message.header, message.height, points, scan_of(points))

    def segmented(
        self, learner: Learner, settings: Settings
    ) -> tuple[Prediction, dict[str, Array]]:
        prediction = learner.predict(upright(self.scan, settings.up))
        return prediction, segmented_fields(self.scan, prediction, learner.classes)


class Segmenting:
    def __init__(
        self,
        node: Node,
        status: Status,
        learner: Callable[[], Learner],
        settings: Callable[[], Settings],
    ) -> None:
        self.newest: Cloud | None = None
        self._node, self._status, self._learner, self._settings = node, status, learner, settings
        self._segmented = node.create_publisher(PointCloud2, "segmented", 3)
        self._obstacles = node.create_publisher(PointCloud2, "obstacles", 3)
        self._changed = Condition()
        self._inspector = Inspector(lambda text: node.get_logger().info(text), status.warn)
        self._next: tuple[PointCloud2, float] | None = None
        self._is_due_again = False
        self._is_stopped = False
        self._thread = Thread(target=self._run, daemon=True)
        self._thread.start()

    def offer(self, message: PointCloud2, now: float) -> None:
        with self._changed:
            if self._next is not None:
                self._status.count("drops")
            self._next = message, now
            self._changed.notify()

    def repeat(self) -> None:
        """Segment the newest cloud once more."""
        with self._changed:
            self._is_due_again = True
            self._changed.notify()

    def readers(self) -> int:
        return self._segmented.get_subscription_count() + self._obstacles.get_subscription_count()

    def stop(self) -> None:
        with self._changed:
            self._is_stopped = True
            self._changed.notify()
        self._thread.join()

    def close(self) -> None:
        self._node.destroy_publisher(self._segmented)
        self._node.destroy_publisher(self._obstacles)

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._next or self._is_due_again or self._is_stopped)
                if self._is_stopped:
                    return
                job, self._next, self._is_due_again = self._next, None, False
            with self._status.surviving("cloud refused", "malformed"):
                if job:
                    self._segment_new(*job)
                elif self.newest:
                    self._segment(self.newest)

    def _segment_new(self, message: PointCloud2, arrival: float) -> None:
        cloud = Cloud.of(message)
        self._inspector.inspect("the cloud", cloud.points, cloud.scan)
        self._segment(cloud)
        self._status.latencies.append(time.monotonic() - arrival)
        self._status.count("segmented")

    def _segment(self, cloud: Cloud) -> None:
        if cloud.scan.valid.any():
            self.newest = cloud
        learner, settings = self._learner(), self._settings()
        prediction, fields = cloud.segmented(learner, settings)
        wanted = comma_list(settings.keep_fields or "")
        kept = kept_fields(cloud.points, wanted, fields)
        if len(cloud.points) and (missing := absent_fields(cloud.points, wanted)):
            names = ", ".join(cloud.points.dtype.names or ())
            self._status.warn(f"keep_fields: the cloud has no field {min(missing)}, only {names}")
        self._segmented.publish(to_cloud(cloud.header, {**fields, **kept}, cloud.height))
        if self._obstacles.get_subscription_count():
            points = np.flatnonzero(cloud.scan.valid & ~_is_free(prediction, learner, settings))
            obstacles = to_cloud(cloud.header, {n: v.take(points) for n, v in fields.items()})
            obstacles.is_dense = True
            self._obstacles.publish(obstacles)


def _is_free(prediction: Prediction, learner: Learner, settings: Settings) -> Array:
    # A name that is no class yet may be taught later.
    ids = [find_class(learner.classes, name) for name in comma_list(settings.free_classes or "")]
    is_named = np.isin(prediction.labels, [number for number in ids if number is not None])
    return is_named & (prediction.confidence >= settings.free_confidence)
