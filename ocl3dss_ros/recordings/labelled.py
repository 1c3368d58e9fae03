"""A recording's clouds with the labels that it has for them."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..camera.words import is_from_camera
from ..core.classes import ClassInfo, new_class
from ..core.scan import UNLABELLED, Array, Labels, Scan, class_ids_in
from ..datasets import open_dataset
from ..datasets.base import Dataset, Scene
from ..datasets.labelled_files import LabelledFile, labelled_files
from ..datasets.semantickitti import own_classes
from ..datasets.splits import NO_SCENES, evenly
from ..errors import InputError
from ..frames.mounting import Mounting
from ..frames.tf import Frames
from ..io.bags.classes import classes_in
from ..io.bags.messages import CLOUD
from ..io.bags.opening import GROUND_TRUTH, POINTS, STREAM, last_scoring
from ..io.bags.reading import is_bag
from ..io.class_lists import CLASS_LIST
from ..io.labels import Pair, Pairing, ids_in, labels_in_clouds, stamp_of
from ..io.pointcloud2 import SECOND, Cloud, decode, fields_of, find_field
from ..io.progress import with_bar
from ..settings import Settings, comma_list
from .bag import BagRecording
from .files import FileRecording
from .recording import Warn, naming, open_recording

_FILE_DATASETS = ("none", "folder", "semantickitti", "semantickitti19")
"""The data sets whose files are found without a split."""


class LabelledScan(NamedTuple):
    """A preprocessed scan with its labels, which are places in `table`."""

    where: str
    scan: Scan
    labels: Array
    table: Sequence[ClassInfo] | None  # None where the data does not name its classes.


def labelled_scans(
    sources: Sequence[Path | None], settings: Settings, warn: Warn, for_scoring: bool = False
) -> Iterator[LabelledScan]:
    """The scans of each source in turn, with a progress bar."""
    with ExitStack() as stack:
        # All are opened first, so that a bad last one wastes no work.
        readers = (_opened(source, settings, warn, for_scoring) for source in sources)
        for count, scans in [*map(stack.enter_context, readers)]:
            yield from with_bar(scans, count, "scoring" if for_scoring else "learning")


def is_own_lidar(settings: Settings) -> bool:
    """Whether a model's saved mounting applies to the data. Other data sets have their own axes."""
    return settings.dataset in (*_FILE_DATASETS, "bag")


def given_classes(settings: Settings) -> list[ClassInfo]:
    """The table that the setting `classes` gives to data without one."""
    return [new_class(name, n) for n, name in enumerate(comma_list(settings.classes or ""))]


def require_named(labels: Labels, named: Collection[int]) -> None:
    """Refuse a label that is none of these ids."""
    if stray := set(class_ids_in(labels)) - set(named):
        raise InputError(
            f"the label {min(stray)} has no name: name it in classes, or give its points "
            f"{UNLABELLED} for unlabelled"
        )


@contextmanager
def _opened(
    source: Path | None, settings: Settings, warn: Warn, for_scoring: bool
) -> Iterator[tuple[int, Iterator[LabelledScan]]]:
    """About how many scans there are, and each in turn.

    `source` is a bag, a folder, a cloud's file, or the data set that `settings` name. It is None
    for a data set without files. A data set gives its training split, or `for_scoring` the other.
    """
    has_split = bool(settings.train_split or settings.val_split)
    if settings.dataset == "none" and has_split:
        raise InputError("dataset: a split is of a data set: name that, or give its parts as DATA")
    is_dataset = settings.dataset not in _FILE_DATASETS or has_split
    is_dataset |= for_scoring and _splits_itself(source, settings.dataset)
    mounting = Mounting(settings, warn)
    if source is None or (is_dataset and not is_bag(source) and not settings.topic):
        update: dict[str, object] = {"data": source}
        if for_scoring and not settings.train_split:  # It need not be on this machine.
            update["train_split"] = NO_SCENES
        data = open_dataset(settings.model_copy(update=update))
        scenes = evenly(data.val, settings.val_scenes) if for_scoring else data.train
        yield len(scenes), _of_dataset(data, scenes, mounting)
        return
    with open_recording(source, settings, warn) as recording:
        if isinstance(recording, FileRecording):
            files = labelled_files(source, recording.files, settings, for_scoring)
            files = evenly(files, settings.val_scenes) if for_scoring else files
            yield len(files), _of_files(recording, files, mounting)
            return
        assert isinstance(recording, BagRecording)
        bag = recording.bag
        if for_scoring and settings.val_scenes:
            raise InputError(f"val_scenes: {source} is a bag, which is scored whole: leave it out")
        if for_scoring and {STREAM, GROUND_TRUTH} <= bag.types.keys():
            start, count = last_scoring(bag)
            yield count, _of_benchmark(recording, start, mounting)
        else:
            topic = _label_topic(recording, settings)
            count = sum(map(bag.count, [topic] if topic else recording.lidars))
            yield count, _of_bag(recording, topic, mounting, settings, warn)


def _splits_itself(source: Path | None, dataset: str) -> bool:
    """Whether it is a user's own data set, whose reader may hold out its last scenes."""
    if dataset == "folder":
        return source is not None and (source / CLASS_LIST).exists()
    return dataset == "semantickitti" and bool(own_classes(source))


def _of_dataset(
    data: Dataset, scenes: Sequence[Scene], mounting: Mounting
) -> Iterator[LabelledScan]:
    for scene in scenes:
        scan, labels = data.read(scene)
        scan = mounting.preprocess(Cloud(np.empty(0), scan)).scan
        is_whole = scene.domain == "." or scene.name.startswith(scene.domain)
        where = scene.name if is_whole else f"{scene.domain}/{scene.name}"
        yield LabelledScan(where, scan, labels, data.classes)


def _of_files(
    recording: FileRecording, files: Sequence[LabelledFile], mounting: Mounting
) -> Iterator[LabelledScan]:
    for file, read in files:
        content, labels, table = read()
        scan = mounting.preprocess(recording.cloud_of(file, content)).scan
        yield LabelledScan(str(file), scan, labels, table)


def _label_topic(recording: BagRecording, settings: Settings) -> str | None:
    """The topic `labels`, unless the clouds have theirs in a field."""
    topics = recording.label_topics
    if len(topics) > 1:
        raise InputError(f"{recording.path} has labels on {' and '.join(topics)}: record only one")
    if topics and not settings.label_field and topics[0] not in recording.lidars:
        return topics[0]
    lidar = recording.lidars[0]
    points = fields_of(next(recording.bag.messages(lidar)).content)
    field = settings.label_field or "label"
    if not find_field(points, field):
        raise InputError(
            f"{recording.path} has no topic labels, and {lidar} has no field {field}, only "
            f"{', '.join(points.dtype.names or ())}: set label_field, or teach by words"
        )
    return None


def _of_bag(
    recording: BagRecording, topic: str | None, mounting: Mounting, settings: Settings, warn: Warn
) -> Iterator[LabelledScan]:
    path = recording.path
    table = classes_in(recording.bag, settings.label_field)
    unmatched = 0
    for labels, messages, is_ambiguous in _pairs(recording, topic, mounting.frames, settings):
        if topic and is_from_camera(labels):
            warn(f"{path}: left out the labels of a camera's node: learn its images by words")
        elif is_ambiguous or not messages:
            unmatched += 1
        else:
            where = _place_in(path, messages[0])
            pose_in = mounting.frames.pose_in
            with naming(where):
                found = labels_in_clouds(labels, messages, pose_in, settings.voxel_size)
            for cloud, ids in found:
                yield LabelledScan(where, mounting.preprocess(cloud).scan, ids, table)
    if unmatched:
        warn(f"{path}: left out {unmatched} message(s) of labels, whose stamp is not one cloud's")


def _of_benchmark(
    recording: BagRecording, start: int, mounting: Mounting
) -> Iterator[LabelledScan]:
    """A recorded benchmark's validation scenes from that time on. Each precedes its truth."""
    table = classes_in(recording.bag)
    messages = recording.bag.messages(POINTS, GROUND_TRUTH, start=start)
    for points, truth in zip(messages, messages, strict=False):
        where = _place_in(recording.path, points.content)
        with naming(where):
            if (points.topic, truth.topic) != (POINTS, GROUND_TRUTH):
                raise InputError("a cloud or its truth is missing: copy or record the bag again")
            cloud = decode(points.content)
            labels = ids_in(fields_of(truth.content), "label")
        yield LabelledScan(where, mounting.preprocess(cloud).scan, labels, table)


def _place_in(bag: Path, message: Any) -> str:
    return "{} at {}.{:09d}".format(bag, *stamp_of(message))


def _pairs(
    recording: BagRecording, topic: str | None, frames: Frames, settings: Settings
) -> Iterator[Pair]:
    pairing = Pairing(settings.label_wait)
    field = settings.label_field or "label"
    for entry in recording.entries(frames, [topic] if topic else []):
        if entry.message.kind != CLOUD:
            continue
        content = entry.content or recording.bag.decode(entry.message)
        now = entry.message.time / SECOND
        if topic:
            add = pairing.add_labels if entry.source == topic else pairing.add_cloud
            yield from pairing.settled(now)
            yield from add(content, now)
        else:
            yield Pair(find_field(fields_of(content), field) or field, (content,))
    yield from pairing.settled(float("inf"))
