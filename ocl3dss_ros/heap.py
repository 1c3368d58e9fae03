"""Keeps a long-running process's memory flat."""

import ctypes


def share_one_heap() -> None:
    """glibc gives threads heaps of their own, and each would grow to a whole update's size."""
    if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
        arena_max = -8
        set_option(arena_max, 1)
