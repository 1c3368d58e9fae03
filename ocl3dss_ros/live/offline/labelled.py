"""A recording's clouds with the labels that it has for them."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...core.classes import ClassInfo
from ...core.scan import Array, Scan
from ...datasets import open_dataset
from ...datasets.labelled_files import labelled_files
from ...errors import InputError
from ...io.bags.messages import CLOUD, TEXT
from ...io.bags.reading import Bag, is_bag
from ...io.bags.writing import CLASSES
from ...io.field_names import find_field
from ...io.pointcloud2 import fields_of
from ...learner.class_table import SKIPPED
from ...settings import Settings
from ..camera.words import is_from_camera
from ..cloud import Cloud
from ..labels import labels_in_clouds
from ..pairing import Pair, Pairing, stamp_of
from ..pipeline import Pipeline
from ..transforms import SECOND
from .bag_drive import lidars_in
from .bag_poses import BagPoses
from .file_drive import naming

_OF_FILES = ("none", "folder", "semantickitti", "semantickitti19")
"""The data sets whose files are found without a split."""


class LabelledScan(NamedTuple):
    """An upright scan with its labels, which are places in `table`."""

    where: Path
    scan: Scan
    labels: Array
    table: Sequence[ClassInfo] | None  # None where the data does not name its classes.


class LabelledSource(NamedTuple):
    """About how many scans there are, and each in turn."""

    length: int
    scans: Iterator[LabelledScan]


def labelled_source(
    source: Path, settings: Settings, warn: Callable[[str], object]
) -> LabelledSource:
    """A bag, a folder, a cloud's file, or the training split of the data set in `settings`."""
    pipeline = Pipeline(settings, warn)
    if settings.dataset == "none" and (settings.train_split or settings.val_split):
        raise InputError("dataset: a split is of a data set: name that, or give its parts as DATA")
    if is_bag(source):
        with Bag(source) as bag:
            labels, lidars = _topics(bag, settings)
            length = sum(map(bag.count, labels or lidars))
        return LabelledSource(length, _of_bag(source, labels, lidars, pipeline, warn))
    if settings.topic:
        raise InputError(f"topic: {source} is not a bag: leave it out")
    if settings.dataset not in _OF_FILES or settings.train_split or settings.val_split:
        data = open_dataset(settings.model_copy(update={"data": source}))
        scenes = (LabelledScan(source / s.name, *data.read(s), data.classes) for s in data.train)
        return LabelledSource(len(data.train), scenes)

    def of_files() -> Iterator[LabelledScan]:
        for file, table, read in files:
            cloud, labels = read()
            scan = pipeline.mounting.upright(Cloud(cloud.points, cloud.scan)).scan
            yield LabelledScan(file, scan, labels, table)

    files = labelled_files(source, settings)
    return LabelledSource(len(files), of_files())


def _topics(bag: Bag, settings: Settings) -> tuple[list[str], list[str]]:
    """The topic `labels`, unless the clouds have theirs in a field, and those of the clouds."""
    clouds = [topic for topic, kind in bag.types.items() if kind == CLOUD]
    labels = [topic for topic in clouds if topic.rpartition("/")[2] == "labels"]
    others = [topic for topic in clouds if topic not in labels]
    if len(labels) > 1:
        raise InputError(f"{bag.path} has labels on {' and '.join(labels)}: record only one")
    lidars = lidars_in(bag, settings.topic, others[0] if len(others) == 1 else None)
    if labels and not settings.label_field and labels[0] not in lidars:
        return labels, lidars
    points = fields_of(next(bag.messages(lidars[0])).content)
    if not find_field(points, field := settings.label_field or "label"):
        raise InputError(
            f"{bag.path} has no topic labels, and {lidars[0]} has no field {field}, only "
            f"{', '.join(points.dtype.names or ())}: set label_field, or teach by words"
        )
    return [], lidars


def _of_bag(
    source: Path, labels: list[str], lidars: list[str], pipeline: Pipeline, warn: Callable
) -> Iterator[LabelledScan]:
    settings, unmatched = pipeline.settings, 0
    with Bag(source) as bag:
        poses, table = BagPoses(bag, settings.odom_topic, warn), _classes_in(bag)
        poses.find_frames()
        poses.begin(pipeline.frames)
        for given, messages, is_ambiguous in _pairs(bag, labels, lidars, poses, pipeline):
            if not isinstance(given, str) and is_from_camera(given):
                warn(f"{source}: left out the labels of a camera's node: learn its images by words")
                continue
            if is_ambiguous or not messages:
                unmatched += 1
                continue
            where = Path("{} at {}.{:09d}".format(source, *stamp_of(messages[0])))
            with naming(where):
                found = labels_in_clouds(given, messages, pipeline.frames, settings.voxel_size)
            for cloud, ids in found:
                yield LabelledScan(where, pipeline.mounting.upright(cloud).scan, ids, table)
    if unmatched:
        warn(f"{source}: left out {unmatched} message(s) of labels, whose stamp is not one cloud's")


def _pairs(
    bag: Bag, labels: list[str], lidars: list[str], poses: BagPoses, pipeline: Pipeline
) -> Iterator[Pair]:
    settings = pipeline.settings
    pairing, channels = Pairing(settings.label_wait), [*lidars, *labels, *poses.topics]
    for message in poses.held_back(bag.raw_messages(bag.channels_of(channels)), pipeline.frames):
        if message.kind != CLOUD:
            continue
        content: Any = bag.decode(message)
        if not labels:
            field = settings.label_field or "label"
            yield Pair(find_field(fields_of(content), field) or field, (content,))
            continue
        add, now = (
            pairing.add_labels if message.topic in labels else pairing.add_cloud,
            message.time,
        )
        yield from (*pairing.settled(now / SECOND), *add(content, now / SECOND))
    yield from pairing.settled(float("inf"))


def _classes_in(bag: Bag) -> list[ClassInfo] | None:
    """As the last message on `classes` names them."""
    names = [t for t, kind in bag.types.items() if kind == TEXT and f"/{t}".endswith(CLASSES)]
    if not (messages := [*bag.messages(*names[:1])]):
        return None
    try:
        entries = json.loads(messages[-1].content.data)
        named = {e["id"]: ClassInfo(e["name"], tuple(e["color"])) for e in entries}
        return [named.get(number, SKIPPED) for number in range(max(named) + 1)] if named else None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{bag.path}: {names[0]} is no list of classes: leave it out") from None
