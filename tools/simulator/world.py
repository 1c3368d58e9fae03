"""A world: its ground, what stands on it and what moves."""

import itertools
import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ocl3dss_ros.core.kinds import ROAD, TERRAIN
from ocl3dss_ros.core.scan import Array
from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.datasets.synthetic.rays import Shape, placed
from ocl3dss_ros.worlds.casting import Cover
from ocl3dss_ros.worlds.chance import Chance
from ocl3dss_ros.worlds.places import class_ids
from ocl3dss_ros.worlds.town.land import Land, Road
from ocl3dss_ros.worlds.town.layout import furnish

from . import casting
from .ground import Patch, Puddle, Rectangle
from .motion import Motion
from .things import Mover

_TOWN_EXTENT = 64  # The ground is laid out this far from the origin. Beyond, its rim goes on.
_TOWN_CELL = 0.1
_TOWN_STEEPNESS = 0.25  # A ray's steps over the ground allow for slopes up to this.
_CLEAR = 2.0  # In metres. No thing has its middle nearer to the lane's.
_ASPHALT = Cover(ROAD, reflectivity=0.22, speckle=0.05, bumps=0)
_LAWN = Cover(TERRAIN, reflectivity=0.37, speckle=0.13, bumps=0, porosity=0.04)
_MOMENT = 0.01  # The seconds over which a mover's velocity is taken.


class Terrain(NamedTuple):
    """The ground before any patch, as square grids round the origin."""

    heights: Array
    cover_at: Array
    covers: Array  # A column for each `Cover`.
    cell: float
    steepness: float
    lane: Road  # Its middle line passes through the origin.


class Hits(NamedTuple):
    """What each ray meets. A ray that meets nothing has an infinite range."""

    ranges: Array
    labels: Array
    reflectivity: Array
    instance: Array
    on_ground: Array


class World:
    """Make one with `flat` or `town`, and `add` to it at any time."""

    def __init__(self, terrain: Terrain, shapes: Iterable[Shape] = ()) -> None:
        self._terrain = terrain
        self.shapes = list(shapes)
        self.patches: list[Patch] = []
        self.puddles: list[Puddle] = []
        self.movers: list[Mover] = []
        """A mover's instance is its place here, counted from 1."""

    @classmethod
    def flat(cls, lawns: Sequence[Rectangle] = ()) -> "World":
        """Bare, level ground at z = 0, without an end. The `lawns` are short grass on it."""
        covers = np.array([_ASPHALT, _LAWN], np.float32).T
        cell = _TOWN_CELL if lawns else 1.0
        axis = np.arange(-_TOWN_EXTENT, _TOWN_EXTENT + cell / 2, cell) if lawns else np.zeros(2)
        cover_at = np.zeros((len(axis), len(axis)), np.uint16)
        for lawn in lawns:
            cover_at[lawn.contains(axis[:, None], axis)] = 1
        heights = np.zeros(cover_at.shape, np.float32)
        return cls(Terrain(heights, cover_at, covers, cell, 0.0, Road(0, 0, 0, 0, 0, 0)))

    @classmethod
    def town(cls, seed: int = 0) -> "World":
        """A random town, 128 m across, with a clear lane."""
        terrain, shapes = _town(seed)
        kept = []
        # The parts of a thing follow each other and share its yaw.
        for _, group in itertools.groupby(shapes, key=lambda shape: shape.yaw):
            parts = list(group)
            _, across = terrain.lane.coordinates(*np.array(parts[0].centre[:2]))
            if abs(across) >= _CLEAR:
                kept += parts
        return cls(terrain, kept)

    def add(self, *additions: Shape | Patch | Puddle | Mover | list) -> "World":
        """Add shapes, patches, puddles and movers, or lists of them."""
        kinds = {Shape: self.shapes, Patch: self.patches, Puddle: self.puddles, Mover: self.movers}
        for addition in additions:
            if isinstance(addition, list):
                self.add(*addition)
            else:
                kinds[type(addition)].append(addition)
        return self

    def along_road(self, speed: float, start: float = 0, left: float = 0) -> Motion:
        """Along the lane through the origin, or `left` of it. A negative speed comes towards us."""

        def at(time: float) -> tuple[float, float, float]:
            x, y, yaw = self._terrain.lane.beside(start + speed * time, 1, left)
            return x, y, yaw + math.pi * (speed < 0)

        return at

    def height(self, x: ArrayLike, y: ArrayLike) -> Array:
        """The ground's true height, with its patches."""
        x, y = np.broadcast_arrays(np.asarray(x, float), np.asarray(y, float))
        terrain = self._terrain
        heights = casting.heights_at(terrain.heights, terrain.cell, x.flatten(), y.flatten())
        return heights.reshape(x.shape) + self.rise(x, y)

    def rise(self, x: Array, y: Array) -> Array:
        """How far the patches raise the ground. It is negative in a drop."""
        return sum((patch.rise_at(x, y) for patch in self.patches), np.zeros(np.shape(x)))

    def drop_edges(self, spacing: float = 0.1) -> Array:
        """N x 3 places along the upper rims of the pits, docks and stairwells."""
        drops = [patch.area for patch in self.patches if patch.is_drop]
        rims = [np.empty((0, 3))]
        for area in drops:
            x, y = area.outline(spacing, margin=1e-6)
            is_rim = ~np.any([other.contains(x, y) for other in drops], axis=0)
            rims.append(np.column_stack([x, y, self.height(x, y)])[is_rim])
        return np.concatenate(rims)

    def mover_solids(self, instance: int, time: float) -> Array:
        """A mover's parts at that time, as a table with the fields of `casting.SOLID`."""
        parts, motion = self.movers[instance - 1]
        x, y, yaw = np.transpose([motion(time), motion(time + _MOMENT)])
        z = self.height(x, y)
        table = casting.solids(parts)
        table["x"], table["y"] = placed(x[0], y[0], yaw[0], table["x"], table["y"])
        table["z"] += z[0]
        table["yaw"] += yaw[0]
        table["vx"], table["vy"], table["vz"] = np.diff([x, y, z])[:, 0] / _MOMENT
        table["instance"] = instance
        return table

    def cast(
        self,
        origins: Array,
        directions: Array,
        times: Array,
        limit: float,
        rng: np.random.Generator,
    ) -> Hits:
        """Cast rays, each at its own time within a sweep, no farther than `limit`."""
        terrain = self._terrain
        ranges = np.full(len(origins), float(limit))
        patches = [
            (area.x, area.y, math.cos(area.yaw), math.sin(area.yaw), *area[3:], rise, slope)
            for area, rise, slope, _ in self.patches
        ]
        casting.cast_at_ground(
            terrain.heights,
            terrain.cell,
            terrain.steepness,
            np.array(patches, float).reshape(-1, 8),
            origins,
            directions,
            ranges,
        )
        middle = float(times.mean())
        movers = [self.mover_solids(number + 1, middle) for number in range(len(self.movers))]
        table = np.concatenate([casting.solids(self.shapes), *movers])
        draws = rng.random(len(ranges))
        rows = casting.cast_at_solids(table, origins, directions, times - middle, draws, ranges)
        on_shape = rows >= 0
        on_ground = ~on_shape & (ranges < limit)
        cover = self._cover(origins[:, :2] + ranges[:, None] * directions[:, :2])
        # A ray goes some way into grass and scrub, whose height is that of their middle.
        ranges += on_ground * cover.porosity * (rng.exponential(size=len(ranges)) - 0.5)
        ranges[~on_shape & ~on_ground] = np.inf
        instance = np.zeros(len(ranges), np.uint32)
        rows = rows[on_shape]
        instance[on_shape] = table["instance"][rows]
        for name in ("label", "reflectivity", "speckle"):
            getattr(cover, name)[on_shape] = table[name][rows]
        reflectivity = cover.reflectivity * np.exp(cover.speckle * rng.normal(size=len(ranges)))
        return Hits(ranges, cover.label.astype(np.uint16), reflectivity, instance, on_ground)

    def _cover(self, places: Array) -> Cover:
        terrain = self._terrain
        last = len(terrain.cover_at) - 1
        i, j = np.rint(places / terrain.cell + last / 2).clip(0, last).astype(np.intp).T
        return Cover(*terrain.covers.take(terrain.cover_at[i, j], axis=1))


@lru_cache(maxsize=4)
def _town(seed: int) -> tuple[Terrain, list[Shape]]:
    """A town, turned and lowered so that its main road runs along x through the origin."""
    chance = Chance(keyed_rng(seed, "simulated town"))
    land = Land(chance, is_on_road=True)
    road = land.roads[0]
    count = round(2 * _TOWN_EXTENT / _TOWN_CELL) + 1
    axis = np.linspace(-_TOWN_EXTENT, _TOWN_EXTENT, count, dtype=np.float32)
    strips = [  # Small arrays stay in the cache.
        land.at(*placed(0, 0, road.heading, x[:, None], axis))[:2] for x in np.array_split(axis, 64)
    ]
    heights, cover_at = map(np.concatenate, zip(*strips, strict=True))
    level = float(heights[count // 2, count // 2])
    shapes = [
        shape._replace(
            centre=(*placed(0, 0, -road.heading, *shape.centre[:2]), shape.centre[2] - level),
            yaw=shape.yaw - road.heading,
            label=int(class_ids("street", np.array(shape.label))),
        )
        for shape in furnish(chance, land)
    ]
    # The lane keeps its distance from the road's middle, so it bends more on the inside.
    _, left = road.coordinates(np.zeros(()), np.zeros(()))
    lane = Road(0, 0, 0, road.bend / (1 - 2 * road.bend * float(left)), 0, 0)
    heights = (heights - level).astype(np.float32)
    cover_at = cover_at.astype(np.uint16)
    land.covers[0] = class_ids("street", land.covers[0].astype(int))
    return Terrain(heights, cover_at, land.covers, _TOWN_CELL, _TOWN_STEEPNESS, lane), shapes
