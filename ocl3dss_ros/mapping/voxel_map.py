"""A sparse map of voxels that grows, with the evidence for each class in each voxel."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..core.scan import UNLABELLED, Array
from ..geometry.grid import Cells
from ..native.kernels import kernel
from .free_rule import UNTAUGHT_GROUND

_DECAY = 0.95  # What a voxel's evidence keeps each time that the voxel is seen again.
# Times are seconds on the map's clock, which starts above 0.
_COLUMNS = {
    "xyz": ("3f8", 0),  # Its highest point in the last scan that had it, in the fixed frame.
    "local": ("3f4", 0),  # That point in that lidar's axes.
    "height": ("f4", 0),  # Of that point above the ground.
    "cell": ("u4", 0),  # The number of its column.
    "on_ground": ("?", False),
    "first_seen": ("f8", 0),
    "seen": ("f8", 0),  # When a scan last had it, or 0 once it is gone.
    "held": ("f8", 0),  # When it was last seen, or kept because no lidar could see it.
    "has_arrived": ("?", False),  # An earlier scan saw its place empty.
    "motion": ("f4", 0),  # Above 0, it is of something that moves, so it goes unless seen.
    "track": ("u4", 0),  # The id of its highest point's object, if it may leave with that.
    "is_moving": ("?", False),  # That object moved. It is an obstacle, and no part of the map.
    "is_speck": ("?", False),  # It has had only lone returns, so it goes unless seen too.
    "is_seen_from_afar": ("?", False),  # From farther than a robot's own body reaches.
    "weight": ("f4", 0),  # The clouds that have voted, after the decay.
    "label": ("u2", UNLABELLED),
    "confidence": ("f4", 0),
    "set_by": ("u1", 0),  # As a result has it, for the highest point.
    "reason": ("u1", UNTAUGHT_GROUND),  # Until it is judged, which a failing prediction prevents.
    "scan_label": ("u2", UNLABELLED),  # The last scan's own, for the point that gave the reason.
    "is_judged_near": ("?", False),  # It is ground that was seen from near, by today's model,
    "near_label": ("u2", UNLABELLED),  # which then gave it this label
    "near_reason": ("u1", 0),  # and this reason.
    "edge_seen": ("f8", -np.inf),  # When a scan last found a drop here,
    "bearing": ("f4", 0),  # and the direction of that ray in the fixed frame.
}
OUTPUT_COLUMNS = ("xyz", "on_ground", "weight", "label", "confidence", "set_by")
# The columns of voxels are numbered on a square that wraps round, and is wider than the map.
_SIDE = 512
GRID_CELLS = _SIDE * _SIDE


class Visit(NamedTuple):
    """The voxels that some points fall into: their rows in the map, and each point's voxel."""

    rows: Array
    of_point: Array


class VoxelMap:
    """Columns with a row for each voxel. The ground and what stands on it never share a voxel."""

    def __init__(self, size: float, columns: Iterable[str] = _COLUMNS) -> None:
        self.size = size
        self._keys = np.empty(0, np.int64)  # Sorted.
        self._rows = np.empty(0, np.intp)  # Of each key.
        self._columns = {name: np.empty(0, _COLUMNS[name][0]) for name in columns}
        self._columns["votes"] = np.empty((0, 0), np.float32)

    def __len__(self) -> int:
        return len(self._keys)

    def __getitem__(self, column: str) -> Array:
        return self._columns[column][: len(self)]

    def columns(self, *names: str) -> list[Array]:
        return [self[name] for name in names]

    def visit(self, keys: Array) -> Visit:
        """Find the voxels of the points that have these keys, and add those that are new."""
        cells = Cells(keys)
        found = np.empty(len(cells), np.intp)
        all_keys = np.empty(len(self) + len(cells), np.int64)
        all_rows = np.empty(len(all_keys), np.intp)
        count = _merge(self._keys, self._rows, cells.keys, found, all_keys, all_rows)
        self._grow(count)
        self._keys = all_keys[:count]
        self._rows = all_rows[:count]
        return Visit(found, cells.of_finer)

    def places(self, rows: Array, pose: Array) -> Array:
        """Where these voxels are, in the frame to which `pose` leads from the fixed one."""
        places = np.empty((len(rows), 3))
        _places(rows, self["xyz"], pose, places)
        return places

    def remove(self, rows: Array) -> None:
        """Mark voxels as gone. Their rows stay until a `keep` drops them."""
        if len(rows):
            self.update(rows, seen=0, weight=0, edge_seen=-np.inf, is_judged_near=False)

    def update(self, rows: Array, **columns: Any) -> None:
        for name, values in columns.items():
            column = self._columns[name]
            if column.ndim == 1:
                column[rows] = values
            else:
                _put_rows(column, rows, values)  # NumPy is slow at this.

    def vote(self, rows: Array, votes: Array) -> Array:
        """Add a cloud's votes, a row for each voxel. Returns them, turned into its mean votes."""
        if missing := votes.shape[1] - self["votes"].shape[1]:
            self._columns["votes"] = np.pad(self._columns["votes"], [(0, 0), (0, missing)])
        _vote(rows, votes, self["votes"], self["weight"])
        return votes

    def keep(self, is_kept: Array) -> None:
        rows = np.flatnonzero(is_kept)
        listed = np.flatnonzero(is_kept.take(self._rows))
        for column in self._columns.values():
            column[: len(rows)] = column.take(rows, axis=0)
        new_rows = np.empty(len(is_kept), np.intp)
        new_rows[rows] = np.arange(len(rows))
        self._keys = self._keys.take(listed)
        self._rows = new_rows.take(self._rows.take(listed))

    def _grow(self, stop: int) -> None:
        start = len(self)
        for name, column in self._columns.items():
            if stop > len(column):
                self._columns[name] = np.empty((stop + stop // 2, *column.shape[1:]), column.dtype)
                self._columns[name][:start] = column[:start]
            self._columns[name][start:stop] = _COLUMNS.get(name, (None, 0))[1]


def keys_of(xyz: Array, on_ground: Array, pose: Array, size: float) -> Array:
    """A number for each point's voxel in the pose's parent. They repeat after a million voxels."""
    keys = np.empty(len(xyz), np.int64)
    _keys_of(xyz.ravel(), on_ground, *map(tuple, (pose[:3] / size).tolist()), keys)
    return keys


@kernel
def cell_of(x: float, y: float, size: float) -> int:
    """The number of a place's column, which is less than GRID_CELLS."""
    return (int(np.floor(x / size)) * _SIDE + int(np.floor(y / size))) & (GRID_CELLS - 1)


def windows_of(cells: Array, radius: int) -> Array:
    """A row for each place in a square window, with the column there for each of the cells."""
    steps = np.arange(-radius, radius + 1)
    offsets = (steps[:, None] * _SIDE + steps).reshape(-1, 1)
    return (cells + offsets) & (GRID_CELLS - 1)


def within(xyz: Array, centre: Array, reach: float) -> Array:
    """Whether each place is within `reach` of the centre."""
    is_within = np.empty(len(xyz), bool)
    _within(xyz.ravel(), *centre.tolist(), 1.0, reach, is_within)
    return is_within


def within_radius(xyz: Array, centre: Array, radius: float) -> Array:
    """Whether each place is within `radius` of the centre, at whatever height."""
    is_within = np.empty(len(xyz), bool)
    _within(xyz.ravel(), *centre.tolist(), 0.0, radius, is_within)
    return is_within


@kernel
def moved(pose: Array, axis: int, x: float, y: float, z: float) -> float:
    """One coordinate of a place in the pose's parent frame."""
    return pose[axis, 0] * x + pose[axis, 1] * y + pose[axis, 2] * z + pose[axis, 3]


@kernel
def _keys_of(xyz: Array, on_ground: Array, a: tuple, b: tuple, c: tuple, keys: Array) -> None:
    """With a flat `xyz`, and the pose's rows as tuples, the loop runs on vectors."""
    middle = 1 << 20
    axis = (1 << 21) - 1
    for i in range(len(keys)):
        u, v, w = xyz[3 * i], xyz[3 * i + 1], xyz[3 * i + 2]
        x = int(np.floor(a[0] * u + a[1] * v + a[2] * w + a[3])) + middle
        y = int(np.floor(b[0] * u + b[1] * v + b[2] * w + b[3])) + middle
        z = int(np.floor(c[0] * u + c[1] * v + c[2] * w + c[3] + 0.5))  # The ground is often at 0.
        keys[i] = (x & axis) << 42 | (y & axis) << 21 | (2 * z + on_ground[i] + middle) & axis


@kernel
def _within(
    xyz: Array, x0: float, y0: float, z0: float, z_weight: float, reach: float, is_within: Array
) -> None:
    for i in range(len(is_within)):
        x, y, z = xyz[3 * i] - x0, xyz[3 * i + 1] - y0, xyz[3 * i + 2] - z0
        is_within[i] = x * x + y * y + z_weight * z * z <= reach * reach


@kernel
def _merge(
    keys: Array, rows: Array, wanted: Array, found: Array, all_keys: Array, all_rows: Array
) -> int:
    """Join two sorted lists of keys, and find the row of each wanted one. Returns their count."""
    old = 0
    added = 0
    for i in range(len(wanted)):
        while old < len(keys) and keys[old] < wanted[i]:
            all_keys[old + added] = keys[old]
            all_rows[old + added] = rows[old]
            old += 1
        if old < len(keys) and keys[old] == wanted[i]:
            found[i] = rows[old]
        else:
            all_keys[old + added] = wanted[i]
            all_rows[old + added] = found[i] = len(keys) + added
            added += 1
    for rest in range(old, len(keys)):
        all_keys[rest + added] = keys[rest]
        all_rows[rest + added] = rows[rest]
    return len(keys) + added


@kernel
def _places(rows: Array, xyz: Array, pose: Array, places: Array) -> None:
    for i in range(len(rows)):
        x, y, z = xyz[rows[i], 0], xyz[rows[i], 1], xyz[rows[i], 2]
        for axis in range(3):
            places[i, axis] = moved(pose, axis, x, y, z)


@kernel
def _put_rows(column: Array, rows: Array, values: Array) -> None:
    for i in range(len(rows)):
        for k in range(column.shape[1]):
            column[rows[i], k] = values[i, k]


@kernel
def _vote(rows: Array, votes: Array, kept: Array, weights: Array) -> None:
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        weights[row] = weights[row] * _DECAY + 1
        share = np.float32(1 / weights[row])
        for k in range(votes.shape[1]):
            votes[i, k] = kept[row, k] = kept[row, k] + share * (votes[i, k] - kept[row, k])
