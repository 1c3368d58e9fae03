"""The history of the clicks. It has the method learn each, and can take any back exactly."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from ..core.classes import MAX_CLASSES, ClassInfo
from ..core.scan import UNLABELLED, Array, Labels, Scan
from ..errors import InputError
from ..methods.method import Example, Method, State, relabelled, state_bytes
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


class ClickedClass(NamedTuple):
    """The class that a click teaches."""

    id: int
    name: str
    is_new: bool  # To the method.
    is_made: bool  # By this click.


class ClickCopy(NamedTuple):
    """All that it takes to learn a click again, as any class."""

    record: ClickRecord
    note: State | None
    content: Any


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
        self.notes: dict[int, State] = {}
        """By number: what the maker of a click keeps with it. It is saved, and teaches nothing."""
        self._last_number = 0

    @property
    def nbytes(self) -> int:
        return 0

    def teach(self, scan: Scan, points: Array, at: Position, clicked: ClickedClass) -> ClickRecord:
        """Learn a click that labels these points. The scan has only valid ones."""
        labels = np.full(len(scan), UNLABELLED, np.uint16)
        labels[points] = clicked.id
        self._learn(*self._lesson(scan, labels, clicked))
        return self.record(clicked, at)

    def copy_of(self, number: int | None) -> ClickCopy:
        """That click, or the last."""
        record = self.records[index := self._index_of(number)]
        return ClickCopy(record, self.notes.get(record.number), self._content(index))

    def redo(self, click: ClickCopy, clicked: ClickedClass) -> ClickRecord:
        """Learn a click that was taken back, with its old number and in its old place."""
        number = click.record.number
        self._redo(self._index_for(number), click.content, clicked)
        if click.note:
            self.notes[number] = click.note
        return self.record(clicked, click.record.position, number)

    def record(self, clicked: ClickedClass, at: Position | None, number: int = 0) -> ClickRecord:
        """List a click that the method has just got. A new one gets the next number."""
        self._last_number += not number
        record = ClickRecord(number or self._last_number, clicked.name, at)
        self.records.insert(index := self._index_for(record.number), record)
        self.class_ids.insert(index, clicked.id)
        self.counts[clicked.id] += 1
        if clicked.is_made:
            self.made.add(clicked.id)
        return record

    def rename(self, class_id: int, name: str) -> None:
        pairs = zip(self.records, self.class_ids, strict=True)
        self.records = [r._replace(name=name) if own == class_id else r for r, own in pairs]

    def undo(self, number: int | None) -> tuple[ClickRecord, int, bool]:
        """Take back that click or the last. Returns it, its class, and if a click made that."""
        self._undo(index := self._index_of(number))
        class_id = self.class_ids.pop(index)
        was_made = class_id in self.made
        self.counts[class_id] -= 1
        if not self.counts[class_id]:
            self.made.discard(class_id)
        self.notes.pop(self.records[index].number, None)
        return self.records.pop(index), class_id, was_made

    def forget(self, class_id: int, has_scans: bool) -> None:
        self._forget(class_id, has_scans)
        kept = [index for index, own in enumerate(self.class_ids) if own != class_id]
        self.records = [self.records[index] for index in kept]
        self.class_ids = [self.class_ids[index] for index in kept]
        self.notes = {r.number: note for r in self.records if (note := self.notes.get(r.number))}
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
                "notes": [[number, note] for number, note in self.notes.items()],
            },
            "method": self.method.state(),
        }

    def restore(self, state: State, table: Sequence[ClassInfo]) -> None:
        self.class_ids = [class_id for class_id, _ in state["clicks"]]
        self.made = {class_id for class_id, made_class in state["clicks"] if made_class}
        self.counts, self.records = Counter(self.class_ids), saved_records(state, table)
        saved = state.get("click_records", {})
        self._last_number = saved.get("last_number", len(self.records))
        self.notes = dict(saved.get("notes", ()))
        self.method.restore(state["method"])

    def _index_of(self, number: Any) -> int:
        if number is None:
            if not self.records:
                raise InputError("there is no click to undo")
            return len(self.records) - 1
        if not isinstance(number, Integral) or isinstance(number, bool):
            raise InputError(f"number: give a click's number, not {number!r}")
        index = self._index_for(int(number))
        if index == len(self.records) or self.records[index].number != number:
            raise InputError(f"there is no click {number}: list the clicks to see their numbers")
        return index

    def _index_for(self, number: int) -> int:
        return bisect_left(self.records, number, key=lambda record: record.number)

    def _lesson(
        self, scan: Scan, labels: Labels, clicked: ClickedClass
    ) -> tuple[Example, Mapping[int, str]]:
        """A click's example, and its class if the method lacks that."""
        key = (MAX_CLASSES + clicked.id, self.counts[clicked.id])
        new = {clicked.id: clicked.name} if clicked.is_new else {}
        return Example(scan, labels, (clicked.id,), key), new

    def _learn(self, example: Example, new: Mapping[int, str]) -> None:
        self.method.teach(example)

    def _content(self, index: int) -> Any:
        return self.method.click(index)

    def _redo(self, index: int, content: Any, clicked: ClickedClass) -> None:
        self.method.redo(index, content, clicked.id)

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

    def _content(self, index: int) -> Example:
        return self._steps[self._place_of(index)].example

    def _redo(self, index: int, content: Example, clicked: ClickedClass) -> None:
        example, new = self._lesson(content.scan, relabelled(content.labels, clicked.id), clicked)
        if index == len(self.records):
            self._learn(example, new)
        else:
            later = self._steps[(place := self._place_of(index)) :]
            self._relearn(place, [example, *(step.example for step in later)], new)

    def _place_of(self, index: int) -> int:
        if (place := index - len(self.records) + len(self._steps)) < 0:
            raise self._refusal(f"undo click {self.records[index].number}")
        return place

    def _undo(self, index: int) -> None:
        place = self._place_of(index)
        self._relearn(place, [step.example for step in self._steps[place + 1 :]])

    def _forget(self, class_id: int, has_scans: bool) -> None:
        own = [n for n, step in enumerate(self._steps) if class_id in step.example.classes]
        if has_scans or len(own) < self.counts[class_id]:
            raise self._refusal("forget this class")
        later = [step.example for step in self._steps[own[0] :]]
        self._relearn(own[0], [example for example in later if class_id not in example.classes])

    def _relearn(self, place: int, clicks: Sequence[Example], new: Mapping[int, str] = {}) -> None:
        """Go back to before the step at `place`, and learn these as if they had come next."""
        method, steps = self.method, self._steps
        counts = Counter(self.class_ids[: len(self.records) - len(steps) + place])
        unstarted = {n: name for step in steps[place:] for n, name in step.new.items()} | {**new}
        try:
            self._return_to(steps[place].before)
            self._steps = steps[:place]
            for example in clicks:
                (own,) = example.classes
                starts = {own: unstarted.pop(own)} if own in unstarted else {}
                self._learn(replace(example, key=(MAX_CLASSES + own, counts[own])), starts)
                counts[own] += 1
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
