"""Joins labels to their cloud on the exact stamp, whichever comes first."""

from collections import deque
from typing import Any, NamedTuple

_MOST_BYTES = 400 << 20
_MOST_MESSAGES = 2000
_EARLY = 5.0
"""The most seconds for which labels wait for their cloud."""
_SETTLING = 1.0
"""Seconds for which labels of the newest cloud wait, in case the next one has its stamp too."""


class Pair(NamedTuple):
    labels: Any
    cloud: Any
    """None if no cloud has their stamp."""
    is_ambiguous: bool = False
    """Different clouds have it."""


class _Held(NamedTuple):
    message: Any
    arrival: float
    stamp: tuple[int, int]
    is_ambiguous: bool = False


class Pairing:
    """It keeps messages by arrival, never by stamp: a bag loops, and simulated time jumps back."""

    def __init__(self, wait: float) -> None:
        self._wait = wait
        self._clouds: deque[_Held] = deque()
        self._labels: deque[_Held] = deque()

    def add_cloud(self, cloud: Any, now: float) -> list[Pair]:
        """Like the next two, it returns the labels whose waiting has ended."""
        stamp = stamp_of(cloud)
        # A bag that loops repeats its stamps with the same points, which does no harm.
        twin = self._newest(stamp)
        differs = twin is not None and (twin.is_ambiguous or twin.message.data != cloud.data)
        self._clouds.append(_Held(cloud, now, stamp, differs))
        pairs = self.settled(now)
        for _ in range(_surplus(self._clouds)):
            self._clouds.popleft()
        while self._clouds and self._clouds[0].arrival < now - self._wait:
            self._clouds.popleft()
        return pairs

    def add_labels(self, labels: Any, now: float) -> list[Pair]:
        self._labels.append(_Held(labels, now, stamp_of(labels)))
        pairs, surplus = self.settled(now), _surplus(self._labels)
        return pairs + [Pair(self._labels.popleft().message, None) for _ in range(surplus)]

    def settled(self, now: float, *, at_once: bool = False) -> list[Pair]:
        """With `at_once`, no labels that have a cloud wait for the next one."""
        clouds = {held.stamp: held for held in self._clouds} if self._labels else {}
        pairs, waiting, self._labels = [], self._labels, deque()
        for labels in waiting:
            cloud, waited = clouds.get(labels.stamp), now - labels.arrival
            if cloud is None and waited > min(self._wait, _EARLY):
                pairs.append(Pair(labels.message, None))
            elif cloud is not None and (at_once or waited >= self._doubt(cloud)):
                pairs.append(Pair(labels.message, cloud.message, cloud.is_ambiguous))
            else:
                self._labels.append(labels)
        return pairs

    def drop_labels(self) -> int:
        """Returns how many were waiting."""
        dropped, self._labels = len(self._labels), deque()
        return dropped

    def _doubt(self, cloud: _Held) -> float:
        """The seconds in which another cloud with the stamp may come, and be the one they mean."""
        if cloud.is_ambiguous or cloud.stamp != self._clouds[-1].stamp:
            return 0
        return _EARLY if cloud.stamp == (0, 0) else _SETTLING

    def _newest(self, stamp: tuple[int, int]) -> _Held | None:
        return next((held for held in reversed(self._clouds) if held.stamp == stamp), None)


def stamp_of(message: Any) -> tuple[int, int]:
    return message.header.stamp.sec, message.header.stamp.nanosec


def _surplus(held: deque[_Held]) -> int:
    """How many of the oldest must go."""
    size = 0
    for kept, entry in enumerate(reversed(held)):
        size += len(entry.message.data)
        if size > _MOST_BYTES or kept == _MOST_MESSAGES:
            return len(held) - kept
    return 0
