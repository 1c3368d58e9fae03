"""A checkpoint's revisions: the model as it was before a change that removes or replaces much."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError
from ..io.files import read_text, replacing

MAX_REVISIONS = 20
MAX_BYTES = 1 << 30  # Of all together. The newest stays, however large it is.


class Revision(NamedTuple):
    """An ordinary checkpoint, with the time and the cause of the change that it came before."""

    number: int
    time: float
    cause: str
    path: Path


class Revisions:
    """A folder beside the checkpoint. Only whoever has claimed that may add to it."""

    def __init__(self, checkpoint: Path) -> None:
        self._checkpoint = checkpoint
        self.folder = checkpoint.with_name(f"{checkpoint.name}.revisions")

    def all(self) -> list[Revision]:
        """Oldest first."""
        revisions = (self._read(number) for number in self._numbers())
        return [revision for revision in revisions if revision.path.is_file()]

    def get(self, number: int | None) -> Revision:
        """That one, or the newest."""
        revisions = {revision.number: revision for revision in self.all()}
        if not revisions:
            raise InputError(f"{self._checkpoint} has no revision to go back to")
        if number is not None and number not in revisions:
            kept = ", ".join(map(str, revisions))
            raise InputError(f"{self._checkpoint} has no revision {number}, only {kept}")
        return revisions[max(revisions) if number is None else number]

    def add(self, cause: str, write: Callable[[Path], object]) -> Revision:
        """Have a model written as the newest. `cause` starts with a word for the kind of change."""
        number = max(self._numbers(), default=0) + 1
        name = f"{self._checkpoint.stem}.before-{cause.split()[0]}-{number}.safetensors"
        write(self.folder / name)
        with replacing(self._note(number), is_durable=True) as note:
            note.write_text(json.dumps({"time": time.time(), "cause": cause, "file": name}))
        return self._read(number)

    def prune(self) -> None:
        """Delete the oldest that are beyond the bounds."""
        revisions = self.all()
        size = sum(revision.path.stat().st_size for revision in revisions)
        while len(revisions) > MAX_REVISIONS or (size > MAX_BYTES and len(revisions) > 1):
            oldest = revisions.pop(0)
            size -= oldest.path.stat().st_size
            self.remove(oldest)

    def remove(self, revision: Revision) -> None:
        revision.path.unlink()
        self._note(revision.number).unlink()

    def _numbers(self) -> list[int]:
        notes = self.folder.glob("*.json")
        return sorted(int(note.stem) for note in notes if note.stem.isdecimal())

    def _note(self, number: int) -> Path:
        return self.folder / f"{number}.json"

    def _read(self, number: int) -> Revision:
        try:
            note = json.loads(read_text(self._note(number)))
            path = self.folder / Path(note["file"]).name
            return Revision(number, float(note["time"]), str(note["cause"]), path)
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{self._note(number)} is damaged: delete it") from None
