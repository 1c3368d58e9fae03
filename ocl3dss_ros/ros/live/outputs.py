"""What the live node publishes: results, diagnostics, scores, and the words for its camera."""

import json
import math
import time
from array import array
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from nav_msgs.msg import OccupancyGrid
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, PointCloud2
from std_msgs.msg import Header, String

from ...camera.topics import PREVIEW, PROGRESS, STATUS, WORDS
from ...core.scan import Array
from ...errors import fault_in
from ...geometry.rigid import values_of
from ...io.output_fields import absent_fields, kept_fields
from ...session.held import HeldView
from ...session.live import LiveSession, Result
from ...session.live_maps import CostGrid, MapOutput, no_points
from ...session.obstacles import ObstacleCloud
from ...session.session import Session
from ...settings import comma_list
from ..messages import LATCHED, to_cloud
from ..subscription import subscribe
from .objects import ObjectOutputs
from .restart import Watchdog

_WINDOW = 5.0  # The seconds over which the input rate is measured, and for which a warning stands.
_REPORT_PERIOD = 0.95  # Seconds. The poll that follows this comes a second after the last report.
_STARTUP_TIME = 20.0  # Seconds that a camera's node has to appear.


class Outputs:
    """The publishers, which the session calls."""

    def __init__(self, node: Node, session: LiveSession, watchdog: Watchdog) -> None:
        self._node = node
        self._session = session
        self._held = node.create_publisher(PointCloud2, "teaching", LATCHED)
        self._segmented = node.create_publisher(PointCloud2, "segmented", 3)
        self._obstacles = node.create_publisher(PointCloud2, "obstacles", 3)
        self._of_results = [self._segmented, self._obstacles]
        if session.settings.fuse:
            self._map = node.create_publisher(PointCloud2, "semantic_map", 1)
            self._grid = node.create_publisher(OccupancyGrid, "semantic_grid", LATCHED)
            self._nav2_grid = node.create_publisher(OccupancyGrid, "nav2/grid", LATCHED)
            self._heartbeat = node.create_publisher(PointCloud2, "nav2/heartbeat", 1)
            self._of_results += [self._map, self._grid, self._nav2_grid, self._heartbeat]
        if session.settings.objects:
            objects = ObjectOutputs(node)
            self._of_results += objects.publishers
            session.on_objects = watchdog.guarded(objects.publish)
        self._last_held: PointCloud2 | None = None
        self._last_maps: tuple[MapOutput, Header] | None = None
        session.on_result = watchdog.guarded(self._publish)
        session.on_obstacles = watchdog.guarded(self._publish_obstacles)
        session.obstacles.is_wanted = lambda: self._obstacles.get_subscription_count() > 0
        session.on_cleared = watchdog.guarded(self._publish_cleared)
        session.on_held = watchdog.guarded(self._publish_held)

    @property
    def readers(self) -> int:
        return sum(publisher.get_subscription_count() for publisher in self._of_results)

    def draw_held(self) -> None:
        """Send RViz the held cloud again, if there is one."""
        held = self._last_held
        if held and held.width:
            self._held.publish(held)

    def close(self) -> None:
        for publisher in (*self._of_results, self._held):
            self._node.destroy_publisher(publisher)

    def _publish(self, result: Result) -> None:
        self._publish_segmented(result)
        if not self._session.settings.fuse:
            return
        has_planner = self._nav2_grid.get_subscription_count() > 0
        if maps := self._session.maps.after(
            result, self._map.get_subscription_count(), has_planner
        ):
            self._publish_maps(maps, Header(stamp=result.cloud.header.stamp, frame_id=maps.frame))

    def _publish_segmented(self, result: Result) -> None:
        cloud = result.cloud
        wanted = comma_list(self._session.settings.keep_fields or "")
        if len(cloud.points) and (missing := absent_fields(cloud.points, wanted)):
            names = ", ".join(cloud.points.dtype.names or ())
            warning = f"keep_fields: the cloud has no field {min(missing)}, only {names}"
            self._session.status.warn(warning)
        if self._segmented.get_subscription_count():
            fields = result.fields | kept_fields(cloud.points, wanted, result.fields)
            self._segmented.publish(to_cloud(cloud.header, fields, cloud.height))

    def _publish_obstacles(self, found: ObstacleCloud) -> None:
        obstacles = to_cloud(found.cloud.header, found.fields)
        obstacles.is_dense = True
        self._obstacles.publish(obstacles)

    def _publish_cleared(self) -> None:
        """Replace the latched grid at once, as no cloud may follow."""
        if self._last_maps:
            maps, header = self._last_maps
            self._publish_maps(maps.emptied(), header)

    def _publish_maps(self, maps: MapOutput, header: Header) -> None:
        self._last_maps = maps, header
        if maps.planner_grid:
            self._nav2_grid.publish(_to_grid(header, maps.planner_grid, maps.to_frame))
            if self._session.is_map_current():
                # Nav2 notices silence only on a sensor's topic, and never on a grid's.
                self._heartbeat.publish(to_cloud(header, no_points()))
        self._grid.publish(_to_grid(header, maps.grid, maps.to_frame))
        if maps.fields is not None:
            self._map.publish(to_cloud(header, maps.fields))

    def _publish_held(self, view: HeldView) -> None:
        header = view.header or Header(frame_id=view.frame)
        self._last_held = to_cloud(header, view.fields, view.height)
        self._held.publish(self._last_held)


def _to_grid(header: Header, grid: CostGrid, to_frame: Array) -> OccupancyGrid:
    message = OccupancyGrid(header=header)
    info = message.info
    info.map_load_time = header.stamp
    info.resolution = grid.resolution
    info.height, info.width = grid.costs.shape
    origin = np.eye(4)
    origin[:3, 3] = grid.corner
    place = info.origin.position
    turn = info.origin.orientation
    place.x, place.y, place.z, turn.x, turn.y, turn.z, turn.w = values_of(to_frame @ origin)
    message.data = array("b", grid.costs.tobytes())
    return message


class Diagnostics:
    """The publishers of the node's state, counts and latencies, and of its scores."""

    def __init__(self, node: Node, session: LiveSession) -> None:
        self._node = node
        self._session = session
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 5)
        self._scores = node.create_publisher(String, "scores", LATCHED)
        self._sent_scores: dict[str, Any] = {}
        self._sent_at = -math.inf
        self._sent_for: tuple[object, ...] = ()

    def poll(self) -> None:
        """Publish once a second, and at once when the state changes or a click is answered."""
        scores = self._session.scores.summary()
        if scores != self._sent_scores:
            self._scores.publish(String(data=json.dumps(scores)))
            self._sent_scores = scores
        level, message = self._summary()
        counts = self._session.status.counts
        news = level, fault_in(message), counts["clicks"] + counts["clicks_refused"]
        now = time.monotonic()
        if news != self._sent_for or now - self._sent_at >= _REPORT_PERIOD:
            self._sent_for = news
            self._sent_at = now
            self._publish(level, message)

    def close(self) -> None:
        self._node.destroy_publisher(self._publisher)
        self._node.destroy_publisher(self._scores)

    def _summary(self) -> tuple[Any, str]:
        """The level, and all that is wrong, so that no lasting fault hides another."""
        session = self._session
        save_error = session.save_error
        other = save_error or session.status.recent_warning(_WINDOW)
        message = "; ".join(filter(None, (session.fault, other)))
        if save_error or any(fault.is_blind for fault in session.faults):
            return DiagnosticStatus.ERROR, message
        if message:
            return DiagnosticStatus.WARN, message
        doing = "segmenting" if session.status.arrivals else "waiting for the first cloud"
        return DiagnosticStatus.OK, doing

    def _publish(self, level: Any, message: str) -> None:
        session = self._session
        status = session.status
        topic = ",".join(session.topics)
        now = time.monotonic()
        arrivals = [at for at in status.arrivals if now - at < _WINDOW]
        rate = (len(arrivals) - 1) / (arrivals[-1] - arrivals[0]) if len(arrivals) > 1 else 0
        median, high = 1000 * np.percentile(status.latencies.copy() or [0.0], (50, 95))
        table = session.snapshot().table
        learned = [table.of_id[number].name for number in table.learned]
        values = {
            "input_rate_hz": f"{rate:.1f}",
            "latency_ms": f"{median:.1f}",
            "latency_p95_ms": f"{high:.1f}",
            **status.counts,
            "classes": len(learned),
            "class_names": ",".join(learned),
            "miou": _figure(self._sent_scores["miou"]),
            "mean_forgetting": _figure(self._sent_scores["mean_forgetting"]),
            "last_click": session.last_click,
            "paused": str(session.is_paused).lower(),
            "topic": topic,
            "frame": session.frame,
            "fixed_frame": session.fixed_frame,
            "map_voxels": session.map_voxels,
            "checkpoint": session.store.path,
            "content_id": session.store.content_id,
        }
        entry = DiagnosticStatus(
            name=self._node.get_fully_qualified_name(),
            hardware_id=topic,
            level=level,
            message=message,
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        report = DiagnosticArray(status=[entry])
        report.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(report)


def _figure(score: float | None) -> str:
    return "" if score is None else f"{score:.1f}"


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
            (String, PROGRESS, lambda message: setattr(view, "progress", message.data), LATCHED),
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
        if view.is_there or not (vocabulary.words and self._session.edits.is_camera_wanted):
            self._heard_at = time.monotonic()
        elif time.monotonic() - self._heard_at > _STARTUP_TIME:
            warning = "words: no camera's node is running: set camera to the images' topic"
            self._session.status.warn(warning)

    def close(self) -> None:
        for subscription in self._inputs:
            self._node.destroy_subscription(subscription)
        self._node.destroy_publisher(self._words)
