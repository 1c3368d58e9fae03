"""What the pipeline has left for the page. To leave a cloud here costs it next to nothing."""

import math
import time
from collections.abc import Collection
from itertools import count
from typing import Any, NamedTuple

from ..core.scan import Array
from ..live.cloud import Located
from ..live.held import HeldView
from ..live.pipeline import Pipeline, Segmented
from .camera_view import CameraView

_MAP_PERIOD = 1.0
"""Seconds from one copy of the map to the next."""


class Shown(NamedTuple):
    """A segmented cloud on the board."""

    number: int
    result: Segmented
    located: Located | None
    stop: Any = None  # As a ClickNote has it.


class ShownMap(NamedTuple):
    """A copy of the fused map's voxels."""

    number: int
    voxels: dict[str, Array]
    world: str


class Board:
    """Each lidar's newest cloud, or its held one, the map and the camera's picture."""

    def __init__(self) -> None:
        self.map: ShownMap | None = None
        self.camera = CameraView()
        self._newest: dict[str, Shown] = {}
        self._held: dict[str, Shown] = {}
        self._numbers = count(1)
        self._shown_at = self._map_at = self._map_asked_at = -math.inf

    @property
    def lidars(self) -> list[str]:
        return [*(self._held or self._newest)]

    def current(self, lidar: str) -> Shown | None:
        """Of that lidar, or else of the first."""
        shown = self._held or self._newest
        return shown.get(lidar) or next(iter(shown.values()), None)

    def map_tag(self) -> str:
        self._map_asked_at = time.monotonic()
        return str(self.map.number) if self.map else ""

    def show(
        self, result: Segmented, pipeline: Pipeline, stop: Any = None, is_last: bool = False
    ) -> None:
        """Call it on the thread that fuses. `is_last` says that no cloud follows for now."""
        shown = Shown(next(self._numbers), result, pipeline.locate(result.cloud), stop)
        self._newest = {**self._newest, result.cloud.topic: shown}
        now = time.monotonic()
        is_due = now - self._map_asked_at < _MAP_PERIOD <= now - self._map_at
        is_lone, self._shown_at = now - self._shown_at >= _MAP_PERIOD, now
        if pipeline.fusion and result.placed and shown.located and (is_due or is_lone or is_last):
            self.map = ShownMap(shown.number, pipeline.fusion.present(), shown.located.world)
            self._map_at = now

    def hold(self, view: HeldView | None, pipeline: Pipeline) -> None:
        self._held = {
            result.cloud.topic: Shown(next(self._numbers), result, pipeline.locate(result.cloud))
            for result in (view.results if view else ())
        }

    def keep_only(self, lidars: Collection[str]) -> None:
        self._newest = {topic: shown for topic, shown in self._newest.items() if topic in lidars}
