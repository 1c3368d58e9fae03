"""What stands where: each plot gets the things that suit its use."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ..rays import Shape, placed
from . import things
from .chance import Chance
from .land import Land, Plot

_SECTION = 3.0  # The length in which fences and hedges follow the ground.
_MAX_DISTANCE = 62  # Nothing stands farther from the sensor.


class _Site(NamedTuple):
    """A thing's place. It is left out if it would stand on another road, or on the sensor."""

    x: float
    y: float
    yaw: float
    least_setback: float
    radius: float
    parts: Iterable[Shape]


def furnish(chance: Chance, land: Land) -> list[Shape]:
    """All the shapes that stand on the land."""
    amounts = {name: chance.log_uniform(0.35, 2) for name in ("cars", "plants", "trees", "fences")}
    plots = [plot for plot in land.plots if plot.end > plot.road.start]
    sites = [site for plot in plots for site in _PlotLayout(chance, plot, amounts).sites]
    x, y = np.array([(site.x, site.y) for site in sites], np.float32).T
    heights, _, setbacks = land.at(x, y)
    shapes = []
    for site, z, setback in zip(sites, heights.tolist(), setbacks.tolist(), strict=True):
        distance = math.hypot(site.x, site.y)
        if setback < site.least_setback or not site.radius < distance < _MAX_DISTANCE:
            continue
        for shape in site.parts:
            u, v, w = shape.centre
            centre = (*placed(site.x, site.y, site.yaw, u, v), z + w)
            shapes.append(shape._replace(centre=centre, yaw=site.yaw))
    return shapes


class _PlotLayout:
    """The sites of one plot."""

    def __init__(self, chance: Chance, plot: Plot, amounts: dict[str, float]) -> None:
        self._chance = chance
        self._plot = plot
        self._amounts = amounts
        self.sites: list[_Site] = []
        self._add_street()
        if depth := self._add_building():
            self._add_boundary()
        self._add_grounds(depth)

    def _add_street(self) -> None:
        chance = self._chance
        plot = self._plot
        trees = self._amounts["trees"]
        is_rural = plot.use in ("meadow", "thicket")
        if plot.verge and plot.verge_use == "parking":
            self._park_cars(plot.verge / 2, 0.6, is_across=plot.verge > 3)
        elif plot.use != "drive" and not is_rural:
            self._park_cars(chance(-1.1, 0.1), 0.22 * self._amounts["cars"], is_across=False)
        if plot.verge and plot.verge_use in ("grass", "bed"):
            self._scatter(things.tree, 0.1 * trees, 0.4 * plot.verge, 0.6 * plot.verge)
        self._scatter(things.car, 0.008, -plot.road.half_width, -1.5, radius=4, turn=0.05)
        self._scatter(things.tree, 0.015 * trees, 0.5, 1)
        self._scatter(things.pole, 0.06, 0.3, plot.edge + 0.6)
        self._scatter(things.person, 0.02, -1, plot.edge + 1)
        self._scatter(things.clutter, 0.02, -0.5, plot.edge + 1)
        thing = chance.pick({things.bench: 1, things.bicycle: 1})
        self._scatter(thing, 0.005, 0.5, plot.edge + 0.5)

    def _add_boundary(self) -> None:
        chance = self._chance
        plot = self._plot
        fences = self._amounts["fences"]
        odds = {"house": (1, 1.3, 1), "block": (4, 0.6, 0.8), "drive": (1, 0.2, 0)}
        none, fenced, hedged = odds.get(plot.use, (4, 1, 0.5))
        kind = chance.pick({None: none, things.fence: fenced * fences, things.hedge: hedged})
        setback = plot.edge + chance.log_uniform(0.05, 1.2)
        if kind is None and plot.use == "meadow" and chance.happens(0.3):
            kind = things.guard_rail
            setback = chance(0.4, 1.2)
        rows = [kind] if kind else []
        if kind is things.fence and chance.happens(0.3):
            rows.append(things.hedge)
        length = plot.end - plot.start
        count = math.ceil(length / _SECTION)
        for number, row in enumerate(rows):
            parts = list(row(chance, length / count))
            for along in plot.start + (np.arange(count) + 0.5) * length / count:
                self._add(parts, along, setback + 0.3 * number, 1.6)
        if plot.use in ("house", "yard") and chance.happens(0.5):
            parts = list(chance.pick({things.fence: fences, things.hedge: 1})(chance, _SECTION))
            for step in range(int(chance(2, 6))):
                self._add(parts, plot.start, setback + _SECTION * (step + 0.5), 2, math.pi / 2)

    def _add_building(self) -> float:
        """Add the plot's building, if any, and return the depth of the open ground before it."""
        chance = self._chance
        plot = self._plot
        length = plot.end - plot.start
        depth = chance(8, 13)
        if plot.use == "block":
            front = chance(1, 6) * chance.happens(0.4)
            height = chance(6, 18)
        elif plot.use == "house":
            front = chance(2, 10)
            height = chance(3, 7.5)
            length = length * chance(0.55, 0.85)
        elif plot.use == "drive":
            front = chance(4, 12)
            height = chance(2.4, 3.2)
            depth = 6
        else:
            front = chance(12, 35)
            height = chance(4, 10)
            if not chance.happens(0.7 if plot.use == "yard" else 0.15):
                return 30
        middle = (plot.start + plot.end) / 2
        setback = plot.edge + front + depth / 2
        parts = things.building(chance, length, depth, height)
        self._add(parts, middle, setback, depth / 2 + 0.5)
        return front

    def _add_grounds(self, depth: float) -> None:
        plot = self._plot
        amounts = self._amounts
        near = plot.edge + 0.8
        far = plot.edge + depth
        if plot.use in ("yard", "drive"):
            self._park_cars(near + self._chance(2, 4), 0.3 * amounts["cars"], is_across=True)
            self._scatter(things.clutter, 0.04, near, far)
            self._scatter(things.person, 0.02, near, far)
        elif depth > 1:
            densities = {"thicket": (0.6, 0.2), "meadow": (0.03, 0.03), "park": (0.1, 0.2)}
            bushes, trees = densities.get(plot.use, (0.25, 0.06))
            bushes *= amounts["plants"]
            self._scatter(things.bush, bushes, near + 0.7, min(far, near + 12), 2.5)
            self._scatter(things.tree, trees * amounts["trees"], near, far)
        self._scatter(things.tree, 0.04, far + 4, far + 20)

    def _park_cars(self, setback: float, share: float, is_across: bool) -> None:
        chance = self._chance
        gap = 2.7 if is_across else 5.6
        for along in np.arange(self._plot.start + gap / 2, self._plot.end - gap / 3, gap):
            if chance.happens(share):
                turn = math.pi * (chance.happens(0.5) + is_across / 2) + chance(-0.06, 0.06)
                self._add(things.car(chance), along + chance(-0.2, 0.2), setback, 3, turn)

    def _scatter(
        self,
        thing: Callable[[Chance], Iterator[Shape]],
        per_metre: float,
        near: float,
        far: float,
        radius: float = 1.2,
        turn: float = math.pi,
    ) -> None:
        plot = self._plot
        for _ in range(self._chance.rng.poisson(per_metre * (plot.end - plot.start))):
            along = self._chance(plot.start, plot.end)
            setback = self._chance(near, far)
            self._add(thing(self._chance), along, setback, radius, self._chance(-turn, turn))

    def _add(
        self, parts: Iterable[Shape], along: float, setback: float, radius: float, turn: float = 0
    ) -> None:
        x, y, yaw = self._plot.road.beside(float(along), self._plot.side, setback)
        least = min(setback - 0.4, self._plot.edge + 2 * radius)
        self.sites.append(_Site(x, y, yaw + turn, least, radius, parts))
