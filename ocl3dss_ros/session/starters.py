"""The starters that a running model can take, and the free classes that they suggest."""

from collections.abc import Mapping
from typing import Any

from ..errors import InputError
from ..learner import Learner, marks
from ..learner.snapshot import Snapshot
from ..learner.starters import STARTERS, Starter
from ..settings import Settings
from ..settings.names import WITHOUT_TORCH

_BACKBONE = "pretrained"  # That of every starter.


def has_own_features(settings: Settings) -> bool:
    """Whether the package alone makes the model's features, and so can make other ones."""
    is_built_in = settings.backbone in WITHOUT_TORCH and not settings.backbone_weights
    return settings.strategy == "analytic" and is_built_in


def offered_starters(learner: Learner, given: Mapping[str, Any]) -> list[Starter]:
    """Those that the model can take. `given` has the values of the settings that the user set."""
    model = learner.snapshot()
    return [starter for starter in STARTERS.values() if not _refusal(model, starter, given)]


def checked_starter(learner: Learner, name: str, given: Mapping[str, Any]) -> Starter:
    """The starter of that name, if the model can take it."""
    if name not in STARTERS:
        raise InputError(f"there is no starter '{name}': choose from {', '.join(STARTERS)}")
    if refusal := _refusal(learner.snapshot(), STARTERS[name], given):
        raise InputError(refusal)
    return STARTERS[name]


def suggested_free_classes(model: Snapshot) -> list[str]:
    """Those of the model's starters that it still has, while no class is free."""
    if model.table.free_names:
        return []
    starters = [starter for starter in STARTERS.values() if starter.name in model.starters]
    names = dict.fromkeys(name for starter in starters for name in starter.free_classes)
    return [entry.name for entry in map(model.table.find, names) if entry and entry.is_learned]


def free_suggested(learner: Learner) -> str:
    """Mark those as free, and say so."""
    names = ", ".join(suggested_free_classes(learner.snapshot()))
    if not names:
        raise InputError("no free classes are suggested now: mark each in the list")
    learner.edit_classes(lambda table: marks.with_settings(table, {"free_classes": names}))
    return f"marked {names} as free"


def starters_state(learner: Learner, given: Mapping[str, Any]) -> dict[str, Any]:
    """What a page offers, as JSON."""
    settings = learner.settings
    offers = [
        {
            "name": starter.name,
            "voxel_size": starter.voxel_size,
            "keeps_camera": (settings.backbone, settings.voxel_size)
            == (_BACKBONE, starter.voxel_size),
        }
        for starter in offered_starters(learner, given)
    ]
    return {"starters": offers, "suggested_free": suggested_free_classes(learner.snapshot())}


def _refusal(model: Snapshot, starter: Starter, given: Mapping[str, Any]) -> str:
    if not has_own_features(model.settings):
        return f"{starter.name} can only join a model of analytic that has no other backbone"
    started = {number for number, entry in model.table.of_id.items() if entry.is_started}
    if model.clicks or model.has_start or model.label_sources or started - model.seen_by_camera:
        untaught = "a model without clicks or labels, or a drive"
        return f"{starter.name} can only join {untaught}: reset it first"
    for name, value in {"backbone": _BACKBONE, "voxel_size": starter.voxel_size}.items():
        if given.get(name, value) != value:
            return f"{name}: {starter.name} has {value}, not {given[name]}: leave the setting out"
    return ""
