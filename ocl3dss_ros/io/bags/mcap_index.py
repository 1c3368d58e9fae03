"""When an MCAP file's messages were recorded and where they lie, without reading them."""

from array import array
from bisect import bisect_left
from collections.abc import Collection, Iterator
from copy import copy
from functools import cached_property
from struct import Struct, iter_unpack
from typing import Any, NamedTuple

_RECORD = Struct("<BQ")
"""A record's kind and length."""
_MESSAGE_HEAD = Struct("<H4xQ")
"""A message's channel and time."""
_INDEX_HEAD = Struct("<9xHI")
"""A message index's channel, and the length of its times and offsets."""
_MESSAGE, _CHUNK = 5, 6


class _Loose(NamedTuple):
    """The messages of a file without chunks."""

    channels: "array[int]"
    times: "array[int]"
    offsets: "array[int]"


class McapIndex:
    """Adds to rosbags' reader, which knows only the span of each chunk."""

    def __init__(self, reader: Any) -> None:
        self._reader = reader
        for chunk in reader.chunks:
            if not chunk.message_index_offsets:  # rosbags would take the chunk to be empty.
                chunk.channel_count.update(dict.fromkeys(reader.channels, 1))

    def times(self, channels: Collection[int]) -> Iterator[int]:
        """In any order, and without those in chunks that have no message index."""
        file = self._reader.bio
        for chunk in self._reader.chunks:
            for channel in chunk.message_index_offsets.keys() & channels:
                file.seek(chunk.message_index_offsets[channel])
                _, length = _INDEX_HEAD.unpack(file.read(_INDEX_HEAD.size))
                yield from (time for (time,) in iter_unpack("<Q8x", file.read(length)))
        loose = zip(self._loose.channels, self._loose.times, strict=True)
        yield from (time for channel, time in loose if channel in channels)

    def reader_from(self, start: int) -> Any:
        """A reader that passes over earlier messages. Without chunks, rosbags would read all."""
        reader, (_, times, offsets) = copy(self._reader), self._loose
        if times:
            reader.data_start = offsets[min(bisect_left(times, start), len(times) - 1)]
        return reader

    @cached_property
    def _loose(self) -> _Loose:
        file, offset = self._reader.bio, self._reader.data_start
        loose = _Loose(array("H"), array("Q"), array("Q"))
        while not self._reader.chunks and offset < self._reader.data_end:
            file.seek(offset)
            kind, length = _RECORD.unpack(file.read(_RECORD.size))
            if kind == _CHUNK:
                return _Loose(array("H"), array("Q"), array("Q"))
            if kind == _MESSAGE:
                head = _MESSAGE_HEAD.unpack(file.read(_MESSAGE_HEAD.size))
                for column, value in zip(loose, (*head, offset), strict=True):
                    column.append(value)
            offset += _RECORD.size + length
        return loose
