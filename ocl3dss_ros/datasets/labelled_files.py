"""Labelled cloud files in any folder, read as the data sets `folder` and `semantickitti` do."""

import logging
import os
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from ..core.classes import ClassInfo
from ..core.scan import Labels
from ..errors import InputError
from ..io.cloud_files import CloudFile, read_cloud
from ..io.cloud_files.targets import folder_of
from ..io.kitti_poses import natural_key
from ..settings import Settings
from .folder import CLASS_LIST, FieldLabels, read_class_list
from .semantickitti import ALL_CLASSES, PAPER_CLASSES, KittiLabels, own_classes
from .stored import naming_file_errors

_VALIDATION_SEQUENCE = "08"

logger = logging.getLogger(__name__)


class LabelledFile(NamedTuple):
    """A cloud's file, the classes that its labels index, and a call that reads both."""

    path: Path
    table: Sequence[ClassInfo] | None  # None where nothing names them.
    read: Callable[[], tuple[CloudFile, Labels]]


def labelled_files(
    source: Path, files: Sequence[Path], settings: Settings, for_scoring: bool = False
) -> list[LabelledFile]:
    """The cloud `files` of a source. A folder's validation split is for scoring, and only that."""
    clouds = sorted(files, key=lambda file: (file.parent, natural_key(file)))
    if source.is_dir():
        held_out = _validation_folders(source)
        if for_scoring:
            clouds = _only(clouds, held_out)
        else:
            clouds = _without(clouds, held_out, "is for validation: name it to learn it")
        scans = {cloud.parent for cloud in clouds if cloud.parent.name == "velodyne"}
        unlabelled = [each for each in sorted(scans) if not each.with_name("labels").is_dir()]
        clouds = _without(clouds, unlabelled, "has no labels beside it")
    official = ALL_CLASSES if settings.dataset == "semantickitti19" else PAPER_CLASSES
    kitti_labels = cache(lambda root: KittiLabels(official, own_classes(root)))
    field_labels = cache(lambda folder: _field_labels(source, folder, settings.label_field))
    found = []
    for cloud in clouds:
        if cloud.suffix.lower() == ".bin":
            kitti = kitti_labels(folder_of(cloud).parent.parent)
            read = partial(_read_kitti, cloud, _label_file(cloud), kitti)
            found.append(LabelledFile(cloud, kitti.classes, read))
        else:
            labels = field_labels(folder_of(cloud))
            found.append(LabelledFile(cloud, labels.classes, partial(_read, cloud, labels)))
    return found


def _validation_folders(source: Path) -> list[Path]:
    """The folders of the validation split, which a model must not learn if it is to be scored."""
    held_out = [source / "val"] if (source / "train").is_dir() else []
    if not own_classes(source):
        parents = (source, source / "sequences", source / "dataset/sequences")
        held_out += [parent / _VALIDATION_SEQUENCE for parent in parents]
    return held_out


def _only(clouds: list[Path], folders: list[Path]) -> list[Path]:
    for folder in folders:
        if inside := [cloud for cloud in clouds if folder in cloud.parents]:
            if len(inside) < len(clouds):
                logger.warning("Scoring only on %s, which is for validation.", folder)
            return inside
    return clouds


def _without(clouds: list[Path], folders: list[Path], reason: str) -> list[Path]:
    for folder in folders:
        rest = [cloud for cloud in clouds if folder not in cloud.parents]
        if 0 < len(rest) < len(clouds):
            logger.warning("Left out %s, which %s.", folder, reason)
            clouds = rest
    return clouds


def _field_labels(source: Path, folder: Path, field: str | None) -> FieldLabels:
    """A folder's label reader. Only a class list within `source` or beside a split counts."""
    above = [folder, *folder.parents]
    places = [place for place in above if place.is_relative_to(os.path.abspath(source))]
    places += [folder, *(place.parent for place in above if place.name in ("train", "val"))]
    lists = [place / CLASS_LIST for place in places if (place / CLASS_LIST).exists()]
    return FieldLabels(read_class_list(lists[0]) if lists else None, field)


def _read(file: Path, labels: FieldLabels) -> tuple[CloudFile, Labels]:
    cloud = read_cloud(file, labelled=True)
    return cloud, labels.read(file, cloud.points)


def _label_file(file: Path) -> Path:
    label_file = folder_of(file).with_name("labels") / f"{file.stem}.label"
    if not label_file.exists():
        raise InputError(
            f"{file} has no labels in {label_file}: give only labelled sequences, or teach by words"
        )
    return label_file


def _read_kitti(file: Path, label_file: Path, labels: KittiLabels) -> tuple[CloudFile, Labels]:
    with naming_file_errors():
        return read_cloud(file), labels.read(file, label_file)
