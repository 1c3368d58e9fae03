"""Labels the lidar's points by what a camera sees, and publishes them for the live learner."""

import sys
import time
from contextlib import suppress

from rclpy.node import Node

from ..errors import InputError
from ..native.threads import give_way
from .parameters import given_settings
from .process import run_node

_POLL = 0.05


def _work(node: Node) -> None:
    # Here, a Ctrl-C during the imports is quiet.
    from ..live.camera.topics import image_topic
    from ..live.starting import live_settings
    from .live.camera import CameraNode
    from .live.controls import in_turn

    settings = live_settings(given_settings(node))
    if not (topic := image_topic(settings)):
        raise InputError("camera: give the topic of the images, or label_image for a segmenter's")
    camera = in_turn(node, CameraNode, node, settings, topic).result()
    give_way(19)  # To segmenting and to learning. Messages are still taken at once.
    with suppress(KeyboardInterrupt):  # It is how a robot's node is meant to end.
        while True:
            camera.label_next()
            time.sleep(_POLL)


def main() -> int:
    """The executable camera_node."""
    return run_node("camera_node", _work)


if __name__ == "__main__":
    sys.exit(main())
