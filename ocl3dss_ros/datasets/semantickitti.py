"""SemanticKITTI with the paper's nine classes or all 19, and a user's sequences in its layout."""

import logging
import os
import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import yaml
from pydantic import BaseModel, Field, StringConstraints

from ..core.classes import MAX_CLASSES, ClassInfo, name_key, new_class
from ..core.scan import UNANNOTATED, UNLABELLED, Labels, Scan
from ..errors import InputError
from ..settings import Settings
from .base import Scene
from .splits import hold_out, read_splits, sequence_name, split_names
from .stored import StoredDataset, labels_of_scan, listing, raw_scan

# The official learning map. A class's first raw id is the one that predictions are written with.
_RAW_IDS = {
    ClassInfo("car", (100, 150, 245)): (10, 252),
    ClassInfo("bicycle", (100, 230, 245)): (11,),
    ClassInfo("motorcycle", (30, 60, 150)): (15,),
    ClassInfo("truck", (80, 30, 180)): (18, 258),
    ClassInfo("other-vehicle", (0, 0, 255)): (20, 13, 16, 256, 257, 259),
    ClassInfo("person", (255, 30, 30)): (30, 254),
    ClassInfo("bicyclist", (255, 40, 200)): (31, 253),
    ClassInfo("motorcyclist", (150, 30, 90)): (32, 255),
    ClassInfo("road", (255, 0, 255)): (40, 60),
    ClassInfo("parking", (255, 150, 255)): (44,),
    ClassInfo("sidewalk", (75, 0, 75)): (48,),
    ClassInfo("other-ground", (175, 0, 75)): (49,),
    ClassInfo("building", (255, 200, 0)): (50,),
    ClassInfo("fence", (255, 120, 50)): (51,),
    ClassInfo("vegetation", (0, 175, 0)): (70,),
    ClassInfo("trunk", (135, 60, 0)): (71,),
    ClassInfo("terrain", (150, 240, 80)): (72,),
    ClassInfo("pole", (255, 240, 150)): (80,),
    ClassInfo("traffic-sign", (255, 0, 0)): (81,),
}
# The raw ids that the learning map merges into another class, or into none.
_FINER_CLASSES = {
    13: ClassInfo("bus", (100, 80, 250)),
    16: ClassInfo("on-rails", (0, 0, 255)),
    52: ClassInfo("other-structure", (255, 150, 0)),
    60: ClassInfo("lane-marking", (150, 255, 170)),
    99: ClassInfo("other-object", (50, 255, 255)),
}
STILL_IDS = {252: 10, 253: 31, 254: 30, 255: 32, 256: 16, 257: 13, 258: 18, 259: 20}
"""The raw id of each moving class, and that of the same class at rest."""
UNANNOTATED_IDS = (0, 1)  # unlabeled and outlier
_CLASSLESS_IDS = (52, 99)  # other-structure and other-object
_PAPER = ("car", "road", "sidewalk", "building", "fence", "vegetation", "trunk", "terrain", "pole")

ALL_CLASSES = tuple(_RAW_IDS)
PAPER_CLASSES = tuple(info for info in ALL_CLASSES if info.name in _PAPER)
STILL_CLASSES = {raw_ids[0]: info for info, raw_ids in _RAW_IDS.items()} | _FINER_CLASSES
RAW_CLASSES = STILL_CLASSES | {
    moving: STILL_CLASSES[still]._replace(name=f"moving-{STILL_CLASSES[still].name}")
    for moving, still in STILL_IDS.items()
}
_ID_OF_NAME = {info.name: raw for raw, info in STILL_CLASSES.items()}
_UNLISTED = UNLABELLED - 1  # In a lookup table, a raw id that the files must not hold.
CLASSES_FILE = "classes.yaml"  # A user's own classes, beside the folder `sequences`.

_RawId = Annotated[int, Field(ge=0, lt=1 << 16)]
_Channel = Annotated[int, Field(ge=0, le=255)]
_POINT_FLOATS = 4  # x, y, z and remission.

logger = logging.getLogger(__name__)


def _official_lookup(classes: Sequence[ClassInfo]) -> Labels:
    """The label of each raw id, for these of the official classes."""
    lookup = np.full(1 << 16, _UNLISTED, np.uint16)
    lookup[list(UNANNOTATED_IDS)] = UNANNOTATED
    lookup[list(_CLASSLESS_IDS)] = UNLABELLED
    for info, raw_ids in _RAW_IDS.items():
        lookup[list(raw_ids)] = classes.index(info) if info in classes else UNLABELLED
    return lookup


def _own_lookup(raw_ids: Sequence[int]) -> Labels:
    """The label of each raw id, for a user's classes with these ids."""
    lookup = np.full(1 << 16, _UNLISTED, np.uint16)
    lookup[list(raw_ids)] = range(len(raw_ids))
    lookup[0] = UNANNOTATED
    return lookup


class _ClassesFile(BaseModel):
    """What we read of a classes.yaml, which is in the form of the SemanticKITTI tools'."""

    labels: dict[_RawId, Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]]
    color_map: dict[_RawId, tuple[_Channel, _Channel, _Channel]] = {}  # Blue, green and red.


class _StrictLoader(yaml.BaseLoader):
    """Leaves every value as text, as YAML would read the id 010 as 8 and the name "no" as false.

    It refuses a repeated key, of which YAML would drop the first.
    """

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            text = str(key.value).strip()
            is_id = re.fullmatch(r"\+?[0-9]+(\.0*)?", text)
            spelling = str(int(float(text))) if is_id else text
            if spelling in seen:
                raise InputError(f"line {key.start_mark.line + 1} repeats {text}: give it once")
            seen.add(spelling)
        return super().construct_mapping(node, deep)


def read_classes(path: Path) -> dict[int, ClassInfo]:
    """The class of each raw id but 0, in the file's order."""
    try:
        content = _ClassesFile.model_validate(yaml.load(path.read_bytes(), _StrictLoader))
    except InputError as error:
        raise InputError(f"{path}, {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (yaml.YAMLError, ValueError):
        raise InputError(
            f"{path} is not a list of classes: under labels, give lines such as '40: road', "
            "and under color_map, lines such as '40: [255, 0, 255]'"
        ) from None
    names = {raw: name for raw, name in content.labels.items() if raw}
    is_repeated = len({name_key(name) for name in names.values()}) < len(names)
    if is_repeated or not 0 < len(names) <= MAX_CLASSES:
        raise InputError(f"{path} must name 1 to {MAX_CLASSES} classes: give each name once")
    classes = {raw: new_class(name, index) for index, (raw, name) in enumerate(names.items())}
    for raw in classes.keys() & content.color_map.keys():
        classes[raw] = ClassInfo(names[raw], content.color_map[raw][::-1])
    return classes


def write_classes(path: Path, classes: Mapping[int, ClassInfo]) -> None:
    """Write the class of each raw id. The three learning keys are only for other programs."""
    with_zero = {0: ClassInfo("unlabeled", (0, 0, 0)), **classes}
    content = {
        "labels": {raw: info.name for raw, info in with_zero.items()},
        "color_map": {raw: [*info.color[::-1]] for raw, info in with_zero.items()},
        "learning_map": {raw: index for index, raw in enumerate(with_zero)},
        "learning_map_inv": dict(enumerate(with_zero)),
        "learning_ignore": {index: not raw for index, raw in enumerate(with_zero)},
    }
    text = yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
    path.write_text(f"# These sequences are model-labelled, by ocl3dss segment.\n{text}", "utf-8")


class KittiLabels:
    """Reads .label files, with these of the official classes or else with a user's `own`."""

    def __init__(self, official: Sequence[ClassInfo], own: Mapping[int, ClassInfo]) -> None:
        self.classes = tuple(own.values() or official)
        self._own = own
        self._class_of_raw_id = _own_lookup([*own]) if own else _official_lookup(official)

    def read(self, scan_file: Path, label_file: Path) -> Labels:
        raw_ids = labels_of_scan(scan_file, _POINT_FLOATS, label_file, "<u4") & 0xFFFF
        labels = self._class_of_raw_id[raw_ids]
        unofficial = raw_ids[labels == _UNLISTED]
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
            self.classes = self._labels.classes
            self._variant = repr([*self._own])
        if self._own and not (settings.train_split or settings.val_split):
            self.train, self.val = self._split_in_time()
            return
        usual = {"train_split": self._default_train, "val_split": "08"}
        default = partial(self._remaining, settings) if self._own else usual.__getitem__
        self.train, self.val = (
            [scene for name in names for scene in self._scenes(setting, name)]
            for setting, names in read_splits(settings, sequence_name, default).items()
        )

    def _sequence_names(self) -> list[str]:
        return [path.name for path in listing(self._sequences, "[0-9][0-9]")]

    def _split_in_time(self) -> tuple[list[Scene], list[Scene]]:
        """Hold out the end of every sequence, because two may be the lidars of one drive."""
        parts = [hold_out(self._scenes("data", name)) for name in self._sequence_names()]
        train = [scene for first, _ in parts for scene in first]
        val = [scene for _, last in parts for scene in last]
        if not train:
            raise InputError(
                f"data: no sequence in {self._data} has a scan to train on and another to score "
                "on: add scans, or set train_split and val_split to different sequences"
            )
        logger.warning(
            "No split is given: scoring on the last fifth of each sequence "
            f"in {self._data}, {len(val)} scan(s)."
        )
        return train, val

    def _remaining(self, settings: Settings, unset: str) -> str:
        """The sequences that the other split leaves."""
        other = "val_split" if unset == "train_split" else "train_split"
        taken = split_names(other, getattr(settings, other), sequence_name)
        if not (rest := [name for name in self._sequence_names() if name not in taken]):
            raise InputError(
                f"{other} leaves no sequence of {self._data} for {unset}: "
                "leave it out, to score on the last fifth of each"
            )
        return ",".join(rest)

    def _scenes(self, setting: str, sequence: str) -> list[Scene]:
        folder = self._sequences / sequence
        if not folder.is_dir():
            present = ", ".join(self._sequence_names())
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
        return raw_scan(self._files(scene)[0], _POINT_FLOATS), labels

    def _checked_labels(self, scene: Scene) -> Labels:
        return self._labels.read(*self._files(scene))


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
    return _ID_OF_NAME.get(name.casefold().replace("_", "-").replace(" ", "-"), 0)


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
