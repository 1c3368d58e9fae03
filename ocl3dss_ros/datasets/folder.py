"""A user's own folder of labelled clouds, with a class list."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..core.classes import MAX_CLASSES, name_key
from ..core.scan import OTHER, UNANNOTATED, UNLABELLED, Array, Labels, Scan
from ..errors import InputError
from ..io.cloud_files import SURVEYS, WRITTEN, files_in, read_cloud
from ..io.field_names import find_field
from ..io.inspector import Inspector
from ..io.pointcloud2 import column
from ..settings import Settings
from .base import Scene
from .class_list import ClassList, read_class_list
from .splits import hold_out, read_splits
from .stored import StoredDataset, data_folder

CLASS_LIST = "classes.txt"
_NO_LABEL = (-1, 255, UNANNOTATED, UNLABELLED)

logger = logging.getLogger(__name__)


def class_list_of(settings: Settings) -> ClassList:
    """The classes of the folder that `data` names."""
    return read_class_list(data_folder(settings) / CLASS_LIST)


def _clouds_in(folder: Path) -> list[Path]:
    """Without a survey that lies beside the labelled file that was made from it."""
    clouds = [path for path in files_in(folder) if path.suffix.lower() in WRITTEN]
    made = {path.with_suffix("") for path in clouds if path.suffix.lower() not in SURVEYS}
    originals = {p for p in clouds if p.suffix.lower() in SURVEYS and p.with_suffix("") in made}
    if originals:
        logger.warning(
            "Skipped %d LAS file(s) with a namesake in another format, first %s.",
            *(len(originals), min(originals)),
        )
    return [path for path in clouds if path not in originals]


class Folder(StoredDataset):
    """The data set `folder`. A scene is named by its path, and its domain is its folder."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.classes, ids = listed = class_list_of(settings)
        self._labels = FieldLabels(listed, settings.label_field)
        self._variant = repr((len(self.classes), ids, self._labels.field))
        self._inspector = Inspector(print, logger.warning)
        files = [path.relative_to(self._data) for path in _clouds_in(self._data)]
        scenes = [Scene(path.parent.as_posix(), path.as_posix()) for path in files]
        if len(scenes) < 2:
            raise InputError(
                f"data: {self._data} holds {len(scenes)} cloud(s) in {', '.join(WRITTEN)}: "
                "it needs one to train on and another to score on, at least"
            )
        self._named: dict[str, list[Scene]] = {}
        for path, scene in zip(files, scenes, strict=True):
            for name in (path, path.with_suffix(""), *path.parents[:-1]):
                self._named.setdefault(name_key(name.as_posix()), []).append(scene)
        self.train, self.val = self._split(settings, scenes)

    def _split(self, settings: Settings, scenes: list[Scene]) -> tuple[list[Scene], list[Scene]]:
        if not (settings.train_split or settings.val_split or {"train", "val"} & set(self._named)):
            first, last = hold_out(scenes)
            logger.warning(
                "%s has no folders train and val: scoring on its last %d cloud(s), from %s on.",
                *(self._data, len(last), last[0].name),
            )
            return first, last
        train, val = (
            {scene for name in names for scene in self._named[name]}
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
        if name not in self._named:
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
            if spelling in self._named:
                return spelling
        raise ValueError(f"a cloud, or a folder of them, in {self._data}")

    def _files(self, scene: Scene) -> Sequence[Path]:
        return [self._data / scene.name]

    def _read(self, scene: Scene) -> tuple[Scan, Labels]:
        file = self._data / scene.name
        scan, points, _ = read_cloud(file, labelled=True)
        self._inspector.inspect(file, points, scan)
        return scan, self._labels.of(file, points)

    def _checked_labels(self, scene: Scene) -> Labels:
        file = self._data / scene.name
        return self._labels.of(file, read_cloud(file, labelled=True).points)


class FieldLabels:
    """Reads the labels in a cloud's field. Without a class list, they are taken as they are."""

    def __init__(self, listed: ClassList | None, field: str | None) -> None:
        self.classes = listed.table if listed else None
        self._ids = listed.ids if listed else None
        self.field = field or "label"

    def of(self, file: Path, points: Array) -> Labels:
        if not (field := find_field(points, self.field)):
            raise InputError(
                f"{file} has no field {self.field}, only {', '.join(points.dtype.names or ())}: "
                "save it with its labels, or set label_field"
            )
        is_assumed = field == "classification" != self.field.lower()
        if is_assumed and file.suffix.lower() in SURVEYS and not points[field].any():
            raise InputError(
                f"{file} has no labels, as classification 0 means never classified: "
                "move it away, or set label_field"
            )
        return self._class_ids(file, column(points, field))

    def _class_ids(self, file: Path, values: Array) -> Labels:
        if values.dtype.kind not in "fiu":
            raise InputError(f"{file} has labels of type {values.dtype}: save them as numbers")
        found, places = np.unique(values, return_inverse=True)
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
        rest = np.where(np.isnan(found) | np.isin(found, _NO_LABEL), UNANNOTATED, UNLABELLED)
        ids = list(map(known.get, found.tolist(), rest.tolist()))
        return np.array(ids, np.uint16)[places]
