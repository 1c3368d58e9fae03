"""A spinning lidar of random make and mounting, with the faults that real ones have."""

from collections.abc import Sequence

import numpy as np

from ....core.scan import Array, Labels, Scan
from ..rays import Scanner, Shape
from .chance import Chance
from .classes import ROAD
from .land import Cover, Land
from .surfaces import finished

_RINGS = 280
"""The ground's height is known at so many reaches, which grow in proportion."""
_REACH = 70


class RandomLidar:
    """One sensor, on a car or on a small robot."""

    def __init__(self, chance: Chance) -> None:
        self._chance, self.is_on_car = chance, chance.happens(0.75)
        self.height = chance(1.5, 2.1) if self.is_on_car else chance(0.4, 1.3)
        beams = chance.pick({16: 1, 32: 2, 64: 6, 128: 1})
        if beams > 16 and self.is_on_car and chance.happens(0.8):
            # Those for cars look down, with their beams closest near the horizon.
            low, high = -chance(22, 30), chance.pick({chance(1.5, 4): 3, chance(4, 15): 1})
            angles = (low, low * chance(0.3, 0.45), high)
        else:
            high = chance(11, 23) if beams < 128 else chance(20, 45)
            angles = (-high, 0, high)
        self.elevations = np.radians(np.interp(np.linspace(0, 2, beams), (0, 1, 2), angles))
        self._columns = chance.pick({1024: 1, 2000: 3}) if beams < 128 else 1024

    def scan(self, land: Land, shapes: Sequence[Shape]) -> tuple[Scan, Labels]:
        chance, origin = self._chance, np.zeros(1, np.float32)
        level = float(land.at(origin, origin)[0][0]) + self.height
        scanner = Scanner((0, 0, level), self.elevations, self._columns)
        to_shape, hit = scanner.cast(shapes, chance.rng)
        to_ground = _ground_reach(scanner, land, 1.2 * self.height)
        reach = np.minimum(np.minimum(to_shape, to_ground), _REACH)
        rays = np.flatnonzero((reach < _REACH) & (reach > 0.8 + 1.5 * self.is_on_car))
        xyz = scanner.points(reach).reshape(3, -1).take(rays, axis=1).astype(np.float32)
        on_shape, hit = (to_shape < to_ground).take(rays), hit.take(rays)
        labels, reflectivity = np.empty(len(rays), np.uint16), np.empty(len(rays), np.float32)
        depth = np.zeros(len(rays), np.float32)
        on_ground, hit = ~on_shape, hit[on_shape]
        labels[on_ground], reflectivity[on_ground], depth[on_ground] = self._on_ground(
            land, *xyz[:2, on_ground]
        )
        labels[on_shape] = np.array([shape.label for shape in shapes]).take(hit)
        xyz[:, on_shape], reflectivity[on_shape] = finished(chance, shapes, hit, xyz[:, on_shape])
        xyz[2] -= level

        ranges, beam = np.linalg.norm(xyz, axis=0), rays // self._columns
        # A ray that grazes an edge returns only a part of its light.
        behind = np.maximum(np.roll(reach, 1, axis=1), np.roll(reach, -1, axis=1)) - reach
        is_edge = on_shape & (behind.take(rays) > 0.5)
        reflectivity *= np.where(is_edge, chance.rng.random(len(rays)) ** chance(0.2, 0.8), 1)
        facing = np.where(on_shape, 0.7, self.height / ranges)
        intensity = self._intensity(reflectivity, ranges, facing, beam)
        xyz *= 1 + (depth + self._range_errors(beam)) / ranges
        xyz[2] += ranges * self._of_beams(chance.scale(1e-4, 1e-3), beam)
        turn = self._of_beams(chance(0, 0.025), beam) / ranges + self._of_beams(1e-3, beam)
        xyz[:2] += turn * np.array([-xyz[1], xyz[0]])
        # The least light is lost first, and the road far ahead mirrors it away.
        lost = chance(0, 0.08) + 0.15 * (reflectivity < 0.04)
        lost = lost + on_ground * (ranges / (self.height * chance(22, 45))) ** 4
        kept = (chance.rng.random(len(rays)) > lost) & (reflectivity > 0)
        return Scan(xyz.T[kept], intensity[kept]), labels[kept]

    def _on_ground(self, land: Land, x: Array, y: Array) -> tuple[Array, Array, Array]:
        """The label, the reflectivity, and how far a ray goes on into what grows there."""
        chance, (_, index, setback) = self._chance, land.at(x, y)
        cover = Cover(*land.covers.take(index, axis=1))
        stains = chance(0.02, 0.1) * chance.field(6)(x, y) + cover.speckle * chance.normal(len(x))
        reflectivity = cover.reflectivity * np.exp(stains)
        along, across = land.roads[0].coordinates(x, y)
        is_line = (np.abs(across) < 0.07) & (along % 9 < 3) & chance.happens(0.5)
        is_line |= (np.abs(setback + 0.35) < 0.08) & chance.happens(0.3)
        reflectivity[is_line & (cover.label == ROAD)] *= chance(1.5, 3)
        depth = cover.porosity * (chance.rng.standard_exponential(len(x), np.float32) - 0.5)
        return np.asarray(cover.label), reflectivity, depth

    def _range_errors(self, beam: Array) -> Array:
        chance = self._chance
        noise = chance(0.006, 0.025) * chance.normal(len(beam))
        return noise + self._of_beams(chance(0.004, 0.03), beam)

    def _intensity(self, reflectivity: Array, ranges: Array, facing: Array, beam: Array) -> Array:
        """Some sensors report the light that returns, and others correct it, more or less well."""
        chance = self._chance
        is_raw = chance.happens(0.2)
        slant, fading = (chance(0.2, 0.8), chance(0, 1)) if is_raw else (chance(-0.05, 0.08), 0)
        fading += chance(-0.12, 0.12)
        light = reflectivity * (facing / 0.4) ** slant * (ranges / 10) ** -fading
        light *= np.exp(self._of_beams(chance(0.04, 0.25), beam))
        light += chance.scale(0.01, 0.05) * chance.normal(len(beam)) * np.median(light) / 0.3
        if chance.happens(0.75):  # A weak echo reads as 0.
            echo = reflectivity * np.sqrt(facing) * np.exp(0.5 * chance.normal(len(beam)))
            light *= echo > chance(0.015, 0.05) * (0.6 + (ranges / 27) ** 2)
            light *= chance.rng.random(len(beam)) > chance(0, 0.04)
        return np.rint(100 * light).clip(0, 255).astype(np.float32)

    def _of_beams(self, deviation: float, beam: Array) -> Array:
        return (deviation * self._chance.normal(len(self.elevations))).take(beam)


def _ground_reach(scanner: Scanner, land: Land, nearest: float) -> Array:
    """Each ray meets the ground at the first ring whose horizon is above it."""
    rings = np.geomspace(nearest, _REACH, _RINGS, dtype=np.float32)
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
