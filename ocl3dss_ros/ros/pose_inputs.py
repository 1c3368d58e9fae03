"""The node's sources of poses: TF and odometry."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from struct import Struct
from threading import Thread
from typing import Any

from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import deserialize_message

from ..errors import InputError
from ..frames.tf import Frames
from ..io.pointcloud2 import SECOND
from ..session.status import Status
from ..settings import Settings
from .subscription import Subscriber, subscribe

_DEPTH = 100
_HEAD = Struct("<4xIiII")
"""Of a TFMessage: the number of transforms, and the first one's stamp and length of its frame."""
_PERIOD_PER_TRANSFORM = 0.009 * SECOND  # From one decoded message to the next.
_MAX_PERIOD = 0.05 * SECOND


class PoseInputs:
    """The subscriptions that feed `frames`."""

    def __init__(self, node: Node, frames: Frames, settings: Settings, status: Status) -> None:
        self._node = node
        self._static = None
        odometry = settings.odom_topic or "odom"
        self._moving = [Subscriber(node, Odometry, odometry, frames.add_odometry, _DEPTH)]
        kind = _tf_message()
        if kind is None:
            _go_without_tf(frames, settings, status)
            return
        moving = partial(frames.add_transforms, is_static=False)
        static = partial(frames.add_transforms, is_static=True)
        self._moving.append(Subscriber(node, kind, "/tf", _Sampled(kind, moving), _DEPTH, raw=True))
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


class _Sampled:
    """Decodes a TFMessage only if none like it came just before. Joints may come at 1 kHz."""

    def __init__(self, kind: Any, take: Callable[[Any], None]) -> None:
        self._kind = kind
        self._take = take
        self._last: dict[tuple[int, bytes], int] = {}

    def __call__(self, data: bytes) -> None:
        if len(data) < _HEAD.size:  # It has no transform.
            return
        count, seconds, rest, length = _HEAD.unpack_from(data)
        child = _HEAD.size + -(-length // 4) * 4 + 4
        names = data[_HEAD.size :][:length] + data[child:].partition(b"\0")[0]
        stamp = seconds * SECOND + rest
        like = (len(data), names)
        period = min(count * _PERIOD_PER_TRANSFORM, _MAX_PERIOD)
        if not 0 < stamp - self._last.get(like, stamp) < period:
            self._last[like] = stamp
            self._take(deserialize_message(data, self._kind))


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
    from ..recordings.bag import read_transforms  # rosbags is slow to import.

    try:
        read_transforms(path, frames)
    except InputError as error:
        status.warn(f"the bag's transforms are not read: {error}")
