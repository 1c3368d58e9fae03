"""The descriptors of the ground. None changes with its slope. The constants centre and scale."""

from collections.abc import Iterator

import numpy as np

from ....core.scan import Array
from ....geometry.grid import Segments, components
from ....geometry.reductions import gather, highest_by, sum_by
from ....native.kernels import kernel
from ..shape import moments_by
from ..squashing import magnitude, with_sign
from .distances import NOWHERE, distances
from .layer import Groups, Rows, SceneLayer, colour
from .planes import PlaneFits, fit, window_moments
from .scene import LayeredScan

FLAT = 0.12
"""The deviation in height of paving: less than that of a kerb."""
_PLANE_LEVELS = (4, 3, 2, 0)
_LOW_LEVELS, _LOW_ROUNDS = (3, 4), 2


def intensity(layer: "GroundLayer") -> Iterator[Rows]:
    """The mean rank at four levels."""
    if (own := layer.voxels.intensity) is not None:
        yield from (Rows(2 * mean, cells) for mean, cells in layer.means(own.T[:1], (0, 2, 3, 5)))


def texture(layer: "GroundLayer") -> Iterator[Rows]:
    """Steps and bumps, averaged over windows: it tells grass from paving."""
    finest, columns = layer.planes[0], layer.columns
    bumps = 2 * magnitude(np.abs(finest.height(columns, layer.xyz)), 0.015)
    rough = 2 * magnitude(gather(finest.roughness, columns.cells[0]), 0.02)
    steps = 2 * magnitude(layer.scene.steps, 0.06)
    yield from map(Rows._make, layer.means([bumps, rough, steps], (1, 2)))
    for level in (2, 3, 4):
        misfit = 1.5 * magnitude(layer.planes[level].roughness, 0.04 * 1.6**level)
        yield Rows([misfit], columns.cells[level])
    # Without the kerbs, which would make paving look rough.
    yield from map(Rows._make, layer.means([bumps], (2, 3), layer.is_flat))


def elevation(layer: "GroundLayer") -> Iterator[Rows]:
    """The height above the terrain and above the lowest paving nearby: a road lies lowest."""
    columns, heights = layer.columns, []
    yield Rows([2 * with_sign(layer.height, 0.5)])
    for level in _LOW_LEVELS:
        height = layer.above_lowest_paving(level)
        # At the foot of a ramp no plane fits, and the height says nothing.
        misfit = gather(layer.planes[level].roughness, columns.cells[level]) / (0.035 * 2**level)
        heights.append(2 * with_sign(height - 0.12, 0.3) / (1 + misfit * misfit))
        if level == _LOW_LEVELS[0]:
            depth = np.where(layer.is_flat, -height, np.float32(-9))
            rises = (height + columns.highest(depth, near) - 0.2 for near in (2, 3))
            yield Rows([2 * with_sign(rise, 0.3) for rise in rises])
    yield Rows(heights[1:])
    yield from map(Rows._make, layer.means(heights, (2,)))
    patches = layer.segments
    yield Rows(patches.means(heights[0][:, None]).T, patches.of_voxel)


def clearance(layer: "GroundLayer") -> Iterator[Rows]:
    """The distance to objects, and the width of the strip between kerbs or rough ground."""
    height, steps, columns = layer.scene.raised.height, layer.scene.steps, layer.columns
    is_low = (height > -1) & (height < 5)
    rough = layer.distance_to(steps > 0.08, is_low, 2)
    edges = layer.distance_to(steps > FLAT, is_low, 1)
    kerbs = layer.distance_to(steps > FLAT, np.zeros_like(is_low), 2)
    objects = layer.distance_to(np.zeros(len(layer), bool), (height > 1.5) & (height < 8), 2)
    yield Rows([2 * magnitude(edges, 4), 2 * magnitude(columns.highest(rough, 3), 6)])
    yield Rows([2 * magnitude(kerbs, 6), 2 * magnitude(columns.highest(objects, 4) - objects, 5)])
    yield from map(Rows._make, layer.means([2 * magnitude(edges, 4)], (2,)))


def surroundings(layer: "GroundLayer") -> Iterator[Rows]:
    """How much of the ground round about is in sight, and what stands on it, near and far."""
    raised, cells, counts = layer.scene.raised, layer.columns.cells, layer.counts
    for level in (2, 3):
        yield Rows([np.sqrt(counts[level] / 4**level) - 1.8], cells[level])
    is_low = raised.height < 5
    near, far = raised.columns.sums(np.array([is_low, ~is_low], np.float32).T, (1, 4))
    yield Rows([3 * near[:, 0] / (near[:, 0] + 4) - 1], cells[1])
    shares = np.array([counts[4], far[:, 0]]) / (counts[4] + far[:, 0] + far[:, 1])
    yield Rows(2.5 * np.sqrt(shares) - 1, cells[4])
    grid = layer.columns.grids[4]
    top = grid.highest_around(highest_by(raised.columns.cells[4], raised.height, len(grid)))
    yield Rows([1.5 * magnitude(np.maximum(top, 0), 5)], cells[4])


GROUPS: Groups = {
    intensity: 4,
    colour: 15,
    texture: 11,
    elevation: 7,
    clearance: 5,
    surroundings: 6,
}


class GroundLayer(SceneLayer):
    """The ground's columns, with a plane for each of their windows."""

    groups = GROUPS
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
        self.is_flat = scene.steps < FLAT
        self.segments = self._patches()
        self._middles = {level: columns.grids[level].middles(level) for level in (1, 2, 3, 4)}

    def distance_to(self, of_ground: Array, of_raised: Array, level: int) -> Array:
        """From each column's cell at a level to the nearest voxel that the two masks choose."""
        sources = np.full((len(self.columns.grids[level]), 2), NOWHERE, np.float32)
        for voxels, chosen in ((self.scene.raised, of_raised), (self.voxels, of_ground)):
            _mark(chosen, voxels.columns.cells[level], voxels.xyz, sources)
        found = distances(self.columns, self._middles, sources, level)
        return gather(found, self.columns.cells[level])

    def above_lowest_paving(self, level: int) -> Array:
        """The height above planes that sink, round by round, onto flat ground."""
        planes = self.planes[level]
        paving = np.where(self.is_flat, np.float32(1), np.float32(0.02))
        height = planes.height(self.columns, self.xyz)
        for _ in range(_LOW_ROUNDS):
            weights = paving / (1 + np.square(np.maximum(height, 0) / FLAT))
            moments = window_moments(self.columns, level, self.xyz, weights)
            height = fit(self.columns, level, moments, planes, 2).height(self.columns, self.xyz)
        return height

    def _patches(self) -> Segments:
        """Stretches of flat ground between kerbs. Rough ground is left in single columns."""
        grid, cells = self.columns.grids[0], self.columns.cells[0]
        joins = np.full(len(grid), np.nan, np.float32)
        joins[cells[self.is_flat]] = 0
        groups = gather(components(grid, joins, 0.0), cells)
        # Columns without ground leave gaps in the numbers.
        used = np.cumsum(np.bincount(groups) > 0, dtype=np.uint32)
        return Segments(gather(used, groups) - np.uint32(1))


@kernel
def _mark(chosen: Array, cells: Array, xyz: Array, sources: Array) -> None:
    for i, cell in enumerate(cells):
        if chosen[i]:
            sources[cell, 0], sources[cell, 1] = xyz[i, 0], xyz[i, 1]
