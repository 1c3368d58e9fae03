"""What a bag and a folder of clouds have in common, and the opening of either."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import InputError, naming_memory
from ..frames.tf import Frames
from ..io.pointcloud2 import Cloud
from ..settings import Settings

Warn = Callable[[str], object]


class Entry(NamedTuple):
    """A cloud of a recording, or another message of a bag, before it is read."""

    source: str | Path  # Its topic, or its file.
    read: Callable[[], Cloud] | None
    message: Any = None  # A bag's RawMessage.
    drive: int = 0  # It differs between clouds that do not belong together.
    content: Any = None  # That message decoded, if it is a cloud.


class RecordingStep(NamedTuple):
    """One place on a recording's timeline."""

    title: str  # The file's name, or the time since the first cloud.
    clouds: list[Cloud]  # The first lidar's cloud, then any others' clouds until its next one.
    fault: str = ""  # Why a cloud could not be read.
    drive: int = 0


class Recording(ABC):
    """A bag, or cloud files. One thread at a time may read it, and each reading ends the last."""

    path: Path

    @abstractmethod
    def __len__(self) -> int:
        """The number of steps."""

    @abstractmethod
    def count(self, topics: Collection[str] = ()) -> int:
        """The number of entries."""

    @abstractmethod
    def entries(self, frames: Frames, topics: Collection[str] = ()) -> Iterator[Entry]:
        """The clouds, and a bag's poses and `topics`. New `frames` get the poses round each."""

    @abstractmethod
    def steps(self, first: int, frames: Frames) -> Iterator[RecordingStep]:
        """Every step from that number on. A bad cloud is a step's fault, and ends nothing."""


@contextmanager
def open_recording(
    path: Path, settings: Settings, warn: Warn, bin_width: int | None = None
) -> Iterator[Recording]:
    """Open a bag, a folder or a cloud file, without reading its clouds."""
    from ..io.bags.reading import Bag, is_bag
    from ..io.cloud_files.targets import clouds_of
    from .bag import BagRecording
    from .files import FileRecording

    if is_bag(path):
        with Bag(path) as bag:
            yield BagRecording(bag, settings, warn)
    elif settings.topic:
        raise InputError(f"topic: {path} is not a bag: leave it out")
    else:
        yield FileRecording(path, clouds_of([path]), bin_width)


@contextmanager
def naming(source: str | Path | None) -> Iterator[None]:
    """Put a file's name, if there is one, before any error that its cloud causes."""
    if source is None:
        yield
        return
    try:
        with naming_memory():
            yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
