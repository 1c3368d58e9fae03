"""Advice for a person who teaches: where to click next, and whether the scene is familiar."""

import numpy as np

from ..core.scan import Array, Prediction, Scan
from .learner import Learner

UNFAMILIAR = 0.5
"""The familiarity below which labels are likely to be poor."""
_CLEARANCE = 5
"""Voxels between a suggestion and an avoided place."""


def suggest(learner: Learner, scan: Scan, prediction: Prediction, avoided: Array) -> int | None:
    """The point of the scan on which the next click would help most, if it has a valid one."""
    points = np.flatnonzero(scan.valid)
    if not len(points):
        return None
    points = points[:: len(points) // 20_000 | 1]
    doubt, reach = 1 - prediction.confidence[points], _CLEARANCE * learner.settings.voxel_size
    for place in avoided:
        doubt[np.linalg.norm(scan.xyz[points] - place, axis=1) < reach] = -1
    return int(points[doubt.argmax()])


def familiarity(learner: Learner, scan: Scan, prediction: Prediction) -> float | None:
    """From 0 to 1: how like the scan is to what was taught. None where it cannot be said."""
    if not learner.learned or not scan.valid.any():
        return None
    return float(prediction.confidence[scan.valid].mean())
