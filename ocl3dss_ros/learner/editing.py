"""What a person does to a learner besides clicking: boxes, clicks learned again, and names."""

from collections.abc import Mapping

import numpy as np

from ..core.classes import ClassInfo, Color, class_id, find_class
from ..core.scan import Array, Scan
from ..errors import InputError
from ..methods.method import State
from ..settings import comma_list
from .checks import checked_position, require_name
from .clicks import Position
from .history import ClickCopy, ClickRecord
from .learner import Learner


def teach_box(learner: Learner, scan: Scan, points: Array, name: str) -> ClickRecord:
    """Learn that these valid points are of a class. They count as one click, at their median."""
    require_name(name)
    position = checked_position(np.median(scan.xyz[points], axis=0))
    valid = np.flatnonzero(scan.valid)
    with learner._clicking(name) as clicked:
        return learner._history.teach(scan[valid], valid.searchsorted(points), position, clicked)


def describe_last_click(learner: Learner, position: Position, note: State) -> None:
    """List it as it was made, whatever rotated it since, and keep a note with it."""
    history = learner._history
    history.records[-1] = record = history.records[-1]._replace(position=checked_position(position))
    history.notes[record.number] = note


def notes_of(learner: Learner) -> Mapping[int, State]:
    """The clicks' notes, by their numbers."""
    return dict(learner._history.notes)


def copy_of_click(learner: Learner, number: int | None = None) -> ClickCopy:
    """That click or the last, for `redo_click`."""
    with learner._lock:
        return learner._history.copy_of(number)


def redo_click(learner: Learner, click: ClickCopy, name: str, color: Color | None) -> ClickRecord:
    """Learn a click again, as `name` alone. `color` is for a class that this makes."""
    require_name(name)
    with learner._lock:
        history, number = learner._history, click.record.number
        if all(record.number != number for record in history.records):
            with learner._clicking(name, color) as clicked:
                return history.redo(click, clicked)
        was = learner.classes[class_id(learner.classes, history.copy_of(number).record.name)]
        learner._undo(number)
        try:
            return redo_click(learner, click, name, color)
        except Exception:
            redo_click(learner, click, *was)
            raise


def restyle_class(learner: Learner, name: str, new: ClassInfo) -> None:
    """Give a class another name or colour. It keeps its id and all that it was taught."""
    require_name(new.name)
    with learner._lock:
        entries, new = [*learner.classes], new._replace(name=new.name.strip())
        number = class_id(entries, name)
        if new.name != entries[number].name:
            if find_class(entries, new.name) not in (None, number):
                raise InputError(f"there is a class '{new.name}' already: choose another name")
            if number < len(comma_list(learner.settings.classes or "")):
                raise InputError(f"'{name}' is named by the setting classes, so it keeps its name")
        entries[number] = new
        learner._table.entries = entries
        learner._history.rename(number, new.name)
        learner._publish()
