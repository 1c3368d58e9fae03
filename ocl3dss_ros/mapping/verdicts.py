"""Changing the reasons of voxels that are out of sight: by another rule, or a drop's true edge."""

from functools import partial

import numpy as np

from ..core.probabilities import probability_of
from ..core.scan import Array
from .free_rule import DROP, FORBIDDEN_GROUND, FREE, NON_GROUND, FreeRule
from .voxel_map import GRID_CELLS, VoxelMap, cells_of, windows_of

_MAX_STEP = 0.1  # In metres, from one column's ground to the next, where the ground goes on.
_MAX_ADVANCE = 5  # In voxels, of a drop's supposed edge from one scan to the next.


def recolour(voxels: VoxelMap, ids: list[int], old: FreeRule, new: FreeRule) -> None:
    """Judge all voxels by the new rule. What their last scan had against them still counts."""
    rows = np.flatnonzero((voxels["seen"] > 0) & (voxels["reason"] != DROP))
    reasons = voxels["reason"].take(rows)
    labels = voxels["scan_label"].take(rows)
    before = _judged(voxels, ids, rows, old)
    after = _judged(voxels, ids, rows, new)
    was_free = np.isin(labels, old.free)
    is_free = np.isin(labels, new.free)
    changed = np.where((after != before) | (is_free & ~was_free), after, reasons)
    is_denied = np.isin(labels, new.not_free) & (was_free | (reasons != FREE))
    denied = np.where(voxels["on_ground"].take(rows), FORBIDDEN_GROUND, NON_GROUND)
    voxels.update(rows, reason=np.where(is_denied & (changed == FREE), denied, changed))


def release_false_edges(voxels: VoxelMap, ids: list[int], rule: FreeRule, now: float) -> None:
    """Take back the marks of drops beyond which the ground was seen to go on, to a later mark.

    A scan marks its last returns before the edge. No ray comes back to those in the blind zone.
    """
    marks = np.flatnonzero((voxels["reason"] == DROP) & (voxels["seen"] > 0))
    old = marks[voxels["seen"].take(marks) < now]
    if len(old) == len(marks) or not len(old):
        return
    ground = np.flatnonzero(voxels["on_ground"] & (voxels["seen"] > 0))
    levels = np.full(GRID_CELLS, -np.inf)
    np.maximum.at(levels, voxels.cells(ground), voxels["xyz"][ground, 2])
    is_marked_now = np.zeros(GRID_CELLS, bool)
    is_marked_now[voxels.cells(np.setdiff1d(marks, old))] = True
    xyz = voxels["xyz"].take(old, axis=0)
    own = voxels.cells(old)
    lowest = xyz[:, 2] - _MAX_STEP
    goes_on = (levels.take(windows_of(own, 1)) > lowest).all(axis=0)
    bearings = voxels["bearing"].take(old)
    step = voxels.size * np.column_stack([np.cos(bearings), np.sin(bearings), 0 * bearings])
    is_false = np.zeros(len(old), bool)
    for _ in range(_MAX_ADVANCE):
        xyz += step
        cells = cells_of(xyz, voxels.size)
        goes_on &= levels.take(cells) > lowest
        is_false |= goes_on & is_marked_now.take(cells) & (cells != own)
    voxels.update(old[is_false], reason=_judged(voxels, ids, old[is_false], rule))


def _judged(voxels: VoxelMap, ids: list[int], rows: Array, rule: FreeRule) -> Array:
    """The reasons of these voxels, by their votes alone."""
    votes = voxels["votes"].take(rows, axis=0).T
    probability = partial(probability_of, values=votes, ids=ids[: len(votes)])
    return rule.reasons(voxels["on_ground"].take(rows), voxels["height"].take(rows), probability)
