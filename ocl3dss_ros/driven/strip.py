"""The strip of a scan's ground that the robot went on to drive over. Lengths are in metres."""

from typing import NamedTuple

import numpy as np

from ..core.classes import class_id
from ..core.scan import UNLABELLED, Array, Labels
from ..errors import InputError
from ..learner.learner import Learner
from ..methods.method import DRIVE
from .scans import KeptScan

_MIN_LENGTH = 3.0  # An off-centre lidar moves less than this while its robot turns on the spot.
_STEP = 0.1  # Between the places along the path that points are compared with.
# Ground that is farther above or below the wheels is another level, or the pose's height is wrong.
_MAX_OFFSET = 0.2
_OFFSET_PER_METRE = 0.01
_MIN_POINTS = 10


class Strip(NamedTuple):
    """An earlier scan with the path from there on."""

    kept: KeptScan
    path: Array  # The robot's waypoints in the fixed frame, from the scan's own on.
    later: tuple[KeptScan, ...]  # Taken along the path. They check its poses.
    half_width: float

    def points(self) -> Array:
        """The scan's points of open ground under the path, as far as the later scans agree."""
        from scipy.spatial import KDTree  # Slow to import.

        waypoints = self._trusted_path() - self.kept.robot
        points, xyz = self.kept.ground
        if np.hypot(waypoints[:, 0], waypoints[:, 1]).max() < _MIN_LENGTH or not len(points):
            return points[:0]
        path = _resampled(waypoints)
        tree = KDTree(path[:, :2])
        distances, nearest = tree.query(xyz[:, :2], distance_upper_bound=self.half_width)
        inside = np.flatnonzero(np.isfinite(distances))
        wheels = path[nearest[inside], 2] + self.kept.ground_level()
        ranges = np.hypot(xyz[inside, 0], xyz[inside, 1])
        is_level = np.abs(xyz[inside, 2] - wheels) < _MAX_OFFSET + _OFFSET_PER_METRE * ranges
        return points[inside[is_level]]

    def teach(self, learner: Learner, name: str) -> Labels | None:
        """Learn it as that class. Returns the scan's labels, or None if it shows too little."""
        require_sources(learner)
        points = self.points()
        if len(points) < _MIN_POINTS:
            return None
        learner.edit_classes(lambda table: table.with_id(name))
        labels = np.full(len(self.kept.scan), UNLABELLED, np.uint16)
        labels[points] = class_id(learner.classes, name)
        learner.learn(self.kept.scan, labels, source=DRIVE)
        return labels

    def _trusted_path(self) -> Array:
        """It ends at the last scan before the first that contradicts its pose."""
        agreed = self.kept
        for scan in self.later:
            if self.kept.contradicts(scan):
                return self.path[: agreed.waypoint - self.kept.waypoint + 1]
            agreed = scan
        return self.path


def require_sources(learner: Learner) -> None:
    """Raise InputError unless the drive can teach this model."""
    if not learner.keeps_sources:
        raise InputError(
            "driven_class: a network or a version 1 model could not take back what the drive "
            "teaches: use a new checkpoint with the strategy analytic"
        )


def _resampled(path: Array) -> Array:
    """Evenly spaced places along it."""
    lengths = np.linalg.norm(np.diff(path, axis=0), axis=1)
    travelled = np.concatenate([[0], lengths.cumsum()])
    steps = np.arange(0, travelled[-1], _STEP)
    return np.column_stack([np.interp(steps, travelled, axis) for axis in path.T])
