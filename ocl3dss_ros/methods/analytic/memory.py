"""All that the learner remembers: for each class, samples from each way of teaching it."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ..method import State
from .samples import Lesson, Samples
from .sampling import FROM_SCANS
from .taught import Taught

MOST_CLICKS = FROM_SCANS[0]
"""Of a class. With more, some would have no sample among those that are solved."""
_OLDER_STARTS = 2
"""Of a start's own starts, so that a chain of them stays bounded."""


class KeptClick(NamedTuple):
    """A click's class and samples."""

    class_id: int
    lesson: Lesson

    @property
    def identity(self) -> tuple[int, float]:
        return self.class_id, float(self.lesson.own.ranks[0])


class Memory:
    """Classes never mix here, so each can be dropped or joined with another's exactly."""

    def __init__(self) -> None:
        self._scans: dict[int, Lesson] = {}
        self._camera: dict[int, Lesson] = {}
        self._start: dict[int, Taught] = {}
        self._clicks: list[KeptClick] = []
        self._taught: dict[int, Taught] = {}  # Of the classes that have not changed since.

    @property
    def nbytes(self) -> int:
        lessons = [*self._scans.values(), *(click.lesson for click in self._clicks)]
        lessons += [*self._camera.values(), *(p for t in self._start.values() for p in t.lessons)]
        lessons += [taught.clicks for taught in self._taught.values() if taught.clicks]
        return sum(lesson.nbytes for lesson in lessons)

    @property
    def seen_by_camera(self) -> list[int]:
        return sorted(self._camera)

    def add_scan(self, class_id: int, lesson: Lesson, *, by_camera: bool = False) -> None:
        kept = self._camera if by_camera else self._scans
        kept[class_id] = Lesson.lowest([kept.get(class_id, lesson), lesson], FROM_SCANS)
        self._taught.pop(class_id, None)

    def add_click(self, class_id: int, lesson: Lesson, index: int | None = None) -> None:
        if sum(click.class_id == class_id for click in self._clicks) >= MOST_CLICKS:
            raise InputError(
                f"class id {class_id} has the most that a class takes, {MOST_CLICKS:,} clicks: "
                "delete some, or teach it by labels"
            )
        self._clicks.insert(
            len(self._clicks) if index is None else index, KeptClick(class_id, lesson)
        )
        self._taught.pop(class_id, None)

    def click(self, index: int) -> Lesson:
        return self._clicks[index].lesson

    def drop_click(self, index: int) -> None:
        self._taught.pop(self._clicks.pop(index).class_id, None)

    def drop_class(self, class_id: int) -> None:
        self._clicks = [click for click in self._clicks if click.class_id != class_id]
        for kept in (self._scans, self._camera, self._start, self._taught):
            kept.pop(class_id, None)

    def drop_camera(self) -> None:
        self._taught = {n: taught for n, taught in self._taught.items() if n not in self._camera}
        self._camera = {}

    def as_start(self, ids: Mapping[int, int]) -> "Memory":
        """A new memory that starts from this one, whose classes get `ids`."""
        memory, has_own = Memory(), self._scans or self._camera or self._clicks
        known = self.taught() if has_own else self._start
        memory._start = {
            ids[class_id]: taught.folded(_OLDER_STARTS) for class_id, taught in known.items()
        }
        return memory

    def merge(self, other: "Memory", ids: Mapping[int, int]) -> list[int]:
        """Add what only `other` has, whose classes get `ids`. Returns which of its clicks came."""
        for class_id, lesson in other._scans.items():
            self.add_scan(ids[class_id], lesson)
        for class_id, lesson in other._camera.items():
            self.add_scan(ids[class_id], lesson, by_camera=True)
        for class_id, start in other._start.items():
            self._start[ids[class_id]] = start.joined(self._start.get(ids[class_id]))
            self._taught.pop(ids[class_id], None)
        shared, added = Counter(click.identity for click in self._clicks), []
        for index, (class_id, lesson) in enumerate(other._clicks):
            click = KeptClick(ids[class_id], lesson)
            shared[click.identity] -= 1
            if shared[click.identity] < 0:
                self.add_click(*click)
                added.append(index)
        return added

    def taught(self) -> dict[int, Taught]:
        """By rising id. A class that has not changed has the same object as the last time."""
        clicks: dict[int, list[Lesson]] = {}
        for class_id, lesson in self._clicks:
            clicks.setdefault(class_id, []).append(lesson)
        for class_id in {*self._scans, *self._camera, *self._start, *clicks} - {*self._taught}:
            own = clicks.get(class_id, [])
            joined = Lesson.lowest(own, FROM_SCANS) if own else None
            scans, camera = self._scans.get(class_id), self._camera.get(class_id)
            start = self._start.get(class_id)
            self._taught[class_id] = Taught(scans, joined, len(own), camera, start)
        return dict(sorted(self._taught.items()))

    def state(self) -> State:
        kept: dict[str, Mapping[int, Lesson | Taught]]
        kept = {"scans": self._scans, "camera": self._camera, "start": self._start}
        state: State = {
            name: [[n, own[n].state()] for n in sorted(own)] for name, own in kept.items()
        }
        # As a few long arrays, because thousands of short ones are slow to write.
        lessons = [click.lesson for click in self._clicks]
        state["clicks"] = [[n, own.size, rest.size] for n, (own, rest) in self._clicks]
        if lessons:
            state["of_clicks"] = Lesson(*map(Samples.joined, zip(*lessons, strict=True))).state()
        return state

    def restore(self, state: State) -> None:
        self._scans = {class_id: Lesson.restored(saved) for class_id, saved in state["scans"]}
        self._camera = {n: Lesson.restored(saved) for n, saved in state["camera"]}
        self._start = {n: Taught.restored(saved) for n, saved in state["start"]}
        starts = np.zeros(2, int)
        for class_id, *counts in state["clicks"]:
            parts = map(Samples.part, Lesson.restored(state["of_clicks"]), starts, starts + counts)
            self._clicks.append(KeptClick(class_id, Lesson(*parts)))
            starts += counts
