"""A PointCloud2's fields to and from scans. It needs no ROS, so bags use it too."""

from array import array
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .classes import ClassInfo, colors_of
from .errors import InputError
from .field_names import CHANNELS, find_field, intensity_field
from .scan import Array, Prediction, Scan, require_size, valid_sample
from .settings.live import up_vector

DATATYPES = dict(enumerate(map(np.dtype, ("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8")), 1))
"""By PointField's number for each."""
_NUMBERS = {kind: number for number, kind in DATATYPES.items()}


def fields_of(cloud: Any) -> Array:
    """A structured view of the points, row after row, of a message from rclpy or rosbags."""
    height, width, step = int(cloud.height), int(cloud.width), int(cloud.point_step)
    if not height * width:
        return np.empty(0, _layout(cloud) if step and cloud.fields else [(n, "f4") for n in "xyz"])
    require_size(height * width)
    layout = _layout(cloud)
    # Many publishers leave row_step at 0, or forget it when they drop points from a single row.
    row_step = int(cloud.row_step) if height > 1 and cloud.row_step else width * step
    if row_step < width * step:
        raise InputError(f"the cloud's row_step is {row_step}, less than {width} points of {step}")
    if (needed := (height - 1) * row_step + width * step) > len(cloud.data):
        raise InputError(
            f"the cloud's data is shorter than declared: {len(cloud.data)} bytes of {needed}"
        )
    return np.ndarray((height, width), layout, cloud.data, 0, (row_step, step)).reshape(-1)


def _layout(cloud: Any) -> np.dtype[Any]:
    if not 0 < cloud.point_step < 2**31:
        raise InputError(f"the cloud's point_step is {cloud.point_step}")
    fields = {field.name: field for field in cloud.fields if field.datatype in DATATYPES}
    formats = []
    for name, field in fields.items():
        kind = DATATYPES[field.datatype].newbyteorder(">" if cloud.is_bigendian else "<")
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
    return {
        "height": height,
        "width": width,
        "fields": [
            point_field(
                name=name,
                offset=offset,
                datatype=_NUMBERS[kind.base],
                count=kind.itemsize // kind.base.itemsize,
            )
            for name, (kind, offset, *_) in (layout.fields or {}).items()
        ],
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


def scan_of(points: Array) -> Scan:
    axes = [column(points, name) for name in "xyz"]
    is_single = all(axis.dtype.kind == "f" and axis.itemsize == 4 for axis in axes)
    xyz = np.empty((len(points), 3), np.float32 if is_single else np.float64)
    lit = intensity_field(points)
    with np.errstate(all="ignore"):  # Any bit pattern may stand for no return.
        xyz[:, 0], xyz[:, 1], xyz[:, 2] = axes
        return Scan(xyz, column(points, lit) if lit else None, _colours(points))


def _colours(points: Array) -> Array | None:
    for name in ("rgb", "rgba"):
        if name in (points.dtype.names or ()) and points.dtype[name].itemsize == 4:
            # Read as bytes: as a float, an opaque red is NaN.
            packed = np.ascontiguousarray(points[name]).view(np.uint8).reshape(-1, 4)
            return packed[:, 1:] if points.dtype[name].byteorder == ">" else packed[:, 2::-1]
    return None


def upright(scan: Scan, up: str) -> Scan:
    """Turned about the origin until `up`, as in the setting, is z. Invalid points stay so."""
    return scan if up == "z" else replace(scan, xyz=turned(scan.xyz, up))


def turned(xyz: Array, up: str) -> Array:
    """Positions, by the shortest turn that takes `up` to z."""
    x, y, z = up_vector(up)
    if z < 1e-9 - 1:
        turn = np.diag([1.0, -1.0, -1.0])
    else:
        cross = np.array([[0, 0, -x], [0, 0, -y], [x, y, 0]])
        turn = np.eye(3) + cross + cross @ cross / (1 + z)
    with np.errstate(all="ignore"):
        return xyz @ turn.T.astype(xyz.dtype)


def scan_fields(scan: Scan) -> dict[str, Array]:
    """In the scan's own precision, so that it arrives unchanged."""
    fields = dict(zip("xyz", scan.xyz.T, strict=True))
    if scan.intensity is not None:
        fields["intensity"] = scan.intensity
    if scan.rgb is not None:
        fields["rgb"] = _packed(scan.rgb)
    return fields


def labelled_fields(scan: Scan, labels: Array, table: Sequence[ClassInfo]) -> dict[str, Array]:
    """As RViz and PCL want them."""
    with np.errstate(all="ignore"):
        xyz = scan.xyz.astype(np.float32, copy=False)
    palette = _packed(colors_of(table, np.arange(len(table) + 1)))
    return {
        **dict(zip("xyz", xyz.T, strict=True)),
        "rgb": palette.take(labels, mode="clip"),
        "label": labels.astype(np.uint32),
    }


def segmented_fields(
    scan: Scan, prediction: Prediction, table: Sequence[ClassInfo]
) -> dict[str, Array]:
    """Unknown points are grey by their intensity, so that there is something to see and click."""
    fields = labelled_fields(scan, prediction.labels, table)
    unknown = np.flatnonzero(prediction.labels >= len(table))
    if len(unknown) and (shades := _shades(scan, unknown)) is not None:
        fields["rgb"].view(np.uint32)[unknown] = shades * np.uint32(0x010101)
    return {**fields, "confidence": prediction.confidence}


def _shades(scan: Scan, points: Array) -> Array | None:
    """From 60 to 220, which shows on a dark background and on a light one."""
    brightness = scan.intensity
    if brightness is None:
        if scan.rgb is None:
            return None
        brightness = scan.rgb[:, 1]
    sample = valid_sample(scan, brightness, 2048)
    low, high = np.percentile(sample.astype(float), (2, 98)) if len(sample) else (0, 0)
    if low == high:
        return None
    share = (brightness[points].astype(float).clip(low, high) - low) / (high - low)
    return (60 + 160 * share).astype(np.uint32)


def kept_fields(
    points: Array, wanted: Sequence[str], own: Mapping[str, Array], taken: Sequence[str] = ()
) -> dict[str, Array]:
    """The input's fields that `keep_fields` names, or `all`.

    One whose name is among the output's `own` fields, or `taken`, gets the prefix input_.
    """
    if means_all(wanted):
        fields = {name: name for name in points.dtype.names or ()}
    else:
        fields = {new: old for name in wanted for new, old in _meant_by(name, points).items()}
    kept: dict[str, Array] = {}
    for name, field in fields.items():
        values = points[field].astype(points[field].dtype.newbyteorder("="), copy=False)
        if name in ("x", "y", "z") and np.can_cast(values.dtype, own[name].dtype):
            continue
        if name in own or name in taken:
            name = f"input_{name}"
        while name in kept:
            name = f"input_{name}"
        kept[name] = values
    return kept


def absent_fields(points: Array, wanted: Sequence[str]) -> list[str]:
    """Those that `keep_fields` names and the input lacks."""
    return [] if means_all(wanted) else [name for name in wanted if not _meant_by(name, points)]


def _meant_by(name: str, points: Array) -> dict[str, str]:
    """The input's fields, by their names in the output."""
    names = CHANNELS if name == "rgb" and not find_field(points, name) else (name,)
    return {each: field for each in names if (field := find_field(points, each))}


def means_all(wanted: Sequence[str]) -> bool:
    return [name.casefold() for name in wanted] in (["all"], ["true"])


def _packed(rgb: Array) -> Array:
    """0x00RRGGBB, declared as a float by convention."""
    packed = np.zeros((len(rgb), 4), np.uint8)
    packed[:, 2::-1] = rgb
    return packed.view(np.float32).reshape(-1)
