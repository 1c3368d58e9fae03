"""Obstacles for a scan that has no labels yet: its own shape, with an earlier scan's labels."""

from typing import NamedTuple

import numpy as np

from ..core.scan import UNLABELLED, Array, Scan
from ..geometry.grid import quantise
from ..geometry.rigid import transformed
from .free_rule import DROP, FREE, NON_GROUND, UNTAUGHT_GROUND, FreeRule
from .ground import GroundEstimate

# In voxels: the cells in which a point looks for an earlier one, each with the stride of those.
_SEARCHES = ((1.5, 1), (5, 3), (20, 7))


class JudgedScan(NamedTuple):
    """A levelled scan, with what the pipeline has made of it."""

    scan: Scan
    labels: Array
    reason: Array
    rule: FreeRule


class Carried(NamedTuple):
    """A value for each point of the new scan."""

    reason: Array
    sources: Array  # The earlier point whose label it takes, or -1.


def carry(
    earlier: JudgedScan, motion: Array, scan: Scan, ground: GroundEstimate, voxel_size: float
) -> Carried:
    """`motion` leads from the earlier scan's axes to the new one's.

    The shape decides what stands on the ground, so a new thing is an obstacle at once. The ground
    takes the reason of the earlier ground there, and with none it is untaught.
    """
    old = transformed(motion, earlier.scan.xyz, scan.xyz.dtype)
    was_low = (earlier.reason != NON_GROUND) & (earlier.reason != DROP) & earlier.scan.valid
    was_raised = ~was_low & earlier.scan.valid
    is_low = ground.is_on & bool(earlier.rule.free)  # With no free class, no reason tells ground.
    is_low[ground.covered] = is_low[ground.beside]
    is_raised = ~is_low & scan.valid

    tallest = max(earlier.rule.free_heights.values(), default=-np.inf)
    may_be_growth = is_raised & (ground.height <= tallest)
    below = _sources(old, was_low, scan.xyz, is_low | may_be_growth, voxel_size, flat=True)
    beside = _sources(old, was_raised, scan.xyz, is_raised, voxel_size, searches=1)
    is_growth = may_be_growth & (beside < 0) & _is_within_growth(earlier, below, ground.height)
    is_low |= is_growth

    reasons = np.append(earlier.reason, UNTAUGHT_GROUND)
    reason = np.where(is_low, reasons.take(below), NON_GROUND)
    reason[ground.is_edge] = DROP
    reason[~scan.valid] = FREE
    rest = is_raised & ~is_growth & (beside < 0)
    beside[rest] = _sources(old, was_raised, scan.xyz, rest, 3 * voxel_size, searches=1)[rest]
    return Carried(reason, np.where(is_low, below, beside))


def _is_within_growth(earlier: JudgedScan, below: Array, height: Array) -> Array:
    """Whether each point is no higher than the free class under it grows."""
    limits = np.full(UNLABELLED + 1, -np.inf, np.float32)
    limits[[*earlier.rule.free_heights]] = [*earlier.rule.free_heights.values()]
    free_labels = np.where(earlier.reason == FREE, earlier.labels, UNLABELLED)
    return height <= limits.take(np.append(free_labels, UNLABELLED).take(below))


def _sources(
    old: Array,
    is_offered: Array,
    new: Array,
    is_asked: Array,
    voxel_size: float,
    flat: bool = False,
    searches: int = len(_SEARCHES),
) -> Array:
    """For each new point that is asked, an offered old one in its cube or its column, or -1."""
    sources = np.full(len(new), -1)
    asked = np.flatnonzero(is_asked)
    all_offered = np.flatnonzero(is_offered)
    for size, stride in _SEARCHES[:searches]:
        if not len(asked):
            break
        offered = all_offered[::stride]
        xyz = np.concatenate([old.take(offered, axis=0), new.take(asked, axis=0)])
        if flat:
            xyz[:, 2] = 0
        cells, _ = quantise(xyz, size * voxel_size, np.zeros(3))
        of_cell = np.full(len(cells), -1)
        of_cell[cells.of_finer[: len(offered)]] = offered
        found = of_cell.take(cells.of_finer[len(offered) :])
        sources[asked] = found
        asked = asked[found < 0]
    return sources
