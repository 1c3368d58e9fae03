"""Matches the classes of several models by name, into one table."""

import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import TypeAlias

import numpy as np

from ..core.classes import FORGOTTEN, MAX_CLASSES, SKIPPED, ClassInfo, name_key, new_class
from ..core.scan import UNLABELLED, Labels
from ..errors import InputError

Table: TypeAlias = Sequence[ClassInfo]

_ALIKE = 0.75
"""The least similarity of two spellings. At difflib's default, bench would pass for fence."""


def merged_table(tables: Sequence[Table]) -> list[ClassInfo]:
    """The first table, with every class that only the others have."""
    first, *others = tables
    merged = {number: info for number, info in enumerate(first) if info != SKIPPED}
    known = {name_key(info.name) for info in first}
    places = [place for table in others for place in enumerate(table)]
    # These go first, because the labels that made them will come with the same ids again.
    for number, info in places:
        if info.name == f"class {number}" and info.name not in known and number not in merged:
            merged[number] = info
            known.add(info.name)
    for number, info in places:
        if info == FORGOTTEN and number >= len(first):
            merged.setdefault(number, FORGOTTEN)
    # As for a click's class, an id that labels have skipped is the last resort.
    skipped = {n for table in tables for n, info in enumerate(table) if info == SKIPPED}
    unused = (number for number in range(MAX_CLASSES) if number not in merged)
    free = iter(sorted(unused, key=lambda number: number in skipped))
    for number, info in places:
        if info.name and name_key(info.name) not in known:
            if (new_id := next(free, None)) is None:
                raise InputError(f"the models need over {MAX_CLASSES} class ids: merge fewer")
            # A data set's colour stays. One that came from the id would be another class's too.
            is_chosen = info != new_class(info.name, number)
            merged[new_id] = info if is_chosen else new_class(info.name, new_id)
            known.add(name_key(info.name))
    length = max(len(first), max(merged, default=-1) + 1)
    return [merged.get(number, SKIPPED) for number in range(length)]


def ids_in(merged: Table, table: Table) -> dict[int, int]:
    """For the id of each class in `table`, its id in `merged`."""
    # An exact spelling wins, as in find_class, which is too slow for thousands of names.
    exact = {info.name: number for number, info in enumerate(merged)}
    loose = {name_key(name): number for name, number in reversed(exact.items())}
    return {
        number: exact.get(info.name, loose[name_key(info.name)])
        for number, info in enumerate(table)
        if info.name
    }


def renumbered(labels: Labels, ids: Mapping[int, int]) -> Labels:
    """The labels with the ids that `ids_in` gave. Any other value stays."""
    lookup = np.arange(UNLABELLED + 1, dtype=np.uint16)
    lookup[[*ids]] = [*ids.values()]
    return lookup[labels]


def similar_names(tables: Sequence[Table]) -> Iterator[tuple[str, str]]:
    """Pairs of names that may be one class. Two that any one model tells apart are not."""
    names = [{name_key(info.name): info.name for info in table if info.name} for table in tables]
    earlier: dict[str, str] = {}
    for own in names:
        for key in (key for key in own if key not in earlier):
            beside = {other for each in names if key in each for other in each}
            # A number tells classes apart on purpose, as in "class 7" and "class 8".
            stem = _without_digits(key)
            rivals = [k for k in earlier if k not in beside and _without_digits(k) != stem]
            for match in get_close_matches(key, rivals, n=1, cutoff=_ALIKE):
                yield earlier[match], own[key]
        earlier = own | earlier


def _without_digits(name: str) -> str:
    return re.sub(r"\d+", "", name)
