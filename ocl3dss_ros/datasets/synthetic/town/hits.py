"""Where a faultless scanner's rays meet the town, and what they find there."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....core.scan import Array, Labels
from ..rays import Scanner, Shape
from .chance import Chance, RayDice
from .classes import ROAD
from .land import Cover, Land
from .surfaces import finished

_NEAREST, _FURTHEST, _RINGS = 0.5, 70, 360
"""The ground's height is worked out at so many reaches, which grow in proportion."""


class Hits(NamedTuple):
    """The rays that meet something."""

    dice: RayDice
    xyz: Array  # From the scanner, with a row for each axis.
    labels: Labels
    reflectivity: Array
    on_ground: Array
    is_edge: Array  # Whether the next ray goes past its shape.


def cast(chance: Chance, scanner: Scanner, land: Land, shapes: Sequence[Shape]) -> Hits:
    """One turn of the scanner."""
    to_shape, index = scanner.cast(shapes, chance.rng)
    to_ground = _ground_reach(scanner, land)
    reach = np.minimum(np.minimum(to_shape, to_ground), _FURTHEST)
    rays = np.flatnonzero((reach > _NEAREST) & (reach < _FURTHEST))
    dice, on_shape = RayDice(chance.rng, reach.size, rays), (to_shape < to_ground).take(rays)
    xyz = scanner.points(reach).reshape(3, -1).take(rays, axis=1).astype(np.float32)
    labels, reflectivity = np.empty(len(rays), np.uint16), np.empty(len(rays), np.float32)
    on_ground, index = ~on_shape, index.take(rays[on_shape])
    labels[on_ground], reflectivity[on_ground], depth = _of_ground(
        chance, dice.of(on_ground), land, *xyz[:2, on_ground]
    )
    labels[on_shape] = np.array([shape.label for shape in shapes]).take(index)
    xyz[:, on_shape], reflectivity[on_shape] = finished(
        chance, dice.of(on_shape), shapes, index, xyz[:, on_shape]
    )
    xyz[2] -= scanner.position[2]
    xyz[:, on_ground] *= 1 + depth / np.linalg.norm(xyz[:, on_ground], axis=0)
    beyond = np.maximum(np.roll(reach, 1, axis=1), np.roll(reach, -1, axis=1)) - reach
    return Hits(dice, xyz, labels, reflectivity, on_ground, on_shape & (beyond.take(rays) > 0.5))


def _of_ground(
    chance: Chance, dice: RayDice, land: Land, x: Array, y: Array
) -> tuple[Array, Array, Array]:
    """The label, the reflectivity, and how far a ray goes on into what grows there."""
    _, index, setback = land.at(x, y)
    cover = Cover(*land.covers.take(index, axis=1))
    stains = chance(0.02, 0.1) * chance.field(6)(x, y) + cover.speckle * dice.normal()
    reflectivity = cover.reflectivity * np.exp(stains)
    along, across = land.roads[0].coordinates(x, y)
    is_line = (np.abs(across) < 0.07) & (along % 9 < 3) & chance.happens(0.5)
    is_line |= (np.abs(setback + 0.35) < 0.08) & chance.happens(0.3)
    reflectivity[is_line & (cover.label == ROAD)] *= chance(1.5, 3)
    depth = cover.porosity * (-np.log1p(-dice.uniform()) - 0.5)
    return np.asarray(cover.label), reflectivity, depth


def _ground_reach(scanner: Scanner, land: Land) -> Array:
    """Each ray meets the ground before the first ring whose horizon is above it."""
    rings = np.geomspace(_NEAREST, _FURTHEST, _RINGS, dtype=np.float32)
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
