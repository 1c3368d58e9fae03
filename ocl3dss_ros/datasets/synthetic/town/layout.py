"""What stands where: each plot gets the things that suit its use."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ..rays import Shape
from .buildings import building, fence, guard_rail
from .chance import Chance
from .land import Land
from .plants import bush, hedge, tree
from .roads import Plot
from .things import bench, bicycle, car, clutter, person, pole

_SECTION = 3.0
"""The length in which fences and hedges follow the ground."""


class _Site(NamedTuple):
    """A thing's place. It is left out if it would stand on another road, or on the sensor."""

    x: float
    y: float
    yaw: float
    least_setback: float
    radius: float
    parts: Iterable[Shape]


def furnish(chance: Chance, land: Land, reach: float = 62) -> list[Shape]:
    """All the shapes that stand on the land."""
    amounts = {name: chance.scale(0.35, 2) for name in ("cars", "plants", "trees", "fences")}
    plots = [plot for plot in land.plots if plot.end > plot.road.start]
    sites = [site for plot in plots for site in _PlotLayout(chance, plot, amounts).sites]
    x, y = np.array([site[:2] for site in sites], np.float32).T
    heights, _, setbacks = land.at(x, y)
    shapes = []
    for site, z, setback in zip(sites, heights.tolist(), setbacks.tolist(), strict=True):
        if setback < site.least_setback or not site.radius < math.hypot(*site[:2]) < reach:
            continue
        cos, sin = math.cos(site.yaw), math.sin(site.yaw)
        for shape in site.parts:
            u, v, w = shape.centre
            centre = site.x + cos * u - sin * v, site.y + sin * u + cos * v, z + w
            shapes.append(shape._replace(centre=centre, yaw=site.yaw))
    return shapes


class _PlotLayout:
    """The sites of one plot."""

    def __init__(self, chance: Chance, plot: Plot, amounts: dict[str, float]) -> None:
        self._chance, self._plot, self._amounts = chance, plot, amounts
        self.sites: list[_Site] = []
        self._street()
        if depth := self._building():
            self._boundary()
        self._grounds(depth)

    def _street(self) -> None:
        chance, plot, amounts = self._chance, self._plot, self._amounts
        is_rural = plot.use in ("meadow", "thicket")
        if plot.verge and plot.verge_use == "parking":
            self._cars(plot.verge / 2, 0.6, is_across=plot.verge > 3)
        elif plot.use != "drive" and not is_rural:
            self._cars(chance(-1.1, 0.1), 0.22 * amounts["cars"], is_across=False)
        if plot.verge and plot.verge_use in ("grass", "bed"):
            self._scatter(tree, 0.1 * amounts["trees"], 0.4 * plot.verge, 0.6 * plot.verge)
        self._scatter(car, 0.008, -plot.road.half_width, -1.5, radius=4, turn=0.05)
        self._scatter(tree, 0.015 * amounts["trees"], 0.5, 1)
        self._scatter(pole, 0.06, 0.3, plot.edge + 0.6)
        self._scatter(person, 0.02, -1, plot.edge + 1)
        self._scatter(clutter, 0.02, -0.5, plot.edge + 1)
        self._scatter(chance.pick({bench: 1, bicycle: 1}), 0.005, 0.5, plot.edge + 0.5)

    def _boundary(self) -> None:
        chance, plot, fences = self._chance, self._plot, self._amounts["fences"]
        odds = {"house": (1, 1.3, 1), "block": (4, 0.6, 0.8), "drive": (1, 0.2, 0)}
        none, fenced, hedged = odds.get(plot.use, (4, 1, 0.5))
        kind = chance.pick({None: none, fence: fenced * fences, hedge: hedged})
        setback = plot.edge + chance.scale(0.05, 1.2)
        if kind is None and plot.use == "meadow" and chance.happens(0.3):
            kind, setback = guard_rail, chance(0.4, 1.2)
        rows = [kind] if kind else []
        if kind is fence and chance.happens(0.3):
            rows.append(hedge)
        length = plot.end - plot.start
        count = math.ceil(length / _SECTION)
        for number, row in enumerate(rows):
            parts = [*row(chance, length / count)]
            for along in plot.start + (np.arange(count) + 0.5) * length / count:
                self._add(parts, along, setback + 0.3 * number, 1.6)
        if plot.use in ("house", "yard") and chance.happens(0.5):
            parts = [*chance.pick({fence: fences, hedge: 1})(chance, _SECTION)]
            for step in range(int(chance(2, 6))):
                self._add(parts, plot.start, setback + _SECTION * (step + 0.5), 2, math.pi / 2)

    def _building(self) -> float:
        """Returns how deep the open ground in front of it is."""
        chance, plot = self._chance, self._plot
        length, depth = plot.end - plot.start, chance(8, 13)
        if plot.use == "block":
            front, height = chance(1, 6) * chance.happens(0.4), chance(6, 18)
        elif plot.use == "house":
            front, height, length = chance(2, 10), chance(3, 7.5), length * chance(0.55, 0.85)
        elif plot.use == "drive":
            front, height, depth = chance(4, 12), chance(2.4, 3.2), 6
        else:
            front, height = chance(12, 35), chance(4, 10)
            if not chance.happens(0.7 if plot.use == "yard" else 0.15):
                return 30
        middle, setback = (plot.start + plot.end) / 2, plot.edge + front + depth / 2
        self._add(building(chance, length, depth, height), middle, setback, depth / 2 + 0.5)
        return front

    def _grounds(self, depth: float) -> None:
        chance, plot, amounts = self._chance, self._plot, self._amounts
        near, far = plot.edge + 0.8, plot.edge + depth
        if plot.use in ("yard", "drive"):
            self._cars(near + chance(2, 4), 0.3 * amounts["cars"], is_across=True)
            self._scatter(clutter, 0.04, near, far)
            self._scatter(person, 0.02, near, far)
        elif depth > 1:
            bushes, trees = {"thicket": (0.6, 0.2), "meadow": (0.03, 0.03), "park": (0.1, 0.2)}.get(
                plot.use, (0.25, 0.06)
            )
            self._scatter(bush, bushes * amounts["plants"], near + 0.7, min(far, near + 12), 2.5)
            self._scatter(tree, trees * amounts["trees"], near, far)
        self._scatter(tree, 0.04, far + 4, far + 20)

    def _cars(self, setback: float, share: float, is_across: bool) -> None:
        chance, plot, gap = self._chance, self._plot, 2.7 if is_across else 5.6
        for along in np.arange(plot.start + gap / 2, plot.end - gap / 3, gap):
            if chance.happens(share):
                turn = math.pi * (chance.happens(0.5) + is_across / 2) + chance(-0.06, 0.06)
                self._add(car(chance), along + chance(-0.2, 0.2), setback, 3, turn)

    def _scatter(
        self,
        thing: Callable[[Chance], Iterator[Shape]],
        per_metre: float,
        near: float,
        far: float,
        radius: float = 1.2,
        turn: float = math.pi,
    ) -> None:
        chance, plot = self._chance, self._plot
        for _ in range(chance.rng.poisson(per_metre * (plot.end - plot.start))):
            along, setback = chance(plot.start, plot.end), chance(near, far)
            self._add(thing(chance), along, setback, radius, chance(-turn, turn))

    def _add(
        self, parts: Iterable[Shape], along: float, setback: float, radius: float, turn: float = 0
    ) -> None:
        x, y, yaw = self._plot.road.beside(float(along), self._plot.side, setback)
        least = min(setback - 0.4, self._plot.edge + 2 * radius)
        self.sites.append(_Site(x, y, yaw + turn, least, radius, parts))
