"""What stands where: each plot gets the things that suit its use."""

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from ...datasets.synthetic.rays import Shape
from ..chance import Chance
from ..sites import Site, stood
from ..things import objects, people, plants, structures, vehicles
from .land import Land, Plot

_SECTION = 3.0  # The length in which fences and hedges follow the ground.


def furnish(chance: Chance, land: Land) -> list[Shape]:
    """All the shapes that stand on the land."""
    amounts = {name: chance.log_uniform(0.35, 2) for name in ("cars", "plants", "trees", "fences")}
    amounts["people"] = chance.log_uniform(0.4, 4.5)
    amounts["traffic"] = chance.log_uniform(0.002, 0.03 if land.roads[0].half_width < 5 else 0.1)
    amounts["rails"] = 0.8 if land.district == "motorway" else 0.2
    plots = [plot for plot in land.plots if plot.end > plot.road.start]
    layouts = [_PlotLayout(chance, plot, amounts) for plot in plots]
    return stood([site for layout in layouts for site in layout.sites], land)


class _PlotLayout:
    """The sites of one plot."""

    def __init__(self, chance: Chance, plot: Plot, amounts: dict[str, float]) -> None:
        self._chance = chance
        self._plot = plot
        self._amounts = amounts
        self.sites: list[Site] = []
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
            self._park_cars(chance(-1.1, 0.1), 0.18 * self._amounts["cars"], is_across=False)
        if plot.verge and plot.verge_use in ("grass", "bed"):
            middle = 0.4 * plot.verge, 0.6 * plot.verge
            self._scatter(plants.tree, 0.08 * trees, *middle)
            self._scatter(plants.shrub, 0.1 * (plot.verge_use == "bed"), *middle)
        self._add_traffic()
        self._scatter(vehicles.lorry, 0.002, -1.3, 0.3, 4.5, turn=0.03)
        self._scatter(plants.tree, 0.015 * trees, 0.5, 1)
        self._scatter(structures.pole, 0.06, 0.3, plot.edge + 0.6)
        self._add_people(-1, plot.edge + 0.3)
        self._scatter(objects.clutter, 0.025, -0.5, plot.edge + 1)
        self._scatter(plants.shrub, 0.02, plot.edge + 0.2, plot.edge + 2)
        thing = chance.pick({objects.bench: 1, vehicles.bicycle: 1})
        self._scatter(thing, 0.005, 0.5, plot.edge + 0.5)

    def _add_traffic(self) -> None:
        chance = self._chance
        plot = self._plot
        for lane in np.arange(1.8, max(plot.road.half_width - 1, 1.9), 3.4).tolist():
            for along in np.arange(plot.start + 3, plot.end - 2, 6.5):
                if chance.happens(min(6.5 * self._amounts["traffic"], 0.8)):
                    is_lorry = chance.happens(0.14)
                    parts = vehicles.lorry(chance) if is_lorry else vehicles.car(chance)
                    turn = chance(-0.05, 0.05)
                    self._add(parts, along + chance(-0.6, 0.6), -lane, 3 + 4 * is_lorry, turn)
        self._scatter(people.cyclist, 0.002 * self._amounts["people"], -1.5, 0.5, 2, turn=0.1)

    def _add_people(self, near: float, far: float) -> None:
        """They often walk in twos and threes."""
        chance = self._chance
        plot = self._plot
        for _ in range(
            chance.rng.poisson(0.012 * self._amounts["people"] * (plot.end - plot.start))
        ):
            along = chance(plot.start, plot.end)
            setback = chance(near, far)
            for number in range(chance.pick({1: 8, 2: 2, 3: 0.6})):
                beside = along + chance(-0.5, 0.5), setback - 0.6 * number
                self._add(people.person(chance), *beside, 1.2, chance(0, math.tau))

    def _add_boundary(self) -> None:
        chance = self._chance
        plot = self._plot
        fences = self._amounts["fences"]
        odds = {"house": (1, 1.3, 1), "block": (4, 0.6, 0.8), "drive": (1, 0.2, 0)}
        none, fenced, hedged = odds.get(plot.use, (4, 1, 0.5))
        kind = chance.pick({None: none, structures.fence: fenced * fences, plants.hedge: hedged})
        setback = plot.edge + chance.log_uniform(0.05, 1.2)
        if plot.use in ("meadow", "thicket") and chance.happens(self._amounts["rails"]):
            kind = structures.guard_rail
            setback = chance(0.4, 1.2)
        rows = [kind] if kind else []
        if kind is structures.fence and chance.happens(0.3):
            rows.append(plants.hedge)
        length = plot.end - plot.start
        count = math.ceil(length / _SECTION)
        behind = chance(0.05, 0.7)
        for number, row in enumerate(rows):
            parts = list(row(chance, length / count))
            for along in plot.start + (np.arange(count) + 0.5) * length / count:
                self._add(parts, along, setback + behind * number, 1.6)
        if plot.use in ("house", "yard") and chance.happens(0.5):
            parts = list(chance.pick({structures.fence: fences, plants.hedge: 1})(chance, _SECTION))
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
            height = chance.log_uniform(5, 28)
        elif plot.use == "house":
            front = chance(2, 10) * chance.happens(0.8)
            height = chance(3, 7.5)
            length = length * chance(0.55, 0.85)
        elif plot.use == "drive":
            front = chance(0.5, 12)
            height = chance(2.4, 3.2)
            depth = 6
        else:
            front = chance(12, 35)
            height = chance(4, 10)
            if not chance.happens(0.7 if plot.use == "yard" else 0.15):
                return 30
        middle = (plot.start + plot.end) / 2
        setback = plot.edge + front + depth / 2
        parts = structures.building(chance, length, depth, height)
        self._add(parts, middle, setback, depth / 2 + 0.5)
        return front

    def _add_grounds(self, depth: float) -> None:
        chance = self._chance
        plot = self._plot
        amounts = self._amounts
        near = plot.edge + 0.8
        far = plot.edge + depth
        if plot.use in ("yard", "drive"):
            self._park_cars(near + chance(2, 4), 0.3 * amounts["cars"], is_across=True)
            self._scatter(objects.clutter, 0.04, near, far)
            self._add_people(near, far)
            for row in range(int(chance(0, 3)) * (plot.use == "yard")):
                self._park_cars(near + 11 + 6 * row, 0.4 * amounts["cars"], is_across=True)
        elif depth > 1:
            densities = {"thicket": (0.6, 0.2), "meadow": (0.03, 0.03), "park": (0.1, 0.2)}
            bushes, trees = densities.get(plot.use, (0.25, 0.06))
            bushes *= amounts["plants"]
            self._scatter(plants.bush, bushes, near + 0.7, min(far, near + 12), 2.5)
            self._scatter(plants.shrub, 0.06, near, far)
            self._scatter(plants.tree, trees * amounts["trees"], near, far)
        self._scatter(plants.tree, 0.04, far + 4, far + 20)

    def _park_cars(self, setback: float, share: float, is_across: bool) -> None:
        chance = self._chance
        gap = 2.7 if is_across else 5.6
        for along in np.arange(self._plot.start + gap / 2, self._plot.end - gap / 3, gap):
            if chance.happens(share):
                turn = math.pi * (chance.happens(0.5) + is_across / 2) + chance(-0.06, 0.06)
                self._add(vehicles.car(chance), along + chance(-0.2, 0.2), setback, 2, turn)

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
        self.sites.append(Site(x, y, yaw + turn, least, radius, parts))
