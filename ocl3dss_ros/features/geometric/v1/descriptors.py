"""Fixed descriptors of each voxel's surroundings, each from about -1 to 1.

The constants only centre and scale. Lengths are in voxels, and level l has cells of 2^l voxels.
"""

from collections.abc import Callable, Iterator

import numpy as np

from ....core.scan import Array
from ....geometry.reductions import gather, highest_by, sum_by
from ...extractor import FeatureRows
from ..shape import deviation, footprints, planes, shapes, squash, squash_signed
from .layers import Layer

Rows = Iterator[Array]
_SECTORS = 180  # Of the polar grid in which `rays` walks outwards.
_RINGS = 128  # Each is two voxels wide.


def _spread(cells: Array, *rows: Array) -> Rows:
    """Give each voxel its cell's values."""
    return (gather(row.astype(np.float32, copy=False), cells) for row in rows)


def shape(layer: Layer) -> Rows:
    """The covariance and the fill of the windows."""
    for level in range(2 if layer.is_ground else 5):
        size = 2**level
        cells = layer.pyramid.cells[level]
        window = shapes(layer.window_moments[level]) if level else layer.local_shapes
        rows = (
            4 * window.long / size - 3.5,
            3 * window.wide / size - 1.5,
            squash(window.thick, 0.08 * size),
            squash(window.tall, 0.25 * size),
            2 * window.normal_z - 1,
            2 * window.axis_z - 1,
            0.8 * np.log((window.weight + 0.1) / (9 * 3.2**level)) + 0.3,
        )
        yield from _spread(cells, *rows) if level else rows
        yield squash_signed(layer.z - (gather(window.z, cells) if level else window.z), 0.3 * size)


def texture(layer: Layer) -> Rows:
    """Fine shape, averaged over wider windows: it tells grass from paving, leaves from walls."""
    local = layer.local_shapes
    fine = [squash(local.thick, 0.08), 2 * local.normal_z - 1, squash(local.tall, 0.25)]
    levels = (1, 2, 3)
    means = layer.means(1.5 * np.stack([*fine, 2 * local.wide - 1], axis=1), levels)
    for level, mean in zip(levels, means, strict=True):
        yield from _spread(layer.pyramid.cells[level], *mean)

    # The scatter inside voxels, from those that have enough points to show it.
    own = shapes(layer.moments)
    spare = np.minimum(layer.counts - 1, 6)
    some = layer.counts > 2
    many = layer.counts > 4
    rows = [spare, spare * own.tall, some, some * own.wide, many, many * own.thick]
    yield from (squash(own.tall, 0.05), np.log(layer.counts) / 1.5 - 1)
    for level, mean in enumerate(layer.means(np.stack(rows, axis=1), (0, 1, 2))):
        tall, wide, thick = mean[1::2] / (mean[::2] + 0.01)
        scatter = 2 * squash(tall, 0.03), 2 * squash(wide, 0.06), 2 * squash(thick, 0.025)
        yield from _spread(layer.pyramid.cells[level], mean[0] / 2 - 1.5, *scatter)


def height(layer: Layer) -> Rows:
    """The height above the fine and the wide ground planes."""
    yield squash_signed(layer.height, 0.5)
    yield squash_signed(layer.voxels.wide_height.take(layer.members), 2)
    if not layer.is_ground:
        yield squash(layer.height, 4)
        yield np.clip(layer.height / 6 - 1, -1.3, 1.5)


def relief(layer: Layer) -> Rows:
    """The ground's planes, and how a voxel lies to them and to the flat ground nearby."""
    x, y = layer.xyz[:2]
    for level in range(1, 6):
        cells = layer.pyramid.cells[level]
        fit = planes(layer.window_moments[level], 0.1 * 2**level)
        above = fit.height(cells, layer.xyz)
        slope = np.sqrt(fit.slope_x**2 + fit.slope_y**2)
        yield 1.5 * squash_signed(above, 0.06 * 1.6**level)
        yield from _spread(cells, squash(fit.roughness, 0.04 * 1.6**level))
        yield from _spread(cells, squash(slope, 0.05))
        aside = (x - gather(fit.x, cells)) ** 2 + (y - gather(fit.y, cells)) ** 2
        yield squash(np.sqrt(aside, dtype=np.float32), 0.4 * 2**level)
        if level >= 3:
            for signed in (above, -above):
                peak = layer.pyramid.highest(np.where(layer.is_flat, signed, -5), level - 2)
                yield 3 * squash_signed(peak - signed, 0.3) - 1


def columns(layer: Layer) -> Rows:
    """What lies above and below: the shares of four bands of height, and the top and bottom."""
    voxels = layer.voxels
    pyramid = voxels.columns
    band = ~voxels.on_ground * (1 + (voxels.height >= 5) + (voxels.height >= 10))
    levels = (2,) if layer.is_ground else (0, 1, 3)
    counts = pyramid.sums(np.eye(4, dtype=np.float32).take(band, axis=0), levels)
    for level, count in zip(levels, counts, strict=True):
        bands = count.T.copy()
        yield from _spread(layer.columns.cells[level], *2.5 * np.sqrt(bands / bands.sum(0)) - 1)
    if layer.is_ground:
        return
    cells = layer.columns.cells[0]
    top = highest_by(cells, layer.height, len(pyramid.grids[0])).take(cells)
    depth = highest_by(pyramid.cells[0], -voxels.height, len(pyramid.grids[0])).take(cells)
    yield squash(top, 8)
    yield squash(top - layer.height, 2)
    yield squash(layer.height + depth, 2)
    yield squash(np.bincount(cells).astype(np.float32).take(cells) - 1, 3)
    for level in range(4):
        yield np.minimum(layer.columns.highest(layer.height, level) / 7 - 1, 1.5)
        yield squash(layer.height + layer.columns.highest(-layer.height, level), 1 + level / 2)


def segments(layer: Layer) -> Rows:
    """The size and texture of the patch, or of the slice and the object, that a voxel is in."""
    local = layer.local_shapes
    scale = 5 if layer.is_ground else 1
    fine = 1.5 * np.stack([squash(local.thick, 0.08), 2 * local.normal_z - 1], axis=1)
    divisions = [layer.segments] if layer.is_ground else [layer.segments, layer.objects()]
    for parts in divisions:
        long, wide = footprints(sum_by(parts.of_voxel, layer.moments, len(parts)))
        extent = 1.5 * squash(long, 3 * scale), 1.5 * squash(wide, scale)
        count = np.minimum(np.log(parts.sizes) / 3 - 1.3, 2)
        yield from _spread(parts.of_voxel, count, *extent, *parts.means(fine).T)
    if not layer.is_ground:
        objects = divisions[1]
        top = highest_by(objects.of_voxel, layer.height, len(objects))
        bottom = -highest_by(objects.of_voxel, -layer.height, len(objects))
        yield from _spread(objects.of_voxel, np.minimum(top / 7 - 1.3, 1.5), squash(bottom, 3))


def rays(layer: Layer) -> Rows:
    """The steps and the rise on the way out from the scan's middle, and the ground beyond."""
    x, y = layer.xyz[:2].astype(np.float32)
    sector = ((np.arctan2(y, x) / np.pi + 1) * (_SECTORS / 2)).astype(np.intp) % _SECTORS
    cells = np.minimum(np.hypot(x, y) / 2, _RINGS - 1).astype(np.intp) * _SECTORS + sector
    steps = np.maximum(layer.local_shapes.tall - 0.08, 0)
    rows = np.stack([np.ones_like(steps), steps, layer.z], axis=1)
    sums = sum_by(cells.astype(np.uint32), rows, _RINGS * _SECTORS)
    count, step, z = sums.T.reshape(3, _RINGS, _SECTORS).copy()
    step /= np.maximum(count, 1)
    passed = count.cumsum(axis=0)
    yield 2 * squash(step.cumsum(axis=0).take(cells), 0.4)
    yield 2 * squash(np.maximum.accumulate(step).take(cells), 0.1)
    yield 1.5 * squash_signed(layer.z - z.cumsum(axis=0).take(cells) / passed.take(cells), 0.5)
    yield 2 * squash((passed[-1] - passed + count).take(cells), 20)


def intensity(layer: Layer) -> Rows:
    """The rank of intensity: its means, deviations and contrasts at four levels."""
    if layer.voxels.intensity is None:
        return
    own = layer.voxels.intensity.take(layer.members, axis=0)
    spare = np.minimum(layer.counts - 1, 6)
    rows = np.stack([*own.T, spare, spare * deviation(*own.T)], axis=1)
    yield 2 * own[:, 0]
    yield 2 * layer.segments.means(own)[:, 0].take(layer.segments.of_voxel)
    brightness = []
    for level, (mean, square, weight, grain) in enumerate(layer.means(rows, (0, 1, 2, 3))):
        cells = layer.pyramid.cells[level]
        brightness.append(gather(2 * mean, cells))
        yield from _spread(cells, 2 * squash(deviation(mean, square), 0.25))
        if level < 3:
            yield from _spread(cells, 2 * squash(grain / (weight + 0.01), 0.15))
    yield from brightness
    yield from (2 * (brightness[0] - wider) for wider in brightness[2:])


def colour(layer: Layer) -> Rows:
    """Brightness, contrast and two hues, of the voxel, its segment and its windows."""
    if layer.voxels.colour is None:
        return
    own = layer.voxels.colour.take(layer.members, axis=0)
    yield from 2 * own.T[[0, 2, 3]]
    yield from _spread(layer.segments.of_voxel, *2 * layer.segments.means(own).T[[0, 2, 3]])
    levels = (0, 2, 3)
    for level, (mean, square, *hues) in zip(levels, layer.means(own, levels), strict=True):
        contrast = squash(deviation(mean, square), 0.1)
        yield from _spread(layer.pyramid.cells[level], *2 * np.stack([mean, contrast, *hues]))


GROUPS: dict[Callable[[Layer], Rows], tuple[int, int]] = {
    intensity: (15, 15),
    colour: (18, 18),
    shape: (40, 16),
    texture: (26, 26),
    height: (4, 2),
    relief: (0, 26),
    columns: (24, 4),
    segments: (12, 5),
    rays: (0, 4),
}
"""How many rows each gives the raised layer and the ground, in their order."""


def rows_of(is_ground: bool) -> FeatureRows:
    """Where the channels lie among a layer's descriptors."""
    return FeatureRows.of_groups(sizes[is_ground] for sizes in GROUPS.values())


def describe(layer: Layer) -> Array:
    """A layer's descriptors: a row for each, and a column for each voxel."""
    values = np.zeros((rows_of(layer.is_ground).size, len(layer)), np.float32)
    first = 0
    for group, sizes in GROUPS.items():
        if len(layer) and sizes[layer.is_ground]:
            for number, row in enumerate(group(layer), first):
                values[number] = row
        first += sizes[layer.is_ground]
    return values
