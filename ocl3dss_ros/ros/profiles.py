"""Chooses a Fast DDS profile. It needs no ROS, and other middlewares ignore it.

Each of ours turns type lookup off. Fast DDS 3 asks only once about a type that is new to it, and if
the answer is lost, the endpoints that waited for it never connect. ROS does not need the lookup.
"""

import os
from pathlib import Path

_VARIABLES = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")


def profile_environment(name: str = "fastdds_discovery.xml") -> dict[str, str]:
    """Empty if there is a profile already. It counts only before the first `rclpy.init`."""
    if any(variable in os.environ for variable in _VARIABLES):
        return {}
    # Fast DDS 3 renamed the variable, and warns about the old name.
    is_older = os.environ.get("ROS_DISTRO") in ("humble", "iron", "jazzy")
    return {_VARIABLES[is_older]: str(Path(__file__).with_name(name))}
