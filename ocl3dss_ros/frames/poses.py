"""The pose of each cloud, from the best source that there is, and whether it follows the last."""

from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from typing import Any, NamedTuple
from uuid import uuid4
from weakref import WeakKeyDictionary

import numpy as np

from ..core.scan import Array, Scan, valid_part
from ..errors import InputError
from ..geometry.rigid import angle_between, transformed
from ..io.pointcloud2 import SECOND, Cloud, frame_of
from ..settings import Settings
from .mounting import Preprocessed
from .tf import ESTIMATED, Frames, NoTransform

_MAX_GAP = 2 * SECOND  # After a longer silence, a motion says nothing about the next.
_LIDAR_HEIGHT = 1.0  # Above the body's origin, where a cloud does not tell it.
# A pose has jumped if it is farther off than these explain. They are in metres, and in radians.
_MAX_SHIFT = 0.5
_MAX_SPEED = 50.0
_MAX_ACCELERATION = 10.0
_MAX_TURN = 0.2
_MAX_TURN_RATE = 6.0
_MAX_TURN_ACCELERATION = 10.0
# KISS-ICP's lengths, in voxels. At the outdoor size they are its usual 1 m and 100 m.
_ICP_VOXEL = 5
_ICP_MIN_RANGE = 10
_ICP_MAX_RANGE = 500
_ICP_MIN_POINTS = 100


class SensorPose(NamedTuple):
    """Where a cloud was taken, in the fixed frame."""

    matrix: Array
    fixed_frame: str
    robot_centre: Array
    ray_origin: Array | None
    is_new_start: bool  # Earlier clouds do not fit with this one.


class WorldPose(NamedTuple):
    """A pose that is kept for later. Only those of the same `world` may be compared."""

    world: str
    matrix: Array


class _Lead(NamedTuple):
    """The lidar whose poses are estimated, with its last cloud."""

    lidar: tuple[str, str]
    stamp: int
    scan: Scan
    pose: Array
    icp: Any


class Poses:
    """Places clouds by their own poses, by TF, by odometry, or else by KISS-ICP."""

    def __init__(
        self, frames: Frames, settings: Settings, warn: Callable[[str], object], drive: str = ""
    ) -> None:
        """`drive` names a recording, whose poses are the same whenever it is opened."""
        self.lacks_estimator = False  # Poses had to be estimated, and could not be.
        self._frames = frames
        self._warn = warn
        self._voxel_size = settings.voxel_size
        self._wanted_frame = frame_of(settings.fixed_frame or "")
        self._drive = drive or _new_world()
        self._estimated_world = _new_world()
        self._lead: _Lead | None = None
        self._fixed_frame: str | None = None
        self._recent: dict[tuple[str, str], list[tuple[int, Array]]] = {}  # Each lidar's last two.
        self._world_poses: WeakKeyDictionary[Scan, WorldPose] = WeakKeyDictionary()

    def follow(self, cloud: Cloud, preprocessed: Preprocessed) -> SensorPose | None:
        """The pose of the next cloud. None, with a warning, if it has none."""
        try:
            fixed, pose = self._look_up(cloud, preprocessed)
        except InputError as error:
            self._warn(f"the cloud has no pose, so it is not fused: {error}")
            return None
        lidar = cloud.topic, cloud.frame
        recent = self._recent.get(lidar, [])
        has_looped = bool(recent and cloud.stamp < recent[-1][0])
        is_new_start = has_looped or fixed != self._fixed_frame
        if recent and not is_new_start and (jump := _jump(recent, cloud.stamp, pose)):
            frame = fixed or "the poses"
            self._warn(f"the pose in '{frame}' jumped by {jump}: the map starts again")
            is_new_start = True
        if is_new_start:
            self._fixed_frame = fixed
            self._estimated_world = _new_world()
            self._recent = {}
            recent = []
        self._recent[lidar] = [*recent[-1:], (cloud.stamp, pose)]
        centre, origin = self._centre_and_origin(cloud, preprocessed.scan, fixed, pose)
        return SensorPose(pose, fixed, centre, origin, is_new_start)

    def in_world(self, cloud: Cloud) -> WorldPose | None:
        """Where any cloud is, if that is known. The answer outlasts the transforms that gave it."""
        if cloud.pose is not None:
            return WorldPose(self._drive, cloud.pose)
        if cloud.scan not in self._world_poses and (fixed := self._frames.fixed_frame(cloud.frame)):
            world = self._estimated_world if fixed == ESTIMATED else f"{self._drive} {fixed}"
            with suppress(NoTransform):
                pose = self._frames.between(fixed, cloud.frame, cloud.stamp)
                self._world_poses[cloud.scan] = WorldPose(world, pose)
        return self._world_poses.get(cloud.scan)

    def _look_up(self, cloud: Cloud, preprocessed: Preprocessed) -> tuple[str, Array]:
        """The fixed frame, and the cloud's pose in it."""
        if cloud.pose is not None:
            return "", cloud.pose
        fixed = self._frames.fixed_frame(cloud.frame)
        if self._wanted_frame and fixed != self._wanted_frame:
            raise NoTransform(f"no transform connects '{cloud.frame}' with '{self._wanted_frame}'")
        if fixed is None or fixed == ESTIMATED:
            return ESTIMATED, self._estimate(cloud, preprocessed)
        return fixed, self._frames.between(fixed, cloud.frame, cloud.stamp)

    def _estimate(self, cloud: Cloud, preprocessed: Preprocessed) -> Array:
        """One lidar leads, until it falls silent. The others are placed by their mountings."""
        lead = self._lead
        lidar = cloud.topic, cloud.frame
        if lead and (lead.lidar, lead.stamp, lead.scan) == (lidar, cloud.stamp, cloud.scan):
            return lead.pose  # It is segmented again, which is no stop of the robot.
        if lead and lead.lidar != lidar and cloud.stamp - lead.stamp < _MAX_GAP:
            return self._frames.between(ESTIMATED, cloud.frame, cloud.stamp)
        if lead and (lead.lidar != lidar or cloud.stamp < lead.stamp):
            lead = None
        if not lead:
            self.lacks_estimator = not _has_estimator()
            self._fixed_frame = None
        icp = lead.icp if lead else _new_icp(self._voxel_size)
        xyz = valid_part(preprocessed.scan).xyz
        if len(xyz) < _ICP_MIN_POINTS:
            raise InputError(f"its {len(xyz)} valid points are too few to estimate one")
        icp.register_frame(xyz.astype(np.float64), np.empty(0))
        pose = icp.last_pose @ preprocessed.rotation
        self._lead = _Lead(lidar, cloud.stamp, cloud.scan, pose, icp)
        self._frames.add_estimate(cloud.frame, cloud.stamp, pose, is_first=not lead)
        return pose

    def _centre_and_origin(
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


def require_estimator() -> None:
    """Raise InputError, with the remedy, if KISS-ICP is missing."""
    if not _has_estimator():
        raise InputError(
            "there are no poses, and KISS-ICP, which estimates them, is not installed: give TF or "
            "odometry, or install the extra, with pip install '.[odometry]' in the checkout"
        )


def _has_estimator() -> bool:
    return find_spec("kiss_icp") is not None


def _new_icp(voxel_size: float) -> Any:
    """KISS-ICP (Vizzo et al., 2023), which follows one sensor from its first cloud on."""
    require_estimator()
    from kiss_icp.config import KISSConfig
    from kiss_icp.kiss_icp import KissICP

    config = KISSConfig()
    config.mapping.voxel_size = _ICP_VOXEL * voxel_size
    config.data.min_range = _ICP_MIN_RANGE * voxel_size
    config.data.max_range = _ICP_MAX_RANGE * voxel_size
    config.data.deskew = False
    config.registration.max_num_threads = 1  # Sums on several would not repeat.
    return KissICP(config)


def _jump(recent: list[tuple[int, Array]], stamp: int, pose: Array) -> str:
    """How far a pose is from where the motion so far leads, if no robot moves like that."""
    start, first = recent[0]
    end, last = recent[-1]
    seconds = (stamp - end) / SECOND if stamp > end else 0.1  # Some drivers leave stamps at zero.
    if start < end < stamp and stamp - start < _MAX_GAP:
        ahead = (stamp - end) / (end - start)
        max_shift = _MAX_SHIFT + _MAX_ACCELERATION * seconds**2
        max_turn = _MAX_TURN + _MAX_TURN_ACCELERATION * seconds**2
    else:
        ahead = 0.0
        max_shift = _MAX_SHIFT + _MAX_SPEED * seconds
        max_turn = _MAX_TURN + _MAX_TURN_RATE * seconds
    shift = np.linalg.norm((pose - last - ahead * (last - first))[:3, 3])
    turn = max(angle_between(last, pose) - ahead * angle_between(first, last), 0)
    if shift > max_shift or turn > max_turn:
        return f"{shift:.1f} m and {np.degrees(turn):.0f} degrees"
    return ""


def _new_world() -> str:
    """Odometry starts anywhere, so no other run may take this one's poses for its own."""
    return uuid4().hex[:8]
