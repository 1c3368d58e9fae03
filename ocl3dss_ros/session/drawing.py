"""Clouds as a browser draws them: thinned, and near the origin. A click names a drawn point."""

from collections import deque
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from ..core.scan import Array
from ..core.seeds import keyed_rng
from ..errors import InputError
from ..frames.poses import WorldPose
from ..mapping.ground import find_ground
from ..pipeline import Result
from .clicks import ClickedCloud, fingerprint

MAX_DRAWN_POINTS = 500_000
_MAX_KEPT_CLOUDS = 12
_MAX_KEPT_POINTS = 3_000_000

Content = tuple[dict[str, Any], dict[str, Array]]  # JSON, and arrays.


class Shown(NamedTuple):
    """A result on the display."""

    number: int
    result: Result
    pose: WorldPose | None
    step: Any = None  # As a ClickedCloud has it.


class Drawing:
    """The points of a cloud that are drawn."""

    def __init__(self, shown: Shown, ground_tolerance: float) -> None:
        result = shown.result
        self.number = shown.number
        self.clicked = ClickedCloud(result.cloud, result.preprocessed, shown.pose, shown.step)
        self._points = _thinned(np.flatnonzero(result.preprocessed.scan.valid))
        scan = result.preprocessed.scan[self._points]
        self.centre = _centre(scan.xyz)
        on_ground = find_ground(scan, ground_tolerance).is_on.view(np.uint8)
        self._arrays = {"xyz": _from_centre(scan.xyz, self.centre), "on_ground": on_ground}
        if scan.intensity is not None:
            self._arrays["intensity"] = _stretched(scan.intensity)
        if scan.rgb is not None:
            self._arrays["rgb"] = scan.rgb

    def is_of(self, result: Result) -> bool:
        is_same_up = (result.preprocessed.rotation == self.clicked.preprocessed.rotation).all()
        return result.cloud.scan is self.clicked.cloud.scan and is_same_up

    def select(self, drawn_points: list[int]) -> tuple[ClickedCloud, Array]:
        """The cloud, and the places in it of some drawn points."""
        if max(drawn_points) >= len(self._points):
            raise InputError(f"points: the cloud has only {len(self._points)}")
        return self.clicked, self._points[np.unique(drawn_points)]

    def content(self, shown: Shown, known: str) -> Content:
        """The labels of `shown`, with the points unless the browser knows this drawing."""
        cloud, preprocessed, world_pose, _ = self.clicked
        result = shown.result
        from_cloud = preprocessed.rotation.copy()
        from_cloud[:3, 3] -= self.centre
        world, pose = world_pose or ("", np.eye(4))
        header = {
            "tag": str(shown.number),
            "drawing": str(self.number),
            "revision": result.revision,
            "total": int(preprocessed.scan.valid.sum()),
            "fingerprint": fingerprint(cloud.scan),
            "frame": cloud.frame,
            "from_cloud": from_cloud.tolist(),
            "world": world,
            "from_world": (from_cloud @ np.linalg.inv(pose)).tolist(),
        }
        labels = {
            "label": result.labels.take(self._points),
            "confidence": _bytes(result.confidence.take(self._points)),
            "reason": result.reason.take(self._points),
        }
        return header, labels if known == str(self.number) else self._arrays | labels


class Drawings:
    """The last clouds that browsers were sent, on which they may still click."""

    def __init__(self, ground_tolerance: float) -> None:
        self._ground_tolerance = ground_tolerance
        self._lock = Lock()
        self._kept: deque[Drawing] = deque(maxlen=_MAX_KEPT_CLOUDS)

    def of(self, shown: Shown) -> Drawing:
        with self._lock:
            kept = self._kept
            drawing = next((each for each in kept if each.is_of(shown.result)), None)
            if not drawing:
                drawing = Drawing(shown, self._ground_tolerance)
                kept.append(drawing)
            while len(kept) > 1 and sum(len(d.clicked.cloud.scan) for d in kept) > _MAX_KEPT_POINTS:
                kept.popleft()
            return drawing

    def numbered(self, number: int) -> Drawing:
        for drawing in self._kept.copy():
            if drawing.number == number:
                return drawing
        raise InputError("that cloud has passed: hold or pause it first, and click again")


def map_content(number: int, voxels: dict[str, Array], world: str) -> Content:
    """The map, round a centre of its own."""
    centre = _centre(voxels["xyz"])
    arrays = {
        "xyz": _from_centre(voxels["xyz"], centre),
        "on_ground": voxels["on_ground"].view(np.uint8),
        "label": voxels["label"],
        "confidence": _bytes(voxels["confidence"]),
    }
    return {"tag": str(number), "world": world, "centre": centre.tolist()}, arrays


def _thinned(points: Array) -> Array:
    """Some of the points at random, as a stride would leave out whole beams."""
    if len(points) <= MAX_DRAWN_POINTS:
        return points
    chosen = keyed_rng(0, "drawing").choice(len(points), MAX_DRAWN_POINTS, replace=False)
    return points[np.sort(chosen)]


def _centre(xyz: Array) -> Array:
    """The sensor's origin. In map coordinates it is the cloud's middle: WebGL has only float32."""
    if not len(xyz):
        return np.zeros(3)
    low, middle, high = np.percentile(xyz[:: len(xyz) // 1024 | 1].astype(float), (2, 50, 98), 0)
    is_near = np.linalg.norm(middle) <= np.linalg.norm(high - low) / 2
    return np.zeros(3) if is_near else middle


def _from_centre(xyz: Array, centre: Array) -> Array:
    return (xyz - centre if centre.any() else xyz).astype(np.float32, copy=False)


def _stretched(values: Array) -> Array:
    sample = values[:: len(values) // 2048 | 1]
    low, high = np.percentile(sample, (2, 98)) if len(values) else (0, 0)
    return _bytes((values - np.float32(low)) / np.float32(high - low or 1))


def _bytes(shares: Array) -> Array:
    return (255 * shares.clip(0, 1) + 0.5).astype(np.uint8)
