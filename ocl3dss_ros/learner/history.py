"""The history of the clicks. It has the method learn each, and can take any back exactly."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

from ..core.classes import ClassInfo
from ..errors import InputError
from ..methods.method import Example, Method, State, state_bytes
from .clicks import Position

_MOST_COPIES, _MOST_BYTES = 16, 256 << 20  # Of a network's states, to undo its clicks.


class ClickRecord(NamedTuple):
    """A click's number, the name of its class, and where it was."""

    number: int
    name: str
    position: Position | None  # Release 0.1.0 did not keep it.

    def __str__(self) -> str:
        if self.position is None:
            return f"click {self.number} ({self.name})"
        # Adding 0.0 takes the sign from a zero.
        place = ", ".join(str(round(value, 2) + 0.0) for value in self.position)
        return f"click {self.number} ({self.name} at {place})"


def saved_records(state: State, table: Sequence[ClassInfo]) -> list[ClickRecord]:
    """The clicks in a learner's state. Those of release 0.1.0 are numbered in their order."""
    saved, count = state.get("click_records", {}), len(state["clicks"])
    numbers = saved.get("numbers", range(1, count + 1))
    positions = saved.get("positions", [None] * count)
    return [
        ClickRecord(number, table[class_id].name, position and tuple(position))
        for number, (class_id, _), position in zip(numbers, state["clicks"], positions, strict=True)
    ]


class ClickHistory:
    """The clicks of a method that has `teach`, `undo` and `forget` of its own, as Analytic has."""

    def __init__(self, method: Any) -> None:
        self.method = method
        self.records: list[ClickRecord] = []
        self.class_ids: list[int] = []  # One for each record.
        self.counts: Counter[int] = Counter()  # Of each class's clicks.
        self.made: set[int] = set()
        """The classes that a click made, for as long as they have any click."""
        self._last_number = 0

    @property
    def nbytes(self) -> int:
        return 0

    def teach(
        self, example: Example, name: str, position: Position, is_new: bool, made_class: bool
    ) -> ClickRecord:
        """Learn a click on the class `name`. `is_new` says that the method lacks that class."""
        class_id = example.classes[0]
        self._learn(example, {class_id: name} if is_new else {})
        if made_class:
            self.made.add(class_id)
        return self.record(class_id, name, position)

    def record(self, class_id: int, name: str, position: Position | None) -> ClickRecord:
        """Give the next number to a click that the method has just got."""
        self._last_number += 1
        self.records.append(ClickRecord(self._last_number, name, position))
        self.class_ids.append(class_id)
        self.counts[class_id] += 1
        return self.records[-1]

    def undo(self, number: int | None) -> tuple[ClickRecord, int, bool]:
        """Take back that click or the last. Returns it, its class, and if a click made that."""
        self._undo(index := self._index_of(number))
        class_id = self.class_ids.pop(index)
        was_made = class_id in self.made
        self.counts[class_id] -= 1
        if not self.counts[class_id]:
            self.made.discard(class_id)
        return self.records.pop(index), class_id, was_made

    def forget(self, class_id: int, has_scans: bool) -> None:
        self._forget(class_id, has_scans)
        kept = [index for index, own in enumerate(self.class_ids) if own != class_id]
        self.records = [self.records[index] for index in kept]
        self.class_ids = [self.class_ids[index] for index in kept]
        del self.counts[class_id]
        self.made.discard(class_id)

    def seal(self) -> None:
        """Labels are about to be learned."""

    def state(self) -> State:
        # Release 0.1.0 unpacks these pairs, and drops a made class with its marked, oldest click.
        marked = {self.class_ids.index(class_id) for class_id in self.made}
        return {
            "clicks": [[own, index in marked] for index, own in enumerate(self.class_ids)],
            "click_records": {
                "last_number": self._last_number,
                "numbers": [record.number for record in self.records],
                "positions": [record.position for record in self.records],
            },
            "method": self.method.state(),
        }

    def restore(self, state: State, table: Sequence[ClassInfo]) -> None:
        self.class_ids = [class_id for class_id, _ in state["clicks"]]
        self.made = {class_id for class_id, made_class in state["clicks"] if made_class}
        self.counts, self.records = Counter(self.class_ids), saved_records(state, table)
        self._last_number = state.get("click_records", {}).get("last_number", len(self.records))
        self.method.restore(state["method"])

    def _index_of(self, number: Any) -> int:
        if number is None:
            if not self.records:
                raise InputError("there is no click to undo")
            return len(self.records) - 1
        if not isinstance(number, Integral) or isinstance(number, bool):
            raise InputError(f"number: give a click's number, not {number!r}")
        index = bisect_left(self.records, int(number), key=lambda record: record.number)
        if index == len(self.records) or self.records[index].number != number:
            raise InputError(f"there is no click {number}: list the clicks to see their numbers")
        return index

    def _learn(self, example: Example, new: Mapping[int, str]) -> None:
        self.method.teach(example)

    def _undo(self, index: int) -> None:
        self.method.undo(index)

    def _forget(self, class_id: int, has_scans: bool) -> None:
        self.method.forget(class_id)


class _Step(NamedTuple):
    """A click, with the network's state before it."""

    before: State
    example: Example
    new: Mapping[int, str]


class NetworkClickHistory(ClickHistory):
    """A network's clicks. Each is an update, so only an earlier copy of the state is without it."""

    def __init__(self, method: Method, make: Callable[[], Method], strategy: str) -> None:
        super().__init__(method)
        self._make, self._strategy = make, strategy
        self._steps: list[_Step] = []  # Of the last records.

    @property
    def nbytes(self) -> int:
        return state_bytes([[step.before, step.example.state()] for step in self._steps])

    def seal(self) -> None:
        self._steps = []  # A return to any copy would lose the labels.

    def _learn(self, example: Example, new: Mapping[int, str]) -> None:
        before = deepcopy(self.method.state())
        try:
            if new:
                self.method.start_task(new)
            self.method.update([example])
        except Exception:
            self._return_to(before)
            raise
        self._steps = [*self._steps, _Step(before, example, new)][-_MOST_COPIES:]
        while len(self._steps) > 1 and self.nbytes > _MOST_BYTES:
            del self._steps[0]

    def _undo(self, index: int) -> None:
        place = index - len(self.records) + len(self._steps)
        if place < 0:
            raise self._refusal(f"undo click {self.records[index].number}")
        gone, *later = self._steps[place:]
        # The class's later clicks move up: each takes the key of the one before, and the next
        # starts the class if this one did. So no key comes twice.
        previous = gone
        for n, step in enumerate(later):
            if step.example.classes == gone.example.classes:
                example = replace(step.example, key=previous.example.key)
                later[n], previous = step._replace(example=example, new=previous.new), step
        self._relearn(place, later)

    def _forget(self, class_id: int, has_scans: bool) -> None:
        own = [n for n, step in enumerate(self._steps) if class_id in step.example.classes]
        if has_scans or len(own) < self.counts[class_id]:
            raise self._refusal("forget this class")
        later = self._steps[own[0] :]
        self._relearn(own[0], [step for step in later if class_id not in step.example.classes])

    def _relearn(self, place: int, later: Sequence[_Step]) -> None:
        """Go back to before the step at `place`, and learn the clicks of `later` from there."""
        method, steps = self.method, self._steps
        try:
            self._return_to(steps[place].before)
            self._steps = steps[:place]
            for step in later:
                self._learn(step.example, step.new)
        except BaseException:
            self.method, self._steps = method, steps
            raise

    def _return_to(self, state: State) -> None:
        self.method = self._make()
        self.method.restore(state)

    def _refusal(self, action: str) -> InputError:
        return InputError(
            f"strategy: {self._strategy} cannot {action} exactly, because a network only "
            f"takes back its last clicks (up to {_MOST_COPIES}) since any labels or restart: "
            "click the right class there, or use analytic"
        )


def history_for(make: Callable[[], Method], strategy: str) -> ClickHistory:
    """The history of a new method from `make`, of the kind that suits that method."""
    if hasattr(method := make(), "teach"):
        return ClickHistory(method)
    return NetworkClickHistory(method, make, strategy)
