"""A cloud, or a stack of scans, as a browser draws it, and what its drawn points stand for."""

import time
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..core.scan import Array, Scan
from ..corrections.chosen import ChosenPoints
from ..corrections.selection import Selection
from ..corrections.surroundings import cells_of, one_in_each
from ..errors import InputError
from ..frames.poses import WorldPose
from ..geometry.rigid import transformed
from ..mapping.ground import GroundEstimate, find_ground
from ..result import Result
from ..settings import Settings

MAX_DRAWN_POINTS = 500_000
_FINEST_CELL = 0.25  # In voxels. A cloud with too many points gets one for each cell.


class StackedScan(NamedTuple):
    """A scan of a stack."""

    result: Result
    points: Array  # Those that are stacked: valid, and not moving.
    to_stack: Array | None = None  # From its levelled frame to the first layer's.


class Shown(NamedTuple):
    """A result on the display, with the other scans that are stacked on it."""

    number: int
    result: Result
    pose: WorldPose | None
    stacked: Sequence[StackedScan] = ()

    @property
    def results(self) -> list[Result]:
        return [self.result, *(layer.result for layer in self.stacked)]

    @property
    def size(self) -> int:
        return sum(len(result.labels) for result in self.results)


class Drawing:
    """The points that are drawn. `shown` has the labels that a browser was last sent for them."""

    def __init__(self, shown: Shown, settings: Settings) -> None:
        self.number = shown.number
        self.sent_at = time.monotonic()
        self.shown = shown
        own = StackedScan(shown.result, np.flatnonzero(shown.result.segmented.cloud.scan.valid))
        self._points = [layer.points.astype(np.uint32) for layer in (own, *shown.stacked)]
        self._starts = np.cumsum([0, *map(len, self._points)])
        whole = _joined([_placed(layer) for layer in (own, *shown.stacked)])
        self.centre = centre_of(whole.xyz)
        drawn, self._drawn_for = _thinned(from_centre(whole.xyz, self.centre), settings.voxel_size)
        self.scan = whole if len(drawn) == len(whole) else whole[drawn]
        self._layer_of = self._starts.searchsorted(drawn, "right").astype(np.uint32) - 1
        self._origin = np.concatenate(self._points)[drawn]  # Each one's place in its layer's scan.
        known = shown.result.segmented.on_ground
        self._tolerance = settings.min_obstacle_height
        if known is None or shown.stacked:
            self.on_ground = self.ground.is_level
        else:
            self.on_ground = known.take(self._origin)

    @cached_property
    def ground(self) -> GroundEstimate:
        return find_ground(self.scan, self._tolerance)

    @property
    def total(self) -> int:
        """The number of points that the drawn ones stand for."""
        return int(self._starts[-1])

    def is_of(self, shown: Shown) -> bool:
        own = self.shown
        is_same_up = (
            shown.result.segmented.cloud.rotation == own.result.segmented.cloud.rotation
        ).all()
        is_same_stack = _keys_of(shown.stacked) == _keys_of(own.stacked)
        return shown.result.cloud.scan is own.result.cloud.scan and is_same_up and is_same_stack

    def gathered(self, shown: Shown, field: Callable[[Result], Array]) -> Array:
        """A value for each drawn point."""
        ends = self._layer_of.searchsorted(np.arange(1, len(self._points)))
        pairs = zip(shown.results, np.split(self._origin, ends), strict=True)
        return np.concatenate([field(result).take(points) for result, points in pairs])

    def origin_of(self, drawn_point: int) -> tuple[Result, int]:
        """The result that a drawn point is from, and its place in that."""
        self.require(drawn_point)
        return self.shown.results[self._layer_of[drawn_point]], int(self._origin[drawn_point])

    def selection(self, drawn_points: list[int]) -> Selection:
        """All points that these stand for."""
        self.require(max(drawn_points))
        is_chosen = np.zeros(len(self.scan), bool)
        is_chosen[drawn_points] = True
        masks = np.split(is_chosen.take(self._drawn_for), self._starts[1:-1])
        layers = zip(self.shown.results, self._points, masks, strict=True)
        parts = [
            ChosenPoints(result, own[mask].astype(np.intp))
            for result, own, mask in layers
            if mask.any()
        ]
        cloud = self.shown.result.segmented.cloud
        return Selection(cloud, self.scan, np.flatnonzero(is_chosen), parts)

    def require(self, drawn_point: int) -> None:
        if drawn_point >= len(self.scan):
            raise InputError(f"points: the cloud has only {len(self.scan)}")


def centre_of(xyz: Array) -> Array:
    """The sensor's origin. In map coordinates it is the cloud's middle: WebGL has only float32."""
    if not len(xyz):
        return np.zeros(3)
    low, middle, high = np.percentile(xyz[:: len(xyz) // 1024 | 1].astype(float), (2, 50, 98), 0)
    is_near = np.linalg.norm(middle) <= np.linalg.norm(high - low) / 2
    return np.zeros(3) if is_near else middle


def from_centre(xyz: Array, centre: Array) -> Array:
    """The places as a browser gets them."""
    return (xyz - centre if centre.any() else xyz).astype(np.float32, copy=False)


def _keys_of(layers: Sequence[StackedScan]) -> list[tuple[str, int]]:
    return [(layer.result.cloud.scan.key, len(layer.points)) for layer in layers]


def _placed(layer: StackedScan) -> Scan:
    scan = layer.result.segmented.cloud.scan
    if len(layer.points) < len(scan):
        scan = scan[layer.points]
    xyz = scan.xyz if layer.to_stack is None else transformed(layer.to_stack, scan.xyz)
    return Scan(xyz, scan.intensity, scan.rgb)


def _joined(scans: list[Scan]) -> Scan:
    """One scan, with the channels that all have."""

    def joined(arrays: list[Any]) -> Any:
        return None if any(array is None for array in arrays) else np.concatenate(arrays)

    if len(scans) == 1:
        return scans[0]
    columns = ([getattr(scan, name) for scan in scans] for name in ("xyz", "intensity", "rgb"))
    return Scan(*map(joined, columns))


def _thinned(xyz: Array, voxel_size: float) -> tuple[Array, Array]:
    """The points to draw, rising, and for each of all points the drawn one that stands for it."""
    drawn = np.arange(len(xyz))
    drawn_for = np.arange(len(xyz), dtype=np.uint32)
    size = _FINEST_CELL * voxel_size
    while len(drawn) > MAX_DRAWN_POINTS:
        cells = cells_of(xyz.take(drawn, axis=0), size)
        drawn = drawn[one_in_each(cells)]
        drawn_for = cells.of_finer.take(drawn_for)
        size *= max((len(drawn) / MAX_DRAWN_POINTS) ** 0.5, 1.2)
    order = drawn.argsort(kind="stable")
    return drawn[order], order.argsort().astype(np.uint32).take(drawn_for)
