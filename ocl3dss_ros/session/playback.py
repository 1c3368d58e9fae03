"""The playing of a recording: the step that is wanted, and the thread that shows it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Lock, Thread
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt

from ..errors import cause_of
from ..io.inspector import Inspector
from ..io.pointcloud2 import Cloud
from ..recordings.recording import Recording, RecordingStep
from ..recordings.side_reader import SideReader
from ..result import Result
from .drawing import StackedScan
from .session import Session

_PLAY_PERIOD = 0.1  # Seconds from one cloud to the next.
_POLL_PERIOD = 0.01
_MAX_WALK = 3  # Steps ahead that are played through, keeping the map. Beyond, it jumps.
_MAX_STACK = 41
_MAX_AGE = 10  # For so many steps, a slower lidar's last cloud is still shown.


class Playback:
    """It keeps one step in memory, and segments that again whenever the model changes."""

    def __init__(
        self,
        recording: Recording,
        reader: SideReader,
        name: str,
        session: Session,
        prepare: Callable[[Cloud], object],
    ) -> None:
        """`reader` gives the scans to stack, and `prepare` gets each cloud before it is run."""
        self.positions: dict[str, int] = {}  # Of the clouds that were shown, by their keys.
        self._reader = reader
        self._prepare = prepare
        self._stack = 1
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
        self._done_for: tuple[object, ...] = ()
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
            "is_current": self._done_for == self._wish(),  # What is shown has all edits.
            "is_playing": self._is_playing,
            "step_title": self._step.title,
            "fault": self._fault,
            "stack": self._stack,
        }

    def seek(self, position: NonNegativeInt) -> None:
        self._is_playing = False
        self._wanted = min(position, self._last)

    def play(self, is_playing: bool) -> None:
        if is_playing and self._wanted == self._last:
            self._wanted = 0
        self._is_playing = is_playing

    def stack(self, scans: Annotated[int, Field(ge=1, le=_MAX_STACK)]) -> None:
        """Show so many steps round the present one as one map, unless it is playing."""
        self._stack = scans

    @contextmanager
    def between_clouds(self) -> Iterator[None]:
        """Wait for the step that is under way, and show it again afterwards."""
        with self._turn:
            self._shown_for = self._done_for = ()
            yield

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._reader.close()

    def _run(self) -> None:
        moved_at = 0.0
        while not self._closing.wait(_POLL_PERIOD):
            is_due = time.monotonic() - moved_at >= _PLAY_PERIOD - _POLL_PERIOD
            if self._is_playing and is_due and self._wanted == self._position:
                self._wanted = min(self._position + 1, self._last)
                self._is_playing &= self._wanted < self._last
            with self._turn:
                wanted = self._wish()
                if wanted != self._shown_for:
                    self._shown_for = wanted
                    moved_at = time.monotonic()
                    self._reach(wanted[0])
                    self._done_for = wanted

    def _wish(self) -> tuple[Any, ...]:
        return self._wanted, self._is_playing, self._stack, self._session.basis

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
            self.positions[cloud.scan.key] = position
            self._prepare(cloud)
            result = self._session.pipeline.run(cloud)
            is_still = not self._is_playing and position == self._wanted
            self._session.place.see(result.segmented.cloud.scan, is_still)
            stacked = self._stacked_on(result, position)
            if stacked is not None:
                self._session.display.show(result, not self._is_playing, stacked)

    def _stacked_on(self, result: Result, position: int) -> list[StackedScan] | None:
        """The same lidar's scans round that one. None if something else is wanted by then."""
        if self._stack == 1 or self._is_playing:
            return []

        def takes(cloud: Cloud) -> bool:
            self._prepare(cloud)
            return cloud.topic == result.cloud.topic and cloud.scan.key != result.cloud.scan.key

        corrector = self._session.pipeline.corrector
        first = max(min(position - self._stack // 2, self._last + 1 - self._stack), 0)
        layers = []
        for other in self._reader.results(first, self._stack, takes):
            if self._wish() != self._shown_for or self._closing.is_set():
                return None
            cloud = other.segmented.cloud
            to_stack = corrector.between(result.segmented.cloud, cloud)
            if to_stack is not None:
                layers.append(StackedScan(other, corrector.still_points(cloud), to_stack))
        return layers
