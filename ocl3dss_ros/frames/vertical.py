"""Which way is up in a fixed frame. ROS says z, but the frames of many odometries are not level."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..core.scan import Array, valid_sample
from ..core.seeds import keyed_rng
from ..geometry.rigid import transformed
from ..io.pointcloud2 import Cloud
from .tf import Frames, NoTransform, UpHints

X, Y, Z = np.eye(3)
_AXES = (Z, X, Y, -X, -Y, -Z)
_SAME = math.radians(4)  # A frame that is tilted by less counts as level.
_MAX_SLOPE = math.radians(45)  # Of the ground under a robot.
_USUAL_SLOPE = math.radians(10)  # A steeper one may as well be the tilt of the frame.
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
_MIN_GROUND_SHARE = 0.15  # and so much puts it in doubt.
_MIN_OPEN_WIDTH = 8.0  # No room's wall is so high.
_MAX_CEILING_REACH = 20.0  # Under one that reaches farther, a lidar sees the floor too.
_MIN_MAST = 0.05  # A lidar that is so far above its robot's frame shows that z is up there.


class Verticals:
    """The direction of up in each fixed frame, as its first cloud shows it. Any thread may use it.

    The answer is kept, so that a robot which later stands on a slope still follows gravity.
    """

    def __init__(
        self, frames: Frames, given_up: Array | None, warn: Callable[[str], object]
    ) -> None:
        """`given_up` is in the clouds' frame, and overrules all else."""
        self._frames = frames
        self._given_up = given_up
        self._warn = warn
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
        # Nothing says how the sensor stood whose first pose the frame is.
        is_free = hints.is_sensor_start and outer is None and hints.body is None
        max_slope = _USUAL_SLOPE if is_free else _MAX_SLOPE
        at_start = hints.at_start
        if self._given_up is not None:
            seen = pose[:3, :3] @ self._given_up
            at_start = self._given_up if at_start is None else at_start
        elif not fixed:
            seen = pose[:3, 2]
        elif outer is not None and hints.body is None:
            seen = outer
        else:
            seen = self._seen_up(fixed, cloud, pose, hints.body, is_free)
        if outer is not None and _angle(outer, seen) <= max_slope:
            return outer
        candidates = [*_AXES]
        if at_start is not None and min(_angle(at_start, axis) for axis in _AXES) > _SAME:
            candidates.append(at_start)
        nearest = min(candidates, key=lambda candidate: _angle(candidate, seen))
        return nearest if _angle(nearest, seen) <= max_slope else seen / np.linalg.norm(seen)

    def _seen_up(
        self, fixed: str, cloud: Cloud, pose: Array, body: Array | None, is_free: bool
    ) -> Array:
        """Up by TF, unless the cloud has no floor there and a clear ground elsewhere."""
        up = Z if body is None else body[:3, 2]
        lidar = pose
        if self._frames.is_registered(cloud.frame):
            if body is not None:  # It may lie on the ground, which then has no side.
                return up
            try:
                lidar = self._frames.between(
                    fixed, self._frames.body_frame(cloud.frame), cloud.stamp
                )
            except NoTransform:
                return up
        if body is not None and (lidar - body)[:3, 3] @ up > _MIN_MAST:
            return up
        if is_free and _angle(lidar[:3, 2], Y) <= _MAX_SLOPE:  # LOAM's axes.
            up = Y
        xyz = transformed(pose, valid_sample(cloud.scan, cloud.scan.xyz, _POINTS), np.float64)
        planes = _near_planes(xyz - lidar[:3, 3])
        seen, rival = _judged(planes, up, lidar[:3, 2], is_free)
        if rival is not None:
            self._warn(
                f"the cloud and TF differ by {math.degrees(_angle(rival, up)):.0f} degrees on "
                f"where the ground is, so '{fixed}' may not be level. Up follows "
                f"{'TF' if seen is up else 'the cloud'}: if that is wrong, set up"
            )
        return seen


class _Plane(NamedTuple):
    normal: Array  # Towards the lidar.
    is_full: bool = False  # It has points enough to be the ground.
    is_open: bool = False  # It is wide, and faces no other as those of a room do.
    reach: float = 0.0


def _judged(
    planes: list[_Plane], up: Array, lidar_z: Array, is_free: bool
) -> tuple[Array, Array | None]:
    """Which direction holds, and the normal of a plane that speaks against TF's `up`, if any does.

    A plane alone may be a ceiling, a wall or a hillside. So it overrules only with the lidar's own
    z on its side, or in a frame that is free to have any tilt.
    """

    def is_under_lidar(plane: _Plane) -> bool:
        return _angle(plane.normal, lidar_z) <= _USUAL_SLOPE

    def is_ground(plane: _Plane) -> bool:
        is_overhead = _angle(plane.normal, -up) <= _MAX_SLOPE < _angle(plane.normal, Z)
        is_outdoors = plane.is_open and (plane.reach > _MAX_CEILING_REACH or not is_overhead)
        if is_free:
            return is_outdoors or _angle(plane.normal, up) <= _MAX_SLOPE
        return is_outdoors and is_under_lidar(plane)

    def confirms(plane: _Plane) -> bool:
        return _angle(plane.normal, up) <= (_MAX_SLOPE if is_under_lidar(plane) else _USUAL_SLOPE)

    has_floor = any(map(confirms, planes))
    full = [plane for plane in planes if plane.is_full]
    ground = next(filter(is_ground, full), None)
    if ground is None:
        return up, (full[0].normal if full and not has_floor else None)
    if confirms(ground):
        return up, None
    return (up if has_floor else ground.normal), ground.normal


def _near_planes(xyz: Array) -> list[_Plane]:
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
    near = np.flatnonzero(is_kept & (clearances <= _MAX_CLEARANCE))
    return [
        _fitted(xyz[is_on[n]], normals[n], normals[is_kept])
        if shares[n] >= _MIN_GROUND_SHARE
        else _Plane(normals[n])
        for n in sorted(near, key=lambda n: -shares[n])
    ]


def _neighbours(xyz: Array, points: Array) -> tuple[Array, Array]:
    """Two points near each of these, though not so near that noise would tilt their plane."""
    order = np.linalg.norm(xyz - points[:, None], axis=2).argsort(axis=1)
    return xyz[order[:, len(xyz) // 50]], xyz[order[:, len(xyz) // 25]]


def _fitted(xyz: Array, rough_normal: Array, all_normals: Array) -> _Plane:
    axes = np.linalg.eigh(np.cov(xyz.T))[1]
    normal = axes[:, 0] * np.sign(axes[:, 0] @ rough_normal)
    low, high = np.percentile(xyz @ axes[:, 1], (2, 98))
    is_faced = (all_normals @ normal < -math.cos(_USUAL_SLOPE)).any()
    is_open = bool(high - low >= _MIN_OPEN_WIDTH and not is_faced)
    return _Plane(normal, True, is_open, float(np.percentile(np.linalg.norm(xyz, axis=1), 99)))


def _angle(one: Array, other: Array) -> float:
    return math.acos(min(max(float(one @ other), -1.0), 1.0))
