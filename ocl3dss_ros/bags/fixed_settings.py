"""The settings that a recording fixes."""

from collections.abc import Mapping
from typing import Any

from ..errors import InputError
from ..settings import Settings
from ..settings.presets import defaults_for

FIXED = (
    *("train_split", "val_split", "order", "tasks", "scenes_per_task", "val_scenes"),
    *("label_points", "scenario", "classes_per_task", "first_task_classes", "blur", "epochs"),
)
# A replay may change these, as long as that would have made the same stream.
_SHARED = ("dataset", "strategy", "batch_size", "seed")


def shaping(settings: Settings) -> dict[str, Any]:
    return settings.model_dump(mode="json", include={*FIXED, *_SHARED})


def refuse_changes(settings: Settings, recorded: Mapping[str, Any]) -> None:
    """Refuse what a replay would ignore, or would run differently from a direct run."""

    def refuse(name: str, remedy: str) -> None:
        value = recorded.get(name)
        was = f"without {name}" if value is None else f"with {name} {value}"
        raise InputError(f"{name}: {settings.data} was recorded {was}: {remedy}")

    for name in FIXED:
        if getattr(settings, name) not in (Settings.model_fields[name].default, recorded.get(name)):
            refuse(name, "leave it out, or record again with it")
    strategies = {settings.strategy, recorded.get("strategy")}
    counts_passes = not recorded.get("epochs")
    if len(strategies) > 1 and "joint" in strategies:
        refuse("strategy", "joint has a stream of its own, so record again for this strategy")
    offline = counts_passes and recorded.get("first_task_classes")
    if len(strategies) > 1 and "analytic" in strategies and offline:
        refuse("strategy", "that set the passes of its first task, so record it with epochs")
    if (
        "joint" in strategies
        and counts_passes
        and settings.batch_size != recorded.get("batch_size")
    ):
        refuse("batch_size", "that set joint's passes, so give the same, or record it with epochs")
    if (size := _direct_voxel_size(settings, str(recorded.get("dataset")))) is not None:
        raise InputError(
            f"voxel_size: {settings.data} was recorded indoors, from {recorded['dataset']}, and "
            f"{settings.voxel_size} is the default for outdoors: give {size}, as a direct run has"
        )


def _direct_voxel_size(settings: Settings, dataset: str) -> float | None:
    """The default for `dataset`, where `settings` has a bag's different default instead."""
    model = {"strategy": settings.strategy, "backbone": settings.backbone}
    of_bag, direct = (
        defaults_for({**model, "dataset": name})["voxel_size"] for name in ("bag", dataset)
    )
    return direct if settings.voxel_size == of_bag != direct else None
