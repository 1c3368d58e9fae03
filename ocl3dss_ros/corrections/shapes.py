"""The shape of a correction: a place has its class if the nearest of its own scan's points has.

Lengths are in voxels.
"""

import threading
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.scan import Array
from ..frames.mounting import Preprocessed
from ..geometry.rigid import transformed
from ..learner.correction import Correction, packed
from ..native.kernels import kernel
from .chosen import ChosenPoints, replaced_names
from .landmarks import landmarks_of
from .surroundings import GROUND_HEIGHT, Surroundings, in_box, thinned

_GROUND_REACH = 4.0  # From a point. It bridges the gaps between a lidar's rings.
_RAISED_REACH = 2.0
_FOOT_REACH = 0.5  # From the lowest points of a thing, which lie on the ground.
_MAX_RISE = 0.6  # Of the ground, from a point of it. What is higher stands on it.
_FINE = 0.4  # The distance between the points that are kept near the edge,
_COARSE = 1.4  # and elsewhere.
_EDGE = 2.0  # How near to the edge that is.
_CELL = np.array([0.5, 0.5, 0.25])  # All places in a cell get one answer,
_MAX_CELLS = 1 << 24  # and the cells grow if there would be more.
_UNKNOWN = 0
_OUTSIDE = 1
_INSIDE = 2


def new_correction(
    cloud: Preprocessed,
    pose: Array | None,
    around: Surroundings,
    is_inside: Array,
    parts: Sequence[ChosenPoints],
    clicked: int,
    voxel_size: float,
) -> Correction:
    """The correction of those of the surroundings' points that are inside."""
    kept = _outline(around.xyz, is_inside, voxel_size)
    return Correction(
        cloud=cloud.source.key,
        clicked=clicked,
        points={part.cloud.source.key: packed(part.points) for part in parts},
        erased={},
        place=around.place,
        xyz=around.xyz.take(kept, axis=0),
        height=around.height[kept].astype(np.float32),
        is_inside=is_inside[kept],
        landmarks=landmarks_of(around, voxel_size),
        rotation=cloud.rotation,
        pose=pose,
        replaces=replaced_names(parts),
    )


def without(correction: Correction, hole: Correction, pose: Array, voxel_size: float) -> Correction:
    """The shape with another cut out of it. `pose` leads from the first's frame to the hole's."""
    to_hole = pose.copy()
    to_hole[:3, 3] = transformed(pose, correction.place) - hole.place
    is_inside = correction.is_inside.copy()
    is_inside[CorrectionShape(hole, voxel_size).holds(correction.xyz, to_hole)] = False
    # The hole's own points say where it is between the rings of the first.
    added = transformed(np.linalg.inv(to_hole), hole.xyz[hole.is_inside])
    near = CorrectionShape(correction, voxel_size).holds(added, np.eye(4))
    return replace(
        correction,
        xyz=np.concatenate([correction.xyz, added[near]]),
        height=np.concatenate([correction.height, hole.height[hole.is_inside][near]]),
        is_inside=np.concatenate([is_inside, np.zeros(len(near), bool)]),
    )


class CorrectionShape:
    """Tells which places a correction holds. It keeps its answers, as scans come to the same."""

    def __init__(self, correction: Correction, voxel_size: float) -> None:
        self._correction = correction
        self._voxel_size = voxel_size
        inside = correction.xyz[correction.is_inside].astype(np.float64)
        margin = np.array([_GROUND_REACH, _GROUND_REACH, _RAISED_REACH]) * voxel_size
        self._low = inside.min(axis=0, initial=0) - margin
        extent = inside.max(axis=0, initial=0) + margin - self._low
        self.radius = np.linalg.norm(inside, axis=1).max(initial=0) + _GROUND_REACH * voxel_size
        cell = _CELL * voxel_size
        growth = (np.prod(extent / cell) / _MAX_CELLS) ** (1 / 3)
        self._cell = cell * max(growth, 1)
        self._size = np.ceil(extent / self._cell).astype(np.int64)
        is_low = correction.height[correction.is_inside] <= GROUND_HEIGHT * voxel_size
        self._ground_reach = _GROUND_REACH if 2 * is_low.sum() >= len(is_low) else _FOOT_REACH
        self._answers: Array | None = None
        self._lock = threading.Lock()

    def holds(self, xyz: Array, pose: Array) -> Array:
        """Which of these it holds. `pose` leads to its own axes, with the origin at its place."""
        from scipy.spatial import KDTree  # Slow to import.

        to_cells = pose[:3] / self._cell[:, None]
        to_cells[:, 3] -= self._low / self._cell
        points, cells = _cells_of(xyz, to_cells, self._size)
        if not len(points):
            return points
        with self._lock:
            if self._answers is None:
                self._answers = np.zeros(self._size.prod(), np.uint8)
                self._tree = KDTree(self._correction.xyz, balanced_tree=False)
            new = np.unique(cells[self._answers[cells] == _UNKNOWN])
            if len(new):
                self._answers[new] = np.where(self._judge(new), _INSIDE, _OUTSIDE)
            return points[self._answers[cells] == _INSIDE]

    def _judge(self, cells: Array) -> Array:
        correction = self._correction
        size = self._voxel_size
        steps = np.column_stack(np.unravel_index(cells, self._size, order="F"))
        places = self._low + (steps + 0.5) * self._cell
        slack = np.linalg.norm(self._cell - _CELL * size)  # Of cells that have grown.
        reach = _GROUND_REACH * size + slack
        distance, nearest = self._tree.query(places, distance_upper_bound=reach)
        nearest[np.isinf(distance)] = 0
        height = correction.height[nearest]
        rise = places[:, 2] - correction.xyz[nearest, 2]
        is_level = np.abs(rise) <= _MAX_RISE * size + slack
        is_level &= distance <= self._ground_reach * size + slack
        is_raised = height + rise > GROUND_HEIGHT * size / 2 - slack
        is_raised &= distance <= _RAISED_REACH * size + slack
        is_alike = np.where(height <= GROUND_HEIGHT * size, is_level, is_raised)
        return correction.is_inside[nearest] & is_alike


def _outline(xyz: Array, is_inside: Array, voxel_size: float) -> Array:
    """Enough of the points that the nearest of them tells whether any place is inside."""
    from scipy.spatial import KDTree  # Slow to import.

    inside = np.flatnonzero(is_inside)
    reach = 2 * _GROUND_REACH * voxel_size
    own = xyz.take(inside, axis=0).astype(np.float64)
    near = in_box(xyz, own.min(axis=0) - reach, own.max(axis=0) + reach)
    sides = [inside, near[~is_inside[near]]]
    sides = [side[thinned(xyz.take(side, axis=0), _FINE * voxel_size)] for side in sides]
    kept = []
    for side, other, most in zip(sides, sides[::-1], (np.inf, reach), strict=True):
        tree = KDTree(xyz.take(other, axis=0), balanced_tree=False, compact_nodes=False)
        coarse = side[thinned(xyz.take(side, axis=0), _COARSE * voxel_size)]
        to_other = tree.query(xyz[coarse], distance_upper_bound=reach)[0]
        to_edge = tree.query(xyz[side], distance_upper_bound=_EDGE * voxel_size)[0]
        kept += [coarse[to_other <= most], side[np.isfinite(to_edge)]]
    return np.unique(np.concatenate(kept))


def _cells_of(xyz: Array, to_cells: Array, size: Array) -> tuple[Array, Array]:
    """The points that lie in a grid of that size, and their cells, which run along x first."""
    points = np.empty(len(xyz), np.int64)
    cells = np.empty(len(xyz), np.int64)
    count = _list_cells(xyz, to_cells, size, points, cells)
    return points[:count], cells[:count]


@kernel
def _list_cells(xyz: Array, to_cells: Array, size: Array, points: Array, cells: Array) -> int:
    count = 0
    a, b, c = to_cells[0], to_cells[1], to_cells[2]
    for i in range(len(xyz)):
        u, v, w = xyz[i, 0], xyz[i, 1], xyz[i, 2]
        x = a[0] * u + a[1] * v + a[2] * w + a[3]
        if not 0 <= x < size[0]:
            continue
        y = b[0] * u + b[1] * v + b[2] * w + b[3]
        z = c[0] * u + c[1] * v + c[2] * w + c[3]
        if 0 <= y < size[1] and 0 <= z < size[2]:
            points[count] = i
            cells[count] = int(x) + size[0] * (int(y) + size[1] * int(z))
            count += 1
    return count
