"""The settings free_classes, class_costs and words, which only write into the class table."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..core.classes import Word, name_key, parse_words
from ..errors import suggestion
from ..settings import comma_list
from ..settings.robot import costs_by_name
from .class_table import ClassTable
from .journal import Journal

TABLE_SETTINGS = ("free_classes", "class_costs", "words")


def with_settings(table: ClassTable, values: Mapping[str, Any]) -> ClassTable:
    """The table with those of the three that `values` has. None clears one."""
    if "free_classes" in values:
        free = dict.fromkeys(comma_list(values["free_classes"] or ""), True)
        table = _with_marks(table, "is_free", free, False)
    if "class_costs" in values:
        table = _with_marks(table, "cost", costs_by_name(values["class_costs"] or ""), None)
    if "words" in values:
        table = with_words(table, parse_words(values["words"] or ""))
    if values.keys() & {"free_classes", "class_costs"}:
        # A waiting name that only a mark brought, such as a typo, goes with it.
        kept = (entry for entry in table.entries if entry.origin != "marks" or entry.is_marked)
        table = replace(table, entries=tuple(kept))
    return table


def following_renames(
    values: Mapping[str, Any], table: ClassTable, journal: Journal
) -> dict[str, Any]:
    """The values with today's name for each marked class that they give by an earlier one.

    A launch file outlasts a renaming. An unmarked class may have had that name by mistake.
    """

    def now(name: str, marked: Collection[str]) -> str:
        for entry in map(table.get, () if table.find(name) else marked):
            earlier = (value for uid in entry.uids for value in journal.values((uid, "name")))
            if name_key(name) in map(name_key, earlier):
                return entry.name
        return name

    changed = dict(values)
    if free := values.get("free_classes"):
        changed["free_classes"] = ",".join(now(name, table.free_names) for name in comma_list(free))
    if costs := values.get("class_costs"):
        renamed = {now(name, table.costs): cost for name, cost in costs_by_name(costs).items()}
        changed["class_costs"] = ",".join(f"{name}={cost}" for name, cost in renamed.items())
    return changed


def as_settings(table: ClassTable) -> dict[str, str]:
    """The values of the three."""
    return {
        "free_classes": ",".join(table.free_names),
        "class_costs": ",".join(f"{name}={cost}" for name, cost in table.costs.items()),
        "words": ",".join(map(str, table.words.values())),
    }


def with_words(table: ClassTable, words: Sequence[Word]) -> ClassTable:
    """Make these the words. An untaught class that only a word made goes with it."""
    names = {name_key(word.name) for word in words}
    dropped = [number for number, word in table.words.items() if name_key(word.name) not in names]
    table = table.with_changes(table.words, descriptions=(), word_place=0)
    for number in dropped:
        if table.of_id[number].is_removable:
            table = table.without_id(table.of_id[number])
    for place, word in enumerate(words):
        table = table.with_id(word.name)
        entry = table.get(word.name)
        # A class that clicks made now has another source, so it outlasts its last click.
        origin = "words" if entry.origin == "clicks" else entry.origin
        values = {"descriptions": word.descriptions, "word_place": place, "is_listed": True}
        table = table.with_change(entry, origin=origin, **values)
    return table


def with_earlier_marks(table: ClassTable, old: ClassTable) -> ClassTable:
    """A new model's table with the old one's words, and its marks on what is learned already."""
    for earlier in old.entries:
        entry = table.find(earlier.name)
        if entry and entry.is_learned and earlier.is_listed:
            table = table.with_change(entry, is_free=earlier.is_free, cost=earlier.cost)
    return with_words(table, [*old.words.values()])


def unknown_marks(table: ClassTable) -> dict[tuple[str, str], str]:
    """A warning for each mark on a name that has no id yet, by its kind and that name."""
    known = [entry.name for entry in table.of_id.values()]
    warnings = {}
    for entry in table.entries:
        if entry.id is None and entry.is_marked:
            fault = f"'{entry.name}' is no class, so it"
            hint = suggestion(entry.name, known, "teach it, or mend the name")
            if entry.is_free:
                warnings["free", entry.name] = f"free_classes: {fault} frees nothing: {hint}"
            if entry.cost is not None:
                warnings["cost", entry.name] = f"class_costs: {fault} costs nothing: {hint}"
    return warnings


def _with_marks(
    table: ClassTable, field: str, values: Mapping[str, Any], default: Any
) -> ClassTable:
    entries = (entry._replace(**{field: default}) for entry in table.entries)
    table = replace(table, entries=tuple(entries))
    for name, value in values.items():
        table = table.with_name(name, "marks")
        table = table.with_change(table.get(name), **{field: value})
    return table
