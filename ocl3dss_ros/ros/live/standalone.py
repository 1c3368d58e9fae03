"""Runs the live node in this process, with its player and viewer, without `ros2 launch`."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from threading import Thread
from typing import Any

from ...interrupts import ENDING_SIGNALS
from ..launching import write_live_parameters
from ..profiles import node_environment
from ..supervisor import _end_with_parent, _stop, require_ros
from .starting import live_settings
from .viewer import rviz_command


def run_standalone(given: Mapping[str, Any], rviz: bool, ros_arguments: Sequence[str]) -> int:
    live_settings(given)  # Bad ones are refused before any process starts.
    require_ros()
    if rviz:
        rviz_command()
    os.environ.update(node_environment(large_clouds=True))
    from .. import learner_node

    others: list[subprocess.Popen[bytes]] = []
    failures: list[int] = []

    def start(module: str, arguments: Sequence[str]) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-m", f"ocl3dss_ros.ros.{module}", "--ros-args", *arguments]
        others.append(subprocess.Popen(command, preexec_fn=_end_with_parent))
        return others[-1]

    def end_with(player: subprocess.Popen[bytes]) -> None:
        # An interrupt is no failure: it reaches the learner by itself.
        if (status := player.wait()) not in (0, 130, *(-number for number in ENDING_SIGNALS)):
            failures.append(max(status, 1))
            os.kill(os.getpid(), signal.SIGINT)

    with tempfile.TemporaryDirectory() as folder:
        # Ours come last, so that flags win over a parameter file.
        arguments = {
            node: [*ros_arguments, "--ros-args", "--params-file", file]
            for node, file in write_live_parameters(Path(folder), given).items()
        }
        try:
            if rviz:
                start("live.viewer", ros_arguments)
            if "bag_player_node" in arguments:
                player = start("bag_player_node", arguments["bag_player_node"])
                Thread(target=end_with, args=[player], daemon=True).start()
            sys.argv[1:] = ["--ros-args", *arguments["learner_node"]]
            status = learner_node.main()
        finally:
            _stop(others)
    return failures[0] if failures else status
