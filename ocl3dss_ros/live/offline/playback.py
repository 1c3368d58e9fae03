"""The thread that plays, steps and seeks through a recording, and segments what it reaches."""

import time
from collections.abc import Collection, Iterator
from threading import Event, Thread
from typing import Any, Protocol

from ...io.inspector import Inspector
from ..cloud import Cloud
from ..pipeline import Pipeline, Segmented
from ..status import Status, cause_of
from ..teaching import Teaching
from .seeking import Stop, Timeline

_PERIOD, _LOOK = 0.1, 0.01
"""Seconds from one cloud to the next in play, and between looks for a change."""
_WALK = 3
"""So many clouds are stepped through, which keeps the map. Any further place is sought."""
_OLDEST = 10
"""For so many stops, a slower lidar's last cloud is still shown."""


class Screen(Protocol):
    """What shows the results."""

    def show(self, result: Segmented, pipeline: Pipeline, stop: Any, is_last: bool) -> None: ...

    def keep_only(self, lidars: Collection[str]) -> None: ...


class Playback:
    """It keeps one place in memory, and segments that again whenever the model changes."""

    def __init__(
        self, timeline: Timeline, name: str, teaching: Teaching, status: Status, screen: Screen
    ) -> None:
        self._timeline, self._name, self._screen = timeline, name, screen
        self._teaching, self._status = teaching, status
        self._inspector = Inspector(status.inform, status.warn)
        self._stops: Iterator[Stop] | None = None
        self._stop, self._fault = Stop("", []), ""
        self._clouds: dict[str, tuple[Cloud, int]] = {}  # Each lidar's last, with its position.
        self._position, self._wanted, self._is_playing = -1, 0, False
        self._closing = Event()
        self._thread = Thread(target=self._run, daemon=True)
        self._thread.start()

    def state(self) -> dict[str, Any]:
        return {
            "name": self._name,
            "length": len(self._timeline),
            "position": self._wanted,
            "is_there": self._wanted == self._position,
            "is_playing": self._is_playing,
            "stop_title": self._stop.title,
            "fault": self._fault,
        }

    def seek(self, position: int) -> None:
        self._is_playing, self._wanted = False, min(position, len(self._timeline) - 1)

    def play(self, is_playing: bool) -> None:
        if is_playing and self._wanted == len(self._timeline) - 1:
            self._wanted = 0
        self._is_playing = is_playing

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _run(self) -> None:
        shown_for, moved_at = None, 0.0
        while not self._closing.wait(_LOOK):
            is_due = time.monotonic() - moved_at >= _PERIOD - _LOOK
            if self._is_playing and is_due and self._wanted == self._position:
                self._wanted = min(self._position + 1, len(self._timeline) - 1)
                self._is_playing &= self._wanted < len(self._timeline) - 1
            if (wanted := (self._wanted, self._is_playing, self._teaching.basis)) != shown_for:
                shown_for, moved_at = wanted, time.monotonic()
                self._reach(wanted[0])

    def _reach(self, position: int) -> None:
        try:
            if self._stops is None or not 0 <= position - self._position <= _WALK:
                self._restart(self._stop.drive)
                self._stops = self._timeline.stops(position, self._teaching.pipeline.frames)
                self._position = position - 1
            if position == self._position:
                self._segment([*self._clouds.values()])
            while self._position < position:
                drive, self._stop = self._stop.drive, next(self._stops)
                if self._stop.drive != drive:
                    self._restart(self._stop.drive)
                self._step(self._position + 1)
        except Exception as error:  # The page must outlive any cloud.
            self._screen.keep_only(())
            self._stops, self._position, self._fault = None, position, cause_of(error)

    def _restart(self, drive: int) -> None:
        self._teaching.pipeline.restart(f"{self._name} {drive}")
        self._clouds = {}

    def _step(self, position: int) -> None:
        new = [(cloud, position) for cloud in self._stop.clouds]
        kept = [each for each in self._clouds.values() if position - each[1] <= _OLDEST]
        self._clouds = {each[0].topic: each for each in (new if self._stop.fault else kept + new)}
        self._segment(new)
        self._screen.keep_only(self._clouds)
        self._position, self._fault = position, self._stop.fault

    def _segment(self, clouds: list[tuple[Cloud, int]]) -> None:
        teaching, pipeline = self._teaching, self._teaching.pipeline
        for cloud, position in clouds:
            self._inspector.inspect("the cloud", cloud.points, cloud.scan)
            lesson = teaching.lessons  # First, so that it is never newer than the model.
            result = pipeline.conclude(pipeline.predict(cloud, teaching.learner, lesson))
            teaching.clicking.saw(result)
            self._screen.show(result, pipeline, [self._name, position], not self._is_playing)
