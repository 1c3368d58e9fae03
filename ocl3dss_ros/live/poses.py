"""The pose of each cloud, from the best source that there is, and whether it follows the last."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..core.scan import Array, Scan
from ..errors import InputError
from ..settings import Settings
from .cloud import Cloud, Upright
from .frames import ESTIMATED, Frames
from .odometry import Estimator, has_estimator
from .transforms import SECOND, NoTransform, frame_of, transformed

_GAP = 2 * SECOND
"""After a longer silence, a motion says nothing about the next."""
_SHIFT, _SPEED, _ACCELERATION = 0.5, 50.0, 10.0
"""A pose may be off by so many metres, and by what this speed or this change of it explains."""
_TURN, _TURN_RATE, _TURN_ACCELERATION = 0.2, 6.0, 10.0
"""The same in radians."""
_LIDAR_HEIGHT = 1.0
"""Above the body's origin, where a cloud does not tell it."""


class Placed(NamedTuple):
    """Where a cloud is. `is_new_start` means that earlier clouds do not fit with it."""

    pose: Array
    fixed_frame: str
    centre: Array  # Of the robot.
    origin: Array | None  # Of the rays.
    is_new_start: bool


class _Lead(NamedTuple):
    """The lidar whose poses are estimated, with its last cloud."""

    lidar: tuple[str, str]
    stamp: int
    scan: Scan
    pose: Array
    estimator: Estimator


class Poses:
    """Places clouds by their own poses, by TF, by odometry, or else by KISS-ICP."""

    def __init__(self, frames: Frames, settings: Settings, warn: Callable[[str], object]) -> None:
        self._frames, self._warn, self._voxel_size = frames, warn, settings.voxel_size
        self._wanted = frame_of(settings.fixed_frame or "")
        self.lacks_estimator = False
        self._lead: _Lead | None = None
        self._fixed: str | None = None
        self._recent: dict[tuple[str, str], list[tuple[int, Array]]] = {}  # Each lidar's last two.

    def place(self, cloud: Cloud, upright: Upright) -> Placed | None:
        """None, with a warning, if the cloud has no pose."""
        recent = self._recent.get(lidar := (cloud.topic, cloud.frame))
        has_looped = bool(recent and cloud.stamp < recent[-1][0])
        try:
            if cloud.pose is None:
                fixed, pose = self._look_up(cloud, upright)
            else:
                fixed, pose = "", cloud.pose
        except InputError as error:
            self._warn(f"the cloud has no pose, so it is not fused: {error}")
            return None
        is_new_start = has_looped or fixed != self._fixed
        if recent and not is_new_start and (jump := _jump(recent, cloud.stamp, pose)):
            self._warn(
                f"the pose in '{fixed or 'the poses'}' jumped by {jump}: the map starts again"
            )
            is_new_start = True
        if is_new_start:
            self._fixed, self._recent, recent = fixed, {}, None
        self._recent[lidar] = [*(recent or [])[-1:], (cloud.stamp, pose)]
        return Placed(pose, fixed, *self._places(cloud, upright.scan, fixed, pose), is_new_start)

    def _look_up(self, cloud: Cloud, upright: Upright) -> tuple[str, Array]:
        fixed = self._frames.fixed_frame(cloud.frame)
        if self._wanted and fixed != self._wanted:
            raise NoTransform(f"no transform connects '{cloud.frame}' with '{self._wanted}'")
        if fixed is None or fixed == ESTIMATED:
            return ESTIMATED, self._estimate(cloud, upright)
        return fixed, self._frames.between(fixed, cloud.frame, cloud.stamp)

    def _estimate(self, cloud: Cloud, upright: Upright) -> Array:
        """One lidar leads, until it falls silent. The others are placed by their mountings."""
        lead, lidar = self._lead, (cloud.topic, cloud.frame)
        if lead and lead[:3] == (lidar, cloud.stamp, cloud.scan):
            return lead.pose  # It is segmented again, which is no stop of the robot.
        if lead and lead.lidar != lidar and cloud.stamp - lead.stamp < _GAP:
            return self._frames.between(ESTIMATED, cloud.frame, cloud.stamp)
        if lead and lead.lidar == lidar and cloud.stamp >= lead.stamp:
            estimator, is_first = lead.estimator, False
        else:
            self.lacks_estimator, self._fixed = not has_estimator(), None
            estimator, is_first = Estimator(self._voxel_size), True
        pose = estimator.pose_of(upright.scan) @ upright.rotation
        self._lead = _Lead(lidar, cloud.stamp, cloud.scan, pose, estimator)
        self._frames.add_estimate(cloud.frame, cloud.stamp, pose, is_first)
        return pose

    def _places(
        self, cloud: Cloud, scan: Scan, fixed: str, pose: Array
    ) -> tuple[Array, Array | None]:
        """The robot's centre and the rays' origin. A registered cloud does not tell them."""
        if not self._frames.is_registered(cloud.frame):
            return pose[:3, 3].copy(), pose[:3, 3].copy()
        try:
            body = self._frames.body_frame(cloud.frame)
            centre = self._frames.between(fixed, body, cloud.stamp)[:3, 3].copy()
            return centre, centre + np.array([0, 0, _LIDAR_HEIGHT])
        except NoTransform as error:
            self._warn(f"moving things leave trails in the map: {error}")
        middle = np.median(cloud.scan.xyz[scan.valid], axis=0) if scan.valid.any() else np.zeros(3)
        return transformed(pose, middle, np.float64), None


def _jump(recent: list[tuple[int, Array]], stamp: int, pose: Array) -> str:
    """How far a pose is from where the motion so far leads, if no robot moves like that."""
    (start, first), (end, last) = recent[0], recent[-1]
    seconds = (stamp - end) / SECOND if stamp > end else 0.1  # Some drivers leave stamps at zero.
    if start < end < stamp and stamp - start < _GAP:
        ahead, squared = (stamp - end) / (end - start), seconds**2
        most = _SHIFT + _ACCELERATION * squared, _TURN + _TURN_ACCELERATION * squared
    else:
        ahead, most = 0.0, (_SHIFT + _SPEED * seconds, _TURN + _TURN_RATE * seconds)
    shift = np.linalg.norm((pose - last - ahead * (last - first))[:3, 3])
    turn = max(_angle(last, pose) - ahead * _angle(first, last), 0)
    if shift > most[0] or turn > most[1]:
        return f"{shift:.1f} m and {np.degrees(turn):.0f} degrees"
    return ""


def _angle(one: Array, other: Array) -> float:
    return np.arccos(np.clip((np.vdot(one[:3, :3], other[:3, :3]) - 1) / 2, -1, 1))
