"""The journal: every edit of a model's classes and sources, with who made it and when.

A model's journal is joined with another's by their union, so merges agree in any order. An edit
names those that it replaces, so no clock decides between an edit and one that was made after it.
"""

import json
import time
from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import Any, Literal, NamedTuple, TypeAlias

from ..methods.method import State

Field: TypeAlias = Literal["class", "name", "is_listed", "color", "is_free", "cost", "descriptions"]
"""A click or another source has the first, which is None once it is taken back."""
Key: TypeAlias = tuple[str, Field]  # With the identity of the source or the class.
Facts: TypeAlias = dict[Key, Any]

ABSENT: dict[Field, Any] = {
    "class": None,
    "is_listed": False,
    "is_free": False,
    "cost": None,
    "descriptions": (),
}
"""What holds before the first edit, and for what has left a model."""
WITHOUT = "--without "
"""With a robot's name, the maker of the edits that take its share out."""


class Edit(NamedTuple):
    """A new value of one field."""

    uid: str
    subject: str
    field: Field
    value: Any
    robot: str  # Empty for what a model had before it had a journal.
    time: float  # As time.time, by that robot's clock.
    replaces: tuple[str, ...]

    @property
    def key(self) -> Key:
        return self.subject, self.field


class Journal:
    """Edits by their identities."""

    def __init__(self, edits: Iterable[Edit] = ()) -> None:
        self.edits: dict[str, Edit] = {}
        self._of_key: dict[Key, list[Edit]] = {}
        for edit in sorted(edits, key=_age):
            self._add(edit)

    def keys(self) -> Iterable[Key]:
        return self._of_key.keys()

    def first(self, key: Key) -> Edit | None:
        """The edit that made a click or a class."""
        return next((edit for edit in self._of_key.get(key, ()) if not edit.replaces), None)

    def values(self, key: Key) -> list[Any]:
        """All that it has ever been."""
        return [edit.value for edit in self._of_key.get(key, ())]

    def maker(self, subjects: Iterable[str], field: Field) -> str:
        """Who first set that field of any of these, and when, as a phrase. Empty if unknown."""
        keys = ((subject, field) for subject in subjects)
        edit = min(filter(None, map(self.first, keys)), key=_age, default=None)
        return f"by {edit.robot} on {local_time(edit.time)}" if edit and edit.robot else ""

    def latest(self, key: Key) -> list[Edit]:
        """The edits that none has replaced. There are several if robots edited side by side."""
        edits = self._of_key.get(key, ())
        replaced = {uid for edit in edits for uid in edit.replaces}
        return [edit for edit in edits if edit.uid not in replaced]

    def latest_among(self, subjects: Iterable[str], field: Field) -> list[Edit]:
        """The same for all the identities of a merged class."""
        return [edit for subject in subjects for edit in self.latest((subject, field))]

    def robots(self) -> list[str]:
        """The names of those that have taught or edited, sorted."""
        names = {edit.robot for edit in self.edits.values()}
        return sorted(name for name in names if name and not name.startswith(WITHOUT))

    def value(self, key: Key) -> Any:
        edits = self.latest(key)
        return prevailing(edits).value if edits else ABSENT.get(key[1])

    def write(self, key: Key, value: Any, robot: str, at: float) -> None:
        """Add an edit that replaces all of that key's."""
        replaces = tuple(sorted(edit.uid for edit in self.latest(key)))
        # Robots that make a class of the same identity, as from one data set, make the same edit.
        is_shared = key[1] == "name" and not replaces
        content = [key, value, replaces, None if is_shared else [robot, at]]
        uid = sha256(json.dumps(content).encode()).hexdigest()[:16]
        self._add(Edit(uid, *key, value, robot, at, replaces))

    def record(self, before: Facts, after: Facts, robot: str) -> None:
        """Write an edit for each fact that has changed."""
        now = time.time() if robot else 0.0
        gone = {key: ABSENT[key[1]] for key in before if key not in after and key[1] in ABSENT}
        for key, value in (after | gone).items():
            if key in before:
                is_changed = value != before[key]
            else:  # A class's first colour comes with its id, which is each model's own.
                is_changed = key[1] != "color" and value != self.value(key)
            if is_changed:
                self.write(key, value, robot, now)

    def state(self) -> State:
        return {"journal": list(self.edits.values())}

    @classmethod
    def restored(cls, state: Mapping[str, Any]) -> "Journal":
        return cls(Edit(*map(_as_tuple, saved)) for saved in state["journal"])

    @classmethod
    def joined(cls, journals: Iterable["Journal"]) -> "Journal":
        return cls(edit for journal in journals for edit in journal.edits.values())

    def _add(self, edit: Edit) -> None:
        if edit.uid not in self.edits:
            self.edits[edit.uid] = edit
            self._of_key.setdefault(edit.key, []).append(edit)


def local_time(seconds: float) -> str:
    """A time.time, as people here read it."""
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


def prevailing(edits: Iterable[Edit]) -> Edit:
    """Of edits that were made side by side, the more cautious, or else the later."""
    return max(edits, key=lambda edit: (_caution(edit), _age(edit)))


def _caution(edit: Edit) -> int:
    """What was taken back stays so, a doubt leaves a class not free, and the higher cost holds."""
    if edit.field == "cost":
        return -1 if edit.value is None else edit.value
    if edit.field == "is_listed":  # No robot removes a class that another has made on its own.
        return edit.value
    return edit.field in ABSENT and edit.value == ABSENT[edit.field]


def _age(edit: Edit) -> tuple[float, str, str]:
    return edit.time, edit.robot, repr(edit.value)


def _as_tuple(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value
