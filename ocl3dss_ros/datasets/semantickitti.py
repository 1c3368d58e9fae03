"""SemanticKITTI with the paper's nine classes or all 19, and a user's sequences in its layout."""

import logging
import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from ..core.classes import ClassInfo
from ..core.scan import Labels, Scan
from ..errors import InputError
from ..settings import Settings
from .base import Scene
from .kitti_classes import CLASSES_FILE, read_classes
from .kitti_ids import ALL_CLASSES, ID_OF_NAME, PAPER_CLASSES, UNLISTED, official_lookup, own_lookup
from .splits import hold_out, read_splits, sequence_name, split_names
from .stored import StoredDataset, labels_of_scan, listing, raw_scan

_WIDTH = 4
"""The floats of a point: x, y, z and remission."""

logger = logging.getLogger(__name__)


class KittiLabels:
    """Reads .label files, with these of the official classes or else with a user's `own`."""

    def __init__(self, official: Sequence[ClassInfo], own: Mapping[int, ClassInfo]) -> None:
        self.classes, self._own = tuple(own.values() or official), own
        self._class_of_raw_id = own_lookup([*own]) if own else official_lookup(official)

    def of(self, scan_file: Path, label_file: Path) -> Labels:
        raw_ids = labels_of_scan(scan_file, _WIDTH, label_file, "<u4") & 0xFFFF
        labels = self._class_of_raw_id[raw_ids]
        unofficial = raw_ids[labels == UNLISTED]
        if len(unofficial) and self._own:
            raise InputError(
                f"{label_file} holds id {unofficial[0]}, which {CLASSES_FILE} lacks: "
                "add it there, under labels"
            )
        if len(unofficial):
            guess = " (ids 0 to 19 look like predictions)" if raw_ids.max() <= 19 else ""
            raise InputError(
                f"{label_file} holds id {unofficial[0]}, which is not in SemanticKITTI's "
                f"table{guess}: put the official labels in its place"
            )
        return labels


class SemanticKitti(StoredDataset):
    """The data set `semantickitti`. A scene is one scan, and its domain the sequence."""

    classes = _official = PAPER_CLASSES
    _default_train = "00"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._sequences = _find_sequences(self._data)
        self._own = own_classes(self._data)
        self._labels = KittiLabels(self._official, self._own)
        if self._own:
            self.classes, self._variant = self._labels.classes, repr([*self._own])
        if self._own and not (settings.train_split or settings.val_split):
            self.train, self.val = self._split_in_time()
            return
        usual = {"train_split": self._default_train, "val_split": "08"}
        default = partial(self._remaining, settings) if self._own else usual.__getitem__
        self.train, self.val = (
            [scene for name in names for scene in self._scenes(setting, name)]
            for setting, names in read_splits(settings, sequence_name, default).items()
        )

    def _present(self) -> list[str]:
        return [path.name for path in listing(self._sequences, "[0-9][0-9]")]

    def _split_in_time(self) -> tuple[list[Scene], list[Scene]]:
        """Each sequence is cut, because two may be the lidars of one drive."""
        parts = [hold_out(self._scenes("data", name)) for name in self._present()]
        train = [scene for first, _ in parts for scene in first]
        val = [scene for _, last in parts for scene in last]
        if not train:
            raise InputError(
                f"data: no sequence in {self._data} has a scan to train on and another to score "
                "on: add scans, or set train_split and val_split to different sequences"
            )
        logger.warning(
            "No split is given: scoring on the last fifth of each sequence in %s, %d scan(s).",
            *(self._data, len(val)),
        )
        return train, val

    def _remaining(self, settings: Settings, unset: str) -> str:
        """The sequences that the other split leaves."""
        other = "val_split" if unset == "train_split" else "train_split"
        taken = split_names(other, getattr(settings, other), sequence_name)
        if not (rest := [name for name in self._present() if name not in taken]):
            raise InputError(
                f"{other} leaves no sequence of {self._data} for {unset}: "
                "leave it out, to score on the last fifth of each"
            )
        return ",".join(rest)

    def _scenes(self, setting: str, sequence: str) -> list[Scene]:
        folder = self._sequences / sequence
        if not folder.is_dir():
            present = ", ".join(self._present())
            raise InputError(
                f"{setting}: {folder} does not exist: unpack it, or for {setting} "
                f"choose from {present}"
            )
        scans = listing(folder / "velodyne", "*.bin") if (folder / "velodyne").is_dir() else []
        if not scans:
            raise InputError(
                f"{setting}: {folder} has no velodyne/*.bin: "
                "unpack KITTI's odometry scans into the same folder as the labels"
            )
        if not (folder / "labels").is_dir() or not listing(folder / "labels", "*.label"):
            raise InputError(
                f"{setting}: {folder} has no labels: unpack SemanticKITTI's labels into the same "
                "folder as the scans, or choose another sequence (only 00 to 10 are labelled)"
            )
        return [Scene(sequence, scan.stem) for scan in scans]

    def _files(self, scene: Scene) -> Sequence[Path]:
        folder = self._sequences / scene.domain
        return folder / f"velodyne/{scene.name}.bin", folder / f"labels/{scene.name}.label"

    def _read(self, scene: Scene) -> tuple[Scan, Labels]:
        labels = self._checked_labels(scene)
        return raw_scan(self._files(scene)[0], _WIDTH), labels

    def _checked_labels(self, scene: Scene) -> Labels:
        return self._labels.of(*self._files(scene))


class SemanticKitti19(SemanticKitti):
    """The data set `semantickitti19`, with the official benchmark's classes and split."""

    classes = _official = ALL_CLASSES
    _default_train = "00,01,02,03,04,05,06,07,09,10"

    def __init__(self, settings: Settings) -> None:
        if own_classes(settings.data):
            raise InputError(
                f"dataset: semantickitti19 has the official classes, and {settings.data} has its "
                f"own in {CLASSES_FILE}: use dataset semantickitti, or move that file away"
            )
        super().__init__(settings)


def raw_id(name: str) -> int:
    """The id that .label files give the class of this name; 0, unlabelled, if there is none."""
    return ID_OF_NAME.get(name.casefold().replace("_", "-").replace(" ", "-"), 0)


def own_classes(data: Path | None) -> dict[int, ClassInfo]:
    """The class of each raw id, where the data has a list. The official data set has none."""
    if data is None:
        return {}
    data = Path(os.path.realpath(data))
    for root in (data / "dataset", data, data.parent if data.name == "sequences" else data):
        if os.path.isdir(root / "sequences"):
            return read_classes(root / CLASSES_FILE) if os.path.exists(root / CLASSES_FILE) else {}
    return {}


def _find_sequences(data: Path) -> Path:
    for folder in (data / "dataset" / "sequences", data / "sequences", data):
        if folder.is_dir() and listing(folder, "[0-9][0-9]"):
            return folder
    raise InputError(
        f"data: {data} is not SemanticKITTI: give the folder that holds sequences/00/velodyne"
    )
