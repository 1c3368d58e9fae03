"""A bag as a recording: its clouds, each with the poses that were recorded round it."""

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import chain, takewhile
from typing import Any

from ..errors import InputError
from ..frames.tf import Frames
from ..io.bags.messages import CLOUD, ODOMETRY, OLD_TRANSFORMS, TRANSFORMS
from ..io.bags.reading import Bag, RawMessage
from ..io.pointcloud2 import SECOND, decode
from ..settings import Settings, comma_list
from ..settings.robot import lidar_topics
from .recording import Entry, Recording, RecordingStep, Warn

_POSE_LOOKAHEAD = SECOND // 2  # A cloud's transform is interpolated from those that follow it.
_POSE_LOOKBACK = 5 * SECOND // 2  # At a jump. Transforms are interpolated over 2 s at most.
_MAX_STEP = 2 * SECOND  # If the first lidar falls silent, its last step must end all the same.

Position = tuple[int, int]  # In a bag: the number of one of its files, and a time in that.


class BagRecording(Recording):
    """A step for each cloud of the first lidar."""

    def __init__(
        self, bag: Bag, settings: Settings, warn: Warn, usual_topic: str | None = None
    ) -> None:
        """The lidars are those of the setting `topic`, or else the usual or the only one."""
        self.bag = bag
        self.path = bag.path
        clouds = [topic for topic, kind in bag.types.items() if kind == CLOUD]
        self.label_topics = [topic for topic in clouds if topic.rpartition("/")[2] == "labels"]
        others = [topic for topic in clouds if topic not in self.label_topics]
        if self.label_topics and len(others) == 1:
            usual_topic = usual_topic or others[0]
        given = comma_list(settings.topic or "")
        lidars = bag.cloud_topics(given or lidar_topics(usual_topic), or_only=not given)
        self.lidars = [*dict.fromkeys(lidars)]
        self.poses = bag.pose_topics(settings.odom_topic, self.lidars[0])
        self.pose_topics = [*self.poses.moving, *self.poses.static, *self.poses.odometry]
        self._warn = warn
        self._file_numbers = {file: number for number, file in enumerate(bag.files)}
        self._damage = f"{bag.path} lacks a cloud that its index lists"

    def __len__(self) -> int:
        return len(self._positions)

    def count(self, topics: Collection[str] = ()) -> int:
        return sum(self._channels(topics).values())

    def entries(self, frames: Frames, topics: Collection[str] = ()) -> Iterator[Entry]:
        self._add_poses(frames, self._first_poses())
        for message in self._after_poses(self.bag.raw_messages(self._channels(topics)), frames):
            if message.topic in self.lidars and message.kind == CLOUD:
                # Unlike a cloud with bad fields, a damaged message ends the reading.
                content = self.bag.decode(message)
                read = partial(decode, content, message.topic)
                yield Entry(message.topic, read, message, content=content)
            else:
                yield Entry(message.topic, None, message)

    def steps(self, first: int, frames: Frames) -> Iterator[RecordingStep]:
        if first >= len(self):
            return
        self._add_poses_before(self._positions[first], frames)
        messages = self._messages_from(first)
        groups = self._groups(self._after_poses(messages, frames) if self.pose_topics else messages)
        group = None
        for position in self._positions[first:]:
            while not group or self._position_of(group[0]) < position:
                group = next(groups, None)
                if not group:
                    break
            title = f"{(position[1] - self._positions[0][1]) / SECOND:.1f} s"
            if group and self._position_of(group[0]) == position:
                yield self._step(title, group)
                group = None
            else:
                yield RecordingStep(title, [], self._damage)

    def _channels(self, topics: Collection[str]) -> dict[tuple[str, str], int]:
        return self.bag.channels_of([*self.lidars, *self.pose_topics, *topics])

    # Poses.

    @cached_property
    def _static_changes(self) -> list[RawMessage]:
        """The messages of static transforms that say something new. Some robots repeat them."""
        changes = []
        known: dict[str, object] = {}
        for message in self.bag.raw_messages(self.bag.channels_of(self.poses.static)):
            transforms = getattr(self._pose_in(message), "transforms", ())
            said = {t.child_frame_id: (t.header.frame_id, t.transform) for t in transforms}
            if not said.items() <= known.items():
                known |= said
                changes.append(message)
        return changes

    def _first_poses(self) -> Iterator[RawMessage]:
        """How the frames are joined, which a bag may say only after its first clouds."""
        # Backwards, so that a static transform that changes later starts with its first value.
        yield from reversed(self._static_changes)
        # Without these, the first poses would be estimated, in another frame than the rest.
        moving = self.bag.channels_of([*self.poses.moving, *self.poses.odometry])
        start = None
        for message in self.bag.raw_messages(moving):
            start = message.time if start is None else start
            if message.time > start + _POSE_LOOKAHEAD:
                return
            yield message

    def _add_poses_before(self, position: Position, frames: Frames) -> None:
        bag = self.bag
        number, time = position
        ends = dict(self._positions)
        # A file that ends later is from before the clock was set back.
        files = [file for n, file in enumerate(bag.files[:number]) if ends.get(n, 0) <= time]
        channels = bag.channels_of(self.pose_topics)
        recent = bag.raw_messages(channels, time - _POSE_LOOKBACK, [*files, bag.files[number]])

        def is_earlier(message: RawMessage) -> bool:
            return self._position_of(message) < position

        with self._warning_of_damage():
            self._add_poses(frames, self._first_poses())
            self._add_poses(frames, takewhile(is_earlier, self._static_changes))
        with self._warning_of_damage():
            self._add_poses(frames, takewhile(is_earlier, recent))

    def _after_poses(self, messages: Iterable[RawMessage], frames: Frames) -> Iterator[RawMessage]:
        """Each message, once the frames have the poses that follow it.

        All are held, not only the clouds, so that a new bag is written in order.
        """
        held: deque[RawMessage] = deque()
        for message in messages:
            while held and abs(message.time - held[0].time) > _POSE_LOOKAHEAD:
                yield held.popleft()
            if message.topic in self.pose_topics:
                self._add_poses(frames, [message])
            held.append(message)
        yield from held

    def _add_poses(self, frames: Frames, messages: Iterable[RawMessage]) -> None:
        for message in messages:
            content = self._pose_in(message)
            if content is None:
                continue
            if message.topic in self.poses.odometry and message.kind == ODOMETRY:
                frames.add_odometry(content)
            elif message.kind in (TRANSFORMS, OLD_TRANSFORMS):
                frames.add_transforms(content, message.topic in self.poses.static)

    def _pose_in(self, message: RawMessage) -> Any:
        try:
            return self.bag.decode(message)
        except InputError:
            self._warn(f"{self.path}: a damaged message of {message.topic} gives no pose")
            return None

    # Seeking.

    def positions_of(self, topic: str) -> list[Position]:
        """Those of a topic's messages, in their order."""
        times = self.bag.times((topic, self.bag.types[topic]))
        return [(self._file_numbers[file], time) for file, time in times]

    def message_at(self, topic: str, position: Position) -> RawMessage:
        number, time = position
        channel = topic, self.bag.types[topic]
        for message in self.bag.raw_messages([channel], time, [self.bag.files[number]]):
            return message
        raise InputError(f"{self.path} lacks a message that its index lists")

    @cached_property
    def _positions(self) -> list[Position]:
        """Those of the steps."""
        positions = self.positions_of(self.lidars[0])
        if not positions:
            raise InputError(f"{self.path}: its index leads to no cloud: copy it again")
        return positions

    def _position_of(self, message: RawMessage) -> Position:
        return self._file_numbers[message.file], message.time

    def _is_step(self, message: RawMessage) -> bool:
        return message.topic == self.lidars[0] and message.kind == CLOUD

    def _messages_from(self, first: int) -> Iterator[RawMessage]:
        """The clouds and poses from a step on. After damage, they go on at the next step."""
        bag = self.bag
        channels = [*((topic, CLOUD) for topic in self.lidars), *bag.channels_of(self.pose_topics)]
        while first < len(self):
            number, time = position = self._positions[first]
            step = bisect_left(self._positions, position) - 1  # Clouds may share a time.
            own = bag.raw_messages(channels, time, [bag.files[number]])
            later = bag.raw_messages(channels, None, bag.files[number + 1 :])
            with self._warning_of_damage():
                for message in chain(own, later):
                    if self._is_step(message):
                        step += 1
                        position = self._position_of(message)
                    if step >= first or message.kind != CLOUD:
                        yield message
                return
            first = bisect_right(self._positions, position)

    def _groups(self, messages: Iterator[RawMessage]) -> Iterator[list[RawMessage]]:
        """Each cloud of the first lidar, with those of the others that follow it."""
        group: list[RawMessage] = []
        for message in messages:
            is_step = self._is_step(message)
            if group and (is_step or message.time - group[0].time > _MAX_STEP):
                yield group
                group = []
            if is_step and len(self.lidars) == 1:
                yield [message]
            elif is_step or (group and message.kind == CLOUD):
                group.append(message)
        if group:
            yield group

    def _step(self, title: str, group: list[RawMessage]) -> RecordingStep:
        clouds = []
        fault = ""
        for message in group:
            try:
                clouds.append(decode(self.bag.decode(message), message.topic))
            except InputError as error:
                fault = fault or f"{message.topic}: {error}"
        return RecordingStep(title, clouds, fault)

    @contextmanager
    def _warning_of_damage(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._damage = str(error)
            self._warn(self._damage)
