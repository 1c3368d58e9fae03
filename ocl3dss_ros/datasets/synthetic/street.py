"""The `street` world: a spinning lidar on a car, with SemanticKITTI's nine classes."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...core.scan import UNLABELLED, Array, Labels, Scan
from ...core.seeds import keyed_rng
from ...settings import Settings
from ..base import Scene
from ..semantickitti import SemanticKitti
from ..splits import sequence_name
from .rays import Form, Scanner, Shape, Triple, placed
from .world import WORLD_SEED, World

CLASS_ID = {info.name: index for index, info in enumerate(SemanticKitti.classes)}
_DEFAULT_SPLITS = {"train_split": "00,01,02,03", "val_split": "08"}
_FIRST_MIXED_SEQUENCE = 8  # Earlier sequences stay in one district. The rest pass through all.
_RANGE = 40.0
_COLUMNS = 720
# As on real sensors, the beams are closest just below the horizon, where they reach furthest.
_ELEVATIONS = np.radians(np.interp(np.arange(50), (0, 12, 37, 49), (-24, -12, -1.5, 12)))


class Ground:
    """A street's ground. The road runs roughly along x; side 1 is its left, and -1 its right."""

    def __init__(self, rng: np.random.Generator, road: float, sidewalk: float, hills: float):
        self.half_width = road / 2 * rng.uniform(0.8, 1.2)
        self._offset = self.half_width * rng.uniform(-0.3, 0.3)
        self._heading = rng.uniform(-0.3, 0.3)
        self._bend = rng.uniform(-0.007, 0.007)
        self._junction = rng.uniform(-30, 30)
        self._skew = rng.uniform(-0.3, 0.3)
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
        yaw = math.atan(slope)
        across = side * (self.half_width + setback)
        return along - across * math.sin(yaw), centre + across * math.cos(yaw), yaw

    def setback(self, x: Array, y: Array) -> Array:
        """Metres behind the nearest kerb; negative on a road."""
        main = np.abs(self._across(x, y)) - self.half_width
        other = np.abs(x - self._junction - self._skew * y) - self._side_road
        rounded_corner = np.maximum(4 - np.abs(main - other), 0) ** 2 / 16
        return np.minimum(main, other) - rounded_corner

    def height(self, x: Array, y: Array) -> Array:
        setback = self.setback(x, y)
        left = self._across(x, y) > 0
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
        setback = self.setback(x, y)
        across = self._across(x, y)
        verge = np.where(across > 0, self._verge[1], self._verge[-1])
        edge = np.where(across > 0, self.edge[1], self.edge[-1])
        kind = np.select([setback < 0, (setback >= verge) & (setback < edge)], [0, 1], 2)
        forecourt = (kind == 2) & (setback < 9) & ((x + 9 * np.sign(across) + self._phase) % 41 < 3)
        labels = np.array([CLASS_ID[name] for name in ("road", "sidewalk", "terrain")])[kind]
        marking = (np.abs(across) < 0.08) & (x % 6 < 3)
        reflectivity = np.where(marking, 0.75, self._reflectivity[np.where(forecourt, 0, kind)])
        return np.where(forecourt, UNLABELLED, labels), reflectivity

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
        self._rng = rng
        self._district = district
        self._ground = ground
        self._side = side
        self._edge = ground.edge[side]
        self._extent = extent
        self._spot = (0.0, 0.0, 0.0, 0.0)  # The x, y, z and yaw of the next shapes.
        self.shapes: list[Shape] = []
        self._add_buildings()
        self._add_fences()
        self._add_plants()
        self._add_poles()
        self._add_cars()
        self._add_clutter()

    def _add_buildings(self) -> None:
        draw = self._rng.uniform
        along = -self._extent - draw(0, 8)
        while along < self._extent:
            length = draw(7, 15)
            depth = draw(7, 11)
            height = 3 * self._district.storeys * draw(0.8, 1.4)
            setback = self._edge + self._district.garden * draw(0.6, 1.5) + depth / 2
            if not self._move_to(along + length / 2, setback, length / 2 + self._edge):
                along += 3
                continue
            paint = draw(0.1, 0.55)
            self._add("box", "building", (length, depth, height + 2), paint, (0, 0, -2))
            bay = (draw(-0.3, 0.3) * length, -depth / 2, -1)
            self._add("box", "building", (draw(2, 4), draw(0.6, 2), draw(3.5, 6)), paint, bay)
            along += length + self._district.building_gap * draw(0.2, 1.8)

    def _add_fences(self) -> None:
        draw = self._rng.uniform
        for start in np.arange(-self._extent, self._extent, 10.0).tolist():
            if draw() > self._district.fenced:
                continue
            is_hedge = draw() < 0.3
            height = draw(0.8, 2.0)
            paint = draw(0.1, 0.55)
            setback = self._edge + draw(0.2, 0.9)
            mesh = draw(0, 0.09)
            for along in (start, start + 2.5, start + 5, start + 7.5):
                if not self._move_to(along, setback + 0.4 * is_hedge, self._edge):
                    continue
                if is_hedge:
                    self._add("box", "vegetation", (2.6, 1, height), paint, porosity=0.15)
                else:
                    self._add("box", "fence", (2.6, 0.06, height), paint, porosity=mesh)

    def _add_plants(self) -> None:
        draw = self._rng.uniform
        for along in self._spaced(self._district.tree_gap):
            setback = draw(0.6, 1.2) if draw() < 0.4 else self._edge + draw(1, 12)
            if not self._move_to(along, setback, 0.5):
                continue
            girth = draw(0.22, 0.7)
            height = draw(1.6, 3.2)
            crown = draw(2.5, 5)
            self._add("cylinder", "trunk", (girth, girth, height + 1), draw(0.15, 0.5))
            paint = draw(0.15, 0.55)
            for _ in range(3):
                at = (draw(-0.9, 0.9), draw(-0.9, 0.9), height + draw(-0.2, 0.8))
                size = (crown * draw(0.7, 1), crown * draw(0.7, 1), crown * draw(0.6, 1))
                self._add("ellipsoid", "vegetation", size, paint, at, porosity=0.5)
        for along in self._spaced(self._district.tree_gap * 0.7):
            if self._move_to(along, self._edge + draw(1, 12), self._edge + 0.5):
                size = (draw(1.2, 4), draw(1.2, 3), draw(1.2, 3.4))
                at = (0, 0, -size[2] / 4)
                self._add("ellipsoid", "vegetation", size, draw(0.15, 0.55), at, porosity=0.2)

    def _add_poles(self) -> None:
        draw = self._rng.uniform
        for along in self._spaced(11):
            if not self._move_to(along, draw(0.3, self._edge), 0.2):
                continue
            girth = draw(0.12, 0.28)
            paint = draw(0.1, 0.55)
            if draw() < 0.6:
                height = draw(4.5, 8)
                self._add("box", "pole", (0.12, 1.8, 0.12), paint, (0, -0.9, height))
            else:
                height = draw(2.2, 3)
                self._add("box", None, (0.05, 0.65, 0.65), 0.9, (0, 0, height))
            self._add("cylinder", "pole", (girth, girth, height), paint)

    def _add_cars(self) -> None:
        draw = self._rng.uniform
        for along in self._spaced(self._district.car_gap, least=5.4):
            if draw() < 0.15:
                free = self._move_to(along, self._edge + 2.6, self._edge, math.pi / 2)
            else:
                free = self._move_to(along, draw(-1.3, -0.3), -1.4, draw(-0.06, 0.06))
            if not free or math.hypot(*self._spot[:2]) < 4:
                continue
            length = draw(3.7, 4.9)
            width = draw(1.65, 1.9)
            waist = draw(0.5, 0.75)
            paint = draw(0.03, 0.5)
            cabin = (draw(-0.4, 0.4), 0, waist - 0.45)
            self._add("box", "car", (length - 0.5, width, waist), paint, (0, 0, 0.25))
            self._add("cylinder", "car", (length, width + 0.1, waist - 0.1), paint, (0, 0, 0.25))
            size = (length * draw(0.65, 0.85), width, draw(1.25, 1.5))
            self._add("ellipsoid", "car", size, paint / 2, cabin, porosity=0.05)
            for axle in (-0.3 * length, 0.3 * length):
                self._add("box", "car", (0.55, width + 0.04, 0.55), 0.06, (axle, 0, 0))

    def _add_clutter(self) -> None:
        draw = self._rng.uniform
        for along in self._spaced(13):
            if not self._move_to(along, draw(0.4, self._edge + 0.5), 0.3, draw(0, math.pi)):
                continue
            paint = draw(0.05, 0.6)
            if draw() < 0.5:  # A bin, a bench or a cabinet.
                self._add("box", None, (draw(0.5, 1.6), draw(0.4, 0.7), draw(0.5, 1.3)), paint)
            else:  # A person.
                height = draw(1.2, 1.6)
                self._add("cylinder", None, (0.5, 0.3, height), paint)
                self._add("ellipsoid", None, (0.2, 0.2, 0.28), paint, (0, 0, height))

    def _spaced(self, gap: float, least: float = 1.5) -> Iterator[float]:
        along = self._rng.uniform(0, gap) - self._extent
        while along < self._extent:
            yield along
            along += self._rng.uniform(least, 2 * gap - least)

    def _move_to(self, along: float, setback: float, clearance: float, turn: float = 0) -> bool:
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
        """Add a shape. `at` is the middle of its base: along the road, away from it, and up."""
        x, y, z, yaw = self._spot
        centre = (*placed(x, y, yaw, at[0], at[1]), z + at[2] + size[2] / 2)
        label = CLASS_ID[name] if name else UNLABELLED
        self.shapes.append(Shape(form, centre, size, yaw, label, (reflectivity,), porosity))


class Street(World):
    """The data set `street`. Each scan is of another place."""

    classes = SemanticKitti.classes

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, sequence_name, _DEFAULT_SPLITS, scenes=4)

    @staticmethod
    def _make(scene: Scene) -> tuple[Scan, Labels]:
        sequence = int(scene.domain)
        frame = int(scene.name)
        rng = keyed_rng(WORLD_SEED, "street", sequence, frame)
        shift = frame if sequence >= _FIRST_MIXED_SEQUENCE else 0
        district = DISTRICTS[(sequence + shift) % len(DISTRICTS)]
        ground = Ground(rng, district.road, district.sidewalk, district.hills)
        shapes = roadsides(rng, district, ground, _RANGE)
        scanner = Scanner((0, 0, rng.uniform(1.7, 1.95)), _ELEVATIONS, _COLUMNS)
        gain = keyed_rng(WORLD_SEED, "street gain", sequence).uniform(0.85, 1.15)
        return scan_street(scanner, ground, shapes, rng, gain, kept=(27_000, 30_000))


def roadsides(
    rng: np.random.Generator, district: District, ground: Ground, extent: float
) -> list[Shape]:
    """The shapes on both sides of the road."""
    sides = (Roadside(rng, district, ground, side, extent) for side in (1, -1))
    return [shape for side in sides for shape in side.shapes]


def scan_street(
    scanner: Scanner,
    ground: Ground,
    shapes: Sequence[Shape],
    rng: np.random.Generator,
    gain: float = 1.0,
    kept: tuple[int, int] | None = None,
) -> tuple[Scan, Labels]:
    """One turn of the scanner, in the street's axes. `kept` bounds the number of its returns."""
    shape_reach, hit = scanner.cast(shapes, rng)
    reach = np.minimum(shape_reach, _ground_reach(scanner, ground))
    returns = np.flatnonzero(reach < _RANGE)
    if kept:
        returns = np.sort(rng.permutation(returns)[: rng.integers(*kept)])
    xyz = scanner.points(np.minimum(reach, _RANGE)).reshape(3, -1).T[returns]
    on_shape = (shape_reach == reach).ravel()[returns]
    hit = hit.ravel()[returns]
    labels, reflectivity = ground.surface(xyz[:, 0], xyz[:, 1])
    labels[on_shape] = np.array([shape.label for shape in shapes])[hit[on_shape]]
    reflectivity[on_shape] = np.array([shape.paint[0] for shape in shapes])[hit[on_shape]]

    xyz -= scanner.position
    distance = np.linalg.norm(xyz, axis=1)
    grass = np.where(labels == CLASS_ID["terrain"], 0.025 * distance / 1.8, 0)
    xyz *= (1 + rng.normal(0, 0.015 + np.minimum(grass, 0.2)) / distance)[:, None]
    beam_gain = rng.normal(gain, 0.06, len(scanner.slopes))[returns // len(scanner.azimuths)]
    intensity = rng.normal(reflectivity * beam_gain * (1.1 - distance / 120), 0.04)
    return Scan(xyz.astype(np.float32), intensity.clip(0, 1)), labels.astype(np.uint16)


def _ground_reach(scanner: Scanner, ground: Ground) -> Array:
    """Each ray's reach to the ground, by bisection. One that misses ends beyond the range."""
    step = _RANGE * 0.55
    reach = np.full((len(scanner.slopes), len(scanner.azimuths)), step)
    for _ in range(12):
        step /= 2
        x, y, z = scanner.points(reach).astype(np.float32)
        reach += np.where(z > ground.height(x, y), step, -step)
    return reach
