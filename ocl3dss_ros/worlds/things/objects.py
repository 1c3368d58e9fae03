"""Benches, clutter, rocks and logs."""

from collections.abc import Iterator

from ...core.kinds import OBJECT
from ...datasets.synthetic.rays import Form, Shape
from ..chance import Chance
from ..finish import Finish, part


def bench(chance: Chance) -> Iterator[Shape]:
    """A bench, with a back or without."""
    length = chance(1.4, 2)
    finish = Finish(chance(0.15, 0.45))
    yield part("box", OBJECT, (length, 0.45, 0.07), finish, (0, 0, 0.4))
    for end in (-0.4, 0.4):
        yield part("box", OBJECT, (0.08, 0.4, 0.4), finish, (end * length, 0, 0))
    if chance.happens(0.7):
        yield part("box", OBJECT, (length, 0.06, 0.3), finish, (0, 0.25, 0.55))


def clutter(chance: Chance) -> Iterator[Shape]:
    """A bin, a box, a cabinet, a barrel, a cone, a post or a skip."""
    finish = Finish(chance.log_uniform(0.1, 0.6), gloss=chance(0, 0.1))
    kind = chance.pick(
        {"bin": 3, "box": 3, "cabinet": 1, "barrel": 1, "cone": 0.7, "post": 1, "skip": 0.4}
    )
    size = {
        "bin": (chance(0.5, 0.65), chance(0.55, 0.75), chance(0.9, 1.15)),
        "box": (chance(0.35, 1), chance(0.35, 0.8), chance(0.35, 0.9)),
        "cabinet": (chance(0.7, 1.3), chance(0.35, 0.6), chance(0.9, 1.4)),
        "barrel": (0.58, 0.58, chance(0.7, 1)),
        "post": (chance(0.25, 0.5), chance(0.25, 0.6), chance(1.1, 2.2)),
        "skip": (chance(1.3, 3.5), chance(1, 1.8), chance(1.1, 1.7)),
        "cone": (0.35, 0.35, chance(0.5, 0.8)),
    }[kind]
    taper = {"bin": -0.15, "cone": 0.85}.get(kind, 0)
    form: Form = "cylinder" if kind in ("barrel", "cone") else "box"
    yield part(form, OBJECT, size, finish._replace(taper_x=taper, taper_y=taper))


def debris(chance: Chance) -> Iterator[Shape]:
    """A rock, a log, a stump or a bale."""
    finish = Finish(chance(0.2, 0.45), 0.2, lumps=chance(0.01, 0.06), rounding=chance(0.5, 1))
    girth = chance.log_uniform(0.3, 1.3)
    size = {
        "rock": (girth * chance(1, 1.8), girth * chance(1, 1.5), girth),
        "log": (chance(2, 7), 0.5 * girth, 0.6 * girth),
        "stump": (0.5, 0.5, 0.6 * girth + 0.2),
        "bale": (1.2, 1.4, 1.4),
    }[chance.pick({"rock": 3, "log": 2, "stump": 1, "bale": 0.3})]
    yield part("box", OBJECT, size, finish, (0, 0, -0.05))
