"""A person's changes to a learner, in the order in which they can be undone and redone."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ..core.classes import ClassInfo, Color, class_id
from ..errors import InputError
from ..learner import Learner
from ..learner.editing import TakenClick, copy_of_click, redo_click, relabel_click, restyle_class
from ..learner.history import ClickRecord

_MOST = 100


class _Edit(NamedTuple):
    about: str
    do: Callable[[], object]
    undo: Callable[[], object]
    taught: int = 0  # The click that it made, if any.


class Edits:
    """Only the learning thread may change it. `on_rename` gets the old name and the new."""

    def __init__(self, learner: Learner, on_rename: Callable[[str, str], object]) -> None:
        self._learner, self._on_rename = learner, on_rename
        self._done: deque[_Edit] = deque(maxlen=_MOST)
        self._undone: list[_Edit] = []
        self.restyles = 0  # How often only a name or a colour has changed.

    @property
    def next_undo(self) -> str:
        """What `undo` would take back. Beyond the remembered edits, that is the last click."""
        done = self._done.copy()
        return done[-1].about if done else "".join(map(_about, self._learner.clicks[-1:]))

    @property
    def next_redo(self) -> str:
        return "".join(edit.about for edit in self._undone[-1:])

    def add_click(self) -> None:
        """Take note of the click that the learner has just got."""
        self._add(self._teaching_of(None))

    def delete(self, number: int | None = None) -> ClickRecord:
        """Take back that click, or the last."""
        record = copy_of_click(self._learner, number).click.record
        if number is None and self._done and self._done[-1].taught == record.number:
            self.undo()
        else:
            teaching = self._teaching_of(number)
            self._make(_Edit(f"deleting {teaching.about}", teaching.undo, teaching.do))
        return record

    def relabel(self, number: int, name: str) -> str:
        """Give a click another class."""
        click, was = copy_of_click(self._learner, number)
        if name != (old := click.record.name):
            give = partial(relabel_click, self._learner, number)
            about = f"giving click {number} to {name}"
            self._make(_Edit(about, partial(give, name), partial(give, old, was)))
        return f"click {number} now teaches {name}"

    def restyle(self, name: str, new_name: str | None, color: Color | None) -> str:
        """Give a class another name or colour."""
        old = self._learner.classes[class_id(self._learner.classes, name)]
        new = ClassInfo(old.name if new_name is None else new_name.strip(), color or old.color)
        about = f"{'recolouring' if new.name == old.name else 'renaming'} {old.name}"
        self._make(_Edit(about, partial(self._restyle, old, new), partial(self._restyle, new, old)))
        return f"recoloured {name}" if new.name == old.name else f"renamed {name} to {new.name}"

    def forget(self, name: str) -> None:
        """It cannot be undone, and earlier edits may rest on that class."""
        self._learner.forget(name)
        self._done.clear()
        self._undone.clear()

    def undo(self) -> str:
        edit = self._done[-1] if self._done else self._teaching_of(None)
        edit.undo()
        if self._done:
            self._done.pop()
        self._undone.append(edit)
        return f"undid {edit.about}"

    def redo(self) -> str:
        if not self._undone:
            raise InputError("there is nothing to redo")
        self._undone[-1].do()
        self._done.append(edit := self._undone.pop())
        return f"redid {edit.about}"

    def _teaching_of(self, number: int | None) -> _Edit:
        """It holds the click only while that is taken back, since a network's is a whole scan."""
        learner = self._learner
        taken: list[TakenClick] = []
        record = copy_of_click(learner, number).click.record

        def undo() -> None:
            taken[:] = [copy_of_click(learner, record.number)]
            learner.undo(record.number)

        def do() -> None:
            redo_click(learner, *taken)
            taken.clear()

        return _Edit(_about(record), do, undo, record.number)

    def _restyle(self, old: ClassInfo, new: ClassInfo) -> None:
        restyle_class(self._learner, old.name, new)
        self._on_rename(old.name, new.name)
        self.restyles += 1

    def _make(self, edit: _Edit) -> None:
        edit.do()
        self._add(edit)

    def _add(self, edit: _Edit) -> None:
        self._done.append(edit)
        self._undone.clear()


def _about(click: ClickRecord) -> str:
    return f"click {click.number} ({click.name})"
