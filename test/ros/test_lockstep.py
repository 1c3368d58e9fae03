import time
from concurrent.futures import ThreadPoolExecutor
from threading import Thread
from uuid import uuid4

import pytest
import rclpy
from rclpy.executors import SingleThreadedExecutor

from ocl3dss_ros.ros import lockstep
from ocl3dss_ros.ros.launching import write_benchmark_parameters
from ocl3dss_ros.ros.lockstep import EVALUATOR, LEARNER, PLAYER, ROLES, Lockstep, PeerFailed
from ocl3dss_ros.ros.parameters import given_settings


@pytest.fixture
def start(monkeypatch):
    """Runs a node's work in a thread. Nodes are stuck after a tenth of `node_timeout`: 2 s."""
    monkeypatch.setattr(lockstep, "_STALL_TIMEOUTS", 0.1)
    context, namespace = rclpy.Context(), f"/test_{uuid4().hex}"
    rclpy.init(context=context)
    executor, threads = SingleThreadedExecutor(context=context), ThreadPoolExecutor(3)
    spinner = Thread(target=executor.spin)
    spinner.start()

    def run(role, work, parameters):
        node = rclpy.create_node(
            role,
            context=context,
            namespace=namespace,
            cli_args=["--ros-args", "--params-file", str(parameters)] if parameters else [],
            automatically_declare_parameters_from_overrides=True,
        )
        steps = Lockstep(node, role, "points")
        executor.add_node(node)
        with steps:
            steps.agree(given_settings(node))
            work(steps)

    yield lambda role, work, parameters=None: threads.submit(run, role, work, parameters)
    executor.shutdown()
    spinner.join()
    threads.shutdown()  # With the executor gone, a node that still waits hears only silence.
    context.shutdown()


def finish(steps):
    steps.report(done=0)
    steps.wait_for_others(0)


def test_a_message_that_never_comes_ends_every_node(start):
    works = {PLAYER: finish, LEARNER: lambda steps: steps.opening(), EVALUATOR: finish}
    for node in [start(role, work) for role, work in works.items()]:
        with pytest.raises(PeerFailed, match=r"waited for 2 s: a topic .* is not connected"):
            node.result(60)


def test_launched_nodes_name_the_one_that_never_joins(start, tmp_path):
    write_benchmark_parameters(tmp_path / "parameters.yaml", {"node_timeout": 30})
    for node in [start(role, finish, tmp_path / "parameters.yaml") for role in (PLAYER, LEARNER)]:
        with pytest.raises(PeerFailed, match="evaluator_node did not join in 3 s"):
            node.result(60)


def test_a_node_that_ends_after_long_work_is_not_taken_for_a_stall(start):
    def save_slowly(steps):
        time.sleep(4)
        steps.report(done=0)

    def score(steps):
        steps.wait(lambda: "ended" in steps.status_of(LEARNER))
        time.sleep(0.2)
        steps.report(done=0)

    works = {PLAYER: finish, LEARNER: save_slowly, EVALUATOR: score}
    nodes = [start(role, work) for role, work in works.items()]
    assert [node.exception(60) for node in nodes] == [None] * 3


def test_nodes_wait_for_one_that_is_started_by_hand_late_and_works_slowly(start):
    def slowly(steps):
        time.sleep(4)
        finish(steps)

    nodes = [start(role, finish) for role in ROLES[:2]]
    time.sleep(4)
    nodes.append(start(ROLES[2], slowly))
    assert [node.exception(60) for node in nodes] == [None] * 3
