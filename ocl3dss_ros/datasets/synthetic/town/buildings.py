"""Buildings, and the fences and walls round them. A front faces -y."""

from collections.abc import Iterator

from ..rays import Shape
from .chance import Chance
from .classes import BUILDING, FENCE
from .surfaces import Finish, part

_FOOTING = 2
"""How far walls go under the ground, which may slope."""


def building(chance: Chance, length: float, depth: float, height: float) -> Iterator[Shape]:
    """With windows, a roof, and what juts from its front."""
    plain = Finish(chance(0.22, 0.6), chance(0.05, 0.22), chance(0.03, 0.25), lumps=chance(0, 0.02))
    plain = plain._replace(relief=chance.scale(0.02, 0.18))
    wall = plain._replace(windows=chance(0.2, 0.6) * chance.happens(0.85), recess=chance(0.08, 0.3))
    yield part("box", BUILDING, (length, depth, height + _FOOTING), wall, (0, 0, -_FOOTING))
    if chance.happens(0.7):
        tiles = Finish(chance(0.12, 0.4), taper_y=1, taper_x=0.5 * chance.happens(0.3))
        yield part("box", BUILDING, (length + 0.6, depth + 1, chance(2, 4)), tiles, (0, 0, height))
    for _ in range(chance.pick({0: 2, 1: 3, 2: 2, 4: 1})):
        x, width, jut = chance(-0.45, 0.45) * length, chance(1.2, 4.5), chance.scale(0.3, 3)
        kind = chance.pick({"bay": 3, "balcony": 2, "steps": 1, "pipe": 1})
        size, base, finish = {
            "bay": ((width, jut, chance(2.3, height) + _FOOTING), -_FOOTING, wall),
            "balcony": ((width, 2.2, chance(0.2, 1.1)), chance(2.2, 3.4), plain),
            "steps": ((width, jut, chance(0.3, 1.1) + _FOOTING), -_FOOTING, plain),
            "pipe": ((chance(0.1, 0.5), 0.35, height), 0, plain),
        }[kind]
        yield part("box", BUILDING, size, finish, (x, -depth / 2, base))


def fence(chance: Chance, length: float) -> Iterator[Shape]:
    """A length of boards, pickets, mesh or rails, or a garden wall."""
    kind = chance.pick({"boards": 3, "pickets": 3, "mesh": 1.5, "wall": 2, "rails": 1})
    finish = Finish(chance(0.18, 0.42), chance(0.1, 0.4), gloss=chance(-0.1, 0.15))
    finish = finish._replace(lumps=chance(0, 0.03), relief=chance(0, 0.04))
    height = chance(1, 1.9) if kind in ("boards", "mesh") else chance(0.7, 1.4)
    if kind == "wall":
        size = (length, chance(0.2, 0.4), chance.scale(0.4, 1.6) + 0.5)
        yield part("box", FENCE, size, finish, (0, 0, -0.5))
        return
    post = chance(0.06, 0.14) if chance.happens(0.8) else chance(0.2, 0.4)
    yield part("box", FENCE, (post, post, height + 0.35), finish, (length / 2, 0, -0.3))
    if kind == "rails":
        for top in (height, height / 2):
            yield part("box", FENCE, (length, 0.06, 0.1), finish, (0, 0, top - 0.1))
        return
    porosity = {"boards": 0.005, "pickets": chance(0.03, 0.09), "mesh": chance(0.1, 0.3)}[kind]
    yield part("box", FENCE, (length, 0.05, height + 0.2), finish, (0, 0, -0.2), porosity)
    if chance.happens(0.4):
        yield part("box", FENCE, (length, 0.25, chance(0.7, 1.1)), finish, (0, 0, -0.5))


def guard_rail(chance: Chance, length: float) -> Iterator[Shape]:
    """A length of it."""
    steel = Finish(chance(0.25, 0.45), 0.2, gloss=0.1)
    yield part("box", FENCE, (length, 0.1, 0.33), steel, (0, 0, chance(0.38, 0.5)))
    yield part("box", FENCE, (0.1, 0.1, 0.7), steel, (0, 0.1, 0))
