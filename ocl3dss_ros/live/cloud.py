"""A cloud with its time and its place."""

from typing import Any, NamedTuple

from ..core.scan import Array, Scan
from ..io.pointcloud2 import fields_of, scan_of
from .transforms import frame_of, nanoseconds


class Cloud(NamedTuple):
    """A decoded cloud, in the sensor's own axes. One from a file has no header."""

    points: Array
    scan: Scan
    header: Any = None
    height: int = 1
    stamp: int = 0  # In nanoseconds.
    frame: str = ""
    pose: Array | None = None  # From the sensor to the fixed frame, as 4 x 4.
    topic: str = ""  # It tells the lidars apart, which may share a frame.
    up: Array | None = None  # Given only for a cloud that outlives its transforms.


class Upright(NamedTuple):
    """A cloud as the learner sees it: z is up, and the robot's own returns are invalid."""

    scan: Scan
    rotation: Array  # From the sensor's axes, as 4 x 4.


class Located(NamedTuple):
    """Where a cloud is. Only poses in the same `world` may be compared."""

    world: str
    pose: Array


def decode(message: Any, topic: str = "") -> Cloud:
    """Read a PointCloud2."""
    points, header = fields_of(message), message.header
    place = nanoseconds(header.stamp), frame_of(header.frame_id)
    return Cloud(points, scan_of(points), header, message.height, *place, topic=topic)
