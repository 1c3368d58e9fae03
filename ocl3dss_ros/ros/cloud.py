"""PointCloud2 to and from arrays."""

from array import array
from collections.abc import Mapping

import numpy as np
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

from ..cloud_fields import (
    DATATYPES,
    fields_of,
    labelled_fields,
    scan_fields,
    scan_of,
    segmented_fields,
    upright,
)
from ..scan import Array

__all__ = [
    "fields_of",
    "labelled_fields",
    "scan_fields",
    "scan_of",
    "segmented_fields",
    "to_cloud",
    "upright",
]

_NUMBERS = {kind: number for number, kind in DATATYPES.items()}


def to_cloud(header: Header, fields: Mapping[str, Array], height: int = 1) -> PointCloud2:
    """A field with several values a point has a row for each point."""
    layout = np.dtype([(name, v.dtype, v.shape[1:]) for name, v in fields.items()], align=True)
    count = len(next(iter(fields.values())))
    data = array("B", [0]) * (count * layout.itemsize)
    points = np.frombuffer(data, layout)
    for name, values in fields.items():
        points[name] = values
    cloud = PointCloud2(header=header, height=height, width=count // max(height, 1))
    cloud.fields = [
        PointField(
            name=name,
            offset=offset,
            datatype=_NUMBERS[kind.base],
            count=kind.itemsize // kind.base.itemsize,
        )
        for name, (kind, offset, *_) in (layout.fields or {}).items()
    ]
    cloud.point_step, cloud.row_step = layout.itemsize, layout.itemsize * cloud.width
    cloud.data = data
    return cloud
