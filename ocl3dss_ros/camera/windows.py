"""How an image is cut into patches, and those into the windows that a transformer reads."""

from itertools import product

import numpy as np
from PIL import Image

from ..core.scan import Array
from ..errors import InputError

_PATCHES = 1800
"""Of an image of any size and shape, so that its time is always about the same."""
_WINDOW, _OVERLAP = 14, 4
"""In patches. Larger windows than CLIP was trained on lose thin things."""
_LEAST_GAMMA = 0.6


def prepared(image: Array, patch_size: tuple[int, int]) -> Array:
    """The image as whole patches, from 0 to 1. A dark one is brightened, to show its shadows."""
    if image.ndim != 3 or image.shape[2] != 3 or image.dtype != np.uint8 or not image.size:
        raise InputError(f"the image is {image.dtype} of shape {image.shape}: give uint8 RGB")
    rows = int(np.clip(round((_PATCHES * image.shape[0] / image.shape[1]) ** 0.5), 1, _PATCHES))
    size = _PATCHES // rows * patch_size[1], rows * patch_size[0]
    pixels = np.asarray(Image.fromarray(image).resize(size, Image.Resampling.BICUBIC), np.float32)
    pixels /= 255
    median = np.median(pixels[::8, ::8].mean(axis=2)).clip(0.01, 0.5)
    return pixels ** np.float32(max(np.log(0.5) / np.log(median), _LEAST_GAMMA))


def windows(rows: int, columns: int) -> list[tuple[slice, slice]]:
    """Equal windows that cover a grid of patches."""
    return [*product(_spans(rows), _spans(columns))]


def _spans(length: int) -> list[slice]:
    count = max(-(-(length - _OVERLAP) // (_WINDOW - _OVERLAP)), 1)
    size = -(-(length + (count - 1) * _OVERLAP) // count)
    starts = np.linspace(0, length - size, count).round().astype(int).tolist()
    return [slice(start, start + size) for start in starts]
