"""The live node's side of a camera: the words go out, and for the page, its pictures come in."""

import time
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import CompressedImage
from std_msgs.msg import String

from ...live.camera.topics import PREVIEW, STATUS, WORDS
from ...live.status import Status
from ...live.teaching import Teaching
from ...web.camera_view import CameraView
from ..messages import LATCHED
from .subscription import subscribe

_PATIENCE = 20.0
"""Seconds that a camera's node has to appear."""


class CameraLink:
    """Make, poll and close it on the executor's thread."""

    def __init__(self, node: Node, teaching: Teaching, status: Status, view: CameraView) -> None:
        self._node, self._teaching, self._status, self._view = node, teaching, status, view
        self._words, self._sent = node.create_publisher(String, WORDS, LATCHED), ""
        self._heard_at = time.monotonic()
        inputs: list[tuple[Any, ...]] = [
            (String, STATUS, lambda message: setattr(view, "fault", message.data), LATCHED),
            (CompressedImage, PREVIEW, lambda message: view.show(bytes(message.data)), 1),
        ]
        # The camera's node draws only for a reader.
        self._inputs = [subscribe(node, *each) for each in inputs if teaching.settings.web]

    def poll(self) -> None:
        vocabulary, view = self._teaching.learning.words.vocabulary, self._view
        if (text := vocabulary.to_json()) != self._sent:
            self._words.publish(String(data=text))
            self._sent = text
        view.is_there = self._node.count_publishers(self._node.resolve_topic_name(STATUS)) > 0
        if view.is_there or not vocabulary.words:
            self._heard_at = time.monotonic()
        elif time.monotonic() - self._heard_at > _PATIENCE:
            self._status.warn("words: no camera's node is running: set camera to the images' topic")

    def close(self) -> None:
        for subscription in self._inputs:
            self._node.destroy_subscription(subscription)
        self._node.destroy_publisher(self._words)
