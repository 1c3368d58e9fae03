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
    count = len(xyz)
    pixels = Pixels(*(np.empty(count, kind) for kind in (np.uint16, np.uint16, np.float32)))
    _project(xyz.ravel(), *origin.tolist(), *pixels)
    return pixels


def render(pixels: Pixels, is_drawn: Array) -> Array:
    """The least range of the drawn points in each pixel, and infinity where there is none."""
    image = np.full((COLUMNS, ROWS), np.inf, np.float32)
    _render(*pixels, is_drawn, image)
    return image


@kernel
def _render(columns: Array, rows: Array, ranges: Array, is_drawn: Array, image: Array) -> None:
    for i in range(len(is_drawn)):
        if is_drawn[i]:
            image[columns[i], rows[i]] = min(image[columns[i], rows[i]], ranges[i])


@kernel
def _project(
    xyz: Array, x0: float, y0: float, z0: float, columns: Array, rows: Array, ranges: Array
) -> None:
    """Ratios stand in for angles, which are slow to compute. A flat `xyz` lets it use vectors."""
    for i in range(len(ranges)):
        x, y, z = xyz[3 * i] - x0, xyz[3 * i + 1] - y0, xyz[3 * i + 2] - z0
        flat = np.sqrt(x * x + y * y)
        turn = y / (abs(x) + abs(y) + 1e-9)
        columns[i] = min((1 + turn if x >= 0 else 3 - turn) * (COLUMNS / 4), COLUMNS - 1)
        rows[i] = min((1 + z / (flat + abs(z) + 1e-9)) * (ROWS / 2), ROWS - 1)
        ranges[i] = np.sqrt(flat * flat + z * z)
