"""Clouds in files, as tables of named fields."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from ...core.classes import ClassInfo
from ...core.scan import Array, Scan
from ...errors import InputError, naming_damage, naming_memory
from ..files import replacing, walk
from ..pointcloud2 import CHANNELS, column, find_field, plain_name, scan_of
from . import npy, pcd, ply, raw
from .table import Layout

LAS_SUFFIXES = (".las", ".laz")
WRITABLE_SUFFIXES = (*LAS_SUFFIXES, ".npy", ".pcd", ".ply")
SUFFIXES = (".bin", *WRITABLE_SUFFIXES)


class CloudFile(NamedTuple):
    """The content of a cloud's file."""

    scan: Scan
    points: Array  # Every field, in lower case and without CloudCompare's prefix.
    layout: Layout


def files_in(folder: Path) -> list[Path]:
    """A folder's files at any depth and through links, sorted, without hidden ones."""
    found = []
    for root, folders, files in walk(folder, _refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [root / name for name in files if not name.startswith(".")]
    return sorted(found)


def read_cloud(path: Path, *, labelled: bool = False, bin_width: int | None = None) -> CloudFile:
    """Read a cloud in any format. `labelled` makes the fourth of four .npy columns the label."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None

    def damage(cause: str) -> str:
        cause = cause.partition(";")[0]
        return f"it is damaged or not a {path.suffix.lower()} cloud ({cause}): save it again"

    try:
        with file, naming_memory(), naming_damage(damage):
            points, layout = _read(path, file, labelled, bin_width)
            points = _with_plain_names(points)
            scan = scan_of(points)
            if scan.rgb is None and all(find_field(points, name) for name in CHANNELS):
                scan = replace(scan, rgb=_colours(points))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return CloudFile(scan, points, layout)


def write_cloud(
    path: Path,
    fields: Mapping[str, Array],
    layout: Layout | None = None,
    kept: Mapping[str, Array] = {},
    classes: Sequence[ClassInfo] = (),
) -> None:
    """Write a cloud in binary, in the format of its name. Colour comes packed, as `rgb`.

    `kept` are further fields, from the file that `layout` describes. With the `classes` of the
    field `label`, a LAS file gets its classification.
    """
    suffix = path.suffix.lower()
    layout = layout or Layout()
    with replacing(path) as partial, partial.open("w+b") as file:
        if suffix in LAS_SUFFIXES:
            from . import las  # laspy is slow to import.

            las.write(file, fields, kept, layout, classes, compress=suffix == ".laz")
        else:
            write = {".npy": npy.write, ".pcd": pcd.write, ".ply": ply.write}[suffix]
            write(file, {**fields, **kept}, layout)


def reach_of(path: Path, bin_width: int | None = None) -> float:
    """The largest coordinate of a cloud's file, in metres."""
    if path.suffix.lower() in LAS_SUFFIXES:
        from . import las

        with naming_damage(lambda cause: f"{path} is damaged: {cause}"):
            return las.reach(path)
    scan = read_cloud(path, bin_width=bin_width).scan
    return float(np.abs(scan.xyz[scan.valid]).max(initial=0))


def is_export(points: Array) -> bool:
    """Whether `segment` wrote this cloud, so that a class list beside it names only `label`."""
    return {"label", "set_by"} <= set(points.dtype.names or ())


def is_classification(points: Array, layout: Layout, field: str) -> bool:
    """Whether a field's name leads to the classification of a LAS file."""
    return layout.class_names is not None and find_field(points, field) == "classification"


def _refuse(error: OSError) -> None:
    raise InputError(f"cannot read {error.filename}: {error.strerror}") from None


def _read(path: Path, file: BinaryIO, labelled: bool, width: int | None) -> tuple[Array, Layout]:
    match path.suffix.lower():
        case ".bin":
            return raw.read(file, width, is_nuscenes=path.name.lower().endswith(".pcd.bin"))
        case ".npy":
            return npy.read(path, labelled)
        case ".pcd":
            return pcd.read(file)
        case ".ply":
            return ply.read(file)
    from . import las

    return las.read(file)


def _with_plain_names(points: Array) -> Array:
    """A view with the fields' plain names. A field keeps its name where the plain one is taken."""
    fields: Mapping[str, Any] = points.dtype.fields or {}
    names = list(fields)
    for index, name in enumerate(names):
        if plain_name(name) not in names:
            names[index] = plain_name(name)
    formats = [field[0] for field in fields.values()]
    offsets = [field[1] for field in fields.values()]
    row = {"names": names, "formats": formats, "offsets": offsets, "itemsize": points.itemsize}
    return points.view(np.dtype(row))  # type: ignore[call-overload, unused-ignore]


def _colours(points: Array) -> Array:
    rgb = np.column_stack([column(points, find_field(points, name) or name) for name in CHANNELS])
    if not rgb.size:
        return rgb.astype(np.uint8)
    if rgb.dtype.kind == "f" and rgb.max() <= 1 and rgb.min() >= 0:
        rgb = rgb * 255
    elif 255 < rgb.max() <= 65535 and (rgb == rgb.round()).all():
        rgb = rgb // 256
    if not 0 <= rgb.min() <= rgb.max() <= 255:
        raise InputError(
            f"its colours run from {rgb.min():g} to {rgb.max():g}: save them from 0 to 255"
        )
    return rgb.round().astype(np.uint8)
