"""S3DIS without its clutter class, as downloaded or in Pointcept's layout."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..core.classes import ClassInfo, new_class
from ..core.scan import UNLABELLED, Array, Labels, Scan
from ..errors import InputError
from ..settings import Settings
from . import pointcept
from .base import Scene
from .splits import area_name, read_splits
from .stored import StoredDataset, file_stamp, listing, load_cached, store_cached

_NAMES = (
    "ceiling", "floor", "wall", "beam", "column", "window",
    "door", "table", "chair", "sofa", "bookcase", "board",
)  # fmt: skip
_OUTSIDE = ("clutter", "stairs")
_PAPER_SPLITS = {"train_split": "1,2,3,4,6", "val_split": "5"}
_SEGMENT = "segment"
_CONTROL_BYTE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")

logger = logging.getLogger(__name__)


class S3dis(StoredDataset):
    """The data set `s3dis`. A scene is a room, and its domain the area."""

    classes: Sequence[ClassInfo] = tuple(new_class(name, i) for i, name in enumerate(_NAMES))

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._areas = _find_areas(self._data)
        splits = read_splits(settings, area_name, _PAPER_SPLITS.__getitem__)
        self.train, self.val = (
            [scene for name in names for scene in self._scenes(setting, name)]
            for setting, names in splits.items()
        )

    def _scenes(self, setting: str, area: str) -> list[Scene]:
        folder = self._areas / area
        if not folder.is_dir():
            present = ", ".join(path.name for path in listing(self._areas, "Area_[0-9]"))
            raise InputError(f"{setting}: {folder} does not exist: choose from {present}")
        rooms = [Scene(area, path.name) for path in listing(folder) if path.is_dir()]
        if not rooms:
            raise InputError(
                f"{setting}: {folder} has no rooms: it needs a folder for each, "
                "with Annotations/*.txt or Pointcept's coord.npy"
            )
        return rooms

    def _files(self, scene: Scene) -> Sequence[Path]:
        room = self._areas / scene.domain / scene.name
        annotations = room / "Annotations"
        if annotations.is_dir() and (objects := listing(annotations, "*.txt")):
            return objects
        if listing(room, "*.npy"):
            return pointcept.scene_files(room, _SEGMENT)
        raise InputError(
            f"{room} has neither Annotations/*.txt nor Pointcept's coord.npy: "
            "unpack the data set again, or move the folder away if it is not a room"
        )

    def _read(self, scene: Scene) -> tuple[Scan, Labels]:
        files = self._files(scene)
        folder = files[0].parent
        if files[0].suffix == ".npy":
            return pointcept.read_scene(folder, _SEGMENT, len(_NAMES), highest_id=len(_NAMES))
        stamp = file_stamp(files)
        stored = load_cached("s3dis_rooms", folder, "stamp", "xyz", "rgb", "labels")
        if stored and stored[0].item() == stamp:
            xyz, rgb, labels = stored[1:]
        else:
            xyz, rgb, labels = _parse_room(files)
            arrays = {"stamp": np.array(stamp), "xyz": xyz, "rgb": rgb, "labels": labels}
            store_cached("s3dis_rooms", folder, arrays)
        return Scan(xyz, rgb=rgb), labels


def _find_areas(data: Path) -> Path:
    # In reverse, so that the aligned version wins where both are unpacked.
    for folder in (data, *reversed(listing(data, "Stanford3dDataset*"))):
        if folder.is_dir() and listing(folder, "Area_[0-9]"):
            return folder
    raise InputError(f"data: {data} is not S3DIS: give the folder that holds Area_1 to Area_6")


def _parse_room(files: Sequence[Path]) -> tuple[Array, Array, Array]:
    tables = [_parse_object(file) for file in files]
    ids = np.array([_class_of(file) for file in files], np.uint16)
    table = np.concatenate(tables)
    labels = ids.repeat([len(rows) for rows in tables])
    return table[:, :3], table[:, 3:].round().astype(np.uint8), labels


def _class_of(file: Path) -> int:
    name = file.stem.partition("_")[0].lower()
    if name in _NAMES:
        return _NAMES.index(name)
    if name not in _OUTSIDE:
        logger.warning("%s names no class of S3DIS: its points are left unlabelled.", file)
    return UNLABELLED


def _parse_object(file: Path) -> Array:
    problem = f"{file} is not rows of x y z r g b"
    remedy = "unpack it again"
    try:
        lines = _intact_lines(file)
        table = np.loadtxt(lines, np.float32, comments=None, ndmin=2)
    except ValueError as error:
        raise InputError(f"{problem} ({str(error).partition(';')[0]}): {remedy}") from None
    if table.shape[1] != 6:
        raise InputError(f"{problem} (it has {table.shape[1]} columns): {remedy}")
    if not 0 <= table[:, 3:].min() <= table[:, 3:].max() <= 255:
        raise InputError(f"{problem} (a colour is outside 0 to 255): {remedy}")
    return table


def _intact_lines(file: Path) -> list[str]:
    """A file's lines, without the few in the official archive that hold a control byte."""
    text = file.read_text("utf-8-sig")
    if not text.strip():
        raise ValueError("it is empty")
    lines = text.split("\n")
    if not _CONTROL_BYTE.search(text):
        return lines
    damaged = [number for number, line in enumerate(lines, 1) if _CONTROL_BYTE.search(line)]
    intact = [line for line in lines if line.strip() and not _CONTROL_BYTE.search(line)]
    if len(damaged) >= len(intact):
        raise ValueError("it is full of control bytes")
    logger.warning("%s: dropped %d damaged line(s), from line %d.", file, len(damaged), damaged[0])
    return intact
