"""Which cloud a click was made on, where in it, and the note that is kept with it."""

import math
from collections.abc import Callable, Sequence
from typing import Any
from zlib import crc32

import numpy as np

from ..core.scan import Array, Scan
from ..corrections.surroundings import nearest_point
from ..errors import InputError
from ..frames.tf import NoTransform
from ..geometry.rigid import transformed
from ..io.pointcloud2 import SECOND, Cloud
from ..result import Result

_MAX_SCREEN_AGE = 0.3 * SECOND  # How much older than a click the cloud that was shown may be.
_MAX_CLICK_DISTANCE = 0.25  # In metres. RViz gives a place on a point's drawn square.
_STILL_DISTANCE = 0.05
_TIE_DISTANCE = 0.001


def click_note(result: Result, step: Any, place: Array, points: int, shown: int | None) -> dict:
    """What is saved with a click or a mark, as JSON, for the page's list and markers."""
    return {
        "cloud": fingerprint(result.cloud.scan),
        "frame": result.cloud.frame,
        "place": result.segmented.cloud.deskewed(place).tolist(),  # In that frame, as it is drawn.
        "points": points,
        "shown": shown,  # The label that was there. None for a class's first click.
        "stop": step,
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
        point, distance = nearest_point(cloud.scan.xyz, cloud.scan.valid, place)
        if distance < least - _TIE_DISTANCE:
            best = cloud, point, place
            least = distance
    if has_moved and least > _MAX_CLICK_DISTANCE:
        raise InputError(
            f"no recent cloud has a point within {_MAX_CLICK_DISTANCE} m of the click: "
            "click sooner, or call hold first"
        )
    return best
