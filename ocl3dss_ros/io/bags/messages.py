"""The standard messages that bags hold, as rosbags represents them."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from ...core.scan import Array
from ..pointcloud2 import packed_cloud

CLOUD = "sensor_msgs/msg/PointCloud2"
TEXT = "std_msgs/msg/String"
TRANSFORMS = "tf2_msgs/msg/TFMessage"
OLD_TRANSFORMS = "tf/msg/tfMessage"  # Its name before tf2. A ROS 1 bag may have both on a topic.
ODOMETRY = "nav_msgs/msg/Odometry"
# These types are the same in every distribution, so a bag needs no definitions of its own.
ROS2 = get_typestore(Stores.ROS2_HUMBLE)

_TYPES: Mapping[str, Any] = ROS2.types


@cache
def _ros1() -> Typestore:
    store = get_typestore(Stores.ROS1_NOETIC)  # It lacks tf2_msgs.
    store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TRANSFORMS))
    return store


def from_ros1(data: bytes, kind: str) -> Any:
    """A message of a ROS 1 bag. Transforms of either name become a TFMessage."""
    message: Any = _ros1().deserialize_ros1(data, TRANSFORMS if kind == OLD_TRANSFORMS else kind)
    if not kind.endswith("/CameraInfo"):
        return message
    # ROS 1 has its matrices' names in capitals.
    return _TYPES[kind](*(getattr(message, name) for name, _ in _ros1().fielddefs[kind][1]))


def text(content: str) -> Any:
    """A std_msgs/String."""
    return _TYPES[TEXT](content)


def header(nanoseconds: int, frame: str) -> Any:
    """A std_msgs/Header."""
    stamp = _TYPES["builtin_interfaces/msg/Time"](*divmod(nanoseconds, 10**9))
    return _TYPES["std_msgs/msg/Header"](stamp, frame)


def cloud(header: Any, fields: Mapping[str, Array], height: int = 1) -> Any:
    """A PointCloud2 with these fields."""
    values = packed_cloud(fields, height, _TYPES["sensor_msgs/msg/PointField"])
    return _TYPES[CLOUD](header=header, **values | {"data": np.asarray(values["data"])})


def transform(header: Any, child: str, pose: Sequence[float]) -> Any:
    """A TransformStamped, from a position and a quaternion."""
    position = _TYPES["geometry_msgs/msg/Vector3"](*pose[:3])
    rotation = _TYPES["geometry_msgs/msg/Quaternion"](*pose[3:])
    value = _TYPES["geometry_msgs/msg/Transform"](position, rotation)
    return _TYPES["geometry_msgs/msg/TransformStamped"](header, child, value)


def transforms(stamped: list[Any]) -> Any:
    """A TFMessage."""
    return _TYPES[TRANSFORMS](stamped)


def serialized(message: Any) -> bytes:
    """A message in ROS 2's wire format, also one from a ROS 1 bag."""
    return bytes(ROS2.serialize_cdr(message, message.__msgtype__))
