"""What a person is shown: each lidar's newest result or its held one, the map, and the camera."""

import math
import time
from collections.abc import Collection, Sequence
from itertools import count
from threading import Lock
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..core.scan import Array, Position, Scan
from ..errors import InputError
from ..io.cloud import Cloud
from ..learner import advice
from ..pipeline import Pipeline, Result
from .drawing import Drawings, Shown

_MAP_PERIOD = 1.0  # Seconds from one copy of the map to the next.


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
        is_due = now - self._map_asked_at < _MAP_PERIOD <= now - self._map_copied_at
        is_lone = now - self._shown_at >= _MAP_PERIOD
        self._shown_at = now
        fusion = self._pipeline.fusion
        if fusion and result.pose and shown.pose and (is_due or is_lone or is_last):
            self.map = ShownMap(shown.number, fusion.present(), shown.pose.world)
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
                scan = shown.result.preprocessed.scan
                value = advice.familiarity(model, scan, shown.result.unfused)
                self._familiarity = shown.number, value
            value = self._familiarity[1] if shown else None
        return {"value": value, "is_low": value is not None and value < advice.UNFAMILIAR}

    def _numbered(self, result: Result, step: Any = None) -> Shown:
        return Shown(next(self._numbers), result, self._pipeline.poses.in_world(result.cloud), step)
