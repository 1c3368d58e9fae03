"""Evidence about places, gathered from cloud to cloud in a map that moves with the robot."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ..core.probabilities import VoxelProbabilities, probabilities_at
from ..core.scan import OTHER, UNLABELLED, Array, Prediction, Scan
from ..geometry.reductions import gather, highest_by, lowest_by, sum_by
from ..native.kernels import kernel
from .clearing import seen_through, with_tops
from .ground import Heights
from .transforms import transformed
from .voxel_map import VoxelMap, keys_of

_SIZES = 1.5, 4.5, 13.5
"""Of the map's voxels and of two coarser levels of context, as multiples of `voxel_size`."""
_REACH = 300
"""Of the map round the robot, in the same unit."""
_MOST_VOXELS, _MOST_VOTES = 400_000, 8_000_000
_TIDY_EVERY = 10
_VOTERS = 2
"""So many of a voxel's points vote for all."""
_CONTEXT_FLOOR = 0.4
"""It bounds the say of the context, so that a person beside a wall stays a person."""
_INERTIA = 1.5
"""By this factor another class must lead before a voxel changes its label."""
_SHOWN = ("xyz", "on_ground", "weight", "label", "confidence")


class Observation(NamedTuple):
    """An upright scan, what was found in it, and where it is."""

    scan: Scan
    ground: Heights
    prediction: Prediction
    classes: Collection[int]  # Those that the prediction may give.
    pose: Array  # From the upright scan to the fixed frame.
    centre: Array  # Of the robot, in the fixed frame.
    origin: Array | None  # Of the rays, likewise.


class Fused(NamedTuple):
    """What the map says of a scan. Beyond its reach, the labels are the scan's own."""

    prediction: Prediction
    points: Array  # Those within its reach.
    probabilities: VoxelProbabilities  # Of those points.
    rows: Array  # Of their voxels, in the map.


class Fusion:
    """The map. With `keeps_all`, it sets aside what leaves it, for `whole`."""

    def __init__(self, voxel_size: float, *, keeps_all: bool = False) -> None:
        self._levels = [VoxelMap(size * voxel_size) for size in _SIZES]
        self.voxels, self.reach = self._levels[0], _REACH * voxel_size
        self._ids = [UNLABELLED]  # The class of each column of votes.
        self._clouds = 0
        self._left: list[dict[str, Array]] | None = [] if keeps_all else None

    def add(self, seen: Observation) -> Fused | None:
        """Add a scan. None if it has no point within the map's reach."""
        self._clouds += 1
        self._tidy(seen.centre)
        scan, ground, voxels = seen.scan, seen.ground, self.voxels
        centre = transformed(np.linalg.inv(seen.pose), seen.centre)
        points = np.flatnonzero(scan.valid & _within(scan.xyz, centre, self.reach))
        if not len(points):
            return None
        rows, of_point = voxels.visit(
            keys_of(scan.xyz, ground.is_on, seen.pose, voxels.size)[points]
        )
        tops = points[lowest_by(of_point, -ground.height.take(points), len(rows))]
        voters = _spread(of_point, points, len(rows), _VOTERS)
        xyz = transformed(seen.pose, scan.xyz.take(tops, axis=0), np.float64)
        on_ground, votes = ground.is_on[tops], self._votes(seen, voters)
        earlier = np.where(voxels["weight"][rows] > 0, voxels["label"][rows], OTHER)
        means, ids = voxels.vote(rows, votes), np.array(self._ids, np.uint16)
        labels, confidence = _decide(means, *self._context(xyz, on_ground, votes), ids, earlier)
        voxels.update(rows, xyz=xyz, on_ground=on_ground, height=ground.height[tops])
        voxels.update(rows, label=labels, confidence=confidence, seen=self._clouds)
        self._clear_trails(seen)
        prediction = Prediction(seen.prediction.labels.copy(), seen.prediction.confidence.copy())
        prediction.labels[points] = gather(labels, of_point)
        prediction.confidence[points] = gather(confidence, of_point)
        return Fused(prediction, points, VoxelProbabilities(means.T, ids.tolist(), of_point), rows)

    def mark(self, fused: Fused, reasons: Array) -> None:
        """Take the obstacles of the scan that was added last. Any of its points marks a voxel."""
        worst = highest_by(fused.probabilities.of_point, reasons[fused.points], len(fused.rows))
        self.voxels.update(fused.rows, reason=worst)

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
        keys = keys_of(every["xyz"], every["on_ground"], np.eye(4), self.voxels.size)[order]
        best = order[np.unique(keys, return_index=True)[1]]
        return {name: values[best] for name, values in every.items()}

    def _votes(self, seen: Observation, voters: Array) -> Array:
        """For each voxel: its voters' share of unknown points, and their mean probabilities."""
        labels = seen.prediction.labels.take(voters)
        self._ids += [number for number in seen.classes if number not in self._ids]
        votes = np.zeros((len(self._ids), voters.shape[1]), np.float32)
        votes[0] = (labels == UNLABELLED).mean(axis=0, dtype=np.float32)
        probability = probabilities_at(seen.prediction, voters.ravel())
        for number in seen.classes:
            votes[self._ids.index(number)] = probability([number]).reshape(voters.shape).mean(0)
        return np.ascontiguousarray(votes.T)

    def _context(self, xyz: Array, on_ground: Array, votes: Array) -> list[Array]:
        """For each coarser level: its classes' shares, and the row of each of the scan's voxels."""
        found, of_voxel = [], np.arange(len(xyz), dtype=np.uint32)
        counts: Array = np.ones(len(xyz))
        for level in self._levels[1:]:
            rows, of_finer = level.visit(keys_of(xyz, on_ground, np.eye(4), level.size))
            some = np.empty(len(rows), np.intp)
            some[of_finer] = np.arange(len(xyz))
            xyz, on_ground, of_voxel = (
                xyz.take(some, axis=0),
                on_ground[some],
                gather(of_finer, of_voxel),
            )
            votes, counts = sum_by(of_finer, votes, len(rows)), np.bincount(of_finer, counts)
            level.update(rows, xyz=xyz, seen=self._clouds)
            means = level.vote(rows, votes / counts.astype(np.float32)[:, None])
            found += [means / np.maximum(means[:, 1:].sum(axis=1, keepdims=True), 1e-9), of_voxel]
        return found

    def _clear_trails(self, seen: Observation) -> None:
        voxels, to_scan = self.voxels, np.linalg.inv(seen.pose)
        is_old = (voxels["seen"] > 0) & (voxels["seen"] < self._clouds)
        asked = np.flatnonzero(is_old & ~voxels["on_ground"])
        xyz, heights = voxels["xyz"].take(asked, axis=0), voxels["height"].take(asked)
        # No ray passes under the mere foot of a thing, and the thing has voxels of its own.
        is_gone = heights <= seen.ground.tolerance
        if seen.origin is not None:
            rays = seen.scan, seen.ground.is_on, transformed(to_scan, seen.origin)
            is_empty = seen_through(*rays, transformed(to_scan, xyz), heights, voxels.size)
            is_gone |= with_tops(is_empty, xyz, voxels["seen"].take(asked), voxels.size)
        voxels.update(asked[is_gone], seen=0, weight=0)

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


@kernel
def _within(xyz: Array, centre: Array, reach: float) -> Array:
    out = np.empty(len(xyz), np.bool_)
    for i in range(len(xyz)):
        x, y, z = xyz[i, 0] - centre[0], xyz[i, 1] - centre[1], xyz[i, 2] - centre[2]
        out[i] = x * x + y * y + z * z <= reach * reach
    return out


@kernel
def _spread(groups: Array, members: Array, count: int, each: int) -> Array:
    """A column for each of `count` groups, with members that are evenly spread over it."""
    ends = np.zeros(count + 1, np.int64)
    for group in groups:
        ends[group + 1] += 1
    ends, ordered = ends.cumsum(), np.empty_like(members)
    for i, group in enumerate(groups):
        ordered[ends[group]] = members[i]
        ends[group] += 1
    chosen, start = np.empty((each, count), np.intp), 0
    for group in range(count):
        size = ends[group] - start
        for k in range(each):
            chosen[k, group] = ordered[start + int(size * ((k + 0.5) / each))]
        start += size
    return chosen


@kernel
def _decide(
    means: Array, near: Array, of_near: Array, far: Array, of_far: Array, ids: Array, earlier: Array
) -> tuple[Array, Array]:
    """Each voxel's label and its mean probability. The first column counts unknown points."""
    labels = np.full(len(means), UNLABELLED, np.uint16)
    confidence = np.zeros(len(means), np.float32)
    for i in range(len(means)):
        highest = -1.0
        for k in range(1, len(ids)):
            context = (near[of_near[i], k] + _CONTEXT_FLOOR) * (far[of_far[i], k] + _CONTEXT_FLOOR)
            score = means[i, k] * context * (_INERTIA if ids[k] == earlier[i] else 1.0)
            if score > highest:
                highest, labels[i], confidence[i] = score, ids[k], means[i, k]
        unknown = means[i, 0] * (_INERTIA if earlier[i] == UNLABELLED else 1.0)
        if unknown > (1 - means[i, 0]) * (_INERTIA if earlier[i] < OTHER else 1.0):
            labels[i] = UNLABELLED
    return labels, confidence
