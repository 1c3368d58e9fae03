"""Starts the benchmark's three nodes where `ros2 launch` is not installed."""

import ctypes
import math
import os
import platform
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from ..errors import InputError
from ..interrupts import Interrupter, on_ending_signals
from ..settings import Settings
from .launching import (
    BENCHMARK_NODES,
    LOOPBACK,
    own_namespace,
    time_to_follow,
    write_benchmark_parameters,
)

_GRACE = 5.0


def require_ros() -> None:
    if find_spec("rclpy") is not None:
        return
    if platform.machine() != "x86_64":
        raise InputError(
            f"rclpy is not installed, and has no wheels for {platform.machine()}: install a ROS 2 "
            "distribution, source it, and install this package again"
        )
    raise InputError(
        "rclpy is not installed: source a ROS 2 distribution, or install the extra, "
        "with pip install '.[ros]' in the checkout"
    )


def run_nodes(settings: Settings) -> int:
    """Returns 0, or the status of the first node that failed."""
    require_ros()
    on_ending_signals(Interrupter())
    nodes: dict[str, subprocess.Popen[bytes]] = {}
    with tempfile.TemporaryDirectory() as folder:
        parameters = Path(folder) / "parameters.yaml"
        write_benchmark_parameters(parameters, settings.resolved())
        options = ["--params-file", str(parameters), "-r", f"__ns:={own_namespace()}"]
        try:
            for name in BENCHMARK_NODES:
                command = [sys.executable, "-m", f"{__package__}.{name}", "--ros-args", *options]
                nodes[name] = subprocess.Popen(
                    command, env={**os.environ, **LOOPBACK}, preexec_fn=_end_with_parent
                )
            return _first_failure(nodes, settings)
        finally:
            _stop(list(nodes.values()))


def _end_with_parent() -> None:
    """Also when the parent is killed, and so cannot stop its nodes."""
    set_death_signal = 1
    ctypes.CDLL(None).prctl(set_death_signal, signal.SIGTERM)


def _first_failure(nodes: dict[str, subprocess.Popen[bytes]], settings: Settings) -> int:
    deadline = math.inf
    while True:
        statuses = {name: node.poll() for name, node in nodes.items()}
        for name, status in statuses.items():
            if status and status < 0:
                print(f"ocl3dss: {name} died: {signal.strsignal(-status)}", file=sys.stderr)
                return 1
            if status is None and time.monotonic() > deadline:
                print(f"ocl3dss: {name} died: it did not end with the others", file=sys.stderr)
                return 1
            if status == 0 and (seconds := time_to_follow(name, settings.node_timeout)):
                deadline = min(deadline, time.monotonic() + seconds)
        if failed := [status for status in statuses.values() if status]:
            return failed[0]
        if None not in statuses.values():
            return 0
        time.sleep(0.1)


def _stop(nodes: list[subprocess.Popen[bytes]]) -> None:
    for node in nodes:
        node.terminate()
    deadline = time.monotonic() + _GRACE
    for node in nodes:
        with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
            node.wait(deadline - time.monotonic())
        node.kill()
        node.wait()
