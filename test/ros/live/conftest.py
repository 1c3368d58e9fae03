import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[3] / "benchmarks"))  # For live_robot.
collect_ignore_glob = [] if find_spec("rclpy") else ["test_*.py"]


@pytest.fixture
def robot(tmp_path):
    from live_robot import Robot

    with Robot(tmp_path) as robot:
        yield robot
