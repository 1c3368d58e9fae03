"""What the pipeline makes of a scan."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .core.scan import Array, Labels, Prediction
from .frames.mounting import Preprocessed
from .frames.poses import SensorPose
from .io.output_fields import segmented_fields
from .io.pointcloud2 import Cloud
from .learner.class_table import ClassTable
from .mapping.free_rule import FREE, FreeRule
from .objects.found import Objects, TrackedObject

_NO_OBJECTS = "no objects were looked for, so none seems to be there or to move: set objects"


class Segmentation(NamedTuple):
    """A scan's own prediction, before fusion, with the state of the model that made it."""

    cloud: Preprocessed
    prediction: Prediction
    table: ClassTable
    rule: FreeRule
    revision: int
    on_ground: Array | None = None  # If a stage has needed the ground.


class StoredScan(NamedTuple):
    """The labels that a recording keeps for a scan: its own, or checked ones."""

    labels: Labels
    ids: Mapping[str, int]  # Of their classes, by the names that they are stored under.
    is_checked: bool


@dataclass(frozen=True, eq=False)
class Result:
    """What the pipeline makes of a scan, with a value for each point, in the scan's order."""

    labels: Labels
    confidence: NDArray[np.float32]
    reason: NDArray[np.uint8]  # Why a point is an obstacle, or 0 if it is none.
    set_by: NDArray[np.uint8]  # Who gave a point its class, as in SetBy.
    cloud: Cloud = field(repr=False)
    segmented: Segmentation = field(repr=False)
    pose: SensorPose | None = field(repr=False)
    found: Objects | None = field(repr=False)
    stored: StoredScan | None = field(default=None, repr=False)

    @property
    def obstacle(self) -> NDArray[np.bool_]:
        return self.reason != FREE

    @property
    def instance(self) -> NDArray[np.uint32]:
        """The id of each point's track, or 0."""
        return self.found.instance if self.found else self._without_objects(np.uint32)

    @property
    def moving(self) -> NDArray[np.bool_]:
        return self.found.moving if self.found else self._without_objects(np.bool_)

    @cached_property
    def objects(self) -> tuple[TrackedObject, ...]:
        """Those that the scan shows, in the fixed frame, or without a pose in the scan's own."""
        if not self.found:
            warnings.warn(_NO_OBJECTS, stacklevel=3)
            return ()
        return self.found.listed(self.segmented.table, self.found.to_fixed)

    @cached_property
    def fields(self) -> dict[str, Array]:
        """The fields of the segmented cloud."""
        prediction = Prediction(self.labels, self.confidence)
        fields = segmented_fields(self.cloud.scan, prediction, self.segmented.table.by_id)
        if self.found:
            fields |= {"instance": self.instance, "moving": self.moving.view(np.uint8)}
        return fields

    def _without_objects(self, dtype: type) -> Array:
        warnings.warn(_NO_OBJECTS, stacklevel=3)
        return np.zeros(len(self.labels), dtype)
