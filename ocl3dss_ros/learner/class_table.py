"""A learner's classes: their ids, names and colours, and which of them it has learned."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.classes import MAX_CLASSES, ClassInfo, Color, class_id, find_class, name_key, new_class
from ..core.scan import OTHER, UNLABELLED, Classes
from ..errors import InputError
from ..methods.method import State
from ..settings import Settings, comma_list

FORGOTTEN = ClassInfo("", (128, 128, 128))
"""It holds the place of a class that is gone, so that no other gets its id."""
SKIPPED = ClassInfo("", (0, 0, 0))
"""It holds the place of an id that labels have passed over. A later class may take it."""
_VOID_IDS = (255, MAX_CLASSES - 1)
"""With every bit set, they are what other programs write for unlabelled."""


class Former(NamedTuple):
    """What a class had besides its name, before it went with its last click."""

    id: int
    color: Color


class ClassTable:
    """The classes, by id. The `with_` methods change nothing, since learning may yet fail."""

    def __init__(self, entries: Sequence[ClassInfo], settings: Settings) -> None:
        self.entries = _extended(entries, comma_list(settings.classes or ""))
        self.started: list[int] = []  # The classes that the method has been told of.
        self.untrained: set[int] = set()
        """Of those, the ones whose only scans still wait for a full batch."""
        self.from_scans: set[int] = set()
        # With no data set and no names, any id makes a class.
        self._is_open = settings.dataset == "none" and not settings.classes

    @property
    def learned(self) -> tuple[int, ...]:
        return tuple(sorted(set(self.started) - self.untrained))

    def ids_of(self, classes: Classes) -> tuple[int, ...]:
        """The checked and sorted ids of classes that are given by id or by name."""
        limit, ids = MAX_CLASSES if self._is_open else len(self.entries), set()
        for item in [classes] if isinstance(classes, str | int | np.integer) else classes:
            number = class_id(self.entries, item) if isinstance(item, str) else int(item)
            if not 0 <= number < limit:
                raise InputError(
                    f"class id {number} is out of range: use 0 to {limit - 1}, "
                    f"{OTHER} for other or {UNLABELLED} for unlabelled"
                )
            if number < len(self.entries) and self.entries[number] == FORGOTTEN:
                raise InputError(f"class id {number} was forgotten, and is never used again")
            ids.add(number)
        return tuple(sorted(ids))

    def with_ids(self, ids: Sequence[int]) -> list[ClassInfo]:
        """The entries with a numbered class for each of `ids` that they lack, and for no other."""
        table = _padded(self.entries, max(ids) + 1)
        for number in sorted(number for number in ids if table[number] == SKIPPED):
            if number in _VOID_IDS and table[number - 1] == SKIPPED:
                raise InputError(
                    f"class id {number} looks like a mark for unlabelled points: "
                    f"give those {UNLABELLED}, or give the class another id"
                )
            table[number] = new_class(f"class {number}", number)
        return table

    def with_name(self, name: str, was: Former | None = None) -> tuple[list[ClassInfo], int]:
        """The entries with that class, and its id. A new one takes the next, or a skipped one.

        One that comes back gets the colour that it had, and its id if no other has that.
        """
        table, number = self.entries, len(self.entries)
        if (known := find_class(table, name)) is not None:
            return table, known
        if was and table[was.id : was.id + 1] == [FORGOTTEN]:
            number = was.id
        elif number == MAX_CLASSES:
            if SKIPPED not in table:
                raise InputError(f"name: all {MAX_CLASSES} class ids are in use")
            number = max(n for n, info in enumerate(table) if info == SKIPPED)
        new = ClassInfo(name.strip(), was.color) if was else new_class(name.strip(), number)
        return [*table[:number], new, *table[number + 1 :]], number

    def start(self, entries: list[ClassInfo], ids: Sequence[int]) -> None:
        """Take over the entries from a `with_` method, once the method has the classes `ids`."""
        self.entries = entries
        self.started += [number for number in ids if number not in self.started]

    def drop(self, number: int, was_made: bool, frees_id: bool) -> None:
        """Take a class out of those learned, and out of the table if a click made it."""
        self.started.remove(number)
        self.from_scans.discard(number)
        if was_made:
            is_freed = frees_id and number == len(self.entries) - 1
            self.entries[number : number + 1] = [] if is_freed else [FORGOTTEN]

    def state(self) -> State:
        return {
            "classes": [[info.name, list(info.color)] for info in self.entries],
            "learned": self.started,
            "untrained": sorted(self.untrained),
            "from_scans": sorted(self.from_scans),
        }

    def restore(self, state: State) -> None:
        self.started, self.from_scans = state["learned"], set(state["from_scans"])
        self.untrained = set(state.get("untrained", ()))


def _extended(table: Sequence[ClassInfo], names: Sequence[str]) -> list[ClassInfo]:
    """The table with `names` for ids 0, 1, ... They must agree with those that it has."""
    table = _padded(table, len(names))
    known = {name_key(info.name) for info in table}
    for number, name in enumerate(names):
        if table[number] == SKIPPED:
            if name_key(name) in known:
                raise InputError(f"classes: {name} has another id in the saved learner")
            table[number] = new_class(name, number)
        elif name_key(table[number].name) not in (name_key(name), FORGOTTEN.name):
            raise InputError(
                f"classes: id {number} is {table[number].name} in the saved learner, not {name}: "
                "list its classes first, or use another checkpoint"
            )
    return table


def _padded(table: Sequence[ClassInfo], length: int) -> list[ClassInfo]:
    return [*table, *[SKIPPED] * (length - len(table))]
