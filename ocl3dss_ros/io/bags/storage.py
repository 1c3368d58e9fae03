"""One file of a bag. It says itself what it holds, whatever the bag's metadata claims."""

import logging
import shutil
import sqlite3
import sys
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Qos
from rosbags.rosbag2.metadata import parse_qos

from .mcap_index import McapIndex

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ROS1 = (".bag", ".bag.active")
_ZSTD = b"\x28\xb5\x2f\xfd"
"""No serialised message starts with this."""

Channel = tuple[str, str]
"""A topic and its type."""
Record = tuple[Channel, int, bytes]

logger = logging.getLogger(__name__)


class Description(NamedTuple):
    """What a bag says of a channel besides its name and type. Old bags say little."""

    definition: str = ""
    digest: str = ""  # ROS 2's hash of the type.
    encoding: str = "cdr"
    offers: tuple[Qos, ...] = ()
    is_latched: bool = False  # Which is all that ROS 1 has of QoS.


class Indexed:
    """An MCAP file or a ROS 1 bag, through rosbags."""

    def __init__(self, reader: Any) -> None:
        self._reader = reader
        self._mcap = None if isinstance(reader, rosbag1.Reader) else McapIndex(reader.storage)
        self.counts: Counter[Channel] = Counter()
        for link in reader.connections:
            self.counts[link.topic, link.msgtype] += link.msgcount
        if self.counts.total() < reader.message_count:  # MCAP need not count each topic's.
            self.counts = Counter((link.topic, link.msgtype) for link, _, _ in reader.messages())

    def times(self, channel: Channel) -> list[int]:
        ids = [link.id for link in self._links([channel])]
        if self._mcap:
            times = [*self._mcap.times(ids)]
        else:
            times = [entry.time for number in ids for entry in self._reader.indexes[number]]
        if len(times) != self.counts[channel]:  # MCAP need not index its messages.
            times = [time for _, time, _ in self.records([channel], None)]
        return sorted(times)

    def records(self, channels: Collection[Channel], start: int | None) -> Iterator[Record]:
        if links := self._links(channels):  # To rosbags, no topic means every topic.
            reader = self._mcap.reader_from(start) if self._mcap and start else self._reader
            for link, time, data in reader.messages(links, start):
                yield (link.topic, link.msgtype), time, data

    def describe(self, channel: Channel) -> Description:
        links = self._links([channel])
        definition = links[0].msgdef.data
        if isinstance(self._reader, rosbag1.Reader):
            return Description(definition, is_latched=any(link.ext.latching for link in links))
        offers = tuple(offer for link in links for offer in link.ext.offered_qos_profiles)
        return Description(definition, links[0].digest, links[0].ext.serialization_format, offers)

    def _links(self, channels: Collection[Channel]) -> list[Any]:
        return [link for link in self._reader.connections if (link.topic, link.msgtype) in channels]


class Database:
    """An SQLite file. rosbags ignores its -wal, where a recorder that died left messages."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        rows = connection.execute("SELECT id, name, type FROM topics")
        self._channels = {number: (topic, kind) for number, topic, kind in rows}
        self.counts = Counter(dict.fromkeys(self._channels.values(), 0))
        for number, count in connection.execute(
            "SELECT topic_id, count(*) FROM messages GROUP BY 1"
        ):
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
        """Without the data: in a file that lacks the index of times, SQLite would sort it all."""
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
        """The first one, by the names of its columns: each distribution has added some."""
        cursor = self._connection.execute(f"SELECT * FROM {source}", values)
        names = [column[0] for column in cursor.description]
        return dict(zip(names, cursor.fetchone() or (), strict=False))


def open_storage(path: Path, stack: ExitStack) -> Indexed | Database:
    """Open one file of a bag, until `stack` closes."""
    if path.suffix.lower() == ".zstd":
        packed, path = path, Path(stack.enter_context(TemporaryDirectory()), path.stem)
        with zstd.open(packed) as source, path.open("wb") as target:
            shutil.copyfileobj(source, target)
    if (is_ros1 := path.name.lower().endswith(ROS1)) or path.suffix.lower() == ".mcap":
        reader = rosbag1.Reader if is_ros1 else rosbag2.Reader
        return Indexed(stack.enter_context(reader(path)))
    path = path.resolve()
    is_unclosed = any(Path(f"{path}-{end}").exists() for end in ("wal", "journal"))
    # A closed one is opened so that SQLite needs no files beside it, as on a read-only disk.
    address = f"{path.as_uri()}?{'mode=ro' if is_unclosed else 'immutable=1'}"
    connection = sqlite3.connect(address, uri=True, check_same_thread=False)
    return Database(stack.enter_context(closing(connection)))


def unpacked(data: bytes) -> bytes:
    """A message's bytes, which a recorder may have compressed."""
    return zstd.decompress(data) if data[:4] == _ZSTD else data
