"""The camera's node. It translates between ROS and the package `camera`."""

import time
from functools import partial
from typing import Any

import numpy as np
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2
from std_msgs.msg import String

from ..camera.frames import ImageMatch, ImageMatcher, camera_frame
from ..camera.labelling import Labeller
from ..camera.topics import (
    CAMERA_INFO,
    COMPRESSED,
    IMAGE,
    PREVIEW,
    PROGRESS,
    STATUS,
    WORDS,
    info_topic,
    spellings,
)
from ..camera.words import CHECKSUM, Vocabulary
from ..errors import cause_of
from ..frames.mounting import Mounting
from ..io.pointcloud2 import scan_fields
from ..session.status import Status
from ..settings import Settings, thread_count
from ..settings.robot import lidar_topics
from .messages import LATCHED, to_cloud
from .pose_inputs import PoseInputs
from .process import in_turn
from .subscription import Subscriber, resolved, subscribe, why_silent

_SILENCE = 5.0  # Seconds without a message, after which the node says why there may be none.
_MIN_PERIOD = 0.5  # Seconds from one image to the next. Sooner, it would show nothing new.
_KINDS = {IMAGE: Image, COMPRESSED: CompressedImage}


class CameraNode:
    """Its topics. Make it on the executor's thread, and call `label_next` on another."""

    def __init__(self, node: Node, settings: Settings, topic: str) -> None:
        self._node = node
        log = node.get_logger()
        self._status = status = Status(log.info, log.warning)
        self._settings = settings
        self._mounting = Mounting(settings, status.warn)
        self._labeller = Labeller(settings, max(thread_count(settings) - 1, 1), self._report)
        self._matcher = ImageMatcher(settings.label_wait)
        self._vocabulary = Vocabulary()
        self._topic = resolved(node, "label_image" if settings.label_image else "camera", topic)
        self._info_topic = resolved(node, "camera_info", info_topic(settings, self._topic))
        self._lidars = [resolved(node, "topic", name) for name in lidar_topics(settings.topic)]
        self._started_at = time.monotonic()
        self._heard_at = dict.fromkeys([self._topic, *self._lidars], self._started_at)
        self._info: CameraInfo | None = None
        self._images: Subscriber | None = None
        self._fault = ""
        self._is_downloading = False
        self._done = 0
        self._next_at = 0.0
        self._inputs: list[Subscriber | PoseInputs] = [
            PoseInputs(node, self._mounting.frames, settings, status),
            Subscriber(node, CameraInfo, self._info_topic, partial(setattr, self, "_info"), 5, 1),
        ]
        for lidar in self._lidars:
            self._inputs.append(
                Subscriber(node, PointCloud2, lidar, partial(self._on_cloud, lidar), 5)
            )
        subscribe(node, String, WORDS, self._on_words, LATCHED)
        self._labels = node.create_publisher(PointCloud2, "labels", 5)
        self._preview = node.create_publisher(CompressedImage, PREVIEW, 1)
        self._said = node.create_publisher(String, STATUS, LATCHED)
        self._progress = node.create_publisher(String, PROGRESS, LATCHED)
        node.create_timer(0.5, self._poll, clock=Clock(clock_type=ClockType.STEADY_TIME))
        log.info(f"listening on {self._topic}, {self._info_topic} and {', '.join(self._lidars)}")

    def label_next(self) -> None:
        """Of the images that have come since the last, label the one nearest to a cloud."""
        now = time.monotonic()
        is_watched = self._preview.get_subscription_count() > 0
        if now < self._next_at or not self._info or not (self._vocabulary.words or is_watched):
            return
        if matches := in_turn(self._node, self._matcher.take, now).result():
            self._next_at = now + _MIN_PERIOD
            try:
                self._label(min(reversed(matches), key=lambda match: match.apart), is_watched)
                self._fault = ""
            except Exception as error:  # No message may end a robot's node.
                self._fault = cause_of(error)
                self._status.warn(self._fault)
            if self._is_downloading:
                self._is_downloading = False
                self._progress.publish(String())

    def _report(self, progress: str) -> None:
        self._is_downloading = True
        self._fault = ""  # That of an earlier try would hide it on the page.
        self._status.inform(progress)
        self._progress.publish(String(data=progress))

    def _label(self, match: ImageMatch, is_watched: bool) -> None:
        vocabulary = self._vocabulary
        frame = camera_frame(match, self._topic, self._info, self._mounting, self._settings)
        found = self._labeller(frame, vocabulary)
        if is_watched:
            picture = CompressedImage(header=match.image.header, format="jpeg")
            picture.data.frombytes(found.preview())
            self._preview.publish(picture)
        if not vocabulary.words:
            return
        # With their cloud, labels may take longer than the learner keeps its own.
        for (cloud, _), labels in zip(frame.views, found.labels, strict=True):
            checksum = np.full(len(labels), vocabulary.checksum, np.uint32)
            fields = {
                **scan_fields(cloud.scan),
                "label": labels.astype(np.uint32),
                CHECKSUM: checksum,
            }
            self._labels.publish(to_cloud(cloud.header, fields, cloud.height))
        if not self._done:
            self._status.inform("the first image is labelled")
        self._done += 1

    def _on_words(self, message: String) -> None:
        self._vocabulary = Vocabulary.from_json(message.data)
        self._status.inform(
            f"looking for {', '.join(map(str, self._vocabulary.words))}"
            if self._vocabulary.words
            else "the learner has no words: set words, or type them in its page"
        )

    def _on_cloud(self, topic: str, cloud: PointCloud2) -> None:
        self._heard_at[topic] = now = time.monotonic()
        self._matcher.add_cloud(topic, cloud, now)

    def _on_image(self, image: Any) -> None:
        self._heard_at[self._topic] = now = time.monotonic()
        self._matcher.add_image(image, now)

    def _poll(self) -> None:
        if not self._images:
            self._subscribe_to_images()
        for subscription in self._inputs:
            subscription.rematch()
        if silence := self._silence():
            self._status.warn(silence)
        self._said.publish(String(data=silence or self._fault))

    def _subscribe_to_images(self) -> None:
        """Only a publisher tells whether they are raw or compressed."""
        for topic in spellings(self._topic):
            for publisher in self._node.get_publishers_info_by_topic(topic):
                if kind := _KINDS.get(publisher.topic_type):
                    self._images = Subscriber(self._node, kind, topic, self._on_image, 2)
                    self._inputs.append(self._images)
                    return

    def _silence(self) -> str:
        silent = [t for t, at in self._heard_at.items() if time.monotonic() - at > _SILENCE]
        if self._topic in silent and self._images:
            return f"no image on {self._images.topic}: check the camera and the network"
        if self._topic in silent:
            return f"nothing publishes images on {self._topic}: {self._choice('camera', *_KINDS)}"
        if {*self._lidars} <= {*silent}:
            return why_silent(self._node, self._lidars[0])
        if not self._info and time.monotonic() - self._started_at > _SILENCE:
            return (
                f"no calibration on {self._info_topic}: {self._choice('camera_info', CAMERA_INFO)}"
            )
        return ""

    def _choice(self, setting: str, *kinds: str) -> str:
        node = self._node
        topics = [
            name
            for name, types in sorted(node.get_topic_names_and_types())
            if {*types} & {*kinds} and node.count_publishers(name) and not name.endswith(PREVIEW)
        ]
        if not topics:
            return "start the camera's driver"
        return f"set {setting} to one of {', '.join(topics)}"
