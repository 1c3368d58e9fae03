"""The checks of what a caller hands to the learner."""

import warnings
from typing import Any

import numpy as np

from ..core.scan import UNANNOTATED, UNLABELLED, Labels, Position, Scan, valid_sample
from ..errors import InputError


def warn_if_coarse(scan: Scan, voxel_size: float, stacklevel: int = 4) -> None:
    """Warn of float32 in a map frame. By the median, so that one far outlier does not count."""
    reach = np.abs(valid_sample(scan, scan.xyz, 256)).max(axis=1)
    if len(reach) and np.spacing(np.median(reach)) > voxel_size:
        warnings.warn(
            f"float32 is coarser than a voxel ({voxel_size} m) this far from the origin: "
            "give the coordinates as float64, or in the sensor's frame",
            stacklevel=stacklevel,
        )


def checked_labels(labels: Any, points: int) -> Labels:
    """A label for each of that many points, as a new array."""
    labels = np.asarray(labels)
    if labels.shape != (points,):
        raise InputError(f"labels has shape {labels.shape} for {points} points: give one for each")
    if points and labels.dtype.kind not in "iu":
        raise InputError(f"labels must be integers, not {labels.dtype}")
    wrong = labels[(labels < 0) | (labels > UNLABELLED)]
    if len(wrong):
        raise InputError(f"class id {wrong[0]} is out of range: use {UNLABELLED} for unlabelled")
    labels = labels.astype(np.uint16)
    labels[labels == UNANNOTATED] = UNLABELLED  # A data set's labels are learned as read.
    return labels


def checked_position(position: Any) -> Position:
    """A click's position, as three plain numbers."""
    try:
        position = np.asarray(position, np.float64).reshape(3)
    except (TypeError, ValueError):
        raise InputError("position: give three numbers, x, y and z") from None
    if not np.isfinite(position).all():
        raise InputError(f"position: give finite numbers, not {position.tolist()}")
    return tuple(position.tolist())
