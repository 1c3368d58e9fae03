"""What a saved model holds, as `ocl3dss info` shows it."""

from collections import Counter
from typing import Any, NamedTuple

from ..features.extractor import COLOUR, INTENSITY
from ..methods.analytic.memory import Memory
from ..settings import DEFAULTS, Scope, mounting_of, names_in
from ..settings.robot import AUTOMATIC_UP
from ..settings.unused import ONLY_OF_BENCHMARKS, unused_by_learner
from .clicks import ClickRecord, saved_clicks
from .journal import local_time
from .marks import as_settings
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


def click_records(model: SavedModel) -> list[tuple[ClickRecord, str]]:
    """The clicks, oldest first, each with who made it and when."""
    clicks = saved_clicks(model.state)
    return [(c.record(model.table), model.journal.maker([c.uid], "class")) for c in clicks]


def class_makers(model: SavedModel) -> list[tuple[str, str]]:
    """Each taught class's name with who made it and when, where that is known."""
    entries = [entry for entry in model.table.of_id.values() if entry.is_started]
    makers = [(e.name, model.journal.maker(e.uids, "name")) for e in entries]
    return [(name, maker) for name, maker in makers if maker]


def robot_shares(model: SavedModel) -> list[tuple[str, int, int, str]]:
    """Each robot's name, its clicks and its classes from scans that stand, and its last edit."""
    edits = sorted(model.journal.edits.values(), key=lambda edit: edit.time)
    last_edits = {edit.robot: local_time(edit.time) for edit in edits}
    made = (model.journal.first((click.uid, "class")) for click in saved_clicks(model.state))
    clicks = Counter(edit.robot for edit in made if edit)
    sources = model.state["method"]["sources"] if model.specification.version > 1 else ()
    taught = {(source["robot"], source["class_id"]) for source in sources}
    classes = Counter(robot for robot, _ in taught)
    robots = model.journal.robots()
    return [(name, clicks[name], classes[name], last_edits[name]) for name in robots]


def label_sources(model: SavedModel) -> dict[str, int]:
    """The sources that can be taken back, each with its number of classes."""
    if model.specification.version == 1:
        return {}
    sources = Memory.restored(model.state["method"]).sources.values()
    taught = dict.fromkeys((source.label, source.class_id) for source in sources if source.label)
    return Counter(label for label, _ in taught)


def kept_settings(model: SavedModel) -> dict[str, Any]:
    """The marks, the words and the mounting, as far as they are set."""
    values = as_settings(model.table) | {"free_confidence": model.settings.free_confidence}
    values |= mounting_of(model.settings)
    defaults = DEFAULTS | {"up": AUTOMATIC_UP}
    return {name: value for name, value in values.items() if value not in ("", defaults[name])}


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
    return {
        number: {
            "scans": taught.scan_count,
            "channels": tuple(_CHANNELS[bits] for bits in taught.channels),
            "images": taught.image_count,
            "has_start": taught.start is not None,
            "free_height": taught.free_height,
        }
        for number, taught in Memory.restored(model.state["method"]).taught().items()
    }
