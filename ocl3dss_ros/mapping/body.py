"""The robot's own body, found from the returns that travel with a lidar."""

import numpy as np

from ..core.scan import Array
from ..geometry.rigid import transformed
from ..native.kernels import kernel
from .observation import Observation
from .placing import ScanVoxels
from .view import RangeView, lengths
from .voxel_map import VoxelMap, within

# Where a body can be, in the map's voxels from the lidar.
_MAST_RADIUS = 3.5  # Within this, at any height.
_DECK_RADIUS = 9.0  # Farther out there is only a deck or a bonnet,
_DECK_DEPTH = 1.3  # which is at least this far under the lidar.
_CELLS_PER_VOXEL = 3
_HALF_SIDE = int(_DECK_RADIUS * _CELLS_PER_VOXEL) + 2
_MIN_STEP = 0.2  # In metres, over which the direction of the way is measured.
_MAX_ABSENCE = 2.0  # In seconds. A place without a return for so long is no longer the body.


class Body:
    """The places round one lidar, in its axes, that have had returns all along the way.

    A wall beside the way has too, but that was seen from afar first. So a lidar that does not
    face the way learns nothing.
    """

    def __init__(self, voxel_size: float) -> None:
        self._size = voxel_size
        shape = (2 * _HALF_SIDE,) * 3
        self._starts = np.zeros((*shape, 3))  # Where in the fixed frame each cell's returns began.
        self._seen = np.full(shape, -np.inf)
        self._confirmed = np.full(shape, -np.inf)  # When it or a neighbour was last of the body.
        self._is_own = np.zeros(shape, bool)
        self._last_origin: Array | None = None
        self._is_facing = True

    def find(
        self,
        voxels: VoxelMap,
        observed: Observation,
        view: RangeView,
        found: ScanVoxels,
        now: float,
    ) -> Array:
        """Learn from a scan. Returns the rows of the body's voxels, and of its trail."""
        near, radii = self._near(observed, found.points)
        of_near = found.of_point.take(near)
        is_far = np.ones(len(found.rows), bool)
        is_far[of_near] = False
        voxels.update(found.rows[is_far], is_seen_from_afar=True)
        is_asked = (voxels["seen"] > 0) & ~(voxels["is_seen_from_afar"] | voxels["on_ground"])
        if self._faces_the_way(observed.origin, view):
            asked = np.flatnonzero(is_asked.take(found.rows.take(of_near)))
            self._learn(observed, found.points.take(near[asked]), radii[asked], now)
        rows = np.flatnonzero(is_asked)
        confirmed = self._confirmed[tuple(self._cells(voxels["local"][rows]).T)]
        return rows[now - confirmed < _MAX_ABSENCE]

    def _near(self, observed: Observation, points: Array) -> tuple[Array, Array]:
        """Where among `points` those are that may be of a body, and how far it may reach there."""
        xyz = observed.cloud.scan.xyz
        origin = transformed(observed.from_fixed, observed.origin)
        near = np.flatnonzero(within(xyz, origin, _DECK_RADIUS * self._size).take(points))
        offsets = (xyz.take(points.take(near), axis=0) - origin) / self._size
        radii = np.where(offsets[:, 2] < -_DECK_DEPTH, _DECK_RADIUS, _MAST_RADIUS)
        is_near = lengths(offsets) < radii
        return near[is_near], self._size * radii[is_near]

    def _learn(self, observed: Observation, points: Array, radii: Array, now: float) -> None:
        xyz = observed.cloud.scan.xyz.take(points, axis=0)
        places = transformed(observed.to_fixed, xyz, np.float64)
        local = transformed(observed.to_lidar, places)
        ways = radii + lengths(local)  # After these, a static thing is new.
        cells = self._cells(local)
        _follow(cells, places, ways, now, self._starts, self._seen, self._is_own, self._confirmed)

    def _faces_the_way(self, origin: Array, view: RangeView) -> bool:
        if self._last_origin is None:
            self._last_origin = origin
        step = origin - self._last_origin
        if np.linalg.norm(step) > _MIN_STEP:
            self._last_origin = origin
            self._is_facing = view.faces(origin + step)
        return self._is_facing

    def _cells(self, local: Array) -> Array:
        cells = np.floor(local * (_CELLS_PER_VOXEL / self._size)).astype(np.intp) + _HALF_SIDE
        return cells.clip(1, 2 * _HALF_SIDE - 2)


@kernel
def _follow(
    cells: Array,
    xyz: Array,
    ways: Array,
    now: float,
    starts: Array,
    seen: Array,
    is_own: Array,
    confirmed: Array,
) -> None:
    """A cell is the body's once its returns have come along for more than their `ways`."""
    for i in range(len(cells)):
        x, y, z = cells[i, 0], cells[i, 1], cells[i, 2]
        if seen[x, y, z] == now:
            continue
        is_new = now - seen[x, y, z] >= _MAX_ABSENCE
        seen[x, y, z] = now
        square = 0.0  # Of the way since the cell's returns began.
        for axis in range(3):
            if is_new:
                starts[x, y, z, axis] = xyz[i, axis]
            step = xyz[i, axis] - starts[x, y, z, axis]
            square += step * step
        is_own[x, y, z] = not is_new and (is_own[x, y, z] or square > ways[i] * ways[i])
        if is_own[x, y, z]:
            for n in range(27):
                confirmed[x + n // 9 - 1, y + n // 3 % 3 - 1, z + n % 3 - 1] = now
