"""The descriptors of the ground. None changes with its slope. The constants centre and scale."""

from collections.abc import Iterator

import numpy as np

from ....core.scan import Array
from ....native.kernels import kernel
from ..grid import Segments, components, gather, sum_by
from ..shape import moments_by
from ..squashing import magnitude, with_sign
from .distances import NOWHERE, distances
from .layer import Groups, LayerInScene, Rows, colour, window_means
from .planes import Planes, fit, window_moments
from .scene import Scene

FLAT = 0.12
"""The deviation in height of paving, and the largest step within it: less than a kerb."""
_LOW_LEVELS, _LOW_ROUNDS = (3, 4), 2


def intensity(layer: "GroundLayer") -> Iterator[Rows]:
    """The mean rank at four levels, and its contrast with the lowest paving nearby."""
    if (own := layer.voxels.intensity) is None:
        return
    means = [*layer.means(own.T[:1], (0, 2, 3, 5))]
    yield from (Rows(2 * mean, cells) for mean, cells in means)
    [((lowest,), cells)] = layer.means(own.T[:1], _LOW_LEVELS[-1:], layer.lowest[-1][1])
    yield Rows([4 * (gather(means[0][0][0], means[0][1]) - gather(lowest, cells))])


def relief(layer: "GroundLayer") -> Iterator[Rows]:
    """How rough the ground is, and how its slope departs from that of wider windows."""
    planes, cells = layer.planes, layer.columns.cells
    yield Rows([with_sign(layer.height, 0.5)])
    yield Rows([1.5 * magnitude(planes[3].roughness, 0.15)], cells[3])
    for level in (0, 2):
        wider = planes[level + 2].under(layer.columns, level)
        x, y = (planes[level].rows - wider)[:, 1:3].T.astype(np.float32)
        yield Rows([1.5 * magnitude(np.sqrt(x * x + y * y), 0.03)], cells[level])


def texture(layer: "GroundLayer") -> Iterator[Rows]:
    """Steps and bumps, averaged over windows: it tells grass from paving."""
    finest, columns = layer.planes[0], layer.columns
    bumps = 2 * magnitude(np.abs(finest.height(columns, layer.xyz)), 0.015)
    rough = 2 * magnitude(gather(finest.roughness, columns.cells[0]), 0.02)
    steps = 2 * magnitude(layer.scene.steps, 0.06)
    yield from map(Rows._make, layer.means([bumps, rough, steps], (1,)))
    # Without the kerbs, which would make paving look rough.
    yield from map(Rows._make, layer.means([bumps], (2, 3), layer.is_flat))


def elevation(layer: "GroundLayer") -> Iterator[Rows]:
    """The height above the lowest paving in two wide windows: a road lies lowest."""
    heights = []
    for level, (height, _) in zip(_LOW_LEVELS, layer.lowest, strict=True):
        # At the foot of a ramp no plane fits, and the height says nothing.
        misfit = gather(layer.planes[level].roughness, layer.columns.cells[level])
        heights.append(
            2 * with_sign(height - 0.15, 0.35) / (1 + np.square(misfit / (0.04 * 2**level)))
        )
    yield Rows(heights)
    yield from map(Rows._make, layer.means(heights, (2,)))


def clearance(layer: "GroundLayer") -> Iterator[Rows]:
    """The distance to objects, and the width of the strip between kerbs or rough ground."""
    height, steps, columns = layer.scene.raised.height, layer.scene.steps, layer.columns
    is_low = (height > -1) & (height < 5)
    rough = layer.distance_to(steps > 0.08, is_low, 2)
    kerbs = layer.distance_to(steps > 0.15, is_low, 1)
    objects = layer.distance_to(np.zeros(len(layer), bool), (height > 1.5) & (height < 8), 2)
    widths = columns.highest(rough, 3), columns.highest(kerbs, 2)
    yield Rows([2 * magnitude(kerbs, 4), *(2 * magnitude(width, 6) for width in widths)])
    yield Rows([2 * magnitude(objects, 6), 2 * magnitude(columns.highest(objects, 4) - objects, 5)])


def surroundings(layer: "GroundLayer") -> Iterator[Rows]:
    """How much of the ground round about is in sight, and what stands on it."""
    raised, cells = layer.scene.raised, layer.columns.cells
    for level in (1, 2, 3):
        yield Rows([np.sqrt(layer.counts[level] / 4**level) - 1.8], cells[level])
    tall = 2 * magnitude(np.maximum(raised.height, 0), 5)
    yield Rows(window_means(raised.columns, [tall], (3,), prior=0.3)[0], cells[3])
    near = window_means(raised.columns, [np.ones_like(tall)], (1,), raised.height < 5, prior=4)
    yield Rows(3 * near[0] - 1, cells[1])


GROUPS: Groups = {
    intensity: 5,
    colour: 15,
    relief: 4,
    texture: 5,
    elevation: 4,
    clearance: 5,
    surroundings: 5,
}


class GroundLayer(LayerInScene):
    """The ground's columns, with a plane for each of their windows."""

    groups = GROUPS
    smoothing_level = 2

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene, scene.ground)
        self.pyramid = columns = self.columns
        ones = np.ones(len(self), np.float32)
        moments = moments_by(columns.cells[0], self.xyz, ones, len(columns.grids[0]))
        windows = [columns.grids[0].around(moments)]
        for grid in columns.grids[1:5]:
            moments = sum_by(grid.of_finer, moments, len(grid))
            windows.append(grid.around(moments))
        self.counts = [moments[:, 0].astype(np.float32) for moments in windows]
        self.planes: dict[int, Planes] = {}
        wider = None
        for level in (4, 3, 2, 0):
            self.planes[level] = wider = fit(columns, level, windows[level], wider, 0.1 * 2**level)
        self.is_flat = scene.steps < FLAT
        self.lowest = [self._lowest_paving(level) for level in _LOW_LEVELS]
        self.segments = self._patches()
        self._middles = {level: columns.grids[level].middles(level) for level in (1, 2, 3, 4)}

    def distance_to(self, of_ground: Array, of_raised: Array, level: int) -> Array:
        """From each column's cell at a level to the nearest voxel that the two masks choose."""
        sources = np.full((len(self.columns.grids[level]), 2), NOWHERE, np.float32)
        for voxels, chosen in ((self.scene.raised, of_raised), (self.voxels, of_ground)):
            _mark(chosen, voxels.columns.cells[level], voxels.xyz, sources)
        found = distances(self.columns, self._middles, sources, level)
        return gather(found, self.columns.cells[level])

    def _lowest_paving(self, level: int) -> tuple[Array, Array]:
        """The height above planes that sink onto flat ground, and each column's weight in them."""
        planes = self.planes[level]
        paving = np.where(self.is_flat, np.float32(1), np.float32(0.02))
        height = planes.height(self.columns, self.xyz)
        for _ in range(_LOW_ROUNDS):
            weights = paving / (1 + np.square(np.maximum(height, 0) / FLAT))
            moments = window_moments(self.columns, level, self.xyz, weights)
            height = fit(self.columns, level, moments, planes, 2).height(self.columns, self.xyz)
        return height, weights

    def _patches(self) -> Segments:
        """Stretches of flat ground between kerbs. Rough ground is left in single columns."""
        grid, cells = self.columns.grids[0], self.columns.cells[0]
        level = np.full(len(grid), np.nan, np.float32)
        level[cells] = np.where(self.is_flat, np.float32(0), np.float32(np.nan))
        groups = gather(components(grid, level, 0.0), cells)
        # Columns without ground leave gaps in the numbers.
        used = np.cumsum(np.bincount(groups) > 0, dtype=np.uint32)
        return Segments(gather(used, groups) - np.uint32(1))


@kernel
def _mark(chosen: Array, cells: Array, xyz: Array, sources: Array) -> None:
    for i, cell in enumerate(cells):
        if chosen[i]:
            sources[cell, 0], sources[cell, 1] = xyz[i, 0], xyz[i, 1]
