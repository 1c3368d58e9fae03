"""Which cloud a click was made on, where in it, and the note that is kept with it."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from ..core.scan import Array, Scan
from ..errors import InputError
from ..frames.mounting import Preprocessed
from ..frames.poses import WorldPose
from ..frames.tf import NoTransform
from ..geometry.rigid import transformed
from ..io.pointcloud2 import SECOND, Cloud
from ..native.kernels import kernel

_MAX_SCREEN_AGE = 0.3 * SECOND  # How much older than a click the cloud that was shown may be.
_MAX_CLICK_DISTANCE = 0.25  # In metres. RViz gives a place on a point's drawn square.
_STILL_DISTANCE = 0.05
_TIE_DISTANCE = 0.001


class ClickedCloud(NamedTuple):
    """A cloud that can be clicked on."""

    cloud: Cloud
    preprocessed: Preprocessed
    pose: WorldPose | None
    step: Any = None  # A recording's name, and the cloud's place on its timeline.


def click_note(clicked: ClickedCloud, place: Array, points: int, shown: int | None) -> dict:
    """What is saved with a click, as JSON, so that the page can show its marker."""
    world, pose = clicked.pose or ("", np.eye(4))
    place = clicked.preprocessed.deskewed(place)  # As the page draws the cloud.
    return {
        "cloud": fingerprint(clicked.cloud.scan),
        "frame": clicked.cloud.frame,
        "place": place.tolist(),  # In that frame.
        "world": world,  # Empty if the cloud had no pose.
        "in_world": transformed(pose, place, np.float64).tolist(),
        "points": points,  # More than 1 for a box.
        "shown": shown,  # The label that the model had there. None for a class's first click.
        "stop": clicked.step,
    }


def fingerprint(scan: Scan) -> int:
    """A number by which the same cloud is known again, in a loop or after a restart."""
    return crc32(scan.xyz[:: len(scan) // 1024 + 1].tobytes(), len(scan))


def find_clicked(
    lidars: Sequence[Sequence[Cloud]],
    position: Array,
    stamp: int,
    pose_in: Callable[[Cloud], Array],
) -> tuple[Cloud, int, Array]:
    """The cloud that has a point nearest to a click, that point, and the click in its frame.

    `pose_in` gives the click's frame in a cloud's, at that cloud's stamp, as RViz drew it.
    """
    candidates: list[tuple[Cloud, Array]] = []
    has_moved = False
    fault = None
    for clouds in lidars:
        placed = []
        for cloud in reversed(clouds):
            try:
                placed.append((cloud, transformed(pose_in(cloud), position)))
            except NoTransform as error:
                fault = fault or error
        # The place stands still while the robot moves, so any cloud that shows it will do.
        if placed and np.ptp([place for _, place in placed], axis=0).max() > _STILL_DISTANCE:
            candidates += placed
            has_moved = True
        else:
            shown = [each for each in placed if 0 <= stamp - each[0].stamp <= _MAX_SCREEN_AGE]
            candidates += shown if stamp and shown else placed[:1]
    if not candidates:
        raise fault or InputError("no cloud has arrived yet")
    best = candidates[0][0], 0, candidates[0][1]
    least = math.inf
    for cloud, place in candidates:
        point, distance = _nearest_point(cloud.scan.xyz, cloud.scan.valid, place)
        if distance < least - _TIE_DISTANCE:
            best = cloud, point, place
            least = distance
    if has_moved and least > _MAX_CLICK_DISTANCE:
        raise InputError(
            f"no recent cloud has a point within {_MAX_CLICK_DISTANCE} m of the click: "
            "click sooner, or call hold first"
        )
    return best


@kernel
def _nearest_point(xyz: Array, valid: Array, place: Array) -> tuple[int, float]:
    """The valid point that is nearest to a place, and its distance."""
    nearest = 0
    least = np.inf
    for i in range(len(xyz)):
        x, y, z = xyz[i, 0] - place[0], xyz[i, 1] - place[1], xyz[i, 2] - place[2]
        squared = x * x + y * y + z * z
        if valid[i] and squared < least:
            nearest = i
            least = squared
    return nearest, math.sqrt(least)
