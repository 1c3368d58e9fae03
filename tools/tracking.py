"""Simulated scenes in which a thing moves, and how well a pipeline followed it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ocl3dss_ros import Result

from . import simulator as sim

MIN_POINTS = 20  # With fewer, a thing need not be found.
LEFT = math.pi / 2


def _bus(motion: sim.Motion) -> sim.Mover:
    return sim.Mover((sim.box(0, 0, (12, 2.5, 2.9), base=0.3),), motion)


# The robot's speed, and the things. The first of those that move is the one to follow.
SCENES = {
    "a car that leads": (5, [sim.car(sim.steady(6, x=9))]),
    "a car that follows": (5, [sim.car(sim.steady(5, x=-8))]),
    "an oncoming car at 20 m/s": (5, [sim.car(sim.steady(20, x=70, y=3.5, yaw=math.pi))]),
    "a car that creeps across at 1 m/s": (0, [sim.car(sim.steady(1, x=10, y=-2, yaw=LEFT))]),
    "a bus that crosses at 3 m/s": (0, [_bus(sim.steady(3, x=14, y=-8, yaw=LEFT))]),
    "a cyclist who passes parked cars": (
        3,
        [
            sim.cyclist(sim.steady(4, x=6, y=-1.6)),
            *(sim.box(x, -3.2, (4.2, 1.8, 1.4)) for x in (12, 18, 24)),
        ],
    ),
    "a person along a wall": (
        1,
        [sim.person(sim.steady(1.3, x=6, y=1.8)), sim.wall((-5, 2.5), (40, 2.5))],
    ),
    "a person under a roof": (
        0,
        [sim.person(sim.steady(1.2, x=9, y=-3, yaw=LEFT)), sim.ceiling(9, 0, 5, 8, 2.4)],
    ),
    "a person behind a pillar": (
        0,
        [sim.person(sim.steady(1.3, x=10, y=-3.5, yaw=LEFT)), sim.box(6, 0, (0.6, 1.2, 3))],
    ),
    "two people who meet": (
        0,
        [
            sim.person(sim.steady(1.3, x=8, y=-3, yaw=LEFT)),
            sim.person(sim.steady(1.1, x=8.7, y=3, yaw=-LEFT), seed=1),
        ],
    ),
}


class Followed(NamedTuple):
    """How a mover was tracked. It is found if an object has a point IoU over 0.5 with it."""

    found: float  # The share of the scans that showed it.
    changes: int  # Of its id.
    moving: float  # The share of the finds.
    error: float  # The median, of its velocity in m/s.


def followed(world: sim.World, drive: Sequence[tuple[sim.Sweep, Result]]) -> Followed:
    """How the world's first mover was tracked."""
    motion = world.movers[0].motion
    shown = 0
    finds = []
    errors = []
    for sweep, result in drive:
        ids = result.instance[sweep.instance == 1]
        if len(ids) < MIN_POINTS:
            continue
        shown += 1
        velocity = np.subtract(motion(sweep.stamp + 0.1), motion(sweep.stamp))[:2] / 0.1
        for each in result.objects:
            if 3 * np.count_nonzero(ids == each.id) > len(ids) + each.points:
                finds.append(each)
                errors.append(np.linalg.norm(each.velocity[:2] - velocity))
    if not finds:
        return Followed(0 if shown else math.nan, 0, math.nan, math.nan)
    changes = np.count_nonzero(np.diff([each.id for each in finds]))
    moving = np.mean([each.moving for each in finds])
    return Followed(len(finds) / shown, changes, float(moving), float(np.median(errors)))
