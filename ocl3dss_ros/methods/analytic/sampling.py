"""Drawing the samples of a labelled scan or a click, from it and from two variants of it."""

from collections.abc import Iterator
from typing import NamedTuple
from zlib import crc32

import numpy as np

from ...core.scan import OTHER, Array, Labels, Scan
from ...core.seeds import keyed_rng
from ...features.extractor import Region, Tile, TiledExtractor, channels_of
from .augmentation import rougher, sparser
from .camera_background import probably_in_view, unlike
from .linear_algebra import in_parallel
from .samples import Lesson, Samples

FROM_SCANS, FROM_A_CLICK, FROM_A_BOX = (4096, 1024), (64, 32), (256, 128)
"""How many samples are drawn of a class, and of its background."""
_VARIANTS = {None: 1.0, sparser: 0.3, rougher: 0.4}
"""The scan itself and its variants, with their odds."""
_GOLDEN = (5**0.5 - 1) / 2


class _View(NamedTuple):
    """A scan or a variant, described."""

    region: Region
    sources: Array | slice
    values: Array  # A row a voxel.


class Sampler:
    """Its draws are keyed by the points and their labels, never by a class's id or by time."""

    def __init__(self, extractor: TiledExtractor, voxel_size: float, seed: int, threads: int):
        self._extractor, self._voxel_size = extractor, voxel_size
        self._seed, self._threads = seed, threads
        self._width = max(extractor.rows(is_ground).size for is_ground in (False, True))

    def of_scan(
        self, scan: Scan, labels: Labels, *, by_camera: bool = False
    ) -> Iterator[tuple[int, Lesson]]:
        """A lesson for each class that has a label. Each tile of a large cloud gives its own."""
        channels = channels_of(scan)
        for tile in self._extractor.tiles(scan, channels):
            own = labels[tile.points][: tile.own]
            if not (own < OTHER).any():
                continue
            views, key = self._views(tile, channels)
            region = views[0].region
            # The margin's labels are another tile's, so it is no background either.
            sizes = np.bincount(region.of_point[: tile.own], minlength=len(region.on_ground))
            if by_camera:
                in_view = probably_in_view(scan.xyz, labels < OTHER)[tile.points][: tile.own]
                seen, labelled = (_voxels_with(region, mask) for mask in (in_view, own < OTHER))
            for class_id in np.flatnonzero(np.bincount(own[own < OTHER])).tolist():
                points = np.flatnonzero(own == class_id)
                counts = np.bincount(region.of_point[points], minlength=len(region.on_ground))
                rng = keyed_rng(self._seed, "scan", key, crc32(points.astype("<i8").data))
                rest = counts == 0
                if by_camera:
                    rest &= labelled | unlike(views[0].values, region.on_ground, ~rest, seen)
                # Between points, which are scored, and voxels, which vary more.
                odds = np.sqrt(counts)
                yield class_id, _lesson(views, odds, rest, sizes, channels, FROM_SCANS, rng)

    def of_click(self, scan: Scan, point: int) -> Lesson:
        """The lesson of the surface or the object that the point is on."""
        channels = channels_of(scan)
        tile, place = self._extractor.around(scan, channels, point)
        views, key = self._views(tile, channels, place)
        rng = keyed_rng(self._seed, "click", key, place)
        odds, sizes = views[0].region.spread(place), np.bincount(views[0].region.of_point)
        return _lesson(views, odds, odds == 0, sizes, channels, FROM_A_CLICK, rng)

    def of_box(self, scan: Scan, labels: Labels) -> Lesson:
        """The lesson of exactly the labelled points, which are of one class."""
        return Lesson.lowest([lesson for _, lesson in self.of_scan(scan, labels)], FROM_A_BOX)

    def _views(self, tile: Tile, channels: int, *position: int) -> tuple[list[_View], int]:
        """The views of a tile, and a checksum of its points."""
        scan, key = tile.scan(), 0
        for array in (scan.xyz, scan.intensity, scan.rgb):
            key = key if array is None else crc32(np.ascontiguousarray(array).data, key)

        def view(number: int) -> _View:
            if (vary := [*_VARIANTS][number]) is None:
                return self._described(tile.features(), slice(None))
            rng = keyed_rng(self._seed, "variant", key, number, *position)
            varied, sources = vary(scan, self._voxel_size, rng)
            return self._described(self._extractor(varied, channels), sources)

        # The last takes longest, so it starts first.
        return in_parallel(view, range(len(_VARIANTS))[::-1], self._threads)[::-1], key

    def _described(self, region: Region, sources: Array | slice) -> _View:
        values = np.zeros((self._width, len(region.on_ground)), np.int8)
        for is_ground in np.unique(region.on_ground).tolist():
            layer = region.layer(is_ground)
            values[: len(layer.values), layer.members[0] : layer.members[-1] + 1] = layer.values
        return _View(region, sources, values.T)


def _voxels_with(region: Region, of_first_points: Array) -> Array:
    """The voxels that hold any of the points that a mask chooses."""
    chosen = region.of_point[np.flatnonzero(of_first_points)]
    return np.bincount(chosen, minlength=len(region.on_ground)) > 0


def _lesson(
    views: list[_View],
    odds: Array,
    is_background: Array,
    sizes: Array,
    channels: int,
    counts: tuple[int, int],
    rng: np.random.Generator,
) -> Lesson:
    """`odds`, `is_background` and `sizes` are those of the first view's voxels."""
    of_point = views[0].region.of_point.astype(np.intp)
    drawn = []
    for chances, count in zip((odds, is_background * np.sqrt(sizes)), counts, strict=True):
        # A voxel's odds go with its points into the variants, so a single label is seldom lost.
        of_points = (chances / np.maximum(sizes, 1)).take(of_point)
        in_views = [np.bincount(view.region.of_point, of_points[view.sources]) for view in views]
        drawn.append(_draw(views, in_views, channels, count, rng))
    return Lesson(*drawn)


def _draw(
    views: list[_View], odds: list[Array], channels: int, count: int, rng: np.random.Generator
) -> Samples:
    """Draw with replacement. By steps of the golden ratio, any first few are evenly spread."""
    shares = zip(odds, _VARIANTS.values(), strict=True)
    ends = np.concatenate([share * each / (each.sum() or 1) for each, share in shares]).cumsum()
    steps = np.arange(count if ends[-1] else 0)
    picked = ends.searchsorted((rng.random() + _GOLDEN * steps) % 1 * ends[-1], "right")
    values = np.empty((len(steps), views[0].values.shape[1]), np.int8)
    on_ground = np.empty(len(steps), bool)
    for view in views:
        here = np.flatnonzero((picked >= 0) & (picked < len(view.values)))
        values[here], on_ground[here] = (
            view.values[picked[here]],
            view.region.on_ground[picked[here]],
        )
        picked -= len(view.values)
    ranks = steps + rng.random(len(steps))
    return Samples(ranks, on_ground, np.full(len(steps), channels, np.uint8), values)
