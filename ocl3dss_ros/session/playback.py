"""The playing of a recording: the step that is wanted, and the thread that shows it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Lock, Thread
from typing import Any

from pydantic import NonNegativeInt

from ..errors import cause_of
from ..io.inspector import Inspector
from ..io.pointcloud2 import Cloud
from ..recordings.recording import Recording, RecordingStep
from .session import Session

_PLAY_PERIOD = 0.1  # Seconds from one cloud to the next.
_POLL_PERIOD = 0.01
_MAX_WALK = 3  # Steps ahead that are played through, keeping the map. Beyond, it jumps.
_MAX_AGE = 10  # For so many steps, a slower lidar's last cloud is still shown.


class Playback:
    """It keeps one step in memory, and segments that again whenever the model changes."""

    def __init__(self, recording: Recording, name: str, session: Session) -> None:
        self._recording = recording
        self._last = len(recording) - 1
        self._name = name
        self._session = session
        self._inspector = Inspector(session.status.inform, session.status.warn)
        self._steps: Iterator[RecordingStep] | None = None
        self._step = RecordingStep("", [])
        self._fault = ""
        self._clouds: dict[str, tuple[Cloud, int]] = {}  # Each lidar's last, with its position.
        self._position = -1
        self._wanted = 0
        self._is_playing = False
        self._shown_for: tuple[object, ...] = ()
        self._turn = Lock()
        self._closing = Event()
        self._thread = Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def position(self) -> int:
        """The step that is wanted."""
        return self._wanted

    def state(self) -> dict[str, Any]:
        return {
            "name": self._name,
            "length": self._last + 1,
            "position": self._wanted,
            "is_there": self._wanted == self._position,
            "is_playing": self._is_playing,
            "step_title": self._step.title,
            "fault": self._fault,
        }

    def seek(self, position: NonNegativeInt) -> None:
        self._is_playing = False
        self._wanted = min(position, self._last)

    def play(self, is_playing: bool) -> None:
        if is_playing and self._wanted == self._last:
            self._wanted = 0
        self._is_playing = is_playing

    @contextmanager
    def between_clouds(self) -> Iterator[None]:
        """Wait for the step that is under way, and show it again afterwards."""
        with self._turn:
            self._shown_for = ()
            yield

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _run(self) -> None:
        moved_at = 0.0
        while not self._closing.wait(_POLL_PERIOD):
            is_due = time.monotonic() - moved_at >= _PLAY_PERIOD - _POLL_PERIOD
            if self._is_playing and is_due and self._wanted == self._position:
                self._wanted = min(self._position + 1, self._last)
                self._is_playing &= self._wanted < self._last
            with self._turn:
                wanted = self._wanted, self._is_playing, self._session.basis
                if wanted != self._shown_for:
                    self._shown_for = wanted
                    moved_at = time.monotonic()
                    self._reach(wanted[0])

    def _reach(self, position: int) -> None:
        try:
            if self._steps is None or not 0 <= position - self._position <= _MAX_WALK:
                self._restart()
                self._steps = self._recording.steps(position, self._session.pipeline.frames)
                self._position = position - 1
            if position == self._position:
                self._segment([*self._clouds.values()])
            while self._position < position:
                self._advance(next(self._steps))
        except Exception as error:  # The page must outlive any cloud.
            self._session.display.keep_only(())
            self._steps = None
            self._position = position
            self._fault = cause_of(error)

    def _restart(self) -> None:
        self._session.pipeline.restart(f"{self._name} {self._step.drive}")
        self._session.display.map = None
        self._clouds = {}

    def _advance(self, step: RecordingStep) -> None:
        is_new_drive = step.drive != self._step.drive
        self._step = step
        if is_new_drive:
            self._restart()
        position = self._position + 1
        new = [(cloud, position) for cloud in step.clouds]
        kept = [(cloud, at) for cloud, at in self._clouds.values() if position - at <= _MAX_AGE]
        self._clouds = {
            cloud.topic: (cloud, at) for cloud, at in (new if step.fault else kept + new)
        }
        self._segment(new)
        self._session.display.keep_only(self._clouds)
        self._fault = step.fault
        self._position = position

    def _segment(self, clouds: list[tuple[Cloud, int]]) -> None:
        for cloud, position in clouds:
            self._inspector.inspect("the cloud", cloud.points, cloud.scan)
            result = self._session.pipeline.run(cloud)
            self._session.display.show(result, [self._name, position], not self._is_playing)
