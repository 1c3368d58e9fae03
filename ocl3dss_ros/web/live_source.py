"""A live node as the source of a page's clouds."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any

from ..live.notes import fingerprint
from ..live.status import Status
from ..live.teaching import Teaching
from .board import Board

_LULL = 1.0
"""Seconds without a cloud, after which the next one cannot be waited for."""
_QUICKEST, _SLOWEST, _RECOVERY = 0.2, 2.0, 0.98
"""The seconds between the clouds that a browser asks for, and their factor at each poll."""


class LiveSource:
    """A node's topics. The node sets `silence` to why no cloud comes."""

    def __init__(
        self,
        teaching: Teaching,
        status: Status,
        board: Board,
        title: str,
        in_turn: Callable[..., Future[Any]],
    ) -> None:
        self._teaching, self._status, self._board, self._title = teaching, status, board, title
        self.actions: Sequence[Callable[..., Any]] = [self.hold]
        self.in_turn, self.silence = in_turn, ""
        self._shown_for: tuple[Any, ...] = ()
        self._period, self._drops = _QUICKEST, 0

    def state(self) -> dict[str, Any]:
        return {
            "kind": "live",
            "title": self._title,
            "is_held": self._teaching.is_held,
            "fault": self.silence,
            "period": round(self._period, 1),
        }

    def hold(self, is_held: bool, cloud: int | None = None) -> None:
        """`cloud` is the fingerprint of the one on the screen, which the node has long passed."""
        teaching = self._teaching
        recent = (each for clouds in teaching.recent.by_lidar() for each in reversed(clouds))
        seen = next((each for each in recent if fingerprint(each.scan) == cloud), None)
        change = partial(teaching.hold, seen=seen) if is_held else teaching.release
        self.in_turn(change).result().result()

    def poll(self) -> None:
        """Call it often. The page slows down while the node drops clouds."""
        drops, self._drops = self._drops, self._status.counts["drops"]
        factor = 2 if self._drops > drops else _RECOVERY
        self._period = min(max(factor * self._period, _QUICKEST), _SLOWEST)
        self._show_again()

    def _show_again(self) -> None:
        """While a stream is silent, its last clouds show what is taught, on the page alone."""
        teaching, arrivals = self._teaching, self._status.arrivals

        def show() -> str:
            for cloud in teaching.recent.newest():
                result = teaching.pipeline.segment_alone(cloud, teaching.learner)
                teaching.clicking.saw(result)
                self._board.show(result, teaching.pipeline)
            return ""

        basis = teaching.basis
        if arrivals and time.monotonic() - arrivals[-1] > _LULL and basis != self._shown_for:
            self._shown_for = basis
            teaching.learning.request(show)
