"""Telling what passes from what stays: moving things, and specks such as raindrops.

No ray can clear the trail of a car that follows the robot, as the car hides it. So such things
are told apart while they are in sight, and stay only as long as scans confirm them.
"""

from collections import deque

import numpy as np

from ..core.scan import Array
from ..native.kernels import kernel
from .view import GRAZED, STANDING_HEIGHT, RangeView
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
_SIDE = 2 * _HALF_SIDE + 3  # With an empty border.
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
        new = rows.compress(voxels["first_seen"].take(rows) == now)
        has_arrived = np.zeros(len(new), bool)
        for _, earlier in self._views:
            has_arrived |= earlier.sights(voxels, new) >= GRAZED
        voxels.update(new, has_arrived=has_arrived)
        _update_motion(voxels, left, view, now)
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
    asked = np.empty_like(rows)
    columns = voxels.columns("first_seen", "local", "is_speck")
    asked = asked[: _reset_specks(rows, counts, now, *columns, asked)]
    voxels.update(asked, is_speck=view.is_speck(voxels["xyz"].take(asked, axis=0)))


def _update_motion(voxels: VoxelMap, left: Array, view: RangeView, now: float) -> None:
    """Give the young voxels of each thing the evidence that it moves.

    A few rays tell little, so each connected thing is judged as a whole. Low things are not
    judged: they hide no trail, and one may have been put down just now.
    """
    rows = np.flatnonzero((voxels["seen"] > 0) & ~voxels["on_ground"])
    is_young = np.empty(len(rows), bool)
    links = np.empty(len(rows), bool)
    is_settled = np.zeros(GRID_CELLS, bool)
    columns = voxels.columns("seen", "first_seen", "has_arrived", "height", "cell")
    count = _find_links(rows, now, *columns, is_settled, is_young, links)
    rows = rows[:count]
    things = _things(voxels.places(rows, view.from_fixed), links[:count], voxels.size)
    voxels.update(rows.compress(~is_young[:count]), motion=0)
    members = np.flatnonzero(things > 0)
    is_young = is_young.take(members)
    _judge_things(voxels, rows.take(members), things.take(members), is_young, left, now)


def _things(places: Array, links: Array, size: float) -> Array:
    """Numbers the groups of touching squares that have links. Gives each place's, or else 0."""
    squares = np.empty(len(places), np.intp)
    numbers = np.zeros(_SIDE * _SIDE, np.int32)
    _find_squares(places, links, _LINK * size, squares, numbers)
    _flood(numbers, np.empty(len(places), np.intp))
    return numbers.take(squares)


def _judge_things(
    voxels: VoxelMap, rows: Array, things: Array, is_young: Array, left: Array, now: float
) -> None:
    """`things` has the number of each of these voxels' thing."""
    has_left = np.zeros(len(voxels), bool)
    has_left[left] = True
    evidence = np.empty(len(rows))
    columns = voxels.columns("seen", "first_seen", "has_arrived")
    _weigh(rows, is_young, has_left, now, *columns, evidence)
    count = things.max(initial=0) + 1
    sums = np.zeros(count)
    voters = np.zeros(count)
    tops = np.full(count, -np.inf, np.float32)
    bottoms = np.full(count, np.inf, np.float32)
    _sum_things(things, evidence, voxels["height"].take(rows), sums, voters, tops, bottoms)
    motion = sums / (voters + 1) * (tops > bottoms + _MIN_EXTENT)
    young = rows.compress(is_young)
    earlier = _DECAY * voxels["motion"].take(young)
    voxels.update(young, motion=earlier + motion.take(things.compress(is_young)))


@kernel
def _reset_specks(
    rows: Array,
    counts: Array,
    now: float,
    first_seen: Array,
    local: Array,
    is_speck: Array,
    asked: Array,
) -> int:
    """Take the mark from all these voxels, and list those that may get it. Returns their count."""
    count = 0
    for i in range(len(rows)):
        row = rows[i]
        age = now - first_seen[row]
        is_young = (is_speck[row] | (age == 0)) & (age < _SETTLING_TIME)
        x, y, z = local[row, 0], local[row, 1], local[row, 2]
        is_near = x * x + y * y + z * z < _MAX_SPECK_RANGE * _MAX_SPECK_RANGE
        asked[count] = row
        count += is_young & is_near & (counts[i] <= _MAX_SPECK_POINTS)
        is_speck[row] = False
    return count


@kernel
def _find_links(
    rows: Array,
    now: float,
    seen: Array,
    first_seen: Array,
    has_arrived: Array,
    height: Array,
    cell: Array,
    is_settled: Array,
    is_young: Array,
    links: Array,
) -> int:
    """Move the rows that are young or in the scan to the front. Returns their count.

    Young and tall ones link things. But a wall must not join the person who walks along it.
    """
    count = 0
    for i in range(len(rows)):
        row = rows[i]
        settling = first_seen[row] + (_PASSING_TIME if has_arrived[row] else _SETTLING_TIME)
        is_tall = (height[row] > STANDING_HEIGHT) & (height[row] < _HEADROOM)
        is_settled[cell[row]] |= is_tall & (seen[row] >= settling)
        rows[count] = row
        is_young[count] = now < settling
        links[count] = is_tall & (now < settling)
        count += (now < settling) | (seen[row] == now)
    for i in range(count):
        links[i] &= not is_settled[cell[rows[i]]]
    return count


@kernel
def _find_squares(places: Array, links: Array, size: float, squares: Array, numbers: Array) -> None:
    """The square of each place. Those with a link get the number -1."""
    for i in range(len(places)):
        x = min(max(int(np.floor(places[i, 0] / size)), -_HALF_SIDE), _HALF_SIDE)
        y = min(max(int(np.floor(places[i, 1] / size)), -_HALF_SIDE), _HALF_SIDE)
        squares[i] = (x + _HALF_SIDE + 1) * _SIDE + y + _HALF_SIDE + 1
        numbers[squares[i]] |= -1 if links[i] else 0


@kernel
def _flood(numbers: Array, stack: Array) -> None:
    """Number each group of touching squares that have -1, from 1."""
    count = 0
    for first in range(len(numbers)):
        if numbers[first] >= 0:
            continue
        count += 1
        numbers[first] = count
        stack[0] = first
        depth = 1
        while depth:
            depth -= 1
            corner = stack[depth] - _SIDE - 1
            for n in range(9):
                square = corner + n // 3 * _SIDE + n % 3
                if numbers[square] < 0:
                    numbers[square] = count
                    stack[depth] = square
                    depth += 1


@kernel
def _weigh(
    rows: Array,
    is_young: Array,
    has_left: Array,
    now: float,
    seen: Array,
    first_seen: Array,
    has_arrived: Array,
    evidence: Array,
) -> None:
    """What each voxel adds to the evidence that its thing moves."""
    for i in range(len(rows)):
        row = rows[i]
        is_arriving = has_arrived[row] & (now - first_seen[row] < _ARRIVAL_TIME)
        if_young = _ARRIVED if is_arriving else _YOUNG
        if_seen = if_young if is_young[i] else _SETTLED
        if_missed = _LEFT * has_left[row]
        evidence[i] = if_seen if seen[row] == now else if_missed


@kernel
def _sum_things(
    things: Array,
    evidence: Array,
    heights: Array,
    sums: Array,
    voters: Array,
    tops: Array,
    bottoms: Array,
) -> None:
    for i in range(len(things)):
        thing = things[i]
        counted = evidence[i] * (heights[i] < _HEADROOM)
        sums[thing] += counted
        voters[thing] += counted != 0
        tops[thing] = max(tops[thing], heights[i])
        bottoms[thing] = min(bottoms[thing], heights[i] if heights[i] > _MIN_EXTENT else np.inf)
