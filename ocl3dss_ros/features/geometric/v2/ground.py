"""The descriptors of the ground. None changes with its slope. The constants centre and scale."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

import numpy as np

from ....core.scan import Array
from ....geometry.grid import Pyramid
from ....geometry.reductions import gather, highest_by, sum_by
from ....native.kernels import kernel
from ..shape import flat_patches, moments_by, squash, squash_signed
from .layer import Groups, Rows, SceneLayer, colour
from .scene import LayeredScan
from .terrain import PlaneFits, fit, window_moments

_PAVING_DEVIATION = 0.12  # In height: less than that of a kerb.
_PLANE_LEVELS = (4, 3, 2, 0)
_PAVING_LEVELS = (3, 4)  # Of the planes that sink onto the lowest paving.
_SINKING_ROUNDS = 2
COARSEST = 4  # The level at which the search for the nearest point starts.
FARTHEST = 24.0  # In voxels. That level need not see what is farther, so it counts as this far.
NOWHERE = 1e9


def intensity(layer: "GroundLayer") -> Iterator[Rows]:
    """The mean rank at four levels."""
    if (own := layer.voxels.intensity) is not None:
        yield from (Rows(2 * mean, cells) for mean, cells in layer.means(own.T[:1], (0, 2, 3, 5)))


def texture(layer: "GroundLayer") -> Iterator[Rows]:
    """Steps and bumps, averaged over windows: it tells grass from paving."""
    finest = layer.planes[0]
    columns = layer.columns
    bumps = 2 * squash(np.abs(finest.height(columns, layer.xyz)), 0.015)
    rough = 2 * squash(gather(finest.roughness, columns.cells[0]), 0.02)
    steps = 2 * squash(layer.scene.steps, 0.06)
    yield from layer.means([bumps, rough, steps], (1, 2))
    for level in (2, 3, 4):
        misfit = 1.5 * squash(layer.planes[level].roughness, 0.04 * 1.6**level)
        yield Rows([misfit], columns.cells[level])
    # Without the kerbs, which would make paving look rough.
    yield from layer.means([bumps], (2, 3), layer.is_flat)


def elevation(layer: "GroundLayer") -> Iterator[Rows]:
    """The height above the terrain and above the lowest paving nearby: a road lies lowest."""
    columns = layer.columns
    heights = []
    yield Rows([2 * squash_signed(layer.height, 0.5)])
    for level in _PAVING_LEVELS:
        height = layer.above_lowest_paving(level)
        # At the foot of a ramp no plane fits, and the height says nothing.
        misfit = gather(layer.planes[level].roughness, columns.cells[level]) / (0.035 * 2**level)
        heights.append(2 * squash_signed(height - 0.12, 0.3) / (1 + misfit * misfit))
        if level == _PAVING_LEVELS[0]:
            depth = np.where(layer.is_flat, -height, np.float32(-9))
            rises = (height + columns.highest(depth, near) - 0.2 for near in (2, 3))
            yield Rows([2 * squash_signed(rise, 0.3) for rise in rises])
    yield Rows(heights[1:])
    yield from layer.means(heights, (2,))
    yield Rows(layer.segments.means(heights[0][:, None]).T, layer.segments.of_voxel)


def clearance(layer: "GroundLayer") -> Iterator[Rows]:
    """The distance to objects, and the width of the strip between kerbs or rough ground."""
    height = layer.scene.raised.height
    steps = layer.scene.steps
    columns = layer.columns
    is_low = (height > -1) & (height < 5)
    rough = layer.distance_to(steps > 0.08, is_low, 2)
    edges = layer.distance_to(steps > _PAVING_DEVIATION, is_low, 1)
    kerbs = layer.distance_to(steps > _PAVING_DEVIATION, np.zeros_like(is_low), 2)
    objects = layer.distance_to(np.zeros(len(layer), bool), (height > 1.5) & (height < 8), 2)
    yield Rows([2 * squash(edges, 4), 2 * squash(columns.highest(rough, 3), 6)])
    yield Rows([2 * squash(kerbs, 6), 2 * squash(columns.highest(objects, 4) - objects, 5)])
    yield from layer.means([2 * squash(edges, 4)], (2,))


def surroundings(layer: "GroundLayer") -> Iterator[Rows]:
    """How much of the ground round about is in sight, and what stands on it, near and far."""
    raised = layer.scene.raised
    cells = layer.columns.cells
    counts = layer.counts
    for level in (2, 3):
        yield Rows([np.sqrt(counts[level] / 4**level) - 1.8], cells[level])
    is_low = raised.height < 5
    near, far = raised.columns.sums(np.array([is_low, ~is_low], np.float32).T, (1, 4))
    yield Rows([3 * near[:, 0] / (near[:, 0] + 4) - 1], cells[1])
    shares = np.array([counts[4], far[:, 0]]) / (counts[4] + far[:, 0] + far[:, 1])
    yield Rows(2.5 * np.sqrt(shares) - 1, cells[4])
    grid = layer.columns.grids[4]
    top = grid.window_max(highest_by(raised.columns.cells[4], raised.height, len(grid)))
    yield Rows([1.5 * squash(np.maximum(top, 0), 5)], cells[4])


class GroundLayer(SceneLayer):
    """The ground's columns, with a plane for each of their windows."""

    groups: ClassVar[Groups] = {
        intensity: 4,
        colour: 15,
        texture: 11,
        elevation: 7,
        clearance: 5,
        surroundings: 6,
    }
    smoothing_level = 2

    def __init__(self, scene: LayeredScan) -> None:
        super().__init__(scene, scene.ground)
        self.pyramid = columns = self.columns
        ones = np.ones(len(self), np.float32)
        moments = moments_by(columns.cells[0], self.xyz, ones, len(columns.grids[0]))
        windows = {}
        for level, grid in enumerate(columns.grids[:5]):
            moments = sum_by(grid.of_finer, moments, len(grid)) if level else moments
            if level in _PLANE_LEVELS:
                windows[level] = grid.around(moments)
        self.counts = {level: windows[level][:, 0].astype(np.float32) for level in (2, 3, 4)}
        self.planes: dict[int, PlaneFits] = {}
        wider = None
        for level in _PLANE_LEVELS:
            self.planes[level] = wider = fit(columns, level, windows[level], wider, 0.1 * 2**level)
        self.is_flat = scene.steps < _PAVING_DEVIATION
        self.segments = flat_patches(columns, self.is_flat, self.xyz[:, 2], np.inf)
        self._centres = {level: columns.grids[level].centres(level) for level in (1, 2, 3, 4)}

    def distance_to(self, of_ground: Array, of_raised: Array, level: int) -> Array:
        """The distance from each column's cell at a level to the nearest voxel in the two masks."""
        sources = np.full((len(self.columns.grids[level]), 2), NOWHERE, np.float32)
        for voxels, chosen in ((self.scene.raised, of_raised), (self.voxels, of_ground)):
            _mark(chosen, voxels.columns.cells[level], voxels.xyz, sources)
        found = distances(self.columns, self._centres, sources, level)
        return gather(found, self.columns.cells[level])

    def above_lowest_paving(self, level: int) -> Array:
        """The height above planes that sink, round by round, onto flat ground."""
        planes = self.planes[level]
        paving = np.where(self.is_flat, np.float32(1), np.float32(0.02))
        height = planes.height(self.columns, self.xyz)
        for _ in range(_SINKING_ROUNDS):
            weights = paving / (1 + np.square(np.maximum(height, 0) / _PAVING_DEVIATION))
            moments = window_moments(self.columns, level, self.xyz, weights)
            height = fit(self.columns, level, moments, planes, 2).height(self.columns, self.xyz)
        return height


@kernel
def _mark(chosen: Array, cells: Array, xyz: Array, sources: Array) -> None:
    for i, cell in enumerate(cells):
        if chosen[i]:
            sources[cell, 0], sources[cell, 1] = xyz[i, 0], xyz[i, 1]


def distances(columns: Pyramid, centres: Mapping[int, Array], sources: Array, finest: int) -> Array:
    """The distance from the centre of each cell of the `finest` level to the nearest of `sources`.

    A coarse cell passes on only one of its sources, so about one distance in twenty is too long.
    `sources` has the x and y of one point in each of those cells, or NOWHERE. `centres` are those
    of the cells, by level.
    """
    grids = columns.grids
    found = {finest: sources}
    for level in range(finest + 1, COARSEST + 1):
        found[level] = np.full((len(grids[level]), 2), NOWHERE, np.float32)
        _keep_nearest(found[level - 1], grids[level].of_finer, centres[level], found[level])
    nearest = np.full((len(grids[COARSEST + 1]), 2), NOWHERE, np.float32)
    for level in range(COARSEST, finest - 1, -1):
        inherited = nearest.take(grids[level + 1].of_finer, axis=0)
        nearest = found[level].copy()
        _look_around(*grids[level].neighbours, found[level], inherited, centres[level], nearest)
    x, y = (nearest - centres[finest]).T
    return np.minimum(np.sqrt(x * x + y * y), FARTHEST)


@kernel
def _keep_nearest(points: Array, cells: Array, centres: Array, kept: Array) -> None:
    for i, cell in enumerate(cells):
        x, y = centres[cell, 0], centres[cell, 1]
        old = (kept[cell, 0] - x) ** 2 + (kept[cell, 1] - y) ** 2
        if (points[i, 0] - x) ** 2 + (points[i, 1] - y) ** 2 < old:
            kept[cell, 0], kept[cell, 1] = points[i, 0], points[i, 1]


@kernel
def _look_around(
    starts: Array, cells: Array, own: Array, inherited: Array, centres: Array, out: Array
) -> None:
    """Each cell of a window offers two points: its own, and the nearest that its parent knows."""
    for i in range(len(out)):
        x, y = centres[i, 0], centres[i, 1]
        if own[i, 0] != NOWHERE:
            continue
        # A positive float sorts as its bits do, so one minimum finds the distance and the offer.
        least = np.int64(0x7F << 56)
        for n in range(starts[i], starts[i + 1]):
            j = cells[np.uint64(n)]
            near = np.float32((own[j, 0] - x) ** 2 + (own[j, 1] - y) ** 2)
            far = np.float32((inherited[j, 0] - x) ** 2 + (inherited[j, 1] - y) ** 2)
            least = min(least, np.int64(near.view(np.int32)) << 32 | 2 * np.int64(j))
            least = min(least, np.int64(far.view(np.int32)) << 32 | 2 * np.int64(j) + 1)
        j = (least & 0xFFFFFFFF) >> 1
        out[i, 0] = inherited[j, 0] if least & 1 else own[j, 0]
        out[i, 1] = inherited[j, 1] if least & 1 else own[j, 1]
