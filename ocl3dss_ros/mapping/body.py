"""The robot's own body, found from the returns that travel with a lidar."""

import numpy as np

from ..core.scan import Array
from ..geometry.rigid import transformed
from ..native.kernels import kernel
from .observation import Observation
from .view import RangeView
from .voxel_map import Visit, VoxelMap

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
        points: Array,
        visit: Visit,
        now: float,
    ) -> Array:
        """Learn from a scan's `points`. Returns the rows of the body's voxels, and of its trail."""
        xyz = observed.cloud.scan.xyz
        origin = transformed(np.linalg.inv(observed.to_fixed), observed.origin)
        radii = _radii(xyz, origin, self._size).take(points)
        near = np.flatnonzero(radii)
        is_far = np.ones(len(visit.rows), bool)
        is_far[visit.of_point[near]] = False
        voxels.update(visit.rows[is_far], is_seen_from_afar=True)
        is_asked = (voxels["seen"] > 0) & ~(voxels["is_seen_from_afar"] | voxels["on_ground"])
        is_facing = self._faces_the_way(observed.origin, view)
        near = near[is_asked[visit.rows[visit.of_point[near]]] & is_facing]
        places = transformed(observed.to_fixed, xyz[points[near]], np.float64)
        local = transformed(observed.to_lidar, places)
        ways = radii[near] + np.linalg.norm(local, axis=1)  # After these, a static thing is new.
        cells = self._cells(local)
        _learn(cells, places, ways, now, self._starts, self._seen, self._is_own, self._confirmed)
        rows = np.flatnonzero(is_asked)
        confirmed = self._confirmed[tuple(self._cells(voxels["local"][rows]).T)]
        return rows[now - confirmed < _MAX_ABSENCE]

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
def _radii(xyz: Array, origin: Array, size: float) -> Array:
    """How far a body may reach at each levelled point's height, or 0 if the point is beyond."""
    radii = np.zeros(len(xyz), np.float32)
    for i in range(len(xyz)):
        x, y, z = xyz[i, 0] - origin[0], xyz[i, 1] - origin[1], xyz[i, 2] - origin[2]
        radius = size * (_DECK_RADIUS if z < -_DECK_DEPTH * size else _MAST_RADIUS)
        if x * x + y * y + z * z < radius * radius:
            radii[i] = radius
    return radii


@kernel
def _learn(
    cells: Array,
    xyz: Array,
    ways: Array,
    now: float,
    starts: Array,
    seen: Array,
    is_own: Array,
    confirmed: Array,
) -> None:
    for i in range(len(cells)):
        x, y, z = cells[i]
        if seen[x, y, z] == now:
            continue
        if now - seen[x, y, z] >= _MAX_ABSENCE:
            starts[x, y, z] = xyz[i]
            is_own[x, y, z] = False
        seen[x, y, z] = now
        is_own[x, y, z] |= np.square(xyz[i] - starts[x, y, z]).sum() > ways[i] ** 2
        if is_own[x, y, z]:
            confirmed[x - 1 : x + 2, y - 1 : y + 2, z - 1 : z + 2] = now
