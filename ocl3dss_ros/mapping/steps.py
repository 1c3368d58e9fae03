"""Drops, platforms and ceilings, found by walking each profile outwards from the robot.

Lengths are in metres, and heights are measured from the floor that the robot stands on.
"""

from typing import Any, NamedTuple

import numpy as np

from ..core.scan import Array
from ..frames.footprint import Footprint
from ..native.kernels import kernel
from .floor import find_floor
from .profiles import SECTORS, profiles_of

_REACH = 30.0  # Of the walk.
_DROP_REACH = 10.0  # Farther out, rings lie too far apart to tell a drop from a slope.
_ROUGHNESS = 0.07  # Of ground that goes on as it was.
_MIN_DROP = 0.21
_MAX_KERB = 0.25  # Upwards.
_MIN_STEP = 0.1  # Of a low platform, and of the wall that is seen in a hole of unknown depth.
_MIN_SLOPE = 0.05  # Of a ramp,
_MAX_SLOPE = 0.4  # and its steepest.
_MIN_RUN = 0.4  # Over which a surface's slope is measured,
_MAX_RUN = 1.5  # or over as much as this, after a long gap.
_SLOPE_RUN = 1.0  # Over which the walk's own slope is measured,
_SLOPE_ERROR = 0.015  # and how far that may be off.
_MAX_LENGTH = 5.0  # Of a platform or a pit.
_SMALL_HOLE_REACH = 5.5
_MAX_BLIND_RANGE = 8.0
_HEADROOM = 1.5  # What is higher neither hides the ground nor lies on it.
_RAY_ERROR = 0.06  # By which a ray may seem to pass under the ground.
_UNKNOWN_LIDAR_HEIGHT = 3.0  # For a cloud whose origin is on the floor.
_RING_WIDTH = 0.01  # In the tangent of the angle under the horizon.
_MIN_RAMP_SECTORS = 32  # That a ring spends on a ramp. In a stairwell it spends fewer.
_EDGE_SECTORS = 2  # To each side. Most of these must have an edge, or it is a stray return.

# What the walk takes a bin for.
_GROUND, _KERB, _OBSTACLE, _PLATFORM, _OVERHEAD, _LOWER, _STRAY = range(7)
# How a ring that is followed to one side ends: at the walk's level in two ways, or not there.
_SMOOTHLY, _BY_JUMP, _AT_OBSTACLE, _OUT_OF_SIGHT = range(4)


class Steps(NamedTuple):
    """What the walk says of each bin."""

    levels: Array  # Where it is above or below the robot's ground, the z of that. Elsewhere NaN.
    is_edge: Array  # Of a drop.
    of_point: Array


class _Terrain(NamedTuple):
    """The profiles over their floor."""

    starts: Array
    ranges: Array
    heights: Array
    z: Array
    is_bare: Array
    lidar_height: float


class _Foothold(NamedTuple):
    """The last ground that the walk has reached in a sector."""

    sector: int
    bin: int  # -1 for the robot's own place.
    range: float
    height: float
    slope: float


def find_steps(points: Array, footprint: Footprint) -> Steps:
    """The steps round the robot, in a levelled scan's valid points."""
    profiles = profiles_of(points, footprint.lidar)
    starts, xyz, ranges, is_bare, of_point = profiles
    floor = find_floor(profiles, footprint)
    levels = np.full(len(ranges), np.nan)
    is_edge = np.zeros(len(ranges), bool)
    if floor is None:
        return Steps(levels, is_edge, of_point)
    z = xyz[:, 2].copy()
    floor_z = floor[0] + xyz[:, :2] @ floor[1:]
    lidar_height = -floor[0] if -floor[0] > _MIN_STEP else _UNKNOWN_LIDAR_HEIGHT
    terrain = _Terrain(starts, ranges, z - floor_z, z, is_bare, float(lidar_height))
    _walk(terrain, levels, is_edge)
    return Steps(levels + floor_z + footprint.lidar[2], _without_strays(is_edge, starts), of_point)


def _without_strays(is_edge: Array, starts: Array) -> Array:
    if not is_edge.any():
        return is_edge
    sectors = np.repeat(np.arange(SECTORS), np.diff(starts))
    has_edge = np.bincount(sectors[is_edge], minlength=SECTORS) > 0
    shifts = range(-_EDGE_SECTORS, _EDGE_SECTORS + 1)
    nearby = np.sum([np.roll(has_edge, shift) for shift in shifts], axis=0)
    return is_edge & (nearby[sectors] > _EDGE_SECTORS)


@kernel
def _walk(terrain: _Terrain, levels: Array, is_edge: Array) -> None:
    ranges = terrain.ranges
    heights = terrain.heights
    # Literals would have the kernels that get them compiled twice.
    no_bin: Any = np.int64(-1)
    false: Any = np.bool_(False)
    for sector in range(SECTORS):
        last = _Foothold(sector, no_bin, 0.0, 0.0, 0.0)
        is_hidden = False  # Something stands between the foothold and here.
        has_dropped = false
        end = np.inf
        for here in range(terrain.starts[sector], terrain.starts[sector + 1]):
            if ranges[here] > end:
                break
            kind = _classify(terrain, last, here, has_dropped)
            if kind in (_GROUND, _KERB):
                if ranges[here] > _REACH:
                    break
                end = np.inf
                run = ranges[here] - last.range
                bend = heights[here] - last.height - last.slope * run if kind == _GROUND else 0.0
                slope = last.slope + bend / max(run, _SLOPE_RUN)
                last = _Foothold(sector, here, ranges[here], heights[here], slope)
                is_hidden = False
                has_dropped = false
            elif kind == _LOWER:
                if not is_hidden and not has_dropped and last.range < _DROP_REACH:
                    # An edge in the blind zone has no point, so the first beyond it stands in.
                    is_edge[last.bin if last.bin >= 0 else here] = True
                has_dropped = True
            is_hidden |= kind in (_OBSTACLE, _PLATFORM)
            if kind in (_LOWER, _OVERHEAD) and ranges[here] < _DROP_REACH + _MAX_LENGTH:
                levels[here] = last.height
            elif kind == _PLATFORM and ranges[here] < _REACH:
                end = min(end, ranges[here] + _MAX_LENGTH)  # What goes on farther is a terrace.
                levels[here] = heights[here] - _step(terrain, last, here)


@kernel
def _step(terrain: _Terrain, last: _Foothold, here: int) -> float:
    """How far a bin is above or below where the ground may be, if it goes on or levels out."""
    rise = terrain.heights[here] - last.height
    onward = last.slope * (terrain.ranges[here] - last.range)
    return rise - min(max(rise, min(onward, 0)), max(onward, 0))


@kernel
def _classify(terrain: _Terrain, last: _Foothold, here: int, has_dropped: bool) -> int:
    step = _step(terrain, last, here)
    distance = terrain.ranges[here]
    is_bare = terrain.is_bare[here]
    if abs(step) <= _ROUGHNESS:
        return _GROUND if is_bare else _OBSTACLE
    run = distance - last.range
    if step > _HEADROOM:
        return _OVERHEAD if run < _DROP_REACH else _STRAY
    if step > 0:
        is_near = run < (_MAX_LENGTH if last.bin >= 0 else _MAX_BLIND_RANGE)
        is_clear = is_near or step > _MAX_KERB + _SLOPE_ERROR * run
        return _classify_higher(terrain, last, here, step) if is_bare and is_clear else _OBSTACLE
    lidar_height = terrain.lidar_height
    ray = lidar_height + (terrain.heights[here] - lidar_height) * last.range / distance
    if ray < last.height - _RAY_ERROR:
        return _STRAY  # No ray passes under the ground, so this one was mirrored or mismeasured.
    if has_dropped and step < -_MIN_STEP:
        return _LOWER
    aim = distance * lidar_height / (lidar_height - terrain.heights[here])  # On the floor's plane.
    if last.bin < 0 and distance > _DROP_REACH and aim > _MAX_BLIND_RANGE:
        return _STRAY
    return _classify_lower(terrain, last, here, step)


@kernel
def _classify_higher(terrain: _Terrain, last: _Foothold, here: int, step: float) -> int:
    there = _next_on_surface(terrain, last, here)
    is_ramp = _is_ramp(terrain, last, here, there, step)
    if is_ramp and last.bin >= 0:  # Over the blind zone, almost any rise would pass for one.
        return _GROUND
    is_kerb = _is_kerb(terrain, last, here, there)
    top = there if is_kerb else here  # At its front, a thing shares its bins with the ground.
    if _step(terrain, last, top) < _MIN_STEP:
        return _GROUND if is_ramp else _KERB if is_kerb else _OBSTACLE
    sectors, is_smooth, is_closed = _follow_ring(terrain, last, top, _step(terrain, last, top))
    if is_smooth and sectors >= _MIN_RAMP_SECTORS:
        return _GROUND
    is_narrow = is_closed and sectors * 4 / SECTORS * terrain.ranges[here] < _MAX_LENGTH
    if is_narrow and _return_of(terrain, last, here, _step(terrain, last, top)) >= 0:
        return _PLATFORM
    if is_ramp:
        return _GROUND
    if step > _MAX_KERB:
        return _PLATFORM
    return _KERB if is_kerb else _OBSTACLE


@kernel
def _classify_lower(terrain: _Terrain, last: _Foothold, here: int, step: float) -> int:
    if _is_pit(terrain, last, here, step):
        return _LOWER
    there = _next_on_surface(terrain, last, here)
    is_bare = terrain.is_bare[here]
    if _is_ramp(terrain, last, here, there, step):
        return _GROUND if is_bare else _OBSTACLE
    if last.slope < -_MIN_SLOPE and step > last.slope * (terrain.ranges[here] - last.range):
        return _GROUND if is_bare else _OBSTACLE  # A descent that grows at most twice as steep.
    if step > -_MIN_DROP:
        return _KERB if is_bare and _is_kerb(terrain, last, here, there) else _STRAY
    if last.bin >= 0 and terrain.z[here] > terrain.z[last.bin] - _MIN_STEP:
        return _OBSTACLE  # It is the top of the slope that the robot climbs.
    sectors, is_smooth, _ = _follow_ring(terrain, last, here, step)
    return _GROUND if is_smooth and sectors >= _MIN_RAMP_SECTORS else _LOWER


@kernel
def _next_on_surface(terrain: _Terrain, last: _Foothold, here: int) -> int:
    """A later bin that shows at which slope this one's surface goes on, or -1."""
    ranges = terrain.ranges
    least_run = min(max((ranges[here] - last.range) / 4, _MIN_RUN), _MAX_RUN)
    for there in range(here + 1, terrain.starts[last.sector + 1]):
        run = ranges[there] - ranges[here]
        rise = terrain.heights[there] - terrain.heights[here]
        if run >= least_run and abs(rise) < _MAX_SLOPE * run:
            return there
        if run >= least_run and rise < _HEADROOM:
            break
    return -1


@kernel
def _is_ramp(terrain: _Terrain, last: _Foothold, here: int, there: int, step: float) -> bool:
    """Whether the surface, drawn backwards, meets the ground that the walk has come by."""
    ranges = terrain.ranges
    heights = terrain.heights
    gap = ranges[here] - last.range
    if there < 0 or abs(heights[here] - last.height) > _MAX_SLOPE * gap:
        return False
    slope = (heights[there] - heights[here]) / (ranges[there] - ranges[here])
    for between in range(here + 1, there):
        off = heights[between] - heights[here] - slope * (ranges[between] - ranges[here])
        if _ROUGHNESS < abs(off) < _HEADROOM:
            return False
    return bool(np.sign(step) * slope * gap > abs(step) - _ROUGHNESS)


@kernel
def _is_kerb(terrain: _Terrain, last: _Foothold, here: int, there: int) -> bool:
    """Whether the surface goes on as it begins, no more than a kerb away from the last ground."""
    if there < 0:
        return False
    onward = _step(terrain, last, there)
    return -_MIN_DROP < onward < _MAX_KERB and abs(onward - _step(terrain, last, here)) < _ROUGHNESS


@kernel
def _is_pit(terrain: _Terrain, last: _Foothold, here: int, step: float) -> bool:
    """Whether the ground comes back. Of a small hole, rays reach only the top of the far wall."""
    ranges = terrain.ranges
    if step > -_MIN_STEP or ranges[here] - last.range < _MIN_RUN:
        return False
    back = _return_of(terrain, last, here, step)
    if back < 0 or step < -_MIN_DROP:
        return back >= 0
    if last.bin < 0:
        _, is_gutter, _ = _follow_ring(terrain, last, here, step)
        if is_gutter or ranges[here] > _SMALL_HOLE_REACH:
            return False
    is_wall = ranges[back - 1] - ranges[here] < _MIN_RUN / 2
    return bool(is_wall and last.range < _SMALL_HOLE_REACH and ranges[back] < 1.5 * ranges[here])


@kernel
def _return_of(terrain: _Terrain, last: _Foothold, here: int, step: float) -> int:
    """The bin in which bare ground is back at the walk's level after a step, or -1."""
    ranges = terrain.ranges
    for there in range(here + 1, terrain.starts[last.sector + 1]):
        onward = _step(terrain, last, there)
        far_side = there - 1 if step > 0 else there  # A platform's shadow may be of any length.
        if ranges[far_side] - ranges[here] > _MAX_LENGTH or onward > max(step, 0) + _ROUGHNESS:
            break
        if abs(onward) < _ROUGHNESS / 2:
            return there if terrain.is_bare[there] else -1
    return -1


@kernel
def _follow_ring(
    terrain: _Terrain, last: _Foothold, here: int, step: float
) -> tuple[int, bool, bool]:
    """The sectors that a bin's ring spends off the walk's level, and how it gets back.

    The first flag says that it does so smoothly and by no jump, and the second on both sides.
    Rings lie far apart, but a ring's own points lie close, so they tell a ramp from an edge.
    """
    level = terrain.heights[here] - step
    left, left_end = _follow_side(terrain, last.sector, here, level, np.int64(1))
    right, right_end = _follow_side(terrain, last.sector, here, level, np.int64(-1))
    ends = (left_end, right_end)
    return left + right, _SMOOTHLY in ends and _BY_JUMP not in ends, max(ends) <= _BY_JUMP


@kernel
def _follow_side(
    terrain: _Terrain, sector: int, here: int, level: float, turn: int
) -> tuple[int, int]:
    starts, ranges, heights, _, is_bare, lidar_height = terrain
    dip = (lidar_height - heights[here]) / ranges[here]
    side = np.sign(heights[here] - level)
    nearest = side * (heights[here] - level)  # To the level, that the ring has come of late.
    misses = 0
    for count in range(1, SECTORS // 2):
        beside = (sector + turn * count) % SECTORS
        is_back = is_seen = False
        nearest_here = next_dip = np.inf
        for there in range(starts[beside], starts[beside + 1]):
            its_dip = (lidar_height - heights[there]) / ranges[there]
            if abs(its_dip - dip) > _RING_WIDTH:
                continue
            away = side * (heights[there] - level)
            if not is_bare[there] or (away < -_MIN_STEP and nearest > 2 * _ROUGHNESS):
                return count, _AT_OBSTACLE
            is_seen = True
            is_back |= away < _ROUGHNESS / 2
            if away >= _ROUGHNESS / 2:
                nearest_here = min(nearest_here, away)
            if abs(its_dip - dip) < abs(next_dip - dip):
                next_dip = its_dip
        if not is_seen:
            misses += 1
            if misses > 1:
                return _MIN_RAMP_SECTORS, _OUT_OF_SIGHT
            continue
        misses = 0
        if is_back:
            return count, _SMOOTHLY if min(nearest, nearest_here) < 2 * _ROUGHNESS else _BY_JUMP
        nearest = nearest_here
        dip = next_dip
    return SECTORS // 2, _OUT_OF_SIGHT
