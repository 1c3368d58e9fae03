"""Plain threads, which serve because the kernels release the GIL."""

import ctypes
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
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


def lower_priority(steps: int = 10) -> None:
    """Lower this thread's priority. Only on Linux does a thread have one of its own."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.nice(steps)


def each(work: Callable[[T], R], items: Sequence[T], threads: int) -> list[R]:
    """Map `work` over the items, side by side. The caller works too, so it never has to queue."""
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

    others = [_helpers.pool.submit(drain) for _ in range(min(threads, len(items)) - 1)]
    try:
        drain()
    finally:
        started = [other for other in others if not other.cancel()]
        wait(started)
    for other in started:
        other.result()
    return [results[number] for number in range(len(items))]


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
