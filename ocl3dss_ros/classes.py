"""The names and colours of classes. A class's id is its place in its table."""

import colorsys
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .errors import InputError, suggestion
from .scan import Array

MAX_CLASSES = 4096
UNLABELLED_COLOR = (128, 128, 128)


class ClassInfo(NamedTuple):
    name: str
    color: tuple[int, int, int]


FORGOTTEN = ClassInfo("", UNLABELLED_COLOR)
"""It holds the place of a class that is gone, so that no other gets its id."""


def new_class(name: str, class_id: int) -> ClassInfo:
    """A class whose hue, by steps of the golden angle, stands apart from the earlier ones."""
    value = (1.0, 0.75)[class_id // 8 % 2]
    red, green, blue = colorsys.hsv_to_rgb(class_id * 0.618034 % 1, 0.8, value)
    return ClassInfo(name, (round(255 * red), round(255 * green), round(255 * blue)))


def find_class(table: Sequence[ClassInfo], name: str) -> int | None:
    wanted = name.strip().casefold()
    return next((n for n, c in enumerate(table) if wanted and c.name.casefold() == wanted), None)


def class_id(table: Sequence[ClassInfo], name: str) -> int:
    if (number := find_class(table, name)) is None:
        names = [info.name.casefold() for info in table if info.name]
        hint = suggestion(name, names) if names else "there are none yet"
        raise InputError(f"unknown class '{name}': {hint}")
    return number


def extended(table: Sequence[ClassInfo], names: Sequence[str]) -> list[ClassInfo]:
    """The table with `names` for ids 0, 1, ... They must agree with those that it has."""
    for number, (info, name) in enumerate(zip(table, names, strict=False)):
        if info.name.casefold() not in (name.casefold(), FORGOTTEN.name):
            raise InputError(
                f"classes: id {number} is {info.name} in the saved learner, not {name}: "
                "list its classes first, or use another checkpoint"
            )
    added = [new_class(name, number) for number, name in enumerate(names)][len(table) :]
    if twice := [info.name for info in added if find_class(table, info.name) is not None]:
        raise InputError(f"classes: {twice[0]} has another id in the saved learner")
    return [*table, *added]


def colors_of(table: Sequence[ClassInfo], labels: Array) -> Array:
    """N x 3 bytes. Labels outside the table are grey."""
    palette = np.array([*(info.color for info in table), UNLABELLED_COLOR], np.uint8)
    return palette.take(np.minimum(labels, len(table)), axis=0)
