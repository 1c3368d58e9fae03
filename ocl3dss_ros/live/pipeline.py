"""The way of one cloud, from its bytes to its labels and obstacles, live and offline alike."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple
from uuid import uuid4
from weakref import WeakKeyDictionary

import numpy as np

from ..core.classes import ClassInfo
from ..core.probabilities import table_of
from ..core.scan import Array, Prediction, Scan
from ..io.output_fields import segmented_fields
from ..learner.learner import Learner, traits_of
from ..methods.method import ObstaclePriors
from ..settings import Settings
from .cloud import Cloud, Located, Upright
from .frames import ESTIMATED, Frames
from .fusion import Fusion, Observation
from .ground import ground_of
from .maps import map_fields
from .mounting import Mounting
from .obstacles import FREE, RAISED, Rule, find_obstacles
from .poses import Placed, Poses
from .transforms import NoTransform


class Predicted(NamedTuple):
    """A cloud halfway through the pipeline, with the state of the model that labelled it."""

    cloud: Cloud
    upright: Upright
    prediction: Prediction
    learned: Collection[int]
    obstacle_priors: ObstaclePriors
    lesson: int


class Segmented(NamedTuple):
    """What the pipeline makes of a cloud. `fields` are those of the output cloud."""

    cloud: Cloud
    upright: Upright
    seen: Prediction  # Of this cloud alone.
    prediction: Prediction
    reasons: Array  # Why each point is an obstacle, or FREE.
    fields: dict[str, Array]
    placed: Placed | None
    lesson: int

    @property
    def is_obstacle(self) -> Array:
        return self.reasons != FREE

    @property
    def obstacle_fields(self) -> dict[str, Array]:
        return {"obstacle": self.is_obstacle.astype(np.uint8), "reason": self.reasons}


class _Basis(NamedTuple):
    """What the map's content rests on."""

    lesson: int = 0
    classes: Mapping[int, str] = {}
    free_names: str | None = None
    free_ids: Sequence[int] = ()
    free_confidence: float | None = None

    def contradicts(self, old: "_Basis") -> bool:
        """Whether a class is gone, or the rule another. A class that is only renamed is neither."""
        is_gone = not self.classes.keys() >= old.classes.keys()
        is_replaced = self.lesson != old.lesson and not self.classes.items() >= old.classes.items()
        frees_others = self.free_names != old.free_names and self.free_ids != old.free_ids
        return is_gone or is_replaced or frees_others or self.free_confidence != old.free_confidence


class Pipeline:
    """One robot's frames and map. `needs_poses` finds poses also without fusion."""

    def __init__(
        self,
        settings: Settings,
        warn: Callable[[str], object],
        *,
        needs_poses: bool = False,
        keeps_map: bool = False,
    ) -> None:
        self.settings, self._warn = settings, warn
        self._needs_poses, self._keeps_map = settings.fuse or needs_poses, keeps_map
        self._located: WeakKeyDictionary[Scan, Located] = WeakKeyDictionary()
        self.restart(_new_name())

    def restart(self, drive: str) -> None:
        """Forget the frames and the map. Poses that were recorded belong to the `drive`."""
        settings, warn, keeps_map = self.settings, self._warn, self._keeps_map
        self.frames = Frames(settings, warn)
        self.mounting = Mounting(self.frames, settings, warn)
        self.fusion = Fusion(settings.voxel_size, keeps_all=keeps_map) if settings.fuse else None
        self._poses = Poses(self.frames, settings, warn) if self._needs_poses else None
        self._basis, self._drive, self._estimate = _Basis(), drive, _new_name()

    @property
    def lacks_estimator(self) -> bool:
        """Whether poses had to be estimated, and could not be."""
        return bool(self._poses and self._poses.lacks_estimator)

    def segment(self, cloud: Cloud, learner: Learner) -> Segmented:
        """Run the whole pipeline on the next cloud."""
        return self.conclude(self.predict(cloud, learner))

    def segment_alone(self, cloud: Cloud, learner: Learner) -> Segmented:
        """The same without fusion, for any cloud at any time."""
        return self.conclude(self.predict(cloud, learner), is_alone=True)

    def predict(self, cloud: Cloud, learner: Learner, lesson: int = 0) -> Predicted:
        """The first half, which changes nothing. A new number for `lesson` overrules the map."""
        upright, model = self.mounting.upright(cloud), (learner.learned, traits_of(learner))
        return Predicted(cloud, upright, learner.predict(upright.scan), *model, lesson)

    def conclude(self, predicted: Predicted, *, is_alone: bool = False) -> Segmented:
        """The second half: the pose, fusion and obstacles. It takes the clouds in their order."""
        cloud, (scan, rotation), seen = predicted[:3]
        settings, table, fused = self.settings, table_of(seen), None
        placed = (
            self._poses.place(cloud, predicted.upright) if self._poses and not is_alone else None
        )
        if placed and placed.is_new_start:
            self._estimate = _new_name()
        fusion = self.fusion if placed else None
        if fusion or settings.free_classes:
            ground = ground_of(scan, settings.min_obstacle_height)
            rule = Rule.of(table, predicted.obstacle_priors, settings)
            if fusion and placed:
                self._renew(fusion, placed, predicted, settings, rule)
                place = placed.pose @ rotation.T, placed.centre, placed.origin
                fused = fusion.add(Observation(scan, ground, seen, predicted.learned, *place))
            reasons = find_obstacles(ground.is_on, seen, fused, rule)
            if fusion and fused:
                fusion.mark(fused, reasons)
        else:
            reasons = np.full(len(scan), RAISED)
        reasons[~scan.valid] = FREE
        prediction = fused.prediction if fused else seen
        fields = segmented_fields(cloud.scan, prediction, table)
        return Segmented(*predicted[:3], prediction, reasons, fields, placed, predicted.lesson)

    def locate(self, cloud: Cloud) -> Located | None:
        """Where a cloud is, if that is known. The answer outlasts the transforms that gave it."""
        if cloud.scan not in self._located:
            if cloud.pose is not None:
                self._located[cloud.scan] = Located(self._drive, cloud.pose)
            elif fixed := self.frames.fixed_frame(cloud.frame):
                world = self._estimate if fixed == ESTIMATED else f"{self._drive} {fixed}"
                with suppress(NoTransform):
                    pose = self.frames.between(fixed, cloud.frame, cloud.stamp)
                    self._located[cloud.scan] = Located(world, pose)
        return self._located.get(cloud.scan)

    def whole_map(self, table: Sequence[ClassInfo]) -> dict[str, Array]:
        """The fields of all that was fused, in the fixed frame. It needs `fuse` and `keeps_map`."""
        assert self.fusion
        voxels = self.fusion.whole()
        return map_fields(voxels, table) | dict(zip("xyz", voxels["xyz"].T, strict=True))

    def _renew(
        self, fusion: Fusion, placed: Placed, predicted: Predicted, settings: Settings, rule: Rule
    ) -> None:
        """Drop what the map holds that is no longer true."""
        table, old = table_of(predicted.prediction), self._basis
        classes = {n: info.name for n, info in enumerate(table) if n in predicted.learned}
        free = settings.free_classes, rule.free
        self._basis = new = _Basis(predicted.lesson, classes, *free, settings.free_confidence)
        if placed.is_new_start or new.contradicts(old):
            fusion.clear()
        elif new.lesson != old.lesson or classes.keys() != old.classes.keys():
            fusion.drop_votes()


def _new_name() -> str:
    """Odometry starts anywhere, so no other run may take this one's poses for its own."""
    return uuid4().hex[:8]
