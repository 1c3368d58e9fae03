"""Evidence about places, gathered from cloud to cloud in a map that moves with the robot."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..core.classes import ClassInfo
from ..core.probabilities import ScanProbabilities, VoxelProbabilities, for_all_points
from ..core.scan import OTHER, UNLABELLED, Array, Prediction
from ..features.geometric.grid import gather, highest_by, sum_by
from ..native.kernels import kernel
from .clearing import seen_through
from .ground import Heights
from .transforms import transformed
from .voxel_map import VoxelMap, keys_of

_SIZES = 1.5, 4.5, 13.5
"""Of the map's voxels and of two coarser levels of context, as multiples of `voxel_size`."""
_REACH = 300
"""Of the map round the robot, in the same unit."""
_MOST_VOXELS, _MOST_VOTES = 400_000, 8_000_000
_TIDY_EVERY = 10
_CONTEXT_FLOOR = 0.4
"""It bounds the say of the context, so that a person beside a wall stays a person."""
_INERTIA = 1.5
"""By this factor another class must lead before a voxel changes its label."""
_SHOWN = ("xyz", "on_ground", "weight", "label", "confidence")


class Observation(NamedTuple):
    """An upright scan, what was found in it, and where it is."""

    xyz: Array
    valid: Array
    ground: Heights
    prediction: Prediction
    pose: Array  # From the upright scan to the fixed frame.
    centre: Array  # Of the robot, in the fixed frame.


class Fusion:
    """The map. With `keeps_all`, it sets aside what leaves it, for `whole`."""

    def __init__(self, voxel_size: float, *, keeps_all: bool = False) -> None:
        self._levels = [VoxelMap(size * voxel_size) for size in _SIZES]
        self.voxels, self.reach = self._levels[0], _REACH * voxel_size
        self._ids: list[int] = [UNLABELLED]  # The class of each column of votes.
        self._clouds = 0
        self._left: list[dict[str, Array]] | None = [] if keeps_all else None
        self._latest = np.empty(0, np.intp), np.empty(0, np.uint32), np.empty(0, np.intp)

    def add(self, seen: Observation, table: Sequence[ClassInfo]) -> Prediction:
        """Add a scan. Returns its fused prediction, and beyond the map's reach its own."""
        self._clouds += 1
        self._tidy(seen.centre)
        world = transformed(seen.pose, seen.xyz, np.float64)
        is_near = seen.valid & _within(world, seen.centre, self.reach)
        near, own = np.flatnonzero(is_near), seen.prediction
        self._latest = near[:0], self._latest[1][:0], near[:0]
        if not len(near):
            return own
        rows, of_point = self.voxels.visit(world.take(near, axis=0), seen.ground.is_on[near])
        lowest = near.take(_lowest(of_point, seen.ground.height[near], len(rows)))
        xyz, on_ground = world.take(lowest, axis=0), seen.ground.is_on[lowest]
        votes = self._votes(own, near, of_point, len(rows))
        earlier = np.where(self.voxels["weight"][rows] > 0, self.voxels["label"][rows], OTHER)
        means = self.voxels.vote(rows, votes)
        contexts = [self._context(level, xyz, on_ground, votes) for level in self._levels[1:]]
        labels, confidence = _decide(means, *contexts, np.array(self._ids, np.uint16), earlier)
        found = {"xyz": xyz, "on_ground": on_ground, "height": seen.ground.height[lowest]}
        found |= {"label": labels, "confidence": confidence}
        for name, values in found.items():
            self.voxels[name][rows] = values
        self.voxels["seen"][rows] = self._clouds
        self._latest = rows, of_point, near
        self._clear_trails(seen)
        probabilities = VoxelProbabilities(means.T, [*self._ids], of_point)
        return Prediction(
            np.where(is_near, for_all_points(gather(labels, of_point), is_near, 0), own.labels),
            np.where(
                is_near, for_all_points(gather(confidence, of_point), is_near, 0), own.confidence
            ),
            _Fused(ScanProbabilities(table, is_near, probabilities), own),
        )

    def mark(self, reasons: Array) -> None:
        """Take the obstacles of the scan that was added last. Any of its points marks a voxel."""
        rows, of_point, near = self._latest
        self.voxels["reason"][rows] = highest_by(of_point, reasons[near], len(rows))

    def drop_votes(self) -> None:
        """The next scan decides alone. Places that it does not see keep their last labels."""
        for level in self._levels:
            level["weight"][:] = 0

    def clear(self) -> None:
        for level in self._levels:
            self._keep(level, np.zeros(len(level), bool))

    def present(self) -> dict[str, Array]:
        """The voxels in the map now."""
        return self._chosen(self.voxels["seen"] > 0)

    def whole(self) -> dict[str, Array]:
        """Every voxel that was ever in the map, from the visit that saw it most often."""
        parts = [*(self._left or []), self.present()]
        every = {name: np.concatenate([part[name] for part in parts]) for name in _SHOWN}
        order = np.argsort(-every["weight"], kind="stable")
        keys = keys_of(every["xyz"], every["on_ground"], self.voxels.size)[order]
        best = order[np.unique(keys, return_index=True)[1]]
        return {name: values[best] for name, values in every.items()}

    def _votes(self, prediction: Prediction, near: Array, of_point: Array, count: int) -> Array:
        """For each voxel, its points' share of unknown ones and their mean probabilities."""
        present = np.flatnonzero(np.bincount(prediction.labels)[:UNLABELLED]).tolist()
        self._ids += [number for number in present if number not in self._ids]
        votes = np.zeros((count, len(self._ids)), np.float32)
        shares = (1 / np.bincount(of_point)).astype(np.float32)
        for column, number in enumerate(self._ids):
            if number == UNLABELLED:
                values = (prediction.labels == UNLABELLED).astype(np.float32)
            elif number in present:
                values = prediction.probability(number)
            else:
                continue
            votes[:, column] = _sums(of_point, near, values, count) * shares
        return votes

    def _context(self, level: VoxelMap, xyz: Array, on_ground: Array, votes: Array) -> Array:
        """For each of the scan's voxels, the evidence in the coarser voxel that it lies in."""
        rows, of_voxel = level.visit(xyz, on_ground)
        level["xyz"][rows.take(of_voxel)], level["seen"][rows] = xyz, self._clouds
        sums = sum_by(of_voxel, votes, len(rows))
        means = level.vote(rows, sums / np.bincount(of_voxel).astype(np.float32)[:, None])
        shares = means / np.maximum(means[:, 1:].sum(axis=1, keepdims=True), 1e-9)
        return shares.take(of_voxel, axis=0)

    def _clear_trails(self, seen: Observation) -> None:
        voxels = self.voxels
        is_old = (voxels["seen"] > 0) & (voxels["seen"] < self._clouds)
        asked = np.flatnonzero(is_old & ~voxels["on_ground"])
        scan, on_ground = seen.xyz.compress(seen.valid, axis=0), seen.ground.is_on[seen.valid]
        to_scan = np.linalg.inv(seen.pose)
        gone = seen_through(scan, on_ground, to_scan, voxels["xyz"], asked, voxels.size)
        voxels["seen"][gone] = voxels["weight"][gone] = 0

    def _tidy(self, centre: Array) -> None:
        """Drop what is gone or out of reach, and then the oldest while there are too many."""
        most = min(_MOST_VOXELS, _MOST_VOTES // len(self._ids))
        if self._clouds % _TIDY_EVERY and len(self.voxels) <= most:
            return
        for level in self._levels:
            ages = np.where(_within(level["xyz"], centre, self.reach), level["seen"], 0)
            spare = len(ages) - most * 3 // 4
            self._keep(level, ages > (np.partition(ages, spare)[spare] if spare > 0 else 0))

    def _keep(self, level: VoxelMap, is_kept: Array) -> None:
        if self._left is not None and level is self.voxels:
            self._left.append(self._chosen(~is_kept & (level["seen"] > 0)))
        level.keep(is_kept)

    def _chosen(self, is_chosen: Array) -> dict[str, Array]:
        return {name: self.voxels[name].compress(is_chosen, axis=0) for name in _SHOWN}


@dataclass(frozen=True, eq=False)
class _Fused:
    """The map's probabilities, and beyond its reach the scan's own."""

    of_map: ScanProbabilities
    own: Prediction

    def __call__(self, classes: Sequence[int]) -> Array:
        return np.where(self.of_map.valid, self.of_map(classes), self.own.probability(classes))


@kernel
def _within(xyz: Array, centre: Array, reach: float) -> Array:
    out = np.empty(len(xyz), np.bool_)
    for i in range(len(xyz)):
        x, y, z = xyz[i, 0] - centre[0], xyz[i, 1] - centre[1], xyz[i, 2] - centre[2]
        out[i] = x * x + y * y + z * z <= reach * reach
    return out


@kernel
def _lowest(groups: Array, heights: Array, count: int) -> Array:
    """The lowest member of each group."""
    members = np.full(count, -1)
    for i, group in enumerate(groups):
        if members[group] < 0 or heights[i] < heights[members[group]]:
            members[group] = i
    return members


@kernel
def _sums(groups: Array, points: Array, values: Array, count: int) -> Array:
    sums = np.zeros(count, np.float32)
    for i, group in enumerate(groups):
        sums[group] += values[points[i]]
    return sums


@kernel
def _decide(
    means: Array, nearer: Array, wider: Array, ids: Array, earlier: Array
) -> tuple[Array, Array]:
    """Each voxel's label and its mean probability. The first column counts unknown points."""
    labels, confidence = (
        np.full(len(means), UNLABELLED, np.uint16),
        np.zeros(len(means), np.float32),
    )
    for i in range(len(means)):
        highest = -1.0
        for k in range(1, len(ids)):
            score = means[i, k] * (nearer[i, k] + _CONTEXT_FLOOR) * (wider[i, k] + _CONTEXT_FLOOR)
            score *= _INERTIA if ids[k] == earlier[i] else 1.0
            if score > highest:
                highest, labels[i], confidence[i] = score, ids[k], means[i, k]
        odds = means[i, 0] * (_INERTIA if earlier[i] == UNLABELLED else 1.0)
        if odds > (1 - means[i, 0]) * (_INERTIA if earlier[i] < OTHER else 1.0):
            labels[i] = UNLABELLED
    return labels, confidence
