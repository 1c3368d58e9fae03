"""What is kept with a click besides its lesson: where it was, and whether the model knew it."""

from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from ..core.scan import Array, Scan
from .cloud import Cloud, Located
from .transforms import transformed


class ClickNote(NamedTuple):
    """It is saved with the model, as JSON."""

    cloud: int  # Its fingerprint.
    frame: str
    place: list[float]  # In that frame.
    world: str  # Empty if the cloud had no pose.
    in_world: list[float]
    points: int  # More than 1 for a box.
    shown: int | None  # The label that the model had there. None for a class's first click.
    stop: Any = None  # The recording's name, and the cloud's place on its timeline.

    @classmethod
    def of(cls, cloud: Cloud, located: Located | None, place: Array, *rest: Any) -> "ClickNote":
        world, pose = located or ("", np.eye(4))
        in_world = transformed(pose, place, np.float64).tolist()
        return cls(fingerprint(cloud.scan), cloud.frame, place.tolist(), world, in_world, *rest)


def fingerprint(scan: Scan) -> int:
    """A number by which the same cloud is known again, in a loop or after a restart."""
    return crc32(scan.xyz[:: len(scan) // 1024 + 1].tobytes(), len(scan))
