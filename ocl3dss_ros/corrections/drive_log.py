"""Where each cloud of a drive was taken, and where its tracks were."""

import sys
from collections.abc import Hashable
from itertools import count
from typing import NamedTuple

import numpy as np

from ..core.scan import Array
from ..frames.poses import WorldPose, jump_of
from ..io.pointcloud2 import Cloud
from ..objects.found import Objects
from .track_boxes import TrackBoxes

_stretches = count(1)


class Waypoint(NamedTuple):
    """A pose. Only those of one stretch, in which the poses never jump, fit together."""

    stretch: int
    travelled: float  # In metres, since the stretch began.
    pose: Array
    given_in: str  # The world of a pose that came with its cloud, and not from TF or an estimate.


class DriveLog:
    """The last `length` clouds, by their keys. One thread may write while others read."""

    def __init__(self, length: int = sys.maxsize) -> None:
        self.waypoints: dict[str, Waypoint] = {}
        self.boxes: dict[str, TrackBoxes] = {}
        self.movers: frozenset[int] = frozenset()  # The tracks that have moved at any time.
        self._length = length
        self._world: str | None = None
        self._stretch = 0
        self._lidars: dict[Hashable, tuple[float, list[tuple[int, Array]]]] = {}

    def add_pose(self, cloud: Cloud, placed: WorldPose) -> None:
        """Note the next cloud. One that comes again, as in a loop, goes on with its old stretch."""
        lidar = cloud.topic, cloud.frame
        pose = placed.matrix
        furthest = max((travelled for travelled, _ in self._lidars.values()), default=0.0)
        travelled, recent = self._lidars.get(lidar, (furthest, []))
        known = self.waypoints.get(cloud.scan.key)
        is_broken = placed.world != self._world or _is_break(recent, cloud.stamp, pose)
        if is_broken:
            self._world = placed.world
            self._stretch = next(_stretches)
            self._lidars = {}
            travelled = 0.0
            recent = []
        if recent:
            travelled += float(np.linalg.norm((pose - recent[-1][1])[:3, 3]))
        if known and np.allclose(known.pose, pose, rtol=0, atol=0.01):
            if not is_broken and known.stretch != self._stretch:
                self._join(known.stretch, known.travelled - travelled)
            self._stretch = known.stretch
            travelled = known.travelled
        self._lidars[lidar] = travelled, [*recent[-1:], (cloud.stamp, pose)]
        given_in = "" if cloud.pose is None else placed.world
        self.waypoints[cloud.scan.key] = Waypoint(self._stretch, travelled, pose, given_in)
        if len(self.waypoints) > self._length:
            oldest = next(iter(self.waypoints))
            del self.waypoints[oldest]
            self.boxes.pop(oldest, None)

    def begin_stretch_at(self, key: str) -> None:
        """The last cloud's pose does not fit with those before it."""
        self._stretch = next(_stretches)
        self.waypoints[key] = self.waypoints[key]._replace(stretch=self._stretch)
        self.boxes.pop(key, None)

    def add_objects(self, key: str, found: Objects) -> None:
        """Note the objects of a cloud that has a pose. Those of its first time stay."""
        moving = found.view.ids[found.tracks["is_moving"]]
        if not self.movers.issuperset(moving.tolist()):
            self.movers = self.movers.union(moving.tolist())
        if key in self.waypoints and key not in self.boxes:
            self.boxes[key] = TrackBoxes.of(found)

    def _join(self, stretch: int, ahead: float) -> None:
        """The present stretch has run into an earlier one, whose way is so much ahead."""
        self.waypoints = {
            key: each._replace(stretch=stretch, travelled=each.travelled + ahead)
            if each.stretch == self._stretch
            else each
            for key, each in self.waypoints.items()
        }


def _is_break(recent: list[tuple[int, Array]], stamp: int, pose: Array) -> bool:
    return bool(recent and (stamp < recent[-1][0] or jump_of(recent, stamp, pose)))
