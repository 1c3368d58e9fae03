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


def new_class(name: str, class_id: int) -> ClassInfo:
    """A class whose hue, by steps of the golden angle, stands apart from the earlier ones."""
    value = (1.0, 0.75)[class_id // 8 % 2]
    red, green, blue = colorsys.hsv_to_rgb(class_id * 0.618034 % 1, 0.8, value)
    return ClassInfo(name, (round(255 * red), round(255 * green), round(255 * blue)))


def class_id(table: Sequence[ClassInfo], name: str) -> int:
    names = [info.name.casefold() for info in table]
    if name.strip().casefold() not in names:
        raise InputError(f"unknown class '{name}': {suggestion(name, names)}")
    return names.index(name.strip().casefold())


def colors_of(table: Sequence[ClassInfo], labels: Array) -> Array:
    """N x 3 bytes. Labels outside the table are grey."""
    palette = np.array([*(info.color for info in table), UNLABELLED_COLOR], np.uint8)
    return palette.take(np.minimum(labels, len(table)), axis=0)
