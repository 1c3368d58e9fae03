"""Clouds in .bin, .npy, .pcd and .ply files, as tables of named fields."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from .cloud_fields import column, scan_of
from .errors import InputError
from .files import replacing
from .scan import Array, Scan

SUFFIXES = (".bin", ".npy", ".pcd", ".ply")

_CHANNELS = ("red", "green", "blue")
_ALIASES = {
    **dict(zip("rgb", _CHANNELS, strict=True)),
    **dict.fromkeys(("remission", "reflectance"), "intensity"),
    **dict.fromkeys(("labels", "class", "classification", "semantic"), "label"),
}
_COLUMNS = {
    3: (),
    4: ("intensity",),
    5: ("intensity", "label"),
    6: _CHANNELS,
    7: (*_CHANNELS, "label"),
    8: ("intensity", *_CHANNELS, "label"),
}
_PLY_TYPES = dict(
    zip(
        ("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"),
        ("char", "uchar", "short", "ushort", "int", "uint", "float", "double"),
        strict=True,
    )
)


def clouds_in(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    """At any depth and through links, sorted, without hidden files."""
    found, seen = [], set()
    for root, folders, files in os.walk(folder, onerror=_refuse, followlinks=True):
        # A link may lead back to a folder above it.
        seen.add(os.path.realpath(root))
        inside = (name for name in sorted(folders) if not name.startswith("."))
        folders[:] = [name for name in inside if os.path.realpath(Path(root, name)) not in seen]
        found += [Path(root, name) for name in files if not name.startswith(".")]
    return sorted(path for path in found if path.suffix.lower() in suffixes)


def _refuse(error: OSError) -> None:
    raise InputError(f"cannot read {error.filename}: {error.strerror}") from None


def read_cloud(path: Path, *, labelled: bool = False) -> tuple[Scan, Array]:
    """The scan and every field. `labelled` makes the fourth of four .npy columns the label."""
    suffix = path.suffix.lower()
    try:
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The parsers warn of faults that are refused below.
            if suffix == ".bin":
                points = _read_bin(file, 5 if path.name.lower().endswith(".pcd.bin") else 4)
            elif suffix == ".npy":
                points = _read_npy(file, labelled)
            else:
                points = _read_pcd(file) if suffix == ".pcd" else read_vertices(file)
            points = _with_usual_names(points)
            scan = scan_of(points)
            if scan.rgb is None and set(_CHANNELS) <= set(points.dtype.names or ()):
                scan = Scan(scan.xyz, scan.intensity, _colours(points))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except Exception as error:  # None of the parsers has an error of its own for a damaged file.
        cause = " ".join(str(error).partition(";")[0].split())[:120] or type(error).__name__
        raise InputError(
            f"{path} is truncated or not a {suffix} cloud ({cause}): save it again"
        ) from None
    return scan, points


def write_cloud(path: Path, fields: Mapping[str, Array]) -> None:
    """A binary .npy, .pcd or .ply file. Colour comes packed, as `rgb`."""
    suffix = path.suffix.lower()
    columns: dict[str, Array] = {}
    for name, values in fields.items():
        if name == "rgb" and suffix != ".pcd":
            packed = np.ascontiguousarray(values).view(np.uint8).reshape(-1, 4)
            columns |= zip(_CHANNELS, packed[:, 2::-1].T, strict=True)
        elif values.ndim > 1:
            columns |= {f"{name}_{number}": part for number, part in enumerate(values.T)}
        elif suffix == ".ply" and values.dtype.str[1:] not in _PLY_TYPES:
            raise InputError(f"keep_fields: PLY has no {values.dtype} for {name}: use format pcd")
        else:
            columns[name] = values
    layout = [(name, values.dtype.newbyteorder("<")) for name, values in columns.items()]
    points = np.rec.fromarrays(list(columns.values()), layout)
    with replacing(path) as partial, partial.open("wb") as file:
        if suffix == ".npy":
            np.save(file, points)
        else:
            (_write_pcd if suffix == ".pcd" else _write_ply)(file, points)


def read_vertices(file: BinaryIO) -> Array:
    """A PLY file's vertex properties. No mesh is built, so no vertex is merged or moved."""
    from trimesh.exchange.ply import load_ply  # Slow to import.

    vertex = load_ply(file, fix_texture=False, skip_materials=True)["metadata"]["_ply_raw"][
        "vertex"
    ]
    kinds = {name: kind for name, kind in vertex["properties"].items() if "," not in kind}
    points = np.empty(vertex["length"], list(kinds.items()))
    for name in kinds if len(points) else ():
        points[name] = vertex["data"][name].reshape(len(points))
    return points


def _read_bin(file: BinaryIO, width: int) -> Array:
    content = file.read()
    if len(content) % (4 * width):
        raise InputError(
            f"its {len(content)} bytes are not whole points of {width} float32 values: "
            "copy it again, or convert it to .pcd"
        )
    names = ("x", "y", "z", "intensity", "ring")[:width]
    return np.frombuffer(content, [(name, "<f4") for name in names])


def _read_npy(file: BinaryIO, labelled: bool) -> Array:
    array = np.lib.format.read_array(file)
    if array.dtype.names:
        return array.reshape(-1)
    if array.ndim != 2 or array.shape[1] not in _COLUMNS or array.dtype.kind not in "fiu":
        raise InputError(
            f"it holds {array.dtype} of shape {array.shape}: save a row for each point, of "
            "x y z, then any of intensity, r g b and label, or a structured array"
        )
    extra = ("label",) if labelled and array.shape[1] == 4 else _COLUMNS[array.shape[1]]
    layout = [(name, array.dtype) for name in ("x", "y", "z", *extra)]
    return np.ascontiguousarray(array).view(layout).reshape(-1)


def _read_pcd(file: BinaryIO) -> Array:
    from pypcd4 import PointCloud

    cloud = PointCloud.from_fileobj(file)  # type: ignore[arg-type, unused-ignore]
    points, declared = np.atleast_1d(cloud.pc_data), cloud.metadata.points
    if len(points) != declared:
        raise InputError(f"it holds {len(points)} of its {declared} points: copy it again")
    # pypcd4 gives PCL's padding random names that start with #.
    return points[[name for name in points.dtype.names or () if not name.startswith("#")]]


def usual_name(field: str) -> str:
    """What `read_cloud` calls a file's field."""
    return _ALIASES.get(_plain(field), _plain(field))


def _plain(field: str) -> str:
    return field.lower().removeprefix("scalar_")  # CloudCompare's prefix.


def _with_usual_names(points: Array) -> Array:
    """A field keeps its name where the usual one is taken."""
    given = points.dtype.names or ()
    names = list(given)
    for usual in (_plain, usual_name):
        for place, name in enumerate(names):
            if usual(name) not in names:
                names[place] = usual(name)
    renamed = np.empty(
        len(points), [(n, points.dtype[g]) for n, g in zip(names, given, strict=True)]
    )
    renamed[:] = points  # Structured arrays are assigned by position.
    return renamed


def _colours(points: Array) -> Array:
    rgb = np.column_stack([column(points, name) for name in _CHANNELS])
    if not rgb.size:
        return rgb.astype(np.uint8)
    if rgb.dtype.kind == "f" and rgb.max() <= 1 and rgb.min() >= 0:
        rgb = rgb * 255
    elif rgb.dtype == np.uint16 and rgb.max() > 255:
        rgb = rgb >> 8
    if not 0 <= rgb.min() <= rgb.max() <= 255:
        raise InputError(
            f"its colours run from {rgb.min():g} to {rgb.max():g}: save them from 0 to 255"
        )
    return rgb.round().astype(np.uint8)


def _write_pcd(file: BinaryIO, points: Array) -> None:
    from pypcd4 import PointCloud

    names = points.dtype.names or ()
    columns = [points[name] for name in names]
    PointCloud.from_points(columns, names, [values.dtype for values in columns]).save(file)


def _write_ply(file: BinaryIO, points: Array) -> None:
    # trimesh would round the positions to float32.
    names = points.dtype.names or ()
    lines = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(points)}",
        *(f"property {_PLY_TYPES[points.dtype[name].str[1:]]} {name}" for name in names),
        "end_header\n",
    ]
    file.write("\n".join(lines).encode() + points.tobytes())
