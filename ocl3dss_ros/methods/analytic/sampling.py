"""Drawing the samples of a labelled scan or a click, from it and from two variants of it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple
from zlib import crc32

import numpy as np

from ...core.scan import OTHER, Array, Labels, Scan, class_ids_in
from ...core.seeds import keyed_rng
from ...features.extractor import Region, Tile, TiledExtractor, channels_of
from ...features.surface import columns_of, heights_of
from ..method import CAMERA, DRIVE, LABELS, Example
from .augmentation import rougher, sparser
from .linear_algebra import in_parallel
from .samples import CLICK_SAMPLES, MAX_SAMPLES, ClassSamples, Samples

_BOX_SAMPLES = (256, 128)  # Positives, and background.
_VARIANTS = {None: 1.0, sparser: 0.3, rougher: 0.4}  # The scan itself and its variants, by odds.
_GOLDEN_STEP = (5**0.5 - 1) / 2
_MAX_HEIGHT = 1000  # In metres, so that float16 holds it.

_LEAST_HALF_VIEW = 0.5  # Half the width of a camera's view, in radians, if its labels span less.
_MAX_COMPARED = 256  # Of a class's voxels in a layer.
_UNLIKE_IN_VIEW = 0.05  # A squared distance of descriptors. That of two random voxels is 1.
_UNLIKE_OUT_OF_VIEW = 0.6
_STRAY_SHARE = 0.1  # A smaller share of a class's voxels does not make a layer the class's own.


class _View(NamedTuple):
    """A scan or a variant, with its descriptors."""

    region: Region
    origins: Array | slice  # The point of the scan that each of its points came from.
    values: Array  # A row a voxel.
    heights: Array  # Of each voxel's points above the ground, as they were in the scan.
    channels: int


class Sampler:
    """Draws samples, keyed by the points and their labels, never by a class's id or by time."""

    def __init__(self, extractor: TiledExtractor, voxel_size: float, seed: int, threads: int):
        self._extractor = extractor
        self._voxel_size = voxel_size
        self._seed = seed
        self._threads = threads
        self._width = max(extractor.rows(is_ground).size for is_ground in (False, True))

    def of_scan(
        self, scan: Scan, labels: Labels, source: str = LABELS
    ) -> Iterator[tuple[int, ClassSamples]]:
        """The samples of each class that has a label. Each tile of a large cloud gives its own."""
        channels = channels_of(scan)
        for tile in self._extractor.tiles(scan, channels):
            own = labels[tile.points][: tile.own]
            if not (own < OTHER).any():
                continue
            views, key = self._views(tile, channels)
            region = views[0].region
            # The margin's labels are another tile's, so it is no background either.
            sizes = _voxel_counts(region, slice(tile.own))
            if source == CAMERA:
                in_view = _probably_in_view(scan.xyz, labels < OTHER)[tile.points][: tile.own]
                is_seen = _voxel_counts(region, np.flatnonzero(in_view)) > 0
                is_labelled = _voxel_counts(region, np.flatnonzero(own < OTHER)) > 0
            for class_id in class_ids_in(own):
                points = np.flatnonzero(own == class_id)
                counts = _voxel_counts(region, points)
                rng = keyed_rng(self._seed, "scan", key, crc32(points.astype("<i8").data))
                is_background = counts == 0
                if source == CAMERA:
                    # A camera leaves most of a class unlabelled: all that is behind it, and what it
                    # was unsure of. As background, that would make most of the class unknown.
                    is_background &= is_labelled | _unlike(views[0], counts > 0, is_seen)
                elif source == DRIVE:
                    # So does a path: all of the road beside it is as if out of view.
                    is_background &= _unlike(views[0], counts > 0, np.zeros(len(counts), bool))
                odds = np.sqrt(counts)  # Between points, which are scored, and voxels, which vary.
                yield class_id, _draw_class(views, odds, is_background, sizes, MAX_SAMPLES, rng)

    def of_click(self, scan: Scan, point: int) -> ClassSamples:
        """The samples of the surface or the object that the point is on."""
        channels = channels_of(scan)
        tile, point_in_tile = self._extractor.around(scan, channels, point)
        views, key = self._views(tile, channels, point_in_tile)
        rng = keyed_rng(self._seed, "click", key, point_in_tile)
        odds = views[0].region.spread(point_in_tile)
        sizes = np.bincount(views[0].region.of_point)
        return _draw_class(views, odds, odds == 0, sizes, CLICK_SAMPLES, rng)

    def of_selection(self, views: Sequence[Example]) -> ClassSamples:
        """The samples of exactly the labelled points, which are of one class."""
        parts = [each for view in views for _, each in self.of_scan(view.scan, view.labels)]
        return ClassSamples.lowest(parts, _BOX_SAMPLES)

    def _views(self, tile: Tile, channels: int, *position: int) -> tuple[list[_View], int]:
        """The views of a tile, and a checksum of its points."""
        scan = tile.scan()
        key = 0
        for array in (scan.xyz, scan.intensity, scan.rgb):
            if array is not None:
                key = crc32(np.ascontiguousarray(array).data, key)

        heights = heights_of(columns_of(scan.xyz)).above_ground

        def view(number: int) -> _View:
            augment = [*_VARIANTS][number]
            if augment is None:
                return self._described(tile.features(), slice(None), heights, channels)
            rng = keyed_rng(self._seed, "variant", key, number, *position)
            variant, origins = augment(scan, self._voxel_size, rng)
            # So that a class is also found where the network has to go without intensity.
            extractor = self._extractor
            if augment is sparser:
                extractor = extractor.without_intensity()
            return self._described(extractor(variant, channels), origins, heights, channels)

        # The last takes longest, so it starts first.
        return in_parallel(view, range(len(_VARIANTS))[::-1], self._threads)[::-1], key

    def _described(
        self, region: Region, origins: Array | slice, heights: Array, channels: int
    ) -> _View:
        values = np.zeros((self._width, len(region.on_ground)), np.int8)
        for is_ground in np.unique(region.on_ground).tolist():
            layer = region.layer(is_ground)
            values[: len(layer.values), layer.members[0] : layer.members[-1] + 1] = layer.values
        means = np.bincount(region.of_point, heights[origins]) / np.bincount(region.of_point)
        return _View(region, origins, values.T, means.clip(0, _MAX_HEIGHT), channels)


def _voxel_counts(region: Region, points: Array | slice) -> Array:
    """The number of those points in each voxel."""
    return np.bincount(region.of_point[points], minlength=len(region.on_ground))


def _draw_class(
    views: list[_View],
    odds: Array,
    is_background: Array,
    sizes: Array,
    counts: tuple[int, int],
    rng: np.random.Generator,
) -> ClassSamples:
    """Draw positives and background. The three arrays are of the first view's voxels."""
    of_point = views[0].region.of_point.astype(np.intp)
    # A voxel's odds go with its points into the variants, so a single label is seldom lost.
    positive_odds = (odds / np.maximum(sizes, 1)).take(of_point)
    background_odds = (is_background * np.sqrt(sizes) / np.maximum(sizes, 1)).take(of_point)
    positives = _draw(views, positive_odds, counts[0], rng)
    return ClassSamples(positives, _draw(views, background_odds, counts[1], rng))


def _draw(views: list[_View], point_odds: Array, count: int, rng: np.random.Generator) -> Samples:
    """Draw with replacement. By steps of the golden ratio, any first few are evenly spread."""
    odds = [np.bincount(view.region.of_point, point_odds[view.origins]) for view in views]
    shares = zip(odds, _VARIANTS.values(), strict=True)
    ends = np.concatenate([share * each / (each.sum() or 1) for each, share in shares]).cumsum()
    steps = np.arange(count if ends[-1] else 0)
    picked = ends.searchsorted((rng.random() + _GOLDEN_STEP * steps) % 1 * ends[-1], "right")
    values = np.empty((len(steps), views[0].values.shape[1]), np.int8)
    on_ground = np.empty(len(steps), bool)
    heights = np.empty(len(steps), np.float16)
    for view in views:
        here = np.flatnonzero((picked >= 0) & (picked < len(view.values)))
        values[here] = view.values[picked[here]]
        on_ground[here] = view.region.on_ground[picked[here]]
        heights[here] = view.heights[picked[here]]
        picked -= len(view.values)
    ranks = steps + rng.random(len(steps))
    channels = np.full(len(steps), views[0].channels, np.uint8)
    # A large wall teaches more than a small one, but not in proportion.
    amounts = np.full(len(steps), np.sqrt(point_odds.sum()), np.float16)
    return Samples(ranks, on_ground, channels, heights, amounts, values)


def _probably_in_view(xyz: Array, is_labelled: Array) -> Array:
    """The points in the sector of the labels, round the cloud's middle, where lidars mostly are."""
    xy = xyz[:, :2] - np.median(xyz[:, :2], axis=0)
    positions = xy[:, 0] + 1j * xy[:, 1]
    ahead = np.exp(1j * np.angle(positions[is_labelled])).mean()
    angles = np.angle(positions * ahead.conjugate())
    ranges = np.abs(positions)
    left = angles[is_labelled].max(initial=_LEAST_HALF_VIEW)
    right = angles[is_labelled].min(initial=-_LEAST_HALF_VIEW)
    return (angles <= left) & (angles >= right) & (ranges >= ranges[is_labelled].min())


def _unlike(view: _View, is_positive: Array, in_view: Array) -> Array:
    """The voxels that differ enough from a class's nearest. Out of view, they must differ more."""
    distances = np.full(len(view.values), np.inf)
    for is_ground in (False, True):
        layer = np.flatnonzero(view.region.on_ground == is_ground)
        positives = np.flatnonzero(is_positive[layer])
        if len(positives) <= _STRAY_SHARE * is_positive.sum():
            continue
        positives = positives[:: len(positives) // _MAX_COMPARED + 1]
        rows = view.values[layer].astype(np.float32)
        rows -= rows.mean(axis=0)
        squares = np.square(rows).sum(axis=1)
        nearest = squares + (squares[positives] - 2 * rows @ rows[positives].T).min(axis=1)
        distances[layer] = nearest / max(2 * squares.mean(), 1)
    return distances > np.where(in_view, _UNLIKE_IN_VIEW, _UNLIKE_OUT_OF_VIEW)
