"""A real node keeps what it has confirmed, and takes another model while clouds come."""

import json
import subprocess
import sys

import numpy as np
from model_files import saved, small
from nav_msgs.msg import OccupancyGrid
from teaching_scene import BOX, GROUND, POST, SCAN

from ocl3dss_ros import Learner
from ocl3dss_ros.ros.messages import LATCHED
from tools.live_robot import FRAME

STILL = 0, 0, 0, 0, 0, 0, 1


def test_all_that_was_confirmed_outlasts_a_kill_and_a_load_can_be_rolled_back(robot):
    path = robot.folder / "model.safetensors"
    robot.use_tf()
    robot.mount({("odom", "base_link"): STILL, ("base_link", FRAME): STILL})
    obstacles = robot.listen("obstacles")
    grids = robot.listen("semantic_grid", LATCHED, OccupancyGrid)

    def start(**settings):
        robot.start(checkpoint=path, fuse=True, save_period=1000, threads=1, **settings)
        robot.connect()
        robot.wait(lambda: robot.node.count_publishers(f"{robot.namespace}/obstacles"))
        robot.wait(lambda: robot.segment(SCAN) is not None and obstacles and grids)

    def outputs():
        assert robot.call("clear_map").success
        cloud = robot.cloud(SCAN)
        labels = robot.segment(cloud).tobytes()
        robot.wait(lambda: grids[-1].header.stamp == cloud.header.stamp)
        return labels, bytes(robot.answer_to(cloud, obstacles).data), bytes(grids[-1].data)

    def kill():
        robot.process.kill()
        robot.process.wait()

    start(features=256, min_range=2)
    robot.teach({"ground": [GROUND], "box": [BOX]})
    for name, value in {"free_classes": "ground", "class_costs": "ground=7"}.items():
        robot.set(name, value)
    robot.set("free_confidence", 0.6)
    robot.teach({"box": [POST]})
    before = outputs()
    assert 7 in np.frombuffer(before[2], np.int8)
    kill()
    obstacles.clear()
    grids.clear()
    start()
    assert outputs() == before
    first_id = Learner.load(path).content_id
    assert robot.facts["content_id"] == first_id

    other = small(unknown=True)
    other.teach(SCAN, POST, "post")
    (robot.folder / "bad").write_text(json.dumps({"no": "model"}))
    robot.set("load_path", str(robot.folder / "bad"))
    assert not robot.call("load").success
    assert outputs() == before
    command = [sys.executable, "-m", "ocl3dss_ros", "call", "load", "other"]
    command += ["--node", f"{robot.namespace}/learner_node"]
    saved(other, robot.folder / "other")
    answer = subprocess.check_output(command, cwd=robot.folder, text=True, timeout=120)
    robot.wait(lambda: robot.facts["content_id"] == other.content_id)
    robot.wait(lambda: robot.classes[0]["name"] == "post")
    robot.set("load_path", answer.split()[-1])
    assert robot.call("load").success
    robot.wait(lambda: robot.facts["content_id"] == first_id)
    assert outputs() == before
    kill()  # A clean stop would wait until the first node has gone out of sight.
