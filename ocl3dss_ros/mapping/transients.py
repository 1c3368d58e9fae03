"""Telling what passes from what stays: moving things, and specks such as raindrops.

No ray can clear the trail of a car that follows the robot, as the car hides it. So such things
are told apart while they are in sight, and stay only as long as scans confirm them.
"""

from collections import deque

import numpy as np
from scipy import ndimage

from ..core.scan import Array
from ..geometry.reductions import highest_by
from ..geometry.rigid import transformed
from .view import GRAZED, STANDING_HEIGHT, RangeView, lengths
from .voxel_map import GRID_CELLS, VoxelMap

# In seconds.
_SETTLING_TIME = 2.0  # What is seen in one place for so long has come to stay,
_PASSING_TIME = 6.0  # or for so long, if the place was empty before. A slow car takes its time.
_ARRIVAL_TIME = 0.8  # A thing that enters no new space for so long has stopped.
_VIEW_PERIOD = 0.35  # Earlier views are kept this far apart,
_VIEW_BURST = 0.09  # with all that come this soon after one, as they are of other lidars.
_MAX_VIEW_AGE = 2.5
_MAX_VIEWS = 16

# What a voxel adds to the evidence that its thing moves.
_LEFT = 4.0  # It is young, and the scan sees through it.
_ARRIVED = 0.8  # It is new, and an earlier scan saw through it.
_YOUNG = -0.2
_SETTLED = -1.0
_DECAY = 0.8  # What the evidence of earlier scans keeps.

_LINK = 2  # In voxels. Things are made of squares of this size,
_HALF_SIDE = 110  # of which so many reach beyond the map's edge.
# In metres.
_HEADROOM = 2.2  # A ceiling or a tree's crown is no part of what passes under it.
_MIN_EXTENT = 0.15  # Upwards, of a moving thing. Rays pass a wire closely on both sides.
_MAX_SPECK_RANGE = 15.0  # Farther off, static things have lone returns too.
_MAX_SPECK_POINTS = 2  # A ray may have two returns.


class Transients:
    """Marks the voxels of moving things, by the views of the last seconds."""

    def __init__(self) -> None:
        self._views: deque[tuple[float, RangeView]] = deque(maxlen=_MAX_VIEWS)
        self._burst_start = -np.inf

    def mark(self, voxels: VoxelMap, rows: Array, left: Array, view: RangeView, now: float) -> None:
        """`rows` are the scan's voxels that are not ground, and `left` those that it clears."""
        new = rows[voxels["first_seen"].take(rows) == now]
        has_arrived = np.zeros(len(new), bool)
        for _, earlier in self._views:
            has_arrived |= earlier.sights(voxels, new) >= GRAZED
        voxels.update(new, has_arrived=has_arrived)
        voxels.update(rows[_settling(voxels, rows) <= now], motion=0)
        young, motion = _motion(voxels, left, view, now)
        voxels.update(young, motion=_DECAY * voxels["motion"].take(young) + motion)
        self._remember(view, now)

    def _remember(self, view: RangeView, now: float) -> None:
        if now - self._burst_start >= _VIEW_PERIOD:
            self._burst_start = now
        if now - self._burst_start < _VIEW_BURST:
            self._views.append((now, view))
        while now - self._views[0][0] >= _MAX_VIEW_AGE:
            self._views.popleft()


def mark_specks(voxels: VoxelMap, rows: Array, counts: Array, view: RangeView, now: float) -> None:
    """`rows` are the scan's voxels that are not ground, and `counts` their points."""
    age = now - voxels["first_seen"].take(rows)
    is_asked = (voxels["is_speck"].take(rows) | (age == 0)) & (age < _SETTLING_TIME)
    asked = rows[is_asked & (counts <= _MAX_SPECK_POINTS)]
    asked = asked[lengths(voxels["local"].take(asked, axis=0)) < _MAX_SPECK_RANGE]
    voxels.update(rows, is_speck=False)
    voxels.update(asked, is_speck=view.is_speck(voxels["xyz"].take(asked, axis=0)))


def _settling(voxels: VoxelMap, rows: Array) -> Array:
    """When each of these voxels stops being young."""
    wait = np.where(voxels["has_arrived"].take(rows), _PASSING_TIME, _SETTLING_TIME)
    return voxels["first_seen"].take(rows) + wait


def _motion(voxels: VoxelMap, left: Array, view: RangeView, now: float) -> tuple[Array, Array]:
    """The rows of the young voxels of things, and the evidence that each one's thing moves.

    A few rays tell little, so each connected thing is judged as a whole. Low things are not
    judged: they hide no trail, and one may have been put down just now.
    """
    rows = np.flatnonzero((voxels["seen"] > 0) & ~voxels["on_ground"])
    seen = voxels["seen"].take(rows)
    settling = _settling(voxels, rows)
    heights = voxels["height"].take(rows)
    is_young = now < settling
    is_tall = (heights > STANDING_HEIGHT) & (heights < _HEADROOM)
    # A wall must not join the person who walks along it.
    cells = voxels["cell"].take(rows)
    is_settled = np.zeros(GRID_CELLS, bool)
    is_settled[cells[is_tall & (seen >= settling)]] = True
    links = is_tall & is_young & ~is_settled.take(cells)
    asked = np.flatnonzero(is_young | (seen == now))
    xyz = voxels["xyz"].take(rows[asked], axis=0)
    things, count = _things(transformed(view.from_fixed, xyz) / voxels.size, links[asked])
    members = asked[things > 0]
    things = things[things > 0]
    evidence = _evidence(voxels, rows[members], is_young[members], left, now)
    heights = heights[members]
    evidence *= heights < _HEADROOM
    voters = np.bincount(things, evidence != 0, count + 1)
    motion = np.bincount(things, evidence, count + 1) / (voters + 1)
    tops = highest_by(things, heights, count + 1)
    bottoms = -highest_by(things, np.where(heights > _MIN_EXTENT, -heights, -np.inf), count + 1)
    motion *= tops > bottoms + _MIN_EXTENT
    young = np.flatnonzero(is_young[members])
    return rows[members[young]], motion.take(things[young])


def _evidence(voxels: VoxelMap, rows: Array, is_young: Array, left: Array, now: float) -> Array:
    has_left = np.zeros(len(voxels), bool)
    has_left[left] = True
    is_fresh = now - voxels["first_seen"].take(rows) < _ARRIVAL_TIME
    if_young = np.where(voxels["has_arrived"].take(rows) & is_fresh, _ARRIVED, _YOUNG)
    if_seen = np.where(is_young, if_young, _SETTLED)
    return np.where(voxels["seen"].take(rows) == now, if_seen, _LEFT * has_left.take(rows))


def _things(places: Array, links: Array) -> tuple[Array, int]:
    """Numbers the groups of touching squares that have links. Gives each place's, or else 0."""
    squares = np.floor(places[:, :2] / _LINK).astype(np.intp) + _HALF_SIDE
    squares = squares.clip(0, 2 * _HALF_SIDE)
    is_linked = np.zeros((2 * _HALF_SIDE + 1,) * 2, bool)
    is_linked[tuple(squares[links].T)] = True
    numbers, count = ndimage.label(is_linked, np.ones((3, 3)))
    return numbers[tuple(squares.T)], count
