"""The last clouds that browsers were sent, on which they may still click."""

from collections import deque
from threading import Lock

from ..errors import InputError
from .board import Shown
from .drawing import Drawing

_MOST_CLOUDS, _MOST_POINTS = 12, 3_000_000


class Drawings:
    """All browsers share them. Any thread may use it."""

    def __init__(self, ground_tolerance: float) -> None:
        self._tolerance, self._lock = ground_tolerance, Lock()
        self._kept: deque[Drawing] = deque(maxlen=_MOST_CLOUDS)

    def of(self, shown: Shown) -> Drawing:
        with self._lock:
            kept = self._kept
            if not (drawing := next((each for each in kept if each.is_of(shown)), None)):
                kept.append(drawing := Drawing(shown, self._tolerance))
            while len(kept) > 1 and sum(len(each.cloud.scan) for each in kept) > _MOST_POINTS:
                kept.popleft()
            return drawing

    def numbered(self, number: int) -> Drawing:
        for drawing in self._kept.copy():
            if drawing.number == number:
                return drawing
        raise InputError("that cloud has passed: hold or pause it first, and click again")
