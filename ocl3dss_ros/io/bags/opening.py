"""The first message of a recorded benchmark, which says what follows."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ...core.classes import ClassInfo
from ...errors import InputError
from .messages import TEXT
from .reading import Bag

FORMAT_VERSION = 1
STREAM = "/stream"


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
