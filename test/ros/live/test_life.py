"""A node's start and end."""

import os
import re
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import rclpy
import yaml
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import String
from std_srvs.srv import Trigger
from teaching_scene import BOX, GROUND, POST, SCAN, TRUTH

from ocl3dss_ros import OTHER, InputError, Learner, Pipeline, Scan
from ocl3dss_ros.io.pointcloud2 import fields_of
from ocl3dss_ros.ros.live import remote
from ocl3dss_ros.ros.lockstep import KEPT
from ocl3dss_ros.ros.messages import LATCHED, Legend, to_cloud
from ocl3dss_ros.settings import live_settings
from tools.live_robot import FRAME

SMALL = {"features": 256, "threads": 1}
ROOT = Path(__file__).parents[3]


def optical(xyz):
    """As a camera gives them, with y down."""
    return np.asarray(xyz, np.float32)[..., [0, 2, 1]] * np.float32([1, -1, 1])


def test_a_restart_keeps_every_click_and_a_full_disk_loses_none(robot):
    scan = Scan(optical(SCAN.xyz), SCAN.intensity)
    parameters = robot.folder / "parameters.yaml"
    parameters.write_text("/**: {ros__parameters: {up: -y, topic: lidar}}")
    arguments = ("--params-file", str(parameters), "-r", "lidar:=points")
    robot.start(*arguments, save_period=1000, **SMALL)
    robot.connect()
    robot.segment(scan)
    robot.teach({"ground": [optical(GROUND)], "box": [optical(BOX)]})
    before = robot.segment(scan)
    assert robot.stop() == 0
    (path,) = (robot.folder / "ocl3dss").glob("*.safetensors")
    assert str(path) in robot.log
    np.testing.assert_array_equal(
        Pipeline(Learner.load(path)).process(scan).labels, before["label"]
    )

    robot.start(*arguments, save_period=0.1)
    robot.connect()
    assert robot.segment(scan).tobytes() == before.tobytes()

    # A limit on a file's size fails a write as a full disk does.
    saved, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.prlimit(robot.node_pid, resource.RLIMIT_FSIZE, (len(saved), limits[1]))
    robot.teach({"post": [optical(POST)]})
    robot.wait(lambda: robot.facts["level"] == "2")
    assert f"cannot write {path}" in robot.facts["message"]
    assert 2 in robot.segment(scan)["label"]
    assert path.read_bytes() == saved
    resource.prlimit(robot.node_pid, resource.RLIMIT_FSIZE, limits)
    assert "taught post (click 3), but it is not saved" in robot.log
    robot.wait(lambda: Learner.load(path).learned == (0, 1, 2))


def test_a_frozen_node_comes_back_as_the_operator_left_it(robot):
    robot.start(free_classes="ground,box", teach_class="ground", **SMALL)
    robot.connect()
    robot.segment(SCAN)
    robot.teach({"ground": [GROUND], "box": [BOX]})
    robot.set("free_classes", "ground")
    before = robot.segment(SCAN)
    robot.wait(lambda: robot.count("clouds"))
    frozen = robot.node_pid
    opened = (each.path for each in psutil.Process(frozen).open_files())
    segments = [Path(file[:-3]) for file in opened if re.search(r"shm/fast\w+_[0-9a-f]+_el$", file)]
    assert segments and all(map(Path.exists, segments))
    robot.call("pause")
    os.kill(frozen, signal.SIGSTOP)
    robot.wait(lambda: robot.log.count("listening on") == 2 and robot.count("clouds") == 0)
    assert "was stuck or died" in robot.log and robot.node_pid != frozen
    assert not any(map(Path.exists, segments))
    robot.segmented.clear()
    robot.wait(
        lambda: robot.points.publish(robot.cloud(SCAN)) or time.sleep(0.2) or robot.segmented
    )
    assert fields_of(robot.segmented[-1]).tobytes() == before.tobytes()
    assert robot.facts["paused"] == "true"
    assert Learner.load(robot.facts["checkpoint"]).settings.free_classes == "ground"
    robot.call("resume")
    robot.click(POST)
    robot.wait(lambda: "taught box (click 3)" in robot.log)
    robot.process.terminate()
    assert robot.process.wait(60) == 0


WATCHED = """
import sys, threading, time
from ocl3dss_ros.ros.live import restart
restart._MAX_STUCK_TIME, restart._MAX_PUBLISHING_TIME = 6, 0.1
watchdog = restart.Watchdog()
publish = watchdog.guarded(time.sleep)
threading.Thread(target=publish, args=[float(sys.argv[1])], daemon=True).start()
for _ in range(80):
    watchdog.feed()
    time.sleep(0.1)
"""


def test_a_publisher_that_never_returns_ends_the_node_though_its_executor_runs():
    nodes = [
        subprocess.Popen([sys.executable, "-c", WATCHED, seconds]) for seconds in ("0.3", "99")
    ]
    assert [node.wait(120) for node in nodes] == [0, -signal.SIGKILL]


def test_a_damaged_checkpoint_is_refused_and_left_alone(robot):
    path = robot.folder / "model.safetensors"
    Learner(live_settings(SMALL)).save(path)
    damaged = path.read_bytes()[:-9]
    path.write_bytes(damaged)
    robot.start(checkpoint=path)
    assert robot.process.wait(120) == 2
    assert str(path) in robot.log.splitlines()[-1]
    assert path.read_bytes() == damaged


def test_a_bag_that_cannot_be_played_ends_the_command(robot):
    robot.start(data=robot.folder / "absent.bag", **SMALL)
    assert robot.process.wait(120) == 2
    assert "absent.bag does not exist" in robot.log


def test_a_benchmark_takes_a_live_node_over_only_if_it_knows_nothing(robot):
    foreign = robot.node.create_publisher(String, "status", LATCHED)
    robot.start(save_period=1000, **SMALL)
    robot.connect()
    for text in ('{"plan": "dock"}', "[1]", "ready"):
        foreign.publish(String(data=text))
    robot.segment(SCAN)
    robot.teach({"box": [BOX]})
    given = ["tasks:=1", "scenes_per_task:=1", "val_scenes:=1", f"output:={robot.folder}/run"]
    options = ["-r", f"__ns:={robot.namespace}", *(word for g in given for word in ("-p", g))]
    nodes = [
        subprocess.Popen([sys.executable, "-m", f"ocl3dss_ros.ros.{name}", "--ros-args", *options])
        for name in ("bag_player_node", "evaluator_node")
    ]
    try:
        robot.wait(lambda: "has been taught and stays live" in robot.log)
        assert 0 in robot.segment(SCAN)["label"]
        robot.call("reset")
        assert [node.wait(120) for node in (robot.process, *nodes)] == [0, 0, 0], robot.log
    finally:
        for node in nodes:
            node.kill()
    assert (robot.folder / "run" / "results.json").is_file()
    # Only the taught model that reset set aside: the benchmark's is no live checkpoint.
    models = [Learner.load(path).learned for path in robot.folder.glob("ocl3dss/**/*.safetensors")]
    assert [learned for learned in models if learned] == [(0,)]
    assert "Traceback" not in robot.log


def test_flags_reach_a_renamed_node_and_win_over_a_parameter_file(robot):
    parameters = robot.folder / "parameters.yaml"
    parameters.write_text("/**: {ros__parameters: {topic: of_the_file}}")
    remaps = ("-r", "__node:=front", "-r", "~/clicked_point:=clicked_point")
    robot.start(*remaps, "--params-file", str(parameters), topic="flag", **SMALL)
    robot.wait(lambda: "nothing publishes" in robot.log)
    assert f"listening on {robot.namespace}/flag" in robot.log
    # Both topics for clicks now have this name.
    assert robot.wait(lambda: robot.node.count_subscribers(f"{robot.namespace}/clicked_point")) == 1


@pytest.mark.parametrize("arguments", [["--params-file", "absent.yaml"], ["--wrong"]])
def test_bad_ros_arguments_are_named(robot, arguments):
    robot.start(*arguments)
    assert robot.process.wait(120) == 2
    assert arguments[-1] in robot.log.splitlines()[-1] and "Traceback" not in robot.log


def test_rviz_is_started_in_the_fixed_frame_with_the_robots_own_tf(robot, tf2, monkeypatch):
    program = robot.folder / "rviz2"
    program.write_text('#!/bin/sh\necho "$@"\ncat "$2"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{robot.folder}{os.pathsep}{os.environ['PATH']}")
    robot.use_tf()
    Legend(robot.node).publish([], FRAME, "odom")
    remap = ["--ros-args", "-r", f"__ns:={robot.namespace}"]
    command = [sys.executable, "-m", "ocl3dss_ros.ros.live.viewer", *remap]
    arguments, view = subprocess.check_output(command, text=True, timeout=120).split("\n", 1)
    assert " ".join(remap) in arguments and f"-r /tf:={robot.namespace}/tf -r" in arguments
    manager = yaml.safe_load(view)["Visualization Manager"]
    assert manager["Global Options"]["Fixed Frame"] == "odom"
    assert manager["Views"]["Current"]["Target Frame"] == FRAME


def test_the_view_shows_what_the_node_publishes():
    view = yaml.safe_load((ROOT / "config" / "live.rviz").read_text())["Visualization Manager"]
    latched = {
        d["Topic"]["Value"]: "Local" in d["Topic"]["Durability Policy"] for d in view["Displays"]
    }
    assert latched == {
        **dict.fromkeys(("segmented", "obstacles", "semantic_map", "object_markers"), False),
        **dict.fromkeys(("teaching", "legend", "semantic_grid"), True),
    }
    assert view["Tools"][-1]["Topic"] == "clicked_point"


def test_a_latched_map_is_heard_once_kept_up_to_date_and_saved_on_a_hangup(robot):
    robot.restart_driver(LATCHED)
    robot.points.publish(cloud := robot.cloud(SCAN))
    labels = robot.node.create_publisher(PointCloud2, "labels", KEPT)
    for number in range(3):
        one = np.where(number == TRUTH, number, OTHER).astype("u4")
        labels.publish(to_cloud(cloud.header, {"label": one}))
    robot.start(checkpoint=robot.folder / "model", save_period=1000, **SMALL)
    robot.wait(lambda: robot.segmented and 2 in fields_of(robot.segmented[-1])["label"])
    late = robot.listen("obstacles")
    robot.wait(lambda: late and robot.facts and robot.count("updates") >= 3)
    assert (robot.count("clouds"), robot.count("updates")) == (1, 3)
    robot.process.send_signal(signal.SIGHUP)
    assert robot.process.wait(60) == 0 and "no cloud on" not in robot.log
    assert Learner.load(robot.folder / "model").learned == (0, 1, 2)


def test_a_command_refuses_a_name_that_two_nodes_have(robot, monkeypatch):
    monkeypatch.setattr(remote, "_LEASE_TIME", 0)
    monkeypatch.setattr(rclpy, "spin_once", lambda *_, **__: None)  # The robot spins by itself.
    where = {"namespace": robot.namespace, "context": robot.node.context}
    twins = [rclpy.create_node("twin", **where) for _ in range(2)]
    twins[0].create_service(Trigger, "~/reset", lambda _, response: response)
    with pytest.raises(InputError, match="2 nodes are named"):
        remote.Remote(robot.node, f"{robot.namespace}/twin").call("reset")
    for twin in twins:
        twin.destroy_node()
