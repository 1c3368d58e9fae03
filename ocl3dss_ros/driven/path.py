"""The path of a robot, and the scans that one lidar took along it. Lengths are in metres."""

from collections import deque

import numpy as np

from ..core.scan import Array
from ..frames.poses import jump_of
from .scans import KeptScan
from .strip import Strip

_MIN_STEP = 0.2  # Between waypoints, so that the noise of a standing robot makes none.
_MAX_STEP = 5.0  # Between two poses that are farther apart, the way is not known.
_MAX_WAYPOINTS = 2000
_REACH = 30.0  # A scan is kept until the robot is so far from it,
_MAX_SCANS = 12  # or until so many are newer.
# A strip is due after a share of the way from the oldest scan, so that a short drive teaches too.
_SPACING_SHARE = 1 / 3
_MIN_SPACING = 1.0
_MAX_SPACING = 4.0


class DrivenPath:
    """The last waypoints and scans. A jump of the poses starts it anew."""

    def __init__(self, half_width: float) -> None:
        self._half_width = half_width
        self._waypoints: deque[Array] = deque(maxlen=_MAX_WAYPOINTS)
        self._count = 0  # Of all waypoints that there have been.
        self._recent: list[tuple[int, Array]] = []  # The last two poses.
        self._scans: deque[KeptScan] = deque(maxlen=_MAX_SCANS)
        self._taught_at = np.zeros(3)

    @property
    def waypoint(self) -> int:
        """The number of the newest."""
        return self._count - 1

    def add_pose(self, stamp: int, pose: Array) -> None:
        """Go on to the robot's next pose in the fixed frame."""
        place = pose[:3, 3]
        step = np.linalg.norm(place - self._waypoints[-1]) if self._recent else _MIN_STEP
        if self._recent and (step > _MAX_STEP or jump_of(self._recent, stamp, pose)):
            self._scans.clear()
            self._recent = []
        self._recent = [*self._recent[-1:], (stamp, pose)]
        if step >= _MIN_STEP:
            self._waypoints.append(place)
            self._count += 1

    def next_strip(self, scan: KeptScan | None) -> Strip | None:
        """That of the oldest scan, if one is due. `scan` was taken at the last pose."""
        first = self._count - len(self._waypoints)
        while self._scans and self._scans[0].waypoint < first:  # Its way is no longer known.
            self._scans.popleft()
        is_kept = scan and (not self._scans or self._is_spaced_from(self._scans[-1].robot))
        is_due = self._scans and (is_kept or self._is_spaced_from(self._taught_at))
        strip = self._oldest_strip(first, scan) if is_due else None
        if is_kept or is_due:
            self._taught_at = self._waypoints[-1]
        while self._scans and self._distance_to(self._scans[0].robot) > _REACH:
            self._scans.popleft()
        if scan and is_kept:
            self._scans.append(scan)
        return strip

    def _oldest_strip(self, first: int, newest: KeptScan | None) -> Strip:
        oldest, *later = [*self._scans, newest] if newest else self._scans
        path = np.array(self._waypoints)[oldest.waypoint - first :]
        return Strip(oldest, path, tuple(later), self._half_width)

    def _is_spaced_from(self, place: Array) -> bool:
        spacing = _SPACING_SHARE * self._distance_to(self._scans[0].robot)
        return self._distance_to(place) >= min(max(spacing, _MIN_SPACING), _MAX_SPACING)

    def _distance_to(self, place: Array) -> float:
        return float(np.linalg.norm(self._waypoints[-1] - place))
