"""Joins labels to their cloud on the exact stamp, whichever comes first."""

from collections import deque
from typing import Any

_MOST_BYTES = 400 << 20
_MOST_MESSAGES = 2000
_EARLY = 5.0
"""The most seconds for which labels wait for their cloud."""


class Recent:
    """Messages by arrival, never by stamp: a bag loops, and simulated time jumps back."""

    def __init__(self) -> None:
        self._held: deque[tuple[float, tuple[int, int], Any]] = deque()
        self._bytes = 0

    def add(self, message: Any, now: float) -> None:
        self._held.append((now, _stamp(message), message))
        self._bytes += len(message.data)

    def newest_like(self, message: Any) -> Any:
        stamp = _stamp(message)
        return next((held for _, key, held in reversed(self._held) if key == stamp), None)

    def take_like(self, message: Any) -> list[Any]:
        stamp = _stamp(message)
        taken = [held for _, key, held in self._held if key == stamp]
        if taken:
            self._held = deque(entry for entry in self._held if entry[1] != stamp)
            self._bytes -= sum(len(held.data) for held in taken)
        return taken

    def evict(self, before: float) -> list[Any]:
        gone = []
        while self._held and (
            self._held[0][0] < before
            or self._bytes > _MOST_BYTES
            or len(self._held) > _MOST_MESSAGES
        ):
            gone.append(self._held.popleft()[2])
            self._bytes -= len(gone[-1].data)
        return gone


class Pairing:
    def __init__(self, wait: float) -> None:
        self._wait, self._clouds, self._labels = wait, Recent(), Recent()

    def add_cloud(self, cloud: Any, now: float) -> list[Any]:
        """Returns the labels that came before it."""
        self._clouds.add(cloud, now)
        self._clouds.evict(now - self._wait)
        return self._labels.take_like(cloud)

    def add_labels(self, labels: Any, now: float) -> Any:
        """Returns their cloud, or None while they wait for it."""
        if (cloud := self._clouds.newest_like(labels)) is None:
            self._labels.add(labels, now)
        return cloud

    def unmatched(self, now: float) -> list[Any]:
        """The labels that have just stopped waiting."""
        return self._labels.evict(now - min(self._wait, _EARLY))


def _stamp(message: Any) -> tuple[int, int]:
    return message.header.stamp.sec, message.header.stamp.nanosec
