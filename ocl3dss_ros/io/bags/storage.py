"""One file of a bag. It says itself what it holds, whatever the bag's metadata claims."""

import logging
import shutil
import sqlite3
import sys
from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing
from copy import copy
from functools import cached_property
from pathlib import Path
from struct import Struct, iter_unpack
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Qos
from rosbags.rosbag2.metadata import parse_qos

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_RECORD = Struct("<BQ")  # An MCAP record's opcode and length.
_MESSAGE_HEAD = Struct("<H4xQ")  # A message's channel and time.
_INDEX_HEAD = Struct("<9xHI")  # A message index's channel, and the length of its entries.
_MESSAGE_OPCODE = 5
_CHUNK_OPCODE = 6
ROS1 = (".bag", ".bag.active")
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # No serialised message starts with this.

Channel = tuple[str, str]  # A topic and its type.
Record = tuple[Channel, int, bytes]

logger = logging.getLogger(__name__)


class _Unchunked(NamedTuple):
    """The messages of a file without chunks."""

    channels: "array[int]"
    times: "array[int]"
    offsets: "array[int]"


class _McapIndex:
    """The times and offsets of an MCAP file's messages. rosbags knows only each chunk's span."""

    def __init__(self, reader: Any) -> None:
        self._reader = reader
        for chunk in reader.chunks:
            if not chunk.message_index_offsets:  # rosbags would take the chunk to be empty.
                chunk.channel_count.update(dict.fromkeys(reader.channels, 1))

    def times(self, channels: Collection[int]) -> Iterator[int]:
        """The messages' times, in any order, without those in chunks that have no index."""
        file = self._reader.bio
        for chunk in self._reader.chunks:
            for channel in chunk.message_index_offsets.keys() & channels:
                file.seek(chunk.message_index_offsets[channel])
                _, length = _INDEX_HEAD.unpack(file.read(_INDEX_HEAD.size))
                yield from (time for (time,) in iter_unpack("<Q8x", file.read(length)))
        found = zip(self._unchunked.channels, self._unchunked.times, strict=True)
        yield from (time for channel, time in found if channel in channels)

    def reader_from(self, start: int) -> Any:
        """A reader that passes over earlier messages. Without chunks, rosbags would read all."""
        reader = copy(self._reader)
        _, times, offsets = self._unchunked
        if times:
            reader.data_start = offsets[min(bisect_left(times, start), len(times) - 1)]
        return reader

    @cached_property
    def _unchunked(self) -> _Unchunked:
        file = self._reader.bio
        offset = self._reader.data_start
        found = _Unchunked(array("H"), array("Q"), array("Q"))
        while not self._reader.chunks and offset < self._reader.data_end:
            file.seek(offset)
            opcode, length = _RECORD.unpack(file.read(_RECORD.size))
            if opcode == _CHUNK_OPCODE:
                return _Unchunked(array("H"), array("Q"), array("Q"))
            if opcode == _MESSAGE_OPCODE:
                channel, time = _MESSAGE_HEAD.unpack(file.read(_MESSAGE_HEAD.size))
                found.channels.append(channel)
                found.times.append(time)
                found.offsets.append(offset)
            offset += _RECORD.size + length
        return found


class Description(NamedTuple):
    """What a bag says of a channel besides its name and type. Old bags say little."""

    definition: str = ""
    digest: str = ""  # ROS 2's hash of the type.
    encoding: str = "cdr"
    offers: tuple[Qos, ...] = ()
    is_latched: bool = False  # All that ROS 1 has of QoS.


class RosbagsStorage:
    """An MCAP file or a ROS 1 bag, through rosbags."""

    def __init__(self, reader: Any) -> None:
        self._reader = reader
        self._mcap = None if isinstance(reader, rosbag1.Reader) else _McapIndex(reader.storage)
        self.counts: Counter[Channel] = Counter()
        for connection in reader.connections:
            self.counts[connection.topic, connection.msgtype] += connection.msgcount
        if self.counts.total() < reader.message_count:  # MCAP need not count each topic's.
            self.counts = Counter((each.topic, each.msgtype) for each, _, _ in reader.messages())

    def times(self, channel: Channel) -> list[int]:
        ids = [connection.id for connection in self._connections([channel])]
        if self._mcap:
            times = [*self._mcap.times(ids)]
        else:
            times = [entry.time for number in ids for entry in self._reader.indexes[number]]
        if len(times) != self.counts[channel]:  # MCAP need not index its messages.
            times = [time for _, time, _ in self.records([channel], None)]
        return sorted(times)

    def records(self, channels: Collection[Channel], start: int | None) -> Iterator[Record]:
        if connections := self._connections(channels):  # To rosbags, no topic means every topic.
            reader = self._mcap.reader_from(start) if self._mcap and start else self._reader
            for connection, time, data in reader.messages(connections, start):
                yield (connection.topic, connection.msgtype), time, data

    def describe(self, channel: Channel) -> Description:
        found = self._connections([channel])
        first = found[0]
        if isinstance(self._reader, rosbag1.Reader):
            return Description(first.msgdef.data, is_latched=any(c.ext.latching for c in found))
        offers = tuple(offer for each in found for offer in each.ext.offered_qos_profiles)
        return Description(first.msgdef.data, first.digest, first.ext.serialization_format, offers)

    def _connections(self, channels: Collection[Channel]) -> list[Any]:
        return [each for each in self._reader.connections if (each.topic, each.msgtype) in channels]


class SqliteStorage:
    """An SQLite file. rosbags ignores its -wal, where a recorder that died left messages."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        rows = connection.execute("SELECT id, name, type FROM topics")
        self._channels = {number: (topic, kind) for number, topic, kind in rows}
        self.counts = Counter(dict.fromkeys(self._channels.values(), 0))
        counts = connection.execute("SELECT topic_id, count(*) FROM messages GROUP BY 1")
        for number, count in counts:
            if number in self._channels:
                self.counts[self._channels[number]] += count
            else:
                logger.warning("%d message(s) of the bag have no topic, and are skipped", count)

    def times(self, channel: Channel) -> list[int]:
        return [time for _, _, time in self._entries([channel], None)]

    def records(self, channels: Collection[Channel], start: int | None) -> Iterator[Record]:
        for row, number, time in self._entries(channels, start):
            found = self._connection.execute("SELECT data FROM messages WHERE rowid = ?", [row])
            yield self._channels[number], time, found.fetchone()[0]

    def describe(self, channel: Channel) -> Description:
        topic = self._row("topics WHERE name = ? AND type = ?", *channel)
        kind = {}
        if self._row("sqlite_master WHERE name = 'message_definitions'"):
            kind = self._row("message_definitions WHERE topic_type = ?", channel[1])
        return Description(
            kind.get("encoded_message_definition") or "",
            topic.get("type_description_hash") or "",
            topic.get("serialization_format") or "cdr",
            tuple(parse_qos(topic.get("offered_qos_profiles") or "")),
        )

    def _entries(self, channels: Collection[Channel], start: int | None) -> Iterator[Any]:
        """Each message's row, topic and time, not its data: without an index, SQLite sorts all."""
        if ids := [number for number, channel in self._channels.items() if channel in channels]:
            query = (
                "SELECT rowid, topic_id, timestamp FROM messages "
                f"WHERE topic_id IN ({','.join('?' * len(ids))}) AND timestamp >= ? "
                "ORDER BY timestamp, rowid"
            )
            rows = self._connection.execute(query, [*ids, -(2**63) if start is None else start])
            # Not from the cursor itself, which would then be closed, even after the file is.
            yield from iter(rows.fetchone, None)

    def _row(self, source: str, *values: str) -> dict[str, Any]:
        """A query's first row, by the names of its columns: each distribution has added some."""
        cursor = self._connection.execute(f"SELECT * FROM {source}", values)
        names = [column[0] for column in cursor.description]
        return dict(zip(names, cursor.fetchone() or (), strict=False))


def open_storage(path: Path, stack: ExitStack) -> RosbagsStorage | SqliteStorage:
    """Open one file of a bag, until `stack` closes."""
    if path.suffix.lower() == ".zstd":
        packed = path
        path = Path(stack.enter_context(TemporaryDirectory()), path.stem)
        with zstd.open(packed) as source, path.open("wb") as target:
            shutil.copyfileobj(source, target)
    is_ros1 = path.name.lower().endswith(ROS1)
    if is_ros1 or path.suffix.lower() == ".mcap":
        reader = rosbag1.Reader if is_ros1 else rosbag2.Reader
        return RosbagsStorage(stack.enter_context(reader(path)))
    path = path.resolve()
    is_unclosed = any(Path(f"{path}-{end}").exists() for end in ("wal", "journal"))
    # A closed one is opened so that SQLite needs no files beside it, as on a read-only disk.
    address = f"{path.as_uri()}?{'mode=ro' if is_unclosed else 'immutable=1'}"
    connection = sqlite3.connect(address, uri=True, check_same_thread=False)
    return SqliteStorage(stack.enter_context(closing(connection)))


def unpacked(data: bytes) -> bytes:
    """A message's bytes, which a recorder may have compressed."""
    return zstd.decompress(data) if data[:4] == _ZSTD_MAGIC else data
