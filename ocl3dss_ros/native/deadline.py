"""A time limit on native code that keeps the interpreter's lock, where no Python thread can run."""

import ctypes
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SIGEV_THREAD = 2


@contextmanager
def exit_after(seconds: int, status: int) -> Iterator[None]:
    """If the block lasts that long, a C timer ends the process with `status`."""
    sys.stdout.flush()
    timers = ctypes.CDLL("librt.so.1")
    timer = ctypes.c_void_p()
    leave = ctypes.cast(ctypes.CDLL(None)._exit, ctypes.c_void_p).value
    event = struct.pack("liiP48x", status, 0, _SIGEV_THREAD, leave)  # Linux's struct sigevent.
    if timers.timer_create(time.CLOCK_MONOTONIC, event, ctypes.byref(timer)):
        raise OSError("cannot create a timer")
    timers.timer_settime(timer, 0, (ctypes.c_long * 4)(0, 0, seconds, 0), None)
    try:
        yield
    finally:
        timers.timer_delete(timer)
