"""Casting a faultless sensor's rays at a ground and at the shapes that stand on it."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ..core.kinds import CEILING, FLOOR
from ..core.scan import Array, Labels
from ..datasets.synthetic.rays import Scanner, Shape
from .chance import Chance, RayDraws
from .finish import apply_finish
from .sensors import Sensor

_MIN_REACH = 0.3
_RINGS = 360  # The reaches, growing in proportion, at which the ground's height is worked out.


class Cover(NamedTuple):
    """What the ground is made of. Lengths are in metres."""

    label: int
    reflectivity: float
    speckle: float  # The deviation of its logarithm from ray to ray.
    bumps: float
    tufts: float = 0
    porosity: float = 0  # How far a ray gets into what grows there, on average.


class Landscape(Protocol):
    """The ground round a sensor that stands over the origin."""

    covers: Array  # A column for each `Cover`.

    def at(self, x: Array, y: Array) -> tuple[Array, Array, Array]:
        """The height, the index of the cover, and the metres from the edge of the nearest road."""

    def markings(self, x: Array, y: Array, setback: Array) -> Array:
        """The factor by which paint, patches or water change the reflectivity."""


class Hits(NamedTuple):
    """The rays that meet something."""

    draws: RayDraws
    columns: int
    xyz: Array  # From the sensor, which faces x, with a row for each axis.
    labels: Labels
    reflectivity: Array
    is_level: Array  # Whether it meets the ground, a floor or a ceiling.
    is_edge: Array  # Whether the next ray goes past its shape.


def cast(
    chance: Chance, sensor: Sensor, heading: float, land: Landscape | None, shapes: Sequence[Shape]
) -> Hits:
    """One frame of a sensor that stands over the origin. Without land, the floor is a shape."""
    origin = np.zeros(1, np.float32)
    level = sensor.height + (float(land.at(origin, origin)[0][0]) if land else 0)
    count = int(sensor.columns * sensor.view / 720) * 2
    first = round(sensor.columns * heading / math.tau) - count // 2
    window = range(first, first + count)
    scanner = Scanner((0, 0, level), np.radians(sensor.elevations), sensor.columns, window)
    to_shape, index = scanner.cast(shapes, chance.rng)
    to_ground = _ground_reach(scanner, land, sensor.max_range) if land else np.inf
    reach = np.minimum(np.minimum(to_shape, to_ground), sensor.max_range)
    rays = np.flatnonzero((reach > _MIN_REACH) & (reach < sensor.max_range))
    draws = RayDraws(chance.rng, reach.size, rays)
    on_shape = (to_shape < to_ground).take(rays)
    on_ground = ~on_shape
    xyz = scanner.points(reach).reshape(3, -1).take(rays, axis=1).astype(np.float32)
    labels = np.empty(len(rays), np.uint16)
    reflectivity = np.empty(len(rays), np.float32)
    index = index.take(rays[on_shape])
    labels[on_shape] = np.array([shape.label for shape in shapes]).take(index)
    xyz[:, on_shape], reflectivity[on_shape] = apply_finish(
        chance, draws.subset(on_shape), shapes, index, xyz[:, on_shape]
    )
    xyz[2] -= level
    if land:
        labels[on_ground], reflectivity[on_ground], xyz[:, on_ground] = _on_ground(
            chance, draws.subset(on_ground), land, xyz[:, on_ground]
        )
    cos, sin = math.cos(heading), math.sin(heading)
    xyz[:2] = cos * xyz[0] + sin * xyz[1], cos * xyz[1] - sin * xyz[0]
    beyond = np.maximum(np.roll(reach, 1, axis=1), np.roll(reach, -1, axis=1)) - reach
    is_level = on_ground | np.isin(labels, (FLOOR, CEILING))
    is_edge = ~is_level & (beyond.take(rays) > 0.5)
    return Hits(draws, count, xyz, labels, reflectivity, is_level, is_edge)


def _on_ground(
    chance: Chance, draws: RayDraws, land: Landscape, xyz: Array
) -> tuple[Array, Array, Array]:
    """The labels, the reflectivity, and the hits after they went on into what grows there."""
    x, y, z = xyz
    _, index, setback = land.at(x, y)
    cover = Cover(*land.covers.take(index, axis=1))
    stains = chance(0.02, 0.1) * chance.noise(6)(x, y) + cover.speckle * draws.normal()
    reflectivity = cover.reflectivity * np.exp(stains) * land.markings(x, y, setback)
    ranges = np.linalg.norm(xyz, axis=0)
    depth = cover.porosity * (-np.log1p(-draws.uniform()) - 0.5)
    to_soil = (cover.porosity / 2 + 2 * cover.tufts) * ranges / np.maximum(np.abs(z), 1e-3)
    return np.asarray(cover.label), reflectivity, xyz * (1 + np.minimum(depth, to_soil) / ranges)


def _ground_reach(scanner: Scanner, land: Landscape, max_reach: float) -> Array:
    """Each ray's reach to the ground, which it meets before the first horizon above it."""
    rings = np.geomspace(_MIN_REACH, max_reach, _RINGS, dtype=np.float32)
    azimuths = scanner.azimuths[::2, None].astype(np.float32)  # Two columns share a profile.
    heights = land.at(rings * np.cos(azimuths), rings * np.sin(azimuths))[0]
    slopes = (heights - scanner.position[2]) / rings
    horizons = np.maximum.accumulate(slopes, axis=1)
    after = np.array([horizon.searchsorted(scanner.slopes) for horizon in horizons])
    ring = after.clip(1, _RINGS - 1)
    near, far = (np.take_along_axis(slopes, ring + step, axis=1) for step in (-1, 0))
    share = (scanner.slopes - near) / np.maximum(far - near, 1e-9)
    reach = rings[ring - 1] + share * (rings[ring] - rings[ring - 1])
    return np.select([after == 0, after == _RINGS], [0, np.inf], reach).T.repeat(2, axis=1)
