"""What a saved model holds, as `ocl3dss info` shows it."""

from collections import Counter
from typing import Any, NamedTuple

from ..features.extractor import COLOUR, INTENSITY
from ..settings import Scope, names_in
from ..settings.unused import ONLY_OF_BENCHMARKS, unused_by_learner
from .clicks import ClickRecord, saved_clicks
from .saved import SavedModel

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
    waiting: int  # The scans that wait for their batch.
    scans: int | None = 0  # None for a network that had labels, since it does not count them.
    channels: tuple[str, ...] = ()  # Each combination that its samples have.
    images: int = 0
    has_start: bool = False
    free_height: float = 0.0


def summarise_classes(model: SavedModel) -> list[ClassSummary]:
    """The classes that have an id, in that order."""
    clicks = Counter(click.class_id for click in saved_clicks(model.state))
    waiting = Counter(number for scan in model.state["waiting"] for number in scan["classes"])
    taught = _taught_by(model)
    return [
        ClassSummary(n, entry.name, entry.is_learned, clicks[n], waiting[n], **taught.get(n, {}))
        for n, entry in model.table.of_id.items()
    ]


def click_records(model: SavedModel) -> list[ClickRecord]:
    """The clicks, oldest first."""
    return [click.record(model.table) for click in saved_clicks(model.state)]


def shaping_settings(model: SavedModel) -> dict[str, Any]:
    """The settings that shape this model and have a value."""
    settings = model.state["settings"]
    left_out = {*ONLY_OF_BENCHMARKS, *unused_by_learner(settings)}
    names = [name for name in names_in(Scope.MODEL) if name not in left_out]
    return {name: settings[name] for name in names if settings.get(name) not in (None, "")}


def _taught_by(model: SavedModel) -> dict[int, dict[str, Any]]:
    """By class, the last fields of its summary, as far as the method keeps them."""
    if model.settings.strategy != "analytic":
        entries = model.table.of_id
        return {n: {"scans": None} for n in model.table.learned if entries[n].has_scans}
    if model.specification.version == 1:
        return {n: {"scans": round(mass)} for n, mass in model.state["method"]["scans"]["mass"]}
    from ..methods.analytic.memory import Memory  # Only this version needs its imports.

    memory = Memory()
    memory.restore(model.state["method"])
    return {
        number: {
            "scans": taught.scan_count,
            "channels": tuple(_CHANNELS[bits] for bits in taught.channels),
            "images": taught.image_count,
            "has_start": taught.start is not None,
            "free_height": taught.free_height,
        }
        for number, taught in memory.taught().items()
    }
