"""Arrays for the kernels to work in."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray


def aligned(rows: int, width: int, make: Callable[..., Any] = np.empty) -> NDArray[np.float32]:
    """A matrix that starts on a cache line, so that no vector straddles two."""
    buffer = make(rows * width + 16, np.float32)
    return buffer[-buffer.ctypes.data % 64 // 4 :][: rows * width].reshape(rows, width)
