"""Finds the clouds that were taken nearest to an image. The two need not keep step."""

from collections import deque
from typing import Any, NamedTuple

from ..transforms import nanoseconds

_MOST_BYTES = 200 << 20
_PATIENCE = 1.5
"""Seconds for which an image waits for a cloud that is stamped after it."""


class _Arrived(NamedTuple):
    message: Any
    stamp: int
    arrival: float


class ImageMatch(NamedTuple):
    """An image, and the nearest cloud on each lidar's topic."""

    image: Any
    clouds: dict[str, Any]
    apart: int  # Nanoseconds between the image and the nearest of them.


class ImageMatcher:
    """Clouds are kept for `wait` seconds, as a segmenter's images come late. It has no lock."""

    def __init__(self, wait: float) -> None:
        self._wait = wait
        self._clouds: dict[str, deque[_Arrived]] = {}
        self._images: deque[_Arrived] = deque()

    def add_cloud(self, topic: str, message: Any, now: float) -> None:
        self._add(self._clouds.setdefault(topic, deque()), message, now, self._wait)

    def add_image(self, message: Any, now: float) -> None:
        self._add(self._images, message, now, 2 * _PATIENCE)

    def take(self, now: float) -> list[ImageMatch]:
        """The images for which no nearer cloud will come, oldest first."""
        found = []
        while self._images and self._clouds and self._is_settled(self._images[0], now):
            image, stamp, arrival = self._images.popleft()
            nearest = {
                topic: min(clouds, key=lambda c: (abs(c.stamp - stamp), abs(c.arrival - arrival)))
                for topic, clouds in self._clouds.items()
            }
            apart = min(abs(cloud.stamp - stamp) for cloud in nearest.values())
            found.append(ImageMatch(image, {t: c.message for t, c in nearest.items()}, apart))
        return found

    def _is_settled(self, image: _Arrived, now: float) -> bool:
        is_passed = all(clouds[-1].stamp >= image.stamp for clouds in self._clouds.values())
        return is_passed or now - image.arrival > _PATIENCE

    @staticmethod
    def _add(kept: deque[_Arrived], message: Any, now: float, seconds: float) -> None:
        kept.append(_Arrived(message, nanoseconds(message.header.stamp), now))
        most = _MOST_BYTES // max(len(message.data), 1) + 1
        while len(kept) > most or now - kept[0].arrival > seconds:
            kept.popleft()
