"""Combinations of settings that make no sense, each with the reason."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from ..core.classes import name_key
from .names import BUILT_IN
from .types import comma_list

if TYPE_CHECKING:
    from . import Settings

_LEARN_FROM_OTHER = ("partial_er", "yang", "lg_clip", "er_lg_clip", "mib", "er_ace")


def reasons(s: "Settings") -> Iterator[str]:
    """Yield each reason for which these settings make no sense together."""
    yield from _of_the_model(s)
    yield from _of_the_protocol(s)
    if s.camera and s.label_image:
        yield "label_image: it takes the place of camera and its model: give one of the two"
    if s.extrinsic and len(comma_list(s.topic or "")) > 1:
        yield "extrinsic: it is the pose of one lidar: for several, publish their poses on TF"
    if s.classes and s.dataset != "none":
        yield f"classes: dataset {s.dataset} has its own: use order to choose among them"
    names = [name_key(name) for name in (s.classes or "").split(",")]
    if s.classes and ("" in names or len(set(names)) < len(names)):
        yield "classes: a name is empty or comes twice: give one name for each id"
    for name in {"label", "confidence"}.intersection(comma_list(s.keep_fields or "")):
        yield f"keep_fields: the output has a {name} of its own: all keeps it as input_{name}"


def _of_the_model(s: "Settings") -> Iterator[str]:
    is_geometric = s.backbone == "geometric"
    if is_geometric and s.backbone_weights:
        yield "backbone_weights: backbone geometric has none: name the backbone that they are of"
    if not is_geometric and s.engine == "cpu" and s.device != "cpu":
        yield f"engine: cpu does not run on device {s.device}: use auto"
    if s.strategy != "analytic":
        if is_geometric and s.strategy in BUILT_IN["strategy"]:
            yield f"backbone: geometric has no weights for {s.strategy} to train: use unet_small"
        if not s.background and s.strategy in _LEARN_FROM_OTHER:
            yield f"background: {s.strategy} learns from the points labelled other: leave it on"
        return
    if not is_geometric and s.backbone in BUILT_IN["backbone"] and not s.backbone_weights:
        yield (
            f"backbone: analytic cannot train {s.backbone}: give backbone_weights, "
            "use geometric, or choose another strategy"
        )
    usual = {"decoder": "conv", "dice": False, "augment": False, "background": True}
    for name, value in (usual | ({"device": "cpu"} if is_geometric else {})).items():
        if getattr(s, name) != value:
            yield f"{name}: analytic has no network that it could apply to: choose another strategy"


def _of_the_protocol(s: "Settings") -> Iterator[str]:
    grouped = s.classes_per_task > 1 or s.first_task_classes
    if s.strategy == "joint" and (grouped or s.blur or s.tasks or s.scenario != "overlapped"):
        yield (
            "strategy: joint is one task with every class: leave out tasks, scenario, blur, "
            "classes_per_task and first_task_classes"
        )
    if s.epochs and s.strategy != "joint" and not s.first_task_classes:
        yield "epochs: a stream is seen once: it applies to joint, or with first_task_classes"
    if s.scenario == "task" and 1 in (s.classes_per_task, s.first_task_classes):
        yield (
            "scenario: task tells the learner the task, which gives away a task's only class: "
            "set classes_per_task to 2 or more"
        )
    if s.scenario == "domain" and grouped:
        yield "scenario: domain labels every class in every task: leave out the classes a task"
    if s.blur and s.scenario == "disjoint":
        yield "blur: it brings classes early, which scenario disjoint rules out: leave one out"
    if s.blur and s.first_task_classes:
        yield "blur: an offline first task has no boundary to blur: leave one out"
