"""A session's checkpoint. Nothing in it that this session did not read is overwritten."""

import fcntl
import glob
import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import IO

from ..errors import InputError
from ..io import checkpoint
from ..io.files import replacing
from ..learner import Learner
from ..learner.content import content_id
from ..methods.method import State
from .revisions import Revision, Revisions

_LOCK_WAIT = 3.0  # Seconds, for a node that is making its last save.

FileStat = tuple[int, int, int] | None


def models_folder() -> Path:
    """Where models are saved unless `checkpoint` is set."""
    return Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser() / "ocl3dss"


def default_path(namespace: str, topic: str) -> Path:
    """A node's own file there."""
    # Neither sign can be in a ROS name, so no two nodes get the same file.
    name = "-".join(part.strip("/").replace("/", ".") for part in (namespace, topic) if part != "/")
    return models_folder() / f"{name}.safetensors"


def file_stat(path: Path) -> FileStat:
    """It changes whenever the file does."""
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns


class Store:
    """A checkpoint that one program has claimed, with its revisions."""

    def __init__(self, path: Path, warn: Callable[[str], None], if_used: str = "") -> None:
        """`if_used` is the remedy for a file that a node is using."""
        self.home = path.resolve()
        self.path = self.home  # Another, once some other program has changed that.
        self.revisions = Revisions(self.home)
        self.warn = warn
        self.content_id = ""  # Of the model, as of the last try to save it.
        self._lock: IO[bytes] | None = None
        if os.path.isdir(self.home):
            raise InputError(f"checkpoint: {self.home} is a folder: give a file")
        try:
            self._claim(if_used or "give each its own")
        except OSError as error:
            warn(f"cannot write in {self.home.parent}: {error.strerror}: nothing will be saved")
        self._file_stat = file_stat(self.path)
        self._checksum = checkpoint.stated_checksum(self.path)

    @property
    def saved_at(self) -> float | None:
        """When the file that this learner read or wrote last was written, as time.time."""
        return self._file_stat[2] / 1e9 if self._file_stat else None

    def was_replaced(self) -> bool:
        """A backup tool may have touched the file, or put the same content back."""
        if file_stat(self.path) in (self._file_stat, None):
            return False
        return not self._checksum or checkpoint.stated_checksum(self.path) != self._checksum

    def has_vanished(self) -> bool:
        return self._file_stat is not None and file_stat(self.path) is None

    def save(self, state: State) -> None:
        self.content_id = content_id(state)
        if self.was_replaced():
            theirs = self.path
            self.path = self._conflict_file()
            self.warn(
                f"another program changed {theirs}: this node now saves to {self.path}: "
                "to take that program's model, call load"
            )
        if self._lock and not self._lock_file().exists():  # Its folder was moved or deleted.
            with suppress(OSError):
                self._claim("give each its own")
        self._checksum = checkpoint.overwrite(self.path, state)
        self._file_stat = file_stat(self.path)

    def return_home(self, stat: FileStat) -> None:
        """Save to the checkpoint again, whose file of that `file_stat` has been read or kept."""
        self.path = self.home
        self._file_stat = stat

    def later_conflicts(self) -> list[Path]:
        """The files that an earlier run saved to, after another program had changed this one."""
        pattern = f"{glob.escape(self.home.stem)}.conflict-*{glob.escape(self.home.suffix)}"
        files = sorted(self.home.parent.glob(pattern))
        return [file for file in files if file.stat().st_mtime > (self.saved_at or 0)]

    def keep_foreign_file(self) -> None:
        """Keep what another program has put in the checkpoint's place, if anything."""
        if self.home.is_file() and (self.path != self.home or self.was_replaced()):
            self._add_revision("load over another program's file", partial(_copy, self.home))

    def keep(self, learner: Learner, cause: str) -> Revision:
        """Keep a running model as a revision."""
        return self._add_revision(cause, learner.save)

    def keep_file(self, cause: str) -> Revision | None:
        """Keep the file as it is, if there is one."""
        if not self.path.is_file():
            return None
        return self._add_revision(cause, partial(_copy, self.path))

    def close(self) -> None:
        if self._lock:
            self._lock.close()

    def _add_revision(self, cause: str, write: Callable[[Path], object]) -> Revision:
        try:
            revision = self.revisions.add(cause, write)
        except InputError as error:
            raise InputError(f"refused, as the model as it is cannot be kept: {error}") from None
        self.revisions.prune()
        return revision

    def _claim(self, remedy: str) -> None:
        """Lock the file. The system frees the lock however the process ends."""
        self.home.parent.mkdir(parents=True, exist_ok=True)
        lock = self._lock_file().open("ab")
        deadline = time.monotonic() + _LOCK_WAIT
        while time.monotonic() < deadline:
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self.close()
                self._lock = lock
                return
            time.sleep(0.1)
        lock.close()
        raise InputError(f"checkpoint: another node is using {self.home}: {remedy}")

    def _lock_file(self) -> Path:
        return self.home.with_name(f".{self.home.name}.lock")

    def _conflict_file(self) -> Path:
        names = (self.home.with_stem(f"{self.home.stem}.conflict-{n}") for n in count(1))
        return next(name for name in names if not os.path.exists(name))


def _copy(source: Path, target: Path) -> None:
    with replacing(target, is_durable=True) as partial_copy:
        shutil.copyfile(source, partial_copy)
