"""The history of the clicks. It has the method learn each, and can take any back exactly."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from ..core.classes import MAX_CLASSES
from ..core.scan import UNLABELLED, Array, Labels, Position, Scan
from ..errors import InputError
from ..methods.method import Example, Method, State, relabelled, state_bytes
from ..methods.specification import AnySpecification, WithSamples
from .class_entry import ClassEntry, FormerClass
from .class_table import ClassTable
from .correction import Correction

_CLICK_RADIUS = 2.5  # In voxels.
_GROUND_STEP = 0.4  # In voxels: how far ground may lie above or below a click on it. Under a kerb.
_MIN_REACH = 0.25  # In metres. RViz gives a place on a point's drawn square, not the point.
_MAX_NETWORK_COPIES = 16
_MAX_NETWORK_BYTES = 256 << 20


class ClickRecord(NamedTuple):
    """A click's number, the name of its class, and where it was."""

    number: int
    name: str
    position: Position | None  # The oldest files did not keep it.

    def __str__(self) -> str:
        if self.position is None:
            return f"click {self.number} ({self.name})"
        # Adding 0.0 takes the sign from a zero.
        place = ", ".join(str(round(value, 2) + 0.0) for value in self.position)
        return f"click {self.number} ({self.name} at {place})"


class StoredClick(NamedTuple):
    """A click as the model keeps it. The class table has its class's name."""

    uid: str  # Its identity in every model. The number is each model's own.
    number: int
    class_id: int
    position: Position | None
    note: State | None = None  # What its maker keeps with it. That teaches nothing.
    correction: Correction | None = None  # A pipeline's clicks have one. Nor does that teach.

    @classmethod
    def restored(cls, state: State) -> "StoredClick":
        click = cls(**state)
        correction = state.get("correction")
        return click._replace(
            position=click.position and (*click.position,),
            correction=correction and Correction(**correction),
        )

    def state(self) -> State:
        return self._asdict() | {"correction": self.correction and self.correction.state()}

    def record(self, table: ClassTable) -> ClickRecord:
        return ClickRecord(self.number, table.of_id[self.class_id].name, self.position)


class ClickCopy(NamedTuple):
    """All that it takes to learn a click again, also after its class has gone with it."""

    click: StoredClick
    content: Any
    former: FormerClass


def saved_clicks(state: State) -> list[StoredClick]:
    """The clicks in a learner's state."""
    return [*map(StoredClick.restored, state["clicks"])]


def clicked_points(
    scan: Scan, position: Position, voxel_size: float, specification: AnySpecification
) -> Array:
    """The points that a click labels, in a scan that has only valid ones.

    A model with samples gets the nearest point, and spreads it. Any other model gets a ball of
    points, on the nearest one's side of the line between ground and objects.
    """
    if not len(scan):
        raise InputError("the cloud has no valid point to click on")
    radius = _CLICK_RADIUS * voxel_size
    reach = max(radius, _MIN_REACH)
    distances = _distances(scan.xyz, np.array(position))
    nearest = int(distances.argmin())
    if distances[nearest] > reach:
        raise InputError(
            f"the click is {distances[nearest]:.3g} m from the nearest point: "
            f"click within {reach:g} m of one"
        )
    if isinstance(specification, WithSamples):
        return np.array([nearest])
    points = np.flatnonzero(_distances(scan.xyz, scan.xyz[nearest]) <= radius)
    voxels = specification.make_extractor(voxel_size)(scan)
    on_ground = voxels.on_ground[voxels.of_point[points]]
    rise = (scan.xyz[points, 2] - scan.xyz[nearest, 2]) / voxel_size
    if voxels.on_ground[voxels.of_point[nearest]]:
        return points[on_ground & (np.abs(rise) <= _GROUND_STEP)]
    # The voxels at an object's foot hold some ground too.
    lowest = min(np.median(rise[on_ground]) + _GROUND_STEP, 0) if on_ground.any() else -np.inf
    return points[~on_ground & (rise >= lowest)]


def _distances(xyz: Array, position: Array) -> Array:
    offsets: Array = xyz - position.astype(np.float64)
    return np.sqrt(np.einsum("ij,ij->i", offsets, offsets))


class ClickHistory:
    """The clicks of a method that has `teach`, `undo` and `forget` of its own, as Analytic has."""

    def __init__(self, method: Any) -> None:
        self.method = method
        self.clicks: list[StoredClick] = []  # By rising number.
        self.last_number = 0

    @property
    def nbytes(self) -> int:
        return 0

    def count(self, class_id: int) -> int:
        return sum(click.class_id == class_id for click in self.clicks)

    def index_of(self, number: Any) -> int:
        """The place of the click that has this number, or with None of the last."""
        if number is None:
            if not self.clicks:
                raise InputError("there is no click to undo")
            return len(self.clicks) - 1
        if not isinstance(number, Integral) or isinstance(number, bool):
            raise InputError(f"number: give a click's number, not {number!r}")
        index = self._place_for(int(number))
        if index == len(self.clicks) or self.clicks[index].number != number:
            raise InputError(f"there is no click {number}: list the clicks to see their numbers")
        return index

    def teach(
        self, click: StoredClick, entry: ClassEntry, views: Sequence[tuple[Scan, Array]]
    ) -> None:
        """Learn a new click, which labels these valid points in each of these scans."""
        self._learn(self.examples(views, click.class_id), _unstarted(click, entry))
        self.add(click)

    def examples(self, views: Sequence[tuple[Scan, Array]], class_id: int) -> list[Example]:
        examples = []
        for scan, points in views:
            labels = np.full(len(scan), UNLABELLED, np.uint16)
            labels[points] = class_id
            valid = np.flatnonzero(scan.valid)
            examples.append(self._example(scan[valid], labels[valid], class_id))
        return examples

    def add(self, click: StoredClick) -> None:
        """List a click that the method has."""
        self.clicks.insert(self._place_for(click.number), click)
        self.last_number = max(self.last_number, click.number)

    def content(self, index: int) -> Any:
        """What `redo` needs to learn that click again, as any class."""
        return self.method.click(index)

    def redo(self, click: StoredClick, entry: ClassEntry, content: Any) -> None:
        """Learn a click that was taken back, in its old place."""
        self.method.redo(self._place_for(click.number), content, click.class_id)
        self.add(click)

    def undo(self, index: int) -> None:
        self.method.undo(index)
        del self.clicks[index]

    def forget(self, class_id: int, has_scans: bool) -> None:
        self.method.forget(class_id)
        self.clicks = [click for click in self.clicks if click.class_id != class_id]

    def seal(self) -> None:
        """Called before labels are learned."""

    def state(self) -> State:
        clicks = [click.state() for click in self.clicks]
        return {"clicks": clicks, "last_click": self.last_number, "method": self.method.state()}

    def restore(self, state: State) -> None:
        self.clicks = saved_clicks(state)
        self.last_number = state["last_click"]
        self.method.restore(state["method"])

    def _place_for(self, number: int) -> int:
        return bisect_left(self.clicks, number, key=lambda click: click.number)

    def _example(self, scan: Scan, labels: Labels, class_id: int) -> Example:
        return Example(scan, labels, (class_id,), (MAX_CLASSES + class_id, self.count(class_id)))

    def _learn(self, examples: Sequence[Example], new_classes: Mapping[int, str]) -> None:
        self.method.teach(*examples)


class _Step(NamedTuple):
    """A network's click, with the network's state before it."""

    before: State
    example: Example
    new_classes: Mapping[int, str]


class NetworkClickHistory(ClickHistory):
    """A network's clicks. Each is an update, so only an earlier copy of the state is without it."""

    def __init__(self, method: Method, make: Callable[[], Method], strategy: str) -> None:
        super().__init__(method)
        self._make = make
        self._strategy = strategy
        self._steps: list[_Step] = []  # Of the last clicks.

    @property
    def nbytes(self) -> int:
        return state_bytes([[step.before, step.example.state()] for step in self._steps])

    def content(self, index: int) -> Example:
        return self._steps[self._step_of(index)].example

    def redo(self, click: StoredClick, entry: ClassEntry, content: Example) -> None:
        labels = relabelled(content.labels, click.class_id)
        example = self._example(content.scan, labels, click.class_id)
        index = self._place_for(click.number)
        if index == len(self.clicks):
            self._learn([example], _unstarted(click, entry))
        else:
            first = self._step_of(index)
            later = [step.example for step in self._steps[first:]]
            self._relearn(first, [example, *later], _unstarted(click, entry))
        self.add(click)

    def undo(self, index: int) -> None:
        first = self._step_of(index)
        self._relearn(first, [step.example for step in self._steps[first + 1 :]], {})
        del self.clicks[index]

    def forget(self, class_id: int, has_scans: bool) -> None:
        own = [n for n, step in enumerate(self._steps) if class_id in step.example.classes]
        if has_scans or len(own) < self.count(class_id):
            raise self._refusal("forget this class")
        later = [step.example for step in self._steps[own[0] :]]
        self._relearn(own[0], [example for example in later if class_id not in example.classes], {})
        self.clicks = [click for click in self.clicks if click.class_id != class_id]

    def seal(self) -> None:
        self._steps = []  # A return to any copy would lose the labels.

    def _learn(self, examples: Sequence[Example], new_classes: Mapping[int, str]) -> None:
        (example,) = examples
        before = deepcopy(self.method.state())
        try:
            if new_classes:
                self.method.start_task(new_classes)
            self.method.update([example])
        except Exception:
            self._return_to(before)
            raise
        self._steps = [*self._steps, _Step(before, example, new_classes)][-_MAX_NETWORK_COPIES:]
        while len(self._steps) > 1 and self.nbytes > _MAX_NETWORK_BYTES:
            del self._steps[0]

    def _step_of(self, index: int) -> int:
        step = index - len(self.clicks) + len(self._steps)
        if step < 0:
            raise self._refusal(f"undo click {self.clicks[index].number}")
        return step

    def _relearn(self, first: int, clicks: Sequence[Example], new: Mapping[int, str]) -> None:
        """Go back to before the step `first`, and learn these as if they had come next."""
        method = self.method
        steps = self._steps
        earlier = self.clicks[: len(self.clicks) - len(steps) + first]
        counts = Counter(click.class_id for click in earlier)
        unstarted = {n: name for step in steps[first:] for n, name in step.new_classes.items()}
        unstarted.update(new)
        try:
            self._return_to(steps[first].before)
            self._steps = steps[:first]
            for example in clicks:
                (own,) = example.classes
                starts = {own: unstarted.pop(own)} if own in unstarted else {}
                self._learn([replace(example, key=(MAX_CLASSES + own, counts[own]))], starts)
                counts[own] += 1
        except BaseException:
            self.method = method
            self._steps = steps
            raise

    def _return_to(self, state: State) -> None:
        self.method = self._make()
        self.method.restore(state)

    def _refusal(self, action: str) -> InputError:
        return InputError(
            f"strategy: {self._strategy} cannot {action} exactly, because a network only "
            f"takes back its last clicks (up to {_MAX_NETWORK_COPIES}) since any labels or "
            "restart: click the right class there, or use analytic"
        )


def _unstarted(click: StoredClick, entry: ClassEntry) -> dict[int, str]:
    """The click's class, if the method lacks it."""
    return {} if entry.is_started else {click.class_id: entry.name}
