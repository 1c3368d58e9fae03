"""A sparse map of voxels that grows, with the evidence for each class in each voxel."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..core.scan import UNLABELLED, Array
from ..geometry.grid import Cells
from ..native.kernels import kernel

_DECAY = 0.95  # What a voxel's evidence keeps each time that the voxel is seen again.
# Times are seconds on the map's clock, which starts above 0.
_COLUMNS = {
    "xyz": ("3f8", 0),  # Its highest point in the last scan that had it, in the fixed frame.
    "local": ("3f4", 0),  # That point in that lidar's axes, unless it is ground.
    "height": ("f4", 0),  # Of that point above the ground.
    "cell": ("i8", 0),  # The number of its column.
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
    "reason": ("u1", 0),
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

    def visit(self, keys: Array) -> Visit:
        """Find the voxels of the points that have these keys, and add those that are new."""
        cells = Cells(keys)
        places = self._keys.searchsorted(cells.keys)
        rows = np.empty(len(cells), np.intp)
        is_new = np.ones(len(cells), bool)
        if len(self):
            rows = self._rows.take(places, mode="clip")
            is_new = self._keys.take(places, mode="clip") != cells.keys
        rows[is_new] = self._append(int(is_new.sum()))
        self._keys = np.insert(self._keys, places[is_new], cells.keys[is_new])
        self._rows = np.insert(self._rows, places[is_new], rows[is_new])
        return Visit(rows, cells.of_finer)

    def remove(self, rows: Array) -> None:
        """Mark voxels as gone. Their rows stay until a `keep` drops them."""
        self.update(rows, seen=0, weight=0, edge_seen=-np.inf, is_judged_near=False)

    def update(self, rows: Array, **columns: Any) -> None:
        for name, values in columns.items():
            column = self._columns[name]
            if column.ndim == 1:
                column[rows] = values
            else:
                _put_rows(column, rows, values)  # NumPy is slow at this.

    def vote(self, rows: Array, votes: Array) -> Array:
        """Add a cloud's votes, a row for each voxel. Returns the mean of all that each has had."""
        if missing := votes.shape[1] - self["votes"].shape[1]:
            self._columns["votes"] = np.pad(self._columns["votes"], [(0, 0), (0, missing)])
        means = np.empty_like(votes)
        _vote(rows, votes, self["votes"], self["weight"], means)
        return means

    def keep(self, is_kept: Array) -> None:
        rows = np.flatnonzero(is_kept)
        is_listed = is_kept.take(self._rows)
        for column in self._columns.values():
            column[: len(rows)] = column.take(rows, axis=0)
        self._keys = self._keys[is_listed]
        self._rows = (is_kept.cumsum() - 1).take(self._rows[is_listed])

    def _append(self, count: int) -> Array:
        start = len(self)
        stop = len(self) + count
        for name, column in self._columns.items():
            if stop > len(column):
                self._columns[name] = np.empty((stop + stop // 2, *column.shape[1:]), column.dtype)
                self._columns[name][:start] = column[:start]
            self._columns[name][start:stop] = _COLUMNS.get(name, (None, 0))[1]
        return np.arange(start, stop)


@kernel
def keys_of(xyz: Array, on_ground: Array, pose: Array, size: float) -> Array:
    """A number for each point's voxel in the pose's parent. They repeat after a million voxels."""
    keys = np.empty(len(xyz), np.int64)
    a, b, c = pose[:3] / size
    middle = 1 << 20
    axis = (1 << 21) - 1
    for i in range(len(xyz)):
        u, v, w = xyz[i, 0], xyz[i, 1], xyz[i, 2]
        x = int(np.floor(a[0] * u + a[1] * v + a[2] * w + a[3])) + middle
        y = int(np.floor(b[0] * u + b[1] * v + b[2] * w + b[3])) + middle
        z = int(np.floor(c[0] * u + c[1] * v + c[2] * w + c[3] + 0.5))  # The ground is often at 0.
        keys[i] = (x & axis) << 42 | (y & axis) << 21 | (2 * z + on_ground[i] + middle) & axis
    return keys


@kernel
def cells_of(xyz: Array, size: float) -> Array:
    """The number of each place's column, which is less than GRID_CELLS."""
    cells = np.empty(len(xyz), np.int64)
    for i in range(len(xyz)):
        x = int(np.floor(xyz[i, 0] / size))
        y = int(np.floor(xyz[i, 1] / size))
        cells[i] = (x * _SIDE + y) % GRID_CELLS
    return cells


def windows_of(cells: Array, radius: int) -> Array:
    """A row for each place in a square window, with the column there for each of the cells."""
    steps = np.arange(-radius, radius + 1)
    offsets = (steps[:, None] * _SIDE + steps).reshape(-1, 1)
    return (cells + offsets) & (GRID_CELLS - 1)


@kernel
def within_radius(xyz: Array, centre: Array, radius: float) -> Array:
    """Whether each place is within `radius` of the centre, at whatever height."""
    out = np.empty(len(xyz), np.bool_)
    for i in range(len(xyz)):
        x, y = xyz[i, 0] - centre[0], xyz[i, 1] - centre[1]
        out[i] = x * x + y * y <= radius * radius
    return out


@kernel
def within(xyz: Array, centre: Array, reach: float) -> Array:
    """Whether each place is within `reach` of the centre."""
    out = np.empty(len(xyz), np.bool_)
    for i in range(len(xyz)):
        x, y, z = xyz[i, 0] - centre[0], xyz[i, 1] - centre[1], xyz[i, 2] - centre[2]
        out[i] = x * x + y * y + z * z <= reach * reach
    return out


@kernel
def _put_rows(column: Array, rows: Array, values: Array) -> None:
    for i, row in enumerate(rows):
        for k in range(column.shape[1]):
            column[row, k] = values[i, k]


@kernel
def _vote(rows: Array, votes: Array, kept: Array, weights: Array, means: Array) -> None:
    for i, row in enumerate(rows):
        weights[row] = weights[row] * _DECAY + 1
        share = np.float32(1 / weights[row])
        for k in range(votes.shape[1]):
            means[i, k] = kept[row, k] = kept[row, k] + share * (votes[i, k] - kept[row, k])
