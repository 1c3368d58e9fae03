"""Matches the classes of one table with those of another, by name."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import TypeAlias

import numpy as np

from ..core.classes import SKIPPED, ClassInfo, name_key, new_class
from ..core.colors import new_color, stands_apart
from ..core.scan import UNLABELLED, Labels
from .class_table import ClassTable

Table: TypeAlias = Sequence[ClassInfo]

_ALIKE = 0.75
"""The least similarity of two spellings. At difflib's default, bench would pass for fence."""


def with_matched(table: ClassTable, classes: Table) -> tuple[ClassTable, dict[int, int]]:
    """The table with every class of a list by id, and for each id of the list, the table's."""
    # An exact spelling wins, as in find_class, which is too slow for thousands of names.
    exact = {entry.name: number for number, entry in table.of_id.items()}
    loose = {name_key(name): number for name, number in reversed(exact.items())}
    retired = {name: number for number, name in table.retired.items()}
    named = {number: info for number, info in enumerate(classes) if info.name}
    used = table.used_ids()
    added: dict[int, ClassInfo] = {}
    taken = list(table.colors)
    ids = {}
    # Numbered ones go first, because the labels that made them will come with the same ids again.
    claims = {n for n, info in named.items() if info.name == f"class {n}" and n not in used}
    for number in sorted(named, key=lambda number: number not in claims):
        info = named[number]
        key = name_key(info.name)
        if key not in loose:
            is_vacant = number in claims or number > max(used, default=-1)
            new_id = retired.get(key, number if is_vacant else None)
            loose[key] = new_id = table.next_id(used) if new_id is None else new_id
            used.add(new_id)
            # A chosen colour, such as a data set's, stays unless a class of the table has its like.
            is_chosen = info != new_class(info.name, number)
            if not (is_chosen and stands_apart(info.color, table.colors)):
                info = ClassInfo(info.name, new_color(info.name, new_id, taken))
            added[new_id] = info
            taken.append(info.color)
        ids[number] = exact.get(info.name, loose[key])
    by_id = [added.get(number, SKIPPED) for number in range(max(added, default=-1) + 1)]
    return table.with_classes(by_id, "labels"), dict(sorted(ids.items()))


def with_adopted(table: ClassTable, classes: Table) -> tuple[ClassTable, dict[int, int]]:
    """The same, for the classes of labels that are about to be learned."""
    table, ids = with_matched(table, classes)
    # A class that clicks made now has another source, so it outlasts its last click.
    clicked = [number for number in ids.values() if table.of_id[number].origin == "clicks"]
    table = table.with_changes(clicked, origin="labels")
    return table.with_changes({*ids.values()}, is_listed=True), ids


def succeeding(table: ClassTable, old: ClassTable) -> ClassTable:
    """The table of a model that takes another's place. No new class gets an id of the old one."""
    names = {number: name_key(entry.name) for number, entry in old.of_id.items()}
    retired = dict.fromkeys(old.forgotten, "") | old.retired | names | table.retired
    in_use = {*table.of_id, *table.forgotten}
    return replace(
        table,
        retired={number: name for number, name in retired.items() if number not in in_use},
        first_new_id=max(table.first_new_id, old.first_new_id),
    )


def changed_meanings(table: ClassTable, old: ClassTable) -> list[str]:
    """A phrase for each id that both tables have learned, as different classes."""
    pairs = [(old.of_id[n], table.of_id[n]) for n in table.learned if n in old.learned]
    return [
        f"id {now.id} is now {now.name}, not {was.name}"
        for was, now in pairs
        if name_key(now.name) != name_key(was.name)
    ]


def renumbered(labels: Labels, ids: Mapping[int, int]) -> Labels:
    """The labels with the ids that `with_matched` gave. Any other value stays."""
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
