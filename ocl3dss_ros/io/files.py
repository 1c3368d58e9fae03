"""Reading text, writing files and folders whole or not at all, and where caches go."""

import fcntl
import glob
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from ..errors import InputError

_ABANDONED_AFTER = 600.0  # Seconds after which a draft that nobody has locked is removed.


def cache_folder() -> Path:
    """Where statistics and text embeddings are cached."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ocl3dss"
    return Path(os.environ.get("OCL3DSS_CACHE") or default)


def read_text(path: Path, prefix: str = "", if_missing: str = "") -> str:
    """A UTF-8 file's text. An error's message starts with `prefix`, or is `if_missing`."""
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        if if_missing and isinstance(error, FileNotFoundError):
            raise InputError(if_missing) from None
        raise InputError(f"{prefix}cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{prefix}{path} is not UTF-8 text: save it as UTF-8") from None


def require_writable(setting: str, path: Path) -> None:
    """Refuse a file that could not be written, before a long run and not after it."""
    if os.path.isdir(path):
        raise InputError(f"{setting}: {path} is a folder, where a file must go: choose another")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(
            f"{setting}: cannot write in {path.parent}: {error.strerror}: choose another folder"
        ) from None


def require_own(path: Path, mark: bytes) -> None:
    """Refuse to write over a file that lacks what every such file of ours has."""
    try:
        is_foreign = path.is_file() and path.stat().st_size and mark not in path.read_bytes()
    except OSError as error:
        raise InputError(f"output: cannot read {path}: {error.strerror}") from None
    if is_foreign:
        raise InputError(
            f"output: {path} is some other file, and would be overwritten: "
            "move it, or choose another output"
        )


@contextmanager
def replacing(path: Path, *, is_durable: bool = False) -> Iterator[Path]:
    """Yield a file to write, which then takes the place of `path` in one step.

    A power cut leaves either file. With `is_durable`, it leaves the new one once this has ended.
    """
    path = path.resolve()
    try:
        with _draft_of(path) as partial:
            # The old file's mode, or the usual one: a writer may let only the owner read.
            partial.touch()
            mode = (path if path.exists() else partial).stat().st_mode
            yield partial
            with suppress(OSError):  # FAT has no modes.
                partial.chmod(mode)
            with partial.open("rb") as written:
                os.fsync(written.fileno())
            partial.replace(path)
        if is_durable:
            _sync_folder(path.parent)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Some network file systems cannot.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _draft_of(path: Path) -> Iterator[Path]:
    """Yield the same name in a hidden folder beside it, which also takes temporary files.

    The folder is locked while it is in use, so that the next writer knows one that a kill left.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    for leftover in path.parent.glob(f".{'[0-9a-f]' * 8}.{glob.escape(path.name)}"):
        with suppress(OSError), _locked(leftover) as is_locked:
            # A living writer's folder is empty until it has its lock.
            is_dead = is_locked and leftover.is_dir() and any(leftover.iterdir())
            if is_dead or time.time() - leftover.stat().st_mtime > _ABANDONED_AFTER:
                remove(leftover)
    folder = path.with_name(f".{uuid4().hex[:8]}.{path.name}")
    folder.mkdir()
    try:
        with _locked(folder, wait=True):
            yield folder / path.name
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def walk(top: Path, on_error: Any = None) -> Iterator[tuple[Path, list[str], list[str]]]:
    """As os.walk, but sorted, and through links, which may lead back to a folder above."""
    seen = set()
    for folder, children, files in os.walk(top, onerror=on_error, followlinks=True):
        seen.add(os.path.realpath(folder))
        children[:] = sorted(c for c in children if os.path.realpath(f"{folder}/{c}") not in seen)
        yield Path(folder), children, files


def remove(path: Path) -> None:
    """Delete a file, or a folder with all that is in it."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()


@contextmanager
def _locked(path: Path, *, wait: bool = False) -> Iterator[bool]:
    """Lock a path, and yield False if its file system cannot. BlockingIOError if it is taken."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            is_locked = True
        except BlockingIOError:
            raise
        except OSError:
            is_locked = False
        yield is_locked
    finally:
        os.close(descriptor)


def require_new_folder(path: Path) -> None:
    """Refuse a path at which there is anything but an empty folder."""
    try:
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise InputError(f"output: {path} exists and is never overwritten: choose a new folder")
    except OSError as error:
        raise InputError(f"output: cannot write {path}: {error.strerror}") from None


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a folder to make. It appears only when it is whole, and never in another's place."""
    require_new_folder(path)
    try:
        path = path.resolve()
        with _draft_of(path) as partial:
            yield partial
            partial.rename(path)
    except OSError as error:
        raise InputError(f"output: cannot write {path}: {error.strerror}") from None
