"""What a recording is known by wherever it lies: the checksums of a few of its clouds."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from zlib import crc32

import numpy as np

from ..errors import InputError
from ..io.bags.messages import CLOUD
from .bag import BagRecording, Position
from .files import FileRecording
from .recording import Recording

_SAMPLES = 16
_CHUNK = 1 << 16  # Bytes that are read at a file's start, in its middle and at its end.


class CloudChecksums:
    """Each cloud's checksum, read on demand, by its file in the folder or its time in the bag."""

    def __init__(self, recording: Recording) -> None:
        self._readers = _readers_of(recording)
        self._known: dict[str, int | None] = {}

    def __len__(self) -> int:
        return len(self._readers)

    def of(self, key: str) -> int | None:
        """None if there is no such cloud, or it cannot be read."""
        if key in self._readers and key not in self._known:
            try:
                self._known[key] = self._readers[key]()
            except (InputError, OSError):
                self._known[key] = None
        return self._known.get(key)

    def samples(self) -> dict[str, int]:
        """Those of a few clouds, from the first to the last."""
        keys = list(self._readers)
        places = np.linspace(0, len(keys) - 1, min(len(keys), _SAMPLES)).round().astype(int)
        checksums = {keys[place]: self.of(keys[place]) for place in places}
        return {key: value for key, value in checksums.items() if value is not None}


def _readers_of(recording: Recording) -> dict[str, Callable[[], int]]:
    if isinstance(recording, BagRecording):
        # Not the lidar that the settings choose, as the bag is the same with any.
        topic = min(topic for topic, kind in recording.bag.types.items() if kind == CLOUD)
        positions = recording.positions_of(topic)
        return {str(at[1]): partial(_of_message, recording, topic, at) for at in positions}
    assert isinstance(recording, FileRecording)
    root = recording.path
    return {os.path.relpath(file, root): partial(_of_file, file) for file in recording.files}


def _of_message(recording: BagRecording, topic: str, position: Position) -> int:
    return crc32(recording.message_at(topic, position).data)


def _of_file(path: Path) -> int:
    size = path.stat().st_size
    checksum = crc32(str(size).encode())
    with path.open("rb") as file:
        for start in (0, size // 2, max(size - _CHUNK, 0)):
            file.seek(start)
            checksum = crc32(file.read(_CHUNK), checksum)
    return checksum
