"""A decoded cloud, with its time and its frame."""

from typing import Any, NamedTuple

from ..core.scan import Array, Scan
from .pointcloud2 import fields_of, scan_of

SECOND = 10**9


class Cloud(NamedTuple):
    """A cloud in the sensor's own axes. One from a file has no header."""

    points: Array  # With all the input's fields.
    scan: Scan
    header: Any = None
    height: int = 1
    stamp: int = 0  # In nanoseconds.
    frame: str = ""
    pose: Array | None = None  # From the sensor to the fixed frame, as 4 x 4.
    topic: str = ""  # It tells the lidars apart, which may share a frame.
    up: Array | None = None  # Given only for a cloud that outlives its transforms.


def decode(message: Any, topic: str = "") -> Cloud:
    """Read a PointCloud2."""
    points = fields_of(message)
    header = message.header
    stamp = nanoseconds(header.stamp)
    frame = frame_of(header.frame_id)
    return Cloud(points, scan_of(points), header, message.height, stamp, frame, topic=topic)


def frame_of(frame_id: str) -> str:
    """A frame's name without the leading slash of ROS 1, which TF and RViz drop."""
    return frame_id.lstrip("/")


def nanoseconds(stamp: Any) -> int:
    """A builtin_interfaces/Time as one number."""
    return int(stamp.sec) * SECOND + int(stamp.nanosec)
