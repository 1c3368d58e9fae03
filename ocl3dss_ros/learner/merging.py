"""Makes one model from several saved ones. Only samples are merged, so nothing is solved."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core.classes import name_key
from ..errors import InputError
from ..io import checkpoint
from ..io.files import require_writable
from ..methods.analytic import memory
from ..methods.analytic.memory import Memory, Source
from ..methods.analytic.samples import ClassSamples
from ..methods.method import State
from ..settings import comma_list
from ..settings.names import BUILT_IN, WITHOUT_TORCH
from .class_table import ClassTable
from .clicks import saved_clicks
from .journal import Journal
from .learner import Learner
from .matching import similar_names
from .merge_notes import changes, conflicts
from .merged_classes import merged_table
from .saved import SavedModel, model_of, read_model
from .shares import take_out
from .sources import saved_sources


class MergeOutcome(NamedTuple):
    """What the users of the merged models need to know."""

    model: SavedModel
    new_ids: list[dict[int, int]]  # For each model, the merged id of each class that is left.
    changes: list[list[str]]  # For each model, what others' edits do to what it has.
    conflicts: list[str]
    similar_names: list[tuple[str, str]]


def merge_models(paths: Sequence[Path], output: Path, without: Sequence[str] = ()) -> MergeOutcome:
    """Write a new file with all that stands in the models, and the first one's ids and settings.

    What the robots in `without` have taught and edited is taken back.
    """
    if len(paths) < 2 and not without:
        raise InputError(
            f"cannot merge {', '.join(map(str, paths))} alone: give two or more models"
        )
    first, *others = models = [_read_mergeable(path) for path in paths]
    for other in others:
        _require_same_features(first, other)
    journal = Journal.joined(model.journal for model in models)
    sources = _joined_sources(models)
    for robot in without:
        take_out(robot, journal, sources)
    sources = {uid: source for uid, source in sources.items() if journal.value((uid, "class"))}
    table = merged_table(models, journal, sources)
    ids = {uid: number for number, entry in table.of_id.items() for uid in entry.uids}
    for uid, source in sources.items():
        sources[uid] = source._replace(class_id=ids[journal.value((uid, "class"))])
    state = {
        **first.state,
        "specification": _newest(models).state["specification"],
        "settings": _settings_for(first, table),
        **table.state(),
        **journal.state(),
        **_teaching(models, sources, table),
        "waiting": [],
    }
    if os.path.lexists(output):
        raise InputError(f"output: {output} exists and is never overwritten: choose another")
    require_writable("output", output)
    checkpoint.write(output, state)
    merged = read_model(output)
    new_ids = [_new_ids(model.table, ids) for model in models]
    classes = [[table.by_id[number] for number in each.values()] for each in new_ids]
    return MergeOutcome(
        merged,
        new_ids,
        [changes(model, merged) for model in models],
        conflicts(models, merged),
        [*similar_names(classes)],
    )


def _read_mergeable(path: Path) -> SavedModel:
    """A model that has learned the scans that waited for their batch."""
    model = read_model(path)
    if model.settings.strategy != "analytic":
        raise InputError(
            f"cannot merge {path}: it is a network (strategy {model.settings.strategy}), whose "
            "weights cannot be joined with others: give models of the strategy analytic"
        )
    if model.specification.version == 1:
        raise InputError(
            f"cannot merge {path}: it is a version 1 model, which kept no samples of its scans: "
            "teach it again after ~/reset or with a new checkpoint path"
        )
    if not model.state["waiting"]:
        return model
    if model.settings.backbone not in WITHOUT_TORCH:
        raise InputError(
            f"cannot merge {path}: scans wait for their batch, and only its backbone can "
            "learn them: load it, call finish_task and save it, or teach with batch_size 1"
        )
    newest = max(model.journal.edits.values(), key=lambda edit: edit.time)
    own = model.with_settings({"robot_name": newest.robot})  # It has probably sent those scans.
    learner = Learner.from_saved(own, allow_plugins=False)
    learner.finish_task()
    return model_of(learner.state(), model.path, model.format)


def _require_same_features(first: SavedModel, other: SavedModel) -> None:
    """Samples of different features mean nothing to one another."""
    names = ["backbone", "voxel_size"]
    if first.settings.backbone not in WITHOUT_TORCH:
        names += ["inputs", "with_descriptors"]
    if first.settings.backbone not in BUILT_IN["backbone"]:
        names.append("options")
    for name in names:
        ours = getattr(first.settings, name)
        theirs = getattr(other.settings, name)
        if theirs != ours:
            remedy = "teach all models with the same one"
            if name == "backbone" and {ours, theirs} == {*WITHOUT_TORCH}:
                remedy += ", so give backbone geometric to the new robots of an older fleet"
            raise InputError(
                f"cannot merge {other.path}: its {name} is {theirs}, and that of {first.path} "
                f"is {ours}: {remedy}"
            )
    if not has_same_weights(first.state, other.state):
        raise InputError(
            f"cannot merge {other.path}: its backbone has other weights than that of "
            f"{first.path}: teach all models with the same backbone_weights"
        )


def has_same_weights(first: State, other: State) -> bool:
    """Whether the backbones in two models' states do."""
    ours, theirs = (state["method"].get("backbone", {}) for state in (first, other))
    return all(np.array_equal(ours.get(name), theirs.get(name)) for name in {*ours, *theirs})


def _joined_sources(models: Sequence[SavedModel]) -> dict[str, Source]:
    """Each source once. One that any model has as a start counts as that."""
    joined: dict[str, Source] = {}
    for model in models:
        for uid, source in saved_sources(model).items():
            if known := joined.get(uid):
                samples = ClassSamples.lowest([known.samples, source.samples])
                source = known._replace(samples=samples, depth=max(known.depth, source.depth))
            joined[uid] = source
    # Format 2 kept all of a start's clicks on a class as one source. A sample's rank tells it.
    ranks = {
        rank
        for source in joined.values()
        if source.click_count > 1
        for rank in source.samples.positives.ranks.tolist()
    }
    return {
        uid: source
        for uid, source in joined.items()
        if source.click_count != 1 or source.samples.positives.ranks[0] not in ranks
    }


def _teaching(
    models: Sequence[SavedModel], sources: Mapping[str, Source], table: ClassTable
) -> State:
    """The clicks and the method. The first model's clicks keep their numbers and markers."""
    first = models[0].state
    own = {uid for uid, source in sources.items() if source.kind == "clicks" and not source.depth}
    clicks = {click.uid: click for click in saved_clicks(first) if click.uid in own}
    last_number = first["last_click"]
    for model in models[1:]:
        for click in saved_clicks(model.state):
            if click.uid in own and click.uid not in clicks:
                last_number += 1
                clicks[click.uid] = click._replace(number=last_number, note=None)
    for class_id, count in Counter(sources[uid].class_id for uid in clicks).items():
        if count > memory.MAX_CLICKS:
            raise InputError(
                f"cannot merge: {table.of_id[class_id].name} would have {count:,} clicks, and a "
                f"class takes {memory.MAX_CLICKS:,}: delete some"
            )
    others = {uid: source for uid, source in sources.items() if uid not in own}
    samples = Memory([sources[uid]._replace(robot="") for uid in clicks], others)
    method = _newest(models).state["method"]
    features = {name: method[name] for name in ("layers", "backbone") if name in method}
    listed = [click._replace(class_id=sources[uid].class_id) for uid, click in clicks.items()]
    return {
        "clicks": [click.state() for click in listed],
        "last_click": last_number,
        "method": features | samples.state(),
    }


def _newest(models: Sequence[SavedModel]) -> SavedModel:
    """The first model of the newest version, whose units and rule the merged one gets."""
    return max(models, key=lambda model: model.specification.version)


def _settings_for(first: SavedModel, table: ClassTable) -> State:
    """The first model's, without its `classes` if another robot has renamed one of those."""
    names = comma_list(first.settings.classes or "")
    now = [info.name for info in table.by_id[: len(names)]]
    still_holds = [*map(name_key, names)] == [*map(name_key, now)]
    return first.state["settings"] | ({} if still_holds else {"classes": None})


def _new_ids(table: ClassTable, ids: Mapping[str, int]) -> dict[int, int]:
    return {
        n: ids[uid] for n, entry in table.of_id.items() for uid in entry.uids[::-1] if uid in ids
    }
