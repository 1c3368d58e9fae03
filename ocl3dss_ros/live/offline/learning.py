"""Making or extending a saved model from recordings. The file changes only if all goes well."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...core.classes import ClassInfo, new_class
from ...core.scan import OTHER, UNLABELLED, Array, Labels
from ...core.words import parse_words
from ...errors import InputError
from ...io.files import require_writable
from ...io.progress import with_bar
from ...learner import Learner
from ...learner.camera import learn_from_camera
from ...learner.checks import checked_labels
from ...learner.editing import adopt_classes, solving_last
from ...learner.matching import renumbered
from ...settings import Settings, comma_list, thread_count
from ..camera.labeller import Labeller
from ..camera.words import Vocabulary, WordClasses
from ..starting import live_settings, saved_settings, with_saved_up
from ..store import Store
from .by_words import labelled_shots
from .file_drive import naming
from .job import WarnOnce
from .labelled import labelled_source
from .shots import recorded_shots

_OF_THE_DATA = ("dataset", "classes", "train_split", "val_split")
"""They only say how to read it. Its classes join the model's by their names."""


class ClassCounts(NamedTuple):
    """How many clouds and points taught a class."""

    id: int
    name: str
    clouds: int
    points: int


def learn_recordings(
    sources: Sequence[Path], given: Mapping[str, Any], most_images: int
) -> tuple[Path, list[ClassCounts]]:
    """Learn from the labels, or by `words`. Returns the model's file, and each class's tally."""
    warn, path = WarnOnce(), Path(str(given["checkpoint"])).expanduser()
    settings = live_settings(given := with_saved_up(given, path, print))
    require_writable("checkpoint", path)
    of_model = {name: given[name] for name in given if name not in _OF_THE_DATA}
    if saved := saved_settings(path):
        of_model.setdefault("topic", saved["topic"])  # `segment` looks for that one in a bag.
    elif not settings.start_from:
        of_model["voxel_size"] = settings.voxel_size  # Its default depends on the data set.
    with closing(Store(path, warn)) as store:
        learner = store.open(live_settings(of_model), of_model)
        clouds: Counter[int] = Counter()
        points: Counter[int] = Counter()
        with solving_last(learner):
            adopt_classes(learner, _named(settings))
            if settings.words:
                vocabulary = WordClasses(learner, parse_words(settings.words)).vocabulary
                clouds.update(dict.fromkeys(vocabulary.ids, 0))
                learned = _by_words(learner, vocabulary, sources, settings, most_images, warn)
            else:
                learned = _by_labels(learner, sources, settings, warn)
            for labels in learned:
                ids, counts = np.unique(labels[labels < OTHER], return_counts=True)
                clouds.update(ids.tolist())
                points.update(dict(zip(ids.tolist(), counts.tolist(), strict=True)))
        if not points:
            cause = (
                "the camera found none of the words" if settings.words else "no point has a class"
            )
            raise InputError(f"{cause} in {', '.join(map(str, sources))}: nothing was learned")
        store.save(learner)
    table = learner.classes
    return store.path, [ClassCounts(n, table[n].name, clouds[n], points[n]) for n in sorted(clouds)]


def _by_words(
    learner: Learner,
    vocabulary: Vocabulary,
    sources: Sequence[Path],
    settings: Settings,
    most: int,
    warn: WarnOnce,
) -> Iterator[Labels]:
    labeller = Labeller(settings, thread_count(settings))
    # All are opened first, so that a bad last one wastes no work.
    for source, shots in [(each, recorded_shots(each, settings, most, warn)) for each in sources]:
        labelled = labelled_shots(source, shots, labeller, vocabulary, warn)
        for shot, found in with_bar(labelled, shots.length, "learning"):
            for view, labels in zip(shot.views, found.labels, strict=True):
                learn_from_camera(learner, view.sight.scan, labels)
                yield labels


def _by_labels(
    learner: Learner, sources: Sequence[Path], settings: Settings, warn: WarnOnce
) -> Iterator[Labels]:
    for length, scans in [labelled_source(each, settings, warn) for each in sources]:
        for each in with_bar(scans, length, "learning"):
            if not (table := each.table or _named(settings)):
                warn("Nothing names the labels' classes, so their ids are taken as the model's.")
            with naming(each.where):
                labels = checked_labels(each.labels, len(each.scan))
                if table:
                    labels = _as_the_models(labels, adopt_classes(learner, table))
                learner.learn(each.scan, labels)
            yield labels[each.scan.valid]


def _named(settings: Settings) -> list[ClassInfo]:
    return [new_class(name, n) for n, name in enumerate(comma_list(settings.classes or ""))]


def _as_the_models(labels: Labels, ids: Mapping[int, int]) -> Array:
    if stray := set(np.unique(labels[labels < OTHER]).tolist()) - set(ids):
        raise InputError(
            f"the label {min(stray)} has no name: name it in classes, or give its points "
            f"{UNLABELLED} for unlabelled"
        )
    return renumbered(labels, ids)
