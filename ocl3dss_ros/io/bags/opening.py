"""The outline of a recorded benchmark: its topics, and its first message, which has the plan."""

import json
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ...core.classes import ClassInfo
from ...errors import InputError, naming_damage
from .messages import TEXT
from .reading import Bag

FORMAT_VERSION = 1
STREAM = "/stream"
POINTS = "/points"
GROUND_TRUTH = "/ground_truth"


class BenchmarkHeader(BaseModel):
    """The classes, settings and plan of a recorded benchmark."""

    format_version: int = FORMAT_VERSION
    table: tuple[ClassInfo, ...]
    settings: dict[str, Any]  # Those that shaped the stream.
    plan: dict[str, Any]


def read_opening(path: Path | None) -> BenchmarkHeader:
    """Read a bag's opening. Any bag but a recorded benchmark is refused."""
    if path is None:
        raise InputError("data: dataset bag needs it: give the folder that ocl3dss record wrote")
    foreign = InputError(
        f"data: {path} is not a recorded benchmark: make one with ocl3dss record, or for a "
        "robot's own bag use ocl3dss live --data or ocl3dss segment"
    )
    with Bag(path) as bag:
        first = next(bag.messages(STREAM), None) if bag.types.get(STREAM) == TEXT else None
    try:
        content = json.loads(first.content.data if first else "")
        version = int(content["format_version"])
        if version <= FORMAT_VERSION:
            return BenchmarkHeader(**content)
    except (ValueError, KeyError, TypeError):
        raise foreign from None
    raise InputError(
        f"data: {path} has format {version}, and this release reads up to {FORMAT_VERSION}: "
        "upgrade ocl3dss_ros"
    )


def last_scoring(bag: Bag) -> tuple[int, int]:
    """When a recorded benchmark's last round of scoring starts, and how many clouds it has."""
    times = []
    with naming_damage(lambda cause: f"{bag.path} is damaged ({cause}): copy or record it again"):
        for message in islice(bag.messages(STREAM), 1, None):  # They follow the opening.
            kind = json.loads(message.content.data)["step"]["kind"]
            if kind == "validate":
                times.append(message.time)
            elif kind != "score":
                times.clear()
    if not times:
        raise InputError(f"{bag.path} ends before its validation scenes: copy or record it again")
    return times[0], len(times)
