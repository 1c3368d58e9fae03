"""Starts RViz once the cloud's frame is known: without TF, it draws only in that frame.

The launch file runs it in the system's Python, which lacks our dependencies.
"""

import os
import shutil
import sys
from pathlib import Path

from ...errors import InputError
from ..profiles import node_environment


def rviz_command() -> list[str]:
    """The command that opens RViz with the live view."""
    if not (program := shutil.which("rviz2")):
        raise InputError("rviz: rviz2 is not installed: install it from your ROS 2 distribution")
    # In a checkout, or under the prefix that the package is installed in.
    places = ("config", "share/ocl3dss_ros/config")
    views = (up / place / "live.rviz" for up in Path(__file__).parents for place in places)
    if not (view := next((view for view in views if view.is_file()), None)):
        raise InputError("rviz: config/live.rviz is missing: install the package again")
    return [program, "-d", str(view)]


def main() -> int:
    """Wait for the first legend, and then become RViz."""
    import rclpy
    from rclpy.qos import DurabilityPolicy, QoSProfile
    from visualization_msgs.msg import MarkerArray

    command = rviz_command()
    frames = [""]
    os.environ.update(node_environment())
    rclpy.init()
    node = rclpy.create_node("rviz_starter")
    node.create_subscription(
        MarkerArray,
        "legend",
        lambda legend: frames.append(legend.markers[0].header.frame_id),
        QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL),
    )
    node.get_logger().info("RViz starts with the first cloud")
    try:
        while rclpy.ok() and not frames[-1]:
            rclpy.spin_once(node)
    except (KeyboardInterrupt, rclpy.executors.ExternalShutdownException):
        return 0
    node.destroy_node()
    rclpy.try_shutdown()
    if frames[-1]:
        os.execv(command[0], [*command, "-f", frames[-1], *sys.argv[1:]])
    return 0


if __name__ == "__main__":
    sys.exit(main())
