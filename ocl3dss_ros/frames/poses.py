"""The pose of each cloud, from the best source that there is, and whether it follows the last."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple
from uuid import uuid4
from weakref import WeakKeyDictionary

import numpy as np

from ..core.scan import Array, Scan, valid_sample
from ..errors import InputError
from ..geometry.rigid import angle_between, levelling, transformed
from ..io.pointcloud2 import SECOND, Cloud, frame_of
from ..settings import Settings
from .deskew import TRACK_LENGTH
from .estimator import Estimator, has_estimator
from .mounting import Mounting, Preprocessed
from .tf import ESTIMATED, NoTransform, is_body

_MAX_GAP = 2 * SECOND  # After a longer silence, a motion says nothing about the next.
_START_TIME = SECOND  # After a start, the motion is known within this time if it ever is.
_MIN_UP_COSINE = 0.98
# For a cloud that does not tell where its lidar is. Heights are in metres.
_GUESSED_LIDAR_HEIGHT = 1.8
_MAX_BODY_HEIGHT = 0.4
_MIN_MAST_HEIGHT = 0.25
_FLOOR_QUANTILE = 0.2
_SAMPLE = 1000
# A pose has jumped if it is farther off than these explain. They are in metres, and in radians.
_MAX_SHIFT = 0.5
_MAX_SPEED = 50.0
_MAX_ACCELERATION = 10.0
_MAX_TURN = 0.2
_MAX_TURN_RATE = 6.0
_MAX_TURN_ACCELERATION = 10.0


class SensorPose(NamedTuple):
    """Where a cloud was taken, in the fixed frame after that is turned until its z is up."""

    matrix: Array
    fixed_frame: str
    robot_centre: Array
    ray_origin: Array | None
    is_new_start: bool  # Earlier clouds do not fit with this one.
    to_fixed: Array  # From there to the frame of that name. Mostly it is level, and this no turn.
    follows_bent: bool  # The few clouds since the start came too early to be deskewed.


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
    estimator: Estimator


class Poses:
    """Places clouds by their own poses, by TF, by odometry, or else by KISS-ICP."""

    def __init__(
        self, mounting: Mounting, settings: Settings, warn: Callable[[str], object], drive: str = ""
    ) -> None:
        """`drive` names a recording, whose poses are the same whenever it is opened."""
        self.lacks_estimator = False  # Poses had to be estimated, and could not be.
        self._frames = mounting.frames
        self._verticals = mounting.verticals
        self._up_of = mounting.up_of
        self._warn = warn
        self._voxel_size = settings.voxel_size
        self._loss = "it is not fused"
        self._restarted = "the map starts again"
        if settings.objects:
            untracked = "objects are not tracked, and none counts as moving"
            self._loss = f"{self._loss}, its {untracked}" if settings.fuse else f"its {untracked}"
            self._restarted = "the tracks and any map start again"
        elif settings.driven_class and not settings.fuse:
            self._loss = "the drive does not teach it"
            self._restarted = "the driven path starts again"
        self._wanted_frame = frame_of(settings.fixed_frame or "")
        self._drive = drive or _new_world()
        self._estimated_world = _new_world()
        self._lead: _Lead | None = None
        self._fixed_frame: str | None = None
        self._level = np.eye(4)
        self._started_at = 0
        self._has_bent = False
        self._track: tuple[tuple[int, Array], ...] = ()
        self._recent: dict[tuple[str, str], list[tuple[int, Array]]] = {}  # Each lidar's last two.
        self._world_poses: WeakKeyDictionary[Scan, WorldPose] = WeakKeyDictionary()

    def use_voxel_size(self, voxel_size: float) -> None:
        """Estimated poses start again, as their reach and their detail go with it."""
        self._voxel_size = voxel_size
        self._lead = None

    def with_track(self, cloud: Cloud) -> Cloud:
        """The next of a caller's clouds, with the poses of those before it."""
        if cloud.pose is None:
            return cloud
        earlier = self._track[1 - TRACK_LENGTH :]
        if earlier and not 0 < cloud.stamp - earlier[-1][0] <= _MAX_GAP:
            earlier = ()
        self._track = (*earlier, (cloud.stamp, cloud.pose))
        return cloud._replace(track=self._track)

    def follow(self, cloud: Cloud, preprocessed: Preprocessed) -> SensorPose | None:
        """The pose of the next cloud. None, with a warning, if it has none."""
        try:
            fixed, pose = self._look_up(cloud, preprocessed)
        except InputError as error:
            self._warn(f"the cloud has no pose, so {self._loss}: {error}")
            return None
        level = np.eye(4)  # Estimated poses start from a levelled cloud.
        if fixed != ESTIMATED:
            if self._up_of(cloud) @ preprocessed.rotation[2, :3] < _MIN_UP_COSINE:
                self._warn(f"a cloud's transform came after it was levelled, so {self._loss}")
                return None
            level = levelling(self._verticals.up_in(cloud, fixed, pose))
        pose = level @ pose
        lidar = cloud.topic, cloud.frame
        recent = self._recent.get(lidar, [])
        has_looped = bool(recent and cloud.stamp < recent[-1][0])
        is_other_frame = fixed != self._fixed_frame or not np.allclose(level, self._level)
        is_new_start = has_looped or is_other_frame
        if recent and not is_new_start and (jump := jump_of(recent, cloud.stamp, pose)):
            what = f"the pose in '{fixed}'" if fixed else "the pose"
            self._warn(f"{what} jumped by {jump}: {self._restarted}")
            is_new_start = True
        if is_new_start:
            self._fixed_frame = fixed
            self._level = level
            self._started_at = cloud.stamp
            self._has_bent = False
            self._estimated_world = _new_world()
            self._recent = {}
            recent = []
        self._recent[lidar] = [*recent[-1:], (cloud.stamp, pose)]
        centre, origin = self._centre_and_origin(cloud, fixed, pose)
        follows_bent = self._follows_bent(cloud, preprocessed)
        return SensorPose(pose, fixed, centre, origin, is_new_start, level.T, follows_bent)

    def in_world(self, cloud: Cloud) -> WorldPose | None:
        """Where any cloud is, if that is known. The answer outlasts the transforms that gave it."""
        if cloud.pose is not None:
            return self.in_world_now(cloud)
        if cloud.scan not in self._world_poses and (pose := self.in_world_now(cloud)):
            self._world_poses[cloud.scan] = pose
        return self._world_poses.get(cloud.scan)

    def in_world_now(self, cloud: Cloud) -> WorldPose | None:
        """The same by the present transforms, which may only guess at a new cloud's pose."""
        if cloud.pose is not None:
            return WorldPose(self._drive, cloud.pose)
        if fixed := self._frames.fixed_frame(cloud.frame):
            world = self._estimated_world if fixed == ESTIMATED else f"{self._drive} {fixed}"
            with suppress(NoTransform):
                return WorldPose(world, self._frames.between(fixed, cloud.frame, cloud.stamp))
        return None

    def _follows_bent(self, cloud: Cloud, preprocessed: Preprocessed) -> bool:
        had_bent = self._has_bent and cloud.stamp - self._started_at <= _START_TIME
        if preprocessed.sweep:
            self._has_bent = False
            return had_bent
        self._has_bent |= cloud.scan.time is not None
        return False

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
            self.lacks_estimator = not has_estimator()
            self._fixed_frame = None
        estimator = lead.estimator if lead else Estimator(self._voxel_size)
        pose = estimator.register(preprocessed)
        self._lead = _Lead(lidar, cloud.stamp, cloud.scan, pose, estimator)
        # An error in the motion shifts the pose at the sweep's ends, from where it would grow.
        time, middle = preprocessed.sweep.middle if preprocessed.sweep else (0.0, np.eye(4))
        stamp = cloud.stamp + round(time * SECOND)
        self._frames.add_estimate(cloud.frame, stamp, pose @ middle, is_first=not lead)
        return pose

    def _centre_and_origin(
        self, cloud: Cloud, fixed: str, pose: Array
    ) -> tuple[Array, Array | None]:
        """The robot's centre and the rays' origin. A registered cloud does not tell them."""
        is_registered = self._frames.is_registered(cloud.frame)
        if not is_registered and not is_body(cloud.frame):
            return pose[:3, 3].copy(), pose[:3, 3].copy()
        xyz = transformed(pose, valid_sample(cloud.scan, cloud.scan.xyz, _SAMPLE), np.float64)
        if not len(xyz):
            xyz = pose[None, :3, 3]
        floor = float(np.quantile(xyz[:, 2], _FLOOR_QUANTILE))
        if not is_registered:  # A lidar's own frame may have the name of a body's.
            centre = pose[:3, 3].copy()
            is_lidar = centre[2] - floor > _MAX_BODY_HEIGHT
            return centre, centre if is_lidar else self._lidar_on(cloud.frame, pose, floor)
        try:
            body = self._frames.body_frame(cloud.frame)
            body_pose = self._level @ self._frames.between(fixed, body, cloud.stamp)
        except NoTransform as error:
            self._warn(f"moving things leave trails in the map: {error}")
            return np.median(xyz, axis=0), None
        return body_pose[:3, 3].copy(), self._lidar_on(body, body_pose, floor)

    def _lidar_on(self, body: str, pose: Array, floor: float) -> Array:
        """Where a body's lidar is taken to be: at its highest mounting, or else high above it.

        Rays that started too low would seem to pass through low obstacles.
        """
        places = [(pose @ mounting)[:3, 3] for mounting in self._frames.mountings_in(body)]
        highest = max(places, key=lambda place: place[2])
        x, y, z = pose[:3, 3]
        if highest[2] > z + _MIN_MAST_HEIGHT:
            return highest.copy()
        return np.array([x, y, max(z, min(floor, z) + _GUESSED_LIDAR_HEIGHT)])


def jump_of(recent: list[tuple[int, Array]], stamp: int, pose: Array) -> str:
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
