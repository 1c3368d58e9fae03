"""The setting `start_from`: the state of a new learner that begins with what a saved one knows."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ..datasets import classes_of
from ..errors import InputError
from ..methods.analytic.memory import Memory
from ..methods.method import State
from ..settings import Group, Scope, Settings, comma_list, names_in
from ..settings.names import WITHOUT_TORCH
from ..settings.presets import FEATURES
from ..settings.unused import default_values, unused_by_learner
from .class_table import ClassTable
from .matching import renumbered, with_matched
from .saved import SavedModel, read_model
from .sources import as_start
from .starters import STARTERS

_INHERITED = {*names_in(Group.MODEL, Group.NETWORK)} & {*names_in(Scope.MODEL)} - {"batch_size"}
"""The settings that the start decides."""


def start_file(start_from: str) -> Path:
    """The checkpoint that a value of `start_from` names."""
    if starter := STARTERS.get(start_from.lower()):
        return starter.path
    return Path(start_from).expanduser()


def for_reset(settings: Settings) -> Settings:
    """The settings to start again with. The start's features may differ from an old model's."""
    if settings.strategy != "analytic" or settings.backbone not in WITHOUT_TORCH:
        return settings
    defaults = default_values({"dataset": settings.dataset, "start_from": settings.start_from})
    names = ("backbone", "voxel_size")
    return settings.model_copy(update={name: defaults[name] for name in names})


def may_be_from(saved: SavedModel, start_from: str) -> bool:
    """Whether a saved learner may have had that start. Version 1 keeps none apart."""
    if saved.specification.version > 1:
        return any(source["depth"] for source in saved.source_headers)
    return start_from.lower() not in STARTERS


def read_start_file(start_from: str) -> SavedModel:
    """The model that a value of `start_from` names, as it was saved."""
    try:
        return read_model(start_file(start_from))
    except InputError as error:
        cause = str(error).removeprefix("checkpoint: ")
        raise InputError(f"start_from: {cause}, or one of {', '.join(STARTERS)}") from None


def read_start(settings: Settings) -> SavedModel:
    """What to build the new learner from. The file is only read."""
    saved = read_start_file(str(settings.start_from))
    keeps_sources = saved.specification.version > 1
    if keeps_sources and settings.features not in (FEATURES, saved.settings.features):
        del saved.state["method"]["layers"]  # Its samples serve a random layer of any size.
        resized = saved.settings.model_copy(update={"features": settings.features})
        saved = saved._replace(settings=resized)
    settings = _inherited(settings, saved)
    own = ClassTable().with_classes(classes_of(settings), "dataset")
    table, ids = with_start_classes(own.with_setting(comma_list(settings.classes or "")), saved)
    if keeps_sources:
        return saved._replace(settings=settings, table=table, state=_as_start(saved, ids))
    if moved := [old for old, new in ids.items() if old != new]:
        raise InputError(
            f"start_from: {settings.start_from} has {saved.table.of_id[moved[0]].name} at id "
            f"{moved[0]}, and a network or a version 1 model cannot change its ids: list its "
            "classes first"
        )
    return saved._replace(settings=settings, table=table)


def require_agreement(settings: Settings, start: Settings, chosen: Iterable[str]) -> None:
    """Refuse a chosen setting that the start has another value of."""
    for name in sorted(_INHERITED.intersection(chosen) - {*unused_by_learner(dict(start))}):
        ours = getattr(settings, name)
        theirs = getattr(start, name)
        if ours != theirs:
            raise InputError(
                f"{name}: {settings.start_from} was learned with {theirs}, not {ours}: "
                "leave the setting out, or start from another model"
            )


def _inherited(settings: Settings, start: SavedModel) -> Settings:
    """These settings with the start's model. A value that was chosen must agree with it."""
    own = dict(settings)
    for kind, name in start.plugins.items():
        if own[kind] != name:
            raise InputError(
                f"start_from: {settings.start_from} needs the {kind} {name}, and importing that "
                f"runs its code: if you trust it, give it as the setting {kind}"
            )
    defaults = default_values(own)
    chosen = [name for name in own if own[name] != defaults[name]]
    require_agreement(settings, start.settings, chosen)
    values = {name: getattr(start.settings, name) for name in _INHERITED}
    if "dataset" not in settings.model_fields_set:  # Its classes would displace the start's.
        values["dataset"] = "none"
    if "free_confidence" not in settings.model_fields_set:  # It goes with the free marks.
        values["free_confidence"] = start.settings.free_confidence
    return settings.model_copy(update=values)


def with_start_classes(own: ClassTable, start: SavedModel) -> tuple[ClassTable, dict[int, int]]:
    """A table followed by a start's classes, and the new id of each of those."""
    if own.used_ids():
        table, ids = with_matched(own, start.table.by_id)
    else:
        table = replace(own.with_classes(start.table.by_id), retired=start.table.retired)
        ids = {number: number for number in start.table.of_id}
    keeps_clicks = start.specification.version == 1
    entries = {entry.id: entry for entry in table.of_id.values()}
    for number, theirs in start.table.of_id.items():
        ours = entries[ids[number]]
        is_own = ours.id in own.of_id
        marked = ours if ours.is_marked else theirs
        described = ours if own.words else theirs
        is_clicked = keeps_clicks and theirs.origin == "clicks" and not is_own
        entries[ours.id] = ours._replace(
            is_free=marked.is_free,
            cost=marked.cost,
            origin="clicks" if is_clicked else ours.origin,
            is_listed=theirs.is_listed or is_own,
            is_started=theirs.is_started or ours.is_started,
            is_pending=theirs.is_pending,
            has_scans=ours.has_scans or (theirs.has_scans if keeps_clicks else theirs.is_started),
            descriptions=described.descriptions,
            word_place=described.word_place,
            uids=tuple(dict.fromkeys(theirs.uids + ours.uids)),
        )
    return replace(table, entries=tuple(entries.get(e.id, e) for e in table.entries)), ids


def _as_start(start: SavedModel, ids: dict[int, int]) -> State:
    """All that it was taught becomes the start, with new ids. Its clicks are no longer listed."""
    state = start.state
    for example in state["waiting"]:
        example["labels"] = renumbered(example["labels"], ids)
        example["classes"] = [ids[number] for number in example["classes"]]
    features = {name: part for name, part in state["method"].items() if name != "of_clicks"}
    method = {**features, **Memory(sources=as_start(start, ids)).state()}
    return {**state, "clicks": [], "last_click": 0, "method": method}
