"""The roads, and the plots along their sides."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ....core.scan import Array
from .chance import Chance

EXTENT = 64
"""How far a road is laid out from its middle, in metres."""


class Road(NamedTuple):
    """A parabola from a point. Side 1 is its left, and -1 its right."""

    x: float
    y: float
    heading: float
    bend: float
    half_width: float
    start: float  # A side road ends at the junction.

    def coordinates(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Metres along the road, and to the left of its middle."""
        cos, sin, x, y = math.cos(self.heading), math.sin(self.heading), x - self.x, y - self.y
        along = cos * x + sin * y
        across = cos * y - sin * x - self.bend * along * along
        return along, across / np.sqrt(1 + np.square(2 * self.bend * along))

    def beside(self, along: float, side: int, setback: float) -> tuple[float, float, float]:
        """x, y and a yaw whose y axis points away from the road, so far behind the kerb."""
        turn, across = math.atan(2 * self.bend * along), side * (self.half_width + setback)
        u, v = along - across * math.sin(turn), self.bend * along**2 + across * math.cos(turn)
        cos, sin = math.cos(self.heading), math.sin(self.heading)
        yaw = self.heading + turn + math.pi * (side < 0)
        return self.x + cos * u - sin * v, self.y + sin * u + cos * v, yaw


class Plot(NamedTuple):
    """A stretch of roadside. From the kerb come a verge, a sidewalk, and the plot's own ground."""

    road: Road
    side: int
    start: float
    end: float
    kerb: float
    crossfall: float
    verge: float
    edge: float  # Where the sidewalk ends.
    verge_use: str
    use: str


_DISTRICTS = {
    "centre": {"block": 7, "house": 2, "yard": 1, "drive": 1.5, "park": 0.6},
    "suburb": {"house": 7, "block": 1, "drive": 2.5, "park": 1, "thicket": 1.2, "yard": 0.4},
    "country": {"meadow": 4, "thicket": 3, "park": 2, "house": 1, "drive": 0.3},
    "works": {"yard": 5, "block": 2, "park": 1.5, "thicket": 1},
}
"""The odds of each use of a plot."""


def draw_district(chance: Chance) -> str:
    """The character of a place."""
    return chance.pick({"centre": 3, "suburb": 4, "country": 2.5, "works": 1})


def draw_roads(chance: Chance) -> list[Road]:
    """A main road through the origin, and up to two that join or cross it."""
    half_width = chance(2.3, 4.2) if chance.happens(0.75) else chance(4, 7.5)
    bend = chance(-1, 1) * chance.scale(0.0005, 0.02)
    roads = [main := Road(0, 0, chance(0, math.tau), bend, half_width, -EXTENT)]
    for _ in range(chance.pick({0: 3, 1: 5, 2: 2})):
        x, y, yaw = main.beside(chance(-28, 28), chance.pick({1: 1, -1: 1}), -half_width)
        start, heading = -EXTENT * chance.happens(0.3), yaw + math.pi / 2 + chance(-0.7, 0.7)
        roads.append(Road(x, y, heading, chance(-0.008, 0.008), chance(2, 4), start))
    return roads


def draw_plots(chance: Chance, district: str, road: Road, side: int) -> Iterator[Plot]:
    """Those of one side, from end to end."""
    if chance.happens(0.2):
        district = draw_district(chance)
    is_rural = district == "country"
    walk = chance.scale(1.2, 4.5 if district == "centre" else 3.2)
    walk *= chance.happens(0.4 if is_rural else 0.92)
    kerb = chance(0.02, 0.14) if chance.happens(0.9) else chance(0.16, 0.3)
    kerb *= 1 if walk else chance(-0.4, 0.6)
    verge = chance.scale(0.8, 4) * chance.happens(0.3)
    verges = {"grass": 1.0} if chance.happens(0.6) else {"parking": 2, "bed": 1, "grass": 0.3}
    start, fall = float(-EXTENT), chance(0, 0.045)
    while start < EXTENT:
        use = chance.pick(_DISTRICTS[district])
        length = chance(3, 7) if use == "drive" else chance(9, 40 if is_rural else 24)
        end, dropped = min(start + round(length), EXTENT), min(kerb, chance(0.02, 0.06))
        height, on_verge = (dropped, "paving") if use == "drive" else (kerb, chance.pick(verges))
        yield Plot(road, side, start, end, height, fall, verge, verge + walk, on_verge, use)
        start = end
