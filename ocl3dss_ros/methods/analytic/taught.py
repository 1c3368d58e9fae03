"""What stands for a class in a solve, by where it came from."""

from typing import NamedTuple

import numpy as np

from ..method import State
from .samples import Lesson
from .sampling import FROM_SCANS


class Taught(NamedTuple):
    """A bounded lesson from a class's labelled scans, one from clicks and one from a camera."""

    scans: Lesson | None = None
    clicks: Lesson | None = None
    click_count: int = 0
    camera: Lesson | None = None
    start: "Taught | None" = None
    """All that the model which this one started from knew of the class."""

    @property
    def scan_count(self) -> int:
        return _count(self.scans)

    @property
    def image_count(self) -> int:
        return _count(self.camera)

    @property
    def lessons(self) -> list[Lesson]:
        """Its own, and then those of its start."""
        own = [lesson for lesson in (self.scans, self.clicks, self.camera) if lesson]
        return own + (self.start.lessons if self.start else [])

    @property
    def is_standing(self) -> bool:
        """Whether most of its samples are raised above the ground. Its own overrule its start's."""
        if not (lessons := self._replace(start=None).lessons) and self.start:
            return self.start.is_standing
        return bool(np.concatenate([lesson.own.on_ground for lesson in lessons]).mean() < 0.5)

    def joined(self, other: "Taught | None") -> "Taught":
        """With what only `other` has."""
        if other is None:
            return self
        return Taught(
            with_lesson(self.scans, other.scans),
            with_lesson(self.clicks, other.clicks),
            max(self.click_count, other.click_count),
            with_lesson(self.camera, other.camera),
            self.start.joined(other.start) if self.start else other.start,
        )

    def folded(self, starts: int) -> "Taught":
        """With at most so many starts below it. Older ones join the last of those."""
        if not self.start:
            return self
        if starts:
            return self._replace(start=self.start.folded(starts - 1))
        return self._replace(start=None).joined(self.start.folded(0))

    def state(self) -> State:
        parts = {name: part for name, part in self._asdict().items() if part}
        return {
            name: part if name == "click_count" else part.state() for name, part in parts.items()
        }

    @classmethod
    def restored(cls, state: State) -> "Taught":
        scans, clicks, camera = (
            Lesson.restored(state[name]) if name in state else None
            for name in ("scans", "clicks", "camera")
        )
        start = cls.restored(state["start"]) if "start" in state else None
        return cls(scans, clicks, state.get("click_count", 0), camera, start)


def with_lesson(first: Lesson | None, second: Lesson | None) -> Lesson | None:
    """One bounded lesson for both."""
    lessons = [lesson for lesson in (first, second) if lesson]
    return Lesson.lowest(lessons, FROM_SCANS) if lessons else None


def _count(lesson: Lesson | None) -> int:
    """Every scan gave as many samples, so the highest rank that is left tells their number."""
    return round(lesson.own.size / lesson.own.ranks[-1]) if lesson else 0
