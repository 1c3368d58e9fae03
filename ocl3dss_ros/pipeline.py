"""The way of one cloud to its labels, objects and obstacles. A new stage is a line of `run`."""

import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .core.scan import Array, Position, Prediction, Scan, checked_position
from .corrections.claims import Claim, Overrides
from .corrections.corrector import Corrector
from .corrections.selection import Selection
from .corrections.teaching import teach_click, teach_mark
from .driven.follower import Follower
from .driven.strip import require_sources
from .errors import InputError, WarnOnce
from .frames.estimator import require_estimator
from .frames.footprint import footprint_of
from .frames.mounting import Mounting, Preprocessed
from .frames.poses import Poses, SensorPose
from .geometry.rigid import checked_pose
from .io.pointcloud2 import SECOND, Cloud
from .learner import marks
from .learner.class_table import ClassTable
from .learner.clicks import ClickRecord
from .learner.learner import Learner
from .learner.snapshot import Snapshot
from .mapping.free_rule import FREE, NON_GROUND, FreeRule
from .mapping.fusion import Fused, Fusion, MapBasis, Placed
from .mapping.ground import GroundEstimate, find_ground
from .mapping.observation import Observation
from .mapping.obstacles import find_obstacles
from .methods.method import State
from .native.threads import both
from .objects.found import Objects
from .objects.tracker import Tracker
from .result import Result, Segmentation, StoredScan
from .settings import Group, Settings, explicit_values, mounting_of, names_in, thread_count

_READ_IN_PYTHON = (
    *("up", "min_range", "body_box", "deskew", "fuse", "objects", "driven_class"),
    *("free_classes", "free_confidence", "min_obstacle_height"),
)
_NOT_FROM_THE_MODEL = {"deskew", "fuse", "objects", "driven_class", "min_obstacle_height"}
_USUAL_PERIOD = SECOND // 10  # From one scan to the next, where they have no stamps.
_BLIND = (
    "a scan has no valid point, so its lack of obstacles does not mean that the way is clear: "
    "check the lidar, min_range and body_box"
)
_Located = tuple[GroundEstimate | None, SensorPose | None, Observation | None, Placed | None]


class CloudShape(NamedTuple):
    """A cloud as the learner sees it, and its ground."""

    cloud: Preprocessed
    ground: GroundEstimate


class Pipeline:
    """Labels one robot's scans in their order, fuses them, and finds objects and obstacles."""

    def __init__(self, learner: Learner, **settings: Any) -> None:
        """`settings` are the robot's, such as `fuse` and `free_classes`."""
        if not isinstance(learner, Learner):
            raise InputError(f"learner: give a Learner, not {learner!r}: Learner.load opens a file")
        given = explicit_values(settings)
        if stray := set(given) - set(names_in(Group.LIVE, Group.ROBOT)):
            raise InputError(f"{min(stray)} is no setting of the robot: give it to the Learner")
        for name in sorted(set(given) - set(_READ_IN_PYTHON)):
            warnings.warn(f"{name} has no effect on a Pipeline: leave it out", stacklevel=2)
        own = settings_beside(learner, given)
        if "free_classes" in given and not own.free_classes:  # Not even the model's.
            own = own.model_copy(update={"free_classes": ""})
        self._build(learner, own, WarnOnce())
        for name in _NOT_FROM_THE_MODEL - set(given):
            if getattr(learner.settings, name) != getattr(self.settings, name):
                self._warn(f"the learner's {name} has no effect here: give it to the Pipeline")

    @classmethod
    def of(
        cls, learner: Learner | Snapshot, settings: Settings, warn: Callable, **options: bool
    ) -> "Pipeline":
        """The pipeline of a node or a command, with the options of `_build`."""
        pipeline = cls.__new__(cls)
        pipeline._build(learner, settings, warn, **options)
        return pipeline

    def _build(
        self,
        learner: Any,
        settings: Settings,
        warn: Callable[[str], object],
        needs_poses: bool = False,  # Also without fusion and objects.
        keeps_map: bool = False,  # All of it, and not only what is within reach.
    ) -> None:
        if settings.driven_class:
            require_sources(learner)
        self.learner: Learner = learner
        self.settings = settings
        self._warn = warn
        self._needs_poses = (
            settings.fuse or settings.objects or settings.driven_class or needs_poses
        )
        self._keeps_map = keeps_map
        self._next_stamp = 0
        self.tracker = Tracker(warn) if settings.objects else None
        self.corrector = Corrector()
        self.stored: Callable[[Cloud, ClassTable], StoredScan | None] = lambda *_: None
        self.steadies_labels = True  # By the map and the tracks. Else each scan has its own.
        self.restart()

    def restart(self, drive: str = "") -> None:
        """Forget the frames, the poses, the driven path, the map and the tracks."""
        settings = self.settings
        self.mounting = Mounting(settings, self._warn)
        self.frames = self.mounting.frames
        self.poses = Poses(self.mounting, settings, self._warn, drive)
        self.follower = Follower(self.frames, settings)
        self.fusion = Fusion(settings.voxel_size, self._keeps_map) if settings.fuse else None
        if self.tracker:
            self.tracker.restart()

    def use(self, learner: Learner) -> None:
        """Go on with that model and its settings. Call it between two clouds."""
        voxel_size = learner.settings.voxel_size
        if voxel_size != self.settings.voxel_size:
            self.fusion = Fusion(voxel_size, self._keeps_map) if self.fusion else None
            self.poses.use_voxel_size(voxel_size)
        values = {"voxel_size": voxel_size, "free_confidence": learner.settings.free_confidence}
        self.settings = self.settings.model_copy(update=values)
        self.learner = learner

    def process(self, scan: Scan, pose: Any = None, stamp: float | None = None) -> Result:
        """Run the next scan through all stages.

        `pose` is the 4 x 4 from the lidar to the fixed frame, and `stamp` is in seconds.
        With `fuse`, `objects` or `driven_class` and no pose, poses are estimated.
        With `driven_class`, the learner is then taught the way that has been driven.
        """
        if not isinstance(scan, Scan):
            raise InputError(f"scan: give a Scan, as in Scan(xyz), not {type(scan).__name__}")
        matrix = None if pose is None else checked_pose(pose)
        nanoseconds = self._next_stamp if stamp is None else _checked_stamp(stamp)
        if (self.fusion or self.settings.driven_class) and pose is None:
            require_estimator()
        self._next_stamp = nanoseconds + _USUAL_PERIOD
        cloud = Cloud(np.empty(0), scan, stamp=nanoseconds, pose=matrix)
        result = self.run(self.poses.with_track(cloud))
        if (name := self.settings.driven_class) and result.pose:
            for strip in self.follower.add_cloud(result.cloud, result.segmented.cloud, result.pose):
                strip.teach(self.learner, name)
        for warning in marks.unknown_marks(result.segmented.table).values():
            self._warn(warning)
        return result

    def run(
        self,
        cloud: Cloud,
        *,
        is_next: bool = True,
        wait: Callable[[], object] = lambda: None,
        shape: CloudShape | None = None,
    ) -> Result:
        """The stages. A cloud that is not the next of the drive gets no pose, and is not fused.

        `wait` blocks until the previous cloud is done. The stages before it change nothing, so
        two clouds may be in them at once. `shape` is the cloud's, if that is known already.
        """
        model = self.learner.snapshot()  # Read once, so that no edit falls within a cloud.
        preprocessed = shape.cloud if shape else self.mounting.preprocess(cloud)
        if is_next and not preprocessed.scan.valid.any():
            self._warn(_BLIND)
        table = self._table_of(model)
        rule = FreeRule.of(table, model.obstacle_priors, self.settings.free_confidence)

        def locate() -> _Located:
            """The stages that need no labels, which run beside the prediction."""
            ground = shape.ground if shape else None
            if not ground and ((self.fusion and is_next) or self.tracker or table.free_names):
                ground = self._find_ground(cloud, preprocessed)
            wait()
            pose = self.poses.follow(cloud, preprocessed) if is_next and self._needs_poses else None
            observed = self._observe(cloud, preprocessed, pose, ground)
            placed = self._place(observed, MapBasis(model.revision, table.learned_names, rule))
            return ground, pose, observed, placed

        predict = partial(model.predict, preprocessed.scan)
        prediction, located = both(predict, locate, thread_count(model.settings))
        ground, pose, observed, placed = located
        on_ground = ground.is_level if ground else None
        segmented = Segmentation(preprocessed, prediction, table, rule, model.revision, on_ground)
        claims = self._find_claims(cloud, preprocessed, model, is_next)
        by_place = Overrides.of(claims, preprocessed.scan.valid) if claims else None
        own = by_place.over(prediction) if by_place else prediction
        fused = self.fusion.vote(placed, own) if self.fusion and placed else None
        steadied = fused if self.steadies_labels else None
        answer = steadied.prediction if steadied else own
        found = self._find_objects(preprocessed, ground, answer, model, observed)
        reason = self._find_obstacles(segmented, ground, own, by_place, steadied, found)
        unset = np.zeros(len(reason), np.uint8)
        # Only now is it known what moves, and so takes nothing from its place.
        base = steadied.prediction if steadied else prediction
        result = Result(base.labels, base.confidence, reason, unset, cloud, segmented, pose, found)
        result = self._corrected(result, claims, model)
        self._note_in_map(fused, result)
        return result

    def shape_of(self, cloud: Cloud) -> CloudShape:
        """What is known of a cloud without a model. It changes nothing."""
        preprocessed = self.mounting.preprocess(cloud)
        return CloudShape(preprocessed, self._find_ground(cloud, preprocessed))

    def teach(self, result: Result, position: Any, name: str) -> ClickRecord:
        """Learn a click on that result's scan. `position` is in the scan's own axes.

        The clicked point has that class from now on, and so has the surface or object round it.
        """
        _require_result(result)
        position = checked_position(position)
        return self.teach_at(result, np.array(position), name, position)

    def mark(self, result: Result, points: Any, name: str) -> ClickRecord:
        """Give these points of that result's scan, by index, exactly that class, and learn it."""
        _require_result(result)
        selection = Selection.of(result, points)
        return teach_mark(self.learner, self.corrector, selection, name)

    def teach_at(
        self, result: Result, place: Array, name: str, listed: Position, note: State | None = None
    ) -> ClickRecord:
        """Learn a click at `place` in the sensor's axes. Its record gets the position `listed`."""
        result = self.recorrected(result)
        return teach_click(self.learner, self.corrector, result, place, name, listed, note)

    def recorrected(self, result: Result) -> Result:
        """An earlier result with the clicks and marks of now, at once: the model is not run."""
        model = self.learner.snapshot()
        if result.segmented.revision == model.revision:
            return result
        own = result.segmented.prediction
        segmented = result.segmented._replace(table=self._table_of(model), revision=model.revision)
        result = replace(result, labels=own.labels, confidence=own.confidence, segmented=segmented)
        claims = self.corrector.claims_by_place(segmented.cloud, model)
        return self._corrected(replace(result, set_by=np.zeros_like(result.set_by)), claims, model)

    def objects_in(self, cloud: Cloud) -> Objects | None:
        """Those of a cloud that has been run."""
        return self.tracker.objects_in(cloud.scan) if self.tracker else None

    def _table_of(self, model: Snapshot) -> ClassTable:
        """With the pipeline's free classes. The learner stays as it is, as it may be shared."""
        if self.settings.free_classes is None:
            return model.table
        return marks.with_settings(model.table, {"free_classes": self.settings.free_classes})

    def _find_claims(
        self, cloud: Cloud, preprocessed: Preprocessed, model: Snapshot, is_next: bool
    ) -> list[Claim]:
        if is_next and (in_world := self.poses.in_world(cloud)):
            self.corrector.log.add_pose(cloud, in_world)
        return self.corrector.claims_by_place(preprocessed, model)

    def _find_ground(self, cloud: Cloud, preprocessed: Preprocessed) -> GroundEstimate:
        footprint = footprint_of(cloud, preprocessed.rotation, self.frames)
        return find_ground(preprocessed.scan, self.settings.min_obstacle_height, footprint)

    def _observe(
        self,
        cloud: Cloud,
        preprocessed: Preprocessed,
        pose: SensorPose | None,
        ground: GroundEstimate | None,
    ) -> Observation | None:
        if not (pose and ground):
            return None
        lidar = cloud.topic, cloud.frame
        return Observation(preprocessed, ground, pose, cloud.stamp, lidar)

    def _place(self, observed: Observation | None, basis: MapBasis) -> Placed | None:
        """All of the map's work that needs no prediction."""
        if not (self.fusion and observed):
            return None
        pose = observed.pose
        if pose.follows_bent:
            self.fusion.clear()
        self.fusion.rebase(basis, pose.is_new_start)
        placed = self.fusion.place(observed)
        if not placed and observed.cloud.scan.valid.any():
            self._warn("no point is within the map's reach of its lidar, so nothing is fused")
        return placed

    def _find_objects(
        self,
        cloud: Preprocessed,
        ground: GroundEstimate | None,
        answer: Prediction,
        model: Snapshot,
        observed: Observation | None,
    ) -> Objects | None:
        if not (self.tracker and ground):
            return None
        found = self.tracker.find(cloud, cloud.stamp, ground, answer.labels, model, observed)
        if observed:
            self.corrector.log.add_objects(cloud.source.key, found)
        return found

    def _find_obstacles(
        self,
        segmented: Segmentation,
        ground: GroundEstimate | None,
        prediction: Prediction,
        overrides: Overrides | None,
        fused: Fused | None,
        found: Objects | None,
    ) -> Array:
        scan = segmented.cloud.scan
        if ground and (fused or segmented.table.free_names):
            is_set = overrides.set_by > 0 if overrides else None
            reason = find_obstacles(ground, prediction, fused, segmented.rule, is_set)
        else:
            reason = np.full(len(scan), NON_GROUND)
        if found:
            reason[found.moving] = NON_GROUND
        reason[~scan.valid] = FREE
        return reason

    def _note_in_map(self, fused: Fused | None, result: Result) -> None:
        if self.fusion and fused:
            self.fusion.mark_set_labels(fused, result.labels, result.set_by)
            self.fusion.mark_obstacles(fused, result.reason)
            if found := result.found:
                self.fusion.mark_objects(fused, found.instance, found.moving)

    def _corrected(self, result: Result, claims: list[Claim], model: Snapshot) -> Result:
        """The result in which objects have one class each, and what people have set wins."""
        cloud = result.segmented.cloud
        found = result.found
        claims = self.corrector.with_tracks(claims, cloud, model, found)
        stored = self.stored(result.cloud, model.table)
        overrides = Overrides.of(claims, cloud.scan.valid, stored) if claims or stored else None
        answer = Prediction(result.labels, result.confidence)
        if found and overrides:
            found = found.with_given(overrides.labels)
        if found and self.steadies_labels:
            answer = found.corrected(answer)
        if overrides:
            answer = overrides.over(answer)
            result = replace(result, set_by=overrides.set_by)
        result = replace(result, labels=answer.labels, confidence=answer.confidence)
        return replace(result, found=found, stored=stored)


def _require_result(result: Any) -> None:
    if not isinstance(result, Result):
        raise InputError(f"result: give what process returned, not {type(result).__name__}")


def settings_beside(learner: Learner, given: Mapping[str, Any]) -> Settings:
    """The given settings of the input, with the model's own where none is given."""
    saved = learner.settings
    own = {"voxel_size": saved.voxel_size, "free_confidence": saved.free_confidence}
    return Settings(**own | mounting_of(saved) | dict(given))


def _checked_stamp(stamp: Any) -> int:
    if not isinstance(stamp, Real) or not math.isfinite(stamp) or abs(float(stamp)) > 1e10:
        raise InputError(f"stamp: give the scan's time in seconds, not {stamp!r}")
    return round(float(stamp) * SECOND)
