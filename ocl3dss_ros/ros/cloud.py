"""PointCloud2 to and from arrays."""

from array import array
from collections.abc import Mapping, Sequence

import numpy as np
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

from ..classes import ClassInfo, colors_of
from ..errors import InputError
from ..scan import Array, Prediction, Scan

_TYPES = dict(enumerate(("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"), start=PointField.INT8))
_DATATYPES = {np.dtype(code): datatype for datatype, code in _TYPES.items()}


def fields_of(cloud: PointCloud2) -> Array:
    """A structured view of the points, row after row."""
    order = ">" if cloud.is_bigendian else "<"
    fields = {field.name: field for field in cloud.fields if field.datatype in _TYPES}
    try:
        layout = np.dtype(
            {
                "names": list(fields),
                "formats": [order + _TYPES[field.datatype] for field in fields.values()],
                "offsets": [field.offset for field in fields.values()],
                "itemsize": cloud.point_step,
            }
        )
        strides = (cloud.row_step, cloud.point_step)
        return np.ndarray((cloud.height, cloud.width), layout, cloud.data, 0, strides).reshape(-1)
    except (TypeError, ValueError) as error:
        raise InputError(f"the cloud's data does not fit its declared layout: {error}") from None


def scan_of(points: Array) -> Scan:
    names = points.dtype.names or ()
    if missing := [name for name in "xyz" if name not in names]:
        raise InputError(f"the cloud has no field {missing[0]}, only {', '.join(names) or 'none'}")
    rgb = None
    if "rgb" in names:
        packed = np.ascontiguousarray(points["rgb"]).view(np.uint8).reshape(-1, 4)
        rgb = packed[:, 2::-1]
    intensity = points["intensity"] if "intensity" in names else None
    return Scan(np.stack([points[name] for name in "xyz"], axis=1), intensity, rgb)


def to_cloud(header: Header, fields: Mapping[str, Array], height: int = 1) -> PointCloud2:
    layout = np.dtype([(name, values.dtype) for name, values in fields.items()], align=True)
    count = len(next(iter(fields.values())))
    data = array("B", [0]) * (count * layout.itemsize)
    points = np.frombuffer(data, layout)
    for name, values in fields.items():
        points[name] = values
    cloud = PointCloud2(header=header, height=height, width=count // max(height, 1))
    cloud.fields = [
        PointField(name=name, offset=offset, datatype=_DATATYPES[kind], count=1)
        for name, (kind, offset, *_) in (layout.fields or {}).items()
    ]
    cloud.point_step, cloud.row_step = layout.itemsize, layout.itemsize * cloud.width
    cloud.data = data
    return cloud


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
    return {
        **dict(zip("xyz", scan.xyz.astype(np.float32, copy=False).T, strict=True)),
        "rgb": _packed(colors_of(table, labels)),
        "label": labels.astype(np.uint32),
    }


def segmented_fields(
    scan: Scan, prediction: Prediction, table: Sequence[ClassInfo]
) -> dict[str, Array]:
    return {**labelled_fields(scan, prediction.labels, table), "confidence": prediction.confidence}


def _packed(rgb: Array) -> Array:
    """0x00RRGGBB, declared as a float by convention."""
    packed = np.zeros((len(rgb), 4), np.uint8)
    packed[:, 2::-1] = rgb
    return packed.view(np.float32).reshape(-1)
