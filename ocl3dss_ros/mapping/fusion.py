"""Evidence about places, gathered from cloud to cloud in a map that moves with the robot."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..core.classes import ClassInfo
from ..core.probabilities import VoxelProbabilities, probabilities_at
from ..core.scan import OTHER, UNLABELLED, Array, Prediction, Scan
from ..geometry.reductions import gather, highest_by, lowest_by, sum_by
from ..geometry.rigid import transformed
from ..io.output_fields import labelled_fields
from ..native.kernels import kernel
from .clearing import seen_through, with_tops
from .ground import GroundEstimate
from .voxel_map import VoxelMap, keys_of

# These lengths are multiples of `voxel_size`.
_LEVEL_SIZES = 1.5, 4.5, 13.5  # Of the map's voxels, and of two coarser levels of context.
_REACH = 300  # Of the map round the robot.
_MAX_VOXELS = 400_000
_MAX_VOTES = 8_000_000
_CLOUDS_PER_PRUNING = 10
_VOTERS_PER_VOXEL = 2  # Points sampled per voxel for voting.
_CONTEXT_FLOOR = 0.4  # It bounds the context's say, so that a person beside a wall stays a person.
_HYSTERESIS = 1.5  # By this factor another class must lead before a voxel changes its label.
_OUTPUT_COLUMNS = ("xyz", "on_ground", "weight", "label", "confidence")


class MapBasis(NamedTuple):
    """The model and the rule for obstacles that the map's content rests on."""

    revision: int = 0
    classes: Mapping[int, str] = {}  # The learned ones.
    free: frozenset[int] = frozenset()
    free_confidence: float | None = None

    def contradicts(self, old: "MapBasis") -> bool:
        """Whether a class is gone, or the rule another. A class that is only renamed is neither."""
        is_gone = not self.classes.keys() >= old.classes.keys()
        is_renamed = not self.classes.items() >= old.classes.items()
        is_replaced = is_renamed and self.revision != old.revision
        frees_others = not (self.free ^ old.free).isdisjoint(old.classes)
        return is_gone or is_replaced or frees_others or self.free_confidence != old.free_confidence


class Observation(NamedTuple):
    """A levelled scan, what was found in it, and where it is."""

    scan: Scan
    ground: GroundEstimate
    prediction: Prediction
    pose: Array  # From the levelled scan to the fixed frame.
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

    def __init__(self, voxel_size: float, keeps_all: bool = False) -> None:
        self._levels = [VoxelMap(size * voxel_size) for size in _LEVEL_SIZES]
        self.voxels = self._levels[0]
        self.reach = _REACH * voxel_size
        self._ids = [UNLABELLED]  # The class of each column of votes.
        self._clouds = 0
        self._basis = MapBasis()
        self._left: list[dict[str, Array]] | None = [] if keeps_all else None

    def rebase(self, basis: MapBasis, is_new_start: bool) -> None:
        """Before a scan is added, drop what the map holds that is no longer true."""
        old = self._basis
        self._basis = basis
        for level in self._levels:
            if is_new_start or basis.contradicts(old):
                self._keep(level, np.zeros(len(level), bool))
            elif basis.revision != old.revision or basis.classes.keys() != old.classes.keys():
                level["weight"][:] = 0  # Places that the scan does not see keep their labels.

    def clear(self) -> None:
        """Empty the map, and set nothing of it aside."""
        for level in self._levels:
            level.keep(np.zeros(len(level), bool))

    def add(self, observed: Observation) -> Fused | None:
        """Add a scan. None if it has no point within the map's reach."""
        self._clouds += 1
        self._prune(observed.centre)
        scan = observed.scan
        ground = observed.ground
        voxels = self.voxels
        centre = transformed(np.linalg.inv(observed.pose), observed.centre)
        points = np.flatnonzero(scan.valid & _within(scan.xyz, centre, self.reach))
        if not len(points):
            return None
        keys = keys_of(scan.xyz, ground.is_on, observed.pose, voxels.size)
        rows, of_point = voxels.visit(keys[points])
        tops = points[lowest_by(of_point, -ground.height.take(points), len(rows))]
        voters = _sample_groups(of_point, points, len(rows), _VOTERS_PER_VOXEL)
        xyz = transformed(observed.pose, scan.xyz.take(tops, axis=0), np.float64)
        on_ground = ground.is_on[tops]
        votes = self._votes(observed, voters)
        earlier = np.where(voxels["weight"][rows] > 0, voxels["label"][rows], OTHER)
        means = voxels.vote(rows, votes)
        ids = np.array(self._ids, np.uint16)
        labels, confidence = _decide(means, *self._context(xyz, on_ground, votes), ids, earlier)
        voxels.update(rows, xyz=xyz, on_ground=on_ground, height=ground.height[tops])
        voxels.update(rows, label=labels, confidence=confidence, seen=self._clouds)
        self._clear_trails(observed)
        prediction = Prediction(
            observed.prediction.labels.copy(), observed.prediction.confidence.copy()
        )
        prediction.labels[points] = gather(labels, of_point)
        prediction.confidence[points] = gather(confidence, of_point)
        return Fused(prediction, points, VoxelProbabilities(means.T, ids.tolist(), of_point), rows)

    def mark_obstacles(self, fused: Fused, reasons: Array) -> None:
        """Take the obstacles of the scan that was added last. Any of its points marks a voxel."""
        worst = highest_by(fused.probabilities.of_point, reasons[fused.points], len(fused.rows))
        self.voxels.update(fused.rows, reason=worst)

    def present(self) -> dict[str, Array]:
        """The voxels in the map now."""
        return self._chosen(self.voxels["seen"] > 0)

    def whole(self) -> dict[str, Array]:
        """Every voxel that was ever in the map, from the visit that saw it most often."""
        parts = [*(self._left or []), self.present()]
        every = {name: np.concatenate([part[name] for part in parts]) for name in _OUTPUT_COLUMNS}
        order = np.argsort(-every["weight"], kind="stable")
        keys = keys_of(every["xyz"], every["on_ground"], np.eye(4), self.voxels.size)[order]
        best = order[np.unique(keys, return_index=True)[1]]
        return {name: values[best] for name, values in every.items()}

    def _votes(self, observed: Observation, voters: Array) -> Array:
        """For each voxel: its voters' share of unknown points, and their mean probabilities."""
        labels = observed.prediction.labels.take(voters)
        self._ids += [number for number in self._basis.classes if number not in self._ids]
        votes = np.zeros((len(self._ids), voters.shape[1]), np.float32)
        votes[0] = (labels == UNLABELLED).mean(axis=0, dtype=np.float32)
        probability = probabilities_at(observed.prediction, voters.ravel())
        for number in self._basis.classes:
            votes[self._ids.index(number)] = probability([number]).reshape(voters.shape).mean(0)
        return np.ascontiguousarray(votes.T)

    def _context(self, xyz: Array, on_ground: Array, votes: Array) -> list[Array]:
        """For each coarser level: its classes' shares, and the row of each of the scan's voxels."""
        found = []
        of_voxel = np.arange(len(xyz), dtype=np.uint32)
        counts: Array = np.ones(len(xyz))
        for level in self._levels[1:]:
            rows, of_finer = level.visit(keys_of(xyz, on_ground, np.eye(4), level.size))
            some = np.empty(len(rows), np.intp)
            some[of_finer] = np.arange(len(xyz))
            xyz = xyz.take(some, axis=0)
            on_ground = on_ground[some]
            of_voxel = gather(of_finer, of_voxel)
            votes = sum_by(of_finer, votes, len(rows))
            counts = np.bincount(of_finer, counts)
            level.update(rows, xyz=xyz, seen=self._clouds)
            means = level.vote(rows, votes / counts.astype(np.float32)[:, None])
            found += [means / np.maximum(means[:, 1:].sum(axis=1, keepdims=True), 1e-9), of_voxel]
        return found

    def _clear_trails(self, observed: Observation) -> None:
        voxels = self.voxels
        to_scan = np.linalg.inv(observed.pose)
        is_old = (voxels["seen"] > 0) & (voxels["seen"] < self._clouds)
        asked = np.flatnonzero(is_old & ~voxels["on_ground"])
        xyz = voxels["xyz"].take(asked, axis=0)
        heights = voxels["height"].take(asked)
        # No ray passes under the mere foot of a thing, and the thing has voxels of its own.
        is_gone = heights <= observed.ground.tolerance
        if observed.origin is not None:
            origin = transformed(to_scan, observed.origin)
            places = transformed(to_scan, xyz)
            on_ground = observed.ground.is_on
            is_empty = seen_through(observed.scan, on_ground, origin, places, heights, voxels.size)
            is_gone |= with_tops(is_empty, xyz, voxels["seen"].take(asked), voxels.size)
        voxels.update(asked[is_gone], seen=0, weight=0)

    def _prune(self, centre: Array) -> None:
        """Drop what is gone or out of reach, and then the oldest while there are too many."""
        most = min(_MAX_VOXELS, _MAX_VOTES // len(self._ids))
        if self._clouds % _CLOUDS_PER_PRUNING and len(self.voxels) <= most:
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
        return {name: self.voxels[name].compress(is_chosen, axis=0) for name in _OUTPUT_COLUMNS}


def map_fields(voxels: Mapping[str, Array], table: Sequence[ClassInfo]) -> dict[str, Array]:
    """A point for each voxel, with the fields of a segmented cloud."""
    fields = labelled_fields(Scan(voxels["xyz"]), voxels["label"], table)
    return {**fields, "confidence": voxels["confidence"]}


@kernel
def _within(xyz: Array, centre: Array, reach: float) -> Array:
    out = np.empty(len(xyz), np.bool_)
    for i in range(len(xyz)):
        x, y, z = xyz[i, 0] - centre[0], xyz[i, 1] - centre[1], xyz[i, 2] - centre[2]
        out[i] = x * x + y * y + z * z <= reach * reach
    return out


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
