"""The class table: the one owner of each class's name, id, colour, order, marks and word."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..core.classes import (
    FORGOTTEN,
    MAX_CLASSES,
    SKIPPED,
    ClassInfo,
    Color,
    Word,
    class_id,
    name_key,
    new_class,
)
from ..core.colors import new_color
from ..core.scan import OTHER, UNLABELLED, Classes, Labels, class_ids_in
from ..errors import InputError, suggestion
from ..methods.analytic.memory import Memory
from ..methods.method import State
from .class_entry import ClassEntry, FormerClass, Origin

_VOID_IDS = (255, MAX_CLASSES - 1)  # Other programs write these for unlabelled points.


@dataclass(frozen=True)
class ClassTable:
    """Every class, taught yet or not, in the order that a person sees. Changes give a new table."""

    entries: tuple[ClassEntry, ...] = ()
    forgotten: frozenset[int] = frozenset()
    """The ids of forgotten classes. Labels may not use them."""
    retired: dict[int, str] = field(default_factory=dict)
    """The ids of classes that went in another way. Only that name gets one again."""
    first_new_id: int = 0  # For a class that is made by its name.
    is_open: bool = False  # Any id in labels makes a class.

    @cached_property
    def of_id(self) -> dict[int, ClassEntry]:
        """The classes that have an id, by rising id."""
        numbered = {entry.id: entry for entry in self.entries if entry.id is not None}
        return dict(sorted(numbered.items()))

    @cached_property
    def by_id(self) -> tuple[ClassInfo, ...]:
        """The names and colours, with each class at the place of its id."""
        infos = [SKIPPED] * (max([*self.of_id, *self.forgotten], default=-1) + 1)
        for number in self.forgotten:
            infos[number] = FORGOTTEN
        for number, entry in self.of_id.items():
            assert entry.color is not None
            infos[number] = ClassInfo(entry.name, entry.color)
        return tuple(infos)

    @cached_property
    def colors(self) -> list[Color]:
        return [entry.color for entry in self.entries if entry.color]

    @property
    def learned_names(self) -> dict[int, str]:
        return {number: self.of_id[number].name for number in self.learned}

    @cached_property
    def learned(self) -> tuple[int, ...]:
        return tuple(number for number, entry in self.of_id.items() if entry.is_learned)

    @cached_property
    def is_taught(self) -> bool:
        """Whether any class has been taught. Scans that wait for their batch count."""
        return any(entry.is_started for entry in self.entries)

    @cached_property
    def free_names(self) -> list[str]:
        return [entry.name for entry in self.entries if entry.is_free]

    @cached_property
    def costs(self) -> dict[str, int]:
        return {entry.name: entry.cost for entry in self.entries if entry.cost is not None}

    @cached_property
    def words(self) -> dict[int, Word]:
        """The camera's words in their order, by the ids of their classes."""
        described = [(entry.word_place, n) for n, entry in self.of_id.items() if entry.descriptions]
        entries = {number: self.of_id[number] for _, number in sorted(described)}
        return {number: Word(entry.name, entry.descriptions) for number, entry in entries.items()}

    def find(self, name: str) -> ClassEntry | None:
        """The class that has this name. Old files may have two spellings, so the exact one wins."""
        key = name_key(name)
        found = [entry for entry in self.entries if name_key(entry.name) == key]
        return min(found, key=lambda entry: entry.name != name.strip(), default=None)

    def get(self, name: str) -> ClassEntry:
        """The same, but an unknown name raises InputError."""
        if entry := self.find(name):
            return entry
        names = [entry.name for entry in self.entries if entry.is_listed]
        hint = suggestion(name, names) if names else "there are none yet"
        raise InputError(f"unknown class '{name}': {hint}")

    def former(self, entry: ClassEntry) -> FormerClass:
        return FormerClass(entry, self.entries.index(entry))

    def ids_of(self, classes: Classes) -> tuple[int, ...]:
        """The checked and sorted ids of classes that are given by id or by name."""
        limit = MAX_CLASSES if self.is_open else len(self.by_id)
        ids = set()
        for item in [classes] if isinstance(classes, str | int | np.integer) else classes:
            number = class_id(self.by_id, item) if isinstance(item, str) else int(item)
            if not 0 <= number < limit:
                raise InputError(
                    f"class id {number} is out of range: use 0 to {limit - 1}, "
                    f"{OTHER} for other or {UNLABELLED} for unlabelled"
                )
            if number in self.forgotten:
                raise InputError(f"class id {number} was forgotten, and is never used again")
            ids.add(number)
        return tuple(sorted(ids))

    def task_ids(self, labels: Labels, classes: Classes | None) -> tuple[int, ...]:
        """The checked ids of a task: those of `classes`, or else those in its labels."""
        ids = self.ids_of(class_ids_in(labels))
        if classes is None:
            return ids
        named = self.ids_of(classes)
        if stray := set(ids) - set(named):
            raise InputError(f"labels: class {min(stray)} is not in classes={named}")
        return named

    def used_ids(self) -> set[int]:
        return {*self.of_id, *self.forgotten, *self.retired}

    def next_id(self, used: Collection[int]) -> int:
        """The id after all that are used. One that labels have skipped is the last resort."""
        number = max(max(used, default=-1) + 1, self.first_new_id)
        if number < MAX_CLASSES:
            return number
        if len(used) == MAX_CLASSES:
            raise InputError(f"name: all {MAX_CLASSES} class ids are in use")
        return max(set(range(MAX_CLASSES)).difference(used))

    # Adding classes.

    def with_name(self, name: str, origin: Origin = "clicks") -> ClassTable:
        """List a name. A new one waits for its first click."""
        if entry := self.find(name):
            origin = origin if entry.origin == "marks" else entry.origin
            return self.with_change(entry, is_listed=True, origin=origin)
        return replace(self, entries=(*self.entries, ClassEntry(name.strip(), origin=origin)))

    def with_classes(self, by_id: Sequence[ClassInfo], origin: Origin = "labels") -> ClassTable:
        """Add the classes at the ids that this table lacks. A waiting name keeps its place."""
        entries = list(self.entries)
        waiting = {name_key(e.name): place for place, e in enumerate(entries) if e.id is None}
        for number, (name, color) in enumerate(by_id):
            if name and number not in self.of_id:
                place = waiting.pop(name_key(name), len(entries))
                if place == len(entries):
                    entries.append(ClassEntry(name))
                entry = entries[place]
                entries[place] = entry._replace(name=name, id=number, color=color, origin=origin)
        gone = {number for number, info in enumerate(by_id) if info == FORGOTTEN}
        return replace(self, forgotten=self.forgotten | gone)._with_entries(entries)

    def with_setting(self, names: Sequence[str]) -> ClassTable:
        """Name the ids 0, 1, ... as the setting `classes` does. Known ids must have those names."""
        infos = self._padded(len(names))
        known = {name_key(info.name) for info in infos}
        taken = list(self.colors)
        for number, name in enumerate(names):
            if infos[number] == SKIPPED:
                if name_key(name) in known:
                    raise InputError(f"classes: {name} has another id in the saved learner")
                infos[number] = ClassInfo(name, new_color(name, number, taken))
                taken.append(infos[number].color)
            elif name_key(infos[number].name) not in (name_key(name), FORGOTTEN.name):
                raise InputError(
                    f"classes: id {number} is {infos[number].name} in the saved learner, not "
                    f"{name}: list its classes first, or use another checkpoint"
                )
        earlier = [number for number, entry in self.of_id.items() if entry.origin == "setting"]
        table = self.with_classes(infos).with_changes(earlier, origin="labels")
        return table.with_changes(range(len(names)), origin="setting")

    def with_label_ids(self, ids: Sequence[int]) -> ClassTable:
        """Add a numbered class for each of these rising ids that the table lacks."""
        infos = self._padded(max(ids) + 1)
        for number in ids:
            if infos[number] == SKIPPED:
                if number in _VOID_IDS and infos[number - 1] == SKIPPED:
                    raise InputError(
                        f"class id {number} looks like a mark for unlabelled points: "
                        f"give those {UNLABELLED}, or give the class another id"
                    )
                infos[number] = new_class(f"class {number}", number)
        return self.with_classes(infos)

    def with_id(self, name: str, former: FormerClass | None = None) -> ClassTable:
        """Give a class an id. One that comes back gets its colour, place and id again."""
        entry = self.find(name)
        if entry and entry.id is not None:
            return self
        was = former.entry if former else ClassEntry(name)
        number = was.id
        if number is None or number in self.of_id:
            retired = (number for number, key in self.retired.items() if key == name_key(name))
            number = next(retired, self.next_id(self.used_ids()))
        color = was.color or new_color(name, number, self.colors)
        made = ClassEntry(name.strip(), number, color, uids=was.uids)
        if entry:
            made = made._replace(uids=tuple(dict.fromkeys(was.uids + entry.uids)))
            former = self.former(entry)
        return self.with_former(FormerClass(made, former.place if former else len(self.entries)))

    def with_former(self, former: FormerClass) -> ClassTable:
        """Put a class back. It takes the place of a name that has come to wait meanwhile."""
        entry = former.entry
        present = self.find(entry.name)
        marked = present if present and not entry.is_marked else entry
        marks: dict[str, Any] = {"is_free": marked.is_free, "cost": marked.cost}
        if present and present.id is not None:
            word = {"descriptions": entry.descriptions, "word_place": entry.word_place}
            return self.with_change(
                present, is_listed=True, **marks, **(word if entry.descriptions else {})
            )
        entries = [other for other in self.entries if other is not present]
        entries.insert(former.place, entry._replace(**marks))
        return self._with_entries(entries)

    # Changing classes.

    def with_change(self, entry: ClassEntry, **values: Any) -> ClassTable:
        changed = entry._replace(**values)
        return replace(self, entries=tuple(changed if e == entry else e for e in self.entries))

    def with_changes(self, ids: Collection[int], **values: Any) -> ClassTable:
        entries = (e._replace(**values) if e.id in ids else e for e in self.entries)
        return replace(self, entries=tuple(entries))

    def with_taught(self, ids: Collection[int]) -> ClassTable:
        return self.with_changes(ids, is_listed=True, is_started=True, is_pending=False)

    def in_step_with(self, memory: Memory, ids: Collection[int]) -> ClassTable:
        """The table with what the memory has of these classes."""
        with_sources = {source.class_id for source in memory.sources.values()}
        taught = with_sources | {click.class_id for click in memory.clicks}
        table = self.with_changes(ids, is_started=False, has_scans=False)
        table = table.with_taught(taught.intersection(ids))
        return table.with_changes(with_sources.intersection(ids), has_scans=True)

    def with_new_name(self, entry: ClassEntry, name: str) -> ClassTable:
        """Rename a class. An untaught one of that name goes, and leaves it its marks."""
        if name != entry.name and entry.origin == "setting":
            raise InputError(
                f"'{entry.name}' is named by the setting classes, so it keeps its name"
            )
        other = self.find(name)
        if other is None or other == entry:
            return self.with_change(entry, name=name).with_name(name)
        if not other.is_listed and not other.is_removable:
            raise InputError(f"'{name}' keeps the id {other.id} for labels: choose another name")
        if not other.is_removable:
            raise InputError(f"there is a class '{name}' already: choose another name")
        is_free = entry.is_free or other.is_free
        cost = other.cost if entry.cost is None else entry.cost
        return self.without(other).with_change(entry, name=name, is_free=is_free, cost=cost)

    # Removing classes.

    def without(self, entry: ClassEntry) -> ClassTable:
        """Remove a class. No other gets its id."""
        entries = tuple(other for other in self.entries if other != entry)
        retired = {} if entry.id is None else {entry.id: name_key(entry.name)}
        return replace(self, entries=entries, retired=self.retired | retired)

    def without_id(self, entry: ClassEntry) -> ClassTable:
        """Take back the making of a class."""
        table = self.without(entry)
        if not entry.is_marked:
            return table
        # A person set that mark, so the name waits with it, in plain sight.
        waiting = ClassEntry(entry.name, is_free=entry.is_free, cost=entry.cost, uids=entry.uids)
        return table.with_former(FormerClass(waiting, self.entries.index(entry)))

    def without_last_click(self, number: int) -> ClassTable:
        """The table once a class has no click left. One that only clicks made goes."""
        entry = self.of_id[number]
        if entry.has_scans:
            origin = "labels" if entry.origin == "clicks" else entry.origin
            return self.with_change(entry, origin=origin)
        if entry.origin != "clicks":
            return self.with_change(entry, is_started=False)
        return self.without_id(entry)

    def without_teaching(self, entry: ClassEntry) -> ClassTable:
        """The table once a class is forgotten. Unless clicks made it, labels may teach it anew."""
        if entry.id is None or entry.origin != "clicks":
            return self._unlisted(entry)
        entries = tuple(other for other in self.entries if other != entry)
        return replace(self, entries=entries, forgotten=self.forgotten | {entry.id})

    def without_untaught(self, entry: ClassEntry) -> ClassTable:
        """Remove an untaught class. One that labels may still come for keeps its id."""
        if entry.is_started:
            raise InputError(f"'{entry.name}' has been taught meanwhile: forget it to remove it")
        return self.without(entry) if entry.is_removable else self._unlisted(entry)

    # Saving.

    def state(self) -> State:
        return {
            "classes": [entry._asdict() for entry in self.entries],
            "forgotten_ids": sorted(self.forgotten),
            "retired_ids": sorted(self.retired.items()),
            "first_new_id": self.first_new_id,
        }

    @classmethod
    def restored(cls, state: State) -> ClassTable:
        entries = tuple(ClassEntry.restored(saved) for saved in state["classes"])
        forgotten = frozenset(state["forgotten_ids"])
        return cls(entries, forgotten, dict(state["retired_ids"]), state["first_new_id"])

    def _unlisted(self, entry: ClassEntry) -> ClassTable:
        blank = ClassEntry(entry.name, entry.id, entry.color, origin=entry.origin, uids=entry.uids)
        return self.with_change(entry, **blank._replace(is_listed=False)._asdict())

    def _with_entries(self, entries: Sequence[ClassEntry]) -> ClassTable:
        """The table with these classes, whose ids are in use again if they had gone."""
        ids = {entry.id for entry in entries}
        retired = {number: name for number, name in self.retired.items() if number not in ids}
        return replace(
            self, entries=tuple(entries), forgotten=self.forgotten - ids, retired=retired
        )

    def _padded(self, length: int) -> list[ClassInfo]:
        return [*self.by_id, *[SKIPPED] * (length - len(self.by_id))]
