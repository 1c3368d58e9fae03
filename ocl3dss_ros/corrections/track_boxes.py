"""The boxes of a scan's tracks: all that is kept of its objects, to label them later."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ..core.scan import Array
from ..geometry.rigid import matrix_of, transformed
from ..objects.boxes import Boxes
from ..objects.found import Objects
from .surroundings import in_box

_MARGIN = np.array([0.05, 0.05, 0.002])  # In metres. The ground begins right under a box.


class TrackBoxes(NamedTuple):
    """A row for each object that is one thing."""

    ids: Array
    is_moving: Array
    boxes: Boxes
    to_boxes: Array  # From the levelled scan to their frame.

    @classmethod
    def of(cls, found: Objects) -> "TrackBoxes":
        whole = np.flatnonzero(found.is_whole)
        boxes = Boxes(*(column[whole] for column in found.boxes))
        return cls(found.view.ids[whole], found.tracks["is_moving"][whole], boxes, found.to_level)

    def rows_of(self, tracks: Collection[int]) -> list[int]:
        return np.flatnonzero(np.isin(self.ids, [*tracks])).tolist() if tracks else []

    def near(self, place: Array, radius: float) -> list[int]:
        """The rows of the boxes that may reach into a ball in the levelled scan."""
        distances = np.linalg.norm(self.boxes.centres - transformed(self.to_boxes, place), axis=1)
        reaches = radius + np.linalg.norm(self.boxes.sizes, axis=1)
        return np.flatnonzero(distances <= reaches).tolist()

    def points_in(self, row: int, xyz: Array) -> Array:
        """Which of these places of the levelled scan lie in a box."""
        centre, size, yaw = (column[row] for column in self.boxes)
        box_pose = matrix_of((*centre, 0, 0, np.sin(yaw / 2), np.cos(yaw / 2)))
        to_box = np.linalg.inv(box_pose) @ self.to_boxes
        half = size / 2 + _MARGIN
        middle = np.linalg.inv(to_box)[:3, 3]
        radius = np.linalg.norm(half)
        near = in_box(xyz, middle - radius, middle + radius)
        return near[in_box(transformed(to_box, xyz[near], np.float64), -half, half)]

    def moving_points(self, xyz: Array) -> Array:
        """Whether each of these places is of a thing that moves."""
        is_moving = np.zeros(len(xyz), bool)
        for row in np.flatnonzero(self.is_moving).tolist():
            is_moving[self.points_in(row, xyz)] = True
        return is_moving
