"""The way of one cloud, from its bytes to its labels and obstacles, live and offline alike."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.classes import ClassInfo
from ..core.probabilities import table_of
from ..core.scan import Array, Prediction
from ..io.output_fields import segmented_fields
from ..learner.learner import Learner, standing_classes
from ..settings import Settings
from .cloud import Cloud, Upright
from .frames import Frames
from .fusion import Fusion, Observation
from .ground import ground_of
from .maps import map_fields
from .mounting import Mounting
from .obstacles import FREE, RAISED, Rule, find_obstacles
from .poses import Placed, Poses


class Segmented(NamedTuple):
    """What the pipeline makes of a cloud. `fields` are those of the output cloud."""

    cloud: Cloud
    prediction: Prediction
    reasons: Array  # Why each point is an obstacle, or FREE.
    fields: dict[str, Array]
    placed: Placed | None = None

    @property
    def is_obstacle(self) -> Array:
        return self.reasons != FREE

    @property
    def obstacle_fields(self) -> dict[str, Array]:
        return {"obstacle": self.is_obstacle.astype(np.uint8), "reason": self.reasons}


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
        self.settings, self.frames = settings, Frames(settings, warn)
        self.mounting = Mounting(self.frames, settings, warn)
        fuses = settings.fuse or keeps_map
        self.fusion = Fusion(settings.voxel_size, keeps_all=keeps_map) if fuses else None
        self._poses = Poses(self.frames, settings, warn) if fuses or needs_poses else None
        self._known: tuple[Any, ...] = (0, (), None)

    @property
    def lacks_estimator(self) -> bool:
        """Whether poses had to be estimated, and could not be."""
        return bool(self._poses and self._poses.lacks_estimator)

    def segment(self, cloud: Cloud, learner: Learner, lesson: int = 0) -> Segmented:
        """Run the pipeline on the next cloud. A new number for `lesson` overrules the map."""
        upright = self.mounting.upright(cloud)
        placed = self._poses.place(cloud, upright) if self._poses else None
        return self._segment(cloud, upright, placed, learner, lesson)

    def segment_alone(self, cloud: Cloud, learner: Learner) -> Segmented:
        """Segment a cloud without the map, and change nothing. Any thread may call it."""
        return self._segment(cloud, self.mounting.upright(cloud), None, learner, 0)

    def whole_map(self, table: Sequence[ClassInfo]) -> dict[str, Array]:
        """The fields of all that was fused, in the fixed frame. It needs `keeps_map`."""
        assert self.fusion
        voxels = self.fusion.whole()
        return map_fields(voxels, table) | dict(zip("xyz", voxels["xyz"].T, strict=True))

    def _segment(
        self, cloud: Cloud, upright: Upright, placed: Placed | None, learner: Learner, lesson: int
    ) -> Segmented:
        scan, settings = upright.scan, self.settings
        fusion = self.fusion if placed else None
        seen, fused = learner.predict(scan), None
        reasons = np.where(scan.valid, RAISED, FREE)
        if fusion or settings.free_classes:
            ground = ground_of(scan, settings.min_obstacle_height)
            table = table_of(seen)
            if fusion and placed:
                self._renew(fusion, placed, learner, lesson)
                pose = placed.pose @ upright.rotation.T
                observed = Observation(scan.xyz, scan.valid, ground, seen, pose, placed.centre)
                fused = fusion.add(observed, table)
            rule = Rule.of(table, standing_classes(learner), settings)
            reasons = np.where(scan.valid, find_obstacles(ground.is_on, seen, fused, rule), FREE)
            if fusion:
                fusion.mark(reasons)
        fields = segmented_fields(cloud.scan, fused or seen, learner.classes)
        cloud = cloud._replace(pose=placed.pose if placed else None)
        return Segmented(cloud, fused or seen, reasons, fields, placed)

    def _renew(self, fusion: Fusion, placed: Placed, learner: Learner, lesson: int) -> None:
        """Drop what the map holds that is no longer true."""
        names = dict(enumerate(info.name for info in learner.classes))
        classes = {(number, names.get(number)) for number in learner.learned}
        rule = self.settings.free_classes, self.settings.free_confidence
        old_lesson, old_classes, old_rule = self._known
        if placed.is_new_start or rule != old_rule or not classes.issuperset(old_classes):
            fusion.clear()
        elif (lesson, classes) != (old_lesson, old_classes):
            fusion.drop_votes()
        self._known = lesson, classes, rule
