"""An upright box round each object's points."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..core.scan import Array
from ..native.kernels import kernel
from .groups import Groups

_ANGLES = 45  # That are tried within a quarter turn.
_MAX_FITTED = 64  # Points that choose the angle.
_CLOSE = 0.05  # In metres. Points that are nearer to a side count alike.
_MIN_SIZE = 0.05
_ANGLE_STEP = np.pi / 2 / _ANGLES
_TRIED = 48  # The angles, and a few more that fill the last vector.
# With a value for each angle, so that a loop over those takes several at once.
_TRIALS = np.dtype(
    [(name, "f8", _TRIED) for name in ("cos", "sin", "back", "front", "right", "left", "closeness")]
)


class Boxes(NamedTuple):
    """A row for each box. Its first size is along its yaw."""

    centres: Array
    sizes: Array
    yaws: Array


def boxes_of(xyz: Groups, velocities: Array) -> Boxes:
    """A moving object's box points along its way, and any other along its longer side."""
    count = len(velocities)
    boxes = Boxes(np.empty((count, 3)), np.empty((count, 3)), np.empty(count))
    trials = np.zeros(1, _TRIALS)
    trials["cos"] = np.cos(np.arange(_TRIED) * _ANGLE_STEP)
    trials["sin"] = np.sin(np.arange(_TRIED) * _ANGLE_STEP)
    _fit(xyz.rows, xyz.starts, velocities, trials, boxes)
    np.maximum(boxes.sizes, _MIN_SIZE, out=boxes.sizes)
    return boxes


@kernel
def _fit(xyz: Array, starts: Array, velocities: Array, trials: Array, boxes: Boxes) -> None:
    for number in range(len(velocities)):
        points = xyz[starts[number] : starts[number + 1]]
        if velocities[number, 0] or velocities[number, 1]:
            yaw = math.atan2(velocities[number, 1], velocities[number, 0])
        else:
            yaw = _yaw_by_sides(points, trials[0])
        cos = math.cos(yaw)
        sin = math.sin(yaw)
        back = right = bottom = np.inf
        front = left = top = -np.inf
        for i in range(len(points)):
            along = cos * points[i, 0] + sin * points[i, 1]
            across = cos * points[i, 1] - sin * points[i, 0]
            back = min(back, along)
            front = max(front, along)
            right = min(right, across)
            left = max(left, across)
            bottom = min(bottom, points[i, 2])
            top = max(top, points[i, 2])
        boxes.centres[number, 0] = (cos * (back + front) - sin * (right + left)) / 2
        boxes.centres[number, 1] = (sin * (back + front) + cos * (right + left)) / 2
        boxes.centres[number, 2] = (bottom + top) / 2
        boxes.sizes[number, 0] = front - back
        boxes.sizes[number, 1] = left - right
        boxes.sizes[number, 2] = top - bottom
        boxes.yaws[number] = yaw


@kernel
def _yaw_by_sides(points: Array, trials: Any) -> float:
    """The yaw at which most points lie close to the box's sides (Zhang et al., 2017).

    A car shows two sides, and the smallest box round those may lie along their diagonal.
    """
    step = len(points) // _MAX_FITTED + 1
    for k in range(_TRIED):
        trials["back"][k] = trials["right"][k] = np.inf
        trials["front"][k] = trials["left"][k] = -np.inf
        trials["closeness"][k] = 0
    for i in range(0, len(points), step):
        x = points[i, 0]
        y = points[i, 1]
        for k in range(_TRIED):
            along = trials["cos"][k] * x + trials["sin"][k] * y
            across = trials["cos"][k] * y - trials["sin"][k] * x
            trials["back"][k] = min(trials["back"][k], along)
            trials["front"][k] = max(trials["front"][k], along)
            trials["right"][k] = min(trials["right"][k], across)
            trials["left"][k] = max(trials["left"][k], across)
    for i in range(0, len(points), step):
        x = points[i, 0]
        y = points[i, 1]
        for k in range(_TRIED):
            along = trials["cos"][k] * x + trials["sin"][k] * y
            across = trials["cos"][k] * y - trials["sin"][k] * x
            to_end = min(along - trials["back"][k], trials["front"][k] - along)
            to_side = min(across - trials["right"][k], trials["left"][k] - across)
            trials["closeness"][k] += 1 / (_CLOSE + min(to_end, to_side))
    best = 0
    for k in range(_ANGLES):
        best = k if trials["closeness"][k] > trials["closeness"][best] else best
    length = trials["front"][best] - trials["back"][best]
    width = trials["left"][best] - trials["right"][best]
    return best * _ANGLE_STEP - (0 if length >= width else np.pi / 2)
