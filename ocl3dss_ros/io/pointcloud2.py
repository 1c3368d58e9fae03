"""PointCloud2 and its fields: reading one into a Cloud, and packing one, without ROS."""

from array import array
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..core.scan import Array, Scan, require_size
from ..errors import InputError
from .point_times import ABSOLUTE_FIELDS, RELATIVE_FIELDS, seconds_after

CHANNELS = ("red", "green", "blue")
_SYNONYMS = {  # Where a cloud has several, the first counts.
    "intensity": (
        *("intensities", "remission", "reflectance", "reflectivity", "signal", "i"),
        "input_intensity",  # Our own LAS has one with fractions under this name.
    ),
    "label": ("labels", "class", "classification", "semantic"),
    **{name: (name[0], f"diffuse_{name}") for name in CHANNELS},
}
# By PointField's number for each.
_DATATYPES = dict(enumerate(map(np.dtype, ("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8")), 1))
_DATATYPE_NUMBERS = {kind: number for number, kind in _DATATYPES.items()}
_SAMPLE = 64
SECOND = 10**9


def plain_name(field: str) -> str:
    """A field's name in lower case, and without a prefix."""
    return field.lower().removeprefix("scalar_")  # CloudCompare's prefix.


def find_field(points: Array, wanted: str) -> str | None:
    """The field of that name, or else in another spelling, or else under a synonym."""
    return next(iter(_candidates(points, wanted)), None)


def intensity_field(points: Array) -> str | None:
    """The first field of intensity that varies: a driver may leave one at zero beside another."""
    names = _candidates(points, "intensity")
    for name in names:
        if len(names) > 1 and varies(points[name]):
            return name
    return names[0] if names else None


def varies(values: Array) -> bool:
    """Whether any value differs from the first. A sample mostly tells."""
    sample = values[:: len(values) // _SAMPLE | 1]
    return bool((sample != values[:1]).any() or (values != values[:1]).any())


def _candidates(points: Array, wanted: str) -> list[str]:
    names = {name: plain_name(name) for name in points.dtype.names or ()}
    plain = plain_name(wanted)
    usual = next((name for name, others in _SYNONYMS.items() if plain in others), plain)
    # A synonym stands for the usual name, but not for another synonym, which may mean more.
    found = [
        name
        for spelling in (plain, usual, *_SYNONYMS.get(plain, ()))
        for name, own in names.items()
        # kitti2bag calls its intensity i, but an integer of that name is an index.
        if own == spelling and (spelling != "i" or points.dtype[name].kind == "f")
    ]
    return list(dict.fromkeys([wanted, *found] if wanted in names else found))


def fields_of(cloud: Any) -> Array:
    """A structured view of the points, row after row, of a message from rclpy or rosbags."""
    height = int(cloud.height)
    width = int(cloud.width)
    step = int(cloud.point_step)
    if not height * width:
        return np.empty(0, _layout(cloud) if step and cloud.fields else [(n, "f4") for n in "xyz"])
    require_size(height * width)
    layout = _layout(cloud)
    # Many publishers leave row_step at 0, or forget it when they drop points from a single row.
    row_step = int(cloud.row_step) if height > 1 and cloud.row_step else width * step
    if row_step < width * step:
        raise InputError(f"the cloud's row_step is {row_step}, less than {width} points of {step}")
    needed = (height - 1) * row_step + width * step
    if needed > len(cloud.data):
        raise InputError(
            f"the cloud's data is shorter than declared: {len(cloud.data)} bytes of {needed}"
        )
    return np.ndarray((height, width), layout, cloud.data, 0, (row_step, step)).reshape(-1)


def _layout(cloud: Any) -> np.dtype[Any]:
    if not 0 < cloud.point_step < 2**31:
        raise InputError(f"the cloud's point_step is {cloud.point_step}")
    fields = {field.name: field for field in cloud.fields if field.datatype in _DATATYPES}
    formats = []
    for name, field in fields.items():
        kind = _DATATYPES[field.datatype].newbyteorder(">" if cloud.is_bigendian else "<")
        if int(field.offset) + kind.itemsize * max(int(field.count), 1) > cloud.point_step:
            raise InputError(f"the cloud's field {name} ends past point_step {cloud.point_step}")
        formats.append((kind, (int(field.count),)) if field.count > 1 else kind)
    offsets = [int(field.offset) for field in fields.values()]
    layout: Any = {"names": [*fields], "formats": formats, "offsets": offsets}
    return np.dtype(layout | {"itemsize": int(cloud.point_step)})


def packed_cloud(
    fields: Mapping[str, Array], height: int, point_field: Callable[..., Any]
) -> dict[str, Any]:
    """A message's values but for its header. A field of several values has a row a point."""
    aligned = np.dtype([(name, v.dtype, v.shape[1:]) for name, v in fields.items()], align=True)
    # Without its padding after the last field, which Jazzy's create_cloud cannot follow.
    formats, offsets = zip(*(field[:2] for field in (aligned.fields or {}).values()), strict=True)
    layout = np.dtype({"names": [*fields], "formats": formats, "offsets": offsets})
    count = len(next(iter(fields.values())))
    data = array("B", [0]) * (count * layout.itemsize)  # The type that rclpy takes uncopied.
    points = np.frombuffer(data, layout)
    for name, values in fields.items():
        points[name] = values
    width = count // max(height, 1)
    point_fields = []
    for name, kind, offset in zip(fields, formats, offsets, strict=True):
        datatype = _DATATYPE_NUMBERS[kind.base]
        length = kind.itemsize // kind.base.itemsize
        point_fields.append(point_field(name=name, offset=offset, datatype=datatype, count=length))
    return {
        "height": height,
        "width": width,
        "fields": point_fields,
        "is_bigendian": False,
        "point_step": layout.itemsize,
        "row_step": layout.itemsize * width,
        "data": data,
        "is_dense": False,
    }


def column(points: Array, name: str) -> Array:
    """One value a point: the first, where the field has several."""
    names = points.dtype.names or ()
    if name not in names:
        raise InputError(f"the cloud has no field {name}, only {', '.join(names) or 'none'}")
    return points[name] if points[name].ndim == 1 else points[name][:, 0]


def scan_of(points: Array, stamp: int = 0) -> Scan:
    """The positions, intensity, colour and times among the fields of a cloud with that stamp."""
    axes = [column(points, name) for name in "xyz"]
    is_float32 = all(axis.dtype.kind == "f" and axis.itemsize == 4 for axis in axes)
    xyz = np.empty((len(points), 3), np.float32 if is_float32 else np.float64)
    field = intensity_field(points)
    with np.errstate(all="ignore"):  # Any bit pattern may stand for no return.
        xyz[:, 0], xyz[:, 1], xyz[:, 2] = axes
        # Copied first, as each pass over a field reads all the other fields too.
        intensity = column(points, field).astype(np.float32) if field else None
        times = _times(Scan(xyz), points, stamp)
        return Scan(xyz, intensity, _colours(points), times)


def with_times(scan: Scan, points: Array, stamp: int) -> Scan:
    """The scan with the times among those fields, if they have any."""
    times = _times(scan, points, stamp)
    return scan if times is None else replace(scan, time=times)


def _times(scan: Scan, points: Array, stamp: int) -> Array | None:
    """Those of the first field that holds the times of a sweep."""
    for name, field in time_fields(points).items():
        times = seconds_after(stamp / SECOND, points[field], scan.valid, name)
        if times is not None:
            return times
    return None


def time_fields(points: Array) -> dict[str, str]:
    """The fields that may hold times, by their usual names."""
    found = {name: find_field(points, name) for name in (*RELATIVE_FIELDS, *ABSOLUTE_FIELDS)}
    return {name: each for name, each in found.items() if each and points.dtype[each].kind in "fiu"}


def _colours(points: Array) -> Array | None:
    for name in ("rgb", "rgba"):
        if name in (points.dtype.names or ()) and points.dtype[name].itemsize == 4:
            # Read as bytes: as a float, an opaque red is NaN.
            packed = np.ascontiguousarray(points[name]).view(np.uint8).reshape(-1, 4)
            return packed[:, 1:] if points.dtype[name].byteorder == ">" else packed[:, 2::-1]
    return None


def scan_fields(scan: Scan) -> dict[str, Array]:
    """A scan as fields, in its own precision, so that it arrives unchanged."""
    fields = dict(zip("xyz", scan.xyz.T, strict=True))
    if scan.intensity is not None:
        fields["intensity"] = scan.intensity
    if scan.rgb is not None:
        fields["rgb"] = packed_rgb(scan.rgb)
    if scan.time is not None:
        fields["time"] = scan.time
    return fields


def packed_rgb(rgb: Array) -> Array:
    """Colours as 0x00RRGGBB, which convention declares as a float."""
    packed = np.zeros((len(rgb), 4), np.uint8)
    packed[:, 2::-1] = rgb
    return packed.view(np.float32).reshape(-1)


class Cloud(NamedTuple):
    """A cloud in the sensor's own axes. One from a file has no header."""

    points: Array  # With all the input's fields.
    scan: Scan
    header: Any = None
    height: int = 1
    stamp: int = 0  # In nanoseconds.
    frame: str = ""
    pose: Array | None = None  # From the sensor to the fixed frame, as 4 x 4.
    topic: str = ""  # It tells the lidars apart, which may share a frame.
    up: Array | None = None  # Given only for a cloud that outlives its transforms.
    layout: Any = None  # That of its file.
    track: tuple[tuple[int, Array], ...] = ()  # With `pose`: the stamps and poses round its own.
    file: Path | None = None


def decode(message: Any, topic: str = "") -> Cloud:
    """Read a PointCloud2."""
    points = fields_of(message)
    header = message.header
    stamp = nanoseconds(header.stamp)
    frame = frame_of(header.frame_id)
    return Cloud(points, scan_of(points, stamp), header, message.height, stamp, frame, topic=topic)


def frame_of(frame_id: str) -> str:
    """A frame's name without the leading slash of ROS 1, which TF and RViz drop."""
    return frame_id.lstrip("/")


def nanoseconds(stamp: Any) -> int:
    """A builtin_interfaces/Time as one number."""
    return int(stamp.sec) * SECOND + int(stamp.nanosec)
