"""What a browser is told: the model's state, and the clouds."""

import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zlib import crc32

from ..core.classes import find_class, name_key
from ..learner.camera import taught_by_camera
from ..learner.editing import notes_of
from ..learner.start import suits_street
from ..live.status import Status
from ..live.store import Store
from ..live.teaching import Teaching
from ..settings import comma_list
from .actions import Actions
from .board import Board
from .drawing import pack, packed_map
from .drawings import Drawings
from .roster import Roster
from .source import Source

_WARNING = 6.0
"""Seconds for which a warning stands."""


class Page:
    """One learner's page. It keeps nothing about any browser, so all of them agree."""

    def __init__(
        self, teaching: Teaching, store: Store, status: Status, board: Board, source: Source
    ) -> None:
        self._teaching, self._store, self._status, self._source = teaching, store, status, source
        self.board, self._drawings = board, Drawings(teaching.settings.min_obstacle_height)
        self._roster = Roster()
        self.actions = Actions(teaching, board, self._drawings, self._roster, source)

    def state_tag(self) -> str:
        """It changes whenever the state does."""
        return _tag(self._summary())

    def state(self) -> dict[str, Any]:
        now, summary, learner = time.time(), self._summary(), self._teaching.learner
        table, learned, notes = learner.classes, learner.learned, notes_of(learner)
        free_names = comma_list(summary["free_classes"] or "")
        free = {find_class(table, name) for name in free_names}
        classes: list[dict[str, Any]] = [
            {"name": name, "id": None}
            if n is None
            else {**table[n]._asdict(), "id": n, "is_learned": n in learned, "is_free": n in free}
            for name, n in self._roster.listed(table, [*free_names, summary["teach_class"]])
        ]
        clicks = [
            {"number": number, "name": name, **notes.get(number, {})}
            for number, name, _ in learner.clicks
        ]
        wanted = name_key(summary["teach_class"] or "")
        chosen = next((each["name"] for each in classes if name_key(each["name"]) == wanted), None)
        return summary | {
            "tag": _tag(summary),
            "now": now,
            "classes": classes,
            "clicks": clicks,
            "teach_class": chosen,
        }

    def cloud_tag(self, lidar: str) -> str:
        return str(shown.number) if (shown := self.board.current(lidar)) else ""

    def cloud(self, lidar: str, known_drawing: str) -> bytes:
        if not (shown := self.board.current(lidar)):
            return pack({"tag": ""}, {})
        return self._drawings.of(shown).packed(shown, known_drawing)

    def map(self) -> bytes:
        return packed_map(self.board.map) if self.board.map else pack({"tag": ""}, {})

    def model(self) -> bytes:
        """The model as it is now, which its file may not be yet."""
        with TemporaryDirectory() as folder:
            self._teaching.learner.save(file := Path(folder, "model.safetensors"))
            return file.read_bytes()

    def _summary(self) -> dict[str, Any]:
        """The part of the state that is quick to make. `changes` stands for the rest."""
        teaching, settings = self._teaching, self._teaching.settings
        warned_at, warning = self._status.last_warning
        return {
            "changes": teaching.learning.changes,
            "names_dropped": self._roster.dropped,
            "lesson": teaching.lessons,
            "teach_class": settings.teach_class,
            "free_classes": settings.free_classes,
            "voxel_size": settings.voxel_size,
            "fuses": settings.fuse,
            "is_paused": teaching.is_paused,
            "next_undo": teaching.edits.next_undo,
            "next_redo": teaching.edits.next_redo,
            "checkpoint": str(self._store.path),
            "saved_at": self._store.saved_at,
            "is_unsaved": teaching.learning.is_unsaved,
            "save_error": teaching.learning.save_error,
            "warning": warning if time.monotonic() - warned_at < _WARNING else "",
            "suits_street": suits_street(teaching.learner.settings),
            "words": str(teaching.learning.words.vocabulary),
            "is_taught_by_camera": bool(taught_by_camera(teaching.learner)),
            "camera": self.board.camera.state(),
            "lidars": self.board.lidars,
            "source": self._source.state(),
        }


def _tag(summary: dict[str, Any]) -> str:
    return str(crc32(json.dumps(summary).encode()))
