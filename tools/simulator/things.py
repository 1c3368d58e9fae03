"""What can be added to a world: standing shapes, and things that move.

Heights are the world's z, so on the town's hills give `base=world.height(x, y)`.
"""

import math
from typing import NamedTuple

from ocl3dss_ros.core.kinds import BUILDING, OBJECT
from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.datasets.synthetic.rays import Shape, Triple
from ocl3dss_ros.worlds.chance import Chance
from ocl3dss_ros.worlds.finish import Finish, part
from ocl3dss_ros.worlds.things import people, vehicles

from .motion import Motion

_PLAIN = Finish(reflectivity=0.35)
_SLAB = 0.2  # The thickness of walls and ceilings.


class Mover(NamedTuple):
    """A thing that follows the ground. Its parts are in its own frame, which faces x."""

    parts: tuple[Shape, ...]
    motion: Motion


def box(
    x: float, y: float, size: Triple, base: float = 0, yaw: float = 0, label: int = OBJECT
) -> Shape:
    """A box with the middle of its underside at (x, y, base)."""
    return part("box", label, size, _PLAIN, (x, y, base))._replace(yaw=yaw)


def platform(x: float, y: float, length: float, width: float, height: float) -> Shape:
    """A wide, low box. For raised ground that the robot can drive on, add a `Patch`."""
    return box(x, y, (length, width, height))


def wall(
    start: tuple[float, float], end: tuple[float, float], height: float = 3, base: float = 0
) -> Shape:
    """A wall 0.2 m thick, whose middle runs between two places."""
    x, y = ((a + b) / 2 for a, b in zip(start, end, strict=True))
    yaw = math.atan2(end[1] - start[1], end[0] - start[0])
    return box(x, y, (math.dist(start, end), _SLAB, height), base, yaw, BUILDING)


def ceiling(x: float, y: float, length: float, width: float, height: float) -> Shape:
    """A slab with its underside at that height."""
    return box(x, y, (length, width, _SLAB), height, label=BUILDING)


def car(motion: Motion, seed: int = 0) -> Mover:
    return Mover(tuple(vehicles.car(_chance(seed))), motion)


def person(motion: Motion, seed: int = 0) -> Mover:
    return Mover(tuple(people.person(_chance(seed))), motion)


def cyclist(motion: Motion, seed: int = 0) -> Mover:
    """A person on a bicycle, which has the class `object`."""
    return Mover(tuple(people.cyclist(_chance(seed))), motion)


def _chance(seed: int) -> Chance:
    return Chance(keyed_rng(seed, "mover"))
