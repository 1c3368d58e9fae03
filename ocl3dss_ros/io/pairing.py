"""Joins labels to their cloud on the exact stamp, whichever comes first."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .cloud import frame_of
from .labels import has_positions

_MAX_BYTES = 400 << 20
_MAX_MESSAGES = 2000
_MAX_EARLY = 5.0  # Seconds for which labels wait for their cloud.
_SETTLING_TIME = 1.0  # Seconds for which they wait for a later one, which may repeat their stamp.


class Pair(NamedTuple):
    """A message of labels, with the clouds that have its stamp: one in each frame at most."""

    labels: Any
    clouds: tuple[Any, ...]
    is_ambiguous: bool = False  # Different clouds have it.


@dataclass
class _Waiting:
    """A cloud or labels that wait for the other."""

    message: Any
    arrival: float
    stamp: tuple[int, int]
    is_ambiguous: bool = False
    clouds: dict[str, Any] = field(default_factory=dict)  # For labels: those with their stamp.

    @property
    def frame(self) -> str:
        return frame_of(self.message.header.frame_id)

    def meet(self, cloud: "_Waiting") -> None:
        """A bag that loops repeats its stamps with the same points, which does no harm."""
        twin = self.clouds.get(cloud.frame, cloud.message)
        differs = twin is not cloud.message and not np.array_equal(twin.data, cloud.message.data)
        self.clouds[cloud.frame] = cloud.message
        self.is_ambiguous |= differs or cloud.is_ambiguous

    def pair(self) -> Pair:
        """Positions may lie in any lidar's cloud, but labels in order fit only one."""
        is_unclear = len(self.clouds) > 1 and not has_positions(self.message)
        return Pair(self.message, (*self.clouds.values(),), self.is_ambiguous or is_unclear)


class Pairing:
    """The messages that wait, by arrival and not by stamp: a bag loops, and time may jump back."""

    def __init__(self, wait: float) -> None:
        self._wait = wait
        self._clouds: deque[_Waiting] = deque()
        self._labels: deque[_Waiting] = deque()
        self._last_stamp = (0, 0)

    def add_cloud(self, cloud: Any, now: float) -> list[Pair]:
        """Take a cloud. Like the next two, it returns the labels whose waiting has ended."""
        waiting = _Waiting(cloud, now, stamp_of(cloud))
        if twin := self._newest(waiting.stamp).get(waiting.frame):
            differs = not np.array_equal(twin.message.data, cloud.data)
            waiting.is_ambiguous = twin.is_ambiguous or differs
        self._clouds.append(waiting)
        self._last_stamp = waiting.stamp
        for _ in range(_surplus(self._clouds)):
            self._clouds.popleft()
        while self._clouds and self._clouds[0].arrival < now - self._wait:
            self._clouds.popleft()
        for labels in self._labels:
            if labels.stamp == waiting.stamp and self._may_label(labels, waiting):
                labels.meet(waiting)
        # The stream has gone past these, so no further cloud is about to repeat their stamp.
        return self._take(lambda labels: bool(labels.clouds) and labels.stamp < waiting.stamp)

    def add_labels(self, labels: Any, now: float) -> list[Pair]:
        waiting = _Waiting(labels, now, stamp_of(labels))
        self._labels.append(waiting)
        for cloud in self._newest(waiting.stamp).values():
            if self._may_label(waiting, cloud):
                waiting.meet(cloud)
        return [Pair(self._labels.popleft().message, ()) for _ in range(_surplus(self._labels))]

    def settled(self, now: float, *, at_once: bool = False) -> list[Pair]:
        """With `at_once`, labels that have a cloud wait for no other."""

        def has_waited(labels: _Waiting) -> bool:
            if not labels.clouds:
                return now - labels.arrival > min(self._wait, _MAX_EARLY)
            # Stamps that have jumped back will come to this one again, and zero may come always.
            may_repeat = labels.stamp == (0, 0) or labels.stamp > self._last_stamp
            return at_once or now - labels.arrival >= (_MAX_EARLY if may_repeat else _SETTLING_TIME)

        return self._take(has_waited)

    def drop_labels(self) -> int:
        """Drop the labels that wait, and return how many they were."""
        return len(self._take(lambda _: True))

    def _take(self, is_due: Callable[[_Waiting], bool]) -> list[Pair]:
        pairs = []
        waiting = self._labels
        self._labels = deque()
        for labels in waiting:
            if labels.is_ambiguous or is_due(labels):
                pairs.append(labels.pair())
            else:
                self._labels.append(labels)
        return pairs

    def _newest(self, stamp: tuple[int, int]) -> dict[str, _Waiting]:
        """The newest cloud of each frame that has this stamp."""
        return {waiting.frame: waiting for waiting in self._clouds if waiting.stamp == stamp}

    def _may_label(self, labels: _Waiting, cloud: _Waiting) -> bool:
        """Lidars may share their stamps, so labels in order go by the frame, if it is a lidar's."""
        if labels.frame == cloud.frame or has_positions(labels.message):
            return True
        return all(labels.frame != other.frame for other in self._clouds)


def stamp_of(message: Any) -> tuple[int, int]:
    """A message's stamp, as seconds and nanoseconds."""
    return message.header.stamp.sec, message.header.stamp.nanosec


def _surplus(waiting: deque[_Waiting]) -> int:
    """How many of the oldest must go."""
    size = 0
    for kept, entry in enumerate(reversed(waiting)):
        size += len(entry.message.data)
        if size > _MAX_BYTES or kept == _MAX_MESSAGES:
            return len(waiting) - kept
    return 0
