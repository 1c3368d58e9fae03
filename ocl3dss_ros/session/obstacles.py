"""A robot's obstacles. They come first: where the labels cannot keep up, they do not wait."""

import math
from collections import defaultdict
from collections.abc import Callable
from threading import Lock
from typing import NamedTuple

import numpy as np

from ..core.scan import UNLABELLED, Array, Prediction
from ..io.output_fields import segmented_fields
from ..io.pointcloud2 import Cloud
from ..mapping.carrying import JudgedScan, carry
from ..pipeline import CloudShape, Pipeline
from ..result import Result
from .coverage import LidarFault

# In seconds.
_MAX_WAIT = 0.25  # Of a cloud for its labels, when the next one comes.
_HOLD = 1.0  # For which a lidar that was behind counts as that, while any cloud of it waits.
_MAX_AGE = 2.0  # Of the labels that are carried over.


class ObstacleCloud(NamedTuple):
    """The points of a cloud that are not free."""

    cloud: Cloud
    fields: dict[str, Array]

    @property
    def is_empty(self) -> bool:
        return not len(self.fields["x"])


class LiveObstacles:
    """Hands each cloud's obstacles to `publish`, but never after those of a newer one.

    Clouds are known by their arrival on the steady clock. Any thread may use it.
    """

    def __init__(
        self, pipeline: Pipeline, publish: Callable[[ObstacleCloud, LidarFault | None], None]
    ) -> None:
        self.is_wanted: Callable[[], bool] = lambda: False
        self._pipeline = pipeline
        self._publish = publish
        self._lock = Lock()
        # By topic.
        self._labelled: dict[str, tuple[float, Result]] = {}
        self._answered_at: dict[str, float] = defaultdict(lambda: -math.inf)
        self._behind_at: dict[str, float] = defaultdict(lambda: -math.inf)

    def after_labels(self, result: Result, fault: LidarFault | None, arrival: float | None) -> None:
        """Take a result that is not blind. A cloud that is segmented again has no arrival."""
        if arrival is not None:
            self._labelled[result.cloud.topic] = arrival, result
        if self.is_wanted() and not self._is_overtaken(result.cloud, arrival):
            fields = _fields(result.cloud, result, result.reason, np.arange(len(result.reason)))
            self._answer(ObstacleCloud(result.cloud, fields), fault, arrival)

    def is_behind(self, topic: str, arrival: float, earlier: list[float]) -> bool:
        """Whether a new cloud's obstacles must not wait. `earlier` clouds are still under way."""
        if not self._pipeline.learner.learned:  # There are no labels to wait for.
            return False
        labelled_at, _ = self._labelled.get(topic, (-math.inf, None))
        waits = [arrival - each for each in earlier if each > labelled_at]
        if not waits or arrival - labelled_at > _MAX_AGE or not self.is_wanted():
            return False
        if max(waits) > _MAX_WAIT:
            self._behind_at[topic] = arrival
        return arrival - self._behind_at[topic] < _HOLD

    def before_labels(
        self, cloud: Cloud, shape: CloudShape, fault: LidarFault | None, arrival: float
    ) -> None:
        """Answer by the cloud's shape and the last labels."""
        _, earlier = self._labelled[cloud.topic]
        before = earlier.segmented.cloud
        judged = JudgedScan(before.scan, earlier.labels, earlier.reason, earlier.segmented.rule)
        motion = shape.cloud.rotation @ self._motion(earlier.cloud, cloud) @ before.rotation.T
        voxel_size = self._pipeline.settings.voxel_size
        reason, sources = carry(judged, motion, shape.cloud.scan, shape.ground, voxel_size)
        self._answer(ObstacleCloud(cloud, _fields(cloud, earlier, reason, sources)), fault, arrival)

    def _motion(self, earlier: Cloud, cloud: Cloud) -> Array:
        """From the earlier cloud's axes to this one's. Without poses, the lidar has not moved."""
        old = self._pipeline.poses.in_world(earlier)
        new = self._pipeline.poses.in_world_now(cloud)
        if old and new and old.world == new.world:
            return np.linalg.inv(new.matrix) @ old.matrix
        return np.eye(4)

    def _is_overtaken(self, cloud: Cloud, arrival: float | None) -> bool:
        return arrival is not None and arrival <= self._answered_at[cloud.topic]

    def _answer(
        self, found: ObstacleCloud, fault: LidarFault | None, arrival: float | None
    ) -> None:
        with self._lock:
            if self._is_overtaken(found.cloud, arrival):
                return
            if arrival is not None:
                self._answered_at[found.cloud.topic] = arrival
            self._publish(found, fault)


def _fields(cloud: Cloud, labelled: Result, reason: Array, sources: Array) -> dict[str, Array]:
    """Those of the cloud's obstacles. `sources` has each point's in `labelled`, or -1."""
    points = np.flatnonzero(reason)
    sources = sources.take(points)

    def taken(values: Array, otherwise: int = 0) -> Array:
        return np.where(sources < 0, values.dtype.type(otherwise), values.take(sources))

    table = labelled.segmented.table
    prediction = Prediction(taken(labelled.labels, UNLABELLED), taken(labelled.confidence))
    fields = segmented_fields(cloud.scan[points], prediction, table.by_id)
    if labelled.found:
        fields["instance"] = taken(labelled.instance)
        fields["moving"] = taken(labelled.moving.view(np.uint8))
    if table.free_names:
        fields["reason"] = reason.take(points)
    return fields
