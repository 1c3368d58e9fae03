"""A street as shapes: its ground, with a bending road and a junction, and what stands along it."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...core.scan import UNLABELLED, Array
from ..semantickitti import SemanticKitti
from .rays import Form, Shape, Triple

CLASS_ID = {info.name: index for index, info in enumerate(SemanticKitti.classes)}


class Ground:
    """A street's ground. The road runs roughly along x; side 1 is its left, and -1 its right."""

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


class District(NamedTuple):
    """The character of a street. Lengths are typical ones, in metres."""

    road: float
    sidewalk: float
    hills: float
    garden: float
    storeys: int
    building_gap: float
    tree_gap: float
    car_gap: float
    fenced: float  # The share of the front gardens' length with a fence or hedge.


DISTRICTS = (  # A town centre, a suburb, a country road and an avenue.
    District(10, 3.2, 0.1, 2.5, 4, 2, 17, 10, 0.3),
    District(7.5, 1.9, 0.5, 6, 2, 7, 11, 14, 0.75),
    District(7, 1.4, 1.0, 9, 1, 20, 7, 22, 0.55),
    District(12, 2.6, 0.3, 6, 3, 6, 7, 11, 0.45),
)


class Roadside:
    """The shapes on one side of the road, from x = -`extent` to `extent`."""

    def __init__(
        self, rng: np.random.Generator, district: District, ground: Ground, side: int, extent: float
    ) -> None:
        self._rng, self._district, self._ground, self._side = rng, district, ground, side
        self._edge, self._extent = ground.edge[side], extent
        self._spot = (0.0, 0.0, 0.0, 0.0)
        self.shapes: list[Shape] = []
        self._buildings()
        self._boundaries()
        self._trees()
        self._poles()
        self._cars()
        self._clutter()

    def _buildings(self) -> None:
        draw, district = self._rng.uniform, self._district
        along = -self._extent - draw(0, 8)
        while along < self._extent:
            length, depth = draw(7, 15), draw(7, 11)
            height = 3 * district.storeys * draw(0.8, 1.4)
            setback = self._edge + district.garden * draw(0.6, 1.5) + depth / 2
            if not self._stand(along + length / 2, setback, length / 2 + self._edge):
                along += 3
                continue
            paint = draw(0.1, 0.55)
            self._add("box", "building", (length, depth, height + 2), paint, (0, 0, -2))
            bay = (draw(-0.3, 0.3) * length, -depth / 2, -1)
            self._add("box", "building", (draw(2, 4), draw(0.6, 2), draw(3.5, 6)), paint, bay)
            along += length + district.building_gap * draw(0.2, 1.8)

    def _boundaries(self) -> None:
        draw, fenced = self._rng.uniform, self._district.fenced
        for start in np.arange(-self._extent, self._extent, 10.0).tolist():
            if draw() > fenced:
                continue
            hedge, height, paint = draw() < 0.3, draw(0.8, 2.0), draw(0.1, 0.55)
            setback, mesh = self._edge + draw(0.2, 0.9), draw(0, 0.09)
            for along in (start, start + 2.5, start + 5, start + 7.5):
                if not self._stand(along, setback + 0.4 * hedge, self._edge):
                    continue
                if hedge:
                    self._add("box", "vegetation", (2.6, 1, height), paint, porosity=0.15)
                else:
                    self._add("box", "fence", (2.6, 0.06, height), paint, porosity=mesh)

    def _trees(self) -> None:
        draw = self._rng.uniform
        for along in self._every(self._district.tree_gap):
            setback = draw(0.6, 1.2) if draw() < 0.4 else self._edge + draw(1, 12)
            if not self._stand(along, setback, 0.5):
                continue
            girth, height, crown = draw(0.22, 0.7), draw(1.6, 3.2), draw(2.5, 5)
            self._add("cylinder", "trunk", (girth, girth, height + 1), draw(0.15, 0.5))
            paint = draw(0.15, 0.55)
            for _ in range(3):
                at = (draw(-0.9, 0.9), draw(-0.9, 0.9), height + draw(-0.2, 0.8))
                size = (crown * draw(0.7, 1), crown * draw(0.7, 1), crown * draw(0.6, 1))
                self._add("ellipsoid", "vegetation", size, paint, at, porosity=0.5)
        for along in self._every(self._district.tree_gap * 0.7):
            if self._stand(along, self._edge + draw(1, 12), self._edge + 0.5):
                size = (draw(1.2, 4), draw(1.2, 3), draw(1.2, 3.4))
                at = (0, 0, -size[2] / 4)
                self._add("ellipsoid", "vegetation", size, draw(0.15, 0.55), at, porosity=0.2)

    def _poles(self) -> None:
        draw = self._rng.uniform
        for along in self._every(11):
            if not self._stand(along, draw(0.3, self._edge), 0.2):
                continue
            girth, paint = draw(0.12, 0.28), draw(0.1, 0.55)
            if draw() < 0.6:
                height = draw(4.5, 8)
                self._add("box", "pole", (0.12, 1.8, 0.12), paint, (0, -0.9, height))
            else:
                height = draw(2.2, 3)
                self._add("box", None, (0.05, 0.65, 0.65), 0.9, (0, 0, height))
            self._add("cylinder", "pole", (girth, girth, height), paint)

    def _cars(self) -> None:
        draw = self._rng.uniform
        for along in self._every(self._district.car_gap, least=5.4):
            if draw() < 0.15:
                free = self._stand(along, self._edge + 2.6, self._edge, math.pi / 2)
            else:
                free = self._stand(along, draw(-1.3, -0.3), -1.4, draw(-0.06, 0.06))
            if not free or math.hypot(*self._spot[:2]) < 4:
                continue
            length, width, waist = draw(3.7, 4.9), draw(1.65, 1.9), draw(0.5, 0.75)
            paint, cabin = draw(0.03, 0.5), (draw(-0.4, 0.4), 0, waist - 0.45)
            self._add("box", "car", (length - 0.5, width, waist), paint, (0, 0, 0.25))
            self._add("cylinder", "car", (length, width + 0.1, waist - 0.1), paint, (0, 0, 0.25))
            size = (length * draw(0.65, 0.85), width, draw(1.25, 1.5))
            self._add("ellipsoid", "car", size, paint / 2, cabin, porosity=0.05)
            for axle in (-0.3 * length, 0.3 * length):
                self._add("box", "car", (0.55, width + 0.04, 0.55), 0.06, (axle, 0, 0))

    def _clutter(self) -> None:
        draw = self._rng.uniform
        for along in self._every(13):
            if not self._stand(along, draw(0.4, self._edge + 0.5), 0.3, draw(0, math.pi)):
                continue
            paint = draw(0.05, 0.6)
            if draw() < 0.5:  # A bin, a bench or a cabinet.
                self._add("box", None, (draw(0.5, 1.6), draw(0.4, 0.7), draw(0.5, 1.3)), paint)
            else:  # A person.
                height = draw(1.2, 1.6)
                self._add("cylinder", None, (0.5, 0.3, height), paint)
                self._add("ellipsoid", None, (0.2, 0.2, 0.28), paint, (0, 0, height))

    def _every(self, gap: float, least: float = 1.5) -> Iterator[float]:
        along = self._rng.uniform(0, gap) - self._extent
        while along < self._extent:
            yield along
            along += self._rng.uniform(least, 2 * gap - least)

    def _stand(self, along: float, setback: float, clearance: float, turn: float = 0) -> bool:
        """Move to where the next shapes go, and say whether it is that far from every road."""
        x, y, yaw = self._ground.beside(along, self._side, setback)
        position = np.asarray(x), np.asarray(y)
        facing = yaw + turn + (math.pi if self._side < 0 else 0)
        self._spot = x, y, float(self._ground.height(*position)), facing
        return bool(self._ground.setback(*position) >= clearance)

    def _add(
        self,
        form: Form,
        name: str | None,
        size: Triple,
        reflectivity: float,
        at: Triple = (0, 0, 0),
        porosity: float = 0,
    ) -> None:
        """`at` is the middle of the shape's base: along the road, away from it, and up."""
        x, y, z, yaw = self._spot
        cos, sin = math.cos(yaw), math.sin(yaw)
        centre = (
            x + cos * at[0] - sin * at[1],
            y + sin * at[0] + cos * at[1],
            z + at[2] + size[2] / 2,
        )
        label = CLASS_ID[name] if name else UNLABELLED
        self.shapes.append(Shape(form, centre, size, yaw, label, (reflectivity,), porosity))
