"""SemanticKITTI, reduced to the paper's nine classes, and a user's own sequences in its layout."""

import logging
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ..core.classes import ClassInfo
from ..core.scan import UNLABELLED, Labels, Scan
from ..errors import InputError
from ..settings import Settings
from .base import Scene
from .kitti_classes import CLASSES_FILE, read_classes
from .splits import hold_out, read_splits, sequence_name, split_names
from .stored import StoredDataset, listing

_RAW_IDS = {
    ClassInfo("car", (100, 150, 245)): (10, 252),
    ClassInfo("road", (255, 0, 255)): (40, 60),
    ClassInfo("sidewalk", (75, 0, 75)): (48,),
    ClassInfo("building", (255, 200, 0)): (50,),
    ClassInfo("fence", (255, 120, 50)): (51,),
    ClassInfo("vegetation", (0, 175, 0)): (70,),
    ClassInfo("trunk", (135, 60, 0)): (71,),
    ClassInfo("terrain", (150, 240, 80)): (72,),
    ClassInfo("pole", (255, 240, 150)): (80,),
}
_IGNORED_IDS = (0, 1, 11, 13, 15, 16, 18, 20, 30, 31, 32, 44, 49, 52, 81, 99, *range(253, 260))
_OTHER_NAMES = {
    "bicycle": 11,
    "bus": 13,
    "motorcycle": 15,
    "on-rails": 16,
    "truck": 18,
    "other-vehicle": 20,
    "person": 30,
    "bicyclist": 31,
    "motorcyclist": 32,
    "parking": 44,
    "other-ground": 49,
    "lane-marking": 60,
    "traffic-sign": 81,
}
_PAPER_SPLITS = {"train_split": "00", "val_split": "08"}
_POINT_BYTES = 16
_UNOFFICIAL = UNLABELLED - 1

_CLASS_OF_RAW_ID = np.full(1 << 16, _UNOFFICIAL, np.uint16)
_CLASS_OF_RAW_ID[list(_IGNORED_IDS)] = UNLABELLED
for _class_id, _raw_ids in enumerate(_RAW_IDS.values()):
    _CLASS_OF_RAW_ID[list(_raw_ids)] = _class_id

logger = logging.getLogger(__name__)


class SemanticKitti(StoredDataset):
    """The data set `semantickitti`. A scene is one scan, and its domain the sequence."""

    classes = tuple(_RAW_IDS)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._sequences = _find_sequences(self._data)
        self._own = own_classes(self._data)
        self._class_of_raw_id = _CLASS_OF_RAW_ID
        if self._own:
            self.classes, self._variant = tuple(self._own.values()), repr([*self._own])
            self._class_of_raw_id = np.full_like(_CLASS_OF_RAW_ID, _UNOFFICIAL)
            self._class_of_raw_id[[*self._own, 0]] = [*range(len(self._own)), UNLABELLED]
        if self._own and not (settings.train_split or settings.val_split):
            self.train, self.val = self._split_in_time()
            return
        default = partial(self._remaining, settings) if self._own else _PAPER_SPLITS.__getitem__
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
            raise InputError(f"{setting}: {folder} does not exist: choose from {present}")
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
        points = np.fromfile(self._files(scene)[0], "<f4").reshape(-1, 4)
        return Scan(points[:, :3], intensity=points[:, 3]), labels

    def _checked_labels(self, scene: Scene) -> Labels:
        scan_file, label_file = self._files(scene)
        # Any bytes are valid floats, so the size says all that reading the scan would.
        with scan_file.open("rb") as scan:
            size = scan.seek(0, os.SEEK_END)
        if size == 0 or size % _POINT_BYTES:
            raise InputError(
                f"{scan_file} is truncated ({size} bytes, at {_POINT_BYTES} a point): "
                "unpack it again"
            )
        content = label_file.read_bytes()
        if len(content) != 4 * (size // _POINT_BYTES):
            raise InputError(
                f"{label_file} has {len(content) // 4} labels ({len(content)} bytes) for the "
                f"{size // _POINT_BYTES} points of {scan_file.name}: one of them is truncated "
                "or from another scan, so unpack both again"
            )
        raw_ids = np.frombuffer(content, "<u4") & 0xFFFF
        labels = self._class_of_raw_id[raw_ids]
        unofficial = raw_ids[labels == _UNOFFICIAL]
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


def raw_id(name: str) -> int:
    """The id that .label files give the class of this name; 0, unlabelled, if there is none."""
    ids = {info.name: raw_ids[0] for info, raw_ids in _RAW_IDS.items()} | _OTHER_NAMES
    return ids.get(name.casefold().replace("_", "-").replace(" ", "-"), 0)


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
