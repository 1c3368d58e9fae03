"""Labelled cloud files in any folder, read as the data sets `folder` and `semantickitti` do."""

import logging
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core.classes import ClassInfo
from ..core.scan import Labels
from ..errors import InputError
from ..io.class_lists import ClassList, find_class_list, read_class_list
from ..io.cloud_files import CloudFile, asprs, is_classification, is_export, read_cloud
from ..io.cloud_files.targets import folder_of
from ..io.kitti_poses import natural_key
from ..settings import Settings
from .folder import FieldLabels
from .semantickitti import ALL_CLASSES, PAPER_CLASSES, KittiLabels, own_classes
from .stored import naming_file_errors

_VALIDATION_SEQUENCE = "08"

logger = logging.getLogger(__name__)


FileContent = tuple[CloudFile, Labels, Sequence[ClassInfo] | None]
"""A cloud, its labels, and the classes that they index if anything names them."""


class LabelledFile(NamedTuple):
    """A cloud's file, and a call that reads it."""

    path: Path
    read: Callable[[], FileContent]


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
    read_list = cache(read_class_list)
    found = []
    for cloud in clouds:
        if cloud.suffix.lower() == ".bin":
            kitti = kitti_labels(folder_of(cloud).parent.parent)
            read = partial(_read_kitti, cloud, _existing_label_file(cloud), kitti)
        else:
            path = find_class_list(cloud, source, settings.label_field)
            read = partial(_read, cloud, read_list(path) if path else None, settings)
        found.append(LabelledFile(cloud, read))
    return found


def label_file_of(scan: Path) -> Path:
    """Where SemanticKITTI keeps the labels of a .bin file."""
    return folder_of(scan).parent / "labels" / f"{scan.stem}.label"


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


def _read(file: Path, class_list: ClassList | None, settings: Settings) -> FileContent:
    cloud = read_cloud(file, labelled=True)
    if is_classification(cloud.points, cloud.layout, settings.label_field or "label"):
        is_listed = bool(class_list or settings.classes) and not is_export(cloud.points)
        class_list = class_list if is_listed else _classes_of_survey(file, cloud)
    labels = FieldLabels(class_list, settings.label_field)
    ids = labels.read(file, cloud.points)
    return cloud, ids, labels.classes


def _classes_of_survey(file: Path, cloud: CloudFile) -> ClassList:
    """The classes that a LAS file's points have, by its own names or ASPRS's."""
    names = cloud.layout.class_names or {}
    codes = set(np.unique(cloud.points["classification"]).tolist()) - set(asprs.NO_CLASS)
    if not codes:
        raise InputError(
            f"{file} has no labels, as classification 0 means never classified, and 1 "
            "unclassified: move it away, or set label_field"
        )
    return ClassList.of({code: names.get(code, f"class {code}") for code in codes})


def _existing_label_file(file: Path) -> Path:
    label_file = label_file_of(file)
    if not label_file.exists():
        raise InputError(
            f"{file} has no labels in {label_file}: give only labelled sequences, or teach by words"
        )
    return label_file


def _read_kitti(file: Path, label_file: Path, labels: KittiLabels) -> FileContent:
    with naming_file_errors():
        return read_cloud(file), labels.read(file, label_file), labels.classes
