"""The ground and what stands on it, as two layers that are described and learned apart."""

import numpy as np

from ....core.scan import Array
from ....geometry.grid import CellGrid, Pyramid, Segments, components
from ....native.kernels import kernel
from ..shape import shapes
from .voxels import VoxelisedScan

_FLAT = 0.12
"""The deviation in z of paving, and the largest step within it: less than a kerb."""


class Layer:
    """The ground's voxels or the raised ones. Its windows hold no others, so nothing spills."""

    def __init__(self, voxels: VoxelisedScan, is_ground: bool) -> None:
        self.voxels, self.is_ground = voxels, is_ground
        self.members = np.flatnonzero(voxels.on_ground == is_ground)
        self.moments = voxels.moments.take(self.members, axis=0)
        self.xyz = voxels.xyz.take(self.members, axis=1)
        self.z = self.xyz[2].astype(np.float32)
        self.height = voxels.height.take(self.members)
        self.counts = voxels.counts.take(self.members)
        self.pyramid = self.columns = voxels.columns.of(self.members)
        if not is_ground:
            self.pyramid = Pyramid.over(CellGrid(voxels.grid.keys.take(self.members)), 5)
        self.window_moments = self.pyramid.sums(self.moments, tuple(range(len(self.pyramid.grids))))
        self.local_shapes = shapes(self.window_moments[0].take(self.pyramid.cells[0], axis=0))
        """Of each voxel's finest window."""
        self.is_flat = self.local_shapes.tall < _FLAT
        self.segments = self._patches() if is_ground else self._slices()

    def __len__(self) -> int:
        return len(self.members)

    def _patches(self) -> Segments:
        """Stretches of flat ground between kerbs. Rough ground is left in single columns."""
        grid, cells = self.pyramid.grids[0], self.pyramid.cells[0]
        level = np.full(len(grid), np.nan, np.float32)
        level[cells[self.is_flat]] = self.z[self.is_flat]
        groups = components(grid, level, _FLAT).take(cells)
        # Columns without ground leave gaps in the numbers.
        used = np.cumsum(np.bincount(groups) > 0, dtype=np.uint32)
        return Segments(used.take(groups) - np.uint32(1))

    def _slices(self) -> Segments:
        """What hangs together within two storeys: it parts a trunk from its crown."""
        grid = self.pyramid.grids[0]
        return Segments(components(grid, (grid.storeys >> 1).astype(np.float32), 0.0))

    def objects(self) -> Segments:
        """What hangs together in the raised layer."""
        grid = self.pyramid.grids[0]
        return Segments(components(grid, np.zeros(len(grid), np.float32), 0.0))

    def means(self, rows: Array, levels: tuple[int, ...]) -> list[Array]:
        """At each level, the mean of the voxels' rows in each cell's window, a column a cell."""
        sums = self.pyramid.sums(rows, levels)
        means = [np.empty(total.shape[::-1], np.float32) for total in sums]
        for level, total, mean in zip(levels, sums, means, strict=True):
            _divide(np.ascontiguousarray(total), self.window_moments[level], mean)
        return means

    def smooth(self, scores: Array, segment: float, window: float) -> Array:
        """As `LayerFeatures.smooth`. On the ground a window is twice as wide."""
        level, segments = 2 if self.is_ground else 1, self.segments
        smoothed = np.multiply(scores.T, 1 - segment - window, order="C")
        _add(np.multiply(segments.means(scores).T, segment, order="C"), segments.of_voxel, smoothed)
        _add(window * self.means(scores, (level,))[0], self.pyramid.cells[level], smoothed)
        return smoothed


@kernel
def _divide(sums: Array, moments: Array, means: Array) -> None:
    for i in range(len(sums)):
        count = max(np.float32(moments[i, 0]), np.float32(1))
        for k in range(len(means)):
            means[k, i] = sums[i, k] / count


@kernel
def _add(scores: Array, cells: Array, voxels: Array) -> None:
    for k in range(len(scores)):
        for i in range(len(cells)):
            voxels[k, i] += scores[k, cells[i]]
