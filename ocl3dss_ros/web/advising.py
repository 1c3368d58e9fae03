"""The learner's advice on the cloud that is shown."""

from threading import Lock
from typing import Any

import numpy as np

from ..errors import InputError
from ..learner import advice
from ..learner.clicks import Position
from ..live.teaching import Teaching
from .board import Board
from .drawings import Drawings


class Advising:
    """It is worked out only when a browser asks, and for one at a time."""

    def __init__(self, teaching: Teaching, board: Board, drawings: Drawings) -> None:
        self._teaching, self._board, self._drawings = teaching, board, drawings
        self._lock = Lock()
        self._judged: tuple[int, float | None] = (0, None)

    def suggest(self, drawing: int, avoided: list[Position]) -> Position:
        """The best place for the next click. All places are as they are drawn."""
        drawn, learner = self._drawings.numbered(drawing), self._teaching.learner
        scan, places = drawn.upright.scan, np.reshape(avoided, (-1, 3)) + drawn.centre
        with self._lock:
            point = advice.suggest(learner, scan, learner.predict(scan), places)
        if point is None:
            raise InputError("there is no place left to suggest on this cloud")
        return tuple((scan.xyz[point] - drawn.centre).tolist())

    def familiarity(self, lidar: str) -> dict[str, Any]:
        with self._lock:
            shown, learner = self._board.current(lidar), self._teaching.learner
            if shown and shown.number != self._judged[0]:
                result = shown.result
                value = advice.familiarity(learner, result.upright.scan, result.seen)
                self._judged = shown.number, value
            value = self._judged[1] if shown else None
        return {"value": value, "is_low": value is not None and value < advice.UNFAMILIAR}
