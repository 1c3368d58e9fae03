"""Progress bars for offline jobs."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from contextvars import ContextVar
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

T = TypeVar("T")
_BAR: ContextVar[Progress | None] = ContextVar("bar", default=None)


def with_bar(items: Iterable[T], total: int, doing: str) -> Iterator[T]:
    """Yield the items, with a bar on standard error if that is a terminal."""
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    is_hidden = not console.is_terminal
    with Progress(*columns, console=console, transient=True, disable=is_hidden) as bar:
        token = _BAR.set(bar)  # A generator shares its caller's context, so the loop sees it.
        try:
            yield from bar.track(items, total, description=doing)
        finally:
            with suppress(ValueError):  # Another thread may collect a loop that was abandoned.
                _BAR.reset(token)


def steps(items: Sequence[T], doing: str) -> Iterator[T]:
    """Yield the items. If they are several, and this thread shows a bar, they get one below it."""
    bar = _BAR.get()
    if bar is None or not bar.live.is_started or len(items) < 2:
        yield from items
        return
    task = bar.add_task(doing, total=len(items))
    try:
        for item in items:
            yield item
            bar.advance(task)
    finally:
        bar.remove_task(task)
