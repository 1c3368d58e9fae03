"""The health of a lidar's stream: whether it is silent, blind, frozen or late."""

import math
from collections import deque
from collections.abc import Callable
from statistics import median
from threading import Lock
from typing import Any
from zlib import crc32

import numpy as np

from ..core.scan import Array
from ..geometry.rigid import angle_between
from ..io.pointcloud2 import SECOND, Cloud, nanoseconds
from ..pipeline import Pipeline
from .coverage import Coverage, LidarFault

# In seconds.
MAX_SILENCE = 3.0  # Also while the lidar's period is not known.
_MAX_DELAY = 0.6  # By which a cloud may be overdue, or old, or wait for its answer.
_MAX_FAST_LAG = 0.4  # The longest wait for an answer,
_FAST_PERIOD = 0.15  # if clouds come more often than this, as most of them are then dropped.
_MAX_FUSION_DELAY = 0.25  # By which a lidar's next cloud may be overdue in the map.
_MIN_DURATION = 0.3  # Of a partial loss or a repetition. A shorter one is not reported.
_HOLD = 1.0  # For which a fault stays after its end, so that a flickering one stays on.
_MAX_CLOCK_OFFSET = 60.0  # A stamp that starts older is by another clock, or from a bag.

_TIMED_GAPS = 9
_LIVELY_CHANGES = 5  # After so many changes in a row, a value is expected to go on changing.
_MIN_SHIFT = 0.3  # Metres, and
_MIN_TURN = 0.1  # radians, after which no cloud can be the same.
_TOO_FAST = LidarFault(
    "is too much for the cores: obstacles come first, by the labels of an earlier cloud, while "
    "labels, the map and learning slow down"
)


class _Repetition:
    """Notices that a value stops changing. One that never changed is a map's, or a replay's."""

    def __init__(self) -> None:
        self.is_frozen = False
        self._value: object = None
        self._changes = 0  # In a row, up to the last.
        self._changed_at = 0.0
        self._has_repeated = False

    def add(self, value: object, now: float) -> None:
        if value != self._value:
            self._changes = 1 if self._has_repeated else self._changes + 1
            self._changed_at = now
        self._has_repeated = value == self._value
        self._value = value
        is_lively = self._changes >= _LIVELY_CHANGES
        self.is_frozen = is_lively and now - self._changed_at > _MIN_DURATION


class LidarHealth:
    """One topic's faults. Times are the steady clock's, in seconds. Any thread may use it."""

    def __init__(self, topic: str, pipeline: Pipeline, now: float) -> None:
        self.heard_at = now
        self.fused_at = -math.inf  # When a cloud last had a pose, which a blind one has not.
        self.verdict: LidarFault | None = None  # On the last cloud that was judged.
        self._topic = topic
        self._pipeline = pipeline
        self._lock = Lock()
        self._has_heard = False
        self._gaps: deque[float] = deque(maxlen=_TIMED_GAPS)
        self._stamps = _Repetition()
        self._points = _Repetition()
        self._frozen_pose: Array | None = None
        self._lateness = 0.0
        self._coverages: dict[str, Coverage] = {}  # By frame, as lidars may share a topic.
        self._faulty_since = math.inf
        self._faulty_at = -math.inf
        self._lasting: LidarFault | None = None
        self._held: dict[str, tuple[LidarFault, float]] = {}

    def hear(self, message: Any, now: float, clock: int | None = None) -> None:
        """Note a PointCloud2's arrival. `clock` is the time that stamps follow, in nanoseconds."""
        stamp = nanoseconds(message.header.stamp)
        checksum = crc32(message.data)
        with self._lock:
            age = (clock - stamp) / SECOND if clock and stamp else 0.0
            is_comparable = age < _MAX_CLOCK_OFFSET or self._lateness > 0
            # Most drivers stamp a sweep's start, so a cloud is a period old when it comes.
            self._lateness = age if is_comparable and age > self._patience() else 0.0
            if self._has_heard:
                self._gaps.append(now - self.heard_at)
            self._has_heard = True
            self.heard_at = now
            self._stamps.add(stamp, now)
            self._points.add(checksum, now)

    def judge(self, cloud: Cloud, now: float) -> None:
        """Give the `verdict` on the next cloud. Call it from one thread at a time."""
        coverage = self._coverages.setdefault(cloud.frame, Coverage())
        overloaded_at = max(self._held.get(kind, (None, -math.inf))[1] for kind in ("lag", "load"))
        # Clouds that overload the node may be far larger than the lidar's usual ones.
        fault = coverage.judge(cloud, self._pipeline.mounting, now - overloaded_at > _HOLD)
        frozen = self._judge_repetition(cloud)
        if frozen and not (fault and fault.is_blind):
            fault = frozen
        with self._lock:
            if not self.verdict and now - self._faulty_at > _HOLD:  # Or else it only flickers.
                self._faulty_since = now
            self.verdict = fault
            if fault:
                self._faulty_at = now
            # A slow lidar's one cloud stands for all of its period.
            duration = now - self._faulty_since + median(self._gaps or [math.inf])
            is_lasting = fault and (fault.is_blind or frozen or duration > _MIN_DURATION)
            self._lasting = fault if is_lasting else None
            self._hold("view", self._lasting, now)

    def note_overload(self, now: float) -> None:
        """Note that a cloud's obstacles did not wait for its labels."""
        with self._lock:
            self._hold("load", _TOO_FAST, now)

    def faults(
        self, now: float, lag: float, is_standing: bool, why_silent: Callable[[str], str]
    ) -> list[LidarFault]:
        """The faults now, each naming the topic.

        `lag` is how long a cloud has waited for its answer, and `is_standing` says that the last
        one is latched, so that no other is due.
        """
        with self._lock:
            is_silent = not is_standing and self._is_overdue(now)
            if not is_silent:
                self._hold("view", self._lasting, now)
                if self._lateness and not is_standing:
                    self._hold("stamps", _late(self._lateness), now)
            if lag > self._max_lag() and not is_standing:
                self._hold("lag", _overloaded(lag), now)
            held = [fault for fault, at in self._held.values() if now - at < _HOLD]
        faults = [fault._replace(cause=f"{self._topic} {fault.cause}") for fault in held]
        if is_silent:
            faults.insert(0, LidarFault(why_silent(self._topic), is_blind=self._has_heard))
        return faults

    def is_sound(self, now: float, lag: float, is_standing: bool) -> bool:
        """Whether nothing at all is wrong at this moment, however briefly."""
        with self._lock:
            return not self.verdict and (is_standing or not self._is_old(now, lag))

    def is_in_map(self, now: float, lag: float, is_standing: bool) -> bool:
        """Whether the map has what this lidar sees now, if that is only a part of the world."""
        with self._lock:
            is_recent = now - self.fused_at <= median(self._gaps or [0]) + _MAX_FUSION_DELAY
            return is_standing or (is_recent and not self._is_old(now, lag))

    def _is_old(self, now: float, lag: float) -> bool:
        return self._is_overdue(now) or self._lateness > 0 or lag > self._max_lag()

    def _is_overdue(self, now: float) -> bool:
        return now - self.heard_at > self._patience()

    def _patience(self) -> float:
        if len(self._gaps) < 2:
            return MAX_SILENCE
        return min(median(self._gaps) + _MAX_DELAY, MAX_SILENCE)

    def _max_lag(self) -> float:
        return _MAX_FAST_LAG if median(self._gaps or [math.inf]) < _FAST_PERIOD else _MAX_DELAY

    def _hold(self, kind: str, fault: LidarFault | None, now: float) -> None:
        if fault:
            self._held[kind] = fault, now

    def _judge_repetition(self, cloud: Cloud) -> LidarFault | None:
        """A simulator without noise repeats itself too, but only while the robot stands."""
        if not self._points.is_frozen:
            self._frozen_pose = None
            is_frozen = self._stamps.is_frozen
            return LidarFault("is frozen: its driver repeats one stamp") if is_frozen else None
        has_moved = False
        if pose := self._pipeline.poses.in_world(cloud):
            if self._frozen_pose is None:
                self._frozen_pose = pose.matrix
            shift = float(np.linalg.norm((pose.matrix - self._frozen_pose)[:3, 3]))
            turn = angle_between(pose.matrix, self._frozen_pose)
            has_moved = shift > _MIN_SHIFT or turn > _MIN_TURN
        return LidarFault("is frozen: its driver repeats one cloud", is_blind=has_moved)


def _late(seconds: float) -> LidarFault:
    return LidarFault(
        f"is late: its clouds are {seconds:.1f} s old when they come, so check the network, the "
        "load and the clocks"
    )


def _overloaded(seconds: float) -> LidarFault:
    return LidarFault(
        f"is answered late: the output is {seconds:.1f} s old, as the node is overloaded or stuck"
    )
