"""Points that a person has chosen, in one scan or in a stack of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.scan import Array, Scan
from ..errors import InputError
from ..frames.mounting import Preprocessed
from ..learner.correction import NO_POINT, Correction
from ..result import Result
from .chosen import ChosenPoints
from .shapes import new_correction
from .surroundings import Surroundings, in_box

_MAX_VIEWS = 3  # Of a stack's scans, that a mark is learned from.
_MAX_TAUGHT_POINTS = 300_000  # Of a larger cloud, about half as many teach,
_TAUGHT_REACH = 100  # within so many voxels of the selection's middle.


class Selection(NamedTuple):
    """`scan` is what the person saw, in the levelled frame of `cloud`, and `chosen` is of that."""

    cloud: Preprocessed
    scan: Scan
    chosen: Array
    parts: Sequence[ChosenPoints]  # None is empty.

    @classmethod
    def of(cls, result: Result, points: Any) -> "Selection":
        """A caller's points, by index or as a mask. Invalid ones never have a class."""
        cloud = result.segmented.cloud
        scan = cloud.scan
        points = np.asarray(points)
        if points.dtype == bool and points.shape == (len(scan),):
            points = np.flatnonzero(points)
        if points.size and (points.ndim > 1 or points.dtype.kind not in "iu"):
            raise InputError(
                f"points: give indices, or a mask for the scan's {len(scan)} points, "
                f"not {points.dtype} of shape {points.shape}"
            )
        points = np.unique(points).astype(np.intp)
        if len(points) and not 0 <= points[0] <= points[-1] < len(scan):
            raise InputError(f"points: the scan's indices run from 0 to {len(scan) - 1}")
        points = points[scan.valid[points]]
        if not len(points):
            raise InputError("points: give at least one valid point")
        return cls(cloud, scan, points, [ChosenPoints(result, points)])

    def correction(self, pose: Array | None, voxel_size: float) -> Correction:
        """That of a mark. `pose` is the cloud's."""
        around = Surroundings.of(self.scan, self.chosen, voxel_size)
        is_inside = np.zeros(len(around.points), bool)
        is_inside[around.points.searchsorted(self.chosen)] = True
        return new_correction(self.cloud, pose, around, is_inside, self.parts, NO_POINT, voxel_size)


def views_of(parts: Sequence[ChosenPoints], voxel_size: float) -> list[tuple[Scan, Array]]:
    """The scans and points that teach the model what these parts are, the largest first."""
    largest = sorted(parts, key=lambda part: -len(part.points))[:_MAX_VIEWS]
    return [nearby(part.cloud.scan, part.points, voxel_size) for part in largest]


def nearby(scan: Scan, points: Array, voxel_size: float) -> tuple[Scan, Array]:
    """A lidar's scan as it is, or some of a map's points round the middle of these."""
    if len(scan) <= _MAX_TAUGHT_POINTS:
        return scan, points
    middle = scan.xyz[points[len(points) // 2]].astype(np.float64)
    reach = np.array([_TAUGHT_REACH * voxel_size] * 2 + [np.inf])
    near = in_box(scan.xyz, middle - reach, middle + reach)
    near = np.union1d(near[:: 2 * len(near) // _MAX_TAUGHT_POINTS | 1], points[[len(points) // 2]])
    return scan[near], np.flatnonzero(np.isin(near, points))
