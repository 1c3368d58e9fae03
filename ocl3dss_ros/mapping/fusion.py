"""Evidence about places, gathered from cloud to cloud in a map that moves with the robot."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..core.classes import ClassInfo
from ..core.probabilities import VoxelProbabilities
from ..core.scan import Array, Prediction, Scan
from ..frames.mounting import Preprocessed
from ..frames.poses import SensorPose
from ..geometry.reductions import gather, lowest_by
from ..geometry.rigid import transformed
from ..io.output_fields import labelled_fields
from ..io.pointcloud2 import SECOND
from . import clearing
from .body import Body, body_radii
from .free_rule import DROP, FREE, FreeRule
from .ground import GroundEstimate
from .transients import Transients
from .verdicts import recolour, release_false_edges
from .view import View, note_shapes
from .voting import Voting
from .voxel_map import Visit, VoxelMap, keys_of, within

# These lengths are multiples of `voxel_size`.
_SIZE = 1.5  # Of the map's voxels.
_REACH = 300  # Of the map round the robot.
_MAX_VOXELS = 400_000
_MAX_VOTES = 8_000_000
_CLOUDS_PER_PRUNING = 10
_USUAL_PERIOD = 0.1  # In seconds, from one cloud to the next where the stamps stand still.
_MAX_LIDARS = 8  # More clouds with one stamp are not of one moment.
_OUTPUT_COLUMNS = ("xyz", "on_ground", "weight", "label", "confidence")
_ARCHIVED_COLUMNS = (*_OUTPUT_COLUMNS, "local", "height", "first_seen", "seen")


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


class Observation(NamedTuple):
    """A cloud, what was found in it, and where and when it was taken."""

    cloud: Preprocessed
    ground: GroundEstimate
    prediction: Prediction
    pose: SensorPose
    stamp: int
    lidar: Hashable

    @property
    def to_fixed(self) -> Array:
        """From the levelled scan to the fixed frame."""
        return self.pose.matrix @ self.cloud.rotation.T

    @property
    def origin(self) -> Array:
        """Of the rays in the fixed frame, or else the robot's centre."""
        return self.pose.robot_centre if self.pose.ray_origin is None else self.pose.ray_origin

    @property
    def to_lidar(self) -> Array:
        """From the fixed frame to the lidar's axes, with the origin at that of the rays."""
        pose = self.pose.matrix.copy()
        pose[:3, 3] = self.origin
        return np.linalg.inv(pose)


class Fused(NamedTuple):
    """What the map says of a scan. Beyond its reach, the labels are the scan's own."""

    prediction: Prediction
    points: Array  # Those within its reach.
    probabilities: VoxelProbabilities  # Of those points.
    rows: Array  # Of their voxels, in the map.
    observed: Observation


class Clock:
    """The map's time in seconds. It follows the stamps, and also runs where they stand still."""

    def __init__(self) -> None:
        self.now = 1.0
        self._newest: int | None = None
        self._repeats = 0

    def advance(self, stamp: int) -> None:
        if self._newest is None:
            self._newest = stamp
        self._repeats = 0 if stamp > self._newest else self._repeats + 1
        if stamp > self._newest:
            self.now += (stamp - self._newest) / SECOND
            self._newest = stamp
        elif not stamp or self._repeats > _MAX_LIDARS:
            self.now += _USUAL_PERIOD

    def restart(self) -> None:
        """The next stamp may be any."""
        self._newest = None
        self._repeats = 0


class Fusion:
    """The map. With `keeps_all`, it archives what is static when that leaves it, for `whole`."""

    def __init__(self, voxel_size: float, keeps_all: bool = False) -> None:
        self.voxels = VoxelMap(_SIZE * voxel_size)
        self.reach = _REACH * voxel_size
        self._voting = Voting(self.voxels)
        self._levels = [self.voxels, *self._voting.context]
        self._archive = VoxelMap(self.voxels.size) if keeps_all else None
        self._transients = Transients()
        self._bodies: dict[Hashable, Body] = {}
        self._basis = MapBasis()
        self._clock = Clock()
        self._clouds = 0

    def rebase(self, basis: MapBasis, is_new_start: bool) -> None:
        """Before a scan is added, drop or judge again what the map holds that is no longer true."""
        old = self._basis
        self._basis = basis
        if is_new_start:
            self._clock.restart()
            self._bodies = {}
        if is_new_start or basis.contradicts(old):
            self._set_aside(np.arange(len(self.voxels)))
            self.clear()
        elif basis.revision != old.revision or basis.classes.keys() != old.classes.keys():
            for level in self._levels:
                level["weight"][:] = 0  # Places that the scan does not see keep their labels.
        if old.rule and basis.rule and basis.rule != old.rule:
            recolour(self.voxels, self._voting.ids, old.rule, basis.rule)

    def clear(self) -> None:
        """Empty the map, and set nothing of it aside."""
        self._transients = Transients()
        for level in self._levels:
            level.keep(np.zeros(len(level), bool))

    def add(self, observed: Observation) -> Fused | None:
        """Add a scan. None if it has no point within the map's reach."""
        self._clouds += 1
        self._clock.advance(observed.stamp)
        self._prune(observed.pose.robot_centre)
        scan = observed.cloud.scan
        centre = transformed(np.linalg.inv(observed.to_fixed), observed.pose.robot_centre)
        points = np.flatnonzero(scan.valid & within(scan.xyz, centre, self.reach))
        if not len(points):
            self._fade(observed.pose.robot_centre, None)
            return None
        visit = self._place(observed, points)
        means = self._voting.vote(observed.prediction, self._basis.classes, points, visit)
        self._forget(observed, points, visit)
        rows, of_point = visit
        own = observed.prediction
        prediction = Prediction(own.labels.copy(), own.confidence.copy())
        prediction.labels[points] = gather(self.voxels["label"].take(rows), of_point)
        prediction.confidence[points] = gather(self.voxels["confidence"].take(rows), of_point)
        probabilities = VoxelProbabilities(means.T, list(self._voting.ids), of_point)
        return Fused(prediction, points, probabilities, rows, observed)

    def mark_obstacles(self, fused: Fused, reasons: Array) -> None:
        """Take the obstacles of the scan that was added last. Any of its points marks a voxel."""
        voxels = self.voxels
        ranks = -reasons.take(fused.points).astype(np.float32)
        worst = fused.points[lowest_by(fused.probabilities.of_point, ranks, len(fused.rows))]
        labels = fused.observed.prediction.labels
        is_news = (voxels["reason"].take(fused.rows) == FREE) & (reasons.take(worst) != FREE)
        voxels.update(fused.rows[is_news], first_seen=self._clock.now)
        voxels.update(fused.rows, reason=reasons.take(worst), scan_label=labels.take(worst))
        edges = fused.rows[reasons.take(worst) == DROP]
        if len(edges) and self._basis.rule:
            x, y, _ = (voxels["xyz"][edges] - fused.observed.origin).T
            voxels.update(edges, bearing=np.arctan2(y, x))
            release_false_edges(voxels, self._voting.ids, self._basis.rule, self._clock.now)

    def present(self) -> dict[str, Array]:
        """The voxels in the map now."""
        return _output(self.voxels)

    def whole(self) -> dict[str, Array]:
        """Every static voxel that was ever in the map, from the visit that saw it most often."""
        assert self._archive is not None
        self._set_aside(np.arange(len(self.voxels)))
        return _output(self._archive)

    def _place(self, observed: Observation, points: Array) -> Visit:
        """Find the voxels of the points, and note that they are seen."""
        voxels = self.voxels
        now = self._clock.now
        scan = observed.cloud.scan
        ground = observed.ground
        keys = keys_of(scan.xyz, ground.is_on, observed.to_fixed, voxels.size)
        rows, of_point = visit = voxels.visit(keys[points])
        tops = points[lowest_by(of_point, -ground.height.take(points), len(rows))]
        xyz = transformed(observed.to_fixed, scan.xyz.take(tops, axis=0), np.float64)
        voxels.update(rows[voxels["seen"].take(rows) == 0], first_seen=now)
        voxels.update(rows, xyz=xyz, local=transformed(observed.to_lidar, xyz, np.float32))
        voxels.update(rows, on_ground=ground.is_on[tops], height=ground.height[tops])
        voxels.update(rows, seen=now, held=now)
        return visit

    def _forget(self, observed: Observation, points: Array, visit: Visit) -> None:
        """Remove what the scan shows to be gone, passing or the robot's own, and what is stale."""
        voxels = self.voxels
        now = self._clock.now
        is_standing = ~voxels["on_ground"].take(visit.rows)
        standing = visit.rows[is_standing]
        is_missed = (voxels["seen"] > 0) & ~voxels["on_ground"]
        is_missed[standing] = False
        # No ray passes under the mere foot of a thing, and the thing has voxels of its own.
        is_foot = is_missed & (voxels["height"] <= observed.ground.tolerance)
        voxels.remove(np.flatnonzero(is_foot))
        view = None
        left = np.empty(0, np.intp)
        if observed.pose.ray_origin is not None:
            scan = observed.cloud.scan
            view = View.of(scan, observed.ground.is_on, observed.to_fixed, observed.to_lidar)
            note_shapes(voxels, standing)
            counts = np.bincount(visit.of_point)[is_standing]
            self._transients.mark(voxels, standing, counts, view, now)
            missed = np.flatnonzero(is_missed & ~is_foot)
            occupied = voxels.cells(standing)
            left = clearing.seen_through(voxels, missed, view, occupied, now)
            self._clear_archive(observed, view, occupied)
        lost = clearing.expired(voxels, now)
        self._retire(clearing.doubtful_ground(voxels, left, lost, now))
        voxels.remove(np.concatenate([left, lost]))
        if view:
            self._remove_body(observed, points, visit)
        self._fade(observed.pose.robot_centre, view)

    def _clear_archive(self, observed: Observation, view: View, occupied: Array) -> None:
        """A place may have been left with something in it that has gone since."""
        if not (archive := self._archive):
            return
        is_near = within(archive["xyz"], observed.origin, self.reach)
        rows = np.flatnonzero(is_near & (archive["seen"] > 0) & ~archive["on_ground"])
        now = self._clock.now
        archive.remove(clearing.seen_through(archive, rows, view, occupied, now))

    def _remove_body(self, observed: Observation, points: Array, visit: Visit) -> None:
        voxels = self.voxels
        xyz = observed.cloud.scan.xyz
        origin = transformed(np.linalg.inv(observed.to_fixed), observed.origin)
        radii = body_radii(xyz, origin, voxels.size).take(points)
        is_far = np.ones(len(visit.rows), bool)
        near = np.flatnonzero(radii)
        is_far[visit.of_point[near]] = False
        voxels.update(visit.rows[is_far], is_seen_from_afar=True)
        is_asked = (voxels["seen"] > 0) & ~(voxels["is_seen_from_afar"] | voxels["on_ground"])
        near = near[is_asked[visit.rows[visit.of_point[near]]]]
        if not len(near):
            return
        if observed.lidar not in self._bodies:
            self._bodies[observed.lidar] = Body(voxels.size)
        body = self._bodies[observed.lidar]
        places = transformed(observed.to_fixed, xyz[points[near]], np.float64)
        body.learn(transformed(observed.to_lidar, places), places, radii[near], self._clock.now)
        rows = np.flatnonzero(is_asked)
        voxels.remove(rows[body.contains(voxels["local"][rows], self._clock.now)])

    def _fade(self, centre: Array, view: View | None) -> None:
        clearing.hold_blind_zone(self.voxels, view, centre, self._clock.now)
        self._retire(clearing.faded(self.voxels, self._clock.now))

    def _retire(self, rows: Array) -> None:
        self._set_aside(rows)
        self.voxels.remove(rows)

    def _prune(self, centre: Array) -> None:
        """Drop what is gone or out of reach, and then the oldest while there are too many."""
        most = min(_MAX_VOXELS, _MAX_VOTES // len(self._voting.ids))
        if self._clouds % _CLOUDS_PER_PRUNING and len(self.voxels) <= most:
            return
        for level in self._voting.context:
            level.remove(clearing.faded(level, self._clock.now))
        for level in self._levels:
            times = np.where(within(level["xyz"], centre, self.reach), level["held"], 0)
            spare = len(times) - most * 3 // 4
            self._keep(level, times > (np.partition(times, spare)[spare] if spare > 0 else 0))

    def _keep(self, level: VoxelMap, is_kept: Array) -> None:
        if level is self.voxels:
            self._set_aside(np.flatnonzero(~is_kept))
        level.keep(is_kept)

    def _set_aside(self, rows: Array) -> None:
        """Archive those of the voxels that are static, unless an earlier visit saw them more."""
        archive = self._archive
        voxels = self.voxels
        if archive is None:
            return
        is_passing = voxels["is_transient"].take(rows) | voxels["is_speck"].take(rows)
        rows = rows[(voxels["seen"].take(rows) > 0) & ~is_passing]
        if not len(rows):
            return
        keys = keys_of(voxels["xyz"][rows], voxels["on_ground"][rows], np.eye(4), voxels.size)
        visit = archive.visit(keys)
        places = visit.rows[visit.of_point]
        is_better = voxels["weight"][rows] >= archive["weight"][places]
        columns = {name: voxels[name][rows[is_better]] for name in _ARCHIVED_COLUMNS}
        archive.update(places[is_better], **columns)


def map_fields(voxels: Mapping[str, Array], table: Sequence[ClassInfo]) -> dict[str, Array]:
    """A point for each voxel, with the fields of a segmented cloud."""
    fields = labelled_fields(Scan(voxels["xyz"]), voxels["label"], table)
    return {**fields, "confidence": voxels["confidence"]}


def _output(voxels: VoxelMap) -> dict[str, Array]:
    return {name: voxels[name].compress(voxels["seen"] > 0, axis=0) for name in _OUTPUT_COLUMNS}
