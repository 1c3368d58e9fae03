"""The town's ground: its height and its cover at any position."""

from typing import NamedTuple

import numpy as np

from ....core.scan import Array
from .chance import Chance
from .classes import GROUND, ROAD, SIDEWALK, TERRAIN, VEGETATION
from .roads import EXTENT, Plot, draw_district, draw_plots, draw_roads

_STEP, _DEPTH = 0.04, 30
"""A plot's cross-section has an entry every so many metres, up to that far from the kerb."""
_GROUNDS: dict[str, dict[str, float]] = {
    "block": {"paving": 2, "grass": 1, "bed": 0.3},
    "house": {"grass": 4, "bed": 1},
    "drive": {"paving": 1},
    "yard": {"yard": 1},
    "park": {"grass": 1},
    "meadow": {"meadow": 1},
    "thicket": {"scrub": 1},
}
"""For each use of a plot, the odds of what covers its own ground."""


class Cover(NamedTuple):
    """What the ground is made of. Lengths are in metres."""

    label: int
    reflectivity: float
    speckle: float  # The deviation of its logarithm from ray to ray.
    bumps: float
    tufts: float = 0
    porosity: float = 0


class Land:
    """Roads and plots on hills. The sensor stands over the origin."""

    def __init__(self, chance: Chance, is_on_road: bool) -> None:
        self._chance, self.district = chance, draw_district(chance)
        self.roads = draw_roads(chance)
        main = self.roads[0]
        setback = -chance(1.2, main.half_width)
        if not is_on_road:
            setback = chance.pick({setback: 1, chance(0, 3): 1.5, chance(3, 14): 1})
        x, y, _ = main.beside(0, 1, setback)
        self.roads = [road._replace(x=road.x - x, y=road.y - y) for road in self.roads]
        self.plots: list[Plot] = []
        self._plot_at = np.zeros((len(self.roads), 2, 2 * EXTENT), np.intp)
        for number, road in enumerate(self.roads):
            for side in (-1, 1):
                for plot in draw_plots(chance, self.district, road, side):
                    start = int(plot.start) + EXTENT
                    self._plot_at[number, int(side > 0), start:] = len(self.plots)
                    self.plots.append(plot)
        self._asphalt = chance(0.17, 0.32)
        self._paving, self._green = self._asphalt * chance(1.05, 1.3), chance(0.32, 0.42)
        self._covers = [Cover(ROAD, self._asphalt, 0.05, chance(0.001, 0.011))]
        rises, covers = zip(*map(self._cross_section, self.plots), strict=True)
        self._rises, self._cover_at = np.array(rises), np.array(covers)
        self.covers = np.array(self._covers, np.float32).T
        self._edges = np.array([plot.edge for plot in self.plots], np.float32)
        self._corner, self._camber = chance(1.5, 9), chance(0, 0.04)
        self._hills, self._relief = chance.field(130), chance.scale(0.1, 2.5)
        self._banks, self._bank_width = chance.field(60), chance(2, 9)
        self._steepness = chance.scale(0.015, 0.16) * (3 if self.district == "country" else 1)
        self._swell, self._bumps, self._tufts = map(chance.field, (7, 2, 0.6))

    def at(self, x: Array, y: Array) -> tuple[Array, Array, Array]:
        """The height, the index of the cover, and the metres behind the nearest kerb."""
        setback, plot, crown = self._nearest(x, y)
        entry = (setback / _STEP + 1).clip(0, self._rises.shape[1] - 1).astype(np.intp)
        entry += plot * self._rises.shape[1]
        cover = self._cover_at.take(entry)
        behind = (setback - self._edges.take(plot) - 0.3).clip(0, self._bank_width)
        bumps, tufts = self.covers[3].take(cover), self.covers[4].take(cover)
        height = self._relief * self._hills(x, y) + self._rises.take(entry) + self._camber * crown
        height += behind * self._steepness * (self._banks(x, y) + 0.3)
        height += (0.006 + bumps) * self._swell(x, y) + bumps * self._bumps(x, y)
        return height + tufts * self._tufts(x, y), cover, setback

    def _nearest(self, x: Array, y: Array) -> tuple[Array, Array, Array]:
        """The setback, the plot, and a depth into the road that flattens towards its middle."""
        setback, plot = np.full_like(x, 1e3), np.zeros(x.shape, np.intp)
        for road, plots in zip(self.roads, self._plot_at, strict=True):
            along, across = road.coordinates(x, y)
            own = np.abs(across) - road.half_width + 3 * np.maximum(road.start - along, 0)
            place = (along + EXTENT).clip(0, 2 * EXTENT - 1).astype(np.intp)
            plot = np.where(own < setback, plots.take(place + (across > 0) * 2 * EXTENT), plot)
            corner = np.square(np.maximum(self._corner - np.abs(own - setback), 0))
            setback = np.minimum(setback, own) - corner / (4 * self._corner)
        width = self.roads[0].half_width
        depth = (-setback).clip(0, width)
        return setback, plot, depth * (1 - depth / (2 * width)) * 1.5

    def _cross_section(self, plot: Plot) -> tuple[Array, Array]:
        """The rise and the cover at each setback. The first entry is the road's."""
        chance, setback = self._chance, np.arange(-_STEP, _DEPTH, _STEP, dtype=np.float32)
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
                self._covers.append(cover := self._cover(use))
                depth = np.minimum(setback - start, end - setback)[inside]
                rise[inside] += cover.tufts * chance(1, 3.5) * np.minimum(depth / 0.3 + 0.3, 1)
                rise[inside] -= 0.8 * plot.kerb * (use == "parking")
        if own != "paving" and plot.use != "yard" and chance.happens(0.5):  # A bank, or a ditch.
            rise += chance(-0.4, 1) * ((setback - plot.edge) / chance(1, 5)).clip(0, 1)
        rise[0] = 0
        return rise, covers

    def _cover(self, use: str) -> Cover:
        chance = self._chance
        green, paving = self._green * chance(0.88, 1.12), self._paving * chance(0.92, 1.08)
        if use == "paving":
            return Cover(SIDEWALK, paving, 0.06, chance.scale(0.002, 0.01))
        if use in ("parking", "yard"):
            gravel = chance.scale(0.002, 0.01) * chance.happens(0.4)
            return Cover(GROUND, chance(0.15, 0.4), 0.08, chance.scale(0.002, 0.012), gravel)
        if use in ("grass", "meadow"):
            tufts = chance.scale(0.005, 0.028) if use == "grass" else chance.scale(0.012, 0.05)
            return Cover(TERRAIN, green, 0.13, chance.scale(0.006, 0.03), tufts, 2.5 * tufts)
        tufts = chance.scale(0.05, 0.16)
        return Cover(VEGETATION, green * 0.92, 0.25, tufts * 0.7, tufts, chance(0.08, 0.25))
