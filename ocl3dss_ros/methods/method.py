"""What the learner needs from a way of learning, with or without gradients."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from ..core.scan import OTHER, Labels, Prediction, Scan

State: TypeAlias = dict[str, Any]  # Nested dicts and lists of JSON values and NumPy arrays.
LABELS = "labels"  # This and CAMERA are the sources of scans that have no name of their own.
CAMERA = "camera"
DRIVE = "drive"  # The source of the ground that the robot drove over.
MAX_FREE_HEIGHT = 1.0  # In metres. Whatever is mistaken for a free class is marked above this.


def state_bytes(state: Any) -> int:
    """The size of a state's arrays."""
    if isinstance(state, dict | list):
        return sum(map(state_bytes, state.values() if isinstance(state, dict) else state))
    return getattr(state, "nbytes", 0)


@dataclass(frozen=True, eq=False)
class Example:
    """A labelled scan. It has at least one point, and only valid ones."""

    scan: Scan
    labels: Labels
    classes: tuple[int, ...]  # Those that OTHER rules out: of the task that gave the labels.
    key: tuple[int, int]  # The task's first class and the scan's position in it, to key draws.

    def state(self) -> State:
        points = {"xyz": self.scan.xyz, "intensity": self.scan.intensity, "rgb": self.scan.rgb}
        return {**points, "labels": self.labels, "classes": [*self.classes], "key": [*self.key]}

    @classmethod
    def restored(cls, state: State) -> "Example":
        scan = Scan(state["xyz"], state["intensity"], state["rgb"])
        return cls(scan, state["labels"], tuple(state["classes"]), tuple(state["key"]))


def relabelled(labels: Labels, class_id: int) -> Labels:
    """A click's labels, for another class."""
    return np.where(labels < OTHER, np.uint16(class_id), labels)


class ObstaclePriors(NamedTuple):
    """What the rule for obstacles needs to know of a model."""

    free_heights: Mapping[int, float] = {}  # How high each class grows, if it is not flat.
    untaught_probability: float = 0.5  # The sum of all classes' on ground that was never taught.


class Predictor(Protocol):
    """A frozen model, which any thread may call. One may also have `obstacle_priors`."""

    def __call__(self, scan: Scan, among: Sequence[int]) -> Prediction:
        """Give each point one of `among`, and mark in the last field those that are like none.

        The scan has at least one point, and only valid ones. It is the caller's own, so leave it
        as it is. The result's third field turns ids into probabilities, as VoxelProbabilities
        does. Without it, they are all 0.
        """


def without_evidence(scan: Scan, among: Sequence[int]) -> Prediction:
    """The prediction among classes that have had no label yet."""
    labels = np.full(len(scan), among[0], np.uint16)
    return Prediction(labels, np.zeros(len(scan), np.float32), None, np.ones(len(scan), bool))


class Method(Protocol):
    """A way of learning.

    One may also keep a list of clicks, oldest first. Then `teach(example)` appends one,
    `undo(index)` takes back the one at that place, and `forget(class_id)` all of a class.
    `click(index)` gives what is kept of one, which `redo(index, click, class_id)` gives any class.
    One with `expect(clouds)` is told a declared task's length, and 0 where that is not known.
    """

    def start_task(self, classes: Mapping[int, str]) -> None:
        """Called with a task's class ids and names, before any example has a new one."""

    def update(self, batch: Sequence[Example]) -> None: ...

    def snapshot(self) -> Predictor: ...

    def state(self) -> State: ...

    def restore(self, state: State) -> None:
        """Called on a new object with the same settings."""

    def memory_bytes(self) -> int:
        """All that is kept between updates, except the weights that predict."""
