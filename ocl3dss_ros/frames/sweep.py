"""A lidar's motion while it takes one scan, by the poses round the scan's stamp."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..core.scan import Array, Scan
from ..geometry.rigid import IDENTITY, angle_between, continued, matrix_of, values_of
from ..io.pointcloud2 import SECOND
from ..native.kernels import kernel
from .links import NoTransform

Trajectory = Callable[[int], Array]
"""A lidar's pose at a stamp. It raises NoTransform where it has none."""

_KNOTS = 13  # The poses of a sweep, between which each point's is blended.
_MIN_PERIOD = 0.1  # Seconds over which a velocity is measured.
# Faster motion is a jump of the poses. They are in m/s and in rad/s.
_MAX_SPEED = 50.0
_MAX_TURN_RATE = 6.0
# So is one that differs by more than this from the motion two and three sweeps before.
_MAX_SPEED_CHANGE = 3.0
_MAX_TURN_RATE_CHANGE = 2.0
_LEVER = 10.0  # The range, in metres, at which a turn is compared with a shift.


class Sweep(NamedTuple):
    """The lidar's poses at even steps, in its own frame at the stamp."""

    start: float  # In seconds after the stamp.
    end: float
    poses: Array

    @property
    def blur(self) -> float:
        """About how many metres the motion displaces a point."""
        return max(_displacement(self.poses[0]), _displacement(self.poses[-1]))

    @property
    def middle(self) -> tuple[float, Array]:
        """The time and the pose halfway through."""
        return (self.start + self.end) / 2, self.poses[len(self.poses) // 2]

    def moved(self, scan: Scan) -> Array:
        """Each point under the pose at its time. Invalid ones, and those without a time, stay."""
        xyz = scan.xyz.copy()
        step = (self.end - self.start) / (len(self.poses) - 1)
        _move(self.poses, self.start, step, scan.time, scan.valid, xyz)
        return xyz

    def inverse(self, reference: Array) -> "Sweep":
        """What bends a scan again that was compensated to that one of the lidar's poses."""
        return self._replace(poses=np.linalg.inv(self.poses) @ reference)


def sweep_along(trajectory: Trajectory, stamp: int, start: float, end: float) -> Sweep | None:
    """The motion between two times after a stamp, if the poses tell it.

    Where they jump or are missing, the motion just before goes on, or else that from the stamp on.
    """
    period = max(end - start, _MIN_PERIOD)

    def pose_at(time: float) -> Array:
        return trajectory(stamp + round(time * SECOND))

    def motion_from(time: float) -> Array | None:
        with suppress(NoTransform):
            motion = np.linalg.inv(pose_at(time)) @ pose_at(time + period)
            if _is_within(motion, _MAX_SPEED * period, _MAX_TURN_RATE * period):
                return motion
        return None

    def agree(one: Array, other: Array) -> bool:
        change = np.linalg.inv(one) @ other
        return _is_within(change, _MAX_SPEED_CHANGE * period, _MAX_TURN_RATE_CHANGE * period)

    times = np.linspace(start, end, _KNOTS).tolist()
    own = motion_from(start)
    # Not the sweep just before, since this one's motion may only be a continuation of that.
    earlier = [m for back in (2, 3) if (m := motion_from(start - back * period)) is not None]
    if own is not None and (not earlier or any(agree(own, each) for each in earlier)):
        with suppress(NoTransform):
            return Sweep(start, end, np.linalg.inv(pose_at(0)) @ [*map(pose_at, times)])
    motions = earlier if own is None else [own, *earlier]
    if not motions:  # The poses have come back after a gap, within this sweep.
        if (later := motion_from(0)) is None:
            return None
        motions = [later]
    slowest = values_of(min(motions, key=_displacement))  # A jump looks like speed.
    poses = [matrix_of(continued(IDENTITY, slowest, time / period)) for time in times]
    return Sweep(start, end, np.array(poses))


def _is_within(motion: Array, shift: float, turn: float) -> bool:
    is_near = np.linalg.norm(motion[:3, 3]) <= shift
    return bool(is_near and angle_between(np.eye(4), motion) <= turn)


def _displacement(motion: Array) -> float:
    return float(np.linalg.norm(motion[:3, 3]) + _LEVER * angle_between(np.eye(4), motion))


@kernel
def _move(poses: Array, start: float, step: float, times: Array, valid: Array, xyz: Array) -> None:
    for i in range(len(xyz)):
        if not valid[i] or np.isnan(times[i]):
            continue
        place = (times[i] - start) / step
        knot = min(max(int(place), 0), len(poses) - 2)
        share = place - knot
        x, y, z = xyz[i, 0], xyz[i, 1], xyz[i, 2]
        for k in range(3):
            before = poses[knot, k, 0] * x + poses[knot, k, 1] * y + poses[knot, k, 2] * z
            before += poses[knot, k, 3]
            after = poses[knot + 1, k, 0] * x + poses[knot + 1, k, 1] * y
            after += poses[knot + 1, k, 2] * z + poses[knot + 1, k, 3]
            xyz[i, k] = before + share * (after - before)
