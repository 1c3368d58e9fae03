"""A recording as the source of a page's clouds."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt

from ..live.offline.export import Export
from ..live.offline.playback import Playback


class RecordingSource:
    """A bag, a folder or one cloud."""

    def __init__(self, data: Path, playback: Playback, export: Export) -> None:
        self._title, self._playback, self._export = data.resolve().name, playback, export
        self.actions: Sequence[Callable[..., Any]] = [
            *(self.seek, playback.play, export.start_export, export.stop_export)
        ]
        self.in_turn: Callable[..., Future[Any]] = ThreadPoolExecutor(1).submit
        self.is_warming_up = True

    def state(self) -> dict[str, Any]:
        own = {"kind": "recording", "title": self._title, "is_warming_up": self.is_warming_up}
        return own | self._playback.state() | {"export": self._export.state()}

    def seek(self, position: NonNegativeInt) -> None:
        self._playback.seek(position)
