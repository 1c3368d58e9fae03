"""The order of the classes, and their division into tasks."""

from collections.abc import Sequence

import numpy as np

from ..classes import ClassInfo, class_id
from ..errors import InputError, suggestion
from ..scan import Array
from ..settings import Settings, comma_list

_NAMED = ("standard", "easy_to_difficult", "difficult_to_easy")


def class_order(order: str, table: Sequence[ClassInfo], points: Array) -> tuple[int, ...]:
    """`points` counts each class in the training set: the more, the easier."""
    easy_first = tuple(np.argsort(-points, kind="stable").tolist())
    named = dict(zip(_NAMED, (tuple(range(len(table))), easy_first, easy_first[::-1]), strict=True))
    if order.lower() in named:
        return named[order.lower()]
    ids: list[int] = []
    for name in comma_list(order) or [order]:
        try:
            number = class_id(table, name)
        except InputError:
            hint = suggestion(name, [*(info.name for info in table), *_NAMED])
            raise InputError(f"order: unknown class or order '{name}': {hint}") from None
        if number in ids:
            raise InputError(f"order: '{name}' comes twice: name each class once")
        ids.append(number)
    return tuple(ids)


def class_groups(settings: Settings, order: tuple[int, ...]) -> list[tuple[int, ...]]:
    """The classes of each task."""
    if settings.strategy == "joint":
        return [order]
    size = settings.classes_per_task
    first = settings.first_task_classes or size
    if first > len(order):
        name = "first_task_classes" if settings.first_task_classes else "classes_per_task"
        raise InputError(f"{name}: {first} is more than the {len(order)} classes of this run")
    return [order[:first], *(order[i : i + size] for i in range(first, len(order), size))]
