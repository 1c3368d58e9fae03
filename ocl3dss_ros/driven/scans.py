"""A scan that is kept until the robot has driven through it. Lengths are in metres."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.scan import Array, Scan
from ..frames.footprint import Footprint
from ..geometry.rigid import transformed
from ..mapping.ground import find_ground

_RANGE = 35.0  # What is farther from the robot is left out.
# Two scans are compared by what stands between these heights, in a grid that is seen from above.
_MIN_HEIGHT = 0.4
_MAX_HEIGHT = 3.0
_CELL = 0.2
_CELLS = 512  # Along each side. The grid wraps round, so it has no origin.
_MAX_SHIFT = 25  # In cells.
_MIN_MATCHES = 8  # With fewer, as on an open field, scans say nothing of their poses.
_MIN_FIT = 0.8  # What the poses must reach of the best shift's matches.
_NEAREST_SHARE = 0.25  # The part of the ground that tells how high the robot is above it.


@dataclass(frozen=True, eq=False)
class KeptScan:
    """A levelled scan in the fixed frame. What is derived from it is computed when first read."""

    scan: Scan
    to_fixed: Array  # As 4 x 4.
    lidar: Array  # This and `robot` are places in the fixed frame.
    robot: Array
    waypoint: int  # The number of the path's waypoint at which it was taken.
    tolerance: float  # The setting `min_obstacle_height`.

    @property
    def ground(self) -> tuple[Array, Array]:
        """The points on open ground, and their places as seen from the robot."""
        points, xyz, is_ground, _ = self._nearby
        return points[is_ground], xyz[is_ground]

    def ground_level(self) -> float:
        """The z of the ground under the robot, which hides it, as seen from the robot."""
        xyz = self.ground[1]
        ranges = np.hypot(xyz[:, 0], xyz[:, 1])
        nearest = xyz[ranges <= np.quantile(ranges, _NEAREST_SHARE)]
        rows = np.column_stack([np.ones(len(nearest)), nearest[:, :2]])
        return float(np.linalg.lstsq(rows, nearest[:, 2], rcond=None)[0][0])

    def contradicts(self, other: "KeptScan") -> bool:
        """Whether the two scans fit clearly better in another way than their poses say."""
        matches = np.fft.irfft2(self._spectrum * other._spectrum.conj() * _blur())
        shifts = np.arange(-_MAX_SHIFT, _MAX_SHIFT + 1)
        best = matches[np.ix_(shifts, shifts)].max()
        return bool(best >= _MIN_MATCHES and matches[0, 0] < _MIN_FIT * best)

    @cached_property
    def _nearby(self) -> tuple[Array, Array, Array, Array]:
        """The points in range, their places, which are on open ground, and which stand on it."""
        points = np.flatnonzero(self.scan.valid)
        xyz = transformed(self.to_fixed, self.scan.xyz[points], np.float64) - self.robot
        is_near = np.linalg.norm(xyz, axis=1) < _RANGE
        xyz = xyz[is_near].astype(np.float32)
        ground = find_ground(Scan(xyz), self.tolerance, Footprint(self.lidar - self.robot))
        is_standing = (ground.height > _MIN_HEIGHT) & (ground.height < _MAX_HEIGHT)
        return points[is_near].astype(np.uint32), xyz, ground.is_on, is_standing

    @cached_property
    def _spectrum(self) -> Array:
        """The Fourier transform of the grid of what stands."""
        _, xyz, _, is_standing = self._nearby
        cells = np.floor((xyz[is_standing, :2] + self.robot[:2]) / _CELL).astype(np.int64) % _CELLS
        grid = np.zeros((_CELLS, _CELLS), np.float32)
        grid[cells[:, 0], cells[:, 1]] = 1
        return np.fft.rfft2(grid).astype(np.complex64)


def _blur() -> Array:
    """The spectrum of a mean over 3 x 3 cells, which forgives the error of a good pose."""
    along = (1 + 2 * np.cos(2 * np.pi * np.fft.fftfreq(_CELLS))) / 3
    return np.outer(along, along[: _CELLS // 2 + 1]).astype(np.float32)
