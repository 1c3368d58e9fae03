"""The ground of a street: a bending road with a junction, kerbs, sidewalks and uneven land."""

import math

import numpy as np

from ...scan import UNLABELLED, Array
from ..semantickitti import SemanticKitti

CLASS_ID = {info.name: index for index, info in enumerate(SemanticKitti.classes)}


class Ground:
    """The road runs roughly along x, through the origin. Side 1 is its left, -1 its right."""

    def __init__(self, rng: np.random.Generator, road: float, sidewalk: float, hills: float):
        self.half_width = road / 2 * rng.uniform(0.8, 1.2)
        self._offset = self.half_width * rng.uniform(-0.3, 0.3)
        self._heading, self._bend = rng.uniform(-0.3, 0.3), rng.uniform(-0.007, 0.007)
        self._junction, self._skew = rng.uniform(-30, 30), rng.uniform(-0.3, 0.3)
        self._side_road = rng.uniform(2.3, 3.5)
        self._kerb = rng.uniform(0.08, 0.18)
        self._grade = rng.uniform(-0.025, 0.025, 2).tolist()
        # By side: the grass between kerb and sidewalk, where the sidewalk ends, the slope beyond.
        self._verge = {side: rng.uniform(0.8, 2) * (rng.random() < 0.4) for side in (1, -1)}
        self.edge = {side: self._verge[side] + sidewalk * rng.uniform(0.7, 1.3) for side in (1, -1)}
        self._bank = {side: hills * rng.uniform(-0.06, 0.14) for side in (1, -1)}
        self._phase = rng.uniform(0, math.tau)
        self._reflectivity = rng.uniform((0.12, 0.18, 0.2), (0.36, 0.42, 0.48))

    def beside(self, along: float, side: int, setback: float) -> tuple[float, float, float]:
        """x, y and the road's direction, `setback` metres behind the kerb."""
        slope = self._heading + 2 * self._bend * along
        centre = self._offset + along * (self._heading + self._bend * along)
        yaw, across = math.atan(slope), side * (self.half_width + setback)
        return along - across * math.sin(yaw), centre + across * math.cos(yaw), yaw

    def setback(self, x: Array, y: Array) -> Array:
        """Metres behind the nearest kerb; negative on a road."""
        main = np.abs(self._across(x, y)) - self.half_width
        other = np.abs(x - self._junction - self._skew * y) - self._side_road
        rounded_corner = np.maximum(4 - np.abs(main - other), 0) ** 2 / 16
        return np.minimum(main, other) - rounded_corner

    def height(self, x: Array, y: Array) -> Array:
        setback, left = self.setback(x, y), self._across(x, y) > 0
        land = np.clip(setback - np.where(left, self.edge[1], self.edge[-1]), 0, 14)
        waves = np.sin(0.5 * x + 0.2 * y + self._phase) * np.sin(0.6 * y - self._phase)
        return (
            self._grade[0] * x
            + self._grade[1] * y
            + self._kerb * np.clip(setback / 0.05, 0, 1)
            + land * np.where(left, self._bank[1], self._bank[-1])
            + 0.1 * np.minimum(land, 1) * waves
        )

    def surface(self, x: Array, y: Array) -> tuple[Array, Array]:
        """The label and reflectivity at each position."""
        setback, across = self.setback(x, y), self._across(x, y)
        verge = np.where(across > 0, self._verge[1], self._verge[-1])
        edge = np.where(across > 0, self.edge[1], self.edge[-1])
        kind = np.select([setback < 0, (setback >= verge) & (setback < edge)], [0, 1], 2)
        forecourt = (kind == 2) & (setback < 9) & ((x + 9 * np.sign(across) + self._phase) % 41 < 3)
        labels = np.array([CLASS_ID[name] for name in ("road", "sidewalk", "terrain")])[kind]
        marking = (np.abs(across) < 0.08) & (x % 6 < 3)
        return (
            np.where(forecourt, UNLABELLED, labels),
            np.where(marking, 0.75, self._reflectivity[np.where(forecourt, 0, kind)]),
        )

    def _across(self, x: Array, y: Array) -> Array:
        slope = self._heading + 2 * self._bend * x
        return (y - self._offset - x * (self._heading + self._bend * x)) / np.sqrt(1 + slope**2)
