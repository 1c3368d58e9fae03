"""The sources of a saved model that keeps samples."""

from collections.abc import Mapping
from hashlib import sha256

from ..methods.analytic.memory import MAX_DEPTH, Memory, Source
from ..methods.analytic.samples import ClassSamples
from .clicks import saved_clicks
from .saved import SavedModel


def saved_sources(model: SavedModel) -> dict[str, Source]:
    """All of a model's sources by their identities, first its clicks, oldest first."""
    memory = Memory.restored(model.state["method"])
    sources = {}
    for click, source in zip(saved_clicks(model.state), memory.clicks, strict=True):
        made = model.journal.first((click.uid, "class"))
        sources[click.uid] = source._replace(robot=made.robot if made else "")
    return sources | memory.sources


def as_start(model: SavedModel, ids: Mapping[int, int]) -> dict[str, Source]:
    """A model's sources as another's start, with that one's class ids."""
    sources = saved_sources(model)
    step = int(any(source.depth == 0 for source in sources.values()))
    is_too_deep = any(source.depth + step > MAX_DEPTH for source in sources.values())
    start = {}
    oldest: dict[tuple[int, str], dict[str, Source]] = {}
    for uid, source in sources.items():
        source = source._replace(class_id=ids[source.class_id], depth=source.depth + step)
        if is_too_deep and source.depth >= MAX_DEPTH:
            oldest.setdefault((source.class_id, source.kind), {})[uid] = source
        else:
            start[uid] = source
    return start | dict(map(_folded, oldest.values()))


def _folded(alike: Mapping[str, Source]) -> tuple[str, Source]:
    """One source for several, with an identity that every robot with this start gives it."""
    uid = sha256(",".join(sorted(alike)).encode()).hexdigest()[:16]
    first = next(iter(alike.values()))
    samples = ClassSamples.lowest([source.samples for source in alike.values()])
    clicks = sum(source.click_count for source in alike.values())
    return uid, Source(first.class_id, first.kind, samples, depth=MAX_DEPTH, click_count=clicks)
