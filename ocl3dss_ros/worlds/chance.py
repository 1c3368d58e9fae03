"""The worlds' random draws."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

import numpy as np

from ..core.scan import Array

T = TypeVar("T")
_WAVES = 5  # The sine waves that are summed into a noise.


class Chance:
    """A generator's draws as plain floats, which leave arrays of float32 as they are."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng

    def __call__(self, low: float, high: float) -> float:
        """A uniform draw."""
        return low + (high - low) * self.rng.random()

    def log_uniform(self, low: float, high: float) -> float:
        return low * (high / low) ** self.rng.random()

    def happens(self, probability: float) -> bool:
        return self.rng.random() < probability

    def pick(self, odds: Mapping[T, float]) -> T:
        ends = np.cumsum([*odds.values()])
        return [*odds][int(ends.searchsorted(self(0, ends[-1]), "right"))]

    def noise(self, wavelength: float, dimensions: int = 2) -> Callable[..., Array]:
        """A smooth random function of position, with a deviation of 1."""
        directions = self.rng.standard_normal((_WAVES, dimensions))
        lengths = wavelength * self.rng.uniform(0.6, 1.6, _WAVES)
        directions *= (math.tau / lengths / np.linalg.norm(directions, axis=1))[:, None]
        phases = self.rng.uniform(0, math.tau, _WAVES)

        def at(*axes: Array) -> Array:
            total = np.zeros_like(axes[0])
            for direction, phase in zip(directions.tolist(), phases.tolist(), strict=True):
                terms = (k * axis for k, axis in zip(direction, axes, strict=True))
                total += np.sin(sum(terms, phase))
            return total * math.sqrt(2 / _WAVES)

        return at


class RayDraws(NamedTuple):
    """Random numbers, one for each of some rays.

    All the sensor's rays are drawn for. So if another processor's rounding makes one of them miss,
    the others and all later draws stay as they are.
    """

    rng: np.random.Generator
    total_rays: int
    rays: Array

    def subset(self, chosen: Array) -> "RayDraws":
        return self._replace(rays=self.rays[chosen])

    def uniform(self) -> Array:
        return self.rng.random(self.total_rays, np.float32).take(self.rays)

    def normal(self) -> Array:
        return self.rng.standard_normal(self.total_rays, np.float32).take(self.rays)
