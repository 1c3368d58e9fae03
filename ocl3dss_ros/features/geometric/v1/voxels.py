"""A scan as voxels, with their height above the local ground. Lengths are in voxels."""

import numpy as np

from ....core.scan import Array, Scan
from ....geometry.grid import Pyramid, median_of, quantise
from ....geometry.reductions import ranked, sum_by
from ....native.kernels import kernel
from ...extractor import COLOUR, INTENSITY
from ..colour import colours
from ..shape import moments_by, planes

_FITS = ((5, 2.0), (5, 1.5), (4, 1.0), (3, 1.0))
"""Each round of the ground's fit: its level, and the height that halves a voxel's weight."""
_SURELY_GROUND, _MAYBE_GROUND, _TALLEST_STACK = 0.25, 1.25, 2
"""Below the first height a voxel is ground; below the second, unless that much stands on it."""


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
            ranks = ranks_of(scan.intensity)
            self.intensity = sum_by(self.of_point, ranks, len(self.grid)) / self.counts[:, None]
        if channels & COLOUR and scan.rgb is not None:
            self.colour = colours(scan.rgb, self.of_point, self.counts)
        self.columns = Pyramid.over(self.grid.columns(), 6)
        stack = self._stacked_above()
        self.height, self.wide_height = self._heights(stack)
        # The foot of a wall or a trunk is low, but it belongs to what stands on it.
        is_low = (self.height < _MAYBE_GROUND) & (stack < _TALLEST_STACK)
        self.on_ground = is_low | (self.height < _SURELY_GROUND)

    def _stacked_above(self) -> Array:
        """How far each voxel's column goes on upwards, across gaps of at most one cell."""
        is_top = np.append(np.diff(self.grid.keys) > 2, True)
        tops = np.flatnonzero(is_top)
        return np.repeat(self.xyz[2, tops], np.diff(tops, prepend=-1)) - self.xyz[2]

    def _heights(self, stack: Array) -> tuple[Array, Array]:
        """Above planes that sink, round by round, onto the lowest wide surface: fine, and wide."""
        lowest = np.flatnonzero(np.diff(self.columns.cells[0], prepend=-1))
        points = self.moments[lowest, 1:4]
        weights = trust = np.where(stack[lowest] < 1, np.float32(1), np.float32(1e-3))
        heights: list[Array] = []
        for level, tolerance in _FITS:
            grid, cells = self.columns.grids[level], self.columns.cells[level]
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


_QUANTILES = 64


def ranks_of(intensity: Array) -> Array:
    """Each point's rank in the scan, from -1 to 1, and its square.

    A rank is the same under any rising function of intensity, so no sensor's scale is assumed.
    """
    places = (2 * np.arange(_QUANTILES) + 1) * len(intensity) // (2 * _QUANTILES)
    ranks = np.empty((len(intensity), 2), np.float32)
    _rank(np.array(intensity), ranked(intensity, places).astype(np.float32), ranks)
    return ranks


@kernel
def _rank(values: Array, quantiles: Array, ranks: Array) -> None:
    for i in range(len(values)):
        balance = np.int32(0)
        for k in range(_QUANTILES):
            balance = np.int32(balance + (quantiles[k] < values[i]) - (quantiles[k] > values[i]))
        ranks[i, 0] = rank = balance / _QUANTILES
        ranks[i, 1] = rank * rank
