"""The time from a live node's start to its first output, with and without compiled kernels."""

import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import psutil

from ocl3dss_ros import Scan
from ocl3dss_ros.io.pointcloud2 import scan_fields
from ocl3dss_ros.ros.messages import to_cloud
from tools.drives import frames
from tools.live_robot import FRAME, Robot, header_at

from .common.driving import RATE
from .common.node import new_robot, print_warnings

_STREET = {"start_from": "street", "free_classes": "road,sidewalk,terrain"}
NODES = {
    "default": {},
    "street, with free classes": _STREET,
    "the same, with fuse and objects": {**_STREET, "fuse": True, "objects": True},
}


def start(folder: Path) -> None:
    """Each node starts with an empty cache of kernels, and then again. Real scans come at 10 Hz."""
    scans = [frame.scan for frame in frames(folder / "drives", "00").values()]
    for name, settings in NODES.items():
        with TemporaryDirectory() as cache, patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
            for state in ("cold", "warm"):
                with new_robot() as robot:
                    print(f"{name}, {state}: {_time_start(robot, settings, scans)}", flush=True)
                    if "[WARN]" in robot.log:
                        print_warnings(robot)


def _time_start(robot: Robot, settings: dict, scans: list[Scan]) -> str:
    """The node's services answer once it has the kernels for clicks."""
    began = time.monotonic()

    def send_next() -> None:
        scan = scans[round((time.monotonic() - began) * RATE) % len(scans)]
        robot.points.publish(to_cloud(header_at(time.time_ns(), FRAME), scan_fields(scan)))

    def elapsed() -> str:
        return f"{time.monotonic() - began:.1f} s ({_cpu_seconds(robot):.1f} s of CPU)"

    robot.start(**settings)
    robot.wait(robot.points.get_subscription_count)
    robot.in_turn(robot.node.create_timer, 1 / RATE, send_next)
    robot.wait(lambda: robot.segmented)
    first = elapsed()
    robot.call("clicks")
    return f"first output after {first}, ready for clicks after {elapsed()}"


def _cpu_seconds(robot: Robot) -> float:
    """Of the command and all its children, also those that have ended."""
    command = psutil.Process(robot.process.pid)
    return sum(sum(each.cpu_times()[:4]) for each in (command, *command.children(recursive=True)))
