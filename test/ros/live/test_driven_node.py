"""A live node that learns from its robot's odometry."""

import numpy as np
from lidar import LAWN, ROAD, at, cast
from toy_drive import Recorder

from ocl3dss_ros import Learner


def test_a_played_drive_teaches_the_checkpoint_and_a_service_takes_it_back(robot, tmp_path):
    with Recorder(tmp_path / "bag") as bag:
        for step in range(20):
            scan = cast(step / 2)[0]
            bag.odometry(step, at(step / 2))
            bag.cloud(step, np.column_stack([scan.xyz, scan.intensity]))
    model = tmp_path / "model"
    robot.start(features=256, threads=1, checkpoint=model, data=bag.path, driven_class="road")
    robot.wait(lambda: robot.facts and robot.count("updates") >= 2)
    assert robot.call("pause").success and robot.call("save").success
    scan, truth, _ = cast(3.2)
    is_road = Learner.load(model).predict(scan).labels == 0
    assert is_road[(truth == ROAD) & (np.abs(scan.xyz[:, 1]) < 0.3)].mean() > 0.8
    assert is_road[truth == LAWN].mean() < 0.05
    assert robot.call("forget_drive").success
    assert not Learner.load(model).learned
    assert "following the drive in odom" in robot.log and "Traceback" not in robot.log
