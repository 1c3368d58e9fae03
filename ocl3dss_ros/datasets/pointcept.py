"""Pointcept's layout: a folder a scene, with one .npy file for each of its arrays."""

from pathlib import Path

import numpy as np

from ..core.scan import UNANNOTATED, UNLABELLED, Array, Labels, Scan
from ..errors import InputError, naming_damage

_REMEDY = "run Pointcept's preprocessing again"


def scene_files(folder: Path, segment: str) -> list[Path]:
    """A scene's files of positions, colours and labels, and that of instances if it has one."""
    files = [folder / f"{name}.npy" for name in ("coord", "color", segment, "instance")]
    return files if files[-1].exists() else files[:-1]


def read_scene(folder: Path, segment: str, classes: int, highest_id: int) -> tuple[Scan, Labels]:
    """Read a scene. Ids from `classes` to `highest_id`, and -1, are outside the classes."""
    files = scene_files(folder, segment)
    coord_file, color_file, segment_file = files[:3]
    arrays = [_load(file, width) for file, width in zip(files, (3, 3, 1, 1), strict=False)]
    xyz, rgb, ids, *instances = arrays
    for file, array in zip(files, arrays, strict=True):
        if len(array) != len(xyz):
            raise InputError(
                f"{file} has {len(array)} rows for the {len(xyz)} points of {coord_file.name}: "
                f"{_REMEDY}"
            )
    scaled = rgb.dtype.kind == "f" and 0 < rgb.max() <= 1
    if scaled or not 0 <= rgb.min() <= rgb.max() <= 255:
        raise InputError(
            f"{color_file} runs from {rgb.min():g} to {rgb.max():g}: save colours from 0 to 255"
        )
    unknown = ids[~np.isin(ids, np.arange(-1, highest_id + 1))]
    if len(unknown):
        raise InputError(
            f"{segment_file} holds id {unknown[0]}, outside -1 to {highest_id}: {_REMEDY}"
        )
    # ScanNet's -1 also stands for a ceiling and the like, but those belong to an instance.
    is_annotated = (ids >= 0) | (instances[0] >= 0 if instances else False)
    rest = np.where(is_annotated, UNLABELLED, UNANNOTATED)
    labels = np.where((ids >= 0) & (ids < classes), ids.astype(np.int64), rest)
    return Scan(xyz, rgb=rgb.round().astype(np.uint8)), labels.astype(np.uint16).ravel()


def _load(file: Path, width: int) -> Array:
    damage = f"{file} is truncated or not a NumPy array: {_REMEDY}"
    with file.open("rb") as content, naming_damage(lambda _: damage):
        array = np.lib.format.read_array(content)
    table = array[:, None] if array.ndim == 1 else array
    if table.shape[1:] != (width,) or not table.size or table.dtype.kind not in "fiu":
        raise InputError(
            f"{file} must hold N x {width} numbers, not {array.dtype} of shape {array.shape}: "
            f"{_REMEDY}"
        )
    return table
