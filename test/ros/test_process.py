import pytest
from nodes import ending, start

# PyDLL keeps the interpreter's lock during a call, as rclpy does while it destroys a node.
STUCK = """
import ctypes, sys
from ocl3dss_ros.errors import InputError
from ocl3dss_ros.ros.process import run_node

def stick():
    ctypes.PyDLL(None).sleep(600)

def work(node):
    node.context.on_shutdown(stick)
    print("the work is done")
    if sys.argv[1] != "0":
        raise InputError("bad input")

sys.exit(run_node("stuck", work))
"""
# The second task is in flight while the executor destroys its guard condition.
CALLBACKS = """
import sys, threading, time
from ocl3dss_ros.ros.process import run_node

def work(node):
    executor, in_flight = node.executor, threading.Event()

    def early():
        executor.create_task(late)
        raise ValueError("an early fault")

    def late():
        guard = executor._guard
        in_flight.set()
        while executor._guard:
            time.sleep(0.01)
        guard.trigger()

    executor.create_task(early)
    in_flight.wait()

sys.exit(run_node("busy", work))
"""


@pytest.mark.parametrize("expected", [0, 2])
def test_a_node_that_sticks_in_shutdown_ends_with_its_status_and_output(expected, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    status, printed = ending(start("-c", STUCK, expected), seconds=60)
    assert status == expected and "the work is done" in printed, printed


def test_a_callbacks_error_is_logged_unless_the_shutdown_caused_it():
    status, printed = ending(start("-c", CALLBACKS), seconds=60)
    assert status == 0 and "an early fault" in printed and "InvalidHandle" not in printed, printed
