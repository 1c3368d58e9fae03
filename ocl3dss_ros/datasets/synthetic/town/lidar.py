"""A spinning lidar of random make and mounting, with the faults that real ones have."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....core.scan import Array, Labels, Scan
from ..rays import Scanner, Shape
from .chance import Chance, RayDraws
from .classes import ROAD
from .land import Cover, Land
from .things import apply_finish

_MIN_REACH = 0.5
_MAX_REACH = 70
_RINGS = 360  # The reaches, growing in proportion, at which the ground's height is worked out.


class Hits(NamedTuple):
    """The rays that meet something."""

    draws: RayDraws
    xyz: Array  # From the scanner, with a row for each axis.
    labels: Labels
    reflectivity: Array
    on_ground: Array
    is_edge: Array  # Whether the next ray goes past its shape.


def cast(chance: Chance, scanner: Scanner, land: Land, shapes: Sequence[Shape]) -> Hits:
    """Cast one turn of a faultless scanner's rays at the town."""
    to_shape, index = scanner.cast(shapes, chance.rng)
    to_ground = _ground_reach(scanner, land)
    reach = np.minimum(np.minimum(to_shape, to_ground), _MAX_REACH)
    rays = np.flatnonzero((reach > _MIN_REACH) & (reach < _MAX_REACH))
    draws = RayDraws(chance.rng, reach.size, rays)
    on_shape = (to_shape < to_ground).take(rays)
    xyz = scanner.points(reach).reshape(3, -1).take(rays, axis=1).astype(np.float32)
    labels = np.empty(len(rays), np.uint16)
    reflectivity = np.empty(len(rays), np.float32)
    on_ground = ~on_shape
    index = index.take(rays[on_shape])
    labels[on_ground], reflectivity[on_ground], depth = _ground_surface(
        chance, draws.subset(on_ground), land, *xyz[:2, on_ground]
    )
    labels[on_shape] = np.array([shape.label for shape in shapes]).take(index)
    xyz[:, on_shape], reflectivity[on_shape] = apply_finish(
        chance, draws.subset(on_shape), shapes, index, xyz[:, on_shape]
    )
    xyz[2] -= scanner.position[2]
    xyz[:, on_ground] *= 1 + depth / np.linalg.norm(xyz[:, on_ground], axis=0)
    beyond = np.maximum(np.roll(reach, 1, axis=1), np.roll(reach, -1, axis=1)) - reach
    return Hits(draws, xyz, labels, reflectivity, on_ground, on_shape & (beyond.take(rays) > 0.5))


def _ground_surface(
    chance: Chance, draws: RayDraws, land: Land, x: Array, y: Array
) -> tuple[Array, Array, Array]:
    """The label, the reflectivity, and how far a ray goes on into what grows there."""
    _, index, setback = land.at(x, y)
    cover = Cover(*land.covers.take(index, axis=1))
    stains = chance(0.02, 0.1) * chance.noise(6)(x, y) + cover.speckle * draws.normal()
    reflectivity = cover.reflectivity * np.exp(stains)
    along, across = land.roads[0].coordinates(x, y)
    is_line = (np.abs(across) < 0.07) & (along % 9 < 3) & chance.happens(0.5)
    is_line |= (np.abs(setback + 0.35) < 0.08) & chance.happens(0.3)
    reflectivity[is_line & (cover.label == ROAD)] *= chance(1.5, 3)
    depth = cover.porosity * (-np.log1p(-draws.uniform()) - 0.5)
    return np.asarray(cover.label), reflectivity, depth


def _ground_reach(scanner: Scanner, land: Land) -> Array:
    """Each ray's reach to the ground, which it meets before the first horizon above it."""
    rings = np.geomspace(_MIN_REACH, _MAX_REACH, _RINGS, dtype=np.float32)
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


class RandomLidar:
    """One sensor, on a car or on a small robot."""

    def __init__(self, chance: Chance) -> None:
        self._chance = chance
        self.is_on_car = chance.happens(0.75)
        self._height = chance(1.5, 2.1) if self.is_on_car else chance(0.4, 1.3)
        beams = chance.pick({16: 1, 32: 2, 64: 6, 128: 1})
        if beams > 16 and self.is_on_car and chance.happens(0.8):
            # Those for cars look down, with their beams closest near the horizon.
            low = -chance(22, 30)
            high = chance(1.5, 4) if chance.happens(0.75) else chance(4, 15)
            angles = (low, low * chance(0.3, 0.45), high)
        else:
            high = chance(11, 23) if beams < 128 else chance(20, 45)
            angles = (-high, 0, high)
        self._elevations = np.radians(np.interp(np.linspace(0, 2, beams), (0, 1, 2), angles))
        self._columns = chance.pick({1024: 1, 2000: 3}) if beams < 128 else 1024

    def scanner(self, land: Land) -> Scanner:
        origin = np.zeros(1, np.float32)
        level = float(land.at(origin, origin)[0][0]) + self._height
        return Scanner((0, 0, level), self._elevations, self._columns)

    def scan(self, hits: Hits) -> tuple[Scan, Labels]:
        """The scan that this sensor reports of those hits."""
        chance = self._chance
        ranges = np.linalg.norm(hits.xyz, axis=0)
        # Each beam is calibrated a little wrongly, so that no real wall is thin.
        error = chance(0.006, 0.03) * hits.draws.normal()
        error = error + self._beam_error(chance(0.004, 0.04), hits)
        xyz = hits.xyz * (1 + error / ranges)
        xyz[2] += ranges * self._beam_error(chance.log_uniform(1e-4, 1e-3), hits)
        turn = self._beam_error(chance(0, 0.025), hits) / ranges + self._beam_error(1e-3, hits)
        xyz[:2] += turn * np.array([-xyz[1], xyz[0]])
        kept = self._returns(hits, ranges)
        return Scan(xyz.T[kept], self._intensity(hits, ranges)[kept]), hits.labels[kept]

    def _returns(self, hits: Hits, ranges: Array) -> Array:
        """Which rays return. Dark ones are lost first, and distant ground mirrors them away."""
        chance = self._chance
        lost = chance(0, 0.08) + 0.15 * (hits.reflectivity < 0.04)
        lost = lost + hits.on_ground * (ranges / (self._height * chance(22, 45))) ** 4
        kept = (hits.draws.uniform() > lost) & (hits.reflectivity > 0)
        if chance.happens(0.12):  # It looks only ahead, or the robot hides the rest.
            kept &= hits.draws.rays % self._columns < chance(0.3, 0.8) * self._columns
        return kept & (ranges > (2.3 if self.is_on_car else 0.8))

    def _intensity(self, hits: Hits, ranges: Array) -> Array:
        """The intensities. Some sensors report raw light, and others correct it more or less."""
        chance = self._chance
        draws = hits.draws
        # A ray that grazes an edge returns only a part of its light.
        echo = hits.reflectivity * np.where(hits.is_edge, draws.uniform() ** chance(0.2, 0.8), 1)
        facing = np.where(hits.on_ground, self._height / ranges, 0.7)
        is_raw = chance.happens(0.2)
        slant = chance(0.2, 0.8) if is_raw else chance(-0.05, 0.08)
        fading = chance(0, 1) if is_raw else 0
        contrast = chance(0, 0.4) if chance.happens(0.08) else 1  # It may tell next to nothing.
        light = (echo / 0.3) ** contrast * (facing / 0.4) ** slant
        light *= (ranges / 10) ** (chance(-0.12, 0.12) - fading)
        light *= np.exp(self._beam_error(chance(0.04, 0.25), hits))
        light += chance.log_uniform(0.03, 0.17) * draws.normal() * np.median(light)
        if chance.happens(0.75):  # A weak echo reads as 0.
            strength = echo * np.sqrt(facing) * np.exp(0.5 * draws.normal())
            light *= strength > chance(0.015, 0.05) * (0.6 + (ranges / 27) ** 2)
            light *= draws.uniform() > chance(0, 0.04)
        return np.rint(30 * light).clip(0, 255).astype(np.float32)

    def _beam_error(self, deviation: float, hits: Hits) -> Array:
        """For each hit, an error that its whole beam shares."""
        errors = self._chance.rng.standard_normal(len(self._elevations), np.float32)
        return (deviation * errors).take(hits.draws.rays // self._columns)
