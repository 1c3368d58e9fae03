"""Hulls: convex outlines in the top view, each given by how far it reaches in 32 directions.

The union of two is their maximum, and a shift adds a hull of one place.
"""

import numpy as np

from ..core.scan import Array
from ..native.kernels import kernel

SIDES = 32
HALF = SIDES // 2
_QUARTER = SIDES // 4
_MARGIN = 0.3  # In metres. It tells apart the rectangles round a line, which have little area.
_RUN = 16
_COSINES = np.cos(np.arange(SIDES) * 2 * np.pi / SIDES)
_SINES = np.sin(np.arange(SIDES) * 2 * np.pi / SIDES)


def shifted(hulls: Array, shifts: Array) -> Array:
    """The hulls, each moved by its row of `shifts`."""
    return hulls + shifts[:, :1] * _COSINES + shifts[:, 1:] * _SINES


def centres_of(hulls: Array) -> Array:
    """The middle of each hull's extent along x and y."""
    return (hulls[:, 0:HALF:_QUARTER] - hulls[:, HALF::_QUARTER]) / 2


def diameters_of(hulls: Array) -> Array:
    """How far each hull reaches from end to end."""
    return np.add(hulls[:, :HALF], hulls[:, HALF:], order="F").max(axis=1)


@kernel
def include(hull: Array, x: float, y: float) -> None:
    """Grow a hull until it has that place."""
    for k in range(SIDES):
        hull[k] = max(hull[k], x * _COSINES[k] + y * _SINES[k])


@kernel
def joint_size(one: Array, other: Array) -> tuple[float, float]:
    """The length and the width of the smallest rectangle round both hulls."""
    length = width = np.inf
    for k in range(_QUARTER):
        j = k + _QUARTER
        along = max(one[k], other[k]) + max(one[k + HALF], other[k + HALF])
        across = max(one[j], other[j]) + max(one[j + HALF], other[j + HALF])
        if (along + _MARGIN) * (across + _MARGIN) < (length + _MARGIN) * (width + _MARGIN):
            length = max(along, across)
            width = min(along, across)
    return length, width


def nearest_hulls(xy: Array, hulls: Array, reach: float) -> tuple[Array, Array]:
    """For each place: the nearest hull within reach or else -1, and the distance to it.

    Within a hull, that is negative.
    """
    nearest = np.full(len(xy), -1)
    distances = np.full(len(xy), reach)
    _find_nearest(xy, hulls, reach, nearest, distances)
    return nearest, distances


@kernel
def _find_nearest(xy: Array, hulls: Array, reach: float, nearest: Array, least: Array) -> None:
    """Places that follow each other lie close together, so most hulls miss a whole run of them."""
    for first in range(0, len(xy), _RUN):
        run = range(np.uint64(first), np.uint64(min(first + _RUN, len(xy))))
        x_min = y_min = np.inf
        x_max = y_max = -np.inf
        for i in run:
            x_min = min(x_min, xy[i, 0])
            x_max = max(x_max, xy[i, 0])
            y_min = min(y_min, xy[i, 1])
            y_max = max(y_max, xy[i, 1])
        for number in range(len(hulls)):
            front = hulls[number, 0] + reach
            left = hulls[number, _QUARTER] + reach
            back = -hulls[number, HALF] - reach
            right = -hulls[number, HALF + _QUARTER] - reach
            if not (x_max > back) & (x_min < front) & (y_max > right) & (y_min < left):
                continue
            for i in run:
                x = xy[i, 0]
                y = xy[i, 1]
                if not (x > back) & (x < front) & (y > right) & (y < left):
                    continue
                distance = -np.inf
                for k in range(SIDES):
                    distance = max(distance, x * _COSINES[k] + y * _SINES[k] - hulls[number, k])
                if distance < least[i]:
                    least[i] = distance
                    nearest[i] = number
