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
_Row = tuple[float, float, float, float]  # Of a pose.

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
        xyz = np.empty_like(scan.xyz)
        step = (self.end - self.start) / (len(self.poses) - 1)
        _move(self.poses, self.start, step, scan.time, scan.valid, scan.xyz.ravel(), xyz.ravel())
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
def _move(
    poses: Array, start: float, step: float, times: Array, valid: Array, xyz: Array, out: Array
) -> None:
    """Points that follow each other mostly lie between the same two poses, and go in one loop.

    With those poses as plain numbers and the places flat, that loop takes several points at once.
    """
    last = len(poses) - 2
    end = 0
    while end < len(times):
        first = end
        place = (times[first] - start) / step
        knot = int(min(place, last)) if place > 0 else 0
        earliest = start + knot * step if knot else -np.inf
        latest = start + (knot + 1) * step if knot < last else np.inf
        end += 1
        while end < len(times):
            if (times[np.uint64(end)] < earliest) | (times[np.uint64(end)] > latest):
                break
            end += 1
        for_x = _rows(poses, knot, np.int64(0))
        for_y = _rows(poses, knot, np.int64(1))
        for_z = _rows(poses, knot, np.int64(2))
        for i in range(first, end):
            share = (times[np.uint64(i)] - start) / step - knot
            moves = valid[np.uint64(i)] & (share == share)  # NaN differs from itself.
            at_x, at_y, at_z = np.uint64(3 * i), np.uint64(3 * i + 1), np.uint64(3 * i + 2)
            x, y, z = xyz[at_x], xyz[at_y], xyz[at_z]
            out[at_x] = _blend(for_x, share, x, y, z) if moves else x
            out[at_y] = _blend(for_y, share, x, y, z) if moves else y
            out[at_z] = _blend(for_z, share, x, y, z) if moves else z


@kernel
def _rows(poses: Array, knot: int, k: int) -> tuple[_Row, _Row]:
    """A row of the pose at that knot, and of the next."""
    before = poses[knot, k]
    after = poses[knot + 1, k]
    return (before[0], before[1], before[2], before[3]), (after[0], after[1], after[2], after[3])


@kernel
def _blend(rows: tuple[_Row, _Row], share: float, x: float, y: float, z: float) -> float:
    one, other = rows
    before = one[0] * x + one[1] * y + one[2] * z + one[3]
    after = other[0] * x + other[1] * y + other[2] * z + other[3]
    return before + share * (after - before)
