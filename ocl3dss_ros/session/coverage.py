"""Whether a cloud shows as much as its lidar can: if it is blind, or blind in part."""

from typing import NamedTuple

import numpy as np

from ..core.scan import Array, Scan
from ..frames.mounting import Mounting
from ..io.pointcloud2 import Cloud

_SAMPLE_SIZE = 8000
_COVER_RANGE = 0.3  # Metres. Nearer returns are from dirt or a cover.
_MAX_LOW_HEIGHT = 0.1  # Metres. It is above 0 for a cloud whose origin is on the ground.
_SECTORS = 72
# Fewer points than these are too few for any lidar.
_BLIND_POINTS = 100
_SPARSE_POINTS = 1000
# Shares of the cloud's own size, which counts the rays without a return if the driver keeps them.
_BLIND_RETURNS = 0.01
_SPARSE_RETURNS = 0.04
# Shares of the most that the lidar has shown.
_BLIND_SHARE = 0.02
_THIN_SHARE = 0.7
_THIN_LOW_SHARE = 0.25
_THIN_GROUND_SHARE = 0.6  # Of the low points of a lidar that looks down, all round.
_DARK_SECTOR_SHARE = 0.15
_LOST_WIDTH_SHARE = 0.08
_MAX_GROWTH = 1.07  # Of what is expected, with each cloud. So a stray map sets no standard.


class LidarFault(NamedTuple):
    """What is wrong with a lidar. With `is_blind`, its clouds say nothing about the way."""

    cause: str
    is_blind: bool = False


class Coverage:
    """The most that a lidar has shown. It never falls, so no fault is learned as normal.

    The sky takes away the points above a lidar, but the rays below it always meet something.
    So only those low points are expected back.
    """

    def __init__(self) -> None:
        self._points = 0.0
        self._low_points = 0.0
        self._width = 0  # In sectors.
        self._is_expected = np.zeros(_SECTORS, bool)  # The sectors that have had low points.

    def judge(self, cloud: Cloud, mounting: Mounting, is_usual: bool = True) -> LidarFault | None:
        """What the cloud lacks, if anything. If it `is_usual`, as many points are expected next."""
        size = len(cloud.scan)
        valid = np.flatnonzero(cloud.scan.valid)
        if not len(valid):
            cause = f"none of its {size} points is valid" if size else "its cloud is empty"
            return LidarFault(f"is blind: {cause}", is_blind=True)
        step = len(valid) // _SAMPLE_SIZE | 1  # Odd, so that it meets every beam.
        sample = Scan(cloud.scan.xyz.take(valid[::step], axis=0))
        kept = mounting.preprocess(cloud._replace(points=np.empty(0), scan=sample)).scan
        xyz = kept.xyz[kept.valid & (np.linalg.norm(sample.xyz, axis=1) > _COVER_RANGE)]
        points = step * len(xyz)
        if points < max(_BLIND_POINTS, _BLIND_RETURNS * size, _BLIND_SHARE * self._points):
            if kept.valid.mean() < 0.5:
                cause = "min_range or body_box leaves out its points"
            elif len(xyz) < len(sample) / 2:
                cause = f"it is covered, as its points are within {_COVER_RANGE} m"
            else:
                cause = self._count(len(valid), size)
            return LidarFault(f"is blind: {cause}", is_blind=True)
        if np.ptp(xyz.T.copy(), axis=1).max() < 2 * _COVER_RANGE:  # The origin may be elsewhere.
            return LidarFault("is blind: it is covered, as its points are in one place", True)
        # A cloud in a fixed frame does not say what is below its lidar, or in which direction.
        is_registered = mounting.frames.is_registered(cloud.frame)
        is_low = (xyz[:, 2] < _MAX_LOW_HEIGHT) | is_registered
        low_points = step * int(is_low.sum())
        thin = LidarFault(f"is partly blind: {self._count(points, size)}")
        if self._is_thin(points, low_points, size, _THIN_LOW_SHARE):
            return thin
        if is_usual or not self._points:
            self._points = _grown(self._points, points)
            self._low_points = _grown(self._low_points, low_points)
        if not is_registered and (narrowed := self._judge_width(xyz, is_low, step)):
            return narrowed
        # Other lidars may owe most of their low points to a near wall.
        sees_ground = self._width > _SECTORS / 2 and self._low_points > self._points / 3
        if sees_ground and self._is_thin(points, low_points, size, _THIN_GROUND_SHARE):
            return thin
        return None

    def _is_thin(self, points: int, low_points: int, size: int, least_share: float) -> bool:
        if points < max(_SPARSE_POINTS, _SPARSE_RETURNS * size):
            return True
        if self._low_points < _BLIND_POINTS:  # It looks only up.
            return points < _THIN_LOW_SHARE * self._points
        has_few_low = low_points < least_share * self._low_points
        return has_few_low and points < _THIN_SHARE * self._points

    def _judge_width(self, xyz: Array, is_low: Array, step: int) -> LidarFault | None:
        turns = np.arctan2(xyz[:, 1], xyz[:, 0]) / (2 * np.pi) + 0.5
        sectors = (turns * _SECTORS).astype(np.intp) % _SECTORS
        counts = step * np.bincount(sectors, minlength=_SECTORS)
        low_counts = step * np.bincount(sectors[is_low], minlength=_SECTORS)
        usual = self._low_points / max(self._width, int((low_counts > 0).sum()), 1)
        # A sector is expected only well above the count at which it is missed.
        self._is_expected |= low_counts > 3 * _DARK_SECTOR_SHARE * usual
        is_dark = counts <= _DARK_SECTOR_SHARE * usual
        is_missed = is_dark & self._is_expected
        width = int((~is_dark).sum())
        self._width = max(self._width, width)
        # A view that only moves is whole: a lidar may turn, or send its sweep in parts.
        lost = min(int(is_missed.sum()), self._width - width)
        if lost <= max(_LOST_WIDTH_SHARE * self._width, 1):
            return None
        start, end = _widest_run(is_missed)
        return LidarFault(
            f"is partly blind: it sees next to nothing in the sector from {start} to {end} degrees"
        )

    def _count(self, points: int, size: int) -> str:
        if self._points > points:
            return f"it has only {points} points of its usual {self._points:.0f}"
        return f"it has only {points} points" + (f" of {size}" if size > points else "")


def _grown(expected: float, found: int) -> float:
    return min(max(found, expected), _MAX_GROWTH * expected) if expected else found


def _widest_run(is_chosen: Array) -> tuple[int, int]:
    """The azimuths in degrees, from x towards y, between which the most chosen sectors lie."""
    twice = np.concatenate([[False], is_chosen, is_chosen, [False]])
    starts, ends = np.flatnonzero(np.diff(twice)).reshape(-1, 2).T
    widest = np.argmax(ends - starts)
    start, end = (int(edge[widest]) % _SECTORS * 360 // _SECTORS - 180 for edge in (starts, ends))
    return start, end
