"""nuScenes-lidarseg as downloaded, with the 16 classes of its challenge."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...core.scan import Labels, Scan
from ...errors import InputError, naming_damage
from ...settings import Settings
from ..base import Scene
from ..splits import read_splits
from ..stored import StoredDataset, labels_of_scan, raw_scan
from .challenge import CLASSES, LABEL_OF_CATEGORY, VERSIONS, validation_scenes

_POINT_FLOATS = 5  # x, y, z, intensity and ring.
_CHUNK_BYTES = 1 << 20


class Drive(NamedTuple):
    """What nuScenes calls a scene: 20 seconds of driving, with a labelled scan twice a second."""

    location: str
    scans: list[tuple[str, str]]  # The relative paths of points and labels, in order of time.


class NuScenes(StoredDataset):
    """The data set `nuscenes`. A scene is one labelled scan, and its domain the city district."""

    classes = CLASSES

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._tables = _find_tables(self._data)
        labels = _read_label_map(self._tables)
        self._label_of_index = np.array(labels, np.uint16)
        self._variant = repr(labels)
        drives = _read_drives(self._tables)
        val = validation_scenes(self._tables.name)
        default = {"train_split": ",".join(drives.keys() - val), "val_split": ",".join(val)}
        self._file_names: dict[Scene, tuple[str, str]] = {}
        self.train, self.val = (
            self._scenes(setting, names, drives)
            for setting, names in read_splits(settings, _scene_name, default.__getitem__).items()
        )

    def _scenes(self, setting: str, names: list[str], drives: Mapping[str, Drive]) -> list[Scene]:
        if unknown := [name for name in names if name not in drives]:
            raise InputError(
                f"{setting}: {self._tables} has no {unknown[0]}: "
                f"set {setting} to names in its scene.json"
            )
        # The scans come in ten archives, of which many users have only some.
        root = self._tables.parent
        if absent := [name for name in names if not (root / drives[name].scans[0][0]).exists()]:
            raise InputError(
                f"{setting}: {root / 'samples/LIDAR_TOP'} lacks {len(absent)} of the {len(names)} "
                f"scenes, first {absent[0]}: unpack their scans, or set {setting} to those you have"
            )
        scenes = {
            Scene(drives[name].location, f"{name}/{number:02d}"): files
            for name in names
            for number, files in enumerate(drives[name].scans)
        }
        self._file_names |= scenes
        return list(scenes)

    def _files(self, scene: Scene) -> Sequence[Path]:
        return [self._tables.parent / name for name in self._file_names[scene]]

    def _read(self, scene: Scene) -> tuple[Scan, Labels]:
        labels = self._checked_labels(scene)
        return raw_scan(self._files(scene)[0], _POINT_FLOATS), labels

    def _checked_labels(self, scene: Scene) -> Labels:
        scan_file, label_file = self._files(scene)
        indices = labels_of_scan(scan_file, _POINT_FLOATS, label_file, "u1")
        if indices.max() >= len(self._label_of_index):
            raise InputError(
                f"{label_file} holds index {indices.max()}, which category.json lacks: "
                "put the official labels in its place"
            )
        return self._label_of_index[indices]


def _scene_name(text: str) -> str:
    if not (match := re.fullmatch(r"(?:scene-)?([0-9]{1,4})", text, re.IGNORECASE)):
        raise ValueError("a scene, such as 61 or scene-0061")
    return f"scene-{int(match[1]):04d}"


def _find_tables(data: Path) -> Path:
    """The folder of the tables. Where several versions are unpacked, `data` may name one."""
    folders = [data] if data.name in VERSIONS else []
    # The labels' archive makes a folder for every version, also for those without scans.
    for folder in (*(data / version for version in VERSIONS), *folders):
        if (folder / "scene.json").exists():
            return folder
    raise InputError(
        f"data: {data} is not nuScenes: give the folder that holds samples, lidarseg, and "
        f"{' or '.join(VERSIONS)} with its scene.json"
    )


def _read_label_map(folder: Path) -> tuple[int, ...]:
    """Our label for each index in the label files."""
    remedy = f"unpack nuScenes-lidarseg into {folder.parent}, over nuScenes' own files"
    if not (folder / "lidarseg.json").exists():
        raise InputError(f"data: {folder} has no lidarseg.json, and so no labels: {remedy}")
    file = folder / "category.json"
    if not all("index" in record for record in _records(file)):
        raise InputError(f"{file} has no index, so it is nuScenes' original: {remedy}")
    with _naming_damage(file):
        name_of_index = dict(_rows(file, "index", "name"))
        names = [str(name_of_index[index]) for index in range(len(name_of_index))]
    if sorted(names) != sorted(LABEL_OF_CATEGORY):
        raise InputError(f"{file} does not list the 32 official categories: {remedy}")
    return tuple(LABEL_OF_CATEGORY[name] for name in names)


def _read_drives(folder: Path) -> dict[str, Drive]:
    """Every scene by its name. Each of its samples must have a labelled scan."""
    logs = _rows(folder / "log.json", "token", "location")
    scenes = _rows(folder / "scene.json", "token", "name", "log_token")
    samples = _rows(folder / "sample.json", "timestamp", "token", "scene_token")
    labelled = _rows(folder / "lidarseg.json", "sample_data_token", "filename")
    key_frames = _key_frames(folder / "sample_data.json")
    remedy = "unpack nuScenes again, and then nuScenes-lidarseg of the same version"
    with naming_damage(
        lambda at: f"the tables in {folder} do not fit together (at {at}): {remedy}"
    ):
        locations = dict(logs)
        label_files = dict(labelled)
        drives = {token: Drive(str(locations[log]), []) for token, _, log in scenes}
        for _, sample, scene in sorted(samples):
            token, scan_file = key_frames[sample]
            drives[scene].scans.append((str(scan_file), str(label_files[token])))
    return {str(name): drives[token] for token, name, _ in scenes if drives[token].scans}


def _key_frames(file: Path) -> dict[str, tuple[str, str]]:
    """The token and file of each sample's lidar scan."""
    with file.open("rb") as content, _naming_damage(file):
        found = {}
        rest = b""
        # Parsed whole, the 2.6 million records take gigabytes. They are flat, so a brace ends each.
        while chunk := content.read(_CHUNK_BYTES):
            *texts, rest = (rest + chunk).split(b"}")
            if len(rest) > _CHUNK_BYTES:
                raise ValueError("it has no records")
            for text in texts:
                if b"LIDAR_TOP" in text and b"sweeps" not in text:
                    record = json.loads(text[text.index(b"{") :] + b"}")
                    if record["is_key_frame"]:
                        found[record["sample_token"]] = record["token"], record["filename"]
        if rest.strip() != b"]":
            raise ValueError("it ends early")
        return found


def _rows(file: Path, *fields: str) -> list[Any]:
    records = _records(file)
    with _naming_damage(file):
        return list(map(itemgetter(*fields), records))


def _records(file: Path) -> list[dict[str, Any]]:
    content = file.read_bytes()
    with _naming_damage(file):
        return [dict(record) for record in json.loads(content)]


def _naming_damage(file: Path) -> AbstractContextManager[None]:
    return naming_damage(lambda cause: f"{file} is damaged ({cause}): unpack it again")
