"""A scan as voxels in two layers: the ground, and what stands on it. Lengths are in voxels."""

import numpy as np

from ....core.scan import Array, Scan
from ....geometry.grid import CellGrid, Pyramid, Segments, components, median_of, quantise
from ....geometry.reductions import add_gathered
from ....native.kernels import kernel
from ...extractor import COLOUR, INTENSITY
from ..appearance import colours, intensity_scale, intensity_sums
from ..shape import flat_patches, moments_by, planes, shapes, stacked_above

_FITS = ((5, 2.0), (5, 1.5), (4, 1.0), (3, 1.0))
"""Each round of the ground's fit: its level, and the height that halves a voxel's weight."""
_SURELY_GROUND = 0.25  # A lower voxel is ground.
_MAYBE_GROUND = 1.25  # A lower voxel is ground, unless _TALLEST_STACK stands on it.
_TALLEST_STACK = 2
_PAVING_DEVIATION = 0.12  # In z, and the largest step within paving: less than a kerb.


class VoxelisedScan:
    """Each voxel's moments and appearance, its height above the ground, and its layer."""

    def __init__(self, scan: Scan, size: float, channels: int) -> None:
        self.grid, points = quantise(scan.xyz, size, median_of(scan.xyz))
        self.of_point = self.grid.of_finer
        ones = np.ones(len(scan), np.float32)
        self.moments = moments_by(self.of_point, points, ones, len(self.grid))
        self.counts = self.moments[:, 0].astype(np.float32)
        # Every voxel weighs one, so that a shape depends little on range and beam count.
        self.moments /= self.counts[:, None]
        self.xyz = np.ascontiguousarray(self.moments[:, 1:4].T)
        self.intensity = self.colour = None
        if channels & INTENSITY and scan.intensity is not None:
            scale = intensity_scale(scan.intensity)
            sums = intensity_sums(scan.intensity, scale, self.of_point, len(self.grid))
            self.intensity = sums[:, :2] / self.counts[:, None]  # The mean rank, and its square's.
        if channels & COLOUR and scan.rgb is not None:
            self.colour = colours(scan.rgb, self.of_point, self.counts)
        self.columns = Pyramid.over(self.grid.columns(), 6)
        stack = stacked_above(self.grid, self.xyz[2])
        self.height, self.wide_height = self._heights(stack)
        # The foot of a wall or a trunk is low, but it belongs to what stands on it.
        is_low = (self.height < _MAYBE_GROUND) & (stack < _TALLEST_STACK)
        self.on_ground = is_low | (self.height < _SURELY_GROUND)

    def _heights(self, stack: Array) -> tuple[Array, Array]:
        """The heights above fine and wide planes that sink, round by round, onto the ground."""
        lowest = np.flatnonzero(np.diff(self.columns.cells[0], prepend=-1))
        points = self.moments[lowest, 1:4]
        weights = trust = np.where(stack[lowest] < 1, np.float32(1), np.float32(1e-3))
        heights: list[Array] = []
        for level, tolerance in _FITS:
            grid = self.columns.grids[level]
            cells = self.columns.cells[level]
            moments = moments_by(cells.take(lowest), points, weights, len(grid))
            fit = planes(grid.around(moments), stiffness=4)
            height = fit.height(cells, self.xyz)
            if level < _FITS[0][0]:
                # Where little ground is in sight, the coarser fit stands.
                doubt = (2 / (fit.weight + 2)).astype(np.float32).take(cells)
                height += doubt * (heights[-1] - height)
            heights.append(height)
            # A street dips more often than a reflection lies under it, so low voxels stay longer.
            low = height.take(lowest)
            weights = trust / (1 + np.square(np.square(np.maximum(low / tolerance, low / -5))))
        return heights[-1], heights[1]


class Layer:
    """The ground's voxels or the raised ones. Its windows hold no others, so nothing spills."""

    def __init__(self, voxels: VoxelisedScan, is_ground: bool) -> None:
        self.voxels = voxels
        self.is_ground = is_ground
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
        self.is_flat = self.local_shapes.tall < _PAVING_DEVIATION
        if is_ground:
            self.segments = flat_patches(self.pyramid, self.is_flat, self.z, _PAVING_DEVIATION)
        else:  # What hangs together within two cells of height, which parts a trunk from its crown.
            grid = self.pyramid.grids[0]
            self.segments = Segments(components(grid, (grid.z >> 1).astype(np.float32), 0.0))

    def __len__(self) -> int:
        return len(self.members)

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
        level = 2 if self.is_ground else 1
        smoothed = np.multiply(scores.T, 1 - segment - window, order="C")
        of_segments = np.multiply(self.segments.means(scores).T, segment, order="C")
        add_gathered(of_segments, self.segments.of_voxel, smoothed)
        add_gathered(window * self.means(scores, (level,))[0], self.pyramid.cells[level], smoothed)
        return smoothed


@kernel
def _divide(sums: Array, moments: Array, means: Array) -> None:
    for i in range(len(sums)):
        count = max(np.float32(moments[i, 0]), np.float32(1))
        for k in range(len(means)):
            means[k, i] = sums[i, k] / count
