"""Settings that are accepted and have no effect, each with what it has no effect on."""

from collections.abc import Mapping
from typing import Any

from . import DEFAULTS, Group, Scope, Settings, names_in
from .names import BUILT_IN, WITHOUT_TORCH
from .presets import REPLAY, defaults_for

ONLY_OF_BENCHMARKS = names_in(Group.PROTOCOL, Group.RUN)
_OF_A_RUN = ("start_from", *names_in(Group.ROBOT, Group.CAMERA))
# They say how a model began or describe a robot, so a checkpoint has only those that its use needs.
NEVER_SAVED = tuple(name for name in _OF_A_RUN if name not in names_in(Scope.USE))
# The data set `folder` reads label_field too.
ONLY_OF_ROBOTS = tuple(name for name in names_in(Group.LIVE) + _OF_A_RUN if name != "label_field")
_WITH_TEXT = ("lg_clip", "er_lg_clip")
_STRATEGIES_THAT_READ = {
    "memory_size": (*REPLAY, "gdumb"),
    "replay_from": set(REPLAY) - {"partial_er"},
    "memory_epochs": ("gdumb",),
    "method_weight": ("mas", "ewc", "lwf", "mib", "yang", *_WITH_TEXT),
    "hinge": _WITH_TEXT,
    "with_descriptors": (),
    "text_encoder": _WITH_TEXT,
    "balance": set(BUILT_IN["strategy"]) - set(_WITH_TEXT),
}
_READ_BY_A_FROZEN_BACKBONE = ("inputs", "device", "engine", "precision")

Values = Mapping[str, Any]


def unused_by_learner(values: Values) -> dict[str, str]:
    """The settings that this learner does not read. A plug-in may read any."""
    strategy = values["strategy"]
    if strategy not in BUILT_IN["strategy"] or values["backbone"] not in BUILT_IN["backbone"]:
        return {}
    names = [name for name, readers in _STRATEGIES_THAT_READ.items() if strategy not in readers]
    if strategy == "analytic":
        names = [name for name in names_in(Group.NETWORK, Group.HARDWARE) if name != "threads"]
        if values["backbone"] in WITHOUT_TORCH:
            names.append("with_descriptors")
        else:
            names = [name for name in names if name not in _READ_BY_A_FROZEN_BACKBONE]
    if values["dataset"] in BUILT_IN["dataset"]:
        names.append("options")
    unused = dict.fromkeys(names, f"strategy {strategy}")
    if values.get("freeze_backbone") and values["decoder_learning_rate"]:
        unused.setdefault("learning_rate", "a frozen backbone")
    return unused


def unused_by_benchmark(values: Values) -> dict[str, str]:
    """The settings that change none of this benchmark's scores."""
    unused = dict.fromkeys(ONLY_OF_ROBOTS, "a benchmark's scores")
    if not values["checkpoint"]:
        unused["unknown"] = "a benchmark's scores"
    if values["dataset"] in BUILT_IN["dataset"] and values["dataset"] != "folder":
        unused["label_field"] = f"dataset {values['dataset']}"
    if values["scenario"] == "domain":
        unused["val_split"] = "scenario domain"
    if values["dataset"] not in BUILT_IN["dataset"]:
        unused["ignore_unannotated"] = "a plug-in's data set"
    if values["strategy"] == "analytic" and not values.get("score_every"):
        unused["batch_size"] = "analytic's scores"
    return unused | unused_by_learner(values)


def schedules_by_task(strategy: str) -> bool:
    """Whether a rate schedule needs a task's length. That of gdumb spans its own passes."""
    return strategy != "gdumb"


def unused_by_live_node(values: Values) -> dict[str, str]:
    """The settings that this live node does not read."""
    names = [*ONLY_OF_BENCHMARKS]
    if schedules_by_task(values["strategy"]):
        names.append("learning_rate_schedule")
    unused = dict.fromkeys(names, "the live node") | unused_by_learner(values)
    if not values.get("web"):
        unused["web_port"] = "a node without web"
    if not values.get("data"):
        unused["rate"] = "a node that plays no bag"
    return unused


def warnings_for(values: Values, unused: Mapping[str, str]) -> dict[str, str]:
    """A warning, by name, for each of `unused` that is not at its default."""
    defaults = default_values(values)
    return {
        name: f"{name} has no effect on {what}: leave it out"
        for name, what in unused.items()
        if name in values and (values[name] or None) != (defaults[name] or None)
    }


def without_unused(settings: Settings) -> Settings:
    """The settings with unused ones at their defaults, so that a learner does not warn again."""
    values = dict(settings)
    defaults = default_values(values)
    return settings.model_copy(update={name: defaults[name] for name in unused_by_learner(values)})


def default_values(values: Values) -> dict[str, Any]:
    """What each setting would be beside these values, if it were left out."""
    return DEFAULTS | defaults_for(values)
