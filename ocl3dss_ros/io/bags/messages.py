"""The standard messages that bags hold, as rosbags represents them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from rosbags.typesys import Stores, get_typestore

from ...core.scan import Array
from ..pointcloud2 import packed_cloud

CLOUD = "sensor_msgs/msg/PointCloud2"
TEXT = "std_msgs/msg/String"
TRANSFORMS = "tf2_msgs/msg/TFMessage"
ODOMETRY = "nav_msgs/msg/Odometry"
# These types are the same in every distribution, so a bag needs no definitions of its own.
ROS2 = get_typestore(Stores.ROS2_HUMBLE)

_TYPES: Mapping[str, Any] = ROS2.types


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


def serialized(message: Any) -> bytes:
    """A message in ROS 2's wire format, also one from a ROS 1 bag."""
    return bytes(ROS2.serialize_cdr(message, message.__msgtype__))
