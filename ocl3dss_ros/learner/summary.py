"""What a saved model holds, read from its state. No method is built and no plug-in imported."""

from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..features.extractor import COLOUR, INTENSITY
from ..io import checkpoint
from ..methods.method import State
from ..settings import Scope, names_in
from ..settings.unused import ONLY_OF_BENCHMARKS, unused_by_learner
from .class_table import FORGOTTEN
from .history import ClickRecord, saved_records
from .loading import model_version, require_learner, saved_classes, saved_learner

_CHANNELS = {
    0: "geometry only",
    INTENSITY: "intensity",
    COLOUR: "colour",
    INTENSITY | COLOUR: "intensity and colour",
}


class ClassSummary(NamedTuple):
    """A class, and what taught it."""

    id: int
    name: str
    is_learned: bool
    clicks: int
    scans: int | None  # None for a network that had labels, since it does not count them.
    waiting: int  # The scans that wait for their batch.
    channels: list[str]  # Each combination that its samples have.
    images: int = 0
    has_start: bool = False


class ModelSummary(NamedTuple):
    """A saved model, as `ocl3dss info` shows it."""

    format: int
    version: int
    size: int  # Of the file, in bytes.
    settings: dict[str, Any]
    classes: list[ClassSummary]
    forgotten: list[int]
    clicks: list[ClickRecord]


def summarise(path: Path) -> ModelSummary:
    """Read a checkpoint of any strategy and any release."""
    state, file_format = checkpoint.read_with_format(path)
    require_learner(path, state)
    table, (scans, taught) = saved_classes(state), _teaching(path, state)
    learned = set(state["learned"]) - set(state.get("untrained", ()))
    clicks = Counter(class_id for class_id, _ in state["clicks"])
    waiting = Counter(class_id for example in state["waiting"] for class_id in example["classes"])
    classes = [
        ClassSummary(
            n, info.name, n in learned, clicks[n], scans.get(n, 0), waiting[n], *taught.get(n, [[]])
        )
        for n, info in enumerate(table)
        if info.name
    ]
    return ModelSummary(
        file_format,
        model_version(state),
        path.stat().st_size,
        _shaping(state["settings"]),
        classes,
        [number for number, info in enumerate(table) if info == FORGOTTEN],
        saved_records(state, table),
    )


def _teaching(path: Path, state: State) -> tuple[dict[int, int | None], dict[int, Any]]:
    """By class, the number of scans, and what follows `waiting` as far as the method keeps it."""
    if state["settings"]["strategy"] != "analytic":
        return dict.fromkeys(set(state["from_scans"]) - set(state.get("untrained", ()))), {}
    if model_version(state) == 1:
        return {n: round(mass) for n, mass in state["method"]["scans"]["mass"]}, {}
    from ..methods.analytic.memory import Memory  # Only this version needs its imports.

    saved_learner(path, state, {})  # It refuses a model that this release cannot read.
    memory = Memory()
    memory.restore(state["method"])
    taught, rest = memory.taught(), {}
    for number, each in taught.items():
        bits = [lesson.own.channels for lesson in each.lessons]
        channels = [_CHANNELS[value] for value in np.unique(np.concatenate(bits)).tolist()]
        rest[number] = channels, each.image_count, each.start is not None
    return {number: each.scan_count for number, each in taught.items()}, rest


def _shaping(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings that shape this model and have a value."""
    left_out = {*ONLY_OF_BENCHMARKS, *unused_by_learner(settings)}
    names = [name for name in names_in(Scope.MODEL) if name not in left_out]
    return {name: settings[name] for name in names if settings.get(name) not in (None, "")}
