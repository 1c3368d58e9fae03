"""ScanNet v2 with its benchmark's twenty classes, as downloaded or in Pointcept's layout."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..core.classes import ClassInfo
from ..core.scan import UNANNOTATED, UNLABELLED, Array, Labels, Scan
from ..errors import InputError
from ..io.cloud_files import ply
from ..settings import Settings
from . import pointcept
from .base import Scene
from .splits import read_splits
from .stored import StoredDataset, listing

_NYU40 = {
    1: ClassInfo("wall", (174, 199, 232)),
    2: ClassInfo("floor", (152, 223, 138)),
    3: ClassInfo("cabinet", (31, 119, 180)),
    4: ClassInfo("bed", (255, 187, 120)),
    5: ClassInfo("chair", (188, 189, 34)),
    6: ClassInfo("sofa", (140, 86, 75)),
    7: ClassInfo("table", (255, 152, 150)),
    8: ClassInfo("door", (214, 39, 40)),
    9: ClassInfo("window", (197, 176, 213)),
    10: ClassInfo("bookshelf", (148, 103, 189)),
    11: ClassInfo("picture", (196, 156, 148)),
    12: ClassInfo("counter", (23, 190, 207)),
    14: ClassInfo("desk", (247, 182, 210)),
    16: ClassInfo("curtain", (219, 219, 141)),
    24: ClassInfo("refrigerator", (255, 127, 14)),
    28: ClassInfo("shower curtain", (158, 218, 229)),
    33: ClassInfo("toilet", (44, 160, 44)),
    34: ClassInfo("sink", (112, 128, 144)),
    36: ClassInfo("bathtub", (227, 119, 194)),
    39: ClassInfo("otherfurniture", (82, 84, 163)),
}
_SCENE_PATTERN = "scene[0-9][0-9][0-9][0-9]_[0-9][0-9]"
_SEGMENT = "segment20"
_HIGHEST_NYU40 = 40


class ScanNet(StoredDataset):
    """The data set `scannet`. A scene is one scan, and its domain the place that was scanned."""

    classes = tuple(_NYU40.values())

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        downloaded = _scenes_in(self._data / "scans") or _scenes_in(self._data)
        self._has_meshes = bool(downloaded)
        self._folders = downloaded or _scenes_in(self._data / "train", self._data / "val")
        if not self._folders:
            raise InputError(
                f"data: {self._data} is not ScanNet: give the folder that holds "
                "scans/scene0000_00, or Pointcept's train/scene0000_00/coord.npy"
            )
        first = next(iter(self._folders.values()))
        if self._has_meshes and (first / "coord.npy").exists() and not listing(first, "*.ply"):
            raise InputError(
                f"data: {self._data} holds Pointcept's scenes: give the folder that holds "
                "train and val"
            )
        splits = read_splits(settings, _scene_name, self._default_split)
        self.train, self.val = (self._scenes(setting, names) for setting, names in splits.items())

    def _default_split(self, setting: str) -> str:
        split = setting.removesuffix("_split")
        if not self._has_meshes:
            names = _scenes_in(self._data / split)
            if not names:
                raise InputError(
                    f"{setting}: {self._data / split} has no scenes: "
                    f"run Pointcept's preprocessing again, or set {setting}"
                )
            return ",".join(names)
        name = f"scannetv2_{split}.txt"
        scans = next(iter(self._folders.values())).parent
        for folder in (self._data, scans, scans.parent, scans.parent / "Tasks" / "Benchmark"):
            if (folder / name).is_file():
                return str(folder / name)
        raise InputError(
            f"{setting}: {self._data / name} is missing, as it is not in the download: copy it "
            f"from Tasks/Benchmark of the ScanNet repository, or set {setting}"
        )

    def _scenes(self, setting: str, names: Sequence[str]) -> list[Scene]:
        missing = [name for name in names if name not in self._folders]
        if missing:
            raise InputError(
                f"{setting}: {self._data} lacks {len(missing)} of its {len(names)} scenes, first "
                f"{missing[0]}: download them, or set {setting} to those that you have"
            )
        return [Scene(name.partition("_")[0], name) for name in names]

    def _files(self, scene: Scene) -> Sequence[Path]:
        folder = self._folders[scene.name]
        if self._has_meshes:
            return [folder / f"{scene.name}_vh_clean_2{end}" for end in (".ply", ".labels.ply")]
        return pointcept.scene_files(folder, _SEGMENT)

    def _read(self, scene: Scene) -> tuple[Scan, Labels]:
        if not self._has_meshes:
            count = len(self.classes)
            return pointcept.read_scene(self._folders[scene.name], _SEGMENT, count, count - 1)
        mesh_file, label_file = self._files(scene)
        # The label file has colours too, but they are the class palette and would leak the labels.
        mesh = _vertices(mesh_file, "x", "y", "z", "red", "green", "blue")
        ids = _vertices(label_file, "label")[:, 0]
        if len(ids) != len(mesh):
            raise InputError(
                f"{label_file} has {len(ids)} labels for the {len(mesh)} vertices of "
                f"{mesh_file.name}: download both again"
            )
        is_annotated = (ids > 0) & (ids <= _HIGHEST_NYU40)
        labels = np.where(is_annotated, UNLABELLED, UNANNOTATED).astype(np.uint16)
        for class_id, nyu40 in enumerate(_NYU40):
            labels[ids == nyu40] = class_id
        return Scan(mesh[:, :3], rgb=mesh[:, 3:].astype(np.uint8)), labels


def _scene_name(text: str) -> str:
    if not re.fullmatch(_SCENE_PATTERN, text.lower()):
        raise ValueError("a scene, such as scene0000_00")
    return text.lower()


def _scenes_in(*folders: Path) -> dict[str, Path]:
    present = (folder for folder in folders if folder.is_dir())
    return {path.name: path for folder in present for path in listing(folder, _SCENE_PATTERN)}


def _vertices(file: Path, *properties: str) -> Array:
    """A PLY file's vertices, with a column for each of these properties."""
    with file.open("rb") as content:
        try:
            vertices = ply.read(content)[0]
        except (ValueError, LookupError):
            raise InputError(f"{file} is truncated or not a PLY file: download it again") from None
    for name in properties:
        if name not in (vertices.dtype.names or ()):
            raise InputError(
                f"{file} has no vertex property '{name}': put the official file in its place"
            )
    return np.column_stack([vertices[name] for name in properties])
