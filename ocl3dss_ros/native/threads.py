"""Plain threads, which serve because the kernels release the GIL."""

import ctypes
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TypeVar

import numpy as np

T = TypeVar("T")
R = TypeVar("R")
_M_ARENA_MAX = -8  # glibc's option for the most heaps.
_occupied: list[None] = []  # An item for each occupied core: a list counts without a lock.


@contextmanager
def occupying_a_core() -> Iterator[None]:
    """Mark work that runs beside other work. `each` then starts no helper for that core."""
    _occupied.append(None)
    try:
        yield
    finally:
        _occupied.pop()


def lower_priority(steps: int = 10) -> None:
    """Lower this thread's priority. Only on Linux does a thread have one of its own."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.nice(steps)


def each(work: Callable[[T], R], items: Sequence[T], threads: int) -> list[R]:
    """Map `work` over the items, on threads of this call's own, so that it never has to queue."""
    threads -= max(len(_occupied) - 1, 0)
    if threads < 2 or len(items) < 2:
        return [work(item) for item in items]
    # The caller takes its share, as it is awake: a sleeping core can take a millisecond to start.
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

    helpers = min(threads, len(items)) - 1
    with ThreadPoolExecutor(helpers) as pool:
        others = [pool.submit(drain) for _ in range(helpers)]
        drain()
    for other in others:
        other.result()
    return [results[number] for number in range(len(items))]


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
