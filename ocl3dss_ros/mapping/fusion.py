"""Evidence about places, gathered from cloud to cloud in a map that moves with the robot."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..core.classes import ClassInfo
from ..core.probabilities import VoxelProbabilities
from ..core.scan import Array, Prediction, Scan
from ..geometry.reductions import gather, lowest_by
from ..geometry.rigid import transformed
from ..io.output_fields import labelled_fields
from . import clearing
from .archive import Archive
from .body import Body
from .free_rule import NON_GROUND, FreeRule
from .observation import Clock, Observation
from .transients import Transients, mark_specks
from .verdicts import RANKS, note_near_ground, note_reasons, recolour, release_false_edges
from .view import RangeView
from .voting import Voting
from .voxel_map import OUTPUT_COLUMNS, Visit, VoxelMap, cells_of, keys_of, within

# These lengths are multiples of `voxel_size`.
_SIZE = 1.5  # Of the map's voxels.
_REACH = 300  # Of the map round the robot.
_MAX_VOXELS = 400_000
_MAX_VOTES = 8_000_000
_CLOUDS_PER_PRUNING = 10
# In seconds.
_FADING_PERIOD = 0.5
_RETURN_TIME = 1.0  # A voxel that is back within this time had only been missed by the rays.


class MapBasis(NamedTuple):
    """The model and the rule for obstacles that the map's content rests on."""

    revision: int = 0
    classes: Mapping[int, str] = {}  # The learned ones.
    rule: FreeRule | None = None

    def contradicts(self, old: "MapBasis") -> bool:
        """Whether a class is gone. One that is only renamed is not."""
        is_gone = not self.classes.keys() >= old.classes.keys()
        is_renamed = not self.classes.items() >= old.classes.items()
        return is_gone or (is_renamed and self.revision != old.revision)


class Fused(NamedTuple):
    """What the map says of a scan. Beyond its reach, the labels are the scan's own."""

    prediction: Prediction
    points: Array  # Those within its reach.
    probabilities: VoxelProbabilities  # Of those points.
    rows: Array  # Of their voxels, in the map,
    tops: Array  # and the highest point in each.
    observed: Observation


class Fusion:
    """The map. With `keeps_all`, it archives what is static when that leaves it, for `whole`."""

    def __init__(self, voxel_size: float, keeps_all: bool = False) -> None:
        self.voxels = VoxelMap(_SIZE * voxel_size)
        self.reach = _REACH * voxel_size
        self._voting = Voting(self.voxels)
        self._levels = [self.voxels, *self._voting.context]
        self._archive = Archive(self.voxels.size) if keeps_all else None
        self._transients = Transients()
        self._bodies: dict[Hashable, Body] = defaultdict(partial(Body, self.voxels.size))
        self._basis = MapBasis()
        self._clock = Clock()
        self._clouds = 0
        self._faded_at = 0.0

    def rebase(self, basis: MapBasis, is_new_start: bool) -> None:
        """Before a scan is added, drop or judge again what the map holds that is no longer true."""
        old = self._basis
        self._basis = basis
        if is_new_start:
            self._clock.restart()
            self._bodies.clear()
        if is_new_start or basis.contradicts(old):
            self._set_aside(np.arange(len(self.voxels)))
            self.clear()
        elif basis.revision != old.revision or basis.classes.keys() != old.classes.keys():
            for level in self._levels:
                level["weight"][:] = 0  # Places that the scan does not see keep their labels.
        if (basis.revision, basis.rule) != (old.revision, old.rule):
            self.voxels["is_judged_near"][:] = False
        if old.rule and basis.rule and basis.rule != old.rule:
            recolour(self.voxels, self._voting.ids, old.rule, basis.rule)

    def clear(self) -> None:
        """Empty the map, and set nothing of it aside."""
        self._transients = Transients()
        for level in self._levels:
            level.keep(np.zeros(len(level), bool))

    def clear_things(self) -> None:
        """Remove what stands on the ground. Forbidden ground and the edges of drops stay."""
        voxels = self.voxels
        things = np.flatnonzero((voxels["reason"] == NON_GROUND) & (voxels["seen"] > 0))
        voxels.remove(clearing.mistaken_ground(voxels, things, self._clock.now))
        voxels.remove(things)
        voxels["is_judged_near"][:] = False  # The latest view counts again.

    def add(self, observed: Observation) -> Fused | None:
        """Add a scan. None if it has no point within the map's reach."""
        self._clouds += 1
        self._prune(observed.pose.robot_centre)
        self._clock.advance(observed.stamp)
        scan = observed.cloud.scan
        centre = transformed(np.linalg.inv(observed.to_fixed), observed.pose.robot_centre)
        points = np.flatnonzero(scan.valid & within(scan.xyz, centre, self.reach))
        if not len(points):
            self._fade(observed.pose.robot_centre, None)
            return None
        visit, tops = self._place(observed, points)
        means = self._voting.vote(observed.prediction, self._basis.classes, points, visit)
        self._forget(observed, points, visit)
        rows, of_point = visit
        own = observed.prediction
        prediction = Prediction(own.labels.copy(), own.confidence.copy())
        prediction.labels[points] = gather(self.voxels["label"].take(rows), of_point)
        prediction.confidence[points] = gather(self.voxels["confidence"].take(rows), of_point)
        probabilities = VoxelProbabilities(means.T, list(self._voting.ids), of_point)
        return Fused(prediction, points, probabilities, rows, tops, observed)

    def mark_objects(self, fused: Fused, instance: Array, moving: Array) -> None:
        """Take each point's track in the scan that was added last, and whether it moves."""
        voxels = self.voxels
        rows = fused.rows
        tracks = instance.take(fused.tops)
        owned = np.flatnonzero(tracks)
        tracks[owned] *= clearing.may_be_passing(voxels, rows.take(owned), self._clock.now)
        is_moving = moving.take(fused.tops) & (tracks > 0)
        voxels.update(rows, track=tracks, is_moving=is_moving)
        if is_moving.any():
            left = clearing.trails(voxels, np.unique(tracks[is_moving]), self._clock.now)
            voxels.remove(clearing.mistaken_ground(voxels, left, self._clock.now))
            voxels.remove(left)

    def mark_obstacles(self, fused: Fused, reasons: Array) -> None:
        """Take the obstacles of the scan that was added last. Any of its points marks a voxel."""
        now = self._clock.now
        ranks = RANKS.take(reasons.take(fused.points))
        worst = fused.points[lowest_by(fused.probabilities.of_point, ranks, len(fused.rows))]
        note_reasons(self.voxels, fused.rows, reasons.take(worst), fused.observed.origin, now)
        self.voxels.update(fused.rows, scan_label=fused.observed.prediction.labels.take(worst))
        note_near_ground(self.voxels, fused.rows, fused.observed.pose.robot_centre)
        if self._basis.rule:
            release_false_edges(self.voxels, self._voting.ids, self._basis.rule, now)

    def mark_set_labels(self, fused: Fused, labels: Array, set_by: Array) -> None:
        """Take what people have set in the scan that was added last. A voxel's top decides."""
        set_by = set_by.take(fused.tops)
        self.voxels.update(fused.rows, set_by=set_by)
        if len(own := np.flatnonzero(set_by)):
            self.voxels.update(fused.rows[own], label=labels[fused.tops[own]], confidence=1)

    def present(self) -> dict[str, Array]:
        """The voxels in the map now, without those of moving objects."""
        is_present = (self.voxels["seen"] > 0) & ~self.voxels["is_moving"]
        columns = (*OUTPUT_COLUMNS, "reason")
        return {name: self.voxels[name].compress(is_present, axis=0) for name in columns}

    def whole(self) -> dict[str, Array]:
        """Every static voxel that was ever in the map, from the visit that saw it most often."""
        if not self._archive:
            return self.present()
        self._set_aside(np.arange(len(self.voxels)))
        return self._archive.columns()

    def _place(self, observed: Observation, points: Array) -> tuple[Visit, Array]:
        """Find the voxels of the points with the highest in each, and note that they are seen."""
        voxels = self.voxels
        now = self._clock.now
        scan = observed.cloud.scan
        ground = observed.ground
        keys = keys_of(scan.xyz, ground.is_on, observed.to_fixed, voxels.size)
        rows, of_point = visit = voxels.visit(keys[points])
        tops = points[lowest_by(of_point, -ground.height.take(points), len(rows))]
        xyz = transformed(observed.to_fixed, scan.xyz.take(tops, axis=0), np.float64)
        is_new = voxels["seen"].take(rows) == 0
        is_new &= voxels["held"].take(rows) <= max(now - _RETURN_TIME, 0)
        voxels.update(rows[is_new], first_seen=now, motion=0, is_seen_from_afar=False)
        on_ground = ground.is_on.take(tops)
        voxels.update(rows, xyz=xyz, cell=cells_of(xyz, voxels.size), seen=now, held=now)
        voxels.update(rows, on_ground=on_ground, height=ground.height.take(tops))
        standing = np.flatnonzero(~on_ground)
        local = transformed(observed.to_lidar, xyz.take(standing, axis=0), np.float32)
        voxels.update(rows[standing], local=local)
        return visit, tops

    def _forget(self, observed: Observation, points: Array, visit: Visit) -> None:
        """Remove what the scan shows to be gone, passing or the robot's own, and what is stale."""
        voxels = self.voxels
        now = self._clock.now
        voxels.remove(clearing.feet(voxels, observed.ground.tolerance, now))
        view = observed.view
        left = np.empty(0, np.intp)
        if view:
            is_standing = ~voxels["on_ground"].take(visit.rows)
            standing = visit.rows[is_standing]
            left = clearing.seen_through(voxels, view, standing, now)
            self._transients.mark(voxels, standing, left, view, now)
            mark_specks(voxels, standing, np.bincount(visit.of_point)[is_standing], view, now)
            body = self._bodies[observed.lidar]
            voxels.remove(body.find(voxels, observed, view, points, visit, now))
            self._set_aside(clearing.maybe_missed(voxels, left, observed.origin))
        lost = clearing.expired(voxels, now)
        gone = np.concatenate([left, lost])
        self._retire(clearing.doubtful_ground(voxels, lost, now))
        voxels.remove(clearing.mistaken_ground(voxels, gone, now))
        voxels.remove(gone)
        self._fade(observed.pose.robot_centre, view)

    def _fade(self, centre: Array, view: RangeView | None) -> None:
        now = self._clock.now
        if now - self._faded_at >= _FADING_PERIOD:
            self._faded_at = now
            clearing.hold_blind_zone(self.voxels, view, centre, now)
            self._retire(clearing.faded(self.voxels, now))

    def _retire(self, rows: Array) -> None:
        self._set_aside(rows)
        self.voxels.remove(rows)

    def _prune(self, centre: Array) -> None:
        """Drop what is gone or out of reach, and then the oldest while there are too many."""
        most = min(_MAX_VOXELS, _MAX_VOTES // len(self._voting.ids))
        if self._clouds % _CLOUDS_PER_PRUNING and len(self.voxels) <= most:
            return
        for level in self._levels:
            is_fresh = level["held"] >= self._faded_at - clearing.FADING_TIME
            if level is self.voxels:
                is_fresh &= (level["seen"] > 0) | (level["held"] > self._clock.now - _RETURN_TIME)
            times = np.where(is_fresh & within(level["xyz"], centre, self.reach), level["held"], 0)
            spare = len(times) - most * 3 // 4
            is_kept = times > (np.partition(times, spare)[spare] if spare > 0 else 0)
            if level is self.voxels:
                self._set_aside(np.flatnonzero(~is_kept))
            level.keep(is_kept)

    def _set_aside(self, rows: Array) -> None:
        if self._archive:
            self._archive.add(self.voxels, rows)


def map_fields(voxels: Mapping[str, Array], table: Sequence[ClassInfo]) -> dict[str, Array]:
    """A point for each voxel, with the fields of a segmented cloud."""
    fields = labelled_fields(Scan(voxels["xyz"]), voxels["label"], table)
    return {**fields, "confidence": voxels["confidence"]}
