"""The descriptors of what stands on the ground. The constants only centre and scale."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from ....core.scan import Array
from ....geometry.grid import CellGrid, Pyramid, Segments, components
from ....geometry.reductions import gather, highest_by, sum_by
from ..shape import deviation, footprints, shapes, squash
from .layer import Groups, Levels, Rows, SceneLayer, colour, window_means
from .scene import LayeredScan


def intensity(layer: "RaisedLayer") -> Iterator[Rows]:
    """The mean rank, its deviation, the darkest and brightest shares, and the ground's rank."""
    own = layer.voxels.intensity
    ground = layer.scene.ground
    if own is None or ground.intensity is None:
        return
    for level, (means, cells) in enumerate(layer.means(own.T, (0, 1, 2, 3))):
        mean, square, darkest, brightest = means
        rows = [2 * mean] if level else []
        rows += [2 * squash(deviation(mean, square), 0.25)] if level != 1 else []
        rows += [3 * np.sqrt(darkest) - 1] if level < 3 else []
        rows += [3 * np.sqrt(brightest) - 0.5] if level in (1, 2) else []
        yield Rows(rows, cells)
    yield Rows(2 * layer.segments.means(own).T[:1], layer.segments.of_voxel)
    for mean, cells in layer.of_ground([ground.intensity[:, 0]], (2, 3)):
        yield Rows(2 * mean, cells)


def shape(layer: "RaisedLayer") -> Iterator[Rows]:
    """The extent and the orientation of each window's points."""
    for level, window in enumerate(layer.shapes):
        size = 2**level
        rows = [3 * window.wide / size - 1.5, squash(window.thick, 0.08 * size)]
        rows += [2 * window.normal_z - 1, 2 * window.axis_z - 1]
        if level < 3:
            rows += [4 * window.long / size - 3.5, squash(window.tall, 0.25 * size)]
        yield Rows(rows, layer.pyramid.cells[level])


def texture(layer: "RaisedLayer") -> Iterator[Rows]:
    """The finest shape, averaged over wider windows: it tells leaves from walls."""
    local = layer.shapes[0]
    normal = 3 * local.normal_z - 1.5
    # A single beam leaves a line of points, which says nothing about a surface.
    shows_surface = np.clip(local.weight - 3, 0, 4) * (local.wide > 0.3)
    rows = [1.5 * squash(local.thick, 0.15), normal, np.where(local.thick < 0.12, 1, -1)]
    yield from layer.means(rows, (1, 3), shows_surface)
    yield from layer.means([normal, 3 * local.wide - 1.5], (3,))
    yield Rows(window_means(layer.columns, [normal], (1,))[0], layer.columns.cells[1])
    crown = window_means(layer.columns, [layer.thickness], (1,), layer.height > 9, prior=0.3)
    yield Rows(crown[0], layer.columns.cells[1])
    inside = shapes(layer.scene.moments)  # Of the points within each voxel, where they span any.
    for (wide, thick), cells in layer.means([inside.wide, inside.thick], (1,), inside.wide > 0.01):
        yield Rows([2 * squash(wide, 0.06), 2 * squash(thick, 0.025)], cells)


def skyline(layer: "RaisedLayer") -> Iterator[Rows]:
    """The top and the bottom of what stands round a voxel, and how even that top is."""
    columns = layer.columns
    height = layer.height
    cells = columns.cells[0]
    top = gather(highest_by(cells, height, len(columns.grids[0])), cells)
    near = columns.highest(height, 0)
    tops = near, columns.highest(height, 3), columns.highest(height, 5)
    yield Rows([squash(top - height, 2), *(np.minimum(top / 7 - 1, 1.5) for top in tops)])
    # Indoors, most things are taller than where those end.
    yield Rows([np.log1p(np.maximum(top, 0)) - 2.5 for top in tops[:2]])
    above = np.maximum(height, 0)  # Reflections lie under everything.
    yield Rows([squash(above + columns.highest(-above, 1), 1.5)])
    for level, (mean, square) in enumerate(window_means(columns, [near, near**2], (2, 3)), 2):
        rows = np.minimum(mean / 6 - 1.3, 1.5), 1.5 * squash(deviation(mean, square), 1.5)
        yield Rows(rows, columns.cells[level])


def surroundings(layer: "RaisedLayer") -> Iterator[Rows]:
    """The shares of the ground and of three bands of height, and what that ground is like."""
    scene = layer.scene
    band = np.zeros(len(scene.on_ground), np.intp)
    band[: len(layer)] = 1 + (layer.height >= 5) + (layer.height >= 10)
    *near, wide = scene.columns.sums(np.eye(4, dtype=np.float32).take(band, axis=0), (1, 2, 5))
    for level, counts in enumerate(near, start=1):
        bands = counts.T.copy()
        yield Rows(2.5 * np.sqrt(bands / bands.sum(axis=0)) - 1, layer.columns.cells[level])
    yield Rows([3 * np.sqrt(wide[:, 0] / (9 * 4**5)) - 1.3], layer.columns.cells[5])
    yield from layer.of_ground([2 * squash(scene.steps, 0.06)], (2, 3))


def slices(layer: "RaisedLayer") -> Iterator[Rows]:
    """The footprint and the texture of the segment that a voxel is in."""
    parts = layer.segments
    long, wide = footprints(sum_by(parts.of_voxel, layer.scene.moments, len(parts)))
    texture = parts.means(layer.thickness[:, None])[:, 0]
    yield Rows([1.5 * squash(long, 3), 1.5 * squash(wide, 1), texture], parts.of_voxel)


class RaisedLayer(SceneLayer):
    """The voxels that stand on the ground, with windows of cubes."""

    groups: ClassVar[Groups] = {
        intensity: 14,
        colour: 15,
        shape: 22,
        texture: 12,
        skyline: 11,
        surroundings: 11,
        slices: 3,
    }
    smoothing_level = 1

    def __init__(self, scene: LayeredScan) -> None:
        super().__init__(scene, scene.raised)
        self.pyramid = Pyramid.over(CellGrid(scene.keys), 4)
        self.shapes = [shapes(sums) for sums in self.pyramid.sums(scene.moments, (0, 1, 2, 3))]
        self.thickness = 1.5 * squash(self.shapes[0].thick, 0.08)
        # What hangs together within two cells of height, which parts a trunk from its crown.
        grid = self.pyramid.grids[1]
        slice_of_cell = components(grid, grid.z.astype(np.float32), 0.0)
        self.segments = Segments(gather(slice_of_cell, self.pyramid.cells[1]))

    def of_ground(self, rows: list[Array], levels: Levels) -> Iterator[Rows]:
        """As `means`, but of the ground's voxels in the windows of columns."""
        means = window_means(self.scene.ground.columns, rows, levels, prior=0.3)
        return map(Rows, means, (self.columns.cells[level] for level in levels))
