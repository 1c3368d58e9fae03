"""Where a robot's frames are, by TF, by odometry or by estimated poses."""

from collections.abc import Callable
from contextlib import suppress
from itertools import takewhile
from threading import RLock
from typing import Any, NamedTuple

import numpy as np

from ..core.scan import Array
from ..errors import InputError
from ..geometry.rigid import values_of
from ..io.pointcloud2 import SECOND, Cloud, frame_of, nanoseconds
from ..settings import Settings
from .links import Link, NoTransform, Tree

__all__ = ["ESTIMATED", "Frames", "NoTransform", "UpHints", "is_body"]

ESTIMATED = "the first cloud"  # The fixed frame of estimated poses. ROS allows no such name.
_HISTORY = 20  # Seconds for which transforms are kept, beyond those for which labels may be late.
_TF2_CACHE = 10 * SECOND
_SENSOR_START = "camera_init"  # LOAM's and FAST-LIO's: the sensor's first pose, level or not.
_ODOMETRY_FRAMES = ("odom", "odom_combined", _SENSOR_START)
_MAP_FRAMES = ("map", "world")
_LEVEL_BODY_FRAMES = ("base_link", "base_footprint")
_BODY_FRAMES = (*_LEVEL_BODY_FRAMES, "body")  # The last is FAST-LIO's IMU, however that is mounted.


class UpHints(NamedTuple):
    """What TF says about up in a fixed frame. All are in that frame, and None where unknown."""

    body: Array | None = None  # The robot's pose.
    outer: Array | None = None  # The z of a map that the frame hangs under.
    at_start: Array | None = None  # The robot's z, if the frame is where its odometry started.
    is_sensor_start: bool = False  # Its name says that it is a sensor's first pose.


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
        self._takes_zero_as_latest = False

    def follow_tf2(self) -> None:
        """Take the stamp 0 for the latest, and bridge the gaps that tf2 does.

        That suits only a robot. A bag is read a little ahead, and may start at time 0.
        """
        self._takes_zero_as_latest = True
        self._tree.max_gap = _TF2_CACHE

    def forget_transforms(self) -> None:
        with self._lock:
            self._tree.links.clear()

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

    def steady_frame(self, frame: str) -> str | None:
        """The same, but below any correction of drift, which is no motion of the robot."""
        with self._lock:
            fixed = self.fixed_frame(frame)
            lowest = self._lowest_fixed(frame)
            return lowest if lowest and fixed in self._tree.ancestors(lowest) else fixed

    def mountings_in(self, frame: str) -> list[Array]:
        """Where a cloud's lidar may sit: at its frame, or in a body's at any fixed below it."""
        with self._lock:
            tree = self._tree
            poses = [np.eye(4)]
            for child in tree.links if is_body(frame) or frame == self._body else ():
                path = takewhile(lambda link: link.is_static, tree.path_up(child))
                if any(link.parent == frame for link in path):
                    poses.append(tree.between(frame, child, 0))
            return poses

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

    def has_way(self, one: str, other: str) -> bool:
        """Whether TF alone connects two frames, so that other programs can use both."""
        with self._lock:
            return self._tree.connects(one, other)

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
            if self._takes_zero_as_latest and not stamp:
                stamp = self.latest_stamp(target, source)
            if not odometry or not self._needs_odometry(target, source):
                return tree.between(target, source, stamp, self._lowest_fixed(source, target))
            if tree.connects(source, odometry.parent):
                return np.linalg.inv(self.between(source, target, stamp))
            outer = tree.between(target, odometry.parent, stamp, odometry.parent)
            mounting = self._mounting(odometry.child, source, stamp)
            return outer @ odometry.at(stamp, tree.max_gap) @ mounting

    def latest(self, target: str, source: str) -> Array:
        """The same, at the last time for which it is known."""
        with self._lock:
            return self.between(target, source, self.latest_stamp(target, source))

    def latest_stamp(self, one: str, other: str) -> int:
        """The last time at which the pose between two frames is known, or 0 if it is fixed."""
        with self._lock:
            if self._odometry and self._needs_odometry(one, other):
                return self._odometry.latest_stamp
            return self._tree.latest_common_stamp(one, other)

    def pose_in(self, cloud: Cloud, frame: str, remedy: str) -> Array:
        """A frame's pose in a cloud's. The error tells a user which frame would do."""
        try:
            return self.between(cloud.frame, frame, cloud.stamp)
        except NoTransform as error:
            raise NoTransform(
                f"the frame is '{frame}', not the cloud's, and {error}: {remedy} '{cloud.frame}'"
            ) from None

    def up(
        self, frame: str, stamp: int, vertical: Callable[[str, Array], Array] | None = None
    ) -> Array:
        """The direction of up in a frame: against gravity, or else as it is mounted, or else z.

        `vertical` gives up in the fixed frame, from its name and the pose in it. Default: z.
        """
        with self._lock:
            tree = self._tree
            odometry = self._odometry
            fixed = self.fixed_frame(frame)
            # Odometry knows nothing of a sensor whose mounting is unknown.
            is_mounted = odometry and tree.connects(odometry.child, frame)
            if fixed and fixed != ESTIMATED and (is_mounted or tree.connects(fixed, frame)):
                try:
                    pose = self.between(fixed, frame, stamp)
                    return vertical(fixed, pose) @ pose[:3, :3] if vertical else pose[2, :3]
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

    def up_hints(self, fixed: str, frame: str, stamp: int) -> UpHints:
        """What tells up in the fixed frame of a cloud's frame."""
        with self._lock:
            tree = self._tree
            maps = [each for each in tree.ancestors(fixed)[1:] if _unprefixed(each) in _MAP_FRAMES]
            outer = tree.between(fixed, maps[0], stamp, fixed)[:3, 2] if maps else None
            hints = UpHints(outer=outer, is_sensor_start=_unprefixed(fixed) == _SENSOR_START)
            body = self.body_frame(frame)
            if body == self._body or _unprefixed(body) in _LEVEL_BODY_FRAMES:
                with suppress(NoTransform):
                    hints = hints._replace(body=self.between(fixed, body, stamp))
                    moved = self._moved_by(fixed, body)
                    hints = hints._replace(at_start=tree.between(moved, body, stamp)[:3, 2])
            return hints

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

    def _needs_odometry(self, one: str, other: str) -> bool:
        return not self._tree.connects(one, other) and self._connects(one, other)

    def _lowest_fixed(self, *frames: str) -> str | None:
        """The lowest frame that stands still. What lies above it only corrects its drift."""
        ancestors = [each for frame in frames for each in self._tree.ancestors(frame)]
        return next((each for each in ancestors if _unprefixed(each) in _ODOMETRY_FRAMES), None)

    def _moved_by(self, fixed: str, body: str) -> str:
        """The robot's frame whose pose the odometry gives."""
        children = (link.child for link in self._tree.path_up(body) if link.parent == fixed)
        return next(children, self._odometry.child if self._odometry else body)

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
