"""Which voxels are of things that pass: what has moved into empty space, and raindrops.

No ray can clear the trail behind a car that follows, or outside the field of view. So such voxels
are told apart when they appear, and stay only while scans confirm them.
"""

from collections import deque

import numpy as np

from ..core.scan import Array
from .view import GRAZED, STANDING_HEIGHT, View
from .voxel_map import GRID_CELLS, VoxelMap, windows_of

# In seconds.
SETTLING_TIME = 2.0  # What is seen in one place for so long has come to stay.
_NEW_TIME = 0.35  # For so long after its first scan, a voxel may be found to be moving.
_VIEW_PERIOD = 0.35  # Earlier views are kept this far apart,
_VIEW_BURST = 0.09  # with all that come this soon after one, as they are of other lidars.
_MAX_VIEW_AGE = 2.5
_MAX_VIEWS = 16

_MIN_MOVING_SHARE = 0.2  # Of the tall voxels round a voxel, those that were seen empty before.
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
        is_transient = voxels["is_transient"].take(rows) & (age < SETTLING_TIME)
        is_transient |= self._is_moving(voxels, rows, age < _NEW_TIME, now)
        voxels.update(rows, is_transient=is_transient)
        is_near = np.square(voxels["local"].take(rows, axis=0)).sum(axis=1) < _MAX_SPECK_RANGE**2
        is_asked = (
            is_near & (counts <= _MAX_SPECK_POINTS) & (voxels["is_speck"].take(rows) | (age == 0))
        )
        is_speck = np.zeros(len(rows), bool)
        is_speck[is_asked] = view.is_speck(voxels["xyz"].take(rows[is_asked], axis=0))
        voxels.update(rows, is_speck=is_speck & (age < SETTLING_TIME))
        self._remember(view, now)

    def _is_moving(self, voxels: VoxelMap, rows: Array, is_new: Array, now: float) -> Array:
        """A few rays tell little, so the voxels of a neighbourhood decide together.

        Low things have no say: they hide no trail, and one may have been put down just now.
        """
        heights = voxels["height"].take(rows)
        is_tall = heights > STANDING_HEIGHT
        asked = np.flatnonzero(is_tall & is_new)
        xyz = voxels["xyz"].take(rows[asked], axis=0)
        has_arrived = np.zeros(len(asked), bool)
        for time, view in self._views:
            if now - time < _MAX_VIEW_AGE:
                has_arrived |= view.sights(xyz, heights[asked], voxels.size) >= GRAZED
        cells = voxels.cells(rows)
        lead = np.zeros(GRID_CELLS, np.float32)
        np.add.at(lead, cells[is_tall], np.float32(-_MIN_MOVING_SHARE))
        np.add.at(lead, cells[asked[has_arrived]], np.float32(1))
        is_moving = np.zeros(len(rows), bool)
        is_moving[is_new] = lead.take(windows_of(cells[is_new], 2)).sum(axis=0) > 0
        return is_moving

    def _remember(self, view: View, now: float) -> None:
        if now - self._burst_start >= _VIEW_PERIOD:
            self._burst_start = now
        if now - self._burst_start < _VIEW_BURST:
            self._views.append((now, view))
        while now - self._views[0][0] >= _MAX_VIEW_AGE:
            self._views.popleft()
