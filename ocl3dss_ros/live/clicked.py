"""Which of the recent clouds a click was made on, and where in it."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from threading import Lock

import numpy as np

from ..core.scan import Array
from ..errors import InputError
from ..native.kernels import kernel
from .cloud import Cloud
from .transforms import SECOND, NoTransform, transformed

_MOST_CLOUDS, _MOST_POINTS = 40, 5_000_000
"""Of each lidar."""
_ON_SCREEN = 0.3 * SECOND
"""How much older than a click the cloud that was shown may be."""
_STILL, _REACH, _TIE = 0.05, 0.25, 0.001
"""In metres. RViz gives a place on a point's drawn square, not the point."""


class RecentClouds:
    """The last clouds of each lidar. Any thread may use it."""

    def __init__(self) -> None:
        self._clouds: dict[str, deque[Cloud]] = {}
        self._lock = Lock()

    def add(self, cloud: Cloud) -> None:
        with self._lock:
            own = self._clouds.setdefault(cloud.topic, deque(maxlen=_MOST_CLOUDS))
            if own and (cloud.stamp <= own[-1].stamp or cloud.frame != own[-1].frame):
                own.clear()  # Their transforms no longer hold.
            own.append(cloud)
            while len(own) > 1 and sum(len(each.scan) for each in own) > _MOST_POINTS:
                own.popleft()

    def by_lidar(self) -> list[list[Cloud]]:
        """Each lidar's clouds, oldest first."""
        with self._lock:
            return [[*own] for own in self._clouds.values()]

    def newest(self) -> list[Cloud]:
        return [own[-1] for own in self.by_lidar()]


def find_clicked(
    lidars: Sequence[Sequence[Cloud]],
    position: Array,
    stamp: int,
    pose_in: Callable[[Cloud], Array],
) -> tuple[Cloud, Array]:
    """The cloud that has a point nearest to a click, and the click in that cloud's frame.

    `pose_in` gives the click's frame in a cloud's, at that cloud's stamp, as RViz drew it.
    """
    candidates: list[tuple[Cloud, Array]] = []
    has_moved, fault = False, None
    for clouds in lidars:
        placed = []
        for cloud in reversed(clouds):
            try:
                placed.append((cloud, transformed(pose_in(cloud), position)))
            except NoTransform as error:
                fault = fault or error
        # The place stands still while the robot moves, so any cloud that shows it will do.
        if placed and np.ptp([place for _, place in placed], axis=0).max() > _STILL:
            candidates, has_moved = candidates + placed, True
        else:
            shown = [each for each in placed if 0 <= stamp - each[0].stamp <= _ON_SCREEN]
            candidates += (shown if stamp else []) or placed[:1]
    if not candidates:
        raise fault or InputError("no cloud has arrived yet")
    best, least = candidates[0], math.inf
    for cloud, place in candidates:
        if (distance := nearest_point(cloud.scan.xyz, cloud.scan.valid, place)[1]) < least - _TIE:
            best, least = (cloud, place), distance
    if has_moved and least > _REACH:
        raise InputError(
            f"no recent cloud has a point within {_REACH} m of the click: "
            "click sooner, or call hold first"
        )
    return best


@kernel
def nearest_point(xyz: Array, valid: Array, place: Array) -> tuple[int, float]:
    """The valid point that is nearest to a place, and its distance."""
    nearest, least = 0, np.inf
    for i in range(len(xyz)):
        x, y, z = xyz[i, 0] - place[0], xyz[i, 1] - place[1], xyz[i, 2] - place[2]
        squared = x * x + y * y + z * z
        if valid[i] and squared < least:
            nearest, least = i, squared
    return nearest, math.sqrt(least)
