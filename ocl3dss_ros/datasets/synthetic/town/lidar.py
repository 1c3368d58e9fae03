"""A spinning lidar of random make and mounting, with the faults that real ones have."""

import numpy as np

from ....core.scan import Array, Labels, Scan
from ..rays import Scanner
from .chance import Chance
from .hits import Hits
from .land import Land


class RandomLidar:
    """One sensor, on a car or on a small robot."""

    def __init__(self, chance: Chance) -> None:
        self._chance, self.is_on_car = chance, chance.happens(0.75)
        self._height = chance(1.5, 2.1) if self.is_on_car else chance(0.4, 1.3)
        beams = chance.pick({16: 1, 32: 2, 64: 6, 128: 1})
        if beams > 16 and self.is_on_car and chance.happens(0.8):
            # Those for cars look down, with their beams closest near the horizon.
            low, high = -chance(22, 30), chance(1.5, 4) if chance.happens(0.75) else chance(4, 15)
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
        """What it reports of those hits."""
        chance, ranges = self._chance, np.linalg.norm(hits.xyz, axis=0)
        # Each beam is calibrated a little wrongly, so that no real wall is thin.
        error = chance(0.006, 0.03) * hits.dice.normal() + self._of_beams(chance(0.004, 0.04), hits)
        xyz = hits.xyz * (1 + error / ranges)
        xyz[2] += ranges * self._of_beams(chance.scale(1e-4, 1e-3), hits)
        turn = self._of_beams(chance(0, 0.025), hits) / ranges + self._of_beams(1e-3, hits)
        xyz[:2] += turn * np.array([-xyz[1], xyz[0]])
        kept = self._returns(hits, ranges)
        return Scan(xyz.T[kept], self._intensity(hits, ranges)[kept]), hits.labels[kept]

    def _returns(self, hits: Hits, ranges: Array) -> Array:
        """The least light is lost first, and the ground far ahead mirrors it away."""
        chance = self._chance
        lost = chance(0, 0.08) + 0.15 * (hits.reflectivity < 0.04)
        lost = lost + hits.on_ground * (ranges / (self._height * chance(22, 45))) ** 4
        kept = (hits.dice.uniform() > lost) & (hits.reflectivity > 0)
        if chance.happens(0.12):  # It looks only ahead, or the robot hides the rest.
            kept &= hits.dice.rays % self._columns < chance(0.3, 0.8) * self._columns
        return kept & (ranges > (2.3 if self.is_on_car else 0.8))

    def _intensity(self, hits: Hits, ranges: Array) -> Array:
        """Some sensors report the light that returns, and others correct it, more or less well."""
        chance, dice = self._chance, hits.dice
        # A ray that grazes an edge returns only a part of its light.
        echo = hits.reflectivity * np.where(hits.is_edge, dice.uniform() ** chance(0.2, 0.8), 1)
        facing = np.where(hits.on_ground, self._height / ranges, 0.7)
        is_raw = chance.happens(0.2)
        slant, fading = (chance(0.2, 0.8), chance(0, 1)) if is_raw else (chance(-0.05, 0.08), 0)
        contrast = chance(0, 0.4) if chance.happens(0.08) else 1  # It may tell next to nothing.
        light = (echo / 0.3) ** contrast * (facing / 0.4) ** slant
        light *= (ranges / 10) ** (chance(-0.12, 0.12) - fading)
        light *= np.exp(self._of_beams(chance(0.04, 0.25), hits))
        light += chance.scale(0.03, 0.17) * dice.normal() * np.median(light)
        if chance.happens(0.75):  # A weak echo reads as 0.
            strength = echo * np.sqrt(facing) * np.exp(0.5 * dice.normal())
            light *= strength > chance(0.015, 0.05) * (0.6 + (ranges / 27) ** 2)
            light *= dice.uniform() > chance(0, 0.04)
        return np.rint(30 * light).clip(0, 255).astype(np.float32)

    def _of_beams(self, deviation: float, hits: Hits) -> Array:
        """For each hit, an error that its whole beam shares."""
        errors = self._chance.rng.standard_normal(len(self._elevations), np.float32)
        return (deviation * errors).take(hits.dice.rays // self._columns)
