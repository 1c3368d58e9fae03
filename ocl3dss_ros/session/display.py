"""What a person is shown: the results as a browser draws them, the map, and the camera."""

import math
import time
from collections import deque
from collections.abc import Collection, Sequence
from itertools import count
from threading import Lock
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..core.scan import Array, Position, Scan
from ..core.seeds import keyed_rng
from ..errors import InputError
from ..frames.poses import WorldPose
from ..geometry.rigid import transformed
from ..io.pointcloud2 import Cloud
from ..learner import advice
from ..mapping.ground import find_ground
from ..pipeline import Pipeline, Result
from .captions import TrackedObject, caption_of, drawn_objects
from .clicks import ClickedCloud, fingerprint

MAX_DRAWN_POINTS = 500_000
_MAX_KEPT_CLOUDS = 12
_MAX_KEPT_POINTS = 3_000_000

Content = tuple[dict[str, Any], dict[str, Array]]  # JSON, and arrays.
_MAP_PERIOD = 1.0  # Seconds from one copy of the map to the next.
_LEVEL_HEIGHT = 0.02  # In metres. A box leaves out what is lower, also under the thing it selects.


class Shown(NamedTuple):
    """A result on the display."""

    number: int
    result: Result
    pose: WorldPose | None
    step: Any = None  # As a ClickedCloud has it.


class Drawing:
    """The points of a cloud that are drawn."""

    def __init__(self, shown: Shown, ground_tolerance: float) -> None:
        preprocessed = shown.result.segmented.cloud
        self.number = shown.number
        self.clicked = ClickedCloud(shown.result.cloud, preprocessed, shown.pose, shown.step)
        self._points = _thinned(np.flatnonzero(preprocessed.scan.valid))
        scan = preprocessed.scan[self._points]
        self.centre = _centre(scan.xyz)
        ground = find_ground(scan, ground_tolerance)
        on_ground = (ground.is_on | (np.abs(ground.height) < _LEVEL_HEIGHT)).view(np.uint8)
        self._arrays = {"xyz": _from_centre(scan.xyz, self.centre), "on_ground": on_ground}
        if scan.intensity is not None:
            self._arrays["intensity"] = _stretched(scan.intensity)
        if scan.rgb is not None:
            self._arrays["rgb"] = scan.rgb

    def is_of(self, result: Result) -> bool:
        is_same_up = (result.segmented.cloud.rotation == self.clicked.preprocessed.rotation).all()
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
            "revision": result.segmented.revision,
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
        if found := result.found:
            from_scan = np.eye(4)
            from_scan[:3, 3] -= self.centre
            objects = drawn_objects(found.listed(result.segmented.table, from_scan))
            header["objects"] = [*map(_object_content, objects)]
            labels["instance"] = found.instance.take(self._points)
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

    def clouds(self) -> list[Cloud]:
        """Oldest first, each with the up that it was drawn with."""
        drawn = [drawing.clicked for drawing in self._kept.copy()]
        return [each.cloud._replace(up=each.preprocessed.rotation[2, :3]) for each in drawn]

    def numbered(self, number: int) -> Drawing:
        for drawing in self._kept.copy():
            if drawing.number == number:
                return drawing
        raise InputError("that cloud has passed: hold or pause it first, and click again")


def _object_content(each: TrackedObject) -> dict[str, Any]:
    return {**each._asdict(), "yaw": each.yaw, "caption": caption_of(each)}


def map_content(number: int, voxels: dict[str, Array], world: str) -> Content:
    """The map, round a centre of its own."""
    centre = _centre(voxels["xyz"])
    arrays = {
        "xyz": _from_centre(voxels["xyz"], centre),
        "on_ground": voxels["on_ground"].view(np.uint8),
        "label": voxels["label"],
        "confidence": _bytes(voxels["confidence"]),
        "reason": voxels["reason"],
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


class ShownMap(NamedTuple):
    """A copy of the fused map's voxels."""

    number: int
    voxels: dict[str, Array]
    world: str


class CameraView:
    """What a camera last showed and said. Any thread may set it."""

    def __init__(self) -> None:
        self.is_there = False
        self.fault = ""
        self.progress = ""
        self.picture = b""
        self._pictures = 0

    def show(self, picture: bytes) -> None:
        self.picture = picture
        self._pictures += 1

    def state(self) -> dict[str, Any]:
        said = {"fault": self.fault, "progress": self.progress}
        return {"is_there": self.is_there, **said, "picture": self._pictures}


class SessionDisplay:
    """To leave a result here costs next to nothing. The rest is done when a page asks for it."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.map: ShownMap | None = None
        self.camera = CameraView()
        self.drawings = Drawings(pipeline.settings.min_obstacle_height)
        self._pipeline = pipeline
        self._newest: dict[str, Shown] = {}
        self._held: dict[str, Shown] = {}
        self._labels: WeakKeyDictionary[Scan, Array] = WeakKeyDictionary()
        self._numbers = count(1)
        self._shown_at = self._map_copied_at = self._map_asked_at = -math.inf
        self._advice_lock = Lock()
        self._familiarity: tuple[int, float | None] = (0, None)  # Of the result with that number.

    @property
    def lidars(self) -> list[str]:
        return list(self._held or self._newest)

    def current(self, lidar: str) -> Shown | None:
        """The result of that lidar, or else of the first."""
        shown = self._held or self._newest
        return shown.get(lidar) or next(iter(shown.values()), None)

    def map_tag(self) -> str:
        """It changes with the map, which is copied often only while this is asked for."""
        self._map_asked_at = time.monotonic()
        return str(self.map.number) if self.map else ""

    def show(self, result: Result, step: Any = None, is_last: bool = False) -> None:
        """Call it on the thread that fuses. `is_last` says that no cloud follows for now."""
        self._labels[result.cloud.scan] = result.labels
        if not self._pipeline.settings.web:
            return
        shown = self._numbered(result, step)
        self._newest = {**self._newest, result.cloud.topic: shown}
        now = time.monotonic()
        is_watched = now - self._map_asked_at < _MAP_PERIOD
        is_due = is_watched and now - self._map_copied_at >= _MAP_PERIOD
        is_lone = now - self._shown_at >= _MAP_PERIOD
        self._shown_at = now
        fusion = self._pipeline.fusion
        if fusion and result.pose and shown.pose and (is_due or is_lone or is_last):
            voxels = fusion.present()
            voxels["xyz"] = transformed(result.pose.to_fixed, voxels["xyz"])
            self.map = ShownMap(shown.number, voxels, shown.pose.world)
            self._map_copied_at = now

    def hold(self, results: Sequence[Result]) -> None:
        """Show these in place of the newest, or with none the newest again."""
        self._labels.update((result.cloud.scan, result.labels) for result in results)
        self._held = {result.cloud.topic: self._numbered(result) for result in results}

    def keep_only(self, lidars: Collection[str]) -> None:
        self._newest = {topic: shown for topic, shown in self._newest.items() if topic in lidars}

    def label_at(self, cloud: Cloud, points: Array) -> int | None:
        """The label that most of these points were shown with, if their cloud was shown."""
        labels = self._labels.get(cloud.scan)
        return None if labels is None else int(np.bincount(labels[points]).argmax())

    def suggest(self, drawing: int, avoided: list[Position]) -> Position:
        """The best place for the next click. All places are as they are drawn."""
        drawn = self.drawings.numbered(drawing)
        model = self._pipeline.learner.snapshot()
        scan = drawn.clicked.preprocessed.scan
        places = np.reshape(avoided, (-1, 3)) + drawn.centre
        with self._advice_lock:
            point = advice.suggest(model, scan, model.predict(scan), places)
        if point is None:
            raise InputError("there is no place left to suggest on this cloud")
        return tuple((scan.xyz[point] - drawn.centre).tolist())

    def familiarity(self, lidar: str) -> dict[str, Any]:
        """How like that lidar's cloud is to what was taught."""
        with self._advice_lock:
            shown = self.current(lidar)
            if shown and shown.number != self._familiarity[0]:
                model = self._pipeline.learner.snapshot()
                scan = shown.result.segmented.cloud.scan
                value = advice.familiarity(model, scan, shown.result.segmented.prediction)
                self._familiarity = shown.number, value
            value = self._familiarity[1] if shown else None
        return {"value": value, "is_low": value is not None and value < advice.UNFAMILIAR}

    def _numbered(self, result: Result, step: Any = None) -> Shown:
        return Shown(next(self._numbers), result, self._pipeline.poses.in_world(result.cloud), step)
