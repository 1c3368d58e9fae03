import pytest
import rclpy
from sensor_msgs.msg import LaserScan, PointCloud2

from ocl3dss_ros.errors import driver_remedy
from ocl3dss_ros.ros.subscription import why_silent


def test_silence_is_explained(robot):
    other = rclpy.create_node("driver", namespace=robot.namespace, context=robot.node.context)
    other.create_publisher(PointCloud2, "lidar", 1)
    other.create_publisher(LaserScan, "flat", 1)

    def says(topic, words):
        return robot.wait(lambda: words in why_silent(robot.node, f"{robot.namespace}/{topic}"))

    says("absent", f"{robot.namespace}/lidar")
    says("flat", "carries sensor_msgs/msg/LaserScan, not PointCloud2")
    says("lidar", "though it has a publisher")
    other.destroy_node()


@pytest.mark.parametrize(
    ("kind", "remedy"),
    [
        ("livox_ros_driver2/msg/CustomMsg", "xfer_format to 0"),
        ("ouster_sensor_msgs/msg/PacketMsg", "through the driver"),
    ],
)
def test_a_drivers_own_type_is_named_with_its_remedy(kind, remedy):
    assert remedy in driver_remedy(kind)
