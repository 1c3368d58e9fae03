"""The town's random draws."""

import math
from collections.abc import Mapping
from typing import NamedTuple, TypeVar

import numpy as np

from ....core.scan import Array

T = TypeVar("T")
_WAVES = 5


class Chance:
    """A generator's draws as plain floats, which leave arrays of float32 as they are."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng

    def __call__(self, low: float, high: float) -> float:
        return low + (high - low) * self.rng.random()

    def scale(self, low: float, high: float) -> float:
        """Uniform in the logarithm."""
        return low * (high / low) ** self.rng.random()

    def happens(self, probability: float) -> bool:
        return self.rng.random() < probability

    def pick(self, odds: Mapping[T, float]) -> T:
        ends = np.cumsum([*odds.values()])
        return [*odds][int(ends.searchsorted(self(0, ends[-1]), "right"))]

    def field(self, wavelength: float, dimensions: int = 2) -> "Waves":
        directions = self.rng.standard_normal((_WAVES, dimensions))
        lengths = wavelength * self.rng.uniform(0.6, 1.6, _WAVES)
        directions *= (math.tau / lengths / np.linalg.norm(directions, axis=1))[:, None]
        return Waves(directions.tolist(), self.rng.uniform(0, math.tau, _WAVES).tolist())


class RayDice(NamedTuple):
    """A draw for each of some rays.

    All the sensor's rays are drawn for. So if another processor's rounding makes one of them miss,
    the others and all later draws stay as they are.
    """

    rng: np.random.Generator
    count_of_all: int
    rays: Array

    def of(self, chosen: Array) -> "RayDice":
        return self._replace(rays=self.rays[chosen])

    def uniform(self) -> Array:
        return self.rng.random(self.count_of_all, np.float32).take(self.rays)

    def normal(self) -> Array:
        return self.rng.standard_normal(self.count_of_all, np.float32).take(self.rays)


class Waves:
    """A smooth random function of position, with a deviation of 1."""

    def __init__(self, directions: list[list[float]], phases: list[float]) -> None:
        self._waves = [*zip(directions, phases, strict=True)]

    def __call__(self, *axes: Array) -> Array:
        total = np.zeros_like(axes[0])
        for direction, phase in self._waves:
            total += np.sin(sum((k * axis for k, axis in zip(direction, axes, strict=True)), phase))
        return total * math.sqrt(2 / _WAVES)
