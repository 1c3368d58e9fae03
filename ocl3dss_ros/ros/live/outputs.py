"""What the live node publishes of a segmented cloud: the cloud, its obstacles, and the maps."""

import math
import time
from array import array
from copy import copy

import numpy as np
from nav_msgs.msg import OccupancyGrid
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from ...core.scan import Array
from ...io.output_fields import absent_fields, kept_fields
from ...live.frames import ESTIMATED
from ...live.fusion import Fusion
from ...live.maps import CostGrid, cost_grid, map_fields
from ...live.pipeline import Segmented
from ...live.poses import Placed
from ...live.status import Status
from ...live.teaching import Teaching
from ...live.transforms import transformed, values_of
from ...settings import comma_list
from ..messages import LATCHED, to_cloud

_MAP_PERIOD = 1.0
"""Seconds from one fused cloud to the next, as it is several times the size of a scan."""


class Outputs:
    """The publishers. The thread that fuses calls `publish`, as no other may read the map."""

    def __init__(self, node: Node, teaching: Teaching, status: Status) -> None:
        self._node, self._teaching, self._status = node, teaching, status
        self._segmented = node.create_publisher(PointCloud2, "segmented", 3)
        self._obstacles = node.create_publisher(PointCloud2, "obstacles", 3)
        self._all = [self._segmented, self._obstacles]
        if teaching.pipeline.fusion:
            self._map = node.create_publisher(PointCloud2, "semantic_map", 1)
            self._grid = node.create_publisher(OccupancyGrid, "semantic_grid", LATCHED)
            self._all += [self._map, self._grid]
        self._map_sent: tuple[float, tuple[int, int]] = -math.inf, (0, 0)

    @property
    def readers(self) -> int:
        return sum(publisher.get_subscription_count() for publisher in self._all)

    def publish(self, result: Segmented) -> None:
        cloud, fields, settings = result.cloud, result.fields, self._teaching.settings
        wanted = comma_list(settings.keep_fields or "")
        kept = kept_fields(cloud.points, wanted, fields)
        if len(cloud.points) and (missing := absent_fields(cloud.points, wanted)):
            names = ", ".join(cloud.points.dtype.names or ())
            self._status.warn(f"keep_fields: the cloud has no field {min(missing)}, only {names}")
        self._segmented.publish(to_cloud(cloud.header, {**fields, **kept}, cloud.height))
        if self._obstacles.get_subscription_count():
            points = np.flatnonzero(result.is_obstacle)
            fields = {**fields, "reason": result.reasons} if settings.free_classes else fields
            obstacles = to_cloud(cloud.header, {n: v.take(points) for n, v in fields.items()})
            obstacles.is_dense = True
            self._obstacles.publish(obstacles)
        if (fusion := self._teaching.pipeline.fusion) and result.placed:
            self._publish_maps(fusion, result.placed, cloud.header)

    def close(self) -> None:
        for publisher in self._all:
            self._node.destroy_publisher(publisher)

    def _publish_maps(self, fusion: Fusion, placed: Placed, header: Header) -> None:
        table, settings = self._teaching.learner.classes, self._teaching.settings
        if placed.fixed_frame == ESTIMATED:  # No other node knows that frame.
            to_frame = np.linalg.inv(placed.pose)
        else:
            to_frame, header = np.eye(4), copy(header)
            header.frame_id = placed.fixed_frame
        grid = cost_grid(fusion, placed.centre, table, settings)
        self._grid.publish(_grid_message(grid, header, to_frame))
        state = self._teaching.lessons, self._map.get_subscription_count()
        sent_at, sent_for = self._map_sent
        is_due = placed.is_new_start or time.monotonic() - sent_at >= _MAP_PERIOD
        if state[1] and (is_due or state != sent_for):
            voxels = fusion.present()
            voxels["xyz"] = transformed(to_frame, voxels["xyz"])
            self._map.publish(to_cloud(header, map_fields(voxels, table)))
            self._map_sent = time.monotonic(), state


def _grid_message(grid: CostGrid, header: Header, to_frame: Array) -> OccupancyGrid:
    message, origin = OccupancyGrid(header=header), np.eye(4)
    info, origin[:3, 3] = message.info, grid.corner
    info.map_load_time, info.resolution = header.stamp, grid.resolution
    info.height, info.width = grid.costs.shape
    place, turn = info.origin.position, info.origin.orientation
    place.x, place.y, place.z, turn.x, turn.y, turn.z, turn.w = values_of(to_frame @ origin)
    message.data = array("b", grid.costs.tobytes())
    return message
