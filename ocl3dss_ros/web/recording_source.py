"""A recording as the source of a page's clouds."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NoReturn

from pydantic import NonNegativeInt

from ..live.offline.export import Export
from ..live.offline.playback import Playback
from ..live.starting import warm_up
from ..live.teaching import Teaching


class RecordingSource:
    """A bag, a folder or one cloud."""

    def __init__(self, data: Path, teaching: Teaching, playback: Playback, export: Export) -> None:
        self._title, self._playback, self._export = data.resolve().name, playback, export
        self.actions: Sequence[Callable[..., Any]] = [
            *(self.seek, playback.play, export.start_export, export.stop_export)
        ]
        self.in_turn: Callable[..., Future[Any]] = ThreadPoolExecutor(1).submit
        self._teaching, self._is_warming_up = teaching, False

    def state(self) -> dict[str, Any]:
        own = {"kind": "recording", "title": self._title, "is_warming_up": self._is_warming_up}
        return own | self._playback.state() | {"export": self._export.state()}

    def run(self) -> NoReturn:
        """Warm up and then poll, until an interrupt."""
        self._is_warming_up = True
        warm_up(self._teaching.learner)
        self._is_warming_up = False
        while True:
            self.in_turn(self._teaching.poll).result()
            time.sleep(0.2)

    def seek(self, position: NonNegativeInt) -> None:
        self._playback.seek(position)
