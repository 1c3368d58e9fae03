"""How the geometric kernels are compiled."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import njit

from ...kernel_cache import compiled, fingerprint

_SOURCES = fingerprint(Path(__file__).parent)


def kernel(function: Callable[..., Any]) -> Any:
    # No Numba threading layer is used, because workqueue aborts when two threads call at once.
    fastmath = {"contract", "nsz", "arcp"}
    return compiled(function, _SOURCES, njit, nogil=True, error_model="numpy", fastmath=fastmath)
