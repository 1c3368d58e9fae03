"""Makes one model from several saved ones. Only samples are merged, so nothing is solved."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core.classes import ClassInfo
from ..errors import InputError
from ..io import checkpoint
from ..io.files import require_writable
from ..methods import make_method
from ..methods.analytic.memory import Memory
from ..methods.method import Example, State
from ..settings.names import BUILT_IN
from .class_table import ClassTable
from .history import ClickedClass, ClickHistory
from .loading import model_version, require_learner, saved_learner
from .matching import ids_in, merged_table, similar_names


class MergeOutcome(NamedTuple):
    """What the users of the merged models need to know."""

    classes: list[ClassInfo]
    learned: tuple[int, ...]
    new_ids: list[dict[int, int]]
    """For each model but the first, the merged id of each of its classes."""
    similar_names: list[tuple[str, str]]


class _SamplesOnly:
    """Stands in for the method of a model on a backbone, to build which may import a plug-in."""

    def restore(self, state: State) -> None:
        self.memory, self._rest = Memory(), {key: state[key] for key in ("layers", "backbone")}
        self.memory.restore(state)

    def state(self) -> State:
        return {**self._rest, **self.memory.state()}


class _Model:
    """A saved version 2 model that has learned the scans which waited for their batch."""

    def __init__(self, path: Path) -> None:
        self.path, self._state = path, checkpoint.read(path)
        self._require_mergeable()
        self.settings, self._specification, classes, state = saved_learner(path, self._state, {})
        self.table = ClassTable(classes, self.settings)
        self.table.restore(state)
        self.weights = state["method"].get("backbone", {})
        is_plain = self.settings.backbone == "geometric"
        method = make_method(self.settings, self._specification, ()) if is_plain else _SamplesOnly()
        self.history = ClickHistory(method)
        self.history.restore(state, self.table.entries)
        if waiting := [Example.restored(example) for example in state["waiting"]]:
            if not is_plain:
                raise InputError(
                    f"cannot merge {path}: scans wait for their batch, and only its backbone can "
                    "learn them: load it, call finish_task and save it, or teach with batch_size 1"
                )
            self.history.method.update(waiting)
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
            clicked = ClickedClass(class_id, classes[class_id].name, is_new=False, is_made=False)
            ours.record(clicked, theirs.records[index].position)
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


def _require_same_features(first: _Model, other: _Model) -> None:
    """Samples of different features mean nothing to one another."""
    names = ["backbone", "voxel_size"]
    if first.settings.backbone != "geometric":
        names += ["inputs", "with_descriptors"]
    if first.settings.backbone not in BUILT_IN["backbone"]:
        names.append("options")
    for name in names:
        if (theirs := getattr(other.settings, name)) != (ours := getattr(first.settings, name)):
            raise InputError(
                f"cannot merge {other.path}: its {name} is {theirs}, and that of {first.path} "
                f"is {ours}: teach all models with the same one"
            )
    weights = {*first.weights, *other.weights}
    if not all(np.array_equal(first.weights.get(n), other.weights.get(n)) for n in weights):
        raise InputError(
            f"cannot merge {other.path}: its backbone has other weights than that of "
            f"{first.path}: teach all models with the same backbone_weights"
        )


def merge_models(paths: Sequence[Path], output: Path) -> MergeOutcome:
    """Write a new file with all that the models know, and the first one's ids and settings."""
    if len(paths) < 2:
        raise InputError(
            f"cannot merge {', '.join(map(str, paths))} alone: give two or more models"
        )
    first, *others = models = [_Model(path) for path in paths]
    for other in others:
        _require_same_features(first, other)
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
