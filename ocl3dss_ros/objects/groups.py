"""Rows that lie together by their object, such as the points of each."""

from typing import NamedTuple

import numpy as np

from ..core.scan import Array
from ..geometry.rigid import transformed
from ..native.kernels import kernel

_GOLDEN_STEP = (5**0.5 - 1) / 2  # It keeps clear of the period of a lidar's rings.
_FEW_PARTS = 24  # So few are sampled as one, or a person's hands would outweigh the body.


class Groups(NamedTuple):
    """The rows, and where each group starts. The last start is the end."""

    rows: Array
    starts: Array

    @property
    def sizes(self) -> Array:
        return self.starts[1:] - self.starts[:-1]

    def of(self, number: int) -> Array:
        return self.rows[self.starts[number] : self.starts[number + 1]]

    def taken(self, numbers: Array) -> "Groups":
        """Only these groups."""
        sizes = self.sizes.take(numbers)
        starts = np.append(0, sizes.cumsum())
        places = np.arange(starts[-1]) + (self.starts.take(numbers) - starts[:-1]).repeat(sizes)
        return Groups(self.rows.take(places, axis=0), starts)

    def sampled(self, most: int, parts: Array) -> "Groups":
        """At most so many of each group's numbers, and about as many from each of its parts.

        `parts` are where those start. A lidar's points crowd on whatever is nearest to it, so an
        even sample of a parked car's points would travel with the lidar.
        """
        starts = np.append(0, np.minimum(self.sizes, most).cumsum())
        sampled = np.empty(starts[-1], np.int64)
        _sample(self.rows, parts, parts.searchsorted(self.starts), starts, sampled)
        return Groups(sampled, starts)

    def placed(self, xyz: Array, pose: Array) -> "Groups":
        """The places of the points that are its rows, in the pose's parent frame."""
        taken = np.empty((len(self.rows), 3), xyz.dtype)
        _take_places(xyz, self.rows, taken)
        return Groups(transformed(pose, taken, np.float64), self.starts)

    def scattered(self, values: Array, out: Array) -> Array:
        """`out`, with each group's value at the places that are its rows."""
        out[self.rows] = values.repeat(self.sizes)
        return out


@kernel
def _sample(rows: Array, parts: Array, firsts: Array, starts: Array, sampled: Array) -> None:
    for number in range(len(firsts) - 1):
        first = firsts[number]
        count = starts[number + 1] - starts[number]
        size = parts[firsts[number + 1]] - parts[first]
        part_count = firsts[number + 1] - first
        for k in range(count):
            share = k * _GOLDEN_STEP - int(k * _GOLDEN_STEP)
            if count == size:
                place = parts[first] + k
            elif part_count <= _FEW_PARTS:
                place = parts[first] + int(share * size)
            else:
                part = first + k * part_count // count
                place = parts[part] + int(share * (parts[part + 1] - parts[part]))
            sampled[starts[number] + k] = rows[place]


@kernel
def _take_places(xyz: Array, points: Array, taken: Array) -> None:
    """NumPy takes rows of three at a third of this speed."""
    for n in range(len(points)):
        for k in range(3):
            taken[n, k] = xyz[np.uint64(points[n]), k]
