"""Writing a folder whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError
from .files import draft_of


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a folder to make. It appears only when it is whole, and never in another's place."""
    try:
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise InputError(f"output: {path} exists and is never overwritten: choose a new folder")
        path = path.resolve()
        with draft_of(path) as partial:
            yield partial
            partial.rename(path)
    except OSError as error:
        raise InputError(f"output: cannot write {path}: {error.strerror}") from None
