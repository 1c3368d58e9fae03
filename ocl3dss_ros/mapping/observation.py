"""A cloud as the map takes it: with its place, and its time on the map's own clock."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.scan import Array
from ..frames.mounting import Preprocessed
from ..frames.poses import SensorPose
from ..io.pointcloud2 import SECOND
from .ground import GroundEstimate
from .view import RangeView

_USUAL_PERIOD = 0.1  # In seconds, from one cloud to the next where the stamps stand still.
_MAX_LIDARS = 8  # More clouds with one stamp are not of one moment.
_TICK = 1e-6  # In seconds. It tells apart the clouds of one moment.


@dataclass(frozen=True, eq=False)
class Observation:
    """A cloud, its ground, and where and when it was taken."""

    cloud: Preprocessed
    ground: GroundEstimate
    pose: SensorPose
    stamp: int
    lidar: Hashable

    @cached_property
    def to_fixed(self) -> Array:
        """From the levelled scan to the fixed frame."""
        return self.pose.matrix @ self.cloud.rotation.T

    @cached_property
    def from_fixed(self) -> Array:
        return np.linalg.inv(self.to_fixed)

    @property
    def origin(self) -> Array:
        """Of the rays in the fixed frame, or else the robot's centre."""
        return self.pose.robot_centre if self.pose.ray_origin is None else self.pose.ray_origin

    @cached_property
    def to_lidar(self) -> Array:
        """From the fixed frame to the lidar's axes, with the origin at that of the rays."""
        pose = self.pose.matrix.copy()
        pose[:3, 3] = self.origin
        return np.linalg.inv(pose)

    @cached_property
    def view(self) -> RangeView | None:
        """None if the cloud does not tell where its rays start."""
        if self.pose.ray_origin is None:
            return None
        scan = self.cloud.scan
        return RangeView.of(scan, self.ground.is_on, self.from_fixed, self.origin, self.to_lidar)


class Clock:
    """The map's time in seconds. It follows the stamps, and also runs where they stand still."""

    def __init__(self) -> None:
        self.now = 1.0
        self._newest: int | None = None
        self._repeats = 0

    def advance(self, stamp: int) -> float:
        """Returns the new time."""
        if self._newest is None:
            self._newest = stamp
        self._repeats = 0 if stamp > self._newest else self._repeats + 1
        if stamp > self._newest:
            self.now += (stamp - self._newest) / SECOND
            self._newest = stamp
        elif not stamp or self._repeats > _MAX_LIDARS:
            self.now += _USUAL_PERIOD
        else:
            self.now += _TICK
        return self.now

    def restart(self) -> None:
        """The next stamp may be any."""
        self._newest = None
        self._repeats = 0
