"""What the readers of data sets on disk share, and their cache, whose loss only costs time."""

import logging
import os
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

import numpy as np

from ..core.scan import Array, Labels, Scan
from ..errors import InputError
from ..io.files import cache_folder, replacing
from ..settings import Settings
from .base import Dataset, Scene

_CACHE_VERSION = 1  # Raise it when a reader's result for the same files changes.
_unwritable: set[Path] = set()

logger = logging.getLogger(__name__)


class StoredDataset(Dataset):
    """A data set on disk. A subclass lists its scenes, and says how to read one."""

    _variant = ""  # Whatever besides the files decides the labels.

    def __init__(self, settings: Settings) -> None:
        self._data = data_folder(settings)

    @abstractmethod
    def _files(self, scene: Scene) -> Sequence[Path]:
        """Every file that the scene is read from."""

    @abstractmethod
    def _read(self, scene: Scene) -> tuple[Scan, Labels]: ...

    def _checked_labels(self, scene: Scene) -> Labels:
        """The labels, or any error that reading the scene would raise."""
        return self._read(scene)[1]

    def read(self, scene: Scene) -> tuple[Scan, Labels]:
        with naming_file_errors():
            return self._read(scene)

    def point_counts(self, scenes: Sequence[Scene]) -> Array:
        kind = f"{type(self).__name__.lower()}_counts"
        source = self._data / self._variant
        stored = load_cached(kind, source, "stamps", "counts")
        known = dict(zip(stored[0].tolist(), stored[1], strict=True)) if stored else {}
        known_before = len(known)
        counts = np.zeros((len(scenes), len(self.classes)), np.int64)
        try:
            with naming_file_errors():
                for row, scene in enumerate(scenes):
                    stamp = file_stamp(self._files(scene))
                    if stamp not in known:
                        known[stamp] = self._count(self._checked_labels(scene))
                    counts[row] = known[stamp]
        finally:
            # Also after an error, so that mending one file does not mean reading all again.
            if len(known) > known_before:
                arrays = {"stamps": np.array(list(known)), "counts": np.array([*known.values()])}
                store_cached(kind, source, arrays)
        return counts


def data_folder(settings: Settings) -> Path:
    """The folder that the setting `data` names, which must exist."""
    if settings.data is None:
        raise InputError(f"data: dataset {settings.dataset} needs it: give its folder")
    if not settings.data.is_dir():
        fault = "is not a folder" if settings.data.exists() else "does not exist"
        raise InputError(f"data: {settings.data} {fault}: give the folder of {settings.dataset}")
    return settings.data.resolve()


def listing(folder: Path, pattern: str = "*") -> list[Path]:
    """A folder's entries, sorted and without hidden ones. Unlike glob, it reports errors."""
    visible = (path for path in folder.iterdir() if not path.name.startswith("."))
    return sorted(path for path in visible if path.match(pattern))


def raw_scan(file: Path, width: int) -> Scan:
    """A scan that has `width` floats a point, of which x, y, z and intensity come first."""
    points = np.fromfile(file, "<f4").reshape(-1, width)
    return Scan(points[:, :3], intensity=points[:, 3])


def labels_of_scan(scan_file: Path, width: int, label_file: Path, dtype: str) -> Array:
    """A raw file's labels, one for each point of a scan that has `width` floats a point."""
    # Any bytes are valid floats, so the size says all that reading the scan would.
    with scan_file.open("rb") as scan:
        size = scan.seek(0, os.SEEK_END)
    points, rest = divmod(size, 4 * width)
    if rest or not points:
        raise InputError(
            f"{scan_file} is truncated ({size} bytes, at {4 * width} a point): unpack it again"
        )
    content = label_file.read_bytes()
    label_bytes = np.dtype(dtype).itemsize
    if len(content) != label_bytes * points:
        raise InputError(
            f"{label_file} has {len(content) // label_bytes} labels ({len(content)} bytes) for "
            f"the {points} points of {scan_file.name}: one of them is truncated "
            "or from another scan, so unpack both again"
        )
    return np.frombuffer(content, dtype)


@contextmanager
def naming_file_errors() -> Iterator[None]:
    """Turn an error in reading a data set's file into one line."""
    try:
        yield
    except OSError as error:
        missing = isinstance(error, FileNotFoundError)
        remedy = "unpack the data set again" if missing else "check the file and its permissions"
        raise InputError(
            f"cannot read {error.filename or 'the data set'}: {error.strerror or error}: {remedy}"
        ) from None


def file_stamp(files: Iterable[Path]) -> str:
    """A digest that changes with any file's path, size or modification time."""
    states = [(str(file), file.stat()) for file in files]
    return _digest([(name, state.st_size, state.st_mtime_ns) for name, state in states])


def load_cached(kind: str, source: Path, *names: str) -> list[Array] | None:
    """The named arrays stored for `source`, or None."""
    try:
        with _cache_file(kind, source).open("rb") as file, np.load(file) as arrays:
            return [arrays[name] for name in names]
    except Exception:  # Damage surfaces as errors of zipfile, NumPy, the tokenizer and more.
        return None


def store_cached(kind: str, source: Path, arrays: dict[str, Array]) -> None:
    """Keep arrays for `source`, or warn once that the cache cannot be written."""
    path = _cache_file(kind, source)
    try:
        with replacing(path) as partial:
            np.savez(partial, **arrays)  # type: ignore[arg-type, unused-ignore]
    except InputError as error:
        if path.parent not in _unwritable:
            _unwritable.add(path.parent)
            logger.warning("%s. Going on without a cache: OCL3DSS_CACHE moves it.", error)


def _cache_file(kind: str, source: Path) -> Path:
    return cache_folder() / "datasets" / kind / f"{_digest(str(source))}.npz"


def _digest(value: object) -> str:
    return sha256(ascii((_CACHE_VERSION, value)).encode()).hexdigest()[:32]
