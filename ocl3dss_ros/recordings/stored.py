"""The labels that stand for a recording's clouds whatever the model says: checked, or its own."""

from collections.abc import Sequence
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

from ..core.classes import ClassInfo, name_key
from ..core.scan import UNLABELLED, Array, Labels, Scan, class_ids_in
from ..io.pointcloud2 import Cloud
from ..learner.class_table import ClassTable
from ..learner.matching import renumbered, with_adopted
from ..result import StoredScan
from .bindings import Binding, Bindings
from .checked import CheckedScans, NamedLabels, checked_folder
from .existing import ExistingLabels


class StoredLabels:
    """Gives them the ids of a checkpoint's model. They teach it nothing."""

    def __init__(self, checkpoint: Path, existing: ExistingLabels | None) -> None:
        self.checked = CheckedScans(checkpoint)
        self.existing = existing
        self.has_existing = bool(existing and existing.classes)  # Or a cloud has shown some.
        self._bindings = Bindings(checked_folder(checkpoint) / "classes.json")
        self._met: dict[str, Binding] = {}  # The classes that labels have had since the start.
        self._read: WeakKeyDictionary[Scan, NamedLabels | None] = WeakKeyDictionary()

    def of(self, cloud: Cloud, table: ClassTable) -> StoredScan | None:
        checked = self.checked.get(cloud.scan.key)
        if not (named := checked or self._existing_in(cloud)):
            return None
        ids = self._ids_of(named, table)[1]
        by_name = {info.name: ids[place] for place, info in enumerate(named.classes)}
        return StoredScan(renumbered(named.labels, ids), by_name, is_checked=bool(checked))

    def with_classes(self, cloud: Cloud, table: ClassTable) -> ClassTable:
        """The table with all classes that this cloud's labels have."""
        named = self.checked.get(cloud.scan.key) or self._existing_in(cloud)
        return self._ids_of(named, table)[0] if named else table

    def follow(self, table: ClassTable) -> None:
        """Call it with the model's own table, after each change of that or of the labels."""
        self._bindings.follow(table, self._met.copy())

    def meet(self, named: NamedLabels) -> list[tuple[str, Binding]]:
        """Note their classes, for `follow`. Returns each one's key, and what it was at first."""
        pairs = zip(named.classes, named.uids, strict=True)
        met = [
            (uid or name_key(i.name), Binding((uid,) if uid else (), i.name)) for i, uid in pairs
        ]
        self._met.update(met)
        return met

    def has_class(self, name: str, table: ClassTable) -> bool:
        """Whether any of the labels that were met have that class."""
        names = (self._bindings.name_of(*each, table) for each in self._met.copy().items())
        return name_key(name) in map(name_key, names)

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
        for place, (key, first) in enumerate(self.meet(named)):
            name = self._bindings.name_of(key, first, table)
            entry = table.find(name)
            if entry and entry.id is not None and entry.is_listed:
                ids[place] = entry.id
            else:
                table, adopted = with_adopted(table, [named.classes[place]._replace(name=name)])
                ids[place] = adopted[0]
        return table, ids


def _of_valid(scan: Scan, labels: Labels, table: Sequence[ClassInfo]) -> NamedLabels:
    labels = np.where(scan.valid, labels, UNLABELLED).astype(np.uint16)
    return NamedLabels.of(labels, {n: (table[n], "") for n in class_ids_in(labels)})
