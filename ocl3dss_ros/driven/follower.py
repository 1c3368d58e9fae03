"""Follows a robot by its clouds' poses, and by TF or odometry between and after them."""

from contextlib import suppress
from copy import deepcopy

import numpy as np

from ..core.scan import Array
from ..frames.mounting import Preprocessed
from ..frames.poses import SensorPose
from ..frames.tf import Frames, NoTransform
from ..io.pointcloud2 import SECOND, Cloud
from ..settings import Settings
from ..settings.robot import box_corners
from .path import DrivenPath
from .scans import KeptScan
from .strip import Strip

_HALF_WIDTH = 0.3  # In metres, of a robot without `body_box`.
_MIN_POINTS = 1000
_MIN_SHARE = 0.25  # Of the points of the lidar's fullest cloud.
_POSE_PERIOD = SECOND // 10
_MAX_LOOKBACK = 20 * SECOND
_SILENCE = SECOND  # Until then the poses wait for the next cloud, which may contradict them.


class Follower:
    """Turns clouds and poses into the strips that are due. One thread at a time may use it."""

    def __init__(self, frames: Frames, settings: Settings) -> None:
        self._frames = frames
        self._settings = settings
        self._lidars: dict[tuple[str, str], _Lidar] = {}

    @property
    def lidar_count(self) -> int:
        return len(self._lidars)

    def add_cloud(self, cloud: Cloud, levelled: Preprocessed, pose: SensorPose) -> list[Strip]:
        """Take the next cloud."""
        if pose.is_new_start:
            self.restart()
        key = cloud.topic, cloud.frame
        if key not in self._lidars:
            self._lidars[key] = _Lidar(self._frames, self._settings, cloud, pose)
        strip = self._lidars[key].add_cloud(cloud, levelled, pose)
        return [strip] if strip else []

    def follow_poses(self) -> list[Strip]:
        """Take the poses that have come while a lidar is silent. Call it often."""
        return [strip for lidar in self._lidars.values() if (strip := lidar.follow_poses())]

    def restart(self) -> None:
        """Forget the way so far."""
        self._lidars = {}


class _Lidar:
    """The path for one lidar's scans, in one fixed frame."""

    def __init__(self, frames: Frames, settings: Settings, cloud: Cloud, pose: SensorPose) -> None:
        self._frames = frames
        self._tolerance = settings.min_obstacle_height
        self._frame = cloud.frame
        self._fixed = pose.fixed_frame  # Empty if the clouds bring their own poses.
        self._level = pose.to_fixed.T
        self._middle, half_width = _middle_and_half_width(settings.body_box)
        self._path = DrivenPath(half_width)
        self._most_points = 0
        self._cloud_stamp = cloud.stamp
        self._pose_stamp = cloud.stamp

    def add_cloud(self, cloud: Cloud, levelled: Preprocessed, pose: SensorPose) -> Strip | None:
        robot = pose.matrix @ self._body_in_cloud(cloud.stamp) @ self._middle
        self._follow_until(cloud.stamp - _POSE_PERIOD // 2)
        self._cloud_stamp = cloud.stamp
        if cloud.stamp >= self._pose_stamp:
            self._path.add_pose(cloud.stamp, robot)
            self._pose_stamp = cloud.stamp
        if not self._is_full(levelled):
            return self._path.next_strip(None)
        to_fixed = pose.matrix @ levelled.rotation.T
        lidar = pose.robot_centre if pose.ray_origin is None else pose.ray_origin
        scan = deepcopy(levelled.scan)  # A caller may reuse its arrays.
        kept = KeptScan(scan, to_fixed, lidar, robot[:3, 3], self._path.waypoint, self._tolerance)
        return self._path.next_strip(kept)

    def follow_poses(self) -> Strip | None:
        with suppress(NoTransform):
            latest = self._frames.latest_stamp(self._fixed, self._body) if self._fixed else 0
            if latest > self._cloud_stamp + _SILENCE:
                self._follow_until(latest)
                return self._path.next_strip(None)
        return None

    @property
    def _body(self) -> str:
        return self._frames.body_frame(self._frame)

    def _body_in_cloud(self, stamp: int) -> Array:
        """Without a transform, the lidar stands in for the robot."""
        with suppress(NoTransform):
            return self._frames.between(self._frame, self._body, stamp)
        return np.eye(4)

    def _follow_until(self, end: int) -> None:
        start = max(self._pose_stamp + _POSE_PERIOD, end - _MAX_LOOKBACK)
        for stamp in range(start, end + 1, _POSE_PERIOD) if self._fixed else ():
            self._pose_stamp = stamp
            with suppress(NoTransform):
                body = self._frames.between(self._fixed, self._body, stamp)
                self._path.add_pose(stamp, self._level @ body @ self._middle)

    def _is_full(self, cloud: Preprocessed) -> bool:
        """A small cloud shows nothing of its place, and only brings its pose."""
        count = int(np.count_nonzero(cloud.scan.valid))
        self._most_points = max(self._most_points, count)
        return count >= max(_MIN_POINTS, _MIN_SHARE * self._most_points)


def _middle_and_half_width(body_box: str | None) -> tuple[Array, float]:
    """The pose of the robot's middle in its own frame. Its width is the box's shorter side."""
    middle = np.eye(4)
    if not body_box:
        return middle, _HALF_WIDTH
    low, high = np.array(box_corners(body_box))
    middle[:3, 3] = (low + high) / 2
    return middle, float(min((high - low)[:2]) / 2)
