"""Writing a ROS 2 bag in MCAP, whole or not at all."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rosbags import interfaces as qos
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from ...core.classes import ClassInfo
from ...errors import InputError
from ..files import new_folder
from .messages import ROS2, serialized, text
from .storage import Channel, Description

CLASSES = "/classes"
INPUT_CLASSES = "/input_classes"  # It names the field input_label.


def latched(depth: int) -> qos.Qos:
    """The QoS by which a late subscriber gets the last `depth` messages."""
    return qos.Qos(
        history=qos.QosHistory.KEEP_LAST,
        depth=depth,
        reliability=qos.QosReliability.RELIABLE,
        durability=qos.QosDurability.TRANSIENT_LOCAL,
        deadline=qos.QosTime(0, 0),
        lifespan=qos.QosTime(0, 0),
        liveliness=qos.QosLiveliness.AUTOMATIC,
        liveliness_lease_duration=qos.QosTime(0, 0),
        avoid_ros_namespace_conventions=False,
    )


class NewBag:
    """A bag that is being written."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._connections: dict[Channel, qos.Connection] = {}

    def declare(self, channel: Channel, description: Description) -> None:
        """Add a channel, unless it is there. A standard type needs no definition."""
        if channel in self._connections:
            return
        kind = channel[1]
        definition = description.definition
        digest = description.digest
        if not definition and kind in ROS2.fielddefs:
            definition = ROS2.generate_msgdef(kind, ros_version=2)[0]
            digest = digest or ROS2.hash_rihs01(kind)
        connection = self._writer.add_connection(
            *channel,
            msgdef=definition,
            rihs01=digest or "unknown",
            serialization_format=description.encoding,
            offered_qos_profiles=description.offers,
        )
        # rosbags demands a hash, but rosbag2 leaves one that it does not know empty.
        connection = connection._replace(digest=digest)
        self._writer.connections[-1] = connection
        self._connections[channel] = connection

    def write(self, topic: str, time: int, message: Any) -> None:
        channel = topic, message.__msgtype__
        is_latched = topic in (CLASSES, INPUT_CLASSES)
        self.declare(channel, Description(offers=(latched(1),) if is_latched else ()))
        self.write_bytes(channel, time, serialized(message))

    def write_bytes(self, channel: Channel, time: int, data: bytes) -> None:
        self._writer.write(self._connections[channel], time, data)

    def write_classes(self, time: int, table: Sequence[ClassInfo], topic: str = CLASSES) -> None:
        entries = [{"id": n, **info._asdict()} for n, info in enumerate(table) if info.name]
        self.write(topic, time, text(json.dumps(entries)))


@contextmanager
def new_bag(path: Path) -> Iterator[NewBag]:
    """Yield a bag to write. It appears only when it is whole, and never in another's place."""
    if path.suffix.lower() in (".bag", ".mcap", ".db3"):
        raise InputError(f"output: a ROS 2 bag is a folder: leave {path.suffix} out of {path}")
    with new_folder(path) as partial:
        # Version 9 changed the QoS profiles to a form that Humble cannot read.
        writer = Writer(partial, version=8, storage_plugin=StoragePlugin.MCAP)
        writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
        with writer:
            yield NewBag(writer)
