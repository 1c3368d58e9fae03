"""LAS and LAZ, through laspy."""

import re
import struct
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO
from unicodedata import normalize

import laspy
import numpy as np

from ...core.classes import ClassInfo, name_key
from ...core.scan import Array, Scan, require_size
from ...errors import InputError
from ..class_lists import INPUT_LABEL
from ..pointcloud2 import CHANNELS, plain_name
from . import asprs, table
from .las_units import declared_units
from .table import Layout

_MAX_NAME_BYTES = 32
_MAX_LOOKUP_BYTES = 15
_FIRST_WIDE_FORMAT = 6  # Earlier point formats have five bits for the classification.
_MAX_DEGREES_ACROSS = 2
_MIN_RECORD_BYTES = 54
_MAX_STEPS = 2e9  # A little fewer than a stored coordinate can take on either side of its offset.


def read(file: BinaryIO) -> tuple[Array, Layout]:
    """Read a LAS or LAZ file, with x, y and z in metres."""
    size = table.bytes_left(file)
    _require_records(file, size)
    with laspy.open(file, closefd=False) as reader:
        header = reader.header
        count = header.point_count
        require_size(count)
        if not header.are_points_compressed:
            _require_count(header, size)
        cloud = reader.read()
    if len(cloud) != count:
        raise table.cut_short(len(cloud), count)
    names = [*"xyz", *(n for n in cloud.point_format.dimension_names if n not in ("X", "Y", "Z"))]
    points = table.table_of({name: np.asarray(cloud[name]) for name in names})
    # As `write` stores a point that is no measurement.
    is_void = (points["withheld"] == 1) & (cloud.X == 0) & (cloud.Y == 0) & (cloud.Z == 0)
    units = declared_units(header)
    if units.is_geographic and _may_be_degrees(points[~is_void]):
        raise InputError(
            "its x and y are longitude and latitude in degrees: reproject it, as to its UTM zone"
        )
    for axis, metres in zip("xyz", units.metres, strict=True):
        points[axis] *= metres
        points[axis][is_void] = 0
    return points, Layout(original=cloud, class_names=_class_names(header))


def write(
    file: BinaryIO,
    fields: Mapping[str, Array],
    kept: Mapping[str, Array],
    layout: Layout,
    classes: Sequence[ClassInfo],
    compress: bool,
) -> None:
    """Write a LAS or LAZ file: the original with our fields added, or else a new one."""
    if isinstance(layout.original, laspy.LasData):
        # All else is in it already, with its unit, its scale and its coordinate system.
        cloud = _detached(layout.original)
        extra = {name: v for name, v in fields.items() if name not in ("x", "y", "z", "rgb")}
        _add_dimensions(cloud, extra)
        if INPUT_LABEL in kept:
            _keep(cloud, INPUT_LABEL, kept[INPUT_LABEL])
    else:
        cloud, extra = _new_cloud(table.flat_columns({**fields, **kept}))
        _add_dimensions(cloud, extra)
    if classes:
        _classify(cloud, fields["label"], classes)
    cloud.write(file, do_compress=compress)


def reach(path: Path) -> float:
    """The largest coordinate in metres, by the header alone."""
    with path.open("rb") as file:
        _require_records(file, table.bytes_left(file))
        header = laspy.open(file, closefd=False).header
    return float((np.abs([header.mins, header.maxs]) * declared_units(header).metres).max())


def _may_be_degrees(points: Array) -> bool:
    """Some files in metres claim to be in degrees."""
    axes = points["x"], points["y"]
    return len(points) > 0 and all(
        np.abs(axis).max() <= 360 and np.ptp(axis) <= _MAX_DEGREES_ACROSS for axis in axes
    )


def _classify(cloud: Any, labels: Array, classes: Sequence[ClassInfo]) -> None:
    """Set the classification by the labels, and name its own codes in a lookup."""
    if np.any(cloud.classification):
        _keep(cloud, "input_classification", np.array(cloud.classification))
    codes = np.array([*asprs.codes_of(classes), asprs.UNCLASSIFIED], np.uint8)
    if cloud.point_format.id < _FIRST_WIDE_FORMAT:
        codes[codes >= asprs.FIRST_OWN_CODE] = asprs.UNCLASSIFIED
    cloud.classification = codes.take(labels, mode="clip")
    lookup = laspy.vlrs.known.ClassificationLookupVlr()
    for code, info in zip(codes.tolist(), classes, strict=False):
        if code >= asprs.FIRST_OWN_CODE:
            lookup[code] = _short_name(info.name)
    cloud.header.vlrs.extract("ClassificationLookupVlr")
    if lookup.lookups:
        cloud.header.vlrs.append(lookup)


def _short_name(name: str) -> str:
    """As much of a name as a lookup can hold."""
    letters = normalize("NFKD", name).encode("ascii", "ignore").decode()
    return " ".join(re.findall("[A-Za-z0-9]+", letters))[:_MAX_LOOKUP_BYTES].strip()


def _class_names(header: Any) -> dict[int, str]:
    """ASPRS's names, or those of the file's own lookup. Two codes never share a name."""
    own = {
        code: " ".join(name.replace(",", " ").split())
        for record in header.vlrs.get("ClassificationLookupVlr")
        for code, name in record.lookups.items()
    }
    names: dict[int, str] = {}
    for code, name in [*own.items(), *asprs.STANDARD_NAMES.items()]:
        if name and code not in names and code not in asprs.NO_CLASS:
            is_taken = name_key(name) in map(name_key, names.values())
            names[code] = f"{name} {code}" if is_taken else name
    return names


def _add_dimensions(cloud: Any, extra: Mapping[str, Array]) -> None:
    for name, values in extra.items():
        if values.dtype.kind not in "fiu" or len(name.encode()) > _MAX_NAME_BYTES:
            raise InputError(f"keep_fields: LAS cannot hold {name}: use format npy")
        _make_room(cloud, name)
    cloud.add_extra_dims([laspy.ExtraBytesParams(name, v.dtype) for name, v in extra.items()])
    for name, values in extra.items():
        cloud[name] = values


def _keep(cloud: Any, name: str, values: Array) -> None:
    """Add a dimension, unless it is there with these values."""
    is_there = name in cloud.point_format.dimension_names
    if not (is_there and np.array_equal(cloud[name], values, equal_nan=True)):
        _add_dimensions(cloud, {name: values})


def _make_room(cloud: Any, name: str) -> None:
    """Give a dimension of that name the prefix input_, and so too any that is then in its way."""
    if name in cloud.point_format.extra_dimension_names:
        values = np.array(cloud[name])
        cloud.remove_extra_dim(name)
        if len(f"input_{name}") > _MAX_NAME_BYTES:
            raise InputError(f"LAS has no room for the prefix input_ on {name}: remove that field")
        _add_dimensions(cloud, {f"input_{name}": values})


def _require_records(file: BinaryIO, size: int) -> None:
    """Refuse a header that claims more records than fit: laspy would take hours over them."""
    head = file.read(247).ljust(247, b"\0")
    file.seek(0)
    records = struct.unpack_from("<I", head, 100)[0]
    extended = struct.unpack_from("<I", head, 243)[0] if head[25] >= 4 else 0
    if head.startswith(b"LASF") and (records + extended) * _MIN_RECORD_BYTES > size:
        raise ValueError(f"its header claims {records + extended} records")


def _require_count(header: Any, size: int) -> None:
    """Refuse a wrong point count. A writer that was not closed leaves it at 0."""
    later = (header.start_of_first_evlr, header.start_of_waveform_data_packet_record)
    end = min([size, *(start for start in later if start >= header.offset_to_point_data)])
    found = max(end - header.offset_to_point_data, 0) // header.point_format.size
    if found < header.point_count:
        raise table.cut_short(found, header.point_count)
    if found > header.point_count:
        raise table.overlong(header.point_count)


def _detached(cloud: Any) -> Any:
    """The cloud without what belongs only to its old file, such as an index."""
    header = cloud.header
    for records in (header.vlrs, header.evlrs or []):
        records[:] = [record for record in records if record.user_id != "copc"]
    header.start_of_waveform_data_packet_record = 0  # laspy does not carry waveforms over.
    header.global_encoding.waveform_data_packets_internal = False
    if header.version.minor == 0:  # laspy does not write 1.0, whose points 1.1 has unchanged.
        header.version = laspy.header.Version(1, 1)
    return cloud


def _new_cloud(columns: dict[str, Array]) -> tuple[Any, dict[str, Array]]:
    """The cloud, and the columns that LAS has no place of its own for."""
    scan = Scan(np.column_stack([columns.pop(axis) for axis in "xyz"]).astype(float))
    header = laspy.LasHeader(version="1.4", point_format=7)
    header.global_encoding.wkt = True  # This point format demands it.
    found = scan.xyz[scan.valid] if scan.valid.any() else np.zeros((1, 3))
    low = found.min(axis=0)
    high = found.max(axis=0)
    # Near the origin there is no offset, so that a point without a return stays at (0, 0, 0).
    header.offsets = np.round((low + high) / 2, -4)
    reach = max(np.abs([low - header.offsets, high - header.offsets]).max(), 100)
    header.scales = np.full(3, 10 ** np.ceil(np.log10(reach / _MAX_STEPS)))
    cloud = laspy.LasData(header, laspy.ScaleAwarePointRecord.zeros(len(scan), header=header))
    cloud.xyz = np.where(scan.valid[:, None], scan.xyz, header.offsets)
    cloud.withheld = ~scan.valid
    cloud.return_number[:] = cloud.number_of_returns[:] = 1
    for name in CHANNELS:
        cloud[name] = columns.pop(name).astype(np.uint16) * 257
    standard = {each.name: each for each in header.point_format.standard_dimensions}
    extra = {}
    for name, values in columns.items():
        dimension = standard.get(plain_name(name))
        if dimension and _fits(values, dimension):
            cloud[dimension.name] = values.astype(dimension.dtype or np.uint8)
        else:
            extra[f"input_{name}" if dimension or name in standard else name] = values
    return cloud, extra


def _fits(values: Array, dimension: Any) -> bool:
    if values.dtype.kind not in "fiu":
        return False
    is_within = (values >= dimension.min) & (values <= dimension.max)
    is_whole = dimension.kind == laspy.DimensionKind.FloatingPoint or values == values.round()
    return bool((is_within & is_whole).all())
