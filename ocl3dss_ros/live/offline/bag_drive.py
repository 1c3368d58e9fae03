"""A bag's way through the pipeline: its poses first, and its clouds a little later."""

import logging
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ...errors import InputError
from ...io.bags.messages import CLOUD
from ...io.bags.reading import Bag, RawMessage
from ...io.progress import with_bar
from ...settings import comma_list
from ...settings.live import lidar_topics
from ..cloud import decode
from ..odometry import require_estimator
from ..pipeline import Segmented
from .bag_poses import BagPoses
from .job import OfflineJob

logger = logging.getLogger(__name__)


class Passed(NamedTuple):
    """A message that has had its turn. A sound cloud comes decoded and segmented too."""

    message: RawMessage
    cloud: Any = None
    segmented: Segmented | None = None


def lidars_in(bag: Bag, topic: str | None, usual: str | None = None) -> list[str]:
    """The cloud topics that `topic` lists, or else the `usual` ones, or the only one."""
    given = comma_list(topic or "")
    return [*dict.fromkeys(bag.cloud_topics(given or lidar_topics(usual), or_only=not given))]


class BagDrive:
    """Segments a bag's clouds, each with the poses that were recorded round it."""

    def __init__(self, job: OfflineJob, bag: Bag, *, needs_poses: bool = False) -> None:
        self._job, self._bag = job, bag
        self.topics = lidars_in(bag, job.settings.topic, job.learner.settings.topic)
        self.poses = BagPoses(bag, job.settings.odom_topic, job.warn)
        self.pose_topics = self.poses.topics
        self.pipeline = job.new_pipeline(needs_poses=needs_poses)
        self.done = 0
        self._numbers = dict.fromkeys(self.topics, 0)
        self._faults: list[str] = []

    def run(self, others: Iterable[str] = ()) -> Iterator[Passed]:
        """Every message of the clouds, the poses and the `others`, in the bag's order."""
        bag, poses, frames = self._bag, self.poses, self.pipeline.frames
        poses.find_frames()
        poses.begin(frames)
        channels = bag.channels_of([*self.topics, *poses.topics, *others])
        messages = poses.held_back(bag.raw_messages(channels), frames)
        for message in with_bar(messages, sum(channels.values()), "segmenting"):
            is_cloud = message.topic in self.topics and message.kind == CLOUD
            yield self._segment(message) if is_cloud else Passed(message)
        if self._faults and not self.done:
            raise InputError(f"{bag.path}: no cloud can be segmented: {self._faults[0]}")
        if faults := self._faults:
            logger.warning("%s: left out %d cloud(s), first %s.", bag.path, len(faults), faults[0])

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
