"""The scans that a person has checked. Each is a file in a folder beside the checkpoint."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core.classes import ClassInfo
from ..core.scan import Labels, class_ids_in
from ..errors import InputError, naming_damage
from ..io.files import replacing
from ..learner.class_table import ClassTable
from ..learner.matching import renumbered


class NamedLabels(NamedTuple):
    """Labels that are places in `classes`, and so hold for any model."""

    labels: Labels
    classes: list[ClassInfo]
    uids: list[str]  # By these a class is found after it has been renamed. One may be empty.

    @classmethod
    def of(cls, labels: Labels, named: Mapping[int, tuple[ClassInfo, str]]) -> "NamedLabels":
        """`named` has the class and the identity of each id that occurs."""
        places = {number: place for place, number in enumerate(named)}
        classes = [info for info, _ in named.values()]
        return cls(renumbered(labels, places), classes, [uid for _, uid in named.values()])

    @classmethod
    def of_model(cls, labels: Labels, table: ClassTable) -> "NamedLabels":
        ids = class_ids_in(labels)
        if not set(ids) <= table.of_id.keys():
            raise InputError("a class of this scan has just gone: wait for its new colours")
        return cls.of(labels, {n: (table.by_id[n], table.of_id[n].uids[0]) for n in ids})


def checked_folder(checkpoint: Path) -> Path:
    """Where a checkpoint's checked scans are."""
    return Path(f"{checkpoint.resolve()}.checked")


class CheckedScans:
    """They are found by `Scan.key`, and outlast any edit of the model, a reset too."""

    def __init__(self, checkpoint: Path) -> None:
        self._folder = checked_folder(checkpoint)
        self.keys = frozenset(file.stem for file in self._folder.glob("[!.]*.npz"))

    def get(self, key: str) -> NamedLabels | None:
        if key not in self.keys:
            return None
        file = self._file(key)

        def damage(cause: str) -> str:
            return f"the checked labels in {file} cannot be read ({cause}): restore or delete it"

        with naming_damage(damage), np.load(file) as content:
            listed = json.loads(str(content["classes"]))
            classes = [ClassInfo(each["name"], tuple(each["color"])) for each in listed]
            return NamedLabels(content["labels"], classes, [each["uid"] for each in listed])

    def put(self, key: str, scan: NamedLabels | None) -> None:
        """Freeze a scan, or with None thaw it."""
        if scan is None:
            self.keys -= {key}
            try:
                self._file(key).unlink(missing_ok=True)
            except OSError as error:
                self.keys |= {key}
                raise InputError(f"cannot remove {self._file(key)}: {error.strerror}") from None
            return
        pairs = zip(scan.classes, scan.uids, strict=True)
        listed = json.dumps([{**info._asdict(), "uid": uid} for info, uid in pairs])
        with replacing(self._file(key), is_durable=True) as draft, draft.open("wb") as file:
            np.savez_compressed(file, labels=scan.labels, classes=listed)
        self.keys |= {key}

    def _file(self, key: str) -> Path:
        return self._folder / f"{key}.npz"
