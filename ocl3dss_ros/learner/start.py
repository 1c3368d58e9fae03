"""The setting `start_from`: the state of a new learner that begins with what a saved one knows."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from .. import plugins
from ..datasets import classes_of
from ..errors import InputError
from ..io import checkpoint
from ..methods.method import State
from ..settings import Group, Scope, Settings, names_in
from ..settings.presets import FEATURES
from ..settings.unused import default_values, unused_by_learner
from .class_table import ClassTable
from .loading import SavedLearner, model_version, require_learner, saved_learner
from .matching import ids_in, merged_table, renumbered

STREET = "street"
_OF_STREET = "analytic", "geometric", Settings().voxel_size

_INHERITED = {*names_in(Group.MODEL, Group.NETWORK)} & {*names_in(Scope.MODEL)} - {"batch_size"}
"""The settings that the start decides."""


def start_file(start_from: str) -> Path:
    """The checkpoint that a value of `start_from` names."""
    if start_from.lower() == STREET:
        return Path(__file__).with_name("street.safetensors")
    return Path(start_from).expanduser()


def suits_street(settings: Settings) -> bool:
    """Whether a learner with these settings could start from that model."""
    return (settings.strategy, settings.backbone, settings.voxel_size) == _OF_STREET


def may_be_from(state: State, start_from: str) -> bool:
    """Whether a saved learner may have had that start. Only version 2 keeps one apart."""
    if model_version(state) == 2:
        return bool(state["method"].get("start"))
    return start_from.lower() != STREET


def read_start(settings: Settings) -> SavedLearner:
    """What to build the new learner from. The file is only read."""
    name = str(settings.start_from)
    try:
        state = checkpoint.read(path := start_file(name))
        require_learner(path, state)
        saved = saved_learner(path, state, {})
    except InputError as error:
        cause = str(error).removeprefix("checkpoint: ")
        raise InputError(f"start_from: {cause}, or {STREET}") from None
    if model_version(state) == 2 and settings.features not in (FEATURES, saved.settings.features):
        del state["method"]["layers"]  # Its samples serve a random layer of any size.
        saved = saved._replace(
            settings=saved.settings.model_copy(update={"features": settings.features})
        )
    settings = _inherited(settings, saved.settings)
    if "dataset" not in settings.model_fields_set:  # Its classes would displace the start's.
        settings = settings.model_copy(update={"dataset": "none"})
    own = ClassTable(classes_of(settings), settings).entries
    table = merged_table([own, saved.table]) if own else saved.table
    ids = ids_in(table, saved.table)
    if model_version(state) == 2:
        state = _as_start(state, ids)
    elif moved := [old for old, new in ids.items() if old != new]:
        raise InputError(
            f"start_from: {name} has {saved.table[moved[0]].name} at id {moved[0]}, and only a "
            "version 2 model of analytic can change its ids: list its classes first"
        )
    return SavedLearner(settings, saved.specification, table, state)


def _inherited(settings: Settings, saved: Settings) -> Settings:
    """These settings with the start's model. A value that was chosen must agree with it."""
    own, theirs = dict(settings), dict(saved)
    for kind, name in plugins.of_the_model(theirs).items():
        if own[kind] != name:
            raise InputError(
                f"start_from: {settings.start_from} needs the {kind} {name}, and importing that "
                f"runs its code: if you trust it, give it as the setting {kind}"
            )
    defaults = default_values(own)
    require_agreement(settings, saved, [name for name in own if own[name] != defaults[name]])
    return settings.model_copy(update={name: theirs[name] for name in _INHERITED})


def require_agreement(settings: Settings, start: Settings, chosen: Iterable[str]) -> None:
    """Refuse a chosen setting that the start has another value of."""
    own, theirs = dict(settings), dict(start)
    for name in sorted(_INHERITED.intersection(chosen) - {*unused_by_learner(theirs)}):
        if own[name] != theirs[name]:
            raise InputError(
                f"{name}: {settings.start_from} was learned with {theirs[name]}, not {own[name]}: "
                "leave the setting out, or start from another model"
            )


def _as_start(state: State, ids: Mapping[int, int]) -> State:
    """All that it was taught becomes the start, with new ids. Its clicks are no longer listed."""
    from ..methods.analytic.memory import Memory  # Only this version needs its imports.

    memory = Memory()
    memory.restore(state["method"])
    waiting = [
        {
            **own,
            "labels": renumbered(own["labels"], ids),
            "classes": [ids[n] for n in own["classes"]],
        }
        for own in state["waiting"]
    ]
    learned, untrained = ([ids[n] for n in state[name]] for name in ("learned", "untrained"))
    features = {name: part for name, part in state["method"].items() if name != "of_clicks"}
    return {
        "learned": learned,
        "untrained": untrained,
        "from_scans": learned,
        "clicks": [],
        "waiting": waiting,
        "key": state["key"],
        "method": {**features, **memory.as_start(ids).state()},
    }
