"""The robot that carries a lidar through a world, and the sweeps that it records."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from ocl3dss_ros.core.scan import UNLABELLED, Array, Labels, Scan
from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.datasets.synthetic.rays import Shape

from . import casting
from .lidars import Lidar, mounting, spinning
from .motion import Motion, steady
from .world import Hits, World

_KNOTS = 33  # The poses of a sweep between which each ray's is interpolated.
_HALF_WHEELBASE = 0.4  # The robot lies on the ground this far ahead, behind and to each side.
_RAIN_RANGES = (0.5, 10.0)  # Farther drops are too faint.
_RAIN_REFLECTIVITY = 0.02
_BODY_REFLECTIVITY = 0.3
_FULL_INTENSITY = 100  # Of a white, matt surface.


@dataclass(frozen=True, eq=False)
class Sweep:
    """A scan and the truth about it. Each array but `pose` has a row for each point."""

    xyz: Array
    """In the lidar's axes at each point's own time, as a driver gives them."""
    intensity: Array
    time: Array
    """Seconds after the stamp, which is the sweep's start."""
    labels: Labels
    """The town's classes. Rain, mirror images, the robot and no return are UNLABELLED."""
    instance: Array
    """Which of the world's movers, counted from 1; else 0."""
    on_ground: Array
    rain: Array
    own: Array
    mirrored: Array
    world_xyz: Array
    """The points in the world's frame, as perfect deskewing would place them."""
    stamp: float
    pose: Array
    """4 x 4, from the lidar at the stamp to the world."""

    @property
    def moving(self) -> Array:
        """Which points are on a mover, even one that stands for the moment."""
        return self.instance > 0

    @property
    def scan(self) -> Scan:
        """The points and intensities, without their times."""
        return Scan(self.xyz, self.intensity)


@dataclass(eq=False)
class Simulator:
    """A robot in a world. A sweep depends only on the seed and its number, not on earlier ones."""

    world: World
    lidar: Lidar = field(default_factory=spinning)
    motion: Motion = field(default_factory=steady)
    mount: Array = field(default_factory=mounting)
    body: Sequence[Shape] = ()
    """The robot's own parts, in the frame of its footprint. None may enclose the lidar."""
    rain: float = 0
    """The share of the rays that a drop would stop, if nothing nearer did."""
    rolling_shutter: bool = True
    """If off, every ray is cast at the stamp, and every time is 0."""
    seed: int = 0

    def footprint(self, time: float) -> Array:
        """The 4 x 4 pose of the robot's footprint in the world."""
        return self._footprints(np.array([time]))[0]

    def pose(self, time: float) -> Array:
        """The 4 x 4 pose of the lidar in the world."""
        return self.footprint(time) @ self.mount

    def sweeps(self, count: int, first: int = 0) -> Iterator[Sweep]:
        return map(self.sweep, range(first, first + count))

    def sweep(self, number: int = 0) -> Sweep:
        """The sweep that starts after so many of the lidar's periods."""
        lidar = self.lidar
        rng = keyed_rng(self.seed, "sweep", number)
        stamp = number * lidar.period
        directions, shares = lidar.rays(number)
        delays = shares * lidar.period * self.rolling_shutter
        origins, headings = self._in_world(directions, stamp, delays)
        hits = self.world.cast(origins, headings, stamp + delays, lidar.max_range, rng)
        mirrored = self._wet(hits, origins, headings, stamp + delays, rng)
        own = _intercept(hits, self._body_ranges(directions, rng), _BODY_REFLECTIVITY)
        rain = _intercept(hits, self._rain_ranges(len(directions), rng), _RAIN_REFLECTIVITY)
        ranges = hits.ranges + lidar.noise * rng.normal(size=len(directions))
        returns = (ranges >= lidar.min_range) & (ranges <= lidar.max_range)
        ranges = np.where(returns, ranges, np.nan)[:, None]
        intensity = np.rint(_FULL_INTENSITY * hits.reflectivity).clip(0, 255)
        points = {
            "xyz": (directions * ranges).astype(np.float32),
            "intensity": (intensity * returns).astype(np.float32),
            "time": delays.astype(np.float32),
            "labels": np.where(returns, hits.labels, np.uint16(UNLABELLED)),
            "instance": hits.instance * returns,
            "on_ground": hits.on_ground & returns,
            "rain": rain & returns,
            "own": own & ~rain & returns,
            "mirrored": mirrored & ~own & ~rain & returns,
            "world_xyz": origins + headings * ranges,
        }
        if not lidar.organised:
            points = {name: values.compress(returns, axis=0) for name, values in points.items()}
        return Sweep(**points, stamp=stamp, pose=self.pose(stamp))

    def _footprints(self, times: Array) -> Array:
        places = np.array([self.motion(time) for time in times.tolist()], float)
        if places.ndim == 3:
            return places
        x, y, yaw = places.T
        ahead = _HALF_WHEELBASE * np.array([np.cos(yaw), np.sin(yaw)])
        left = np.array([-ahead[1], ahead[0]])
        wheels = np.array([x, y]) + np.array([ahead, -ahead, left, -left])
        heights = self.world.height(wheels[:, 0], wheels[:, 1])
        forward = np.column_stack([*ahead, (heights[0] - heights[1]) / 2])
        up = np.cross(forward, np.column_stack([*left, (heights[2] - heights[3]) / 2]))
        poses = np.tile(np.eye(4), (len(times), 1, 1))
        for column, axis in enumerate((forward, np.cross(up, forward), up)):
            poses[:, :3, column] = axis / np.linalg.norm(axis, axis=1, keepdims=True)
        poses[:, :3, 3] = np.column_stack([x, y, heights.mean(axis=0)])
        return poses

    def _in_world(self, directions: Array, stamp: float, delays: Array) -> tuple[Array, Array]:
        """Each ray's origin and direction in the world, at its own time."""
        knots = np.linspace(delays.min(), delays.max() + 1e-9, _KNOTS)
        poses = (self._footprints(stamp + knots) @ self.mount)[:, :3]
        place = (delays - knots[0]) / (knots[1] - knots[0])
        knot = place.astype(np.intp).clip(0, _KNOTS - 2)
        each = np.diff(poses, axis=0).take(knot, axis=0)
        each *= (place - knot)[:, None, None]
        each += poses.take(knot, axis=0)
        return each[:, :, 3].copy(), np.einsum("nij,nj->ni", each[:, :, :3], directions, order="C")

    def _wet(
        self, hits: Hits, origins: Array, headings: Array, times: Array, rng: np.random.Generator
    ) -> Array:
        """Let the puddles swallow or mirror the rays on them, and say which they mirror."""
        mirrored = np.zeros(len(times), bool)
        for puddle in self.world.puddles:
            rays = np.flatnonzero(hits.on_ground)
            places = origins[rays] + hits.ranges[rays, None] * headings[rays]
            is_wet = puddle.area.contains(places[:, 0], places[:, 1])
            rays = rays[is_wet]
            onward = np.inf
            if puddle.mirrors and len(rays):
                starts = places[is_wet] + (0, 0, 1e-3)  # Clear of the ground that it has just met.
                upward = headings[rays] * (1, 1, -1)
                image = self.world.cast(starts, upward, times[rays], self.lidar.max_range, rng)
                onward = image.ranges
                hits.reflectivity[rays] = image.reflectivity / 2
                mirrored[rays] = True
            hits.ranges[rays] += onward
            hits.labels[rays] = UNLABELLED
            hits.on_ground[rays] = False
        return mirrored

    def _body_ranges(self, directions: Array, rng: np.random.Generator) -> Array:
        ranges = np.full(len(directions), np.inf)
        if self.body:
            origins = np.tile(self.mount[:3, 3], (len(ranges), 1))
            headings = directions @ self.mount[:3, :3].T
            table = casting.solids(self.body)
            delays = np.zeros(len(ranges))
            casting.cast_at_solids(
                table, origins, headings, delays, rng.random(len(ranges)), ranges
            )
        return ranges

    def _rain_ranges(self, rays: int, rng: np.random.Generator) -> Array:
        ranges = np.full(rays, np.inf)
        stopped = rng.choice(rays, rng.binomial(rays, self.rain), replace=False)
        ranges[stopped] = np.exp(rng.uniform(*np.log(_RAIN_RANGES), len(stopped)))
        return ranges


def _intercept(hits: Hits, ranges: Array, reflectivity: float) -> Array:
    """End the rays at these ranges where they are nearer, on a thing of no class, and say which."""
    is_nearer = ranges < hits.ranges
    hits.ranges[is_nearer] = ranges[is_nearer]
    hits.labels[is_nearer] = UNLABELLED
    hits.reflectivity[is_nearer] = reflectivity
    hits.instance[is_nearer] = 0
    hits.on_ground[is_nearer] = False
    return is_nearer
