"""How the scans that saw a voxel, and its surroundings, decide its label."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ..core.probabilities import mean_probabilities
from ..core.scan import OTHER, UNLABELLED, Array, Prediction
from ..geometry.reductions import sum_by
from ..native.kernels import kernel
from .placing import ScanVoxels
from .voxel_map import Visit, VoxelMap, keys_of

_CONTEXT_SIZES = 3, 9  # Of two coarser levels, in the map's voxels.
_CONTEXT_COLUMNS = "xyz", "held", "weight"
_VOTER_PLACES = 0.25, 0.75  # Two of a voxel's points vote: those so far through its list.
_CONTEXT_FLOOR = 0.4  # It bounds the context's say, so that a person beside a wall stays a person.
_HYSTERESIS = 1.5  # By this factor another class must lead before a voxel changes its label.


class Ballot(NamedTuple):
    """All of a scan's vote that is known before its labels are."""

    rows: Array  # Of its voxels.
    voters: Array  # A column of points for each of those.
    context: list[Visit]  # Of each coarser level, by the voxels of the one before,
    counts: list[Array]  # and how many of the scan's voxels each of those holds.


class Voting:
    """Counts the votes of a map's voxels, and keeps those of their coarser context."""

    def __init__(self, voxels: VoxelMap) -> None:
        self.context = [VoxelMap(size * voxels.size, _CONTEXT_COLUMNS) for size in _CONTEXT_SIZES]
        self.ids = [UNLABELLED]  # The class of each column of votes.
        self._voxels = voxels

    def prepare(self, found: ScanVoxels, now: float) -> Ballot:
        """Choose the points that vote, and put the scan's voxels into their context."""
        places = [found.starts + (found.counts * share).astype(np.intp) for share in _VOTER_PLACES]
        ballot = Ballot(found.rows, found.members.take(places), [], [])
        xyz = found.xyz
        on_ground = found.on_ground
        counts = None
        for level in self.context:
            visit = level.visit(keys_of(xyz, on_ground, np.eye(4), level.size))
            of_finer = visit.of_point.astype(np.intp)
            some = np.empty(len(visit.rows), np.intp)
            some[of_finer] = np.arange(len(xyz))
            xyz = xyz.take(some, axis=0)
            on_ground = on_ground.take(some)
            level.update(visit.rows, xyz=xyz, held=now)
            counts = np.bincount(of_finer, counts)
            ballot.context.append(visit)
            ballot.counts.append(counts.astype(np.float32))
        return ballot

    def vote(self, ballot: Ballot, prediction: Prediction, classes: Collection[int]) -> Array:
        """Label the scan's voxels anew. Returns their mean votes, a row for each."""
        votes = self._votes(prediction, classes, ballot.voters)
        support = self._support(ballot, votes)
        means = self._voxels.vote(ballot.rows, votes)
        ids = np.array(self.ids, np.uint16)
        columns = self._voxels.columns("weight", "label", "confidence")
        _decide(ballot.rows, means, support, ballot.context[0].of_point, ids, *columns)
        return means

    def _votes(self, prediction: Prediction, classes: Collection[int], voters: Array) -> Array:
        """For each voxel: its voters' share of unknown points, and their mean probabilities."""
        self.ids += [number for number in classes if number not in self.ids]
        learned = [number if number in classes else UNLABELLED for number in self.ids]
        votes = mean_probabilities(prediction, voters, learned)
        votes[:, 0] = (prediction.labels.take(voters) == UNLABELLED).mean(axis=0, dtype=np.float32)
        return votes

    def _support(self, ballot: Ballot, votes: Array) -> Array:
        """For each voxel of the finer context, the factor that both levels give each class."""
        factors = []
        for level, visit, counts in zip(self.context, ballot.context, ballot.counts, strict=True):
            votes = sum_by(visit.of_point, votes, len(counts))
            means = level.vote(visit.rows, votes / counts[:, None])
            known = np.einsum("ij->i", means[:, 1:])
            factors.append(means / np.maximum(known, 1e-9)[:, None] + _CONTEXT_FLOOR)
        near, far = factors
        return near * far.take(ballot.context[1].of_point, axis=0)


@kernel
def _decide(
    rows: Array,
    means: Array,
    support: Array,
    of_voxel: Array,
    ids: Array,
    weight: Array,
    label: Array,
    confidence: Array,
) -> None:
    """Each voxel's label and its mean probability. The first column counts unknown points."""
    for i in range(len(rows)):
        row = rows[i]
        earlier = label[row] if weight[row] > 1 else OTHER  # This scan's vote weighs 1.
        context = of_voxel[i]
        best = 0
        highest = -1.0
        for k in range(1, len(ids)):
            score = means[i, k] * support[context, k] * (_HYSTERESIS if ids[k] == earlier else 1.0)
            best = k if score > highest else best
            highest = max(highest, score)
        confidence[row] = means[i, best] if best else 0
        unknown = means[i, 0] * (_HYSTERESIS if earlier == UNLABELLED else 1.0)
        known = (1 - means[i, 0]) * (_HYSTERESIS if earlier < OTHER else 1.0)
        label[row] = UNLABELLED if unknown > known else ids[best]
