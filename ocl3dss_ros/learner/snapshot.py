"""A learner's model at one moment. Whoever reads one sees no edit that comes later."""

from dataclasses import dataclass

import numpy as np

from ..core.probabilities import ScanProbabilities, for_all_points
from ..core.scan import UNLABELLED, Classes, Prediction, Scan, valid_part, warn_if_coarse
from ..errors import InputError
from ..methods.method import ObstaclePriors, Predictor
from ..settings import Settings
from .class_table import ClassTable
from .clicks import StoredClick


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The classes, the clicks and the weights that predict. Any thread may use it."""

    settings: Settings
    table: ClassTable
    clicks: tuple[StoredClick, ...]
    predictor: Predictor | None
    seen_by_camera: frozenset[int]  # The classes that its own camera has taught.
    has_start: bool
    label_sources: frozenset[str]  # The names of its own, if it keeps them apart.
    starters: frozenset[str]  # Those whose samples it has.
    is_new: bool  # Nothing has ever taught it, so no undo can bring a sample back.
    update: int  # It rises whenever the weights change.
    revision: int  # It rises when a person's edit changes them, and with each new learner.

    @property
    def obstacle_priors(self) -> ObstaclePriors:
        """A network keeps no record of how it was taught, and has the defaults."""
        return getattr(self.predictor, "obstacle_priors", ObstaclePriors())

    def snapshot(self) -> "Snapshot":
        """Itself, so that it can stand for a learner that never changes."""
        return self

    def predict(
        self, scan: Scan, *, among: Classes | None = None, unknown: bool | None = None
    ) -> Prediction:
        """As `Learner.predict`."""
        warn_if_coarse(scan, self.settings.voxel_size)
        ids = self.table.learned if among is None else self.table.ids_of(among)
        if missing := set(ids) - set(self.table.learned):
            raise InputError(f"among: class {min(missing)} has not been learned")
        if unknown is None:
            unknown = self.settings.unknown
        valid = scan.valid
        if self.predictor is None or not ids or not valid.any():
            found = Prediction(np.empty(0, np.uint16), np.empty(0, np.float32))
            valid = np.zeros_like(valid)
        else:
            found = self.predictor(valid_part(scan), ids)
        if unknown and found._unknown is not None:
            found.labels[found._unknown] = UNLABELLED
        return Prediction(
            for_all_points(found.labels, valid, UNLABELLED),
            for_all_points(found.confidence, valid, 0),
            ScanProbabilities(self.table.by_id, valid, found._probabilities),
            None if found._unknown is None else for_all_points(found._unknown, valid, True),
        )
