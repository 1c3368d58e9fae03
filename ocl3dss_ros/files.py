"""Writing files without ever leaving half of one, and where caches go."""

import glob
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from .errors import InputError

_ABANDONED = 600.0


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ocl3dss"
    return Path(os.environ.get("OCL3DSS_CACHE") or default)


def require_writable(setting: str, path: Path) -> None:
    """Fail before a long run, not after it."""
    if path.is_dir():
        raise InputError(f"{setting}: {path} is a folder, where a file must go: choose another")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(
            f"{setting}: cannot write in {path.parent}: {error.strerror}: choose another folder"
        ) from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a file to write, which then takes the place of `path` in one step."""
    path = path.resolve()
    partial = path.with_name(f".{uuid4().hex[:8]}.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        for left in path.parent.glob(f".{'[0-9a-f]' * 8}.{glob.escape(path.name)}"):
            with suppress(OSError):  # What a killed writer left. A living one's file is fresh.
                if time.time() - left.stat().st_mtime > _ABANDONED:
                    left.unlink()
        try:
            # The old file's mode, or the usual one: a writer may let only the owner read.
            partial.touch()
            mode = (path if path.exists() else partial).stat().st_mode
            yield partial
            with suppress(OSError):  # FAT has no modes.
                partial.chmod(mode)
            with partial.open("rb") as written:
                os.fsync(written.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
