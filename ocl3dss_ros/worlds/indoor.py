"""Interiors: a room, an open office, a corridor or a warehouse, with a glimpse of the next ones."""

import math
from collections.abc import Iterable

import numpy as np

from ..core.kinds import CEILING, FLOOR, FURNITURE, WALL
from ..datasets.synthetic import furniture
from ..datasets.synthetic.rays import Shape
from .chance import Chance
from .finish import Finish, part
from .sites import moved
from .things import furnishings, people

_SIZES = {  # The ranges of the length, the width and the height.
    "room": ((3.5, 8), (2.8, 6), (2.3, 3.3)),
    "office": ((7, 20), (5, 12), (2.5, 4)),
    "corridor": ((10, 40), (1.4, 3.5), (2.3, 3.5)),
    "warehouse": ((14, 40), (10, 26), (4, 10)),
}
_AGAINST_WALLS = {
    furniture.WARDROBE: 3,
    furniture.BOOKSHELF: 3,
    furniture.CHEST: 3,
    furniture.DESK: 3,
    furniture.SOFA: 1,
    furniture.BED: 0.3,
    furniture.COUNTER: 1,
    furniture.WALL_CABINET: 0.7,
    furniture.REFRIGERATOR: 0.4,
    furniture.RADIATOR: 1,
    furniture.DOOR: 2,
    furniture.WINDOW: 1,
    furniture.PICTURE: 2,
    furniture.CURTAIN: 0.7,
}
_ATTEMPTS = 12


class Interior:
    """One space round the origin, with its floor at z = 0."""

    def __init__(self, chance: Chance) -> None:
        self._chance = chance
        use = chance.pick({"room": 4, "office": 2.5, "corridor": 1.7, "warehouse": 1.8})
        length, width, self._height = (chance(*limits) for limits in _SIZES[use])
        self._half = np.array([length, width]) / 2
        self._shapes: list[Shape] = []
        self._taken: list[tuple[float, float, float]] = []  # Circles: x, y and the radius.
        self._paint = Finish(chance(0.3, 0.7), 0.05, 0.05, relief=chance(-0.02, 0.02))
        self._add_shell()
        for side in range(4):
            self._add_wall(side, crowding=0.15 if use == "corridor" else chance(0.2, 0.9))
        self._add_overhead()
        area = length * width
        if use == "warehouse":
            self._add_racks()
        if use in ("office", "warehouse"):
            self._add_pillars_and_screens(area)
        if use == "room" and width > 3.4 and chance.happens(0.5):
            self._shapes += furnishings.table_with_chairs(chance)
            self._taken.append((0, 0, 1.4))
        tables = {"room": 0.07, "office": 0.07, "corridor": 0, "warehouse": 0.003}[use]
        for thing, density, radius in (
            (furnishings.table_with_chairs, tables, 1.3),
            (furnishings.pallet, 0.03 * (use == "warehouse"), 0.7),
            (furnishings.chair, tables / 3, 0.35),
            (furnishings.small_thing, 0.04, 0.3),
            (people.person, 0.3 / math.sqrt(area), 0.35),
        ):
            for _ in range(chance.rng.poisson(density * area * chance(0.3, 1.7))):
                self._add_anywhere(thing(chance), radius)

    def spot(self) -> tuple[float, float]:
        """A place for a sensor, clear of all things if there is one."""
        spots = self._chance.rng.uniform(-1, 1, (4 * _ATTEMPTS, 2)) * (self._half - 0.5)
        x, y = max(spots.tolist(), key=lambda spot: min(self._clearance(*spot), 0.5))
        return x, y

    def seen_from(self, spot: tuple[float, float]) -> list[Shape]:
        """The shapes, with that place as their origin."""
        return list(moved(self._shapes, (-spot[0], -spot[1], 0)))

    def _add_shell(self) -> None:
        """The floor, the ceiling, and outer walls that show through the doors."""
        chance = self._chance
        x, y = self._half + chance.rng.uniform(1.5, 6, 2)
        floor = Finish(chance.log_uniform(0.1, 0.5), 0.08, 0.1, chance(-0.3, 0.3))
        self._shapes += [
            part("box", FLOOR, (2 * x, 2 * y, 0.2), floor, (0, 0, -0.2)),
            part("box", CEILING, (2 * x, 2 * y, 0.2), self._paint, (0, 0, self._height)),
        ]
        for side in (-1, 1):
            self._shapes += [
                part("box", WALL, (0.2, 2 * y, self._height), self._paint, (side * x, 0, 0)),
                part("box", WALL, (2 * x, 0.2, self._height), self._paint, (0, side * y, 0)),
            ]

    def _add_wall(self, side: int, crowding: float) -> None:
        """A wall with its openings and niches, and what stands against it."""
        chance = self._chance
        half_length, distance = self._half[::-1] if side % 2 else self._half
        yaw = side * math.pi / 2
        windows = chance(0.3, 0.85) * chance.happens(0.3)
        paint = self._paint._replace(windows=windows, recess=chance(0.05, 0.3))
        start = -half_length - 0.3
        while start < half_length:
            is_opening = chance.happens(0.15)
            length = chance(0.8, 1.8) if is_opening else chance(1.5, 5)
            base = 2.05 * is_opening
            at = start + length / 2, -distance - 0.25 + chance(0, 0.4) * chance.happens(0.15), base
            size = length, 0.5, self._height - base
            self._shapes += moved([part("box", WALL, size, paint, at)], (0, 0, 0), yaw)
            start += length
        for along in np.arange(0.8 - half_length, half_length - 0.6, 1.4).tolist():
            if chance.happens(crowding):
                kind = chance.pick(_AGAINST_WALLS)
                at = along, kind.size[1] / 2 + chance(0, 0.08) - distance, 0
                parts = list(moved(moved(furnishings.piece(chance, kind), at), (0, 0, 0), yaw))
                self._shapes += parts
                self._taken.append((*parts[0].centre[:2], 0.6 * kind.size[1] + 0.2))

    def _add_overhead(self) -> None:
        """Beams, ducts and lamps."""
        chance = self._chance
        x, y = self._half
        size = chance(0.1, 0.6), 2 * y * chance.pick({1: 1, 0.2: 1}), chance(0.08, 0.6)
        base = self._height - size[2] - chance(0, 0.15 * self._height) * chance.happens(0.4)
        for along in np.arange(-x, x, chance(1.8, 6)).tolist() if chance.happens(0.6) else ():
            self._shapes.append(part("box", CEILING, size, self._paint, (along, 0, max(base, 2.1))))

    def _add_racks(self) -> None:
        chance = self._chance
        x, y = self._half
        length = x * chance(0.7, 1.6)
        height = chance(2.2, min(self._height - 0.5, 7))
        for across in np.arange(1 - y, y * chance(-0.5, 1), chance(3.5, 6)).tolist():
            self._shapes += moved(furnishings.rack(chance, length, height), (0, across, 0))
            self._taken += [(at, across, 0.7) for at in np.arange(-length / 2, length / 2 + 0.5)]

    def _add_pillars_and_screens(self, area: float) -> None:
        chance = self._chance
        girth = chance(0.25, 0.7)
        pillar = part("box", WALL, (girth, girth, self._height), self._paint)
        for _ in range(chance.rng.poisson(0.01 * area)):
            self._add_anywhere(
                [pillar._replace(form=chance.pick({"box": 2, "cylinder": 1}))], girth
            )
        for _ in range(chance.rng.poisson(1)):
            size = chance(1, 3), chance(0.05, 0.5), chance(1.1, 1.9)
            self._add_anywhere([part("box", FURNITURE, size, furnishings.plain(chance))], 1)

    def _add_anywhere(self, parts: Iterable[Shape], radius: float) -> None:
        chance = self._chance
        for _ in range(_ATTEMPTS):
            x, y = (chance.rng.uniform(-1, 1, 2) * np.maximum(self._half - radius, 0)).tolist()
            if self._clearance(x, y) > 0.8 * radius:
                is_aligned = radius > 0.5 and chance.happens(0.85)
                yaw = int(chance(0, 4)) * math.pi / 2 if is_aligned else chance(0, math.tau)
                self._shapes += moved(parts, (x, y, 0), yaw)
                self._taken.append((x, y, radius))
                return

    def _clearance(self, x: float, y: float) -> float:
        gaps = (math.hypot(x - u, y - v) - radius for u, v, radius in self._taken)
        return min(gaps, default=math.inf)
