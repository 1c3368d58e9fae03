import json
import os
import shutil
import signal
import time
from pathlib import Path
from uuid import uuid4

import numpy as np
import pytest
import rclpy
from nodes import ending, freezing_at_exit, node_pid, start, start_benchmark, wait_until
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import String
from toys import SHORT

from ocl3dss_ros import Learner, Settings
from ocl3dss_ros.benchmark.run import run
from ocl3dss_ros.io.pointcloud2 import fields_of
from ocl3dss_ros.io.results import read_results
from ocl3dss_ros.ros.launching import BENCHMARK_NODES
from ocl3dss_ros.ros.lockstep import KEPT
from ocl3dss_ros.ros.messages import LATCHED

EXAMPLE = Path(__file__).parents[2] / "examples" / "der.py"
GATED = """
import pathlib, time
from ocl3dss_ros.datasets.semantickitti import SemanticKitti

class Gated(SemanticKitti):
    def read(self, scene):
        while not pathlib.Path(__file__).with_name("open").exists():
            time.sleep(0.05)
        return super().read(scene)
"""
SLOWED = """
import os, pathlib, time
from ocl3dss_ros.datasets.semantickitti import SemanticKitti

class Slowed(SemanticKitti):
    def read(self, scene):
        resume = pathlib.Path(__file__).with_name("run") / "resume"
        if any(resume.glob(f"*-{os.environ.get('SLOW_AFTER_TASK')}.*")):
            time.sleep(1)
        return super().read(scene)
"""


def assert_as_in_one_process(values, output):
    direct = run(Settings(**{**values, "output": output.with_name(f"{output.name} direct")}))
    through_ros = read_results(output)
    for key in ("confusion", "iou", "metrics", "counts", "memory_bytes", "confusion_open"):
        assert through_ros[key] == direct[key]
    assert through_ros.get("anytime") == direct.get("anytime")
    assert through_ros["counts"]["sent"] == through_ros["counts"]["trained"] > 0


def start_node(name, namespace, values):
    parameters = [word for key, value in values.items() for word in ("-p", f"{key}:={value}")]
    return start(
        "-m", f"ocl3dss_ros.ros.{name}", "--ros-args", "-r", f"__ns:={namespace}", *parameters
    )


def test_two_benchmarks_at_once_each_give_the_figures_of_one_process(tmp_path):
    runs = {
        tmp_path / "é 010": {**SHORT, "scenario": "domain", "blur": 0.5, "features": 64},
        tmp_path / "rooms": {
            **SHORT,
            "dataset": "rooms",
            "scenario": "task",
            "classes_per_task": 2,
            "score_every": 1,
            "features": 64,
        },
    }
    started = [start_benchmark({**values, "output": output}) for output, values in runs.items()]
    for process, (output, values) in zip(started, runs.items(), strict=True):
        status, printed = ending(process)
        assert status == 0 and "forgetting" in printed, printed
        assert_as_in_one_process(values, output)


@pytest.mark.parametrize(
    "values",
    [
        {"strategy": "er_lg_clip", "decoder": "transformer", "scenario": "disjoint"},
        {"strategy": "method.py:DarkReplay", "options": "alpha=1", "first_task_classes": 2},
    ],
    ids=["language", "plug-in"],
)
def test_a_network_learns_through_the_nodes(toy_kitti, tiny_clip, tmp_path, monkeypatch, values):
    monkeypatch.chdir(tmp_path)
    shutil.copy(EXAMPLE, "method.py")
    values = {**toy_kitti, **values, "scenes_per_task": 2, "text_encoder": tiny_clip}
    status, printed = ending(start_benchmark({**values, "output": "run", "checkpoint": "saved"}))
    assert status == 0, printed
    assert_as_in_one_process(values, tmp_path / "run")
    assert Learner.load("saved", allow_plugins=True).settings.strategy == values["strategy"]


@pytest.mark.parametrize("first", range(3))
def test_nodes_started_by_hand_in_any_order_with_their_own_settings(toy_kitti, tmp_path, first):
    # The run can be over before DDS has shown the watcher its last node, so the scans wait.
    (tmp_path / "gated.py").write_text(GATED)
    values = {**toy_kitti, "dataset": f"{tmp_path}/gated.py:Gated"}
    namespace = f"/test_{uuid4().hex}"
    own = {
        "bag_player_node": {**values, "val_split": "08"},
        "learner_node": {"features": 32},
        "evaluator_node": {"output": tmp_path / "run"},
    }
    context = rclpy.Context()
    rclpy.init(context=context)
    watcher, heard = rclpy.create_node("watcher", namespace=namespace, context=context), {}
    executor = SingleThreadedExecutor(context=context)
    executor.add_node(watcher)
    for topic in ("metrics", "classes"):
        watcher.create_subscription(
            String, topic, lambda text, t=topic: heard.update({t: json.loads(text.data)}), LATCHED
        )
    clouds = []
    if first == 0:  # A viewer makes the learner segment the training clouds too.
        watcher.create_subscription(PointCloud2, "segmented", clouds.append, KEPT)
    nodes, learners_topics = [], set()
    try:
        for name in BENCHMARK_NODES[first:] + BENCHMARK_NODES[:first]:
            nodes.append(start_node(name, namespace, own[name]))
            wait_until(
                lambda name=name: (name, namespace) in watcher.get_node_names_and_namespaces()
            )

        def finished():
            executor.spin_once(0)
            for topic in ("points", "ground_truth"):
                readers = watcher.get_subscriptions_info_by_topic(f"{namespace}/{topic}")
                learners_topics.update(
                    topic for info in readers if info.node_name == "learner_node"
                )
            if learners_topics and heard.get("classes"):
                (tmp_path / "open").touch()
            return all(node.poll() is not None for node in nodes)

        wait_until(finished)
    finally:
        endings = [ending(node, 5) for node in nodes]
        context.shutdown()
    assert [status for status, _ in endings] == [0, 0, 0], endings
    assert_as_in_one_process({**values, "features": 32}, tmp_path / "run")
    assert learners_topics == {"points"}
    assert heard["metrics"]["classes"] == ["car", "road", "building"]
    assert heard["classes"][0] == {"id": 0, "name": "car", "color": [100, 150, 245]}
    if first == 0:
        points = np.concatenate([fields_of(cloud) for cloud in clouds])
        is_grey = points["rgb"].view(np.uint32) & 0xFFFFFF == 0x808080
        assert is_grey.any() and np.array_equal(is_grey, points["unknown"] == 1)


def test_one_nodes_error_stops_the_others_with_its_message(tmp_path):
    namespace = f"/test_{uuid4().hex}"
    values = {"dataset": "semantickitti", "data": tmp_path / "missing"}
    for node in [start_node(name, namespace, values) for name in BENCHMARK_NODES]:
        status, printed = ending(node)
        assert status == 2 and "missing does not exist" in printed and "Traceback" not in printed


def test_a_node_that_freezes_as_the_run_ends_is_named(toy_kitti, tmp_path):
    values = {**toy_kitti, "dataset": freezing_at_exit(tmp_path), "node_timeout": 8}
    status, printed = ending(start_benchmark({**values, "output": tmp_path / "run"}))
    assert status == 1 and "bag_player_node died: it did not end" in printed, printed
    assert len(read_results(tmp_path / "run")["miou"]) == 3


def test_killed_frozen_and_interrupted_runs_end_cleanly_and_go_on(toy_kitti, tmp_path):
    # The task in which a fault is due reads slowly, so that it is not over before then.
    (tmp_path / "slowed.py").write_text(SLOWED)
    values = {**toy_kitti, "dataset": f"{tmp_path}/slowed.py:Slowed"}
    values |= {"features": 32, "scenes_per_task": 12, "node_timeout": 8}
    output = tmp_path / "run"
    faults = [
        (1, "learner_node", signal.SIGKILL, 1, "learner_node died"),
        (2, "bag_player_node", signal.SIGSTOP, 1, "bag_player_node died"),
        (2, None, signal.SIGINT, 130, ""),
    ]
    for tasks, victim, sign, expected, message in faults:
        environment = {**os.environ, "SLOW_AFTER_TASK": str(tasks)}
        process = start_benchmark({**values, "output": output}, env=environment)
        if victim:
            wait_until(lambda t=tasks: len([*output.glob(f"resume/[a-z]*-{t}.*")]) == 3)
            time.sleep(0.1)
            os.kill(node_pid(process, victim), sign)
        else:
            assert any(
                "Going on after task 2" in line for line in iter(process.stdout.readline, "")
            )
            os.killpg(process.pid, sign)
        status, printed = ending(process)
        assert status == expected and message in printed and "Traceback" not in printed, printed
    status, printed = ending(start_benchmark({**values, "output": output}))
    assert status == 0 and "Going on after task 2" in printed, printed
    assert_as_in_one_process(values, output)
