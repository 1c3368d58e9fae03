"""The names and colours of classes. A class's id is its place in its table."""

import colorsys
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .errors import InputError, suggestion
from .names import name_key
from .scan import UNLABELLED, Array

MAX_CLASSES = 4096
UNLABELLED_COLOR = (128, 128, 128)


class ClassInfo(NamedTuple):
    name: str
    color: tuple[int, int, int]


FORGOTTEN = ClassInfo("", UNLABELLED_COLOR)
"""It holds the place of a class that is gone, so that no other gets its id."""
SKIPPED = ClassInfo("", (0, 0, 0))
"""It holds the place of an id that labels have passed over. A later class may take it."""
_VOID_IDS = (255, MAX_CLASSES - 1)
"""With every bit set, they are what other programs write for unlabelled."""


def new_class(name: str, class_id: int) -> ClassInfo:
    """A class whose hue, by steps of the golden angle, stands apart from the earlier ones."""
    value = (1.0, 0.75)[class_id // 8 % 2]
    red, green, blue = colorsys.hsv_to_rgb(class_id * 0.618034 % 1, 0.8, value)
    return ClassInfo(name, (round(255 * red), round(255 * green), round(255 * blue)))


def find_class(table: Sequence[ClassInfo], name: str) -> int | None:
    wanted = name_key(name)
    found = [n for n, info in enumerate(table) if wanted and name_key(info.name) == wanted]
    # Release 0.1.0 could save two spellings as two classes, and each stays within reach.
    return min(found, key=lambda n: table[n].name != name.strip(), default=None)


def class_id(table: Sequence[ClassInfo], name: str) -> int:
    if (number := find_class(table, name)) is None:
        names = [info.name.casefold() for info in table if info.name]
        hint = suggestion(name, names) if names else "there are none yet"
        raise InputError(f"unknown class '{name}': {hint}")
    return number


def extended(table: Sequence[ClassInfo], names: Sequence[str]) -> list[ClassInfo]:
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


def with_ids(table: Sequence[ClassInfo], ids: Sequence[int]) -> list[ClassInfo]:
    """The table with a numbered class for each of `ids` that it lacks, and for no other."""
    table = _padded(table, max(ids) + 1)
    for number in sorted(number for number in ids if table[number] == SKIPPED):
        if number in _VOID_IDS and table[number - 1] == SKIPPED:
            raise InputError(
                f"class id {number} looks like a mark for unlabelled points: "
                f"give those {UNLABELLED}, or give the class another id"
            )
        table[number] = new_class(f"class {number}", number)
    return table


def with_name(table: Sequence[ClassInfo], name: str) -> tuple[list[ClassInfo], int]:
    """The table with a new class, and its id: the next one, or else the last that was skipped."""
    number = len(table)
    if number == MAX_CLASSES:
        if SKIPPED not in table:
            raise InputError(f"name: all {MAX_CLASSES} class ids are in use")
        number = max(n for n, info in enumerate(table) if info == SKIPPED)
    return [*table[:number], new_class(name, number), *table[number + 1 :]], number


def _padded(table: Sequence[ClassInfo], length: int) -> list[ClassInfo]:
    return [*table, *[SKIPPED] * (length - len(table))]


def colors_of(table: Sequence[ClassInfo], labels: Array) -> Array:
    """N x 3 bytes. Labels outside the table are grey."""
    palette = np.array([*(info.color for info in table), UNLABELLED_COLOR], np.uint8)
    return palette.take(np.minimum(labels, len(table)), axis=0)
