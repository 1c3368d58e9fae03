"""What a merge has decided, in words: the conflicts, and what each model loses."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ..core.classes import name_key
from .class_entry import ClassEntry
from .clicks import saved_clicks
from .journal import Edit, Field, Journal, prevailing
from .saved import SavedModel
from .sources import saved_sources

_TAUGHT_BY = {"scans": "labels", "camera": "a camera's labels"}
_SETTABLE: tuple[Field, ...] = ("is_free", "cost", "descriptions", "color")


def changes(model: SavedModel, merged: SavedModel) -> list[str]:
    """What others' edits do to the teaching and the classes that a model has."""
    lines = _losses(model, merged.journal)
    for entry, now in _counterparts(model, merged):
        if name_key(now.name) != name_key(entry.name):
            lines.append(f"{entry.name} is now {now.name}")
        if now.is_free != entry.is_free:
            lines.append(f"{now.name} is {'now' if now.is_free else 'no longer'} free")
        if now.cost != entry.cost:
            lines.append(
                f"{now.name} has {'no cost' if now.cost is None else f'the cost {now.cost}'}"
            )
        if entry.descriptions and now.descriptions != entry.descriptions:
            lines.append(f"{now.name} has {'another' if now.descriptions else 'no'} word")
    return lines


def _counterparts(model: SavedModel, merged: SavedModel) -> Iterator[tuple[ClassEntry, ClassEntry]]:
    """Each of a model's taught classes that is left, with what it has become."""
    taught = {uid: e for e in merged.table.entries if e.is_started for uid in e.uids}
    for entry in model.table.entries:
        if entry.is_started:
            yield from (
                (entry, now) for now in dict.fromkeys(filter(None, map(taught.get, entry.uids)))
            )


def _losses(model: SavedModel, journal: Journal) -> list[str]:
    counts: Counter[tuple[str, str, str]] = Counter()
    for uid, source in saved_sources(model).items():
        edit = prevailing(journal.latest((uid, "class")))
        if edit.value is None:
            name = model.table.of_id[source.class_id].name
            counts[name, source.kind, edit.robot] += source.click_count
    lines = []
    for (name, kind, robot), clicks in counts.items():
        what = _TAUGHT_BY.get(kind) or f"{clicks:,} click{'s' if clicks > 1 else ''}"
        lines.append(f"{name} loses {what}, which {robot} took back")
    return lines


def conflicts(models: Sequence[SavedModel], merged: SavedModel) -> list[str]:
    """What robots did differently without knowing of each other, unless it was merged before."""
    if any(model.journal.edits.keys() == merged.journal.edits.keys() for model in models):
        return []
    found = [*_of_clicks(models, merged), *_splits(models, merged)]
    for model in models:
        found += _old_words(model, merged)
    for entry in merged.table.entries:
        found += _of_class(entry, models, merged)
    return [*dict.fromkeys(found)]


def _of_clicks(models: Sequence[SavedModel], merged: SavedModel) -> Iterator[str]:
    journal = merged.journal
    # As the merged model lists it, or else as the first to have it does.
    records = {
        click.uid: str(click.record(model.table)) + ("" if model is merged else f" of {model.path}")
        for model in (*models[::-1], merged)
        for click in saved_clicks(model.state)
    }
    for uid, record in records.items():
        yield from _disagreement(record, journal.latest((uid, "class")), models, journal)


def _of_class(entry: ClassEntry, models: Sequence[SavedModel], merged: SavedModel) -> Iterator[str]:
    journal = merged.journal
    for uid in entry.uids:
        yield from _disagreement(entry.name, journal.latest((uid, "name")), models, journal)
    yield from _joins(entry, models, journal)
    for field in _SETTABLE:
        edits = journal.latest_among(entry.uids, field)
        yield from _disagreement(entry.name, edits, models, journal)
    for uid in entry.uids:
        removals = [edit for edit in journal.latest((uid, "is_listed")) if not edit.value]
        if not (removals and entry.is_started):
            continue
        teachers = [model for model in models if _has_class(model, uid)]
        if teachers and not any(removals[0].uid in model.journal.edits for model in teachers):
            yield (
                f"{entry.name}: {removals[0].robot} removed it, but another model has other "
                "teaching of it. It stays, with only that."
            )


def _joins(entry: ClassEntry, models: Sequence[SavedModel], journal: Journal) -> Iterator[str]:
    """A renaming onto a name that another model has for a class of its own."""
    own = [each for model in models for each in model.table.entries if each.is_started]
    parts = [set(each.uids) for each in own if set(each.uids) & set(entry.uids)]
    if not parts or any(part >= set().union(*parts) for part in parts):
        return
    for uid in entry.uids:
        named = prevailing(journal.latest((uid, "name")))
        old = journal.edits[named.replaces[0]].value if named.replaces else entry.name
        if name_key(old) != name_key(entry.name):
            yield (
                f"{entry.name}: {named.robot} renamed {old} to that, and another model has a class "
                f"of that name. They are one now{', and free' if entry.is_free else ''}."
            )


def _old_words(model: SavedModel, merged: SavedModel) -> Iterator[str]:
    """A camera's teaching under a word that another robot has changed."""
    sources = saved_sources(model).items()
    seen = {
        s.class_id for uid, s in sources if s.is_own_camera and merged.journal.value((uid, "class"))
    }
    for entry, now in _counterparts(model, merged):
        if entry.id in seen and entry.descriptions and now.descriptions != entry.descriptions:
            yield (
                f"{now.name}: a camera has taught it to {model.path} as "
                f"{'|'.join(entry.descriptions)}, which is no longer its word. That teaching stays."
            )


def _splits(models: Sequence[SavedModel], merged: SavedModel) -> Iterator[str]:
    for model in models:
        pairs = [*_counterparts(model, merged)]
        for entry in dict(pairs):
            parts = sorted(now.name for was, now in pairs if was == entry)
            if len(parts) > 1:
                yield (
                    f"{entry.name} of {model.path} is now {' and '.join(parts)}, as a robot "
                    "renamed only its own part. If they are one, rename the other part too."
                )


def _disagreement(
    about: str, edits: Sequence[Edit], models: Sequence[SavedModel], journal: Journal
) -> Iterator[str]:
    actions = {_action(edit, journal): edit for edit in edits}
    is_known = any(all(edit.uid in model.journal.edits for edit in edits) for model in models)
    if len(actions) > 1 and not is_known:
        winner = _action(prevailing(edits), journal)
        sides = sorted(actions, key=lambda action: action != winner)
        done = [f"{actions[action].robot or 'an older model'} {action}" for action in sides]
        yield f"{about}: {', and '.join(done)}. The first holds."


def _action(edit: Edit, journal: Journal) -> str:
    value = edit.value
    match edit.field:
        case "class":
            return f"gave it to {journal.value((value, 'name'))}" if value else "deleted it"
        case "name":
            return f"named it {value}"
        case "is_free":
            return "marked it free" if value else "marked it not free"
        case "cost":
            return "removed its cost" if value is None else f"gave it the cost {value}"
        case "descriptions":
            return f"described it as {'|'.join(value)}" if value else "removed its word"
    return "coloured it #{:02x}{:02x}{:02x}".format(*value)


def _has_class(model: SavedModel, uid: str) -> bool:
    return any(uid in entry.uids and entry.is_started for entry in model.table.entries)
