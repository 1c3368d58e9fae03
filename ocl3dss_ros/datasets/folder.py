"""A user's own folder of labelled clouds, with a class list."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..core.classes import MAX_CLASSES, find_class, name_key
from ..core.scan import OTHER, UNANNOTATED, UNLABELLED, Array, Labels, Scan
from ..errors import InputError
from ..io.class_lists import CLASS_LIST, ClassList, find_class_list, read_class_list
from ..io.cloud_files import LAS_SUFFIXES, WRITABLE_SUFFIXES, files_in, is_export, read_cloud
from ..io.inspector import Inspector
from ..io.pointcloud2 import column, find_field
from ..settings import Settings
from .base import Scene
from .splits import hold_out, read_splits
from .stored import StoredDataset, data_folder

_NO_LABEL = (-1, 255, UNANNOTATED, UNLABELLED)

logger = logging.getLogger(__name__)


def class_list_of(settings: Settings) -> ClassList:
    """The classes of the folder that `data` names."""
    return read_class_list(data_folder(settings) / CLASS_LIST)


def _clouds_in(folder: Path) -> list[Path]:
    """A folder's clouds, without a LAS file that lies beside the labelled file made from it."""
    clouds = [path for path in files_in(folder) if path.suffix.lower() in WRITABLE_SUFFIXES]
    surveys = {path for path in clouds if path.suffix.lower() in LAS_SUFFIXES}
    other_stems = {path.with_suffix("") for path in clouds if path not in surveys}
    originals = {path for path in surveys if path.with_suffix("") in other_stems}
    if originals:
        logger.warning(
            f"Skipped {len(originals)} LAS file(s) with a namesake in another format, "
            f"first {min(originals)}."
        )
    return [path for path in clouds if path not in originals]


class Folder(StoredDataset):
    """The data set `folder`. A scene is named by its path, and its domain is its folder."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        class_list = class_list_of(settings)
        self.classes = class_list.table
        self._labels = FieldLabels(class_list, settings.label_field)
        self._variant = repr(([c.name for c in self.classes], class_list.ids, self._labels.field))
        self._inspector = Inspector(print, logger.warning)
        files = [path.relative_to(self._data) for path in _clouds_in(self._data)]
        scenes = [Scene(path.parent.as_posix(), path.as_posix()) for path in files]
        if len(scenes) < 2:
            raise InputError(
                f"data: {self._data} holds {len(scenes)} cloud(s) in "
                f"{', '.join(WRITABLE_SUFFIXES)}: it needs one to train on and another to score "
                "on, at least"
            )
        self._by_name: dict[str, list[Scene]] = {}
        for path, scene in zip(files, scenes, strict=True):
            for name in (path, path.with_suffix(""), *path.parents[:-1]):
                self._by_name.setdefault(name_key(name.as_posix()), []).append(scene)
        self.train, self.val = self._split(settings, scenes)

    def _split(self, settings: Settings, scenes: list[Scene]) -> tuple[list[Scene], list[Scene]]:
        has_split_folders = "train" in self._by_name or "val" in self._by_name
        if not (settings.train_split or settings.val_split or has_split_folders):
            first, last = hold_out(scenes)
            logger.warning(
                f"{self._data} has no folders train and val: "
                f"scoring on its last {len(last)} cloud(s), from {last[0].name} on."
            )
            return first, last
        train, val = (
            {scene for name in names for scene in self._by_name[name]}
            for names in read_splits(settings, self._spelling, self._default_split).values()
        )
        if train & val:
            raise InputError(
                f"train_split and val_split both hold {min(scene.name for scene in train & val)}: "
                "set them so that they share nothing"
            )
        return [s for s in scenes if s in train], [s for s in scenes if s in val]

    def _default_split(self, setting: str) -> str:
        name = setting.removesuffix("_split")
        if name not in self._by_name:
            raise InputError(
                f"{setting}: {self._data} has no clouds in a folder {name}: "
                f"move some there, or set {setting} to folders or files in it"
            )
        return name

    def _spelling(self, text: str) -> str:
        name = name_key(Path(text.replace("\\", "/")).as_posix())
        # A launch argument turns 00 into 0.
        padded = (name.zfill(width) for width in range(9 if name.isdigit() else 1))
        for spelling in padded:
            if spelling in self._by_name:
                return spelling
        raise ValueError(f"a cloud, or a folder of them, in {self._data}")

    def _files(self, scene: Scene) -> Sequence[Path]:
        file = self._data / scene.name
        path = self._nearer_list(file)
        return [file, path] if path else [file]

    def _read(self, scene: Scene) -> tuple[Scan, Labels]:
        file = self._data / scene.name
        scan, points, _ = read_cloud(file, labelled=True)
        self._inspector.inspect(file, points, scan)
        return scan, self._labels_in(file, points)

    def _checked_labels(self, scene: Scene) -> Labels:
        file = self._data / scene.name
        return self._labels_in(file, read_cloud(file, labelled=True).points)

    def _labels_in(self, file: Path, points: Array) -> Labels:
        """An export may have a nearer list than the data set's. Its classes join by their names."""
        path = self._nearer_list(file)
        if not (path and is_export(points)):
            return self._labels.read(file, points)
        own = read_class_list(path)
        places = [find_class(self.classes, info.name) for info in own.table]
        lookup = np.arange(UNLABELLED + 1, dtype=np.uint16)
        lookup[: len(places)] = [UNLABELLED if place is None else place for place in places]
        return lookup[FieldLabels(own, self._labels.field).read(file, points)]

    def _nearer_list(self, file: Path) -> Path | None:
        path = find_class_list(file, self._data, self._labels.field)
        return None if path == self._data / CLASS_LIST else path


class FieldLabels:
    """Reads the labels in a cloud's field. Without a class list, they are taken as they are."""

    def __init__(self, class_list: ClassList | None, field: str | None) -> None:
        self.classes = class_list.table if class_list else None
        self._ids = class_list.ids if class_list else None
        self.field = field or "label"

    def read(self, file: Path, points: Array) -> Labels:
        if not (field := find_field(points, self.field)):
            raise InputError(
                f"{file} has no field {self.field}, only {', '.join(points.dtype.names or ())}: "
                "save it with its labels, or set label_field"
            )
        is_assumed = field == "classification" and self.field.lower() != "classification"
        if is_assumed and file.suffix.lower() in LAS_SUFFIXES and not points[field].any():
            raise InputError(
                f"{file} has no labels, as classification 0 means never classified: "
                "move it away, or set label_field"
            )
        return self._class_ids(file, column(points, field))

    def _class_ids(self, file: Path, values: Array) -> Labels:
        if values.dtype.kind not in "fiu":
            raise InputError(f"{file} has labels of type {values.dtype}: save them as numbers")
        found, inverse = np.unique(values, return_inverse=True)
        if self.classes:
            known = {value: n for n, value in enumerate(self._ids or range(len(self.classes)))}
        else:
            known = {value: value for value in (*range(MAX_CLASSES), OTHER) if value != 255}
        for value in found[~np.isnan(found)].tolist():
            if not float(value).is_integer():
                raise InputError(f"{file} has the label {value:g}: labels are whole numbers")
            if not self.classes and value not in known and value not in _NO_LABEL:
                raise InputError(f"{file} has the label {value:g}: name it in a {CLASS_LIST}")
            if self._ids is None and value not in known and value not in _NO_LABEL:
                raise InputError(
                    f"{file} has the label {value:g}, and {CLASS_LIST} names only 0 to "
                    f"{len(known) - 1}: add its name, or put each class's id before its name"
                )
        fallback = np.where(np.isnan(found) | np.isin(found, _NO_LABEL), UNANNOTATED, UNLABELLED)
        pairs = zip(found.tolist(), fallback.tolist(), strict=True)
        return np.array([known.get(value, other) for value, other in pairs], np.uint16)[inverse]
