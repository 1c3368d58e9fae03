"""The class table: the one owner of each class's name, id, colour, order, free mark and cost."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from ..core.classes import (
    FORGOTTEN,
    MAX_CLASSES,
    SKIPPED,
    ClassInfo,
    Color,
    class_id,
    name_key,
    new_class,
)
from ..core.scan import OTHER, UNLABELLED, Classes
from ..errors import InputError, suggestion
from ..methods.method import State

_VOID_IDS = (255, MAX_CLASSES - 1)  # Other programs write these for unlabelled points.

Origin = Literal["dataset", "setting", "labels", "words", "clicks", "marks"]
"""What named a class. `labels` also stands for a start, and `marks` for free_classes and costs."""


class ClassEntry(NamedTuple):
    """A class. One that is only named so far waits for its id and its colour."""

    name: str
    id: int | None = None
    color: Color | None = None
    is_free: bool = False
    cost: int | None = None
    origin: Origin = "clicks"
    is_listed: bool = True  # A forgotten class that keeps its id for labels is not.
    is_started: bool = False  # The method has been told of it.
    is_pending: bool = False  # Its only scans still wait for a full batch.
    has_scans: bool = False  # Something other than clicks has taught it.

    @property
    def is_learned(self) -> bool:
        return self.is_started and not self.is_pending

    @property
    def is_marked(self) -> bool:
        return self.is_free or self.cost is not None

    @property
    def is_removable(self) -> bool:
        """Whether it is untaught, and no source of labels may rely on its id."""
        return not self.is_started and (self.id is None or self.origin == "words")


class FormerClass(NamedTuple):
    """A class as it was, with its place in the order, so that an undo can bring it back."""

    entry: ClassEntry
    place: int


@dataclass(frozen=True)
class ClassTable:
    """Every class, taught yet or not, in the order that a person sees. Changes give a new table."""

    entries: tuple[ClassEntry, ...] = ()
    forgotten: frozenset[int] = frozenset()  # The ids of classes that are gone.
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
    def learned(self) -> tuple[int, ...]:
        return tuple(number for number, entry in self.of_id.items() if entry.is_learned)

    @cached_property
    def free_names(self) -> list[str]:
        return [entry.name for entry in self.entries if entry.is_free]

    @cached_property
    def costs(self) -> dict[str, int]:
        return {entry.name: entry.cost for entry in self.entries if entry.cost is not None}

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

    def unknown_marks(self) -> dict[tuple[str, str], str]:
        """A warning for each mark on a name that has no id yet, by its kind and that name."""
        known = [entry.name for entry in self.of_id.values()]
        warnings = {}
        for entry in self.entries:
            if entry.id is None and entry.is_marked:
                fault = f"'{entry.name}' is no class, so it"
                hint = suggestion(entry.name, known, "teach it, or mend the name")
                if entry.is_free:
                    warnings["free", entry.name] = f"free_classes: {fault} frees nothing: {hint}"
                if entry.cost is not None:
                    warnings["cost", entry.name] = f"class_costs: {fault} costs nothing: {hint}"
        return warnings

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
        return replace(self, entries=tuple(entries), forgotten=self.forgotten | gone)

    def with_setting(self, names: Sequence[str]) -> ClassTable:
        """Name the ids 0, 1, ... as the setting `classes` does. Known ids must have those names."""
        infos = self._padded(len(names))
        known = {name_key(info.name) for info in infos}
        for number, name in enumerate(names):
            if infos[number] == SKIPPED:
                if name_key(name) in known:
                    raise InputError(f"classes: {name} has another id in the saved learner")
                infos[number] = new_class(name, number)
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

    def with_clicked(self, name: str, former: FormerClass | None = None) -> ClassTable:
        """Give a clicked class an id. One that comes back gets its colour, place and id again."""
        entry = self.find(name)
        if entry and entry.id is not None:
            return self
        was = former.entry if former else ClassEntry(name)
        number = was.id if was.id is not None and was.id in self.forgotten else self._next_id()
        color = was.color or new_class(name, number).color
        clicked = ClassEntry(name.strip(), number, color)
        if entry:
            clicked = clicked._replace(is_free=entry.is_free, cost=entry.cost)
            former = self.former(entry)
        return self.with_former(FormerClass(clicked, former.place if former else len(self.entries)))

    def with_former(self, former: FormerClass) -> ClassTable:
        """Put a class back. It takes the place of a name that has come to wait meanwhile."""
        entry = former.entry
        present = self.find(entry.name)
        if present and present.id is not None:
            marks = {"is_free": entry.is_free, "cost": entry.cost} if entry.is_marked else {}
            return self.with_change(present, is_listed=True, **marks)
        entries = [other for other in self.entries if other is not present]
        entries.insert(former.place, entry)
        return replace(self, entries=tuple(entries), forgotten=self.forgotten - {entry.id})

    # Changing classes.

    def with_change(self, entry: ClassEntry, **values: Any) -> ClassTable:
        changed = entry._replace(**values)
        return replace(self, entries=tuple(changed if e == entry else e for e in self.entries))

    def with_changes(self, ids: Collection[int], **values: Any) -> ClassTable:
        entries = (e._replace(**values) if e.id in ids else e for e in self.entries)
        return replace(self, entries=tuple(entries))

    def with_taught(self, ids: Collection[int]) -> ClassTable:
        return self.with_changes(ids, is_listed=True, is_started=True, is_pending=False)

    def with_free_classes(self, names: Collection[str]) -> ClassTable:
        """Mark these classes free, and no others."""
        return self._with_marks("is_free", dict.fromkeys(names, True), False)

    def with_costs(self, costs: Mapping[str, int]) -> ClassTable:
        """Give these classes their costs, and the others none."""
        return self._with_marks("cost", costs, None)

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
        forgotten = self.forgotten if entry.id is None else self.forgotten | {entry.id}
        return replace(self, entries=entries, forgotten=forgotten)

    def without_stale_names(self) -> ClassTable:
        """Remove the waiting names that only a mark brought, such as a typo, once that has gone."""
        kept = (entry for entry in self.entries if entry.origin != "marks" or entry.is_marked)
        return replace(self, entries=tuple(kept))

    def without_id(self, entry: ClassEntry) -> ClassTable:
        """Take back the making of a class. Its id is free again if it is the highest."""
        table = self.without(entry)
        if entry.id == len(self.by_id) - 1:
            table = replace(table, forgotten=self.forgotten)
        if not entry.is_marked:
            return table
        # A person set that mark, so the name waits with it, in plain sight.
        waiting = ClassEntry(entry.name, is_free=entry.is_free, cost=entry.cost)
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
        return self.without(entry) if entry.origin == "clicks" else self._unlisted(entry)

    def without_untaught(self, entry: ClassEntry) -> ClassTable:
        """Remove an untaught class. One that labels may still come for keeps its id."""
        if entry.is_started:
            raise InputError(f"'{entry.name}' has been taught meanwhile: forget it to remove it")
        return self.without(entry) if entry.is_removable else self._unlisted(entry)

    # Saving.

    def state(self) -> State:
        """Free marks and costs belong to a run, so they are left out."""
        entries = [entry._asdict() for entry in self.entries]
        for entry in entries:
            del entry["is_free"], entry["cost"]
        return {"classes": entries, "forgotten_ids": sorted(self.forgotten)}

    @classmethod
    def restored(cls, state: State) -> ClassTable:
        entries = [ClassEntry(**saved) for saved in state["classes"]]
        entries = [entry._replace(color=entry.color and (*entry.color,)) for entry in entries]
        return cls(tuple(entries), frozenset(state["forgotten_ids"]))

    def _unlisted(self, entry: ClassEntry) -> ClassTable:
        blank = ClassEntry(entry.name, entry.id, entry.color, origin=entry.origin, is_listed=False)
        return self.with_change(entry, **blank._asdict())

    def _with_marks(self, field: str, values: Mapping[str, Any], default: Any) -> ClassTable:
        entries = (entry._replace(**{field: default}) for entry in self.entries)
        table = replace(self, entries=tuple(entries))
        for name, value in values.items():
            table = table.with_name(name, "marks")
            table = table.with_change(table.get(name), **{field: value})
        return table

    def _padded(self, length: int) -> list[ClassInfo]:
        return [*self.by_id, *[SKIPPED] * (length - len(self.by_id))]

    def _next_id(self) -> int:
        if len(self.by_id) < MAX_CLASSES:
            return len(self.by_id)
        if SKIPPED not in self.by_id:
            raise InputError(f"name: all {MAX_CLASSES} class ids are in use")
        return max(number for number, info in enumerate(self.by_id) if info == SKIPPED)
