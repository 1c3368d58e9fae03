"""Makes one model from several saved ones. Only samples are merged, so nothing is solved."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..core.classes import ClassInfo
from ..errors import InputError
from ..io import checkpoint
from ..io.files import require_writable
from ..methods import make_method
from ..methods.method import Example
from .class_table import ClassTable
from .history import ClickHistory
from .loading import model_version, require_learner, saved_learner
from .matching import ids_in, merged_table, similar_names


class MergeOutcome(NamedTuple):
    """What the users of the merged models need to know."""

    classes: list[ClassInfo]
    learned: tuple[int, ...]
    new_ids: list[dict[int, int]]
    """For each model but the first, the merged id of each of its classes."""
    similar_names: list[tuple[str, str]]


class _Model:
    """A saved version 2 model that has learned the scans which waited for their batch."""

    def __init__(self, path: Path) -> None:
        self.path, self._state = path, checkpoint.read(path)
        self._require_mergeable()
        self.settings, self._specification, classes, state = saved_learner(path, self._state, {})
        self.table = ClassTable(classes, self.settings)
        self.table.restore(state)
        self.history = ClickHistory(make_method(self.settings, self._specification, ()))
        self.history.restore(state, self.table.entries)
        self.history.method.update([Example.restored(example) for example in state["waiting"]])
        self.table.untrained = set()

    def add(self, other: "_Model", classes: list[ClassInfo], ids: Mapping[int, int]) -> None:
        """Take what only `other` has. `ids` are the places of its classes in `classes`."""
        ours, theirs = self.history, other.history
        try:
            added = ours.method.memory.merge(theirs.method.memory, ids)
        except InputError as error:
            raise InputError(f"cannot merge {other.path}: {error}") from None
        for index in added:
            class_id = ids[theirs.class_ids[index]]
            ours.record(class_id, classes[class_id].name, theirs.records[index].position)
        self.table.start(classes, [*dict.fromkeys(ids[number] for number in other.table.started)])
        self.table.from_scans.update(ids[number] for number in other.table.from_scans)

    def save(self, path: Path) -> None:
        state = {**self._state, **self.table.state(), **self.history.state(), "waiting": []}
        checkpoint.write(path, state, self._specification.version)

    def _require_mergeable(self) -> None:
        require_learner(self.path, self._state)
        if (strategy := self._state["settings"]["strategy"]) != "analytic":
            raise InputError(
                f"cannot merge {self.path}: it is a network (strategy {strategy}), whose weights "
                "cannot be joined with others: give models of the strategy analytic"
            )
        if model_version(self._state) == 1:
            raise InputError(
                f"cannot merge {self.path}: it is a version 1 model, made by release 0.1.0, which "
                "kept no samples of its scans: for version 2, teach it again after ~/reset or "
                "with a new checkpoint path"
            )


def merge_models(paths: Sequence[Path], output: Path) -> MergeOutcome:
    """Write a new file with all that the models know, and the first one's ids and settings."""
    if len(paths) < 2:
        raise InputError(
            f"cannot merge {', '.join(map(str, paths))} alone: give two or more models"
        )
    first, *others = models = [_Model(path) for path in paths]
    for other in others:
        if (size := other.settings.voxel_size) != first.settings.voxel_size:
            raise InputError(
                f"cannot merge {other.path}: its voxel_size is {size}, and that of {first.path} "
                f"is {first.settings.voxel_size}: teach all models with the same one"
            )
    tables = [model.table.entries for model in models]
    classes = merged_table(tables)
    all_ids = [ids_in(classes, table) for table in tables]
    # A class goes with its last click only if no model has it for another reason.
    lasting = {
        ids[number]
        for model, ids in zip(models, all_ids, strict=True)
        for number in ids.keys() - model.history.made
    }
    for other, ids in zip(others, all_ids[1:], strict=True):
        first.add(other, classes, ids)
    first.history.made = set(first.history.class_ids) - lasting
    if os.path.lexists(output):
        raise InputError(f"output: {output} exists and is never overwritten: choose another")
    require_writable("output", output)
    first.save(output)
    return MergeOutcome(classes, first.table.learned, all_ids[1:], [*similar_names(tables)])
