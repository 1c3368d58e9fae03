"""Open country: a track or an apron through meadows, tall grass, scrub and woods."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from ..core.kinds import BUSH, TALL_GRASS, TERRAIN, TRACK
from ..core.scan import Array
from ..datasets.synthetic.rays import Shape
from .casting import Cover
from .chance import Chance
from .sites import Site, stood
from .things import objects, people, plants, structures, vehicles
from .town.land import Road

_TRACK, _GRASS, _TALL_GRASS, _SCRUB = range(4)  # The covers.
_RADIUS = 50  # Things stand within it.
_FENCE_SECTION = 3.0


class Field:
    """A Landscape without kerbs. The sensor stands over the origin, mostly on the track."""

    def __init__(self, chance: Chance) -> None:
        self._chance = chance
        self.heading = chance(0, math.tau)
        self._is_paved = chance.happens(0.4)
        half_width = chance.log_uniform(1.5, 25) if self._is_paved else chance.log_uniform(0.5, 2.5)
        track = Road(0, 0, self.heading, chance(-0.02, 0.02), half_width, -math.inf)
        setback = chance.pick({-chance(0.3, 1) * half_width: 4, chance(0, 4): 1, chance(4, 30): 1})
        x, y, _ = track.beside(0, 1, setback)
        self._track = track._replace(x=-x, y=-y)
        self._ruts = chance(0, 0.1) * (not self._is_paved)
        self._has_green_middle = half_width > 1.2 and not self._is_paved and chance.happens(0.4)
        self._margin = chance.log_uniform(0.1, 5)  # Of short grass along the track.
        self._growths = np.array([0, chance(0.02, 0.1), chance(0.3, 1), chance(0.4, 1.2)], "f4")
        self.covers = np.array(self._draw_covers(), np.float32).T
        self._tall_from = chance(-1, 2)
        self._scrub_from = chance(0.5, 2.5)
        self._relief = chance.log_uniform(0.1, 3)
        self._hills, self._patches, self._scrub = (chance.noise(size) for size in (110, 35, 18))
        self._swell, self._bumps, self._tufts = (chance.noise(size) for size in (9, 2.2, 0.7))

    def at(self, x: Array, y: Array) -> tuple[Array, Array, Array]:
        """The height, the index of the cover, and the metres from the track's edge."""
        _, across = self._track.coordinates(x, y)
        swell = self._swell(x, y)
        bumps = self._bumps(x, y)
        setback = np.abs(across) - self._track.half_width + 0.12 * (swell + bumps)
        # The sensor is never buried in what grows.
        room = np.minimum(setback - self._margin, np.hypot(x, y) - 1.5)
        tall = np.minimum(4 * (self._patches(x, y) - self._tall_from), room)
        scrub = np.minimum(3 * (self._scrub(x, y) - self._scrub_from), room)
        is_grass = (setback > 0) | (self._has_green_middle & (np.abs(across) < 0.35))
        cover = np.select([scrub > 0, tall > 0, is_grass], [_SCRUB, _TALL_GRASS, _GRASS], _TRACK)
        rise = np.where(cover >= _TALL_GRASS, (np.maximum(tall, scrub) + 0.3).clip(0, 1), 1)
        roughness, tufts = self.covers[3:5].take(cover, axis=1)
        height = self._relief * self._hills(x, y) + roughness * (2 * swell + bumps)
        height -= self._ruts * np.exp(-np.square((np.abs(across) - 0.75) / 0.25))
        height += rise * (self._growths.take(cover) + tufts * self._tufts(x, y))
        return height.astype(np.float32), cover, setback

    def markings(self, x: Array, y: Array, setback: Array) -> Array:
        """Puddles on and near the track, which return little or nothing."""
        chance = self._chance
        is_wet = (chance.noise(7)(x, y) > chance(1.2, 3)) & (setback < self._margin)
        return np.where(is_wet, chance(0, 0.3) * chance.happens(0.6), 1)

    def furnish(self) -> list[Shape]:
        """All the shapes that stand on the land."""
        chance = self._chance
        woods = chance.noise(70)
        edge = chance(-1.5, 1.2)
        sites = [
            *self._scatter(plants.tree, chance.log_uniform(25, 260), 1, woods, edge),
            *self._scatter(plants.bush, chance.log_uniform(15, 220), 1, woods, edge - 0.3),
            *self._scatter(plants.tree, chance(1, 10), 1),
            *self._scatter(plants.bush, chance(2, 30), 1),
            *self._scatter(objects.debris, chance.log_uniform(1, 25), 0.3),
            *self._scatter(objects.clutter, chance(0, 2), -math.inf),
            *self._scatter(structures.pole, chance(0, 3), 0.5),
            *self._scatter(vehicles.car, chance(0, 1.5), -math.inf, radius=3.5),
            *self._scatter(people.person, chance(0, 4), -math.inf, radius=0.9),
            *self._scatter(_barn, chance(0, 0.8), 8, radius=14),
            *self._fence(),
        ]
        # A few people may walk beside the robot.
        for _ in range(chance.pick({0: 3, 1: 1, 3: 1})):
            x, y, yaw = chance(-5, 5), chance(-5, 5), chance(0, math.tau)
            sites.append(Site(x, y, yaw, -math.inf, 0.9, people.person(chance)))
        return stood(sites, self)

    def _draw_covers(self) -> list[Cover]:
        chance = self._chance
        green = chance(0.3, 0.43)
        bumps = chance.log_uniform(0.012, 0.05)
        gravel = 0 if self._is_paved else chance.log_uniform(0.002, 0.012)
        ruts = chance(0.001, 0.006) if self._is_paved else bumps * chance(0.3, 0.8)
        tufts = chance.log_uniform(0.008, 0.045)
        tall, scrub = self._growths[_TALL_GRASS:].tolist()
        return [
            Cover(TRACK, chance(0.15, 0.42), 0.08, ruts, gravel),
            Cover(TERRAIN, green, 0.15, bumps, tufts, tufts * chance(2, 7)),
            Cover(
                TALL_GRASS, green, 0.25, bumps, tall * chance(0.04, 0.12), tall * chance(0.5, 1.5)
            ),
            Cover(BUSH, 0.92 * green, 0.25, 2 * bumps, scrub * chance(0.15, 0.3), chance(0.1, 0.4)),
        ]

    def _scatter(
        self,
        thing: Callable[[Chance], Iterator[Shape]],
        count: float,
        least_setback: float,
        density: Callable[..., Array] | None = None,
        edge: float = 0,
        radius: float = 2.5,
    ) -> Iterator[Site]:
        """About that many, more of them near the sensor, and only where `density` passes `edge`."""
        rng = self._chance.rng
        size = rng.poisson(count)
        distances = _RADIUS * rng.random(size) ** 0.8
        bearings = rng.uniform(0, math.tau, size)
        places = distances * np.array([np.cos(bearings), np.sin(bearings)])
        if density:
            places = places[:, density(*places) > edge]
        for x, y in places.T.tolist():
            yield Site(x, y, self._chance(0, math.tau), least_setback, radius, thing(self._chance))

    def _fence(self) -> Iterator[Site]:
        chance = self._chance
        if chance.happens(0.3):
            parts = list(structures.fence(chance, _FENCE_SECTION))
            side = chance.pick({1: 1, -1: 1})
            setback = chance.log_uniform(0.7, 15)
            for along in np.arange(chance(-45, 0), chance(0, 45), _FENCE_SECTION).tolist():
                yield Site(*self._track.beside(along, side, setback), 0, 1.6, parts)


def _barn(chance: Chance) -> Iterator[Shape]:
    return structures.building(chance, chance(4, 16), chance(4, 10), chance(2.4, 5))
