"""What stands in rooms and warehouses. A piece has its back towards -y."""

import math
from collections.abc import Iterator

import numpy as np

from ...core.kinds import FURNITURE, OBJECT, WALL
from ...datasets.synthetic import furniture
from ...datasets.synthetic.furniture import Piece
from ...datasets.synthetic.rays import Shape
from ..chance import Chance
from ..finish import Finish, part
from ..sites import moved
from .people import seated

_PART_OF_WALL = ("door", "window", "picture", "curtain")


def plain(chance: Chance) -> Finish:
    """The finish of something made."""
    reflectivity = chance.log_uniform(0.08, 0.7)
    return Finish(reflectivity, 0.08, 0.1, chance(-0.2, 0.1), chance(0, 0.006), chance(0, 0.3))


def piece(chance: Chance, kind: Piece) -> Iterator[Shape]:
    """A piece of the data set `rooms`, in another size."""
    size = np.array(kind.size) * [chance(0.7, 1.6), chance(0.8, 1.25), chance(0.88, 1.15)]
    finish = plain(chance)
    for each in kind.parts:
        spans = np.array([each.x, each.y, each.z]) * size[:, None]
        x, y = spans[:2].mean(axis=1) - size[:2] / 2
        name = each.name or kind.name
        label = (
            OBJECT if name == furniture.CLUTTER else WALL if name in _PART_OF_WALL else FURNITURE
        )
        width, depth, height = np.ptp(spans, axis=1)
        yield part(
            each.form, label, (width, depth, height), finish, (x, y, kind.lift + spans[2, 0])
        )


def chair(chance: Chance) -> Iterator[Shape]:
    """A chair on legs or on a column, in which somebody may sit."""
    width = chance(0.42, 0.6)
    cover = plain(chance)._replace(rounding=chance(0.1, 0.8))
    yield part("box", FURNITURE, (width, width, chance(0.04, 0.1)), cover, (0, 0, 0.41))
    back = (width, chance(0.04, 0.09), chance(0.3, 0.7))
    at = (0, -width / 2, chance(0.45, 0.58))
    yield part("box", FURNITURE, back, cover._replace(sway=-chance(0, 0.12)), at)
    sides = -width / 2, width / 2
    if chance.happens(0.5):
        yield part("cylinder", FURNITURE, (0.06, 0.06, 0.4), cover)
        yield part("cylinder", FURNITURE, (0.62, 0.62, 0.07), cover, (0, 0, 0.04), 0.3)
    else:
        for x in sides:
            for y in sides:
                yield part("cylinder", FURNITURE, (0.035, 0.035, 0.42), cover, (x, y, 0))
    for x in sides if chance.happens(0.55) else ():
        yield part("box", FURNITURE, (0.05, 0.8 * width, 0.04), cover, (x, 0, 0.64))
    if chance.happens(0.04):
        yield from moved(seated(chance), (0, -0.08, 0), math.pi / 2)


def table_with_chairs(chance: Chance) -> Iterator[Shape]:
    """A desk or a meeting table, with things on it."""
    length = chance.log_uniform(1, 3.6)
    depth = chance(0.65, 1.5)
    top = chance(0.7, 0.78)
    wood = plain(chance)._replace(rounding=0)
    yield part("box", FURNITURE, (length, depth, 0.04), wood, (0, 0, top - 0.04))
    for x in (-0.45 * length, 0.45 * length):
        for y in (-0.42 * depth, 0.42 * depth):
            yield part("box", FURNITURE, (0.06, 0.06, top), wood, (x, y, 0))
    for _ in range(int(chance(0, 2.5 * length))):
        at = chance(-0.4, 0.4) * length, chance(-0.3, 0.3) * depth, top
        size = chance(0.1, 0.6), chance.log_uniform(0.04, 0.35), chance.log_uniform(0.04, 0.5)
        yield from moved([part("box", OBJECT, size, plain(chance))], at, chance(-0.5, 0.5))
    for side in (-1, 1):
        for x in np.arange(0.4 - length / 2, length / 2 - 0.2, chance(0.65, 1.1)).tolist():
            if chance.happens(0.7):
                at = x, side * (depth / 2 + chance(-0.1, 0.45)), 0
                yield from moved(chair(chance), at, math.pi * (side > 0) + chance(-0.5, 0.5))


def small_thing(chance: Chance) -> Iterator[Shape]:
    """A box, a bag, a bin, a stand or a plant in a pot."""
    finish = plain(chance)
    width = chance(0.25, 0.7)
    kind = chance.pick({"box": 3, "bag": 1, "bin": 1, "stand": 1, "plant": 1.5})
    if kind in ("box", "bag"):
        size = width, chance(0.25, 0.7), chance(0.2, 1)
        yield part("box" if kind == "box" else "ellipsoid", OBJECT, size, finish)
    elif kind == "stand":
        yield part("cylinder", OBJECT, (0.05, 0.05, 1.4), finish)
        yield part("box", OBJECT, (1.6 * width, chance(0.04, 0.3), width), finish, (0, 0, 1.1))
    else:
        yield part("cylinder", OBJECT, (0.35, 0.35, chance(0.3, 0.7)), finish)
    if kind == "plant":
        size = 1.7 * width, 1.7 * width, chance(0.5, 1.6)
        yield part("ellipsoid", OBJECT, size, Finish(0.35, 0.3, lumps=0.03), (0, 0, 0.4), 0.3)


def pallet(chance: Chance) -> Iterator[Shape]:
    """A pallet, mostly with a load."""
    yield part("box", OBJECT, (1.2, 0.8, 0.14), plain(chance))
    if chance.happens(0.85):
        size = chance(0.7, 1.2), chance(0.6, 0.9), chance(0.3, 1.3)
        yield part("box", OBJECT, size, plain(chance)._replace(relief=0.03), (0, 0, 0.14))


def rack(chance: Chance, length: float, height: float) -> Iterator[Shape]:
    """A row of a warehouse's shelving, with its goods."""
    steel = plain(chance)._replace(rounding=0)
    levels = np.arange(0, height - 1, chance(1.4, 2)).tolist()
    for x in np.arange(-length / 2, length / 2 + 0.1, length / max(length // 2.7, 1)).tolist():
        for y in (-0.5, 0.5):
            yield part("box", FURNITURE, (0.09, 0.08, height), steel, (x, y, 0))
    full = chance(0.3, 0.9)
    for z in levels:
        for y in (-0.5, 0.5) if z else ():
            yield part("box", FURNITURE, (length, 0.06, 0.12), steel, (0, y, z - 0.12))
        for x in np.arange(0.7 - length / 2, length / 2 - 0.5, 1.35).tolist():
            if chance.happens(full):
                size = chance(0.7, 1.2), chance(0.8, 1.1), chance(0.4, 1.25)
                yield part("box", OBJECT, size, plain(chance), (x, 0, z))
