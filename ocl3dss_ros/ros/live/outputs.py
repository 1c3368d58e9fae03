"""What the live node publishes of a result: the cloud, its obstacles, and the maps."""

from array import array

import numpy as np
from nav_msgs.msg import OccupancyGrid
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from ...core.scan import Array
from ...geometry.rigid import values_of
from ...io.output_fields import absent_fields, kept_fields
from ...session.live import LiveSession, MapOutput, Result
from ...settings import comma_list
from ..messages import LATCHED, to_cloud


class Outputs:
    """The publishers, which the session calls."""

    def __init__(self, node: Node, session: LiveSession) -> None:
        self._node = node
        self._session = session
        self._held = node.create_publisher(PointCloud2, "teaching", LATCHED)
        self._segmented = node.create_publisher(PointCloud2, "segmented", 3)
        self._obstacles = node.create_publisher(PointCloud2, "obstacles", 3)
        self._of_results = [self._segmented, self._obstacles]
        if session.settings.fuse:
            self._map = node.create_publisher(PointCloud2, "semantic_map", 1)
            self._grid = node.create_publisher(OccupancyGrid, "semantic_grid", LATCHED)
            self._of_results += [self._map, self._grid]
        session.on_result = self._publish
        session.on_held = self._publish_held

    @property
    def readers(self) -> int:
        return sum(publisher.get_subscription_count() for publisher in self._of_results)

    def close(self) -> None:
        for publisher in (*self._of_results, self._held):
            self._node.destroy_publisher(publisher)

    def _publish(self, result: Result) -> None:
        self._publish_segmented(result)
        if self._obstacles.get_subscription_count():
            self._publish_obstacles(result)
        if self._session.settings.fuse:
            maps = self._session.maps(result, self._map.get_subscription_count())
            if maps:
                self._publish_maps(
                    maps, Header(stamp=result.cloud.header.stamp, frame_id=maps.frame)
                )

    def _publish_segmented(self, result: Result) -> None:
        cloud = result.cloud
        wanted = comma_list(self._session.settings.keep_fields or "")
        if len(cloud.points) and (missing := absent_fields(cloud.points, wanted)):
            names = ", ".join(cloud.points.dtype.names or ())
            warning = f"keep_fields: the cloud has no field {min(missing)}, only {names}"
            self._session.status.warn(warning)
        fields = result.fields | kept_fields(cloud.points, wanted, result.fields)
        self._segmented.publish(to_cloud(cloud.header, fields, cloud.height))

    def _publish_obstacles(self, result: Result) -> None:
        points = np.flatnonzero(result.obstacle)
        fields = result.fields | ({"reason": result.reason} if result.table.free_names else {})
        obstacles = to_cloud(result.cloud.header, {n: v.take(points) for n, v in fields.items()})
        obstacles.is_dense = True
        self._obstacles.publish(obstacles)

    def _publish_maps(self, maps: MapOutput, header: Header) -> None:
        message = OccupancyGrid(header=header)
        info = message.info
        info.map_load_time = header.stamp
        info.resolution = maps.grid.resolution
        info.height, info.width = maps.grid.costs.shape
        origin = np.eye(4)
        origin[:3, 3] = maps.grid.corner
        place = info.origin.position
        turn = info.origin.orientation
        place.x, place.y, place.z, turn.x, turn.y, turn.z, turn.w = values_of(
            maps.to_frame @ origin
        )
        message.data = array("b", maps.grid.costs.tobytes())
        self._grid.publish(message)
        if maps.fields is not None:
            self._map.publish(to_cloud(header, maps.fields))

    def _publish_held(self, header: Header, fields: dict[str, Array], height: int) -> None:
        self._held.publish(to_cloud(header, fields, height))
