"""The labels that a recording already has, to be corrected or kept beside new ones."""

import os
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from ..core.classes import MAX_CLASSES, ClassInfo, name_key, new_class
from ..core.scan import UNANNOTATED, UNLABELLED, Array, Labels
from ..datasets.labelled_files import label_file_of
from ..datasets.semantickitti import RAW_CLASSES, STILL_CLASSES, STILL_IDS, own_classes
from ..datasets.stored import labels_of_scan, naming_file_errors
from ..errors import InputError
from ..io.bags.classes import classes_in
from ..io.class_lists import ClassList, find_class_list, read_class_list
from ..io.cloud_files import asprs, is_classification, is_export
from ..io.cloud_files.targets import folder_of
from ..io.pointcloud2 import Cloud, column, find_field
from ..settings import Settings
from .bag import BagRecording
from .files import FileRecording
from .labelled import given_classes
from .recording import Recording, Warn, naming

_VOID_ID = 255  # Other programs write it for unlabelled points.
_OUTLIER_ID = 1  # SemanticKITTI's.

Classes = Mapping[int, ClassInfo]


class ExistingLabels:
    """Reads them from .label files, or from a field of the clouds.

    Making one reads a bag's classes, which ends any other reading of that bag.
    """

    def __init__(self, recording: Recording, settings: Settings, warn: Warn) -> None:
        self._recording = recording
        self._field = settings.label_field or "label"
        self._given = dict(enumerate(given_classes(settings)))
        self._fault = ""  # Why a bag's classes cannot be read.
        self._read_list = cache(read_class_list)
        self._own_classes = cache(own_classes)
        if isinstance(recording, BagRecording):
            self._open_bag(recording, warn)

    @cached_property
    def classes(self) -> Sequence[ClassInfo]:
        """Those that are named beside the clouds. A cloud may have more, as a LAS file has."""
        if not isinstance(self._recording, FileRecording):
            return _distinct([self._given])
        named = []
        for file in self._recording.files:
            if file.suffix.lower() != ".bin":
                named.append(self._listed(file) or self._given)
            elif os.path.exists(label_file_of(file)):
                named.append(self._own_classes_of(file) or STILL_CLASSES)
        return _distinct(named)

    def of(self, cloud: Cloud) -> tuple[Labels, Sequence[ClassInfo]] | None:
        """Each point's place in the table that comes with them, or None if it has no labels."""
        values = self.values_in(cloud)
        if values is None:
            return None
        named = self.names_of(cloud)
        if is_kitti(cloud):
            values = values & 0xFFFF
        found, inverse = np.unique(values, return_inverse=True)
        with naming(cloud.file):
            ids = _whole_numbers(found)
        if named is RAW_CLASSES:
            named = STILL_CLASSES
            ids = [0 if raw == _OUTLIER_ID else STILL_IDS.get(raw, raw) for raw in ids]
        unlabelled = {_VOID_ID, 0} if named else {_VOID_ID}
        if self._is_asprs(cloud):
            unlabelled = {*asprs.NO_CLASS}
            named = {code: named[code] for code in ids if code in named}
        unnamed = [n for n in ids if n not in named and n not in unlabelled and _may_be_class(n)]
        named = {**named, **{n: new_class(f"class {n}", n) for n in unnamed}}
        table = _distinct([named])
        place_of = {name_key(info.name): place for place, info in enumerate(table)}
        places = [place_of[name_key(named[n].name)] if n in named else UNLABELLED for n in ids]
        if set(places) == {UNLABELLED}:
            return None
        return np.array(places, np.uint16)[inverse], table

    def values_in(self, cloud: Cloud) -> Array | None:
        """The labels as they are stored, or None. Those of a .label file have their instances."""
        if is_kitti(cloud):
            return _raw_labels(cloud)
        if not (field := find_field(cloud.points, self._field)):
            return None
        values = column(cloud.points, field)
        empty = asprs.NO_CLASS if self._is_asprs(cloud) else (0,)
        # In an export, 0 is a class like any other.
        if values.dtype.kind in "fiu" and not is_export(cloud.points):
            return None if np.isin(values, empty).all() else values
        return values if len(values) else None

    def names_of(self, cloud: Cloud) -> Classes:
        """The classes of those values, as far as anything names them."""
        if self._fault:
            raise InputError(self._fault)
        if not cloud.file:
            return self._given
        if is_kitti(cloud):
            return self._own_classes_of(cloud.file) or RAW_CLASSES
        if self._is_asprs(cloud):
            return ClassList.of(cloud.layout.class_names).by_id
        return self._listed(cloud.file) or self._given

    def _open_bag(self, recording: BagRecording, warn: Warn) -> None:
        for topic in recording.label_topics:
            if topic not in recording.lidars:
                warn(
                    f"{recording.path}: the labels on {topic} are neither shown nor exported: "
                    "learn reads them, and segment copies them into a bag with --keep-topics"
                )
        try:
            table = classes_in(recording.bag, self._field) or ()
        except InputError as error:  # A bag without labels may use that topic for anything.
            self._fault = str(error)
            return
        self._given = {n: info for n, info in enumerate(table) if info.name} or self._given

    def _is_asprs(self, cloud: Cloud) -> bool:
        """Whether the labels are a LAS file's classification, and no list names them otherwise."""
        if not (cloud.file and is_classification(cloud.points, cloud.layout, self._field)):
            return False
        return is_export(cloud.points) or not (self._given or self._list_of(cloud.file))

    def _list_of(self, file: Path) -> Path | None:
        return find_class_list(file, self._recording.path, self._field)

    def _listed(self, file: Path) -> Classes:
        path = self._list_of(file)
        return self._read_list(path).by_id if path else {}

    def _own_classes_of(self, file: Path) -> Classes:
        return self._own_classes(folder_of(file).parent.parent)


def is_kitti(cloud: Cloud) -> bool:
    """Whether its labels would be in a .label file."""
    return cloud.file is not None and cloud.file.suffix.lower() == ".bin"


def _raw_labels(cloud: Cloud) -> Array | None:
    assert cloud.file
    label_file = label_file_of(cloud.file)
    if not len(cloud.points) or not os.path.exists(label_file):
        return None
    with naming_file_errors():
        values = labels_of_scan(cloud.file, cloud.points.itemsize // 4, label_file, "<u4")
    return values if values.any() else None


def _whole_numbers(found: Array) -> list[int]:
    """The distinct values of a field as ids, with -1 for NaN."""
    if found.dtype.kind not in "fiu":
        raise InputError(f"it has labels of type {found.dtype}: save them as numbers")
    if len(found) > MAX_CLASSES:
        raise InputError(f"it has {len(found)} different labels: set label_field to its classes")
    values = np.where(np.isnan(found), -1.0, found).tolist()
    if wrong := [value for value in values if not float(value).is_integer()]:
        raise InputError(f"it has the label {wrong[0]:g}: labels are whole numbers")
    return [int(value) for value in values]


def _may_be_class(number: int) -> bool:
    """Negative ids, ours for no class, and -1 in 32 bits all stand for unlabelled."""
    return 0 <= number < 0xFFFFFFFF and not UNANNOTATED <= number <= UNLABELLED


def _distinct(named: Sequence[Classes]) -> tuple[ClassInfo, ...]:
    """The classes, with each name once."""
    table: dict[str, ClassInfo] = {}
    for info in dict.fromkeys(info for classes in named for info in classes.values()):
        table.setdefault(name_key(info.name), info)
    return tuple(table.values())
