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
    return (hulls[:, :HALF] + hulls[:, HALF:]).max(axis=1)


@kernel
def include(hull: Array, x: float, y: float) -> None:
    """Grow a hull until it has that place."""
    for k in range(SIDES):
        hull[k] = max(hull[k], x * _COSINES[k] + y * _SINES[k])


@kernel
def _distance_to(hull: Array, x: float, y: float, most: float) -> float:
    """How far a place lies outside a hull, which is negative inside. It stops beyond `most`."""
    distance = -np.inf
    for k in range(SIDES):
        distance = max(distance, x * _COSINES[k] + y * _SINES[k] - hull[k])
        if distance > most:
            break
    return distance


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


@kernel
def nearest_hulls(xy: Array, hulls: Array, reach: float) -> tuple[Array, Array]:
    """For each place: the nearest hull within reach or else -1, and the distance to it."""
    nearest = np.full(len(xy), -1)
    least = np.full(len(xy), reach)
    for number in range(len(hulls)):
        hull = hulls[number]
        x_max, y_max, x_back, y_back = hull[::_QUARTER] + reach
        for i in range(len(xy)):
            if max(xy[i, 0] - x_max, xy[i, 1] - y_max, -xy[i, 0] - x_back, -xy[i, 1] - y_back) < 0:
                distance = _distance_to(hull, xy[i, 0], xy[i, 1], least[i])
                if distance < least[i]:
                    least[i] = distance
                    nearest[i] = number
    return nearest, least
