"""Arrays as rclpy's PointCloud2."""

from collections.abc import Mapping

from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

from ..cloud_fields import packed_cloud
from ..scan import Array


def to_cloud(header: Header, fields: Mapping[str, Array], height: int = 1) -> PointCloud2:
    values = packed_cloud(fields, height, PointField)
    data = values.pop("data")
    cloud = PointCloud2(header=header, **values)
    cloud.data = data  # The constructor would copy it.
    return cloud
