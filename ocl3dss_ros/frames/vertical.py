"""Which way is up in a fixed frame. ROS says z, but the frames of many odometries are not level."""

import math
from typing import NamedTuple

import numpy as np

from ..core.scan import Array, valid_sample
from ..core.seeds import keyed_rng
from ..geometry.rigid import transformed
from ..io.pointcloud2 import Cloud
from .tf import Frames, NoTransform, UpHints

Z = np.array([0.0, 0.0, 1.0])
_AXES = (Z, *np.eye(3)[:2], *-np.eye(3))
_SAME = math.radians(4)  # A frame that is tilted by less counts as level.
_MAX_SLOPE = math.radians(45)  # Of the ground under a robot.
_MAX_START_SLOPE = math.radians(10)  # The same, where the frame is only a sensor's first pose.
# The search for the ground. Lengths are in metres, and shares are of all points.
_POINTS = 1500
_MIN_POINTS = 100
_TRIALS = 400
_PLANE_TOLERANCE = 0.1
_MIN_CLEARANCE = 0.15  # Of the lidar over the ground.
_MAX_CLEARANCE = 3.0
_MAX_FALL = 0.05  # Of the ground below its plane, for each metre of range.
_MIN_CONTRAST = 2.0
_MAX_SHARE_BEYOND = 0.03
_MIN_FLOOR_SHARE = 0.03  # So little ground confirms what TF says,
_MIN_GROUND_SHARE = 0.15  # and so much overrules it,
_MIN_GROUND_WIDTH = 8.0  # if it is wider than a room's ceiling or wall.
_MIN_MAST = 0.05  # A lidar that is so far above its robot's frame shows that z is up there.


class Verticals:
    """The direction of up in each fixed frame, as its first cloud shows it. Any thread may use it.

    The answer is kept, so that a robot which later stands on a slope still follows gravity.
    """

    def __init__(self, frames: Frames, given_up: Array | None) -> None:
        """`given_up` is in the clouds' frame, and overrules all else."""
        self._frames = frames
        self._given_up = given_up
        self._found: dict[tuple[object, ...], Array] = {}

    def up_in(self, cloud: Cloud, fixed: str, pose: Array) -> Array:
        """`pose` is the cloud's in that frame, which has no name where the cloud brings its own."""
        hints = self._frames.up_hints(fixed, cloud.frame, cloud.stamp) if fixed else UpHints()
        # A transform that comes after the first cloud may tell more.
        key = fixed, hints.body is None, hints.outer is None
        if key in self._found:
            return self._found[key]
        up = self._decide(fixed, cloud, pose, hints)
        is_seen = np.count_nonzero(cloud.scan.valid) >= _MIN_POINTS
        return self._found.setdefault(key, up) if is_seen else up

    def _decide(self, fixed: str, cloud: Cloud, pose: Array, hints: UpHints) -> Array:
        """The candidate that is nearest to how the robot stands, as that may be on a slope."""
        # A map that only repeats the frame's axes is there for RViz, and says nothing.
        outer = hints.outer if hints.outer is not None and _angle(hints.outer, Z) > _SAME else None
        # Lidar odometry that knows of no robot starts at the lidar's pose, whatever its name.
        is_bare_start = bool(fixed) and hints.body is None and _angle(pose[:3, 2], Z) < _SAME
        is_start = outer is None and (hints.is_sensor_start or is_bare_start)
        max_slope = _MAX_START_SLOPE if is_start else _MAX_SLOPE
        at_start = hints.at_start
        if self._given_up is not None:
            seen = pose[:3, :3] @ self._given_up
            at_start = self._given_up if at_start is None else at_start
        elif not fixed:
            seen = pose[:3, 2]
        else:
            seen = next(up for up in (_z_of(hints.body), outer, Z) if up is not None)
            seen = self._checked_by_ground(seen, max_slope, fixed, cloud, pose, hints)
        if outer is not None and _angle(outer, seen) <= max_slope:
            return outer
        candidates = [*_AXES]
        if at_start is not None and min(_angle(at_start, axis) for axis in _AXES) > _SAME:
            candidates.append(at_start)
        nearest = min(candidates, key=lambda candidate: _angle(candidate, seen))
        return nearest if _angle(nearest, seen) <= max_slope else seen / np.linalg.norm(seen)

    def _checked_by_ground(
        self, up: Array, max_slope: float, fixed: str, cloud: Cloud, pose: Array, hints: UpHints
    ) -> Array:
        """That direction, unless the cloud has no floor under it and a wide ground elsewhere."""
        lidar = pose[:3, 3]
        if self._frames.is_registered(cloud.frame):
            try:
                body = self._frames.body_frame(cloud.frame)
                lidar = self._frames.between(fixed, body, cloud.stamp)[:3, 3]
            except NoTransform:
                return up
            if hints.body is not None:  # It may lie on the ground, which then has no side.
                return up
        if hints.body is not None and (lidar - hints.body[:3, 3]) @ up > _MIN_MAST:
            return up
        xyz = transformed(pose, valid_sample(cloud.scan, cloud.scan.xyz, _POINTS), np.float64)
        planes = _bounding_planes(xyz - lidar)
        if any(_angle(plane.normal, up) <= max_slope for plane in planes):
            return up
        grounds = [plane for plane in planes if plane.is_ground]
        return grounds[0].normal if grounds else up


class _Plane(NamedTuple):
    normal: Array  # Towards the lidar.
    is_ground: bool


def _bounding_planes(xyz: Array) -> list[_Plane]:
    """The planes near the origin that hold points and have none beyond them, the fullest first."""
    if len(xyz) < _MIN_POINTS:
        return []
    first, second, third = xyz[keyed_rng(0, "vertical").integers(len(xyz), size=(3, _TRIALS))]
    # A point's neighbours lie on its surface more often than chance would have it.
    second[::2], third[::2] = _neighbours(xyz, first[::2])
    normals = np.cross(second - first, third - first)
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-12)
    clearances = -np.einsum("ij,ij->i", normals, first)
    normals *= np.sign(clearances)[:, None]
    clearances = np.abs(clearances)
    heights = np.einsum("pj,ij->pi", normals, xyz) + clearances[:, None]
    is_on = np.abs(heights) <= _PLANE_TOLERANCE
    shares = is_on.mean(axis=1)
    is_beyond = heights < -_PLANE_TOLERANCE - _MAX_FALL * np.linalg.norm(xyz, axis=1)
    is_kept = is_beyond.mean(axis=1) <= _MAX_SHARE_BEYOND
    is_kept &= (clearances >= _MIN_CLEARANCE) & (shares >= _MIN_FLOOR_SHARE)
    # A mere slice through walls or trees has as many points in the slice next to it.
    is_next = np.abs(heights - 2 * _PLANE_TOLERANCE) <= _PLANE_TOLERANCE
    is_kept &= shares >= _MIN_CONTRAST * is_next.mean(axis=1)
    planes = []
    for n in sorted(np.flatnonzero(is_kept), key=lambda n: -shares[n]):
        is_full = shares[n] >= _MIN_GROUND_SHARE and clearances[n] <= _MAX_CLEARANCE
        planes.append(_fitted(xyz[is_on[n]], normals[n]) if is_full else _Plane(normals[n], False))
    return planes


def _neighbours(xyz: Array, points: Array) -> tuple[Array, Array]:
    """Two points near each of these, though not so near that noise would tilt their plane."""
    order = np.linalg.norm(xyz - points[:, None], axis=2).argsort(axis=1)
    return xyz[order[:, len(xyz) // 50]], xyz[order[:, len(xyz) // 25]]


def _fitted(xyz: Array, rough_normal: Array) -> _Plane:
    axes = np.linalg.eigh(np.cov(xyz.T))[1]
    low, high = np.percentile(xyz @ axes[:, 1], (2, 98))
    return _Plane(axes[:, 0] * np.sign(axes[:, 0] @ rough_normal), high - low >= _MIN_GROUND_WIDTH)


def _z_of(pose: Array | None) -> Array | None:
    return None if pose is None else pose[:3, 2]


def _angle(one: Array, other: Array) -> float:
    return math.acos(min(max(float(one @ other), -1.0), 1.0))
