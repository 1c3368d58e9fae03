"""Rows that lie together by their object, such as the points of each."""

from typing import NamedTuple

import numpy as np

from ..core.scan import Array
from ..native.kernels import kernel

_GOLDEN_STEP = (5**0.5 - 1) / 2  # It keeps clear of the period of a lidar's rings.


class Groups(NamedTuple):
    """The rows, and where each group starts. The last start is the end."""

    rows: Array
    starts: Array

    @property
    def sizes(self) -> Array:
        return np.diff(self.starts)

    def of(self, number: int) -> Array:
        return self.rows[self.starts[number] : self.starts[number + 1]]

    def sampled(self, most: int) -> "Groups":
        """At most so many of each group's numbers, evenly spread."""
        starts = np.concatenate([[0], np.minimum(self.sizes, most).cumsum()])
        return Groups(_sample(self.rows, self.starts, starts), starts)

    def scattered(self, values: Array, out: Array) -> Array:
        """`out`, with each group's value at the places that are its rows."""
        out[self.rows] = values.repeat(self.sizes)
        return out


@kernel
def _sample(rows: Array, starts: Array, new_starts: Array) -> Array:
    sampled = np.empty(new_starts[-1], np.int64)
    for number in range(len(starts) - 1):
        size = starts[number + 1] - starts[number]
        count = new_starts[number + 1] - new_starts[number]
        for k in range(count):
            place = k if size == count else int(k * _GOLDEN_STEP % 1 * size)
            sampled[new_starts[number] + k] = rows[starts[number] + place]
    return sampled
