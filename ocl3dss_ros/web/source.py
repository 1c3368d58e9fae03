"""Where a page's clouds come from: a live node, or a recording."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, Protocol


class Source(Protocol):
    """Its own part of the page's state and actions."""

    actions: Sequence[Callable[..., Any]]
    in_turn: Callable[..., Future[Any]]
    """Calls a function, with arguments, on the one thread that may call the Teaching."""

    def state(self) -> dict[str, Any]: ...
