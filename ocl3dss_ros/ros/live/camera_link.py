"""The live node's side of a camera: the words go out, and for the page, its pictures come in."""

import time
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import CompressedImage
from std_msgs.msg import String

from ...camera.topics import PREVIEW, STATUS, WORDS
from ...session.session import Session
from ..messages import LATCHED
from ..subscription import subscribe

_STARTUP_TIME = 20.0  # Seconds that a camera's node has to appear.


class CameraLink:
    """The topics of the camera's node. Make, poll and close it on the executor's thread."""

    def __init__(self, node: Node, session: Session) -> None:
        self._node = node
        self._session = session
        view = session.display.camera
        self._words = node.create_publisher(String, WORDS, LATCHED)
        self._sent = ""
        self._heard_at = time.monotonic()
        inputs: list[tuple[Any, ...]] = [
            (String, STATUS, lambda message: setattr(view, "fault", message.data), LATCHED),
            (CompressedImage, PREVIEW, lambda message: view.show(bytes(message.data)), 1),
        ]
        # The camera's node draws only for a reader.
        self._inputs = [subscribe(node, *each) for each in inputs if session.settings.web]

    def poll(self) -> None:
        vocabulary = self._session.vocabulary
        view = self._session.display.camera
        text = vocabulary.to_json()
        if text != self._sent:
            self._words.publish(String(data=text))
            self._sent = text
        view.is_there = self._node.count_publishers(self._node.resolve_topic_name(STATUS)) > 0
        if view.is_there or not vocabulary.words:
            self._heard_at = time.monotonic()
        elif time.monotonic() - self._heard_at > _STARTUP_TIME:
            warning = "words: no camera's node is running: set camera to the images' topic"
            self._session.status.warn(warning)

    def close(self) -> None:
        for subscription in self._inputs:
            self._node.destroy_subscription(subscription)
        self._node.destroy_publisher(self._words)
