"""Transforms between frames over time, as TF has them. They are given as 4 x 4 matrices."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..core.scan import MAX_COORDINATE, Array
from ..errors import InputError
from ..native.kernels import kernel

Pose = tuple[float, ...]
"""A position and a quaternion."""
SECOND = 10**9
_AHEAD = 0.3 * SECOND
"""How far a motion is continued. Lidar odometry always comes after its cloud."""
_BASELINE = 0.05 * SECOND
"""The least time over which that motion is measured, as fast odometry is noisy."""
_LONGEST_GAP = 2 * SECOND


class NoTransform(InputError):
    """Two frames are not connected, or not at that time."""


class Link:
    """A frame's poses in its parent. With an infinite `history`, it forgets none."""

    def __init__(self, parent: str, child: str, history: float, is_static: bool = False) -> None:
        self.parent, self.child, self.is_static, self._history = parent, child, is_static, history
        self._stamps: list[int] = []
        self._poses: list[Pose] = []
        self.has_moved = False
        self._stray: tuple[int, Pose] | None = None

    def add(self, stamp: int, position: Any, rotation: Any) -> None:
        """Take a geometry_msgs position and quaternion."""
        pose = position.x, position.y, position.z, rotation.x, rotation.y, rotation.z, rotation.w
        is_unit = abs(sum(part * part for part in pose[3:]) - 1) < 0.05
        if not (is_unit and all(abs(part) <= MAX_COORDINATE for part in pose[:3])):
            raise InputError(
                f"the transform from '{self.parent}' to '{self.child}' is not a finite position "
                "with a unit quaternion"
            )
        self.insert(stamp, pose)

    def insert(self, stamp: int, pose: Pose) -> None:
        stamps, poses = self._stamps, self._poses
        if self.is_static:
            stamps[:], poses[:] = [stamp], [pose]
            return
        place, stray, self._stray = bisect_left(stamps, stamp), self._stray, None
        if place < len(stamps) and stamps[place] == stamp and poses[place] == pose:
            return  # A bag that loops says the same again.
        if place == len(stamps) - 1 and stamps[place] == stamp:
            del stamps[place:], poses[place:]
        elif place < len(stamps) and (stamps[place] == stamp or stamps[-1] - stamp > SECOND):
            # One such is a stray. A second in a row means that time has started again.
            if not stray:
                self._stray = stamp, pose
                return
            stamps[:], poses[:] = ([stray[0]], [stray[1]]) if stray[0] < stamp else ([], [])
            place = len(stamps)
        self.has_moved |= bool(poses) and poses[-1] != pose
        stamps.insert(place, stamp)
        poses.insert(place, pose)
        if old := bisect_left(stamps, stamp - self._history):
            del stamps[:old], poses[:old]

    def at(self, stamp: int, *, holds: bool = False) -> Array:
        """Interpolated. If it `holds`, as a correction of drift does, the latest pose stands."""
        stamps, place = self._stamps, bisect_left(self._stamps, stamp)
        is_between = 0 < place < len(stamps)
        if self.is_static or (place < len(stamps) and stamps[place] == stamp) or holds:
            if holds and is_between and stamps[place] != stamp:
                return self._blend(place - 1, place, stamp)
            return matrix_of(self._poses[min(place, len(stamps) - 1)])
        if is_between:
            if (gap := stamps[place] - stamps[place - 1]) > _LONGEST_GAP:
                raise self._missing(f"has a gap of {gap / SECOND:.1f} s round the cloud's stamp")
            return self._blend(place - 1, place, stamp)
        if place == 0:
            if (wait := stamps[0] - stamp) > _AHEAD:
                raise self._missing(f"starts {wait / SECOND:.1f} s after the cloud's stamp")
            other = min(bisect_left(stamps, stamps[0] + _BASELINE), len(stamps) - 1)
            return self._blend(0, other, stamp)
        # A mounting may be repeated slowly on /tf.
        is_rigid = len(stamps) > 1 and self._poses[-1] == self._poses[-2]
        period = min(stamps[-1] - stamps[-2], _LONGEST_GAP) if is_rigid else 0
        if (lag := stamp - stamps[-1]) > _AHEAD + period:
            raise self._missing(f"is {lag / SECOND:.1f} s late")
        return self._blend(max(bisect_left(stamps, stamps[-1] - _BASELINE) - 1, 0), -1, stamp)

    def _blend(self, first: int, second: int, stamp: int) -> Array:
        start, span = self._stamps[first], self._stamps[second] - self._stamps[first]
        share = (stamp - start) / span if span else 0
        return matrix_of(blend(self._poses[first], self._poses[second], share))

    def _missing(self, fault: str) -> NoTransform:
        return NoTransform(f"the transform from '{self.parent}' to '{self.child}' {fault}")


class Tree:
    """The links of TF, by their child. One thread at a time may use it."""

    def __init__(self, history: float) -> None:
        self.links: dict[str, Link] = {}
        self._history = history

    def add(self, transform: Any, is_static: bool) -> None:
        """Take a geometry_msgs/TransformStamped."""
        parent, child = frame_of(transform.header.frame_id), frame_of(transform.child_frame_id)
        link = self.links.get(child)
        if not link or (link.parent, link.is_static) != (parent, is_static):
            if not parent or not child or child in self.ancestors(parent):
                raise InputError(f"the transform from '{parent}' to '{child}' makes no tree")
            link = Link(parent, child, self._history, is_static)
        pose = transform.transform
        link.add(nanoseconds(transform.header.stamp), pose.translation, pose.rotation)
        self.links[child] = link

    def ancestors(self, frame: str) -> list[str]:
        """The frame itself, and then each parent up to the root."""
        return [frame, *(link.parent for link in self.path_up(frame))]

    def path_up(self, frame: str) -> Iterator[Link]:
        while link := self.links.get(frame):
            yield link
            frame = link.parent

    def knows(self, frame: str) -> bool:
        return any(frame in (link.parent, link.child) for link in self.links.values())

    def connects(self, one: str, other: str) -> bool:
        return self.ancestors(one)[-1] == self.ancestors(other)[-1]

    def between(self, target: str, source: str, stamp: int, fixed: str | None = None) -> Array:
        """The pose of `source` in `target`. The links above the `fixed` frame hold."""
        if not self.connects(target, source):
            raise NoTransform(f"no transform connects '{source}' with '{target}'")
        ups = [[*self.path_up(frame)] for frame in (target, source)]
        held = self.ancestors(fixed) if fixed else []
        poses = [np.eye(4), np.eye(4)]
        for side, (own, other) in enumerate((ups, ups[::-1])):
            for link in (link for link in own if link not in other):
                poses[side] = link.at(stamp, holds=link.child in held) @ poses[side]
        return np.linalg.inv(poses[0]) @ poses[1]


def frame_of(frame_id: str) -> str:
    """ROS 1 bags may start a frame with a slash, which TF and RViz drop."""
    return frame_id.lstrip("/")


def nanoseconds(stamp: Any) -> int:
    """A builtin_interfaces/Time as one number."""
    return int(stamp.sec) * SECOND + int(stamp.nanosec)


def matrix_of(pose: Pose) -> Array:
    """The matrix of a position and a quaternion."""
    from scipy.spatial.transform import Rotation  # Slow to import, and a robot may have no TF.

    matrix = np.eye(4)
    matrix[:3, 3], matrix[:3, :3] = pose[:3], Rotation.from_quat(pose[3:]).as_matrix()
    return matrix


def values_of(matrix: Array) -> Pose:
    """The position and the quaternion of a matrix."""
    from scipy.spatial.transform import Rotation

    return (*matrix[:3, 3].tolist(), *Rotation.from_matrix(matrix[:3, :3]).as_quat().tolist())


def blend(one: Pose, other: Pose, share: float) -> Pose:
    """The pose at that share of the way from one to the other, or beyond them."""
    from scipy.spatial.transform import Rotation

    start, end = Rotation.from_quat(one[3:]), Rotation.from_quat(other[3:])
    turned = start * Rotation.from_rotvec(share * (start.inv() * end).as_rotvec())
    moved = (a + share * (b - a) for a, b in zip(one[:3], other[:3], strict=True))
    return (*moved, *turned.as_quat().tolist())


def transformed(pose: Array, xyz: Array, precision: Any = None) -> Array:
    """Positions in the pose's parent frame, by default in their own precision."""
    result = np.empty(xyz.shape, precision or xyz.dtype)
    _transform(np.ascontiguousarray(pose), xyz.reshape(-1, 3), result.reshape(-1, 3))
    return result


@kernel
def _transform(pose: Array, xyz: Array, out: Array) -> None:
    """A matrix product would wake BLAS's threads, which then spin on the learner's cores."""
    for i in range(len(xyz)):
        x, y, z = xyz[i, 0], xyz[i, 1], xyz[i, 2]
        for k in range(3):
            out[i, k] = pose[k, 0] * x + pose[k, 1] * y + pose[k, 2] * z + pose[k, 3]
