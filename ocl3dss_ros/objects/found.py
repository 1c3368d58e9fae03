"""The objects that were found in one scan, as the outputs and a click need them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..core.scan import UNLABELLED, Array, Labels, Position, Prediction, Scan
from ..geometry.rigid import transformed, values_of
from ..learner.class_table import ClassTable
from ..native.kernels import kernel
from .boxes import Boxes, boxes_of
from .groups import Groups
from .votes import ObjectClasses

_MAX_VIEWS = 4  # That a click learns from. Each costs as much as a click on a surface.
_MIN_VIEW_SHARE = 0.25  # Of the clicked view's points. An object with fewer was mostly hidden.


class TrackedObject(NamedTuple):
    """An object in the fixed frame, in metres and seconds."""

    id: int
    label: int
    name: str  # Of its class. Empty if that is unknown.
    confidence: float  # The share of its votes that the class has.
    centre: Position
    size: Position  # Length, width and height.
    orientation: tuple[float, float, float, float]  # Of its box, as x, y, z and w.
    velocity: Position
    moving: bool
    age: float
    points: int

    @property
    def yaw(self) -> float:
        """The direction of its length, about the frame's z axis."""
        x, y, z, w = self.orientation
        return math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))


class ObjectView(NamedTuple):
    """A levelled scan, with the points of each of its objects, and their tracks' ids."""

    scan: Scan
    points: Groups
    ids: Array

    def points_of(self, track: int) -> Array:
        numbers = np.flatnonzero(self.ids == track)
        return self.points.of(numbers[0]) if len(numbers) else numbers


@dataclass(frozen=True, eq=False)
class Objects:
    """Each array has a row for each object."""

    view: ObjectView
    earlier: tuple[ObjectView, ...]  # Oldest first.
    tracks: Array  # As tracks.py has them.
    is_whole: Array  # It is small or moves, so it is one thing, unlike a wall with its hedge.
    classes: ObjectClasses
    to_level: Array  # From the levelled scan to the tracks' frame, in which z is up,
    to_fixed: Array  # and to the fixed frame, or without a pose to the cloud's.

    @cached_property
    def instance(self) -> Array:
        """Each point's track, or 0."""
        return self.view.points.scattered(self.view.ids, np.zeros(len(self.view.scan), np.uint32))

    @cached_property
    def moving(self) -> Array:
        """Whether each point is of a moving object."""
        moving = np.zeros(len(self.view.scan), bool)
        for number in np.flatnonzero(self.tracks["is_moving"]).tolist():
            moving[self.view.points.of(number)] = True
        return moving

    @cached_property
    def boxes(self) -> Boxes:
        """In the tracks' frame."""
        scan, points, _ = self.view
        return boxes_of(points.placed(scan.xyz, self.to_level), self.tracks["velocity"].copy())

    def with_given(self, given: Labels) -> "Objects":
        """An object has the class that a person gave most of its points. Others are UNLABELLED."""
        labels = self.classes.labels.copy()
        confidence = self.classes.confidence.copy()
        points = self.view.points
        owners = np.arange(len(labels)).repeat(points.sizes)
        counts = np.bincount(owners, given.take(points.rows) != UNLABELLED, len(labels))
        for number in np.flatnonzero(2 * counts > points.sizes).tolist():
            own = np.sort(given.take(points.of(number)))
            label = own[len(own) // 2]
            if 2 * np.count_nonzero(own == label) > len(own):
                labels[number] = label
                confidence[number] = 1
        return replace(self, classes=self.classes._replace(labels=labels, confidence=confidence))

    def corrected(self, prediction: Prediction) -> Prediction:
        """The prediction in which the objects' points have their object's class."""
        corrected = Prediction(prediction.labels.copy(), prediction.confidence.copy())
        _correct(*self.view.points, self.classes, corrected.labels, corrected.confidence)
        return corrected

    def listed(self, table: ClassTable, from_scan: Array) -> tuple[TrackedObject, ...]:
        """The objects in the frame to which `from_scan` leads from the levelled scan."""
        centres, sizes, yaws = self.boxes
        if not len(yaws):
            return ()
        to_frame = from_scan @ np.linalg.inv(self.to_level)
        turn = to_frame.copy()
        turn[:3, 3] = 0
        x, y, z, w = values_of(turn)[3:]
        halves = yaws[:, None] / 2
        orientations = np.cos(halves) * (x, y, z, w) + np.sin(halves) * (y, -x, w, -z)
        velocities = np.zeros((len(yaws), 3))
        velocities[:, :2] = self.tracks["velocity"]
        names = {number: entry.name for number, entry in table.of_id.items()}
        labels = self.classes.labels.tolist()
        columns = (
            self.view.ids.tolist(),
            labels,
            [names.get(label, "") for label in labels],
            self.classes.confidence.tolist(),
            _as_tuples(transformed(to_frame, centres)),
            _as_tuples(sizes),
            _as_tuples(orientations),
            _as_tuples(transformed(turn, velocities)),
            self.tracks["is_moving"].tolist(),
            (self.tracks["seen"] - self.tracks["born"]).tolist(),
            self.view.points.sizes.tolist(),
        )
        return tuple(map(TrackedObject._make, zip(*columns, strict=True)))

    def views_of(self, track: int) -> list[tuple[Scan, Array]]:
        """The scans and the points that a click on a track teaches, this scan's first.

        There are none unless it is a whole object.
        """
        if not self.is_whole[self.view.ids == track].any():
            return []
        own = self.view.points_of(track)
        earlier = [(view.scan, view.points_of(track)) for view in self.earlier]
        earlier = [view for view in earlier if len(view[1]) > _MIN_VIEW_SHARE * len(own)]
        step = -(-len(earlier) // (_MAX_VIEWS - 1)) or 1
        return [(self.view.scan, own), *earlier[::step]]


def _as_tuples(rows: Array) -> Iterator[tuple[float, ...]]:
    return zip(*rows.T.tolist(), strict=True)


@kernel
def _correct(
    points: Array, starts: Array, classes: ObjectClasses, labels: Array, confidence: Array
) -> None:
    for number in range(len(classes.labels)):
        if not classes.corrects[number]:
            continue
        for n in range(np.uint64(starts[number]), np.uint64(starts[number + 1])):
            i = np.uint64(points[n])
            if labels[i] != classes.labels[number]:
                labels[i] = classes.labels[number]
                confidence[i] = classes.confidence[number]
