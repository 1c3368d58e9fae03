"""What a person does to a learner besides clicking: boxes, clicks learned again, and names."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from ..core.classes import ClassInfo, class_id, find_class
from ..core.scan import Array, Scan
from ..errors import InputError
from ..methods.method import State
from ..settings import comma_list
from .checks import checked_position, require_name
from .class_table import FORGOTTEN, Former
from .clicks import Position
from .history import ClickCopy, ClickRecord
from .learner import Learner
from .matching import ids_in, merged_table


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


class TakenClick(NamedTuple):
    """A click as it stood, with its class."""

    click: ClickCopy
    was: Former


def copy_of_click(learner: Learner, number: int | None = None) -> TakenClick:
    """That click or the last, for `redo_click`."""
    with learner._lock:
        click = learner._history.copy_of(number)
        own = class_id(learner.classes, click.record.name)
        return TakenClick(click, Former(own, learner.classes[own].color))


def redo_click(learner: Learner, taken: TakenClick) -> None:
    """Learn a click again that was taken back. Its class comes back with it."""
    with learner._clicking(taken.click.record.name, taken.was) as clicked:
        learner._history.redo(taken.click, clicked)


def relabel_click(learner: Learner, number: int, name: str, was: Former | None = None) -> None:
    """Give a click another class, in one step."""
    require_name(name)
    with learner._lock:
        taken = copy_of_click(learner, number)
        learner._undo(number)
        try:
            with learner._clicking(name, was) as clicked:
                learner._history.redo(taken.click, clicked)
        except Exception:
            redo_click(learner, taken)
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


def adopt_classes(learner: Learner, table: Sequence[ClassInfo]) -> dict[int, int]:
    """For each id of a table, the learner's for that name. A new class is not learned yet."""
    with learner._lock:
        merged = merged_table([learner.classes, table])
        ids = ids_in(merged, table)
        learner._history.made -= {*ids.values()}  # Or one would go with its last click.
        if merged != learner._table.entries:
            learner._table.entries = merged
            learner._publish()
        return ids


def drop_unused_classes(learner: Learner, ids: Collection[int]) -> None:
    """Take those of these classes that are not learned out of the table."""
    with learner._lock:
        entries = [*learner.classes]
        for number in (unused := sorted({*ids} - {*learner._table.started}, reverse=True)):
            entries[number : number + 1] = [] if number == len(entries) - 1 else [FORGOTTEN]
        if unused:
            learner._table.entries = entries
            learner._publish()


@contextmanager
def solving_last(learner: Learner) -> Iterator[None]:
    """Round much learning that nobody watches. Unlike `start_task`, it needs no classes."""
    learner._in_task = True
    yield
    learner.finish_task()
