"""What can be done to a world's ground: drops, and what only looks like one.

Each is a rectangle. The middle of its near edge is at (x, y), and it runs `length` along `yaw`.
"""

import math
from typing import NamedTuple

import numpy as np

from ocl3dss_ros.core.scan import Array
from ocl3dss_ros.datasets.synthetic.rays import placed

# Of stairs, in metres.
_RISER = 0.17
_TREAD = 0.28
_LANDING = 3

_ENDLESS = 400.0


class Rectangle(NamedTuple):
    x: float
    y: float
    yaw: float
    length: float
    width: float

    def coordinates(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Metres beyond the near edge, and to the left of the middle."""
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        x, y = x - self.x, y - self.y
        return cos * x + sin * y, cos * y - sin * x

    def contains(self, x: Array, y: Array) -> Array:
        along, across = self.coordinates(x, y)
        return (along >= 0) & (along < self.length) & (np.abs(across) < self.width / 2)

    def outline(self, spacing: float, margin: float = 0) -> tuple[Array, Array]:
        """The x and y of places along the four sides, each `margin` outside its side."""
        along = np.arange(spacing / 2, self.length, spacing)
        across = np.arange(spacing / 2, self.width, spacing) - self.width / 2
        side = np.full_like(along, self.width / 2 + margin)
        end = np.full_like(across, margin)
        u = np.concatenate([-end, self.length + end, along, along])
        v = np.concatenate([across, across, side, -side])
        return placed(self.x, self.y, self.yaw, u, v)


class Patch(NamedTuple):
    """Ground that is raised or sunk, with upright sides. Patches that overlap add up."""

    area: Rectangle
    rise: float
    """At the near edge. It is negative for a hole."""
    slope: float = 0
    is_drop: bool = False

    def rise_at(self, x: Array, y: Array) -> Array:
        along, _ = self.area.coordinates(x, y)
        return self.area.contains(x, y) * (self.rise + self.slope * along)


class Puddle(NamedTuple):
    """Water, which swallows rays or mirrors them."""

    area: Rectangle
    mirrors: bool


def pit(
    x: float, y: float = 0, length: float = 2, width: float = 2, depth: float = 1, yaw: float = 0
) -> Patch:
    return Patch(Rectangle(x, y, yaw, length, width), -depth, is_drop=True)


def dock(x: float, y: float = 0, depth: float = 1.2, yaw: float = 0) -> Patch:
    """An endless edge, beyond which all the ground is lower."""
    return pit(x, y, _ENDLESS, _ENDLESS, depth, yaw)


def stairs(x: float, y: float = 0, steps: int = 8, width: float = 2, yaw: float = 0) -> list[Patch]:
    """A stairwell that descends to a landing."""
    length = (steps - 1) * _TREAD + _LANDING
    return [
        pit(*placed(x, y, yaw, step * _TREAD, 0), length - step * _TREAD, width, _RISER, yaw)
        for step in range(steps)
    ]


def kerb(x: float, y: float = 0, depth: float = 0.15, yaw: float = 0) -> Patch:
    """An endless step down, which is no drop."""
    return dock(x, y, depth, yaw)._replace(is_drop=False)


def ramp(
    x: float, y: float = 0, length: float = 10, slope: float = -0.12, yaw: float = 0
) -> list[Patch]:
    """An endlessly wide slope, downhill if negative, after which the ground is level again."""
    beyond = Rectangle(*placed(x, y, yaw, length, 0), yaw, _ENDLESS, _ENDLESS)
    return [Patch(Rectangle(x, y, yaw, length, _ENDLESS), 0, slope), Patch(beyond, slope * length)]


def puddle(
    x: float, y: float = 0, length: float = 2, width: float = 2, mirrors: bool = False
) -> Puddle:
    """Water. If it mirrors, what a ray meets next appears under the ground."""
    return Puddle(Rectangle(x, y, 0, length, width), mirrors)
