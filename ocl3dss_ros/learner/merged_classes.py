"""The class table of a merged model, as its journal has it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..core.classes import SKIPPED, ClassInfo, name_key, new_class
from ..methods.analytic.memory import Source
from .class_entry import ClassEntry
from .class_table import ClassTable
from .journal import ABSENT, Field, Journal, prevailing
from .matching import succeeding, with_matched
from .saved import SavedModel


def merged_table(
    models: Sequence[SavedModel], journal: Journal, sources: Mapping[str, Source]
) -> ClassTable:
    """Classes that have come to the same name are one. The first model's keep their ids."""
    taught: dict[str, list[Source]] = {}
    for uid, source in sources.items():
        taught.setdefault(journal.value((uid, "class")), []).append(source)
    known: dict[str, list[ClassEntry]] = {}
    for model in models:
        for entry in model.table.entries:
            for uid in entry.uids:
                known.setdefault(uid, []).append(entry)
    groups: dict[str, list[str]] = {}
    for uid in known | taught:
        groups.setdefault(name_key(journal.value((uid, "name"))), []).append(uid)
    declared = {uid for model in models for uid in _declared(model)}
    entries = []
    for uids in groups.values():
        # One robot's forgotten class has no say in another's of the same name.
        uids = [u for u in uids if u in taught or journal.value((u, "is_listed"))] or uids
        earlier = [entry for uid in uids for entry in known.get(uid, ())]
        own = [source for uid in uids for source in taught.get(uid, ())]
        entry = _entry(uids, earlier, own, journal)
        if entry.is_listed and declared.intersection(uids):
            entry = entry._replace(is_started=True, has_scans=True)
        if not entry.is_started and entry.origin == "clicks":  # It goes with its last click.
            is_waiting = entry.is_marked or all(each.id is None for each in earlier)
            if is_waiting and entry.is_listed:
                entries.append(entry._replace(id=None, color=None))
        elif entry.is_listed or not entry.is_removable:
            entries.append(entry)
    return _numbered(entries, [model.table for model in models], journal)


def _declared(model: SavedModel) -> list[str]:
    """The classes that a task has declared, and that have had no label yet."""
    taught = {source["class_id"] for source in model.source_headers}
    entries = [e for n, e in model.table.of_id.items() if e.is_started and n not in taught]
    return [uid for entry in entries for uid in entry.uids]


def _entry(
    uids: Sequence[str], earlier: Sequence[ClassEntry], sources: Sequence[Source], journal: Journal
) -> ClassEntry:
    """A merged class, with the id and the colour that it has in the first model to give it any."""

    def value(field: Field) -> Any:
        edits = journal.latest_among(uids, field)
        return prevailing(edits).value if edits else ABSENT[field]

    name = journal.value((uids[0], "name"))
    numbered = [entry for entry in earlier if entry.id is not None]
    like = (numbered or earlier or [ClassEntry(name)])[0]
    # A class goes with its last click only if no model has it for another reason.
    lasting = {entry.origin for entry in numbered} - {"clicks"}
    origin = like.origin
    if lasting and origin in ("clicks", "words"):
        origin = "words" if lasting == {"words"} else "labels"
    is_wanted = (
        bool(sources or value("is_free") or value("descriptions")) or value("cost") is not None
    )
    return ClassEntry(
        name,
        like.id,
        like.color,
        is_free=value("is_free"),
        cost=value("cost"),
        origin=origin,
        is_listed=is_wanted or any(journal.value((uid, "is_listed")) for uid in uids),
        is_started=bool(sources),
        has_scans=any(source.kind != "clicks" or source.depth for source in sources),
        descriptions=value("descriptions"),
        word_place=next((entry.word_place for entry in earlier if entry.descriptions), 0),
        uids=tuple(uids),
    )


def _numbered(entries: list[ClassEntry], tables: list[ClassTable], journal: Journal) -> ClassTable:
    """The table of these classes, with the first model's ids and colours, and new ones after."""
    first, *others = tables
    kept = _kept_ids(entries, first)
    table = succeeding(ClassTable(tuple(kept.values()), first.forgotten), first)
    new = [place for place, entry in enumerate(entries) if entry.id is not None or entry.is_started]
    new = [place for place in new if place not in kept]
    # Labels will come with a numbered class's id again, so it has the first claim to that.
    used = table.used_ids()
    claims = {f"class {entry.id}": entry for entry in entries if entry.id not in used}
    for place in sorted(new, key=lambda place: claims.get(entries[place].name) != entries[place]):
        entry = entries[place]
        was = entry.id or 0
        info = ClassInfo(entry.name, entry.color) if entry.color else new_class(entry.name, was)
        table, ids = with_matched(table, [*[SKIPPED] * was, info])
        origin = "labels" if entry.origin in ("setting", "dataset") else entry.origin
        kept[place] = entry._replace(id=ids[was], color=table.of_id[ids[was]].color, origin=origin)
    merged = (_recoloured(kept.get(place, entry), journal) for place, entry in enumerate(entries))
    table = replace(table, entries=tuple(merged))
    for other in others:
        table = replace(table, forgotten=table.forgotten | (other.forgotten - table.used_ids()))
        table = succeeding(table, replace(other, entries=()))
    return table


def _kept_ids(entries: list[ClassEntry], first: ClassTable) -> dict[int, ClassEntry]:
    """By their places, the classes that the first model has, with its ids and colours."""
    place_of = {uid: place for place, entry in enumerate(entries) for uid in entry.uids}
    kept: dict[int, ClassEntry] = {}
    for own in first.of_id.values():
        places = [place_of[uid] for uid in own.uids if uid in place_of]
        places = [place for place in places if place not in kept and entries[place].id is not None]
        if places:  # Where it has split, the part that has kept its name.
            place = min(places, key=lambda place: entries[place].name != own.name)
            kept[place] = entries[place]._replace(id=own.id, color=own.color)
    return kept


def _recoloured(entry: ClassEntry, journal: Journal) -> ClassEntry:
    edits = journal.latest_among(entry.uids, "color")
    return entry._replace(color=prevailing(edits).value) if edits and entry.color else entry
