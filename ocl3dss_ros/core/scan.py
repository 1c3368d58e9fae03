"""A point cloud, its labels and a prediction for it, with the checks of what callers give."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError

UNLABELLED = 65535
"""Nothing is known about the point. In a prediction: an invalid or unknown point."""
OTHER = 65534
"""The point is in none of the current task's classes."""
UNANNOTATED = 65533
"""Only in a data set: nobody annotated the point, so it may be of any class."""

MAX_POINTS = 50_000_000
MAX_COORDINATE = 1e9
"""Metres. Beyond any map frame: a point farther out is a fault, and counts as invalid."""
MAX_SWEEP = 0.5
"""Seconds. Points whose times lie farther apart are a survey or a map, and not one scan."""
_BLOCK = 1 << 14
"""Points whose temporary arrays stay in the cache."""

Array: TypeAlias = NDArray[Any]
Labels: TypeAlias = NDArray[np.uint16]
Position: TypeAlias = tuple[float, float, float]
Classes: TypeAlias = Iterable[int | str] | int | str


def require_size(points: int) -> None:
    """Refuse a cloud that has too many points, before it is read."""
    if points > MAX_POINTS:
        raise InputError(f"a scan has at most {MAX_POINTS:,} points, not {points:,}: tile it")


@dataclass(frozen=True, eq=False)
class Scan:
    """N points in metres, z up, with an optional intensity (any scale) and colour (0 to 255).

    `time` is each point's seconds after the scan's stamp. It may be negative, or NaN if unknown.
    """

    xyz: Array
    intensity: Array | None = None
    rgb: Array | None = None
    time: Array | None = None

    def __post_init__(self) -> None:
        xyz = np.asarray(self.xyz)
        if xyz.ndim != 2 or xyz.shape[1] != 3 or xyz.dtype.kind not in "fiu":
            raise InputError(f"xyz must be N x 3 numbers, not {xyz.dtype} of shape {xyz.shape}")
        require_size(len(xyz))
        precision = np.float32 if xyz.dtype == np.float32 else np.float64
        object.__setattr__(self, "xyz", np.ascontiguousarray(xyz, precision))
        if self.intensity is not None:
            intensity = np.asarray(self.intensity, np.float32)
            if intensity.shape not in ((len(xyz),), (len(xyz), 1)):
                raise InputError(f"intensity has shape {intensity.shape} for {len(xyz)} points")
            finite = np.where(np.isfinite(intensity), intensity, np.float32(0))
            object.__setattr__(self, "intensity", finite.reshape(-1))
        if self.rgb is not None:
            rgb = np.asarray(self.rgb)
            if rgb.shape != xyz.shape:
                raise InputError(f"rgb has shape {rgb.shape} for {len(xyz)} points: give N x 3")
            if rgb.dtype.kind not in "iu" or (rgb.size and not 0 <= rgb.min() <= rgb.max() <= 255):
                raise InputError(f"rgb must be integers from 0 to 255 (it is {rgb.dtype})")
            object.__setattr__(self, "rgb", np.ascontiguousarray(rgb, np.uint8))
        if self.time is not None:
            object.__setattr__(self, "time", _checked_times(self.time, len(xyz)))

    def __len__(self) -> int:
        return len(self.xyz)

    def __getitem__(self, points: Array | slice) -> "Scan":
        # On rows of three, take is several times faster than indexing.
        is_list = isinstance(points, np.ndarray) and points.dtype.kind in "iu"
        return Scan(
            self.xyz.take(points, axis=0) if is_list else self.xyz[points],  # type: ignore[arg-type]
            None if self.intensity is None else self.intensity[points],
            None if self.rgb is None else self.rgb[points],
            None if self.time is None else self.time[points],
        )

    @cached_property
    def key(self) -> str:
        """A name that the same points have wherever and whenever they are read."""
        with np.errstate(over="ignore"):
            return sha256(self.xyz.astype(np.float32, copy=False).ravel().data).hexdigest()[:16]

    @cached_property
    def valid(self) -> NDArray[np.bool_]:
        """Which points are measurements. Drivers mark no return by NaN, infinity or zeros."""
        valid = np.empty(len(self), np.bool_)
        for start in range(0, len(self), _BLOCK):
            x, y, z = np.abs(self.xyz[start : start + _BLOCK]).T
            reach = np.maximum(np.maximum(x, y), z)  # NaN if any is, and then both tests fail.
            valid[start : start + _BLOCK] = (reach > 0) & (reach <= MAX_COORDINATE)
        return valid


def _checked_times(values: Any, points: int) -> Array:
    times = np.asarray(values)
    if times.shape not in ((points,), (points, 1)):
        raise InputError(f"time has shape {times.shape} for {points} points: give one for each")
    if times.dtype.kind not in "fiu":
        raise InputError(f"time must be seconds after the stamp, as numbers (it is {times.dtype})")
    with np.errstate(over="ignore"):
        times = np.ascontiguousarray(times.reshape(-1), np.float32)
    is_infinite = np.isinf(times)
    return np.where(is_infinite, np.float32(np.nan), times) if is_infinite.any() else times


def valid_part(scan: Scan) -> Scan:
    """The valid points. If all are, that is the scan itself and no copy."""
    if scan.valid.all():
        return scan
    # On rows of three, compress is several times faster than indexing by a mask.
    xyz = scan.xyz
    intensity = scan.intensity
    rgb = scan.rgb
    return Scan(
        xyz.compress(scan.valid, axis=0),
        None if intensity is None else intensity[scan.valid],
        None if rgb is None else rgb.compress(scan.valid, axis=0),
        None if scan.time is None else scan.time[scan.valid],
    )


def valid_sample(scan: Scan, values: Array, count: int) -> Array:
    """The rows of `values` for the valid ones among about `count` evenly spread points."""
    every = len(scan) // count | 1  # Odd, so that it meets every beam.
    return values[::every][scan.valid[::every]]


@dataclass(frozen=True, eq=False)
class Prediction:
    """A class id and a confidence from 0 to 1 for each point, in the scan's order."""

    labels: Labels
    confidence: NDArray[np.float32]
    _probabilities: Callable[[Any], Array] | None = field(default=None, repr=False)
    """One of core/probabilities.py, or the like. It must pickle, so it is no closure."""
    _unknown: NDArray[np.bool_] | None = field(default=None, repr=False)
    """The points that `unknown` leaves without a class, so that one pass gives both answers."""

    def probability(self, classes: Classes) -> NDArray[np.float32]:
        """For each point, the probability of being in any of these classes, by id or by name.

        It is 0 for an invalid point, and for a class that the prediction could not give.
        """
        if self._probabilities is None:
            raise InputError(
                "probability: this Prediction has only labels and confidence: "
                "use one that Learner.predict returned"
            )
        return self._probabilities(classes)


def class_ids_in(labels: Labels) -> list[int]:
    """The ids of the classes that have a point, rising."""
    return np.flatnonzero(np.bincount(labels[labels < OTHER])).tolist()


def keep_points(labels: Labels, count: int, rng: np.random.Generator) -> Labels:
    """Keep `count` points of each label, OTHER included. The rest become UNLABELLED."""
    kept = np.full_like(labels, UNLABELLED)
    for label in np.unique(labels[labels != UNLABELLED]):
        points = np.flatnonzero(labels == label)
        kept[rng.choice(points, min(count, len(points)), replace=False)] = label
    return kept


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
