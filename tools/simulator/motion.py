"""How the robot and other things move."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ocl3dss_ros.core.scan import Array

Motion: TypeAlias = Callable[[float], "tuple[float, float, float] | Array"]
"""For a time: x, y and yaw on the ground. The robot's may give its footprint's 4 x 4 pose instead,
which then does not follow the ground."""


def steady(
    speed: float = 0, turn_rate: float = 0, x: float = 0, y: float = 0, yaw: float = 0
) -> Motion:
    """A straight line or a circle, which passes that place at time 0."""

    def at(time: float) -> tuple[float, float, float]:
        turn = turn_rate * time
        chord = speed * time * float(np.sinc(turn / math.tau))
        heading = yaw + turn / 2
        return x + chord * math.cos(heading), y + chord * math.sin(heading), yaw + turn

    return at
