"""A bag's way through the pipeline: its poses first, and its clouds a little later."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ...errors import InputError
from ...io.bags.messages import CLOUD, ODOMETRY, OLD_TRANSFORMS, TRANSFORMS
from ...io.bags.reading import Bag, RawMessage
from ...io.progress import with_bar
from ...settings import comma_list
from ...settings.live import lidar_topics
from ..cloud import decode
from ..odometry import require_estimator
from ..pipeline import Segmented
from .job import OfflineJob

_HOLD = 500_000_000
"""Nanoseconds of the recording. A cloud's transform is interpolated from those that follow it."""

logger = logging.getLogger(__name__)


class Passed(NamedTuple):
    """A message that has had its turn. A sound cloud comes decoded and segmented too."""

    message: RawMessage
    cloud: Any = None
    segmented: Segmented | None = None


class BagDrive:
    """Segments a bag's clouds, each with the poses that were recorded round it."""

    def __init__(self, job: OfflineJob, bag: Bag, *, needs_poses: bool = False) -> None:
        self._job, self._bag = job, bag
        given = comma_list(job.settings.topic or "")
        usual = lidar_topics(job.learner.settings.topic)
        self.topics = [*dict.fromkeys(bag.cloud_topics(given or usual, or_only=not given))]
        self.poses = bag.pose_topics(job.settings.odom_topic)
        self.pose_topics = [*self.poses.moving, *self.poses.static, *self.poses.odometry]
        self.pipeline = job.new_pipeline(needs_poses=needs_poses)
        self.done = 0
        self._numbers = dict.fromkeys(self.topics, 0)
        self._faults: list[str] = []

    def run(self, others: Iterable[str] = ()) -> Iterator[Passed]:
        """Every message of the clouds, the poses and the `others`, in the bag's order."""
        bag = self._bag
        self._find_frames()
        channels = bag.channels_of([*self.topics, *self.pose_topics, *others])
        messages = self._held_back(bag.raw_messages(channels))
        for message in with_bar(messages, sum(channels.values()), "segmenting"):
            is_cloud = message.topic in self.topics and message.kind == CLOUD
            yield self._segment(message) if is_cloud else Passed(message)
        if self._faults and not self.done:
            raise InputError(f"{bag.path}: no cloud can be segmented: {self._faults[0]}")
        if faults := self._faults:
            logger.warning("%s: left out %d cloud(s), first %s.", bag.path, len(faults), faults[0])

    def _find_frames(self) -> None:
        """Read how the frames are joined, which the bag may say only after its first clouds."""
        bag, poses = self._bag, self.poses
        # Backwards, so that a static transform that changes later starts with its first value.
        for message in reversed([*bag.raw_messages(bag.channels_of(poses.static))]):
            self._add_poses(message)
        # Or else the first poses would be estimated, in another frame than the rest.
        first = None
        for message in bag.raw_messages(bag.channels_of([*poses.moving, *poses.odometry])):
            first = first or message
            if message.time > first.time + _HOLD:
                break
            self._add_poses(message)

    def _held_back(self, messages: Iterable[RawMessage]) -> Iterator[RawMessage]:
        """All are held, not only the clouds, so that a new bag is written in order."""
        held: deque[RawMessage] = deque()
        for message in messages:
            while held and abs(message.time - held[0].time) > _HOLD:
                yield held.popleft()
            if message.topic in self.pose_topics:
                self._add_poses(message)
            held.append(message)
        yield from held

    def _add_poses(self, message: RawMessage) -> None:
        try:
            content = self._bag.decode(message)
        except InputError:
            self._job.warn(f"{self._bag.path}: a damaged message of {message.topic} gives no pose")
            return
        if message.topic in self.poses.odometry and message.kind == ODOMETRY:
            self.pipeline.frames.add_odometry(content)
        elif message.kind in (TRANSFORMS, OLD_TRANSFORMS):
            self.pipeline.frames.add_transforms(content, message.topic in self.poses.static)

    def _segment(self, message: RawMessage) -> Passed:
        cloud = self._bag.decode(message)
        self._numbers[message.topic] += 1
        try:
            decoded = decode(cloud, message.topic)
            segmented = self._job.segment(self.pipeline, self._bag.path, decoded)
        except InputError as error:
            number = self._numbers[message.topic]
            self._faults.append(f"message {number} of {message.topic}: {error}")
            return Passed(message)
        if self.pipeline.lacks_estimator:
            require_estimator()
        self.done += 1
        return Passed(message, cloud, segmented)
