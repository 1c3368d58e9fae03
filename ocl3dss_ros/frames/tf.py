"""The TF tree, and where a robot's frames are by TF, by odometry or by estimated poses."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import takewhile
from threading import RLock
from typing import Any

import numpy as np

from ..core.scan import MAX_COORDINATE, Array
from ..errors import InputError
from ..geometry.rigid import Pose, interpolate, matrix_of, values_of
from ..io.pointcloud2 import SECOND, Cloud, frame_of, nanoseconds
from ..settings import Settings

_MAX_EXTRAPOLATION = 0.3 * SECOND  # Lidar odometry always comes after its cloud.
_MIN_BASELINE = 0.05 * SECOND  # Over which that motion is measured, as fast odometry is noisy.
_MAX_GAP = 2 * SECOND
ESTIMATED = "the first cloud"  # The fixed frame of estimated poses. ROS allows no such name.
_HISTORY = 20  # Seconds for which transforms are kept, beyond those for which labels may be late.
_ODOMETRY_FRAMES = ("odom", "odom_combined", "camera_init")  # The last is FAST-LIO's.
_MAP_FRAMES = ("map", "world")
_BODY_FRAMES = ("base_link", "base_footprint", "body")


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
            other = min(bisect_left(stamps, stamps[0] + _MIN_BASELINE), len(stamps) - 1)
            return self._interpolate(0, other, stamp)
        # A mounting may be repeated slowly on /tf.
        is_rigid = len(stamps) > 1 and self._poses[-1] == self._poses[-2]
        period = min(stamps[-1] - stamps[-2], _MAX_GAP) if is_rigid else 0
        if (lag := stamp - stamps[-1]) > _MAX_EXTRAPOLATION + period:
            raise self._missing(f"is {lag / SECOND:.1f} s late")
        other = max(bisect_left(stamps, stamps[-1] - _MIN_BASELINE) - 1, 0)
        return self._interpolate(other, -1, stamp)

    def _interpolate(self, first: int, second: int, stamp: int) -> Array:
        start = self._stamps[first]
        span = self._stamps[second] - self._stamps[first]
        share = (stamp - start) / span if span else 0
        return matrix_of(interpolate(self._poses[first], self._poses[second], share))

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


class Frames:
    """All that is known of the frames. Any thread may use it, and nothing here waits."""

    def __init__(self, settings: Settings, warn: Callable[[str], object]) -> None:
        self._fixed = frame_of(settings.fixed_frame or "")
        self._body = frame_of(settings.body_frame or "")
        self._history = (settings.label_wait + _HISTORY) * SECOND
        self._tree = Tree(self._history)
        self._warn = warn
        self._lock = RLock()
        self._odometry: Link | None = None

    def keep_everything(self) -> None:
        """Forget no transform. Call it first, if they come long before their clouds."""
        self._tree = Tree(np.inf)

    def add_transforms(self, message: Any, is_static: bool) -> None:
        """Take a tf2_msgs/TFMessage. A bad transform is left out, with a warning."""
        with self._lock:
            for transform in message.transforms:
                try:
                    self._tree.add(transform, is_static)
                except InputError as error:
                    self._warn(f"transform refused: {error}")

    def add_odometry(self, message: Any) -> None:
        """Take a nav_msgs/Odometry."""
        frames = frame_of(message.header.frame_id) or "odom", frame_of(message.child_frame_id)
        pose = message.pose.pose
        with self._lock:
            link = self._odometry_link(*frames)
            try:
                link.add(nanoseconds(message.header.stamp), pose.position, pose.orientation)
                self._odometry = link
            except InputError as error:
                self._warn(f"odometry refused: {error}")

    def add_estimate(self, frame: str, stamp: int, pose: Array, is_first: bool) -> None:
        """Take an estimated pose, unless real odometry has come meanwhile."""
        with self._lock:
            if not self._odometry or self._odometry.parent == ESTIMATED:
                self._odometry = None if is_first else self._odometry
                self._odometry = self._odometry_link(ESTIMATED, frame)
                self._odometry.insert(stamp, values_of(pose))

    def fixed_frame(self, frame: str) -> str | None:
        """The frame that stands still while this one moves, if any is known."""
        with self._lock:
            tree = self._tree
            odometry = self._odometry
            if self._fixed and self._connects(self._fixed, frame):
                return self._fixed
            ancestors = tree.ancestors(frame)
            for names in (_ODOMETRY_FRAMES, _MAP_FRAMES):  # By REP 105, odom never jumps.
                if named := [each for each in ancestors if _unprefixed(each) in names]:
                    return named[0]
            if odometry and odometry.parent != ESTIMATED:
                return odometry.parent
            # A joint moves too, but below the body.
            is_robot = ancestors[-1] == self._body or is_body(ancestors[-1])
            if not is_robot and any(link.has_moved for link in tree.path_up(frame)):
                return ancestors[-1]
            return ESTIMATED if odometry and tree.connects(odometry.child, frame) else None

    def is_registered(self, frame: str) -> bool:
        """Whether a cloud's frame stands still, so that it says nothing of where the lidar is."""
        with self._lock:
            if frame == self._fixed:  # Unless it is that of a lidar that stands still.
                links = self._tree.links.values()
                if any(link.parent == frame and link.has_moved for link in links):
                    return True
            is_outer = bool(self._odometry and self._odometry.parent == frame)
            return is_outer or _unprefixed(frame) in (*_ODOMETRY_FRAMES, *_MAP_FRAMES)

    def knows(self, frame: str) -> bool:
        """Whether TF has this frame."""
        with self._lock:
            return self._tree.knows(frame)

    def body_frame(self, frame: str) -> str:
        """The robot's own frame. Where none is set or known, that is the cloud's."""
        with self._lock:
            tree = self._tree
            odometry = self._odometry
            known = tree.ancestors(frame) + [f for f in tree.links if tree.connects(f, frame)]
            named = (each for name in _BODY_FRAMES for each in known if _unprefixed(each) == name)
            if not self.is_registered(frame):
                return self._body or next(named, frame)
            return self._body or next(named, odometry.child if odometry else _BODY_FRAMES[0])

    def between(self, target: str, source: str, stamp: int) -> Array:
        """The pose of `source` in `target` at a stamp. It raises NoTransform, with the cause."""
        with self._lock:
            tree = self._tree
            odometry = self._odometry
            if not odometry or tree.connects(target, source) or not self._connects(target, source):
                return tree.between(target, source, stamp, self._lowest_fixed(source, target))
            if tree.connects(source, odometry.parent):
                return np.linalg.inv(self.between(source, target, stamp))
            outer = tree.between(target, odometry.parent, stamp, odometry.parent)
            return outer @ odometry.at(stamp) @ self._mounting(odometry.child, source, stamp)

    def pose_in(self, cloud: Cloud, frame: str, remedy: str) -> Array:
        """A frame's pose in a cloud's. The error tells a user which frame would do."""
        try:
            return self.between(cloud.frame, frame, cloud.stamp)
        except NoTransform as error:
            raise NoTransform(
                f"the frame is '{frame}', not the cloud's, and {error}: {remedy} '{cloud.frame}'"
            ) from None

    def up(self, frame: str, stamp: int) -> Array:
        """The direction of up in a frame: against gravity, or else as it is mounted, or else z."""
        with self._lock:
            tree = self._tree
            odometry = self._odometry
            fixed = self.fixed_frame(frame)
            # Odometry knows nothing of a sensor whose mounting is unknown.
            is_mounted = odometry and tree.connects(odometry.child, frame)
            if fixed and fixed != ESTIMATED and (is_mounted or tree.connects(fixed, frame)):
                try:
                    return self.between(fixed, frame, stamp)[2, :3]
                except NoTransform as error:
                    self._warn(f"up does not follow gravity: {error}")
            if tree.links and not fixed and not tree.knows(frame):
                self._warn(f"up is taken as z: TF has no transform for the cloud's frame '{frame}'")
            return self.mounted_up(frame, stamp)

    def mounted_up(self, frame: str, stamp: int) -> Array:
        """The z of the robot's body, or else of the last frame that this one is fixed to."""
        with self._lock:
            tree = self._tree
            body = self.body_frame(frame)
            if body == frame and not is_body(frame):
                for link in takewhile(lambda link: link.is_static, tree.path_up(frame)):
                    body = link.parent
            with suppress(NoTransform):
                return tree.between(body, frame, stamp, fixed=frame)[2, :3]
            return np.array([0.0, 0.0, 1.0])

    def poses_in(self, frame: str, stamp: int) -> dict[str, Array]:
        """The pose in this frame of every one that it is connected with at a stamp."""
        with self._lock:
            links = [*self._tree.links.values(), *filter(None, [self._odometry])]
            poses = {frame: np.eye(4)}
            for other in {name for link in links for name in (link.parent, link.child)}:
                with suppress(NoTransform):
                    poses[other] = self.between(frame, other, stamp)
            return poses

    def _connects(self, one: str, other: str) -> bool:
        """Odometry joins the frames round its parent to those of the robot."""
        tree = self._tree
        odometry = self._odometry
        is_in_tree = tree.connects(one, other)
        if is_in_tree or not odometry:
            return is_in_tree
        outer = [tree.connects(frame, odometry.parent) for frame in (one, other)]
        inner = other if outer[0] else one
        is_ours = odometry.parent != ESTIMATED or tree.connects(inner, odometry.child)
        return outer[0] != outer[1] and is_ours

    def _lowest_fixed(self, *frames: str) -> str | None:
        """The lowest frame that stands still. What lies above it only corrects its drift."""
        ancestors = [each for frame in frames for each in self._tree.ancestors(frame)]
        return next((each for each in ancestors if _unprefixed(each) in _ODOMETRY_FRAMES), None)

    def _mounting(self, child: str, frame: str, stamp: int) -> Array:
        if self._tree.connects(child, frame):
            return self._tree.between(child, frame, stamp)
        self._warn(
            f"no transform connects '{frame}' with the odometry's '{child}', so they are taken "
            "to be the same: publish it on /tf_static"
        )
        return np.eye(4)

    def _odometry_link(self, parent: str, child: str) -> Link:
        link = self._odometry
        is_same = link and (link.parent, link.child) == (parent, child)
        return link if link and is_same else Link(parent, child, self._history)


def is_body(frame: str) -> bool:
    """Whether a frame has one of the usual names of a robot's own."""
    return _unprefixed(frame) in _BODY_FRAMES


def _unprefixed(frame: str) -> str:
    """A frame's name without the prefix that tells one robot's frames from another's."""
    return frame.rpartition("/")[2]
