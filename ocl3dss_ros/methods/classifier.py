"""A plug-in's way of learning without gradients, and the Method that runs one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from ..core.probabilities import VoxelProbabilities
from ..core.scan import Array, Prediction, Scan
from ..errors import InputError
from ..features.extractor import UNIT, channels_of
from ..settings import Settings
from .method import Example, Predictor, State, state_bytes
from .specification import SampledSpecification


class Classifier(ABC):
    """A way of learning that has no network of ours, and needs no torch."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def start_task(self, classes: Mapping[int, str]) -> None:  # noqa: B027 (It is optional.)
        """Called with a task's class ids and names, before any example has a new one."""

    @abstractmethod
    def update(self, examples: Sequence[Example]) -> None: ...

    @abstractmethod
    def scores(self, scan: Scan, classes: Sequence[int]) -> Array:
        """Logits: a row a point, and a column for the background and then for each class."""

    @abstractmethod
    def state(self) -> State:
        """What to save. Its arrays count as the learner's memory."""

    @abstractmethod
    def restore(self, state: State) -> None: ...

    def descriptors(self, scan: Scan) -> tuple[Array, Array]:
        """The descriptors of `analytic`, from about -1 to 1: a row a voxel, and each point's row.

        Raised voxels and those of the ground have columns of their own.
        """
        extractor = SampledSpecification().make_extractor(self.settings.voxel_size)
        voxels = extractor(scan, channels_of(scan))
        raised_width, ground_width = (extractor.rows(is_ground).size for is_ground in (False, True))
        rows = np.zeros((len(voxels.on_ground), raised_width + ground_width), np.float32)
        for is_ground in np.unique(voxels.on_ground).tolist():
            layer = voxels.layer(is_ground)
            columns = slice(raised_width, None) if is_ground else slice(raised_width)
            rows[layer.members, columns] = layer.values.T / UNIT
        return rows, voxels.of_point.astype(np.intp)


@dataclass(frozen=True)
class ClassifierMethod:
    """The Method of a Classifier. With a copy of one, it is also the Predictor."""

    classifier: Classifier

    def start_task(self, classes: Mapping[int, str]) -> None:
        self.classifier.start_task(classes)

    def update(self, batch: Sequence[Example]) -> None:
        self.classifier.update(batch)

    def snapshot(self) -> Predictor:
        return deepcopy(self)

    def state(self) -> State:
        return self.classifier.state()

    def restore(self, state: State) -> None:
        self.classifier.restore(state)

    def memory_bytes(self) -> int:
        return state_bytes(self.state())

    def __call__(self, scan: Scan, among: Sequence[int]) -> Prediction:
        scores = np.asarray(self.classifier.scores(scan, among), np.float32)
        name = f"{type(self.classifier).__name__}.scores"
        shape = (len(scan), 1 + len(among))
        if scores.shape != shape:
            raise InputError(
                f"strategy: {name} has shape {scores.shape}, not {shape}: give a row for each "
                "point, and a column for the background and for each class"
            )
        highest = scores.max(axis=1)
        if not np.isfinite(highest).all():
            raise InputError(f"strategy: {name} has NaN, or a row whose highest is not finite")
        odds = np.exp(scores.T - highest)
        odds /= odds.sum(axis=0)
        best = scores[:, 1:].argmax(axis=1)
        points = np.arange(len(scan))
        return Prediction(
            np.array(among, np.uint16)[best],
            odds[best + 1, points],
            VoxelProbabilities(odds[1:], among, points),
            scores[:, 0] == highest,
        )
