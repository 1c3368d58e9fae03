"""A person's edits of a learner, in the order in which they can be undone and redone."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from ..core.classes import Color, require_name
from ..corrections.eraser import Remainder
from ..errors import InputError
from ..learner.class_entry import ClassEntry
from ..learner.class_table import ClassTable
from ..learner.clicks import ClickCopy, ClickRecord
from ..learner.learner import Learner

_MAX_EDITS = 100


class _Edit(NamedTuple):
    about: str
    do: Callable[[], object]
    undo: Callable[[], object]
    click_number: int = 0  # Of the click that it taught, if any.


class UndoStack:
    """Only the worker may change it. `on_rename` gets a class's old name and its new one."""

    def __init__(self, learner: Learner, on_rename: Callable[[str, str], object]) -> None:
        self.learner = learner  # After a reset or a load, earlier edits wait until that is undone.
        self._on_rename = on_rename
        self._done: deque[_Edit] = deque(maxlen=_MAX_EDITS)
        self._undone: list[_Edit] = []

    @property
    def next_undo(self) -> str:
        """What `undo` would take back. Beyond the remembered edits, that is the last click."""
        if done := self._done.copy():
            return done[-1].about
        clicks = self.learner.clicks
        return _about(clicks[-1]) if clicks else ""

    @property
    def next_redo(self) -> str:
        undone = self._undone.copy()
        return undone[-1].about if undone else ""

    def add_click(self) -> None:
        """Take note of the click that the learner has just got."""
        self._push(self._teaching_of(self._record_of(None)))

    def delete(self, number: int | None = None) -> ClickRecord:
        """Take back that click, or the last."""
        record = self._record_of(number)
        if number is None and self._done and self._done[-1].click_number == record.number:
            self.undo()
        else:
            teaching = self._teaching_of(record)
            self._make(_Edit(f"deleting {teaching.about}", teaching.undo, teaching.do))
        return record

    def relabel(self, number: int, name: str) -> str:
        """Give a click another class."""
        former = self.learner.copy_click(number).former
        before = self.learner.snapshot().table
        target = before.find(name)

        def do() -> None:
            self.learner.relabel(number, name)

        def undo() -> None:
            self.learner.relabel(number, former.entry.name, former)
            if target and target.id is None and not self.learner.snapshot().table.find(name):
                waiting = before.former(target)._replace(
                    entry=ClassEntry(target.name, uids=target.uids)
                )
                self.learner.edit_classes(lambda table: table.with_former(waiting))

        if name != former.entry.name:
            self._make(_Edit(f"giving click {number} to {name}", do, undo))
        return f"click {number} now teaches {name}"

    def erase(self, remainders: Sequence[Remainder]) -> None:
        """Cut clicks and marks down to these. A network keeps an empty one that it has learned."""
        undos: list[Callable[[], object]] = []

        def do() -> None:
            with self.learner.editing():
                for click, correction, is_empty, views in remainders:
                    if is_empty and self.learner.keeps_sources:
                        undos.append(
                            partial(self.learner.redo, self.learner.copy_click(click.number))
                        )
                        self.learner.undo(click.number)
                    else:
                        undos.append(self.learner.revise(click.number, correction, views))

        def undo() -> None:
            with self.learner.editing():
                while undos:
                    undos.pop()()

        self._make(_Edit("erasing", do, undo))

    def recolor(self, entry: ClassEntry, color: Color) -> str:
        """Give a class another colour."""

        def paint(color: Color | None) -> None:
            self.learner.edit_classes(lambda t: t.with_change(t.get(entry.name), color=color))

        if entry.color is None:
            raise InputError(f"'{entry.name}' gets its colour with its first click")
        about = f"recolouring {entry.name}"
        self._make(_Edit(about, partial(paint, color), partial(paint, entry.color)))
        return f"recoloured {entry.name}"

    def rename(self, entry: ClassEntry, name: str) -> str:
        """Give a class another name. An undo brings back an untaught class that gave way to it."""
        require_name(name)
        name = name.strip()
        before = self.learner.snapshot().table
        other = before.find(name)
        displaced = before.former(other) if other and other != entry else None

        def do() -> None:
            self.learner.edit_classes(partial(_renamed, old=entry.name, new=name))
            self._on_rename(entry.name, name)

        def as_before(table: ClassTable) -> ClassTable:
            table = _renamed(table, name, entry.name)
            if not displaced:
                return table
            # Only the marks that came from the other class go back to it.
            if displaced.entry.is_free and not entry.is_free:
                table = table.with_change(table.get(entry.name), is_free=False)
            if displaced.entry.cost is not None and entry.cost is None:
                table = table.with_change(table.get(entry.name), cost=None)
            return table.with_former(displaced)

        def undo() -> None:
            self.learner.edit_classes(as_before)
            self._on_rename(name, entry.name)

        self._make(_Edit(f"renaming {entry.name}", do, undo))
        return f"renamed {entry.name} to {name}"

    def remove(self, entry: ClassEntry) -> None:
        """Take a class that nothing has taught out of the list."""

        def without_it(table: ClassTable) -> ClassTable:
            present = table.find(entry.name)  # An undone click may have taken the name along.
            return table.without_untaught(present) if present else table

        def do() -> None:
            self.learner.edit_classes(without_it)

        def undo() -> None:
            self.learner.edit_classes(lambda table: table.with_former(former))

        former = self.learner.snapshot().table.former(entry)
        self._make(_Edit(f"removing {entry.name}", do, undo))

    def add(self, about: str, redo: Callable[[], object], undo: Callable[[], object]) -> None:
        """Take note of an edit that has just been made."""
        self._push(_Edit(about, redo, undo))

    def undo(self) -> str:
        edit = self._done[-1] if self._done else self._teaching_of(self._record_of(None))
        edit.undo()
        if self._done:
            self._done.pop()
        self._undone.append(edit)
        return f"undid {edit.about}"

    def redo(self) -> str:
        if not self._undone:
            raise InputError("there is nothing to redo")
        edit = self._undone[-1]
        edit.do()
        self._done.append(self._undone.pop())
        return f"redid {edit.about}"

    def _record_of(self, number: int | None) -> ClickRecord:
        return self.learner.copy_click(number).click.record(self.learner.snapshot().table)

    def _teaching_of(self, record: ClickRecord) -> _Edit:
        """It holds the click only while that is taken back, since a network's is a whole scan."""
        copies: list[ClickCopy] = []

        def undo() -> None:
            copies[:] = [self.learner.copy_click(record.number)]
            self.learner.undo(record.number)

        def do() -> None:
            self.learner.redo(copies[0])
            copies.clear()

        return _Edit(_about(record), do, undo, record.number)

    def _make(self, edit: _Edit) -> None:
        edit.do()
        self._push(edit)

    def _push(self, edit: _Edit) -> None:
        self._done.append(edit)
        self._undone.clear()


def _renamed(table: ClassTable, old: str, new: str) -> ClassTable:
    """A name that waited is listed again first, as an undone click may have taken it along."""
    table = table.with_name(old)
    return table.with_new_name(table.get(old), new)


def _about(click: ClickRecord) -> str:
    return f"click {click.number} ({click.name})"
