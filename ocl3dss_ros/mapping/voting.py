"""How the scans that saw a voxel, and its surroundings, decide its label."""

from collections.abc import Iterable

import numpy as np

from ..core.probabilities import probabilities_at
from ..core.scan import OTHER, UNLABELLED, Array, Prediction
from ..geometry.reductions import gather, sum_by
from ..native.kernels import kernel
from .voxel_map import Visit, VoxelMap, keys_of

_CONTEXT_SIZES = 3, 9  # Of two coarser levels, in the map's voxels.
_CONTEXT_COLUMNS = "xyz", "held", "weight"
_VOTERS_PER_VOXEL = 2  # Points sampled per voxel for voting.
_CONTEXT_FLOOR = 0.4  # It bounds the context's say, so that a person beside a wall stays a person.
_HYSTERESIS = 1.5  # By this factor another class must lead before a voxel changes its label.


class Voting:
    """Counts the votes of a map's voxels, and keeps those of their coarser context."""

    def __init__(self, voxels: VoxelMap) -> None:
        self.context = [VoxelMap(size * voxels.size, _CONTEXT_COLUMNS) for size in _CONTEXT_SIZES]
        self.ids = [UNLABELLED]  # The class of each column of votes.
        self._voxels = voxels

    def vote(
        self, prediction: Prediction, classes: Iterable[int], points: Array, visit: Visit
    ) -> Array:
        """Label the voxels of these points anew. Returns their mean votes, a row for each."""
        voxels = self._voxels
        rows, of_point = visit
        voters = _sample_groups(of_point, points, len(rows), _VOTERS_PER_VOXEL)
        votes = self._votes(prediction, list(classes), voters)
        earlier = np.where(voxels["weight"][rows] > 0, voxels["label"][rows], OTHER)
        means = voxels.vote(rows, votes)
        ids = np.array(self.ids, np.uint16)
        labels, confidence = _decide(means, *self._context(rows, votes), ids, earlier)
        voxels.update(rows, label=labels, confidence=confidence)
        return means

    def _votes(self, prediction: Prediction, classes: list[int], voters: Array) -> Array:
        """For each voxel: its voters' share of unknown points, and their mean probabilities."""
        labels = prediction.labels.take(voters)
        self.ids += [number for number in classes if number not in self.ids]
        votes = np.zeros((len(self.ids), voters.shape[1]), np.float32)
        votes[0] = (labels == UNLABELLED).mean(axis=0, dtype=np.float32)
        probability = probabilities_at(prediction, voters.ravel())
        for number in classes:
            votes[self.ids.index(number)] = probability([number]).reshape(voters.shape).mean(0)
        return np.ascontiguousarray(votes.T)

    def _context(self, rows: Array, votes: Array) -> list[Array]:
        """For each coarser level: its classes' shares, and the row of each of the scan's voxels."""
        xyz = self._voxels["xyz"].take(rows, axis=0)
        on_ground = self._voxels["on_ground"].take(rows)
        now = self._voxels["seen"][rows[0]]
        found = []
        of_voxel = np.arange(len(xyz), dtype=np.uint32)
        counts: Array = np.ones(len(xyz))
        for level in self.context:
            rows, of_finer = level.visit(keys_of(xyz, on_ground, np.eye(4), level.size))
            some = np.empty(len(rows), np.intp)
            some[of_finer] = np.arange(len(xyz))
            xyz = xyz.take(some, axis=0)
            on_ground = on_ground[some]
            of_voxel = gather(of_finer, of_voxel)
            votes = sum_by(of_finer, votes, len(rows))
            counts = np.bincount(of_finer, counts)
            level.update(rows, xyz=xyz, held=now)
            means = level.vote(rows, votes / counts.astype(np.float32)[:, None])
            found += [means / np.maximum(means[:, 1:].sum(axis=1, keepdims=True), 1e-9), of_voxel]
        return found


@kernel
def _sample_groups(groups: Array, members: Array, count: int, each: int) -> Array:
    """A column for each of `count` groups, with members that are evenly spread over it."""
    ends = np.zeros(count + 1, np.int64)
    for group in groups:
        ends[group + 1] += 1
    ends = ends.cumsum()
    ordered = np.empty_like(members)
    for i, group in enumerate(groups):
        ordered[ends[group]] = members[i]
        ends[group] += 1
    chosen = np.empty((each, count), np.intp)
    start = 0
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
            score = means[i, k] * context * (_HYSTERESIS if ids[k] == earlier[i] else 1.0)
            if score > highest:
                highest = score
                labels[i] = ids[k]
                confidence[i] = means[i, k]
        unknown = means[i, 0] * (_HYSTERESIS if earlier[i] == UNLABELLED else 1.0)
        if unknown > (1 - means[i, 0]) * (_HYSTERESIS if earlier[i] < OTHER else 1.0):
            labels[i] = UNLABELLED
    return labels, confidence
