"""Reading a ROS 1 bag, a ROS 2 bag's folder, or one of its .mcap or .db3 files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from ..errors import InputError, remedy_for
from .messages import CLOUD, ROS2

_SUFFIXES = (".bag", ".mcap", ".db3")
_METADATA = "metadata.yaml"


class Message(NamedTuple):
    topic: str
    time: int
    """When it was recorded, in nanoseconds."""
    content: Any


class Bag:
    """A context manager. `types` gives the message type of each topic that has messages."""

    def __init__(self, path: Path) -> None:
        self.path = path = path.parent if path.name == _METADATA else path
        if not path.exists():
            raise InputError(f"{path} does not exist: give a ROS 2 bag's folder or a ROS 1 .bag")
        if not is_bag(path):
            raise InputError(f"{path} is not a bag: give a ROS 2 bag's folder or a ROS 1 .bag")
        self._is_ros1 = path.is_file() and path.suffix.lower() == ".bag"
        self._reader: Any = None

    def __enter__(self) -> "Bag":
        with self._naming_damage():
            self._reader = (rosbag1 if self._is_ros1 else rosbag2).Reader(self.path)
            self._reader.open()
        self.types: dict[str, str] = {
            link.topic: link.msgtype for link in self._reader.connections if link.msgcount
        }
        return self

    def __exit__(self, *_: object) -> None:
        self._reader.close()

    def count(self, topic: str) -> int:
        return sum(link.msgcount for link in self._reader.connections if link.topic == topic)

    def cloud_topic(self, wanted: str, *, or_only: bool = True) -> str:
        """The topic of that name, with or without its leading slash, or the only cloud topic."""
        clouds = sorted(topic for topic, kind in self.types.items() if kind == CLOUD)
        named = [topic for topic in self.types if topic.strip("/") == wanted.strip("/")]
        choice = f"set topic to one of {', '.join(clouds)}" if clouds else ""
        if named and named[0] in clouds:
            return named[0]
        if named or not clouds:
            raise InputError(self._wrong_type(named or sorted(self.types), choice))
        if len(clouds) > 1 or not or_only:
            raise InputError(f"topic: {self.path} has no clouds on {wanted}: {choice}")
        return clouds[0]

    def messages(self, *topics: str, start: int | None = None) -> Iterator[Message]:
        """In the order of their times, from `start` on."""
        links = [link for link in self._reader.connections if link.topic in topics]
        if not links:
            return  # To rosbags, no topic means every topic.
        decode = (
            get_typestore(Stores.ROS1_NOETIC).deserialize_ros1
            if self._is_ros1
            else ROS2.deserialize_cdr
        )
        with self._naming_damage():
            for link, time, data in self._reader.messages(links, start):
                yield Message(link.topic, time, decode(data, link.msgtype))

    def _wrong_type(self, topics: list[str], choice: str) -> str:
        if not topics:
            return f"{self.path} holds no messages: record it again"
        remedies = {topic: remedy_for(self.types[topic]) for topic in topics}
        topic = next((topic for topic in topics if remedies[topic]), topics[0])
        remedy = ", or ".join(filter(None, (remedies[topic], choice)))
        return (
            f"{self.path} has {self.types[topic]} on {topic}, not {CLOUD}: "
            f"{remedy or 'record the topic on which the driver publishes clouds'}"
        )

    @contextmanager
    def _naming_damage(self) -> Iterator[None]:
        try:
            yield
        except PermissionError as error:
            raise InputError(f"cannot read {self.path}: {error.strerror}") from None
        except Exception as error:  # Damage surfaces as errors of zstd, SQLite, struct and more.
            cause = " ".join(str(error).split())[:200] or type(error).__name__
            mend = "rosbag reindex" if self._is_ros1 else "ros2 bag reindex or mcap recover"
            raise InputError(
                f"cannot read the bag {self.path} ({cause}): copy it again, or if its recording "
                f"was cut short, try {mend}"
            ) from None


def is_bag(path: Path) -> bool:
    """By its names alone."""
    if path.is_dir():
        return (path / _METADATA).exists() or any(path.glob("*.mcap")) or any(path.glob("*.db3"))
    return path.suffix.lower() in _SUFFIXES or path.name == _METADATA
