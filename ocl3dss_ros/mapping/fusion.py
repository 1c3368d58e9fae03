"""Evidence about places, gathered from cloud to cloud in a map that moves with the robot."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..core.classes import ClassInfo
from ..core.probabilities import VoxelProbabilities
from ..core.scan import Array, Prediction, Scan
from ..geometry.rigid import transformed
from ..io.output_fields import labelled_fields
from ..native.kernels import kernel
from . import clearing
from .archive import Archive
from .body import Body
from .free_rule import NON_GROUND, FreeRule
from .observation import Clock, Observation
from .placing import RETURN_TIME, ScanVoxels, place
from .transients import Transients, mark_specks
from .verdicts import note_near_ground, note_reasons, recolour, release_false_edges, worst_points
from .view import RangeView
from .voting import Ballot, Voting
from .voxel_map import OUTPUT_COLUMNS, VoxelMap, within

# These lengths are multiples of `voxel_size`.
_SIZE = 1.5  # Of the map's voxels.
_REACH = 300  # Of the map round the robot.
_MAX_VOXELS = 400_000
_MAX_VOTES = 8_000_000
_CLOUDS_PER_PRUNING = 10
_FADING_PERIOD = 0.5  # In seconds.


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


class Placed(NamedTuple):
    """A scan that is in the map, and has yet to vote."""

    observed: Observation
    voxels: ScanVoxels  # Of its points within the map's reach.
    ballot: Ballot
    body: Array  # The rows of the robot's own voxels, which go once they have their labels.


class Fused(NamedTuple):
    """What the map says of a scan. Beyond its reach, the labels are the scan's own."""

    prediction: Prediction
    probabilities: VoxelProbabilities  # Of the points within its reach.
    own_labels: Array  # Those that the scan voted with.
    observed: Observation
    voxels: ScanVoxels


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

    def place(self, observed: Observation) -> Placed | None:
        """Add a scan, and forget what it shows to be gone. Call `vote` next, with its labels.

        None if it has no point within the map's reach.
        """
        self._clouds += 1
        self._prune(observed.pose.robot_centre)
        now = self._clock.advance(observed.stamp)
        scan = observed.cloud.scan
        centre = transformed(observed.from_fixed, observed.pose.robot_centre)
        points = np.flatnonzero(scan.valid & within(scan.xyz, centre, self.reach))
        if not len(points):
            self._fade(observed.pose.robot_centre, None)
            return None
        found = place(self.voxels, observed, points, now)
        ballot = self._voting.prepare(found, now)
        body = self._forget(observed, found)
        return Placed(observed, found, ballot, body)

    def vote(self, placed: Placed, own: Prediction) -> Fused:
        """Take the prediction for the scan that was placed last."""
        found = placed.voxels
        means = self._voting.vote(placed.ballot, own, self._basis.classes)
        self.voxels.remove(placed.body)
        fused = Prediction(own.labels.copy(), own.confidence.copy())
        labels = self.voxels["label"].take(found.rows)
        confidence = self.voxels["confidence"].take(found.rows)
        _to_points(found.points, found.of_point, labels, confidence, fused.labels, fused.confidence)
        probabilities = VoxelProbabilities(means.T, list(self._voting.ids), found.of_point)
        return Fused(fused, probabilities, own.labels, placed.observed, found)

    def mark_objects(self, fused: Fused, instance: Array, moving: Array) -> None:
        """Take each point's track in the scan that voted last, and whether it moves."""
        voxels = self.voxels
        rows = fused.voxels.rows
        tracks = instance.take(fused.voxels.tops)
        owned = np.flatnonzero(tracks > 0)
        tracks[owned] *= clearing.may_be_passing(voxels, rows.take(owned), self._clock.now)
        is_moving = moving.take(fused.voxels.tops) & (tracks > 0)
        voxels.update(rows, track=tracks, is_moving=is_moving)
        if is_moving.any():
            left = clearing.trails(voxels, np.unique(tracks[is_moving]), self._clock.now)
            voxels.remove(clearing.mistaken_ground(voxels, left, self._clock.now))
            voxels.remove(left)

    def mark_obstacles(self, fused: Fused, reasons: Array) -> None:
        """Take the obstacles of the scan that voted last. Any of its points marks a voxel."""
        now = self._clock.now
        rows = fused.voxels.rows
        worst = worst_points(fused.voxels, reasons)
        note_reasons(self.voxels, rows, reasons.take(worst), fused.observed.origin, now)
        self.voxels.update(rows, scan_label=fused.own_labels.take(worst))
        note_near_ground(self.voxels, fused.voxels, fused.observed.pose.robot_centre)
        if self._basis.rule:
            release_false_edges(self.voxels, self._voting.ids, self._basis.rule, now)

    def mark_set_labels(self, fused: Fused, labels: Array, set_by: Array) -> None:
        """Take what people have set in the scan that voted last. A voxel's top decides."""
        rows = fused.voxels.rows
        tops = fused.voxels.tops
        set_by = set_by.take(tops)
        self.voxels.update(rows, set_by=set_by)
        if len(own := np.flatnonzero(set_by > 0)):
            self.voxels.update(rows[own], label=labels[tops[own]], confidence=1)

    def present(self) -> dict[str, Array]:
        """The voxels in the map now, without those of moving objects."""
        rows = np.flatnonzero((self.voxels["seen"] > 0) & ~self.voxels["is_moving"])
        return {name: self.voxels[name].take(rows, axis=0) for name in (*OUTPUT_COLUMNS, "reason")}

    def whole(self) -> dict[str, Array]:
        """Every static voxel that was ever in the map, from the visit that saw it most often."""
        if not self._archive:
            return self.present()
        self._set_aside(np.arange(len(self.voxels)))
        return self._archive.columns()

    def _forget(self, observed: Observation, found: ScanVoxels) -> Array:
        """Remove what the scan shows to be gone or passing, the body's trail, and what is stale.

        Returns the rows of the scan's own voxels that are of the robot's body.
        """
        voxels = self.voxels
        now = self._clock.now
        voxels.remove(clearing.feet(voxels, observed.ground.tolerance, now))
        view = observed.view
        left = np.empty(0, np.intp)
        body = np.empty(0, np.intp)
        if view:
            things = np.flatnonzero(~found.on_ground)
            standing = found.rows.take(things)
            left = clearing.seen_through(voxels, view, standing, now)
            self._transients.mark(voxels, standing, left, view, now)
            mark_specks(voxels, standing, found.counts.take(things), view, now)
            body = self._bodies[observed.lidar].find(voxels, observed, view, found, now)
            is_trail = voxels["seen"].take(body) < now
            voxels.remove(body[is_trail])
            body = body[~is_trail]
            if self._archive:
                self._archive.add(voxels, clearing.maybe_missed(voxels, left, observed.origin))
        lost = clearing.expired(voxels, now)
        gone = np.concatenate([left, lost])
        self._retire(clearing.doubtful_ground(voxels, lost, now))
        voxels.remove(clearing.mistaken_ground(voxels, gone, now))
        voxels.remove(gone)
        self._fade(observed.pose.robot_centre, view)
        return body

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
                is_fresh &= (level["seen"] > 0) | (level["held"] > self._clock.now - RETURN_TIME)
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


@kernel
def _to_points(
    points: Array,
    of_point: Array,
    voxel_labels: Array,
    voxel_confidence: Array,
    labels: Array,
    confidence: Array,
) -> None:
    for i in range(len(points)):
        point = np.uint64(points[i])
        labels[point] = voxel_labels[of_point[i]]
        confidence[point] = voxel_confidence[of_point[i]]
