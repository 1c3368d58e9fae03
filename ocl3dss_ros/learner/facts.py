"""What a model's journal follows: the identities of its classes, and the facts about them."""

from collections.abc import Mapping
from dataclasses import replace

from ..core.classes import name_key
from ..core.seeds import new_uid
from .class_table import ClassTable
from .journal import Facts, Field, Journal

_CLASS_FIELDS: tuple[Field, ...] = ("name", "is_listed", "color", "is_free", "cost", "descriptions")


def with_identities(table: ClassTable, journal: Journal) -> ClassTable:
    """Give each new class an identity.

    One that a list names, such as a data set's, has the same on every robot. A name that a person
    typed may be a slip, so mending it must not rename another robot's class.
    """
    if all(entry.uids for entry in table.entries):
        return table
    taken = {uid for entry in table.entries for uid in entry.uids}
    entries = []
    for entry in table.entries:
        if not entry.uids:
            uid = name_key(entry.name)
            is_vacant = uid not in taken and name_key(journal.value((uid, "name")) or uid) == uid
            if not is_vacant or entry.origin == "clicks":
                uid = new_uid()
            entry = entry._replace(uids=(uid,))
            taken.update(entry.uids)
        entries.append(entry)
    return replace(table, entries=tuple(entries))


def facts_of(table: ClassTable, class_ids: Mapping[str, int], journal: Journal) -> Facts:
    """`class_ids` has the class of each click and other source, by its identity."""
    facts: Facts = {
        (uid, field): getattr(entry, field)
        for entry in table.entries
        for uid in entry.uids
        for field in _CLASS_FIELDS
        if field != "color" or entry.color
    }
    for uid, class_id in class_ids.items():
        # A merged class has several identities, and each source stays with its own.
        uids = table.of_id[class_id].uids
        own = journal.value((uid, "class")) if len(uids) > 1 else None
        facts[uid, "class"] = own if own in uids else uids[0]
    return facts
