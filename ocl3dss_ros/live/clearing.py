"""Which remembered points a new scan sees through, because the thing has moved away."""

import math

import numpy as np

from ..core.scan import Array
from ..native.kernels import kernel

_COLUMNS, _ROWS = 720, 400
"""Of the range image. Its pixels are about half a degree wide and a third of one high."""
_BELOW = 8
"""The rows in which a ray under a point is sought: a little more than lie between 16 beams."""


def seen_through(
    scan: Array, on_ground: Array, to_scan: Array, xyz: Array, asked: Array, margin: float
) -> Array:
    """The rows of `xyz`, among the `asked` ones, that are gone. `scan` is upright and valid.

    A point is gone if the nearest ray at or under it goes on beyond it, and nothing stands in front
    of it or beside it. A ray over it would prove nothing, as low things lie between beams.
    """
    nearest, standing = np.full((2, _COLUMNS, _ROWS), np.inf, np.float32)
    top = _render(scan, on_ground, nearest, standing)
    is_gone = np.zeros(len(asked), np.bool_)
    _compare(nearest, standing, top, np.ascontiguousarray(to_scan), xyz, asked, margin, is_gone)
    return asked[is_gone]


@kernel
def _pixel(x: float, y: float, z: float) -> tuple[int, int, float]:
    """A column, a row and a range. Ratios stand in for the angles, which are slow to compute."""
    flat, tiny = math.sqrt(x * x + y * y), 1e-9
    turn = y / (abs(x) + abs(y) + tiny)
    turn = 1 + turn if x >= 0 else 3 - turn
    row = int((1 + z / (flat + abs(z) + tiny)) * (_ROWS / 2))
    return int(turn * (_COLUMNS / 4)) % _COLUMNS, min(row, _ROWS - 1), math.sqrt(flat**2 + z * z)


@kernel
def _render(scan: Array, on_ground: Array, nearest: Array, standing: Array) -> int:
    """The least range in each pixel, of all points and of the raised ones. Returns the top row."""
    top = 0
    for i in range(len(scan)):
        column, row, reach = _pixel(scan[i, 0], scan[i, 1], scan[i, 2])
        nearest[column, row], top = min(nearest[column, row], reach), max(top, row)
        if not on_ground[i]:
            standing[column, row] = min(standing[column, row], reach)
    return top


@kernel
def _compare(
    nearest: Array,
    standing: Array,
    top: int,
    pose: Array,
    xyz: Array,
    asked: Array,
    margin: float,
    out: Array,
) -> None:
    for n, i in enumerate(asked):
        x, y, z = xyz[i, 0], xyz[i, 1], xyz[i, 2]
        column, row, reach = _pixel(
            pose[0, 0] * x + pose[0, 1] * y + pose[0, 2] * z + pose[0, 3],
            pose[1, 0] * x + pose[1, 1] * y + pose[1, 2] * z + pose[1, 3],
            pose[2, 0] * x + pose[2, 1] * y + pose[2, 2] * z + pose[2, 3],
        )
        under, beyond = row, reach + margin
        while under > max(row - _BELOW, 0) and nearest[column, under] == np.inf:
            under -= 1
        if row > top or not beyond < nearest[column, under] < np.inf:
            continue
        out[n] = True
        for beside in range(column - 1, column + 2):
            for level in range(max(under - 1, 0), min(row + 2, _ROWS)):
                out[n] &= standing[beside % _COLUMNS, level] > beyond
