"""What the launch files and `ocl3dss benchmark --ros` share. It needs no ROS."""

import json
from pathlib import Path
from uuid import uuid4

from ..settings import Settings

BENCHMARK_NODES = ("learner_node", "evaluator_node", "bag_player_node")
# Humble reads the second, and later distributions the first.
LOOPBACK = {
    "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
    "ROS_LOCALHOST_ONLY": "1",
    "ROS_STATIC_PEERS": "",
    "ROS_DISCOVERY_SERVER": "",
}
STARTED_TOGETHER = "_started_together"
"""An internal ROS parameter: no node is yet to start by hand, so a missing one is a fault."""


def time_to_follow(ended: str, settings: Settings) -> float | None:
    """The seconds that the others have to end, once this node has ended well.

    No node watches another any more. But the evaluator may work on long after the learner's end.
    """
    return None if ended == "learner_node" else settings.node_timeout + 15


def own_namespace() -> str:
    """So that two benchmarks on one machine never hear each other."""
    return f"/benchmark_{uuid4().hex[:8]}"


def write_parameters(path: Path, settings: Settings) -> None:
    """As quoted text, which ROS leaves alone: it would read a folder named 010 as 8."""
    resolved = settings.resolved()
    values = {name: str(value) for name, value in resolved.items() if value not in (None, "")}
    content = {
        "/**": {"ros__parameters": {**values, STARTED_TOGETHER: True}},
        "/**/learner_node": {"ros__parameters": {"wait_for_player": True}},
    }
    path.write_text(json.dumps(content, ensure_ascii=False), "utf-8")
