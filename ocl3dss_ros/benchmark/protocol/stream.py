"""What a player tells the learner and the evaluator, in one process or through ROS."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, NamedTuple, Protocol

from pydantic import BaseModel

from ...core.classes import ClassInfo
from ...core.scan import Labels, Scan

BEFORE_TRAINING = -1


class Task(BaseModel):
    """A stretch of the stream, and the classes that it labels."""

    name: str
    classes: tuple[int, ...]


class Plan(BaseModel):
    """The outline of a run. It holds no labels."""

    table: tuple[ClassInfo, ...]
    order: tuple[int, ...]  # All its classes, also those that a shortened run does not reach.
    tasks: tuple[Task, ...]
    domains: bool  # Each task has validation scenes of its own.
    synthetic: bool
    training_clouds: int
    validation_clouds: int
    scenes: dict[str, int] = {}  # How many the train and val splits have.
    statistics: dict[str, dict[str, int]] = {}  # Each class's training points and scenes.
    recorded: dict[str, Any] = {}  # In a replay, the settings that the recording fixed.


class Step(BaseModel):
    """What happens next in the stream."""

    kind: Literal["start", "train", "finish", "validate", "score", "score_within"]
    """The last two end a round of `validate` steps: after a task, and within one."""
    task: int
    classes: tuple[int, ...] = ()
    """The task's classes; for `train`, those labelled; for `validate`, those to choose from."""
    domain: int = 0
    clouds: int | None = None  # For `start`, how many the task trains on. Older bags lack it.


class Event(NamedTuple):
    """A step, with its scan and labels if it has any."""

    step: Step
    scan: Scan | None = None
    labels: Labels | None = None  # For `validate` the truth, which only the evaluator may see.


class Stream(Protocol):
    """The events of a run, from a data set or from a recording."""

    plan: Plan
    fingerprint: str  # Changes with the scenes' point counts, but not with the data's path.

    def events(self, first_task: int = 0) -> Iterator[Event]: ...


def read_ahead(events: Iterator[Event]) -> Iterator[Event]:
    """The same events, each read while the caller works on the one before."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, events, None)
        while (event := coming.result()) is not None:
            coming = reader.submit(next, events, None)
            yield event
