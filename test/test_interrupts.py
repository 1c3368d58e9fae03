"""Ctrl-C at the moments when Python or Numba would lose it, or crash on it."""

from importlib.util import find_spec

import pytest
from nodes import ending, start

# Runs a command, with a SIGINT as the function `inner` first starts within `outer`.
AIMED = """
import importlib, signal, sys, traceback

inner, outer, module = (sys.argv.pop(1) for _ in range(3))
main = importlib.import_module(f"ocl3dss_ros.{module}").main

def aim(frame, event, _):
    if frame.f_code.co_name == inner:
        if any(caller.f_code.co_name == outer for caller, _ in traceback.walk_stack(frame)):
            sys.settrace(None)
            signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.settrace(aim)
sys.exit(main())
"""
STUCK_IMPORT = """
import signal, time

signal.raise_signal(signal.SIGINT)
signal.raise_signal(signal.SIGINT)
time.sleep(600)
"""
SMALL = ["--strategy=analytic", "--features=256", "--threads=1"]
BENCHMARK = ["cli", "benchmark", "--tasks=1", "--scenes-per-task=1", "--val-scenes=1", *SMALL]
LIVE = ["cli", "live", *SMALL]


@pytest.mark.parametrize(
    ("command", "inner", "outer"),
    [
        (LIVE, "_raw_object_cache_getbuffer", "predict"),
        (LIVE, "__del__", "run_live"),
        (["ros.evaluator_node"], "add_node", "run_node"),
        (BENCHMARK, "_raw_object_cache_getbuffer", "predict"),
        (BENCHMARK, "cb", "main"),  # It frees a lock of an import, for a weak reference.
    ],
)
def test_a_command_ends_quietly_wherever_ctrl_c_lands(command, inner, outer, tmp_path, monkeypatch):
    if command is not BENCHMARK and not find_spec("rclpy"):
        pytest.skip("rclpy is not installed")
    monkeypatch.setenv("ROS_HOME", str(tmp_path))
    status, printed = ending(start("-c", AIMED, inner, outer, *command, cwd=tmp_path), 120)
    assert status == 130 and "Traceback" not in printed, printed


def test_a_second_ctrl_c_ends_an_import_that_hangs(tmp_path):
    (tmp_path / "stuck.py").write_text(STUCK_IMPORT)
    arguments = ["cli", "benchmark", "--strategy=stuck:Stuck"]
    status, printed = ending(start("-c", AIMED, "", "", *arguments, cwd=tmp_path), 60)
    assert status == 130 and "Traceback" not in printed, printed
