"""The maps that a live node publishes."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..core.scan import Array
from ..frames.poses import SensorPose
from ..frames.tf import ESTIMATED
from ..geometry.rigid import transformed
from ..io.pointcloud2 import Cloud
from ..mapping.blind_zone import BlindZone
from ..mapping.costmap import UNKNOWN, CostGrid, cost_grid, planner_grid
from ..mapping.fusion import map_fields
from ..pipeline import Pipeline
from ..result import Result

_MAX_TILT = 1e-3  # In radians.
_CLOUD_PERIOD = 1.0  # Seconds from one fused cloud to the next. It is several times a scan's size.


def no_points() -> dict[str, Array]:
    """The fields of a cloud that makes RViz drop the last one."""
    return {name: np.empty(0, np.float32) for name in ("x", "y", "z", "rgb")}


def published_frame(cloud: Cloud, pose: SensorPose) -> tuple[str, Array]:
    """The frame for what stands in the world, and the way there from the levelled fixed frame."""
    if pose.fixed_frame == ESTIMATED:  # No other node knows that frame.
        return cloud.header.frame_id, np.linalg.inv(pose.matrix)
    return pose.fixed_frame, pose.to_fixed


class MapOutput(NamedTuple):
    """The maps after a cloud. They are in `frame`, to which `to_frame` leads from the grid's."""

    frame: str
    to_frame: Array
    grid: CostGrid
    planner_grid: CostGrid | None  # If it has a reader.
    fields: dict[str, Array] | None  # Of the fused cloud, when that is due.

    def emptied(self) -> "MapOutput":
        """The same place, with nothing known of it."""
        grid = self.grid._replace(costs=np.full_like(self.grid.costs, UNKNOWN))
        return self._replace(grid=grid, planner_grid=None, fields=no_points())


class LiveMaps:
    """A grid after each cloud, and the fused cloud when it is due. Only the fusing thread reads."""

    def __init__(self, pipeline: Pipeline, warn: Callable[[str], object]) -> None:
        self._pipeline = pipeline
        self._warn = warn
        self.blind_zone = BlindZone()
        self._sent_at = -math.inf
        self._sent_for = (0, 0)

    def make_due(self) -> None:
        self._sent_at = -math.inf

    def after(self, result: Result, readers: int, has_planner: bool = False) -> MapOutput | None:
        """None without a map. `readers` counts those of the fused cloud."""
        fusion = self._pipeline.fusion
        pose = result.pose
        if not fusion or not pose:
            return None
        frame, to_frame = published_frame(result.cloud, pose)
        table = result.segmented.table
        wanted = result.segmented.revision, readers
        max_height = self._pipeline.settings.max_obstacle_height
        grid = cost_grid(fusion, pose.robot_centre, table, max_height)
        planned = None
        if has_planner and self._suits_nav2(pose):
            planned = planner_grid(fusion, pose.robot_centre, table, max_height)
            self.blind_zone.draw(planned, frame, pose.robot_centre)
        is_due = pose.is_new_start or time.monotonic() - self._sent_at >= _CLOUD_PERIOD
        if not readers or (not is_due and self._sent_for == wanted):
            return MapOutput(frame, to_frame, grid, planned, None)
        self._sent_at = time.monotonic()
        self._sent_for = wanted
        voxels = fusion.present()
        voxels["xyz"] = transformed(to_frame, voxels["xyz"])
        return MapOutput(frame, to_frame, grid, planned, map_fields(voxels, table.by_id))

    def _suits_nav2(self, pose: SensorPose) -> bool:
        """Nav2 ignores a grid's rotation, so it would put every obstacle in a wrong place."""
        if pose.fixed_frame == ESTIMATED:
            self._warn("Nav2 gets no grid, as the poses are estimated: publish them on /tf")
            return False
        if not np.allclose(pose.to_fixed, np.eye(4), atol=_MAX_TILT):
            self._warn(
                f"Nav2 gets no grid, as '{pose.fixed_frame}' is not level: set fixed_frame to a "
                "frame whose z is up"
            )
            return False
        return True
