"""Standing things on the ground."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..datasets.synthetic.rays import Shape, Triple, placed
from .casting import Landscape

_MAX_DISTANCE = 62  # Nothing stands farther from the sensor.


class Site(NamedTuple):
    """A thing's place. It is left out if it would stand on another road, or on the sensor."""

    x: float
    y: float
    yaw: float
    least_setback: float
    radius: float
    parts: Iterable[Shape]


def stood(sites: Sequence[Site], land: Landscape) -> list[Shape]:
    """The shapes of all the things that have room, each at the height of its ground."""
    x, y = np.array([(site.x, site.y) for site in sites], np.float32).T
    heights, _, setbacks = land.at(x, y)
    shapes: list[Shape] = []
    for site, z, setback in zip(sites, heights.tolist(), setbacks.tolist(), strict=True):
        distance = math.hypot(site.x, site.y)
        if setback >= site.least_setback and site.radius < distance < _MAX_DISTANCE:
            shapes += moved(site.parts, (site.x, site.y, z), site.yaw)
    return shapes


def moved(parts: Iterable[Shape], to: Triple, yaw: float = 0) -> Iterator[Shape]:
    """A thing's shapes, turned about its origin and then taken to that place."""
    for shape in parts:
        u, v, w = shape.centre
        centre = (*placed(to[0], to[1], yaw, u, v), to[2] + w)
        yield shape._replace(centre=centre, yaw=shape.yaw + yaw)
