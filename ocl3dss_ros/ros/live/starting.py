"""What the node, its launch file and `ocl3dss live` need before it starts. It needs no ROS."""

import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...settings import Settings, explicit_values
from ..profiles import profile_environment

_LEAST_SHARED_MEMORY = 512 << 20


def live_settings(given: Mapping[str, Any]) -> Settings:
    """With the defaults of a robot: no data set, and so most of the world is unknown."""
    values = {"dataset": "none", **explicit_values(given)}
    return Settings(**{"unknown": str(values["dataset"]).lower() == "none", **values})


def has_bag(settings: Settings) -> bool:
    """For the data set `folder`, `data` only names the classes."""
    return settings.data is not None and settings.dataset != "folder"


def write_live_parameters(folder: Path, given: Mapping[str, Any]) -> dict[str, str]:
    """A file for each node, with only what was given: the rest comes from the checkpoint."""
    settings = live_settings(given)
    player = {"dataset": "none", "data": settings.data, "topic": settings.topic}
    files = {}
    for node, values in {"learner_node": given, "bag_player_node": player}.items():
        # As text, because ROS misreads a value such as 08.
        texts = {name: str(value) for name, value in values.items() if value is not None}
        # The first key reaches a renamed node, and the second wins over a file that names it.
        content = {key: {"ros__parameters": texts} for key in ("/**", f"/**/{node}") if texts}
        files[node] = str(folder / f"{node}.yaml")
        Path(files[node]).write_text(json.dumps(content, ensure_ascii=False), "utf-8")
    return files


def transport_environment() -> dict[str, str]:
    """The profile for large clouds, unless there is too little shared memory for it."""
    shared = Path("/dev/shm")
    if not shared.is_dir() or shutil.disk_usage(shared).free < _LEAST_SHARED_MEMORY:
        return {}
    reach = os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE", "").upper()
    is_confined = reach in ("LOCALHOST", "OFF") or os.environ.get("ROS_LOCALHOST_ONLY") == "1"
    return profile_environment("fastdds_loopback.xml" if is_confined else "fastdds.xml")
