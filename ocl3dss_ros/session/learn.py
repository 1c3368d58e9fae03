"""`ocl3dss learn`: a model is made or extended from recordings, and saved only if all goes well."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from ..camera.labelling import Labeller
from ..camera.words import Vocabulary
from ..core.classes import parse_words
from ..core.scan import OTHER, Labels, Scan, checked_labels
from ..driven.strip import require_sources
from ..errors import InputError, WarnOnce
from ..io.files import require_writable
from ..io.progress import with_bar
from ..learner import Learner, marks
from ..learner.matching import renumbered
from ..learner.place import place_in
from ..recordings.driven import strips_in
from ..recordings.images import camera_frames
from ..recordings.labelled import given_classes, is_own_lidar, labelled_scans, require_named
from ..recordings.recording import naming, open_recording
from ..settings import Settings, live_settings, mounting_of, thread_count
from ..settings.presets import INDOOR
from .opening import Opener
from .place import fit_voxel_size, is_voxel_size_open
from .store import Store

_DATA_SETTINGS = ("dataset", "classes", "train_split", "val_split")
"""They only say how to read the data, whose classes join the model's by their names."""

_Fit = Callable[[Scan], None]
"""It gets each scan before the learner does, and may change a new model's voxel size."""


class ClassCounts(NamedTuple):
    """How many clouds and points taught a class."""

    id: int
    name: str
    clouds: int
    points: int


def learn_recordings(
    sources: Sequence[Path], given: Mapping[str, Any], max_images: int
) -> tuple[Path, list[ClassCounts]]:
    """Learn from the labels, `words` or the drive. Returns the model's file, and the tallies."""
    warn = WarnOnce()
    path = Path(str(given["checkpoint"])).expanduser()
    settings = live_settings(given)
    require_writable("checkpoint", path)
    of_model = {name: given[name] for name in given if name not in _DATA_SETTINGS}
    if not os.path.isfile(path) and not settings.start_from and settings.dataset in INDOOR:
        of_model["voxel_size"] = settings.voxel_size
    clouds: Counter[int] = Counter()
    points: Counter[int] = Counter()
    with closing(Store(path, warn)) as store:
        opener = Opener(store, live_settings(of_model), of_model, print)
        learner = opener.open_for_recordings("topic")  # `segment` looks for that one in a bag.
        if is_own_lidar(settings):
            settings = live_settings({**given, **mounting_of(learner.settings)})

        def fit(scan: Scan) -> None:
            is_open = is_voxel_size_open(learner, of_model)
            if is_open and (change := fit_voxel_size(learner, place_in(scan))):
                warn(change)

        with learner.open_task():
            learner.adopt_classes(given_classes(settings))
            if settings.words:
                learner.require_camera()
                words = parse_words(settings.words)
                learner.edit_classes(lambda table: marks.with_words(table, words))
                vocabulary = Vocabulary.of(learner.snapshot())
                clouds.update(dict.fromkeys(vocabulary.ids, 0))
                learned = _by_words(learner, vocabulary, sources, settings, max_images, warn, fit)
            elif settings.driven_class:
                learned = _by_driving(learner, settings.driven_class, sources, settings, warn, fit)
            else:
                learned = _by_labels(learner, sources, settings, warn, fit)
            for labels in learned:
                ids, counts = np.unique(labels[labels < OTHER], return_counts=True)
                clouds.update(ids.tolist())
                points.update(dict(zip(ids.tolist(), counts.tolist(), strict=True)))
        if not points:
            listed = ", ".join(map(str, sources))
            raise InputError(f"{_why_nothing(settings)} in {listed}: nothing was learned")
        store.keep_file(f"learn {', '.join(source.name for source in sources)}")
        store.save(learner.state())
        opener.note_mounting()
    table = learner.classes
    return store.path, [ClassCounts(n, table[n].name, clouds[n], points[n]) for n in sorted(clouds)]


def source_name(data: Sequence[Path]) -> str:
    """The name of what one `learn` teaches. Two folders may have one name, but not one path."""
    first, *others = sorted({os.path.abspath(path) for path in data})
    checksum = crc32(os.fsencode("\n".join(others)))
    return f"{first} and {len(others)} more ({checksum:08x})" if others else first


def _why_nothing(settings: Settings) -> str:
    if settings.driven_class:
        return "no cloud shows ground that the robot then drove over, by poses that fit it,"
    return "the camera found none of the words" if settings.words else "no point has a class"


def _by_driving(
    learner: Learner,
    name: str,
    sources: Sequence[Path],
    settings: Settings,
    warn: WarnOnce,
    fit: _Fit,
) -> Iterator[Labels]:
    require_sources(learner)
    with ExitStack() as stack:
        # All are opened first, so that a bad last one wastes no work.
        recordings = [stack.enter_context(open_recording(s, settings, warn)) for s in sources]
        for recording in recordings:
            for strip in strips_in(recording, settings, warn):
                fit(strip.kept.scan)
                if (labels := strip.teach(learner, name)) is not None:
                    yield labels


def _by_words(
    learner: Learner,
    vocabulary: Vocabulary,
    sources: Sequence[Path],
    settings: Settings,
    max_images: int,
    warn: WarnOnce,
    fit: _Fit,
) -> Iterator[Labels]:
    labeller = Labeller(settings, thread_count(settings))
    with ExitStack() as stack:
        # All are opened first, so that a bad last one wastes no work.
        recordings = [stack.enter_context(open_recording(s, settings, warn)) for s in sources]
        for count, frames in [camera_frames(r, settings, max_images, warn) for r in recordings]:
            for frame in with_bar(frames, count, "learning"):
                for _, visible in frame.views:
                    fit(visible.scan)
                vocabulary = vocabulary._replace(voxel_size=learner.settings.voxel_size)
                found = labeller(frame, vocabulary)
                for (_, visible), labels in zip(frame.views, found.labels, strict=True):
                    learner.learn(visible.scan, labels, source="camera")
                    yield labels


def _by_labels(
    learner: Learner, sources: Sequence[Path], settings: Settings, warn: WarnOnce, fit: _Fit
) -> Iterator[Labels]:
    name = source_name(sources)
    for where, scan, labels, table in labelled_scans(sources, settings, warn):
        table = table or given_classes(settings)
        if not table:
            warn("Nothing names the labels' classes, so their ids are taken as the model's.")
        with naming(where):
            labels = checked_labels(labels, len(scan))
            if table:
                ids = learner.adopt_classes(table)
                require_named(labels, ids)
                labels = renumbered(labels, ids)
            fit(scan)
            learner.learn(scan, labels, source=name)
        yield labels[scan.valid]
