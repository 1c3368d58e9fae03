"""A first start: the other cores compile the kernels that it will need, and it says how far it is.

Numba compiles on one thread and holds the GIL, so the helpers are processes.
"""

import math
import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from subprocess import DEVNULL
from tempfile import TemporaryFile
from threading import Event, Thread
from typing import TypeAlias

from . import signatures
from .processes import supervisor

Report: TypeAlias = Callable[[str], object]
_MAX_HELPERS = 4  # Each takes memory, and first has to import Numba.
_REPORT_PERIOD = 3.0
_POLL_PERIOD = 0.05
_watchers: list[Callable[[str], object]] = []  # Only the last is told of a miss.


class _Uncached(Exception):
    """Ends work that would have to compile."""


@contextmanager
def compiling_ahead(stages: Sequence[str], report: Report) -> Iterator[None]:
    """If the block has to compile, the other cores start on the kernels of these stages."""
    has_ended = Event()
    thread = Thread(target=_run_helpers, args=(stages, report, _cores() - 1, has_ended))

    def start_once(signature: str) -> None:
        if thread.ident is None:
            thread.start()

    try:
        with _watching(start_once):
            yield
    finally:
        has_ended.set()
        if thread.is_alive():
            thread.join()


def compile_apart(stages: Sequence[str], report: Report) -> None:
    """Wait while other processes compile the kernels of these stages, at low priority."""
    _run_helpers(stages, report, _cores(), Event())


def run_if_cached(work: Callable[[], object]) -> bool:
    """Returns whether the work was done. It is broken off where it would have to compile."""

    def refuse(signature: str) -> None:
        raise _Uncached(signature)

    with suppress(_Uncached), _watching(refuse):
        work()
        return True
    return False


def note_miss(signature: str) -> None:
    """Call it before a compilation. One that is not listed is no sign of a first start."""
    if _watchers and signature in signatures.listed():
        _watchers[-1](signature)


@contextmanager
def _watching(on_miss: Callable[[str], object]) -> Iterator[None]:
    _watchers.append(on_miss)
    try:
        yield
    finally:
        _watchers.remove(on_miss)


def _run_helpers(stages: Sequence[str], report: Report, cores: int, stop: Event) -> None:
    """Share out what this process lacks, and report until that is compiled, or `stop` is set."""
    wanted = [each for each in signatures.listed(tuple(stages)) if each not in signatures.loaded]
    count = min(max(cores, 1), _MAX_HELPERS, len(wanted))
    # If they cannot start, each kernel is still compiled at its first call.
    with suppress(OSError), TemporaryFile("ab+") as output, supervisor(signal.SIGKILL) as start:
        streams = {"stdin": DEVNULL, "stdout": output, "stderr": DEVNULL}
        helpers = [start(signatures.__name__, *wanted[i::count], **streams) for i in range(count)]
        reported_at = -math.inf
        while any(helper.poll() is None for helper in helpers) and not stop.wait(_POLL_PERIOD):
            done = _count_done(wanted, output.fileno())
            if done == len(wanted):
                return
            if time.monotonic() - reported_at > _REPORT_PERIOD:
                reported_at = time.monotonic()
                report(f"compiling kernels, which happens only once: {done} of {len(wanted)}")


def _count_done(wanted: Sequence[str], output: int) -> int:
    printed = os.pread(output, os.fstat(output).st_size, 0).decode().splitlines()
    return sum(each in signatures.loaded or each in printed for each in wanted)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
