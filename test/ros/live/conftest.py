from importlib.util import find_spec

import pytest

collect_ignore_glob = [] if find_spec("rclpy") else ["test_*.py"]


@pytest.fixture
def robot(tmp_path):
    from tools.live_robot import Robot

    with Robot(tmp_path) as robot:
        yield robot
