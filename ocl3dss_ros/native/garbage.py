"""Sparing a program the garbage collector's searches of all that it has imported."""

import atexit
import gc
from functools import cache

_FULL_SEARCH_PERIOD = 200  # In searches of the middle generation. Python's own is 10.


@cache
def spare_full_searches() -> None:
    """They take a quarter of the time in which a program starts and ends, and free nothing."""
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, _FULL_SEARCH_PERIOD)
    atexit.register(gc.freeze)
