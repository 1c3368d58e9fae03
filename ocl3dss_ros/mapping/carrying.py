"""Obstacles for a scan that has no labels yet: its own shape, with an earlier scan's labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.probabilities import for_all_points
from ..core.scan import Array, Scan
from ..geometry.grid import quantise
from ..geometry.reductions import gather
from ..geometry.rigid import transformed
from .free_rule import DROP, FREE, NON_GROUND, UNTAUGHT_GROUND, FreeRule
from .ground import GroundEstimate
from .verdicts import is_by_class

# The cells in which a point looks for an earlier one: their size in voxels, and about how many of
# the earlier points are put into them.
_GROUND_SEARCHES = ((1.5, 30_000), (5, 10_000), (20, 3000))  # The last is for far rings.
_NEAR_SEARCH = ((1.5, 70_000),)
_FAR_SEARCH = ((5, 10_000),)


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
    was_low = is_by_class(earlier.reason) & earlier.scan.valid
    was_raised = np.flatnonzero(~was_low & earlier.scan.valid)
    is_low = ground.is_on & bool(earlier.rule.free)  # With no free class, no reason tells ground.
    is_low[ground.covered] = is_low[ground.beside]

    sources = _ground_sources(old, np.flatnonzero(was_low), scan, ground, voxel_size)
    raised = np.flatnonzero(~is_low & scan.valid)
    beside = _sources(old, was_raised, scan.xyz.take(raised, axis=0), voxel_size, _NEAR_SEARCH)
    new = raised[beside < 0]
    is_growth = _is_growth(earlier, sources.take(new), ground.height.take(new))
    is_low[new[is_growth]] = True
    sources[raised[beside >= 0]] = beside[beside >= 0]
    new = new[~is_growth]
    sources[new] = _sources(old, was_raised, scan.xyz.take(new, axis=0), voxel_size, _FAR_SEARCH)

    reasons = np.append(earlier.reason, UNTAUGHT_GROUND)
    reason = np.where(is_low, reasons.take(sources), NON_GROUND)
    reason[ground.is_edge] = DROP
    reason[~scan.valid] = FREE
    return Carried(reason, sources)


def _ground_sources(
    old: Array, offered: Array, scan: Scan, ground: GroundEstimate, voxel_size: float
) -> Array:
    """For each point, one of the earlier ground in its column, or -1."""
    columns = ground.grid.of_finer
    some = np.empty(len(ground.grid), np.intp)
    some[columns] = ground.valid
    xyz = scan.xyz.take(some, axis=0)
    found = _sources(old, offered, xyz, voxel_size, _GROUND_SEARCHES, flat=True)
    return for_all_points(gather(found, columns), scan.valid, -1)


def _is_growth(earlier: JudgedScan, below: Array, height: Array) -> Array:
    """Whether each point is no higher than the free class under it grows."""
    labels = earlier.labels.take(below)
    is_growth = np.zeros(len(below), bool)
    for number, free_height in earlier.rule.free_heights.items():
        is_growth |= (labels == number) & (height <= free_height)
    return is_growth & (below >= 0) & (earlier.reason.take(below) == FREE)


def _sources(
    old: Array,
    offered: Array,
    new: Array,
    voxel_size: float,
    searches: Sequence[tuple[float, int]],
    flat: bool = False,
) -> Array:
    """For each new place, one of the `offered` old points in its cube or its column, or -1."""
    sources = np.full(len(new), -1, np.int32)
    for size, count in searches:
        asked = np.flatnonzero(sources < 0)
        some = offered[:: len(offered) // count | 1]  # Odd, so that it meets every beam.
        xyz = np.concatenate([old.take(some, axis=0), new.take(asked, axis=0)])
        if flat:
            xyz[:, 2] = 0
        cells, _ = quantise(xyz, size * voxel_size, np.zeros(3))
        of_cell = np.full(len(cells), -1, np.int32)
        of_cell[cells.of_finer[: len(some)]] = some
        sources[asked] = gather(of_cell, cells.of_finer[len(some) :])
    return sources
