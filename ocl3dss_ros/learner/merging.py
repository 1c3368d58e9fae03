"""Makes one model from several saved ones. Only samples are merged, so nothing is solved."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..io import checkpoint
from ..io.files import require_writable
from ..methods import make_method
from ..methods.analytic.memory import Memory
from ..methods.method import Example, State
from ..settings.names import BUILT_IN
from .class_table import ClassTable
from .clicks import ClickHistory, StoredClick
from .matching import ids_in, merged_table, similar_names
from .saved import SavedModel, read_model


class MergeOutcome(NamedTuple):
    """What the users of the merged models need to know."""

    table: ClassTable
    new_ids: list[dict[int, int]]  # For each model but the first, the merged id of each class.
    similar_names: list[tuple[str, str]]


def merge_models(paths: Sequence[Path], output: Path) -> MergeOutcome:
    """Write a new file with all that the models know, and the first one's ids and settings."""
    if len(paths) < 2:
        raise InputError(
            f"cannot merge {', '.join(map(str, paths))} alone: give two or more models"
        )
    first, *others = models = [_read_mergeable(path) for path in paths]
    for other in others:
        _require_same_features(first, other)
    tables = [model.table.by_id for model in models]
    by_id = merged_table(tables)
    table = first.table.with_classes(by_id, "clicks")
    table = table.with_changes(table.of_id.keys() - first.table.of_id.keys(), is_listed=False)
    all_ids = [ids_in(by_id, each) for each in tables]
    history = _history_of(first)
    for other, ids in zip(others, all_ids[1:], strict=True):
        _add_samples(history, other, ids)
    for model, ids in zip(models, all_ids, strict=True):
        table = _add_teaching(table, model.table, ids)
    if os.path.lexists(output):
        raise InputError(f"output: {output} exists and is never overwritten: choose another")
    require_writable("output", output)
    checkpoint.write(output, {**first.state, **table.state(), **history.state(), "waiting": []})
    return MergeOutcome(table, all_ids[1:], [*similar_names(tables)])


class _SamplesOnly:
    """Stands in for the method of a model on a backbone, to build which may import a plug-in."""

    def restore(self, state: State) -> None:
        self._rest = {key: state[key] for key in ("layers", "backbone")}
        self.memory = Memory()
        self.memory.restore(state)

    def state(self) -> State:
        return {**self._rest, **self.memory.state()}


def _read_mergeable(path: Path) -> SavedModel:
    model = read_model(path)
    if model.settings.strategy != "analytic":
        raise InputError(
            f"cannot merge {path}: it is a network (strategy {model.settings.strategy}), whose "
            "weights cannot be joined with others: give models of the strategy analytic"
        )
    if model.specification.version == 1:
        raise InputError(
            f"cannot merge {path}: it is a version 1 model, which kept no samples of its scans: "
            "for version 2, teach it again after ~/reset or with a new checkpoint path"
        )
    if model.state["waiting"] and model.settings.backbone != "geometric":
        raise InputError(
            f"cannot merge {path}: scans wait for their batch, and only its backbone can "
            "learn them: load it, call finish_task and save it, or teach with batch_size 1"
        )
    return model


def _require_same_features(first: SavedModel, other: SavedModel) -> None:
    """Samples of different features mean nothing to one another."""
    names = ["backbone", "voxel_size"]
    if first.settings.backbone != "geometric":
        names += ["inputs", "with_descriptors"]
    if first.settings.backbone not in BUILT_IN["backbone"]:
        names.append("options")
    for name in names:
        ours = getattr(first.settings, name)
        theirs = getattr(other.settings, name)
        if theirs != ours:
            raise InputError(
                f"cannot merge {other.path}: its {name} is {theirs}, and that of {first.path} "
                f"is {ours}: teach all models with the same one"
            )
    ours, theirs = (model.state["method"].get("backbone", {}) for model in (first, other))
    if not all(np.array_equal(ours.get(name), theirs.get(name)) for name in {*ours, *theirs}):
        raise InputError(
            f"cannot merge {other.path}: its backbone has other weights than that of "
            f"{first.path}: teach all models with the same backbone_weights"
        )


def _history_of(model: SavedModel) -> ClickHistory:
    """A model's clicks and samples, once it has learned the scans that waited for their batch."""
    if model.settings.backbone == "geometric":
        history = ClickHistory(make_method(model.settings, model.specification, ()))
    else:
        history = ClickHistory(_SamplesOnly())
    history.restore(model.state)
    if waiting := [Example.restored(example) for example in model.state["waiting"]]:
        history.method.update(waiting)
    return history


def _add_samples(ours: ClickHistory, other: SavedModel, ids: Mapping[int, int]) -> None:
    """Take what only `other` has. `ids` are the merged ids of its classes."""
    theirs = _history_of(other)
    try:
        added = ours.method.memory.merge(theirs.method.memory, ids)
    except InputError as error:
        raise InputError(f"cannot merge {other.path}: {error}") from None
    for index in added:
        click = theirs.clicks[index]
        ours.add(StoredClick(ours.last_number + 1, ids[click.class_id], click.position))


def _add_teaching(table: ClassTable, other: ClassTable, ids: Mapping[int, int]) -> ClassTable:
    """The table with what a model has been taught of each class, and its waiting names."""
    entries = {ids[number]: entry for number, entry in other.of_id.items()}
    table = table.with_changes({n for n in entries if entries[n].is_listed}, is_listed=True)
    table = table.with_taught({n for n, entry in entries.items() if entry.is_started})
    table = table.with_changes({n for n in entries if entries[n].has_scans}, has_scans=True)
    # A class goes with its last click only if no model has it for another reason.
    clicked = {n for n, entry in table.of_id.items() if entry.origin == "clicks"}
    lasting = {n for n, entry in entries.items() if entry.origin != "clicks"}
    table = table.with_changes(clicked & lasting, origin="labels")
    for entry in other.entries:
        if entry.id is None:
            table = table.with_name(entry.name, entry.origin)
    return table
