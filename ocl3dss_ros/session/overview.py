"""What is found out about a whole recording in the background: its survey, and then its doubt."""

import time
from contextlib import closing, suppress
from threading import Event, Thread

import numpy as np

from ..core.set_by import SetBy
from ..corrections.drive_log import DriveLog
from ..errors import InputError, cause_of
from ..native.threads import lower_priority
from ..recordings.side_reader import SideReader
from ..recordings.survey import survey
from ..result import Result
from .session import Session

_DOUBT_STEPS = 100  # That are sampled.
_LULL = 2.0  # Seconds without an edit before they are, so that the next click is not slowed.


class Overview:
    """Any thread may read it."""

    def __init__(self, reader: SideReader, length: int, session: Session) -> None:
        self.surveyed = 0  # Steps.
        self.positions: dict[str, int] = {}  # Of the clouds, by their keys.
        self.doubt: dict[int, float] = {}  # By position.
        self._reader = reader
        self._length = length
        self._session = session
        self._voxel_size = session.pipeline.settings.voxel_size  # That of the survey.
        self._closing = Event()
        self._thread = Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def is_surveyed(self) -> bool:
        return self.surveyed == self._length

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _run(self) -> None:
        if self._length == 1:
            self.surveyed = 1
            return
        lower_priority()
        with closing(self._reader):
            try:
                while not self._closing.is_set():
                    self._survey()
                    self._follow_doubt()
            except Exception as error:  # The page must outlive any recording.
                self._session.status.warn(f"labels may not reach all scans: {cause_of(error)}")

    def _is_outdated(self) -> bool:
        """Estimated poses and objects depend on the voxel size, which a new model may change."""
        return self._voxel_size != self._session.pipeline.settings.voxel_size

    def _survey(self) -> None:
        pipeline = self._session.pipeline
        if self._is_outdated():
            self._voxel_size = pipeline.settings.voxel_size
            self.surveyed = 0
            pipeline.corrector.survey = DriveLog()
        model = self._session.snapshot()
        log = pipeline.corrector.survey
        steps = survey(
            self._reader.recording, model, pipeline.settings, log, self._session.status.warn
        )
        for position, keys in enumerate(steps):
            if self._closing.is_set() or self._is_outdated():
                return
            self.positions |= dict.fromkeys(keys, position)
            self.surveyed = position + 1

    def _follow_doubt(self) -> None:
        """Measure it again after each edit. Every few steps come first, and then those between."""
        positions = np.unique(np.linspace(0, self._length - 1, _DOUBT_STEPS).round()).astype(int)
        in_turn = np.concatenate([positions[first::4] for first in (0, 2, 1, 3)]).tolist()
        waiting: list[int] = []
        basis: object = None
        due = 0.0
        while not self._closing.wait(0 if waiting and time.monotonic() >= due else 0.1):
            if self._is_outdated():
                return
            if basis != (basis := self._session.basis):
                waiting = in_turn.copy() if self._session.snapshot().table.learned else []
                self.doubt = self.doubt if waiting else {}
                due = time.monotonic() + _LULL
            if waiting and time.monotonic() >= due:
                position = waiting.pop(0)
                with suppress(InputError):  # Playback says why.
                    if result := next(self._reader.results(position, 1), None):
                        self.doubt = self.doubt | {position: _doubt_in(result)}


def _doubt_in(result: Result) -> float:
    """The share of a cloud's points that the model expects to have wrong. A person's are right."""
    valid = result.segmented.cloud.scan.valid
    unsure = 1 - result.confidence[valid & (result.set_by == SetBy.MODEL)]
    return round(float(unsure.sum()) / max(int(valid.sum()), 1), 3)
