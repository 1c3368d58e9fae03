"""A time limit on native code that keeps the interpreter's lock, where no Python thread can run."""

import ctypes
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SIGEV_THREAD = 2


class _Event(ctypes.Structure):
    """Linux's `struct sigevent`, with room for the rest of it."""

    _fields_ = (
        ("argument", ctypes.c_long),
        ("signal", ctypes.c_int),
        ("kind", ctypes.c_int),
        ("function", ctypes.c_void_p),
        ("rest", ctypes.c_byte * 64),
    )


@contextmanager
def exit_after(seconds: int, status: int) -> Iterator[None]:
    """If the block lasts that long, a C timer ends the process with `status`."""
    sys.stdout.flush()
    timers, timer = ctypes.CDLL("librt.so.1"), ctypes.c_void_p()
    leave = ctypes.cast(ctypes.CDLL(None)._exit, ctypes.c_void_p)
    event = _Event(argument=status, kind=_SIGEV_THREAD, function=leave)
    if timers.timer_create(time.CLOCK_MONOTONIC, ctypes.byref(event), ctypes.byref(timer)):
        raise OSError("cannot create a timer")
    timers.timer_settime(timer, 0, (ctypes.c_long * 4)(0, 0, seconds, 0), None)
    try:
        yield
    finally:
        timers.timer_delete(timer)
