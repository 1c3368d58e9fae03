"""The labels that stand for a recording's clouds whatever the model says: checked, or its own."""

from collections.abc import Callable, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from ..core.classes import ClassInfo, name_key
from ..core.scan import UNLABELLED, Array, Labels, Scan, class_ids_in
from ..core.set_by import SetBy
from ..corrections.claims import Overrides
from ..io.pointcloud2 import Cloud
from ..learner.class_entry import ClassEntry
from ..learner.class_table import ClassTable
from ..learner.journal import Journal
from ..learner.matching import renumbered, with_adopted
from .checked import CheckedScans, NamedLabels
from .existing import ExistingLabels


class StoredLabels:
    """Gives them a model's ids. They teach it nothing. Its `journal` knows of renamed classes."""

    def __init__(
        self,
        checked: CheckedScans,
        existing: ExistingLabels | None,
        journal: Callable[[], Journal],
    ) -> None:
        self.checked = checked
        self.existing = existing
        self.has_existing = bool(existing and existing.classes)  # Or a cloud has shown some.
        self._journal = journal
        self._read: WeakKeyDictionary[Scan, NamedLabels | None] = WeakKeyDictionary()

    def with_classes(self, cloud: Cloud, table: ClassTable) -> ClassTable:
        """The table with all classes that this cloud's labels have."""
        named = self.checked.get(cloud.scan.key) or self._existing_in(cloud)
        return self._ids_of(named, table)[0] if named else table

    def of(self, cloud: Cloud, table: ClassTable) -> Overrides | None:
        checked = self.checked.get(cloud.scan.key)
        if not (named := checked or self._existing_in(cloud)):
            return None
        labels = renumbered(named.labels, self._ids_of(named, table)[1])
        if checked:
            return Overrides(labels, cloud.scan.valid * np.uint8(SetBy.CHECKED))
        return Overrides(labels, (labels != UNLABELLED) * np.uint8(SetBy.INPUT))

    def are_unchanged(self, cloud: Cloud, labels: Labels, table: ClassTable) -> Array | None:
        """Whether each of these labels is the one that the cloud had, if it had any."""
        if not (named := self._existing_in(cloud)):
            return None
        return labels == renumbered(named.labels, self._ids_of(named, table)[1])

    def _existing_in(self, cloud: Cloud) -> NamedLabels | None:
        if self.existing and cloud.scan not in self._read:
            found = self.existing.of(cloud)
            self.has_existing |= found is not None
            self._read[cloud.scan] = found and _of_valid(cloud.scan, *found)
        return self._read.get(cloud.scan)

    def _ids_of(self, named: NamedLabels, table: ClassTable) -> tuple[ClassTable, dict[int, int]]:
        ids = {}
        for place, (info, uid) in enumerate(zip(named.classes, named.uids, strict=True)):
            entry = self._entry_for(info.name, uid, table)
            if entry and entry.id is not None and entry.is_listed:
                ids[place] = entry.id
            else:
                wanted = info._replace(name=entry.name) if entry else info
                table, adopted = with_adopted(table, [wanted])
                ids[place] = adopted[0]
        return table, ids

    def _entry_for(self, name: str, uid: str, table: ClassTable) -> ClassEntry | None:
        """The class with that identity, or else with that name, now or before it was renamed."""
        if entry := next((each for each in table.entries if uid in each.uids), table.find(name)):
            return entry
        journal = self._journal()
        for entry in table.entries:
            earlier = (value for own in entry.uids for value in journal.values((own, "name")))
            if name_key(name) in map(name_key, earlier):
                return entry
        return None


def _of_valid(scan: Scan, labels: Labels, table: Sequence[ClassInfo]) -> NamedLabels:
    labels = np.where(scan.valid, labels, UNLABELLED).astype(np.uint16)
    return NamedLabels.of(labels, {n: (table[n], "") for n in class_ids_in(labels)})
