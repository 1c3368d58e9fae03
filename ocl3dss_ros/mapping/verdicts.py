"""Each voxel's reason: from a scan, by another rule, or once a drop's true edge is known."""

from functools import partial

import numpy as np

from ..core.probabilities import probability_of
from ..core.scan import Array
from ..native.kernels import kernel
from .free_rule import DROP, FORBIDDEN_GROUND, FREE, NON_GROUND, UNTAUGHT_GROUND, FreeRule
from .placing import ScanVoxels
from .voxel_map import GRID_CELLS, VoxelMap, cell_of, windows_of, within_radius

# The place of each reason in this order, of which the last wins within a voxel.
_RANKS = np.argsort([FREE, UNTAUGHT_GROUND, FORBIDDEN_GROUND, NON_GROUND, DROP])
_POINT_BITS = 32
_EDGE_TIME = 1.0  # In seconds. Not every scan that has a point on an edge finds the drop.
_MAX_STEP = 0.1  # In metres, from one column's ground to the next, where the ground goes on.
_NEAR = 5.0  # In metres. So near, most lidars see the ground densely.
_MAX_ADVANCE = 5  # In voxels, of a drop's supposed edge from one scan to the next.


def worst_points(found: ScanVoxels, reasons: Array) -> Array:
    """The last point that has the gravest reason, in each of a scan's voxels."""
    worst = np.zeros(len(found.rows), np.int64)
    _find_worst(found.points, found.of_point, reasons, worst)
    return worst & ((1 << _POINT_BITS) - 1)


def note_reasons(voxels: VoxelMap, rows: Array, reasons: Array, origin: Array, now: float) -> None:
    """Give a scan's voxels their reasons. Its rays start at `origin`."""
    edges = rows.compress(reasons == DROP)
    x, y, _ = (voxels["xyz"].take(edges, axis=0) - origin).T
    voxels.update(edges, edge_seen=now, bearing=np.arctan2(y, x))
    columns = voxels.columns("on_ground", "edge_seen", "first_seen", "reason")
    _note_reasons(rows, reasons, now, *columns)


def note_near_ground(voxels: VoxelMap, found: ScanVoxels, centre: Array) -> None:
    """Keep what a scan says of the ground round the robot, which far views often misjudge."""
    near = found.rows.compress(within_radius(found.xyz, centre, _NEAR))
    reasons = voxels["reason"].take(near)
    labels = voxels["label"].take(near)
    voxels.update(near, is_judged_near=is_by_class(reasons), near_label=labels, near_reason=reasons)


def is_by_class(reasons: Array) -> Array:
    """Whether the model gave each reason, and not the shape of what is there."""
    return (reasons != NON_GROUND) & (reasons != DROP)


def recolour(voxels: VoxelMap, ids: list[int], old: FreeRule, new: FreeRule) -> None:
    """Judge all voxels by the new rule. What their last scan had against them still counts."""
    rows = np.flatnonzero((voxels["seen"] > 0) & (voxels["reason"] != DROP))
    reasons = voxels["reason"].take(rows)
    labels = voxels["scan_label"].take(rows)
    before = _judged(voxels, ids, rows, old)
    after = _judged(voxels, ids, rows, new)
    was_free = np.isin(labels, old.free)
    is_free = np.isin(labels, new.free)
    is_judged_anew = (after != before) | (is_free & ~was_free)
    if not set(old.free_heights) <= set(new.free):  # Tufts were free by a class round them.
        is_judged_anew |= (reasons == FREE) & (voxels["height"].take(rows) > _MAX_STEP)
    changed = np.where(is_judged_anew, after, reasons)
    is_denied = np.isin(labels, new.not_free) & (was_free | (reasons != FREE))
    denied = np.where(voxels["on_ground"].take(rows), FORBIDDEN_GROUND, NON_GROUND)
    voxels.update(rows, reason=np.where(is_denied & (changed == FREE), denied, changed))


def release_false_edges(voxels: VoxelMap, ids: list[int], rule: FreeRule, now: float) -> None:
    """Take back the marks of drops beyond which the ground was seen to go on.

    A scan marks its last returns before the edge. No ray comes back to those in the blind zone.
    """
    marks = np.flatnonzero((voxels["reason"] == DROP) & (voxels["seen"] > 0))
    old = marks[voxels["edge_seen"].take(marks) < now]
    ground = np.flatnonzero(voxels["on_ground"] & (voxels["seen"] > 0))
    levels = np.full(GRID_CELLS, -np.inf, np.float32)
    _raise_levels(ground, voxels["cell"], voxels["xyz"], levels)
    around = levels.take(windows_of(voxels["cell"].take(old), 1)) - voxels["xyz"][old, 2]
    is_inland = (around > -_MAX_STEP).all(axis=0)
    on_ground = voxels["on_ground"].take(old)
    # What stood in for an edge is none once the robot is down there.
    is_reached = is_inland & ~on_ground & (around < _MAX_STEP).any(axis=0)
    asked = old[is_inland & on_ground]
    false = asked[_goes_on(voxels, asked, marks, levels)]
    voxels.update(false, reason=_judged(voxels, ids, false, rule), edge_seen=-np.inf)
    voxels.remove(old[is_reached])


def _goes_on(voxels: VoxelMap, rows: Array, marks: Array, levels: Array) -> Array:
    """Whether the ground goes on beyond each of these marks, to a later one or a long way."""
    marked = np.zeros(GRID_CELLS)  # When a scan last found a drop in each column.
    np.maximum.at(marked, voxels["cell"].take(marks), voxels["edge_seen"].take(marks))
    times = marked.take(voxels["cell"].take(rows))
    xyz = voxels["xyz"].take(rows, axis=0)
    bearings = voxels["bearing"].take(rows)
    steps = voxels.size * np.column_stack([np.cos(bearings), np.sin(bearings)])
    goes_on = np.empty(len(rows), bool)
    _walk(xyz, steps, times, levels, marked, voxels.size, goes_on)
    return goes_on


def _judged(voxels: VoxelMap, ids: list[int], rows: Array, rule: FreeRule) -> Array:
    """The reasons of these voxels, by their votes alone."""
    votes = voxels["votes"].take(rows, axis=0).T
    probability = partial(probability_of, values=votes, ids=ids[: len(votes)])
    return rule.reasons(voxels["on_ground"].take(rows), voxels["height"].take(rows), probability)


@kernel
def _find_worst(points: Array, of_point: Array, reasons: Array, worst: Array) -> None:
    """With the rank above the point in one number, a maximum needs no branch."""
    for i in range(len(points)):
        ranked = _RANKS[reasons[np.uint64(points[i])]] << _POINT_BITS | points[i]
        worst[of_point[i]] = max(worst[of_point[i]], ranked)


@kernel
def _note_reasons(
    rows: Array,
    reasons: Array,
    now: float,
    on_ground: Array,
    edge_seen: Array,
    first_seen: Array,
    reason: Array,
) -> None:
    for i in range(len(rows)):
        row = rows[i]
        if on_ground[row] & (reason[row] == FREE) & (reasons[i] != FREE):
            first_seen[row] = now
        reason[row] = DROP if now - edge_seen[row] < _EDGE_TIME else reasons[i]


@kernel
def _raise_levels(rows: Array, cell: Array, xyz: Array, levels: Array) -> None:
    for i in range(len(rows)):
        levels[cell[rows[i]]] = max(levels[cell[rows[i]]], xyz[rows[i], 2])


@kernel
def _walk(
    xyz: Array,
    steps: Array,
    times: Array,
    levels: Array,
    marked: Array,
    size: float,
    goes_on: Array,
) -> None:
    """Follow each mark's ray until the ground ends, or a later mark comes."""
    for i in range(len(xyz)):
        for n in range(1, _MAX_ADVANCE + 1):
            cell = cell_of(xyz[i, 0] + n * steps[i, 0], xyz[i, 1] + n * steps[i, 1], size)
            goes_on[i] = levels[cell] > xyz[i, 2] - _MAX_STEP
            if not goes_on[i] or marked[cell] > times[i]:
                break
