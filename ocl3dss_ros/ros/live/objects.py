"""The objects as markers for RViz, and as detections for programs."""

import time
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from geometry_msgs.msg import Point, Pose
from rclpy.node import Node
from std_msgs.msg import Header
from visualization_msgs.msg import Marker, MarkerArray

from ...core.classes import ClassInfo
from ...io.bags.detections import DETECTIONS, serialized_detections
from ...session.captions import TrackedObject, caption_of, drawn_objects
from ...session.live import Result
from ...session.live_maps import published_frame
from ..raw_types import raw_type

_UNKNOWN_COLOR = 200, 200, 200
_ALONG_EDGES = 0, 1, 3, 2, 0, 4, 5, 1, 5, 7, 3, 7, 6, 2, 6, 4  # A way through a box's corners.
_FIRST_VISITS = [_ALONG_EDGES.index(corner) for corner in range(8)]
_MAX_MARKER_AGE = 0.5  # Seconds for which one lidar's markers outlast another's clouds.
_Markers = Mapping[tuple[str, int], Marker]  # By their namespaces and ids.


class ObjectOutputs:
    """The publishers. Each makes its message only for a reader."""

    def __init__(self, node: Node) -> None:
        self._markers = node.create_publisher(MarkerArray, "object_markers", 3)
        self._drawn: dict[str, tuple[float, _Markers]] = {}  # Each lidar's, with their time.
        self.publishers: list[Any] = [self._markers]
        self._detections = None
        if kind := raw_type(DETECTIONS):
            self._detections = node.create_publisher(kind, "objects", 3)
            self.publishers.append(self._detections)
        else:
            node.get_logger().warning("there is no topic objects: install vision_msgs")

    def publish(self, result: Result) -> None:
        if not result.found or not any(each.get_subscription_count() for each in self.publishers):
            return
        frame = result.cloud.header.frame_id
        from_scan = result.found.to_fixed
        if pose := result.pose:
            frame, to_frame = published_frame(result.cloud, pose)
            from_scan = to_frame @ pose.to_fixed.T @ from_scan
        header = Header(stamp=result.cloud.header.stamp, frame_id=frame)
        table = result.segmented.table
        objects = result.found.listed(table, from_scan)
        if self._detections and self._detections.get_subscription_count():
            self._detections.publish(serialized_detections(result.cloud.stamp, frame, objects))
        if self._markers.get_subscription_count():
            lidar = result.cloud.topic
            _, last = self._drawn.pop(lidar, (0, {}))
            self._draw(header, lidar, _markers(header, objects, table.by_id, last))

    def _draw(self, header: Header, lidar: str, markers: _Markers) -> None:
        """Replace that lidar's markers. Of a track that several see, the newest are drawn."""
        now = time.monotonic()
        self._drawn[lidar] = now, markers
        recent = [own for at, own in self._drawn.values() if now - at < _MAX_MARKER_AGE]
        newest = {key: marker for own in recent for key, marker in own.items()}
        wipe = Marker(header=header, action=Marker.DELETEALL)
        self._markers.publish(MarkerArray(markers=[wipe, *newest.values()]))


def _markers(
    header: Header, objects: Sequence[TrackedObject], classes: Sequence[ClassInfo], last: _Markers
) -> _Markers:
    """A box and a name for each object, and an arrow to where it will be in a second.

    A track's `last` markers are filled anew, as making a message takes much longer.
    """
    markers = {}

    def add(each: TrackedObject, namespace: str, kind: int) -> Marker:
        number = each.id % 2**31
        marker = last.get((namespace, number)) or Marker(ns=namespace, id=number, type=kind)
        marker.header = header
        color = marker.color
        red, green, blue = classes[each.label].color if each.name else _UNKNOWN_COLOR
        color.r, color.g, color.b, color.a = red / 255, green / 255, blue / 255, 1.0
        markers[namespace, number] = marker
        return marker

    for each in drawn_objects(objects):
        # Only the edges, as Publish Point would hit a face in place of the points behind it.
        box = add(each, "boxes", Marker.LINE_STRIP)
        if not box.points:
            corners = [Point() for _ in _FIRST_VISITS]
            box.points = [corners[corner] for corner in _ALONG_EDGES]
        halves = [(-length / 2, length / 2) for length in each.size]
        for place, corner in zip(_FIRST_VISITS, product(*halves), strict=True):
            point = box.points[place]
            point.x, point.y, point.z = corner
        box.scale.x = 0.08 if each.moving else 0.03  # The lines' width.
        _place(box.pose, each)
        name = add(each, "names", Marker.TEXT_VIEW_FACING)
        name.text = caption_of(each)
        name.scale.z = 0.4  # The letters' height.
        name.scale.x = 0.15  # The width of a space.
        _place(name.pose, each)
        name.pose.position.z += each.size[2] / 2 + name.scale.z
        if each.moving:
            arrow = add(each, "velocities", Marker.ARROW)
            ahead = [start + step for start, step in zip(each.centre, each.velocity, strict=True)]
            arrow.points = [Point(x=x, y=y, z=z) for x, y, z in (each.centre, ahead)]
            arrow.scale.x = 0.1  # The diameter of its shaft,
            arrow.scale.y = 0.25  # and of its head.
    return markers


def _place(pose: Pose, each: TrackedObject) -> None:
    place = pose.position
    turn = pose.orientation
    place.x, place.y, place.z = each.centre
    turn.x, turn.y, turn.z, turn.w = each.orientation
