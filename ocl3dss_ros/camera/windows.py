"""How an image is cut into patches, and those into the windows that a transformer reads."""

from itertools import product

import numpy as np

_PATCHES = 1800
"""Of an image of any size and shape, so that its time is always about the same."""
_WINDOW, _OVERLAP = 24, 2
"""In patches."""


def patch_grid(shape: tuple[int, ...]) -> tuple[int, int]:
    """The rows and the columns of patches for an image of that shape."""
    rows = int(np.clip(round((_PATCHES * shape[0] / shape[1]) ** 0.5), 1, _PATCHES))
    return rows, _PATCHES // rows


def windows(rows: int, columns: int) -> list[tuple[slice, slice]]:
    """Equal windows that cover such a grid."""
    return [*product(_spans(rows), _spans(columns))]


def _spans(length: int) -> list[slice]:
    count = max(-(-(length - _OVERLAP) // (_WINDOW - _OVERLAP)), 1)
    size = -(-(length + (count - 1) * _OVERLAP) // count)
    starts = np.linspace(0, length - size, count).round().astype(int).tolist()
    return [slice(start, start + size) for start in starts]
