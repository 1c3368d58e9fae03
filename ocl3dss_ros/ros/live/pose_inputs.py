"""The node's sources of poses: TF and odometry."""

from functools import partial
from pathlib import Path
from threading import Thread
from typing import Any

from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from ...errors import InputError
from ...live.frames import Frames
from ...live.status import Status
from ...settings import Settings
from .subscription import Subscriber, subscribe

_DEPTH = 100


class PoseInputs:
    """The subscriptions that feed `frames`."""

    def __init__(self, node: Node, frames: Frames, settings: Settings, status: Status) -> None:
        self._node, self._static = node, None
        odometry = settings.odom_topic or "odom"
        self._moving = [Subscriber(node, Odometry, odometry, frames.add_odometry, _DEPTH)]
        if (kind := _tf_message()) is None:
            _go_without_tf(frames, settings, status)
            return
        moving, static = (partial(frames.add_transforms, is_static=s) for s in (False, True))
        self._moving.append(Subscriber(node, kind, "/tf", moving, _DEPTH))
        latched = QoSProfile(depth=_DEPTH, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._static = subscribe(node, kind, "/tf_static", static, latched)

    def rematch(self) -> None:
        for subscriber in self._moving:
            subscriber.rematch()

    def close(self) -> None:
        for subscriber in self._moving:
            subscriber.close()
        if self._static:
            self._node.destroy_subscription(self._static)


def _tf_message() -> Any:
    try:
        from tf2_msgs.msg import TFMessage
    except ImportError:  # The ROS wheels lack it.
        return None
    return TFMessage


def _go_without_tf(frames: Frames, settings: Settings, status: Status) -> None:
    is_playing = settings.data is not None and settings.dataset != "folder"
    status.inform(
        "tf2_msgs is not installed, so /tf is not heard: "
        + ("transforms are read from the bag" if is_playing else "a ROS 2 distribution has it")
    )
    if is_playing:
        frames.keep_everything()
        # Reading outruns playing, but a large bag takes minutes.
        Thread(target=_read_transforms, args=(settings.data, frames, status), daemon=True).start()


def _read_transforms(path: Path, frames: Frames, status: Status) -> None:
    from ...io.bags.reading import Bag  # rosbags is slow to import.

    try:
        with Bag(path) as bag:
            moving, static = bag.transform_topics()
            for topics in (static, moving):
                for message in bag.messages(*topics):
                    frames.add_transforms(message.content, topics is static)
    except InputError as error:
        status.warn(f"the bag's transforms are not read: {error}")
