"""Edits of the sources of a model that keeps them, with what it takes to undo them."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from ..core.classes import Word
from ..methods.analytic.memory import Source
from .class_entry import FormerClass
from .class_table import ClassTable
from .clicks import ClickCopy
from .journal import Journal
from .learner import Learner
from .marks import with_words
from .merging import has_same_weights
from .saved import SavedModel
from .sources import as_start
from .start import with_start_classes


class ClassCopy(NamedTuple):
    """A class with all that taught it."""

    former: FormerClass
    sources: Mapping[str, Source]
    clicks: Sequence[ClickCopy]


class CameraState(NamedTuple):
    """The words, what some of them have taught, and their classes in case those have gone."""

    words: Sequence[Word]
    sources: Mapping[str, Source] = {}
    formers: Sequence[FormerClass] = ()


def forget_class(learner: Learner, name: str) -> ClassCopy:
    """Forget a class, and return what `put_back` needs."""
    model = learner.snapshot()
    entry = model.table.get(name)
    numbers = [click.number for click in model.clicks if click.class_id == entry.id]
    clicks = [learner.copy_click(number) for number in numbers]
    with learner.editing_sources() as memory:
        sources = {uid: each for uid, each in memory.sources.items() if each.class_id == entry.id}
        learner.forget(name)
        if learner.settings.label_image:  # Its word stays, as each word's place is a pixel value.
            learner.edit_classes(partial(with_words, words=[*model.table.words.values()]))
    return ClassCopy(model.table.former(entry), sources, clicks)


def unlearn_source(learner: Learner, name: str) -> list[ClassCopy]:
    """Take a source back, and return what `put_back` needs for each of its parts."""
    table = learner.snapshot().table
    with learner.editing_sources() as memory:
        taken = memory.labelled(name)
        learner.unlearn(name)
    return [
        ClassCopy(table.former(table.of_id[source.class_id]), {uid: source}, ())
        for uid, source in taken.items()
    ]


def put_back(learner: Learner, copy: ClassCopy) -> None:
    """Bring a forgotten class back, beside whatever labels have taught it since."""
    entry = copy.former.entry
    assert entry.id is not None
    class_ids = [entry.id]
    with learner.editing_sources() as memory:
        learner.edit_classes(lambda table: table.with_former(copy.former))
        memory.add_sources(copy.sources)
        for click in copy.clicks:
            learner.redo(click)
        learner.edit_classes(lambda table: table.in_step_with(memory, class_ids))


def swap_camera(
    learner: Learner, state: CameraState, taken: Collection[int], copied: Collection[int] = ()
) -> CameraState:
    """Put `state` in place of the words, and of what the camera taught of the classes `taken`.

    Returns what was there, with what it has taught of the classes `copied`, which stays too.
    """
    old = learner.snapshot().table

    def change(table: ClassTable) -> ClassTable:
        for former in state.formers:
            if former.entry.id not in table.of_id:
                table = table.with_former(former)
        changed = {*taken, *(source.class_id for source in state.sources.values())}
        return with_words(table.in_step_with(memory, changed), state.words)

    with learner.editing_sources() as memory:
        seen = {uid: source for uid, source in memory.sources.items() if source.is_own_camera}
        sources = {uid: each for uid, each in seen.items() if each.class_id in {*taken, *copied}}
        memory.drop_sources(uid for uid, source in seen.items() if source.class_id in taken)
        memory.add_sources(state.sources)
        learner.edit_classes(change)
    # A class that goes leaves its marks with its waiting name, where they may change.
    gone = [old.former(e) for n, e in old.of_id.items() if n not in learner.snapshot().table.of_id]
    formers = [each._replace(entry=each.entry._replace(is_free=False, cost=None)) for each in gone]
    return CameraState([*old.words.values()], sources, formers)


def add_start(learner: Learner, start: SavedModel) -> None:
    """Put a model beneath one that at most a camera has taught.

    With other features than the start's, the camera's samples mean nothing, and so they go.
    """
    features = {name: getattr(start.settings, name) for name in ("backbone", "voxel_size")}
    is_alike = all(getattr(learner.settings, name) == features[name] for name in features)
    if not (is_alike and has_same_weights(learner.state(), start.state)):
        model = learner.snapshot()
        if model.seen_by_camera:
            swap_camera(learner, CameraState([*model.table.words.values()]), model.seen_by_camera)
        learner.change_features(features, start.specification)
    with learner.editing_sources() as memory:
        table, ids = with_start_classes(learner.snapshot().table, start)
        memory.add_sources(as_start(start, ids))
        learner.journal = Journal.joined([learner.journal, start.journal])
        learner.edit_classes(lambda _: table)
