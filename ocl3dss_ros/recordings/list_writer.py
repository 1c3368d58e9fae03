"""Writing the class lists of exported files, so that each file's nearest list is true."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path

from ..errors import InputError
from ..io.class_lists import CLASS_LIST, OWN_HEADING, class_list_text, own_list_of
from ..io.cloud_files import SUFFIXES
from ..io.files import read_text, replacing, require_own
from .recording import Warn


class ListWriter:
    """A folder gets one list if it had no clouds. Where that cannot serve, a file gets its own."""

    def __init__(
        self, output: Path, files: Collection[Path], warn: Warn, name: str = CLASS_LIST
    ) -> None:
        """Make it before any of the `files` is written. `output` is their folder, or the file."""
        self._output = output
        self._name = name
        self._warn = warn
        folders = set() if output in files else {output, *(file.parent for file in files)}
        self._free = {folder for folder in folders if _is_free(folder)}
        for file in files:
            require_own(own_list_of(file, name), OWN_HEADING.encode())

    def add(self, file: Path, names: Mapping[int, str]) -> None:
        """Name the ids of a file that was just written."""
        own = own_list_of(file, self._name)
        shared = file.with_name(self._name)
        own.unlink(missing_ok=True)  # Ours, for a file of that name that is gone.
        if not names:
            self._free.discard(file.parent)
            return
        text = class_list_text(names)
        # Only the list of `label` also goes above, where the data set `folder` looks for it.
        folders = {file.parent, self._output} if self._name == CLASS_LIST else {file.parent}
        for folder in folders & self._free:
            if not os.path.lexists(folder / self._name):
                _write(folder / self._name, text)
        self._free -= folders
        if file == self._output:
            _write(own, text)
        elif _text_of(shared) != text:
            _write(own, text)
            self._warn(
                f"{file.parent} also holds other classes or clouds, so the new files have a list "
                f"each, named FILE.{self._name}"
            )


def _is_free(folder: Path) -> bool:
    """Whether a list in it would speak only of new files."""
    try:
        entries = [entry for entry in folder.iterdir() if not entry.name.startswith(".")]
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return not any(entry.suffix.lower() in SUFFIXES or os.path.isdir(entry) for entry in entries)


def _text_of(file: Path) -> str | None:
    try:
        return read_text(file)
    except InputError:
        return None


def _write(file: Path, text: str) -> None:
    with replacing(file) as partial:
        partial.write_text(text, "utf-8")
