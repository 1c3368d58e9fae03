"""Which voxels are of things that pass: what has moved into empty space, and raindrops.

No ray can clear the trail behind a car that follows, or outside the field of view. So such voxels
are told apart when they appear, and stay only while scans confirm them.
"""

from collections import deque

import numpy as np
from scipy import ndimage

from ..core.scan import Array
from ..geometry.rigid import transformed
from .view import BLIND, GRAZED, STANDING_HEIGHT, View, lengths
from .voxel_map import VoxelMap

# In seconds.
SETTLING_TIME = 2.0  # What is seen in one place for so long has come to stay.
_VIEW_PERIOD = 0.35  # Earlier views are kept this far apart,
_VIEW_BURST = 0.09  # with all that come this soon after one, as they are of other lidars.
_MAX_VIEW_AGE = 2.5
_MAX_VIEWS = 16

_LINK = 2  # In voxels. Things are made of squares of this size,
_HALF_SIDE = 110  # of which so many reach beyond the map's edge.
_MIN_MOVING_SHARE = 0.2  # Of a thing's young voxels, those that were seen empty before.
_MAX_SPECK_POINTS = 2  # A ray may have two returns.
_MAX_SPECK_RANGE = 15.0  # In metres. Farther off, static things have lone returns too.


class Transients:
    """Marks the transient voxels of each scan, by comparing it with the last seconds' views."""

    def __init__(self) -> None:
        self._views: deque[tuple[float, View]] = deque(maxlen=_MAX_VIEWS)
        self._burst_start = -np.inf

    def mark(self, voxels: VoxelMap, rows: Array, counts: Array, view: View, now: float) -> None:
        """`rows` are the scan's voxels that are not ground, and `counts` their points."""
        age = now - voxels["first_seen"].take(rows)
        voxels.update(rows[age >= SETTLING_TIME], is_transient=False)
        voxels.update(self._moving(voxels, rows, view, now), is_transient=True)
        is_near = lengths(voxels["local"].take(rows, axis=0)) < _MAX_SPECK_RANGE
        may_be_speck = (voxels["is_speck"].take(rows) | (age == 0)) & (age < SETTLING_TIME)
        is_speck = may_be_speck & is_near & (counts <= _MAX_SPECK_POINTS)
        is_speck[is_speck] = view.is_speck(voxels["xyz"].take(rows[is_speck], axis=0))
        voxels.update(rows, is_speck=is_speck)
        self._remember(view, now)

    def _moving(self, voxels: VoxelMap, rows: Array, view: View, now: float) -> Array:
        """The rows of the young voxels that are of a thing which has moved into empty space.

        A few rays tell little, so each connected thing is judged as a whole. Low things are not:
        they hide no trail, and one may have been put down just now.
        """
        is_young = (voxels["first_seen"] > now - SETTLING_TIME) & (voxels["seen"] > 0)
        young = np.flatnonzero(is_young & ~voxels["on_ground"])
        is_tall = voxels["height"].take(young) > STANDING_HEIGHT
        places = transformed(view.from_fixed, voxels["xyz"].take(young, axis=0))
        things, count = _things(places / (_LINK * voxels.size), is_tall)
        is_voter = np.zeros(len(voxels), bool)
        is_voter[rows] = True
        voters = np.flatnonzero(is_voter.take(young) & (things > 0))
        asked = young[voters]
        has_arrived = np.zeros(len(voters), bool)
        for _, earlier in self._views:
            sights = earlier.sights(voxels, asked)
            has_arrived |= sights >= GRAZED
            blind = np.flatnonzero((sights == BLIND) & voxels["is_upright"].take(asked))
            has_arrived[blind] |= earlier.is_sky(voxels, asked[blind])
        leads = np.bincount(things[voters], has_arrived - _MIN_MOVING_SHARE, count + 1)
        return young[leads.take(things) > 0]

    def _remember(self, view: View, now: float) -> None:
        if now - self._burst_start >= _VIEW_PERIOD:
            self._burst_start = now
        if now - self._burst_start < _VIEW_BURST:
            self._views.append((now, view))
        while now - self._views[0][0] >= _MAX_VIEW_AGE:
            self._views.popleft()


def _things(places: Array, is_tall: Array) -> tuple[Array, int]:
    """For each place, the number of the group of touching tall columns that it is in, or 0."""
    cells = (np.floor(places[:, :2]).astype(np.intp) + _HALF_SIDE).clip(0, 2 * _HALF_SIDE)
    is_occupied = np.zeros((2 * _HALF_SIDE + 1,) * 2, bool)
    is_occupied[tuple(cells[is_tall].T)] = True
    numbers, count = ndimage.label(is_occupied, np.ones((3, 3)))
    return numbers[tuple(cells.T)], count
