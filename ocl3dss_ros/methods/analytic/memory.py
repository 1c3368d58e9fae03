"""All that the learner remembers: for each class, samples from each way of teaching it."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ..method import State
from .samples import MAX_SAMPLES, ClassSamples, Samples, Taught, union

MAX_CLICKS = MAX_SAMPLES[0]  # Of a class. With more, some would have no sample in a solve.
_MAX_OLDER_STARTS = 2  # Of a start's own starts, so that a chain of them stays bounded.


class KeptClick(NamedTuple):
    """A click's class and samples."""

    class_id: int
    samples: ClassSamples

    @property
    def identity(self) -> tuple[int, float]:
        return self.class_id, float(self.samples.positives.ranks[0])


class Memory:
    """The samples by class. Classes never mix here, so each can be dropped or merged exactly."""

    def __init__(self) -> None:
        self._scans: dict[int, ClassSamples] = {}
        self._camera: dict[int, ClassSamples] = {}
        self._start: dict[int, Taught] = {}
        self._clicks: list[KeptClick] = []
        self._taught: dict[int, Taught] = {}  # Of the classes that have not changed since.

    @property
    def nbytes(self) -> int:
        kept = [*self._scans.values(), *self._camera.values()]
        kept += [click.samples for click in self._clicks]
        kept += [source for start in self._start.values() for source in start.sources]
        kept += [taught.clicks for taught in self._taught.values() if taught.clicks]
        return sum(samples.nbytes for samples in kept)

    @property
    def seen_by_camera(self) -> list[int]:
        return sorted(self._camera)

    def add_scan(self, class_id: int, samples: ClassSamples, *, by_camera: bool = False) -> None:
        kept = self._camera if by_camera else self._scans
        kept[class_id] = ClassSamples.lowest([kept.get(class_id, samples), samples])
        self._taught.pop(class_id, None)

    def add_click(self, class_id: int, samples: ClassSamples, index: int | None = None) -> None:
        if sum(click.class_id == class_id for click in self._clicks) >= MAX_CLICKS:
            raise InputError(
                f"class id {class_id} has the most that a class takes, {MAX_CLICKS:,} clicks: "
                "delete some, or teach it by labels"
            )
        index = len(self._clicks) if index is None else index
        self._clicks.insert(index, KeptClick(class_id, samples))
        self._taught.pop(class_id, None)

    def click(self, index: int) -> ClassSamples:
        return self._clicks[index].samples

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
        known = self.taught() if self._scans or self._camera or self._clicks else self._start
        memory = Memory()
        memory._start = {ids[n]: taught.folded(_MAX_OLDER_STARTS) for n, taught in known.items()}
        return memory

    def merge(self, other: "Memory", ids: Mapping[int, int]) -> list[int]:
        """Add what only `other` has, whose classes get `ids`. Returns which of its clicks came."""
        for class_id, samples in other._scans.items():
            self.add_scan(ids[class_id], samples)
        for class_id, samples in other._camera.items():
            self.add_scan(ids[class_id], samples, by_camera=True)
        for class_id, start in other._start.items():
            self._start[ids[class_id]] = start.joined(self._start.get(ids[class_id]))
            self._taught.pop(ids[class_id], None)
        shared = Counter(click.identity for click in self._clicks)
        added = []
        for index, (class_id, samples) in enumerate(other._clicks):
            click = KeptClick(ids[class_id], samples)
            shared[click.identity] -= 1
            if shared[click.identity] < 0:
                self.add_click(*click)
                added.append(index)
        return added

    def taught(self) -> dict[int, Taught]:
        """What taught each class, by rising id. One that has not changed keeps the same object."""
        clicks: dict[int, list[ClassSamples]] = {}
        for class_id, samples in self._clicks:
            clicks.setdefault(class_id, []).append(samples)
        for class_id in {*self._scans, *self._camera, *self._start, *clicks} - {*self._taught}:
            own = clicks.get(class_id, [])
            scans = self._scans.get(class_id)
            camera = self._camera.get(class_id)
            start = self._start.get(class_id)
            self._taught[class_id] = Taught(scans, union(*own), len(own), camera, start)
        return dict(sorted(self._taught.items()))

    def state(self) -> State:
        state: State = {
            "scans": [[n, self._scans[n].state()] for n in sorted(self._scans)],
            "camera": [[n, self._camera[n].state()] for n in sorted(self._camera)],
            "start": [[n, self._start[n].state()] for n in sorted(self._start)],
            "clicks": [[n, each.positives.size, each.background.size] for n, each in self._clicks],
        }
        if self._clicks:  # As a few long arrays, because thousands of short ones are slow to write.
            positives = Samples.joined([click.samples.positives for click in self._clicks])
            background = Samples.joined([click.samples.background for click in self._clicks])
            state["of_clicks"] = ClassSamples(positives, background).state()
        return state

    def restore(self, state: State) -> None:
        self._scans = {n: ClassSamples.restored(saved) for n, saved in state["scans"]}
        self._camera = {n: ClassSamples.restored(saved) for n, saved in state["camera"]}
        self._start = {n: Taught.restored(saved) for n, saved in state["start"]}
        starts = np.zeros(2, int)
        for class_id, *counts in state["clicks"]:
            of_all_clicks = ClassSamples.restored(state["of_clicks"])
            parts = map(Samples.part, of_all_clicks, starts, starts + counts)
            self._clicks.append(KeptClick(class_id, ClassSamples(*parts)))
            starts += counts
