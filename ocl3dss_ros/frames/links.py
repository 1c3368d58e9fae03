"""The TF tree: each frame's poses in its parent, over time."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..core.scan import MAX_COORDINATE, Array
from ..errors import InputError
from ..geometry.rigid import Pose, bend_of, continued, interpolate, matrix_of
from ..io.pointcloud2 import SECOND, frame_of, nanoseconds

_MAX_EXTRAPOLATION = 0.3 * SECOND  # Lidar odometry always comes after its cloud.
_MIN_BASELINE = 0.05 * SECOND  # Over which that motion is measured, as fast odometry is noisy.
_MAX_GAP = 2 * SECOND


class NoTransform(InputError):
    """Two frames are not connected, or not at that time."""


class Link:
    """A frame's poses in its parent. With an infinite `history`, it forgets none."""

    def __init__(self, parent: str, child: str, history: float, is_static: bool = False) -> None:
        self.parent = parent
        self.child = child
        self.is_static = is_static
        self._history = history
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
        stamps = self._stamps
        poses = self._poses
        if self.is_static:
            stamps[:] = [stamp]
            poses[:] = [pose]
            return
        place = bisect_left(stamps, stamp)
        stray = self._stray
        self._stray = None
        if place < len(stamps) and stamps[place] == stamp and poses[place] == pose:
            return  # A bag that loops says the same again.
        if place == len(stamps) - 1 and stamps[place] == stamp:
            del stamps[place:], poses[place:]
        elif place < len(stamps) and (stamps[place] == stamp or stamps[-1] - stamp > SECOND):
            # One such is a stray. A second in a row means that time has started again.
            if not stray:
                self._stray = stamp, pose
                return
            stamps[:] = [stray[0]] if stray[0] < stamp else []
            poses[:] = [stray[1]] if stamps else []
            place = len(stamps)
        self.has_moved |= bool(poses) and poses[-1] != pose
        stamps.insert(place, stamp)
        poses.insert(place, pose)
        if old := bisect_left(stamps, stamp - self._history):
            del stamps[:old], poses[:old]

    def at(self, stamp: int, *, holds: bool = False) -> Array:
        """The pose at a stamp. If it `holds`, as a correction of drift does, the latest stands."""
        stamps = self._stamps
        place = bisect_left(self._stamps, stamp)
        is_between = 0 < place < len(stamps)
        if self.is_static or (place < len(stamps) and stamps[place] == stamp) or holds:
            if holds and is_between and stamps[place] != stamp:
                return self._interpolate(place - 1, place, stamp)
            return matrix_of(self._poses[min(place, len(stamps) - 1)])
        if is_between:
            if (gap := stamps[place] - stamps[place - 1]) > _MAX_GAP:
                raise self._missing(f"has a gap of {gap / SECOND:.1f} s round the cloud's stamp")
            return self._interpolate(place - 1, place, stamp)
        if place == 0:
            if (wait := stamps[0] - stamp) > _MAX_EXTRAPOLATION:
                raise self._missing(f"starts {wait / SECOND:.1f} s after the cloud's stamp")
            second = self._after(0)
            return self._continue(self._after(second), second, 0, stamp)
        # A mounting may be repeated slowly on /tf.
        is_rigid = len(stamps) > 1 and self._poses[-1] == self._poses[-2]
        period = min(stamps[-1] - stamps[-2], _MAX_GAP) if is_rigid else 0
        if (lag := stamp - stamps[-1]) > _MAX_EXTRAPOLATION + period:
            raise self._missing(f"is {lag / SECOND:.1f} s late")
        last = len(stamps) - 1
        second = self._before(last)
        return self._continue(self._before(second), second, last, stamp)

    def _after(self, place: int) -> int:
        stamps = self._stamps
        return min(bisect_left(stamps, stamps[place] + _MIN_BASELINE), len(stamps) - 1)

    def _before(self, place: int) -> int:
        return max(bisect_left(self._stamps, self._stamps[place] - _MIN_BASELINE) - 1, 0)

    def _continue(self, first: int, second: int, third: int, stamp: int) -> Array:
        """The motion from the second pose to the third goes on, and bends as it did before."""
        poses = self._poses
        if second == third:
            return matrix_of(poses[third])
        bend = 1.0 if first == second else bend_of(poses[first], poses[second], poses[third])
        share = self._share(second, third, stamp)
        return matrix_of(continued(poses[second], poses[third], share, bend))

    def _interpolate(self, first: int, second: int, stamp: int) -> Array:
        share = self._share(first, second, stamp)
        return matrix_of(interpolate(self._poses[first], self._poses[second], share))

    def _share(self, first: int, second: int, stamp: int) -> float:
        return (stamp - self._stamps[first]) / (self._stamps[second] - self._stamps[first])

    def _missing(self, fault: str) -> NoTransform:
        return NoTransform(f"the transform from '{self.parent}' to '{self.child}' {fault}")


class Tree:
    """The links of TF, by their child. One thread at a time may use it."""

    def __init__(self, history: float) -> None:
        self.links: dict[str, Link] = {}
        self._history = history

    def add(self, transform: Any, is_static: bool) -> None:
        """Take a geometry_msgs/TransformStamped."""
        parent = frame_of(transform.header.frame_id)
        child = frame_of(transform.child_frame_id)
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
        shared = {*self.path_up(target)} & {*self.path_up(source)}
        held = self.ancestors(fixed) if fixed else []

        def in_common_ancestor(frame: str) -> Array:
            pose = np.eye(4)
            for link in self.path_up(frame):
                if link not in shared:
                    pose = link.at(stamp, holds=link.child in held) @ pose
            return pose

        return np.linalg.inv(in_common_ancestor(target)) @ in_common_ancestor(source)
