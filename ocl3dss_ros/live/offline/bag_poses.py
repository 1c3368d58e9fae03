"""A bag's TF and odometry, and when the frames get them."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ...errors import InputError
from ...io.bags.messages import ODOMETRY, OLD_TRANSFORMS, TRANSFORMS
from ...io.bags.reading import Bag, RawMessage
from ..frames import Frames

_HOLD = 500_000_000
"""Nanoseconds of the recording. A cloud's transform is interpolated from those that follow it."""


class BagPoses:
    """Feeds frames with a bag's poses, so that each cloud finds those recorded round it."""

    def __init__(self, bag: Bag, odom_topic: str | None, warn: Callable[[str], object]) -> None:
        self._bag, self._warn = bag, warn
        self.moving, self.static, self.odometry = bag.pose_topics(odom_topic)
        self.topics = [*self.moving, *self.static, *self.odometry]
        self.static_changes: list[RawMessage] = []
        self._earliest: list[RawMessage] = []

    def find_frames(self) -> None:
        """Read how the frames are joined, which the bag may say only after its first clouds."""
        bag = self._bag
        known: dict[str, object] = {}
        for message in bag.raw_messages(bag.channels_of(self.static)):
            transforms = getattr(self._content(message), "transforms", ())
            said = {t.child_frame_id: (t.header.frame_id, t.transform) for t in transforms}
            if not said.items() <= known.items():  # Some robots repeat them all the time.
                known |= said
                self.static_changes.append(message)
        # Or else the first poses would be estimated, in another frame than the rest.
        for message in bag.raw_messages(bag.channels_of([*self.moving, *self.odometry])):
            if self._earliest and message.time > self._earliest[0].time + _HOLD:
                break
            self._earliest.append(message)

    def begin(self, frames: Frames) -> None:
        """Give new frames what `find_frames` has read."""
        # Backwards, so that a static transform that changes later starts with its first value.
        for message in (*reversed(self.static_changes), *self._earliest):
            self.add(message, frames)

    def held_back(self, messages: Iterable[RawMessage], frames: Frames) -> Iterator[RawMessage]:
        """Each message, once the frames have the poses that follow it.

        All are held, not only the clouds, so that a new bag is written in order.
        """
        held: deque[RawMessage] = deque()
        for message in messages:
            while held and abs(message.time - held[0].time) > _HOLD:
                yield held.popleft()
            if message.topic in self.topics:
                self.add(message, frames)
            held.append(message)
        yield from held

    def add(self, message: RawMessage, frames: Frames) -> None:
        if (content := self._content(message)) is None:
            return
        if message.topic in self.odometry and message.kind == ODOMETRY:
            frames.add_odometry(content)
        elif message.kind in (TRANSFORMS, OLD_TRANSFORMS):
            frames.add_transforms(content, message.topic in self.static)

    def _content(self, message: RawMessage) -> Any:
        try:
            return self._bag.decode(message)
        except InputError:
            self._warn(f"{self._bag.path}: a damaged message of {message.topic} gives no pose")
            return None
