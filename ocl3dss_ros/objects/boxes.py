"""An upright box round each object's points."""

from typing import NamedTuple

import numpy as np

from ..core.scan import Array
from ..native.kernels import kernel
from .groups import Groups

_ANGLES = 45  # That are tried within a quarter turn.
_MAX_FITTED = 64  # Points that choose the angle.
_CLOSE = 0.05  # In metres. Points that are nearer to a side count alike.
_MIN_SIZE = 0.05


class Boxes(NamedTuple):
    """A row for each box. Its first size is along its yaw."""

    centres: Array
    sizes: Array
    yaws: Array


def boxes_of(xyz: Groups, velocities: Array) -> Boxes:
    """A moving object's box points along its way, and any other along its longer side."""
    count = len(velocities)
    boxes = Boxes(np.empty((count, 3)), np.empty((count, 3)), np.empty(count))
    _fit(xyz.rows, xyz.starts, velocities, boxes)
    np.maximum(boxes.sizes, _MIN_SIZE, out=boxes.sizes)
    return boxes


@kernel
def _fit(xyz: Array, starts: Array, velocities: Array, boxes: Boxes) -> None:
    for number in range(len(velocities)):
        points = xyz[starts[number] : starts[number + 1]]
        if velocities[number, 0] or velocities[number, 1]:
            yaw = np.arctan2(velocities[number, 1], velocities[number, 0])
        else:
            yaw = _yaw_by_sides(points)
        cos = np.cos(yaw)
        sin = np.sin(yaw)
        back, front = _extent(points, 1, cos, sin, 0.0)
        right, left = _extent(points, 1, -sin, cos, 0.0)
        bottom, top = _extent(points, 1, 0.0, 0.0, 1.0)
        boxes.centres[number, 0] = (cos * (back + front) - sin * (right + left)) / 2
        boxes.centres[number, 1] = (sin * (back + front) + cos * (right + left)) / 2
        boxes.centres[number, 2] = (bottom + top) / 2
        boxes.sizes[number, 0] = front - back
        boxes.sizes[number, 1] = left - right
        boxes.sizes[number, 2] = top - bottom
        boxes.yaws[number] = yaw


@kernel
def _yaw_by_sides(points: Array) -> float:
    """The yaw at which most points lie close to the box's sides (Zhang et al., 2017).

    A car shows two sides, and the smallest box round those may lie along their diagonal.
    """
    step = len(points) // _MAX_FITTED + 1
    best = yaw = 0.0
    for k in range(_ANGLES):
        angle = k * np.pi / 2 / _ANGLES
        cos = np.cos(angle)
        sin = np.sin(angle)
        back, front = _extent(points, step, cos, sin, 0.0)
        right, left = _extent(points, step, -sin, cos, 0.0)
        closeness = 0.0
        for i in range(0, len(points), step):
            along = cos * points[i, 0] + sin * points[i, 1]
            across = cos * points[i, 1] - sin * points[i, 0]
            closeness += 1 / (
                _CLOSE + min(along - back, front - along, across - right, left - across)
            )
        if closeness > best:
            best = closeness
            yaw = angle if front - back >= left - right else angle - np.pi / 2
    return yaw


@kernel
def _extent(points: Array, step: int, x: float, y: float, z: float) -> tuple[float, float]:
    """How far every `step`-th point lies along a direction, at least and at most."""
    least = np.inf
    most = -np.inf
    for i in range(0, len(points), step):
        place = x * points[i, 0] + y * points[i, 1] + z * points[i, 2]
        least = min(least, place)
        most = max(most, place)
    return least, most
