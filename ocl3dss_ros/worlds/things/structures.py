"""Buildings, fences and poles."""

from collections.abc import Iterator

from ...core.kinds import BUILDING, FENCE, POLE
from ...datasets.synthetic.rays import Shape
from ..chance import Chance
from ..finish import REFLECTOR, Finish, part

_FOOTING = 2  # How far walls go under the ground, which may slope.


def building(chance: Chance, length: float, depth: float, height: float) -> Iterator[Shape]:
    """A building with windows, a roof, and what juts from its front, which faces -y."""
    plain = Finish(chance(0.18, 0.6), chance(0.05, 0.22), chance(0.03, 0.25), lumps=chance(0, 0.03))
    plain = plain._replace(relief=chance.log_uniform(0.01, 0.2))
    wall = plain._replace(windows=chance(0.2, 0.7) * chance.happens(0.7), recess=chance(0.08, 0.4))
    yield part("box", BUILDING, (length, depth, height + _FOOTING), wall, (0, 0, -_FOOTING))
    if chance.happens(0.7):
        tiles = Finish(chance(0.12, 0.4), taper_y=1, taper_x=0.5 * chance.happens(0.3))
        yield part("box", BUILDING, (length + 0.6, depth + 1, chance(2, 4)), tiles, (0, 0, height))
    for _ in range(chance.pick({0: 2, 1: 3, 2: 2, 4: 1.5})):
        x = chance(-0.45, 0.45) * length
        width = chance(1.2, 4.5)
        jut = chance.log_uniform(0.3, 3)
        kind = chance.pick(
            {"bay": 3, "balcony": 2, "steps": 1, "pipe": 1, "awning": 0.7, "column": 0.5}
        )
        size, base, finish = {
            "bay": ((width, jut, chance(2.3, height) + _FOOTING), -_FOOTING, wall),
            "balcony": ((width, 2.2, chance(0.2, 1.1)), chance(2.2, 3.4), plain),
            "steps": ((width, jut, chance(0.3, 1.1) + _FOOTING), -_FOOTING, plain),
            "awning": ((2 * width, chance(2, 6), chance(0.15, 0.5)), chance(2.3, 3.5), plain),
            "column": ((chance(0.4, 0.9), chance(0.5, 1.2), height), 0, plain),
            "pipe": ((chance(0.1, 0.5), 0.35, height), 0, plain),
        }[kind]
        yield part("box", BUILDING, size, finish, (x, -depth / 2, base))


def fence(chance: Chance, length: float) -> Iterator[Shape]:
    """A length of boards, pickets, mesh or rails, or a garden wall."""
    kind = chance.pick({"boards": 2, "pickets": 3, "mesh": 1.5, "wall": 2, "rails": 1})
    finish = Finish(chance(0.18, 0.42), chance(0.1, 0.4), gloss=chance(-0.1, 0.15))
    finish = finish._replace(lumps=chance(0, 0.03), relief=chance(0, 0.04))
    height = chance(1, 1.9) if kind in ("boards", "mesh") else chance(0.7, 1.4)
    height += chance(0.3, 0.8) * chance.happens(0.08)
    if kind == "wall":
        if chance.happens(0.4):
            pillar = (chance(0.3, 0.55), chance(0.35, 0.55), chance(1.6, 2.4))
            yield part("box", FENCE, pillar, finish, (length / 2, 0, -0.5))
        size = (length, chance(0.2, 0.4), chance.log_uniform(0.4, 1.8) + 0.5)
        yield part("box", FENCE, size, finish, (0, 0, -0.5))
        return
    post = chance(0.06, 0.14) if chance.happens(0.8) else chance(0.2, 0.5)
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
    """A length of guard rail."""
    steel = Finish(chance(0.25, 0.45), 0.2, gloss=0.1)
    yield part("box", FENCE, (length, 0.1, 0.33), steel, (0, 0, chance(0.38, 0.5)))
    yield part("box", FENCE, (0.1, 0.1, 0.7), steel, (0, 0.1, 0))


def pole(chance: Chance) -> Iterator[Shape]:
    """A street lamp, a signpost, a bollard, or a mast for traffic lights or wires."""
    kind = chance.pick({"lamp": 4, "sign": 4, "bollard": 1.2, "mast": 1})
    girth, height = {
        "lamp": (chance(0.12, 0.26), chance(4, 9)),
        "sign": (chance(0.07, 0.11), chance(2.2, 3.3)),
        "mast": (chance(0.22, 0.4), chance(6, 10)),
        "bollard": (chance(0.08, 0.16), chance(0.8, 1.2)),
    }[kind]
    steel = Finish(chance(0.2, 0.5), 0.3, 0.2, chance(0, 0.3), lean=chance(-0.08, 0.08))
    yield part("cylinder", POLE, (girth, girth, height + 0.2), steel, (0, 0, -0.2))
    if kind == "lamp" and chance.happens(0.5):
        yield part("box", POLE, (0.15, 1.6, 0.15), steel, (0, -0.8, height))
    if kind == "mast" and chance.happens(0.6):
        arm = chance(3, 9)
        yield part("box", POLE, (0.2, arm, 0.2), steel, (0, -arm / 2, 5.8))
        for at in ((0, -arm, 5), (0, -arm / 2, 5), (0.3, 0, 2.5)):
            yield part("box", POLE, (0.35, 0.4, 1.1), steel._replace(lean=0), at)
    if kind == "sign" or (kind == "lamp" and chance.happens(0.25)):
        size = (0.04, chance(0.4, 0.8), chance(0.4, 0.9))
        yield part("box", POLE, size, REFLECTOR, (0.07, 0, min(height, 3.2) - 0.5))
