"""What the protocol needs from a data set."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..core.classes import ClassInfo
from ..core.scan import Array, Labels, Scan


@dataclass(frozen=True)
class Scene:
    """Where to find one scan. It holds no points, so a list of all scenes stays small."""

    domain: str  # The sequence, area or building that it belongs to.
    name: str


class Dataset(ABC):
    """Labelled scenes in two splits. A plug-in's data set derives from it."""

    classes: Sequence[ClassInfo]  # In the standard order.
    synthetic: bool = False
    train: Sequence[Scene]
    val: Sequence[Scene]

    @abstractmethod
    def read(self, scene: Scene) -> tuple[Scan, Labels]:
        """The scan and its class ids.

        A point that is known to be outside the classes is UNLABELLED. One that nobody annotated
        is UNANNOTATED.
        """

    def point_counts(self, scenes: Sequence[Scene]) -> Array:
        """Points of each class in each scene. Raises InputError for any that cannot be read."""
        counts = [self._count(np.asarray(self.read(scene)[1])) for scene in scenes]
        return np.array(counts, np.int64).reshape(len(scenes), len(self.classes))

    def _count(self, labels: Labels) -> Array:
        size = len(self.classes)
        return np.bincount(labels[labels < size], minlength=size).astype(np.int64)
