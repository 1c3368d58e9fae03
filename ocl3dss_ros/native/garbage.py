"""Sparing a program the garbage collector's searches of all that it has imported."""

import atexit
import gc
from functools import cache

_YOUNG_SEARCH_PERIOD = 7000  # In new objects. Python's own is 700.
_FULL_SEARCH_PERIOD = 20  # In searches of the middle generation. Python's own is 10.


@cache
def spare_full_searches() -> None:
    """They take a quarter of the time in which a program starts and ends, and free nothing."""
    _, middle, _ = gc.get_threshold()
    gc.set_threshold(_YOUNG_SEARCH_PERIOD, middle, _FULL_SEARCH_PERIOD)
    atexit.register(gc.freeze)
