"""The recordings that a checkpoint was used on, by which a moved one finds its work again."""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from pydantic import TypeAdapter, ValidationError

from ..errors import InputError
from ..io.files import replacing
from ..recordings.identity import CloudChecksums
from ..recordings.recording import Recording
from .store import models_folder

_MODEL = ".safetensors"
_LIST = ".recordings.json"
_ANY_NAME = "*-" + "[0-9a-f]" * 8


class KnownRecording(NamedTuple):
    """A recording as it was last opened."""

    name: str  # Clicks and its own checkpoint have it, so it never changes.
    path: str
    length: int
    samples: dict[str, int]

    @property
    def own_checkpoint(self) -> Path:
        return models_folder() / f"{self.name}{_MODEL}"

    def was_at(self, path: Path) -> bool:
        return self.path == str(path) or self.name == _name_after(path)

    def resembles(self, clouds: CloudChecksums) -> bool:
        """Whether they may be its own, after some were changed or deleted."""
        left = [key for key in self.samples if clouds.of(key) is not None]
        equal = sum(clouds.of(key) == self.samples[key] for key in left)
        return not self.samples or 2 * equal >= max(len(left), 1)

    def has_moved_to(self, clouds: CloudChecksums) -> bool:
        """A copy counts. A longer one does not while this is still there: it only begins alike."""
        if not self.samples or (len(clouds) != self.length and os.path.exists(self.path)):
            return False
        return all(clouds.of(key) == checksum for key, checksum in self.samples.items())


def recognise(
    recording: Recording, checkpoint: Path | None, inform: Callable[[str], object]
) -> KnownRecording:
    """The recording under the name that this checkpoint, or else its own, knows it by."""
    path = recording.path.resolve()
    clouds = CloudChecksums(recording)
    found = KnownRecording(_name_after(path), str(path), len(clouds), clouds.samples())
    if not checkpoint and found.own_checkpoint in _unlisted_checkpoints():
        return found
    known = _listed_beside(checkpoint) if checkpoint else _with_own_checkpoints()
    here = [each for each in known if each.was_at(path)]
    if same := next((each for each in here if each.resembles(clouds)), None):
        return found._replace(name=same.name)
    if same := next((each for each in known if each.has_moved_to(clouds)), None):
        inform(f"this is the recording that was opened as {same.path}, so its work goes on")
        return found._replace(name=same.name)
    if not checkpoint:
        _point_to_other_work(here, inform)
    if any(each.name == found.name for each in known):
        return found._replace(name=_name_after(path, json.dumps(found.samples)))
    return found


def remember(recording: KnownRecording, checkpoint: Path) -> None:
    """List it beside a checkpoint that has been claimed."""
    others = [each for each in _listed_beside(checkpoint) if each.name != recording.name]
    text = json.dumps([each._asdict() for each in (*others, recording)])
    # The store has warned of a folder that cannot be written in.
    with suppress(InputError), replacing(_list_of(checkpoint)) as draft:
        draft.write_text(text)


def _name_after(path: Path, salt: str = "") -> str:
    return f"{path.stem[:100]}-{crc32(bytes(path) + salt.encode()):08x}"


def _list_of(checkpoint: Path) -> Path:
    return Path(f"{checkpoint.resolve()}{_LIST}")


def _listed_beside(checkpoint: Path) -> list[KnownRecording]:
    try:
        listed = json.loads(_list_of(checkpoint).read_text())
        return TypeAdapter(list[KnownRecording]).validate_python(listed)
    except (OSError, ValueError, ValidationError):
        return []


def _with_own_checkpoints() -> list[KnownRecording]:
    lists = sorted(models_folder().glob(f"{_ANY_NAME}{_MODEL}{_LIST}"))
    checkpoints = [file.with_name(file.name.removesuffix(_LIST)) for file in lists]
    return [
        each for file in checkpoints for each in _listed_beside(file) if each.own_checkpoint == file
    ]


def _unlisted_checkpoints() -> list[Path]:
    """Those of earlier versions, which knew a recording only by its path."""
    files = sorted(models_folder().glob(f"{_ANY_NAME}{_MODEL}"))
    return [file for file in files if not _list_of(file).exists()]


def _point_to_other_work(here: Sequence[KnownRecording], inform: Callable[[str], object]) -> None:
    """Say where the work on a recording that seems new may be."""
    if earlier := [each.own_checkpoint for each in here if each.own_checkpoint.exists()]:
        inform(f"other clouds were here before: for their model, give --checkpoint {earlier[-1]}")
    elif _unlisted_checkpoints():
        inform(
            "if an earlier version taught this recording under another name, give its model "
            f"in {models_folder()} as --checkpoint"
        )
