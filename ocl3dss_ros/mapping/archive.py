"""The map of a whole drive: each static voxel once, however often the robot came by."""

import numpy as np

from ..core.scan import Array
from .clearing import is_transient
from .voxel_map import OUTPUT_COLUMNS, VoxelMap, keys_of


class Archive:
    """What has left the map, each voxel from the visit that saw it most often."""

    def __init__(self, size: float) -> None:
        self._voxels = VoxelMap(size, OUTPUT_COLUMNS)

    def add(self, voxels: VoxelMap, rows: Array) -> None:
        """Take those of the voxels that are static."""
        rows = rows[(voxels["seen"].take(rows) > 0) & ~is_transient(voxels).take(rows)]
        if not len(rows):
            return
        keys = keys_of(voxels["xyz"][rows], voxels["on_ground"][rows], np.eye(4), voxels.size)
        visit = self._voxels.visit(keys)
        places = visit.rows[visit.of_point]
        is_better = voxels["weight"][rows] >= self._voxels["weight"][places]
        columns = {name: voxels[name][rows[is_better]] for name in OUTPUT_COLUMNS}
        self._voxels.update(places[is_better], **columns)

    def columns(self) -> dict[str, Array]:
        return {name: self._voxels[name].copy() for name in OUTPUT_COLUMNS}
