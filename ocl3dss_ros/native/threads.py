"""Plain threads, which serve because the kernels release the GIL."""

import ctypes
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
R = TypeVar("R")
_M_ARENA_MAX = -8  # glibc's option for the most heaps.
_MAX_HELPERS = 1024


class _Helpers(threading.local):
    """Each thread's own helpers, which have its priority and end with it.

    They are kept, as a new thread takes a millisecond to start.
    """

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(_MAX_HELPERS)


_helpers = _Helpers()
# An item for each: a list counts without a lock.
_occupying: list[None] = []
_helping: list[None] = []


@contextmanager
def occupying_a_core() -> Iterator[None]:
    """Mark work that runs beside other work. `each` then starts no helper for that core."""
    _occupying.append(None)
    try:
        yield
    finally:
        _occupying.pop()


def lower_priority(steps: int = 10) -> None:
    """Lower this thread's priority. Only on Linux does a thread have one of its own."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.nice(steps)


def each(work: Callable[[T], R], items: Sequence[T], threads: int) -> list[R]:
    """Map `work` over the items, side by side. The caller works too, so it never has to queue.

    Other work counts against `threads`: more threads than cores only fight for the GIL.
    """
    threads -= max(len(_occupying) - 1, 0) + len(_helping)
    if threads < 2 or len(items) < 2:
        return [work(item) for item in items]
    results: dict[int, R] = {}
    waiting = deque(enumerate(items))

    def drain() -> None:
        try:
            while True:
                try:
                    number, item = waiting.popleft()
                except IndexError:
                    return
                results[number] = work(item)
        finally:
            waiting.clear()

    others = [_start_helper(drain) for _ in range(min(threads, len(items)) - 1)]
    try:
        drain()
    finally:
        _outwait(others)
    for other in others:
        other.result()
    return [results[number] for number in range(len(items))]


def _start_helper(work: Callable[[], None]) -> Future[None]:
    def help_with() -> None:
        try:
            work()
        finally:
            _helping.pop()

    _helping.append(None)
    return _helpers.pool.submit(help_with)


def _outwait(helpers: list[Future[None]]) -> None:
    """Also after a Ctrl-C, as the caller may go on with what they are changing."""
    try:
        wait(helpers)
    finally:
        wait(helpers)


def _forget_threads() -> None:
    """None survives a fork."""
    _helpers.pool = ThreadPoolExecutor(_MAX_HELPERS)
    _occupying.clear()
    _helping.clear()


os.register_at_fork(after_in_child=_forget_threads)


def both(first: Callable[[], T], second: Callable[[], R], threads: int) -> tuple[T, R]:
    """The results of two calls, which run side by side. With one thread, they keep their order."""
    calls: list[Callable[[], Any]] = [first, second]
    one, other = each(lambda call: call(), calls, threads)
    return one, other


def share_one_heap() -> None:
    """Keep memory flat: glibc's heap for each thread would grow to a whole update's size."""
    if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
        set_option(_M_ARENA_MAX, 1)


def keep_freed_memory() -> None:
    """Spare each prediction a thousand page faults.

    glibc keeps twice as much free memory as the largest block that it has freed, of up to 32 MB.
    """
    np.empty(31 << 20, np.uint8)


def run_into(future: Future[R], work: Callable[[], R]) -> None:
    """Do the work, and hand its result or its error to whoever waits for `future`."""
    try:
        future.set_result(work())
    except Exception as error:
        future.set_exception(error)
