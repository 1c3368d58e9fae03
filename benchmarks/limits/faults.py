"""What a benchmark does when its nodes fail, and a live node when its driver restarts."""

import signal
import subprocess
import time
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from ocl3dss_ros.io.results import read_results
from ocl3dss_ros.ros.launching import BENCHMARK_NODES

from ..common.measuring import OCL3DSS, as_flags
from ..common.node import new_robot
from ..common.sample import run_benchmark
from ..live import stream

SHORT_RUN = {"scenes_per_task": 8, "val_scenes": 1, "features": 64, "threads": 1}


def faults() -> None:
    """Freeze a node as it starts, then kill and freeze each at work, and resume the run."""
    with TemporaryDirectory() as folder:
        output = Path(folder, "broken")
        _break_node(output, 0, "learner_node", signal.SIGSTOP)
        at_work = product((signal.SIGKILL, signal.SIGSTOP), BENCHMARK_NODES)
        for task, (fault, name) in enumerate(at_work, 1):
            _break_node(output, task, name, fault)
        assert _start(output).wait() == 0
        assert read_results(output)["iou"] == run_benchmark(**SHORT_RUN)["iou"]
    print("After all seven, the run ended with the iou matrix of an unbroken one.")


def _start(output: Path) -> psutil.Popen:
    command = [*OCL3DSS, "benchmark", "--ros", *as_flags({**SHORT_RUN, "output": output})]
    return psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def _break_node(output: Path, task: int, name: str, fault: signal.Signals) -> None:
    """Signal a node after so many tasks. At 0, it has not joined the others yet."""

    def is_time() -> bool:
        ready = list(output.glob(f"resume/[a-z]*-{task}.*")) if task else process.children()
        return len(ready) == len(BENCHMARK_NODES)

    process = _start(output)
    while not is_time():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)
    nodes = process.children()
    next(node for node in nodes if f"ocl3dss_ros.ros.{name}" in node.cmdline()).send_signal(fault)
    since = time.monotonic()
    _, printed = process.communicate()
    left = sum(node.is_running() for node in nodes)
    print(f"{fault.name} {name}: status {process.returncode} in {time.monotonic() - since:.0f} s")
    cause = f"{name} died" if task else f"{name} did not join"
    assert process.returncode and cause in printed and not left, (printed, left)


def endurance(folder: Path, seconds: int = 300) -> None:
    """As `live speed`, with six restarts of the driver and its clock."""
    with new_robot() as robot:
        stream(robot, folder, seconds, restarts=True)
