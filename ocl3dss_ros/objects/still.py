"""The pillars that stood still in a scan, and the search among them. Lengths are in metres."""

import math
from typing import NamedTuple

import numpy as np

from ..core.scan import Array
from ..native.kernels import kernel

_CELL = 0.6
_BUCKETS = 1 << 14  # The cells share these, so that a scan may be of any width.
_BUCKET_STEP = 181  # From a cell's bucket to that of the next along x.
NO_TRACK = -1  # No pillar has this id.


class StillPillars(NamedTuple):
    """A row for each, in the order of their buckets."""

    xyz: Array
    floors: Array
    ids: Array  # Of each one's track, or 0.
    starts: Array  # Of each bucket.

    @classmethod
    def of(cls, xyz: Array, floors: Array, ids: Array, is_still: Array) -> "StillPillars":
        """The arrays have a row for each of the scan's pillars."""
        order = np.empty(np.count_nonzero(is_still), np.int64)
        starts = np.zeros(_BUCKETS + 1, np.uint32)
        _sort(xyz, is_still, starts, order)
        return cls(xyz.take(order, axis=0), floors.take(order), ids.take(order), starts)

    def nearest(self, places: Array, ids: Array, reach: float, rise: float) -> Array:
        """For each place, the nearest pillar within reach in the top view, or -1.

        It is not of the place's track in `ids`, and its top is less than `rise` under the place.
        """
        nearest = np.full(len(places), -1)
        _search(self.xyz, self.ids, self.starts, places, ids, reach, rise, nearest)
        return nearest


@kernel
def _bucket(cell_x: int, cell_y: int) -> np.uint64:
    return np.uint64((cell_x * _BUCKET_STEP + cell_y) & (_BUCKETS - 1))


@kernel
def _sort(xyz: Array, is_still: Array, starts: Array, order: Array) -> None:
    """A counting sort, which fills each bucket from its end."""
    for i in range(len(xyz)):
        starts[_bucket(math.floor(xyz[i, 0] / _CELL), math.floor(xyz[i, 1] / _CELL))] += is_still[i]
    total = 0
    for bucket in range(len(starts)):
        total += starts[bucket]
        starts[bucket] = total
    for i in range(len(xyz)):
        if is_still[i]:
            own = _bucket(math.floor(xyz[i, 0] / _CELL), math.floor(xyz[i, 1] / _CELL))
            starts[own] -= 1
            order[starts[own]] = i


@kernel
def _search(
    xyz: Array,
    own_ids: Array,
    starts: Array,
    places: Array,
    ids: Array,
    reach: float,
    rise: float,
    nearest: Array,
) -> None:
    for i in range(len(places)):
        x = places[i, 0]
        y = places[i, 1]
        least = reach * reach
        found = np.int64(-1)
        for cell_x in range(math.floor((x - reach) / _CELL), math.floor((x + reach) / _CELL) + 1):
            first = _bucket(cell_x, math.floor((y - reach) / _CELL))
            end = _bucket(cell_x, math.floor((y + reach) / _CELL)) + np.uint64(1)
            if end <= first:  # The buckets wrap round. That is rare, so all are searched.
                first = np.uint64(0)
                end = np.uint64(_BUCKETS)
            for j in range(np.uint64(starts[first]), np.uint64(starts[end])):
                off_x = xyz[j, 0] - x
                off_y = xyz[j, 1] - y
                squared = off_x * off_x + off_y * off_y
                counts = (xyz[j, 2] > places[i, 2] - rise) & (own_ids[j] != ids[i])
                is_nearer = counts & (squared < least)
                found = np.int64(j) if is_nearer else found
                least = squared if is_nearer else least
        nearest[i] = found
