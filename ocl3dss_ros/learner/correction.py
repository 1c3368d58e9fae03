"""What a click or a mark has put right where it was made. It is stored with the click."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from ..core.scan import Array

NO_POINT = -1


@dataclass(frozen=True, eq=False)
class Correction:
    """The points that have a click's class, and their shape, by which other scans get it too.

    Clouds are named by `Scan.key`, and places are in the levelled scan that it was made on.
    """

    cloud: str  # That it was made on.
    clicked: int  # The clicked point of that cloud. A mark has NO_POINT.
    points: Mapping[str, Array]  # Packed, for each cloud in which they were chosen.
    erased: Mapping[str, Array]  # Packed. These points never get the class from it.
    place: Array  # Of the click, or in the middle of the mark. The next four are measured from it.
    xyz: Array  # Some of the points, and of those round them,
    height: Array  # with their heights above the ground,
    is_inside: Array  # and whether they have the class.
    landmarks: Array  # On things that stand nearby, by which the place is known again.
    rotation: Array  # From the sensor's axes.
    pose: Array | None  # Of the sensor, in the fixed frame of that time.
    replaces: Sequence[str]  # The recording's own classes that its points had. It overrules those.

    @property
    def is_mark(self) -> bool:
        return self.clicked == NO_POINT

    @cached_property
    def radius(self) -> float:
        """How far it reaches from its place."""
        return float(np.linalg.norm(self.xyz, axis=1).max())

    def points_in(self, cloud: str) -> Array:
        """Those that were chosen in that cloud, and not erased since."""
        return self.not_erased(unpacked(self.points.get(cloud)), cloud)

    def not_erased(self, points: Array, cloud: str) -> Array:
        if cloud not in self.erased:
            return points
        return points[~np.isin(points, unpacked(self.erased[cloud]))]

    def state(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def packed(points: Array) -> Array:
    """Rising indices as few bytes."""
    steps = np.diff(points, prepend=0).astype("<u4")
    return np.frombuffer(zlib.compress(steps.tobytes(), 1), np.uint8)


def unpacked(points: Array | None) -> Array:
    """The indices that `packed` was given, or none."""
    steps = np.frombuffer(b"" if points is None else zlib.decompress(points.tobytes()), "<u4")
    return steps.cumsum(dtype=np.intp)
