"""Combinations of settings that make no sense, each with the reason."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..core.classes import name_key
from .fields import comma_list
from .names import BUILT_IN, WITHOUT_TORCH

if TYPE_CHECKING:
    from . import Settings

_LEARN_FROM_OTHER = ("partial_er", "yang", "lg_clip", "er_lg_clip", "mib", "er_ace")


def conflicts(settings: "Settings") -> Iterator[str]:
    """Yield each reason for which these settings make no sense together."""
    yield from _model_conflicts(settings)
    yield from _protocol_conflicts(settings)
    if settings.camera and settings.label_image:
        yield "label_image: it takes the place of camera and its model: give one of the two"
    if settings.extrinsic and len(comma_list(settings.topic or "")) > 1:
        yield "extrinsic: it is the pose of one lidar: for several, publish their poses on TF"
    if settings.classes and settings.dataset != "none":
        yield f"classes: dataset {settings.dataset} has its own: use order to choose among them"
    names = [name_key(name) for name in (settings.classes or "").split(",")]
    if settings.classes and ("" in names or len(set(names)) < len(names)):
        yield "classes: a name is empty or comes twice: give one name for each id"
    for name in {"label", "confidence"}.intersection(comma_list(settings.keep_fields or "")):
        yield f"keep_fields: the output has a {name} of its own: all keeps it as input_{name}"


def _model_conflicts(settings: "Settings") -> Iterator[str]:
    strategy = settings.strategy
    backbone = settings.backbone
    needs_torch = backbone not in WITHOUT_TORCH
    if backbone == "geometric" and settings.backbone_weights:
        yield "backbone_weights: backbone geometric has none: name the backbone that they are of"
    if needs_torch and settings.engine == "cpu" and settings.device != "cpu":
        yield f"engine: cpu does not run on device {settings.device}: use auto"
    if strategy != "analytic":
        if not needs_torch and strategy in BUILT_IN["strategy"]:
            yield f"backbone: {backbone} has no weights for {strategy} to train: use unet_small"
        if not settings.background and strategy in _LEARN_FROM_OTHER:
            yield f"background: {strategy} learns from the points labelled other: leave it on"
        return
    if needs_torch and backbone in BUILT_IN["backbone"] and not settings.backbone_weights:
        yield (
            f"backbone: analytic cannot train {backbone}: give backbone_weights, "
            "use geometric, or choose another strategy"
        )
    required = {"decoder": "conv", "dice": False, "augment": False, "background": True}
    if not needs_torch:
        required["device"] = "cpu"
    for name, value in required.items():
        if getattr(settings, name) != value:
            yield f"{name}: analytic has no network that it could apply to: choose another strategy"


def _protocol_conflicts(settings: "Settings") -> Iterator[str]:
    grouped = settings.classes_per_task > 1 or settings.first_task_classes
    shapes_tasks = grouped or settings.blur or settings.tasks or settings.scenario != "overlapped"
    if settings.strategy == "joint" and shapes_tasks:
        yield (
            "strategy: joint is one task with every class: leave out tasks, scenario, blur, "
            "classes_per_task and first_task_classes"
        )
    if settings.epochs and settings.strategy != "joint" and not settings.first_task_classes:
        yield "epochs: a stream is seen once: it applies to joint, or with first_task_classes"
    task_sizes = (settings.classes_per_task, settings.first_task_classes)
    if settings.scenario == "task" and 1 in task_sizes:
        yield (
            "scenario: task tells the learner the task, which gives away a task's only class: "
            "set classes_per_task to 2 or more"
        )
    if settings.scenario == "domain" and grouped:
        yield "scenario: domain labels every class in every task: leave out the classes a task"
    if settings.blur and settings.scenario == "disjoint":
        yield "blur: it brings classes early, which scenario disjoint rules out: leave one out"
    if settings.blur and settings.first_task_classes:
        yield "blur: an offline first task has no boundary to blur: leave one out"
