"""The town's ground: its roads, the plots along them, and its height and cover anywhere."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...core.kinds import BUSH, GROUND, ROAD, SIDEWALK, TERRAIN
from ...core.scan import Array
from ...datasets.synthetic.rays import placed
from ..casting import Cover
from ..chance import Chance

_EXTENT = 64  # How far a road is laid out from its middle, in metres.
_STEP = 0.04  # Metres between the entries of a plot's cross-section.
_DEPTH = 30  # How far a cross-section goes from the kerb.
# For each use of a plot, the odds of what covers its own ground.
_GROUNDS: dict[str, dict[str, float]] = {
    "block": {"paving": 2, "grass": 1, "bed": 0.3},
    "house": {"grass": 4, "bed": 1},
    "drive": {"paving": 1},
    "yard": {"yard": 1},
    "park": {"grass": 1},
    "meadow": {"meadow": 1},
    "thicket": {"scrub": 1},
}


class Road(NamedTuple):
    """A parabola from a point. Side 1 is its left, and -1 its right."""

    x: float
    y: float
    heading: float
    bend: float
    half_width: float
    start: float  # A side road ends at the junction.

    def coordinates(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Metres along the road, and to the left of its middle."""
        cos, sin = math.cos(self.heading), math.sin(self.heading)
        x, y = x - self.x, y - self.y
        along = cos * x + sin * y
        across = cos * y - sin * x - self.bend * along * along
        return along, across / np.sqrt(1 + np.square(2 * self.bend * along))

    def beside(self, along: float, side: int, setback: float) -> tuple[float, float, float]:
        """x, y and a yaw whose y axis points away from the road, so far behind the kerb."""
        turn = math.atan(2 * self.bend * along)
        across = side * (self.half_width + setback)
        u, v = along - across * math.sin(turn), self.bend * along**2 + across * math.cos(turn)
        x, y = placed(self.x, self.y, self.heading, u, v)
        return x, y, self.heading + turn + math.pi * (side < 0)


class Plot(NamedTuple):
    """A stretch of roadside. From the kerb come a verge, a sidewalk, and the plot's own ground."""

    road: Road
    side: int
    start: float
    end: float
    kerb: float
    crossfall: float
    verge: float
    edge: float  # Where the sidewalk ends.
    verge_use: str
    use: str


# For each district, the odds of each use of a plot.
_DISTRICTS: dict[str, dict[str, float]] = {
    "centre": {"block": 7, "house": 2, "yard": 1, "drive": 1.5, "park": 0.6},
    "suburb": {"house": 7, "block": 1, "drive": 2.5, "park": 1, "thicket": 1.2, "yard": 0.4},
    "country": {"meadow": 4, "thicket": 3, "park": 2, "house": 1, "drive": 0.3},
    "works": {"yard": 5, "block": 2, "park": 1.5, "thicket": 1},
    "motorway": {"meadow": 2, "thicket": 4, "park": 1},
}


def draw_district(chance: Chance, may_be_rural: bool = True) -> str:
    """The name of a random kind of district."""
    rural = {"country": 2, "motorway": 0.6} if may_be_rural else {}
    return chance.pick({"centre": 3, "suburb": 4, "works": 1, **rural})


def draw_roads(chance: Chance, district: str) -> list[Road]:
    """A main road through the origin, and a second carriageway or up to two roads that join it."""
    is_motorway = district == "motorway"
    widths = {(2.2, 4.2): 6 * (not is_motorway), (4, 7.5): 2.2, (7.5, 14): 1.6 * (not is_motorway)}
    half_width = chance(*chance.pick(widths))
    bend = chance(-1, 1) * chance.log_uniform(0.0005, 0.02 if half_width < 5 else 0.006)
    main = Road(0, 0, chance(0, math.tau), bend, half_width, -_EXTENT)
    if chance.happens(0.8 if is_motorway else 0.15 * (half_width > 3.5)):
        x, y, _ = main.beside(0, -1, half_width + chance.log_uniform(1.2, 9))
        return [main, main._replace(x=x, y=y)]
    roads = [main]
    for _ in range(chance.pick({0: 3, 1: 5, 2: 2})):
        x, y, yaw = main.beside(chance(-28, 28), chance.pick({1: 1, -1: 1}), -half_width)
        start = -_EXTENT * chance.happens(0.3 if half_width < 5 else 0.7)
        heading = yaw + math.pi / 2 + chance(-0.9, 0.9) * chance(0, 1)
        own_width = chance(2, max(4, half_width))
        roads.append(Road(x, y, heading, chance(-0.008, 0.008), own_width, start))
    return roads


def draw_plots(chance: Chance, district: str, road: Road, side: int) -> Iterator[Plot]:
    """The plots on one side of a road, from end to end."""
    if chance.happens(0.2) and district != "motorway":
        district = draw_district(chance)
    is_rural = district in ("country", "motorway")
    sidewalk = chance.log_uniform(1.2, 6 if district == "centre" else 3.4)
    sidewalk *= chance.happens({"country": 0.45, "motorway": 0.03}.get(district, 0.92))
    kerb = chance(0.02, 0.14) if chance.happens(0.9) else chance(0.16, 0.3)
    kerb *= 1 if sidewalk else chance(-0.4, 0.6)
    verge = chance.log_uniform(0.8, 4) * chance.happens(0.3)
    verges = {"grass": 1.0} if chance.happens(0.6) else {"parking": 2, "bed": 1, "grass": 0.3}
    start = float(-_EXTENT)
    crossfall = chance(0, 0.045)
    while start < _EXTENT:
        use = chance.pick(_DISTRICTS[district])
        length = chance(3, 7) if use == "drive" else chance(9, 40 if is_rural else 24)
        end = min(start + round(length), _EXTENT)
        dropped = min(kerb, chance(0.02, 0.06))
        height = dropped if use == "drive" else kerb
        verge_use = "paving" if use == "drive" else chance.pick(verges)
        edge = verge + sidewalk
        yield Plot(road, side, start, end, height, crossfall, verge, edge, verge_use, use)
        start = end


class Land:
    """Roads and plots on hills. The sensor stands over the origin."""

    def __init__(self, chance: Chance, is_on_road: bool) -> None:
        self._chance = chance
        self.district = draw_district(chance, is_on_road)  # Off a country road, it is in a field.
        self.roads = draw_roads(chance, self.district)
        main = self.roads[0]
        setback = -chance(1.2, main.half_width)
        if not is_on_road:
            setback = chance.pick({setback: 1, chance(0, 3): 1.5, chance(3, 14): 1})
        x, y, _ = main.beside(0, 1, setback)
        self.roads = [road._replace(x=road.x - x, y=road.y - y) for road in self.roads]
        self.plots: list[Plot] = []
        self._plot_at = np.zeros((len(self.roads), 2, 2 * _EXTENT), np.intp)
        for number, road in enumerate(self.roads):
            for side in (-1, 1):
                for plot in draw_plots(chance, self.district, road, side):
                    start = int(plot.start) + _EXTENT
                    self._plot_at[number, int(side > 0), start:] = len(self.plots)
                    self.plots.append(plot)
        self._asphalt = chance(0.17, 0.32)
        self._paving = self._asphalt * chance(*chance.pick({(1, 1.3): 3, (0.85, 1.9): 1}))
        self._green = chance(0.3, 0.43)
        self._covers = [Cover(ROAD, self._asphalt, 0.05, chance(0.001, 0.011))]
        rises, covers = zip(*map(self._cross_section, self.plots), strict=True)
        self._rises = np.array(rises)
        self._cover_at = np.array(covers)
        self.covers = np.array(self._covers, np.float32).T
        self._edges = np.array([plot.edge for plot in self.plots], np.float32)
        is_dual = self.roads[-1].heading == main.heading and len(self.roads) > 1
        self._corner = 0.3 if is_dual else chance(1.5, 9)
        self._camber = chance(0, 0.04)
        self._hills = chance.noise(130)
        self._relief = chance.log_uniform(0.1, 2.5)
        self._banks = chance.noise(60)
        self._bank_width = chance(2, 9)
        self._steepness = chance.log_uniform(0.015, 0.16) * (3 if self.district == "country" else 1)
        self._swell = chance.noise(7)
        self._bumps = chance.noise(2)
        self._tufts = chance.noise(0.6)

    def at(self, x: Array, y: Array) -> tuple[Array, Array, Array]:
        """The height, the index of the cover, and the metres behind the nearest kerb."""
        setback, plot, crown = self._nearest(x, y)
        entry = (setback / _STEP + 1).clip(0, self._rises.shape[1] - 1).astype(np.intp)
        entry += plot * self._rises.shape[1]
        cover = self._cover_at.take(entry)
        behind = (setback - self._edges.take(plot) - 0.3).clip(0, self._bank_width)
        bumps, tufts = self.covers[3:5].take(cover, axis=1)
        height = self._relief * self._hills(x, y) + self._rises.take(entry) + self._camber * crown
        height += behind * self._steepness * (self._banks(x, y) + 0.3)
        height += (0.006 + bumps) * self._swell(x, y) + bumps * self._bumps(x, y)
        return height + tufts * self._tufts(x, y), cover, setback

    def markings(self, x: Array, y: Array, setback: Array) -> Array:
        """Lines, a zebra crossing, and stretches of the road that were laid at another time."""
        chance = self._chance
        road = self.roads[0]
        along, across = road.coordinates(x, y)
        from_line = np.abs((across + 1.7) % 3.4 - 1.7)
        is_paint = (from_line < 0.07) & (along % 9 < chance(3, 10)) & (setback < -2)
        is_paint &= chance.happens(0.5 if road.half_width < 5 else 0.9)
        is_paint |= (np.abs(setback + 0.35) < 0.08) & chance.happens(0.3)
        is_crossing = np.abs(along - chance(-25, 25)) < 1.8
        is_paint |= is_crossing & (across % 1 < 0.5) & chance.happens(0.2)
        is_patch = chance.noise(1)(along / chance(10, 40), across / chance(4, 12)) > chance(0.3, 2)
        factor = np.where(is_paint, chance(1.5, 3), np.where(is_patch, chance(0.75, 1.3), 1))
        return np.where(setback < 0, factor, 1)

    def _nearest(self, x: Array, y: Array) -> tuple[Array, Array, Array]:
        """The setback, the plot, and a depth into the road that flattens towards its middle."""
        setback = np.full_like(x, 1e3)
        plot = np.zeros(x.shape, np.intp)
        for road, plots in zip(self.roads, self._plot_at, strict=True):
            along, across = road.coordinates(x, y)
            own = np.abs(across) - road.half_width + 3 * np.maximum(road.start - along, 0)
            place = (along + _EXTENT).clip(0, 2 * _EXTENT - 1).astype(np.intp)
            plot = np.where(own < setback, plots.take(place + (across > 0) * 2 * _EXTENT), plot)
            corner = np.square(np.maximum(self._corner - np.abs(own - setback), 0))
            setback = np.minimum(setback, own) - corner / (4 * self._corner)
        width = min(self.roads[0].half_width, 7)
        depth = (-setback).clip(0, width)
        return setback, plot, depth * (1 - depth / (2 * width)) * 1.5

    def _cross_section(self, plot: Plot) -> tuple[Array, Array]:
        """The rise and the cover at each setback. The first entry is the road's."""
        chance = self._chance
        setback = np.arange(-_STEP, _DEPTH, _STEP, dtype=np.float32)
        rise = plot.kerb + plot.crossfall * setback.clip(0, plot.edge)
        covers = np.zeros(len(setback), np.intp)
        own = chance.pick(_GROUNDS[plot.use])
        strips = [(0.0, plot.verge_use), (plot.verge, "paving"), (plot.edge, own)]
        if own in ("scrub", "meadow", "bed") and chance.happens(0.6):
            strips[2:] = [(plot.edge, "grass"), (plot.edge + chance(0.5, 3), own)]
        if own == "paving":
            rise += chance(-0.04, 0.1) * (setback - plot.edge).clip(0, 6) * (plot.use == "drive")
            strips.append((plot.edge + chance(5, 12), "grass"))
        ends = [start for start, _ in strips[1:]] + [_DEPTH]
        for (start, use), end in zip(strips, ends, strict=True):
            inside = (setback > start - _STEP / 2) & (setback < end)
            if end > start:
                covers[inside] = len(self._covers)
                cover = self._cover(use)
                self._covers.append(cover)
                depth = np.minimum(setback - start, end - setback)[inside]
                rise[inside] += cover.tufts * chance(1, 3.5) * np.minimum(depth / 0.3 + 0.3, 1)
                rise[inside] -= 0.8 * plot.kerb * (use == "parking")
        if own != "paving" and plot.use != "yard" and chance.happens(0.5):  # A bank, or a ditch.
            rise += chance(-0.4, 1) * ((setback - plot.edge) / chance(1, 5)).clip(0, 1)
        rise[0] = 0
        return rise, covers

    def _cover(self, use: str) -> Cover:
        chance = self._chance
        green = self._green * chance(0.88, 1.12)
        paving = self._paving * chance(0.92, 1.08)
        if use == "paving":
            return Cover(SIDEWALK, paving, 0.06, chance.log_uniform(0.002, 0.01))
        if use in ("parking", "yard"):
            gravel = chance.log_uniform(0.002, 0.01) * chance.happens(0.4)
            return Cover(GROUND, chance(0.15, 0.4), 0.08, chance.log_uniform(0.002, 0.012), gravel)
        if use in ("grass", "meadow"):
            tufts = (
                chance.log_uniform(0.005, 0.028)
                if use == "grass"
                else chance.log_uniform(0.012, 0.05)
            )
            return Cover(TERRAIN, green, 0.13, chance.log_uniform(0.006, 0.03), tufts, 2.5 * tufts)
        tufts = chance.log_uniform(0.05, 0.16)
        return Cover(BUSH, green * 0.92, 0.25, tufts * 0.7, tufts, chance(0.08, 0.25))
