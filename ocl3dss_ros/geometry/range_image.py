"""Range images: for each direction from a lidar, the distance to its nearest return."""

from typing import NamedTuple

import numpy as np

from ..core.scan import Array
from ..native.kernels import kernel

COLUMNS = 720  # A pixel is about half a degree wide,
ROWS = 400  # and a third of a degree high.


class Pixels(NamedTuple):
    """Each point's place in a range image, and its range."""

    columns: Array
    rows: Array
    ranges: Array


def project(xyz: Array, origin: Array) -> Pixels:
    """The pixels of points that are seen from `origin`, with z up."""
    return Pixels(*_project(xyz, origin))


@kernel
def render(pixels: Pixels, is_drawn: Array) -> Array:
    """The least range of the drawn points in each pixel, and infinity where there is none."""
    image = np.full((COLUMNS, ROWS), np.inf, np.float32)
    for i in range(len(is_drawn)):
        if is_drawn[i]:
            pixel = pixels.columns[i], pixels.rows[i]
            image[pixel] = min(image[pixel], pixels.ranges[i])
    return image


@kernel
def _project(xyz: Array, origin: Array) -> tuple[Array, Array, Array]:
    """Ratios stand in for angles, which are slow to compute."""
    columns = np.empty(len(xyz), np.uint16)
    rows = np.empty(len(xyz), np.uint16)
    ranges = np.empty(len(xyz), np.float32)
    for i in range(len(xyz)):
        x, y, z = xyz[i, 0] - origin[0], xyz[i, 1] - origin[1], xyz[i, 2] - origin[2]
        flat = np.sqrt(x * x + y * y)
        turn = y / (abs(x) + abs(y) + 1e-9)
        columns[i] = min((1 + turn if x >= 0 else 3 - turn) * (COLUMNS / 4), COLUMNS - 1)
        rows[i] = min((1 + z / (flat + abs(z) + 1e-9)) * (ROWS / 2), ROWS - 1)
        ranges[i] = np.sqrt(flat * flat + z * z)
    return columns, rows, ranges
