"""What a person is shown: the results as a browser draws them, the map, and the camera."""

import math
import time
from collections import deque
from collections.abc import Collection, Sequence
from itertools import count
from operator import is_
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from pydantic import NonNegativeInt

from ..core.scan import Array, Position
from ..core.set_by import SetBy
from ..corrections.whole_object import whole_object
from ..errors import InputError
from ..geometry.rigid import transformed
from ..io.pointcloud2 import Cloud
from ..learner import advice
from ..pipeline import Pipeline
from ..result import Result
from .captions import TrackedObject, caption_of, drawn_objects
from .clicks import fingerprint
from .drawing import Drawing, Shown, StackedScan, centre_of, from_centre

_MAX_KEPT_CLOUDS = 12
_MIN_KEPT_CLOUDS = 4  # More than these are kept only
_MAX_AGE = 4.0  # for so many seconds, as each holds on to the scans of its objects' last views.
_MAX_KEPT_POINTS = 3_000_000
_MANY_POINTS = 400_000  # With more, a click's own correction is shown before the model's labels.

Content = tuple[dict[str, Any], dict[str, Array]]  # JSON, and arrays.
_MAP_PERIOD = 1.0  # Seconds from one copy of the map to the next.


class Drawings:
    """The last clouds that browsers were sent, on which they may still click."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._lock = Lock()
        self._kept: deque[Drawing] = deque(maxlen=_MAX_KEPT_CLOUDS)

    def of(self, shown: Shown) -> Drawing:
        with self._lock:
            kept = self._kept
            drawing = next((each for each in kept if each.is_of(shown)), None)
            if drawing:
                kept.remove(drawing)
                drawing.sent_at = time.monotonic()
            else:
                drawing = Drawing(shown, self._pipeline.settings)
            kept.append(drawing)
            if shown.number > drawing.shown.number:
                drawing.shown = shown
            while len(kept) > _MIN_KEPT_CLOUDS and time.monotonic() - kept[0].sent_at > _MAX_AGE:
                kept.popleft()
            while len(kept) > 1 and sum(each.shown.size for each in kept) > _MAX_KEPT_POINTS:
                kept.popleft()
            return drawing

    def clouds(self) -> list[Cloud]:
        """Oldest first, each with the up that it was drawn with."""
        drawn = [drawing.shown.result for drawing in self._kept.copy()]
        return [each.cloud._replace(up=each.segmented.cloud.rotation[2, :3]) for each in drawn]

    def numbered(self, number: int) -> Drawing:
        for drawing in self._kept.copy():
            if drawing.number == number:
                return drawing
        raise InputError("that cloud has passed: hold or pause it first, and click again")

    def content(self, shown: Shown, known: str) -> Content:
        """The labels of `shown`, with the points unless the browser knows their drawing."""
        drawing = self.of(shown)
        result = shown.result
        preprocessed = result.segmented.cloud
        from_scan = np.eye(4)
        from_scan[:3, 3] -= drawing.centre
        from_cloud = from_scan @ preprocessed.rotation
        world, pose = shown.pose or ("", np.eye(4))
        placed = self._pipeline.corrector.placed(preprocessed, self._pipeline.learner.snapshot())
        header = {
            "tag": str(shown.number),
            "drawing": str(drawing.number),
            "revision": min(each.segmented.revision for each in shown.results),
            "total": drawing.total,
            "stacked": len(shown.results),
            "is_checked": bool((result.set_by == SetBy.CHECKED).any()),
            "fingerprint": fingerprint(result.cloud.scan),
            "frame": result.cloud.frame,
            "from_cloud": from_cloud.tolist(),
            "world": world,
            "from_world": (from_cloud @ np.linalg.inv(pose)).tolist(),
            "markers": {
                click.number: transformed(from_scan @ to_scan, correction.place).tolist()
                for click, correction, to_scan in placed
            },
        }
        arrays = {
            "label": drawing.gathered(shown, lambda each: each.labels),
            "confidence": _bytes(drawing.gathered(shown, lambda each: each.confidence)),
            "reason": drawing.gathered(shown, lambda each: each.reason),
            "set_by": drawing.gathered(shown, lambda each: each.set_by),
        }
        if found := result.found:
            objects = drawn_objects(found.listed(result.segmented.table, from_scan))
            header["objects"] = [*map(_object_content, objects)]
            arrays["instance"] = drawing.gathered(shown, _instances)
        return header, arrays if known == str(drawing.number) else _points_of(drawing) | arrays


def _points_of(drawing: Drawing) -> dict[str, Array]:
    scan = drawing.scan
    arrays = {
        "xyz": from_centre(scan.xyz, drawing.centre),
        "on_ground": drawing.on_ground.view("u1"),
    }
    if scan.intensity is not None:
        arrays["intensity"] = _stretched(scan.intensity)
    if scan.rgb is not None:
        arrays["rgb"] = scan.rgb
    return arrays


def _instances(result: Result) -> Array:
    return result.found.instance if result.found else np.zeros(len(result.labels), np.uint32)


def _object_content(each: TrackedObject) -> dict[str, Any]:
    return {**each._asdict(), "yaw": each.yaw, "caption": caption_of(each)}


def map_content(number: int, voxels: dict[str, Array], world: str) -> Content:
    """The map, round a centre of its own."""
    centre = centre_of(voxels["xyz"])
    arrays = {
        "xyz": from_centre(voxels["xyz"], centre),
        "on_ground": voxels["on_ground"].view(np.uint8),
        "label": voxels["label"],
        "confidence": _bytes(voxels["confidence"]),
        "reason": voxels["reason"],
    }
    return {"tag": str(number), "world": world, "centre": centre.tolist()}, arrays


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
        self.drawings = Drawings(pipeline)
        self._pipeline = pipeline
        self._newest: dict[str, Shown] = {}
        self._held: dict[str, Shown] = {}
        self._lock = Lock()  # Of the newest.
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

    def show(
        self, result: Result, is_last: bool = False, stacked: Sequence[StackedScan] = ()
    ) -> None:
        """Call it on the thread that fuses. `is_last` says that no cloud follows for now."""
        if not self._pipeline.settings.web:
            return
        with self._lock:
            shown = self._corrected(self._numbered(result)._replace(stacked=stacked))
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
        self._held = {result.cloud.topic: self._numbered(result) for result in results}

    def keep_only(self, lidars: Collection[str]) -> None:
        with self._lock:
            self._newest = {topic: each for topic, each in self._newest.items() if topic in lidars}

    def correct(self) -> None:
        """Show the last edit's corrections at once, where the model's labels will take long."""
        with self._lock:
            self._newest = {topic: self._corrected(each) for topic, each in self._newest.items()}

    def object_at(self, drawing: int, point: NonNegativeInt) -> list[int]:
        """The drawn points of the whole object or surface that a drawn point is on."""
        drawn = self.drawings.numbered(drawing)
        drawn.require(point)
        shown = drawn.shown
        instances = drawn.gathered(shown, _instances)
        if instances[point] and not shown.stacked:
            return np.flatnonzero(instances == instances[point]).tolist()
        labels = drawn.gathered(shown, lambda each: each.labels)
        model = self._pipeline.learner.snapshot()
        return whole_object(drawn.scan, drawn.ground, labels, point, model).tolist()

    def suggest(self, drawing: int, avoided: list[Position]) -> Position:
        """The best place for the next click. All places are as they are drawn."""
        drawn = self.drawings.numbered(drawing)
        model = self._pipeline.learner.snapshot()
        scan = drawn.shown.result.segmented.cloud.scan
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

    def _corrected(self, shown: Shown) -> Shown:
        if shown.size <= _MANY_POINTS:
            return shown
        result, *others = map(self._pipeline.recorrected, shown.results)
        if result is shown.result and all(map(is_, others, shown.results[1:])):
            return shown
        pairs = zip(shown.stacked, others, strict=True)
        stacked = [layer._replace(result=other) for layer, other in pairs]
        return shown._replace(number=next(self._numbers), result=result, stacked=stacked)

    def _numbered(self, result: Result) -> Shown:
        return Shown(next(self._numbers), result, self._pipeline.poses.in_world(result.cloud))
