"""A scan as two layers: columns of ground, and the voxels that are raised above it.

Each of them is one point with one appearance, however many points fell into it, so that nothing
later depends on how densely the cloud was sampled. Lengths are in voxels.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ....core.scan import Array, Scan
from ....geometry.grid import Pyramid, median_of, quantise
from ....geometry.reductions import gather, sum_by
from ....native.kernels import kernel
from ...extractor import COLOUR, INTENSITY
from ..appearance import colours, intensity_scale, intensity_sums
from ..shape import moments_by
from .terrain import find_ground

LEVELS = 6


class Reference(NamedTuple):
    """What all parts of a cloud share: where the grid starts, and the scale of intensity."""

    centre: Array
    intensity: Array | None
    has_colour: bool

    @classmethod
    def of(cls, scan: Scan, channels: int) -> "Reference":
        intensity = scan.intensity if channels & INTENSITY else None
        scale = None if intensity is None else intensity_scale(intensity)
        return cls(median_of(scan.xyz), scale, bool(channels & COLOUR))


class LayerVoxels(NamedTuple):
    """One layer's voxels, in the order of their keys."""

    xyz: Array
    height: Array
    columns: Pyramid
    intensity: Array | None
    colour: Array | None


class LayeredScan:
    """The two layers. The raised voxels are numbered first, and the ground's after them."""

    def __init__(self, scan: Scan, size: float, reference: Reference) -> None:
        grid, points = quantise(scan.xyz, size, reference.centre)
        moments = moments_by(grid.of_finer, points, np.ones(len(scan), np.float32), len(grid))
        columns = Pyramid.over(grid.columns(), LEVELS)
        self.terrain, on_ground = find_ground(grid, columns, _centroids(moments))
        raised = np.flatnonzero(~on_ground)
        low = np.flatnonzero(on_ground)
        # Noise spills a flat ground into the voxels above and below, so a column's are joined.
        is_first = np.diff(columns.cells[0].take(low), prepend=-1) != 0
        numbers = np.empty(len(grid), np.uint32)
        numbers[raised] = np.arange(len(raised))
        numbers[low] = len(raised) - 1 + is_first.cumsum()
        members = np.concatenate([raised, low[is_first]])
        self.of_point = gather(numbers, grid.of_finer)
        self.on_ground = np.arange(len(members)) >= len(raised)
        moments = sum_by(numbers, moments, len(members))
        self.counts = moments[:, 0].astype(np.float32)
        xyz = _centroids(moments)
        intensity = colour = None
        if reference.intensity is not None and scan.intensity is not None:
            scale = reference.intensity
            intensity = intensity_sums(scan.intensity, scale, self.of_point, len(members))
            _divide_rows(intensity, self.counts)
        if reference.has_colour and scan.rgb is not None:
            colour = colours(scan.rgb, self.of_point, self.counts)
        self.columns = columns.of(members)
        height = self.terrain.height(self.columns, xyz)
        self.raised, self.ground = (
            LayerVoxels(
                xyz[part],
                height[part],
                self.columns.part(part),
                None if intensity is None else intensity[part],
                None if colour is None else colour[part],
            )
            for part in (slice(len(raised)), slice(len(raised), None))
        )
        self.keys = grid.keys.take(raised)
        _divide_rows(moments, self.counts)
        self.own_moments = moments
        self.moments = self.own_moments[: len(raised)]
        self.steps = self._steps()

    def _steps(self) -> Array:
        """How much the ground's height varies round each of its columns, apart from its slope."""
        columns = self.ground.columns
        cells = columns.cells[0]
        numbers = np.full(len(columns.grids[0]), -1, np.int32)
        numbers[cells] = np.arange(len(cells))
        planes = self.terrain.rows, columns.cells[self.terrain.level]
        steps = np.empty(len(cells), np.float32)
        _deviations(columns.grids[0].neighbours, cells, numbers, self.ground.xyz, planes, steps)
        return steps


def _centroids(moments: Array) -> Array:
    xyz = np.empty((len(moments), 3))
    _store_centroids(moments, xyz)
    return xyz


@kernel
def _store_centroids(moments: Array, xyz: Array) -> None:
    for i in range(len(moments)):
        for k in range(3):
            xyz[i, k] = moments[i, k + 1] / moments[i, 0]


@kernel
def _divide_rows(sums: Array, counts: Array) -> None:
    """Divide each row by its count, in place. NumPy is slow on such short rows."""
    for i in range(len(sums)):
        for k in range(sums.shape[1]):
            sums[i, k] /= counts[i]


@kernel
def _deviations(
    windows: Any, cells: Array, numbers: Array, xyz: Array, terrain: Any, out: Array
) -> None:
    starts, around = windows
    planes, plane_of = terrain
    for i, cell in enumerate(cells):
        slope_x, slope_y = planes[plane_of[i], 1], planes[plane_of[i], 2]
        count = 0
        total = squares = 0.0
        for n in range(starts[cell], starts[cell + 1]):
            j = numbers[around[np.uint64(n)]]
            if j >= 0:
                rise = xyz[j, 2] - xyz[i, 2]
                rise -= slope_x * (xyz[j, 0] - xyz[i, 0]) + slope_y * (xyz[j, 1] - xyz[i, 1])
                count += 1
                total += rise
                squares += rise * rise
        out[i] = math.sqrt(max(squares / count - (total / count) ** 2, 0.0))
