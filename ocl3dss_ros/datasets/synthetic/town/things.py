"""Cars, people, poles, and the small things that stand about."""

from collections.abc import Iterator

from ....core.scan import UNLABELLED
from ..rays import Form, Shape
from .chance import Chance
from .classes import CAR, OBJECT, PERSON, POLE
from .surfaces import Finish, part

_REFLECTOR = Finish(1.5)


def car(chance: Chance) -> Iterator[Shape]:
    """From a hatchback to a van, facing x."""
    is_van = chance.happens(0.12)
    length, width = chance(3.6, 4.8) + 0.6 * is_van, chance(1.65, 1.9)
    waist, top = (
        (chance(1, 1.2), chance(1.8, 2.2)) if is_van else (chance(0.8, 1), chance(1.4, 1.7))
    )
    paint = Finish(chance.scale(0.08, 0.45), 0.3, 0.35, chance(0.2, 0.8), 0.015, chance(0.2, 0.7))
    body = paint._replace(taper_x=0.06, taper_y=0.04)
    yield part("box", CAR, (length + 0.1, width, waist - 0.18), body, (0, 0, 0.2))
    cabin = length * (0.85 if is_van else chance(0.62, 0.8))
    x = -(length - cabin) / 2 * chance(0.3, 0.9)
    taper = 0.15 if is_van else chance(0.3, 0.5)
    glass = Finish(0.2, 0.4, 0.4, 0.6, 0.02, 0.4, taper, 0.22, -0.12)
    size = (cabin, width - 0.08, top - waist + 0.05)
    yield part("box", CAR, size, glass, (x, 0, waist - 0.15), chance.scale(0.4, 2))
    roof = (cabin * (1 - taper), width * 0.74, 0.12)
    yield part("box", CAR, roof, paint, (x - 0.12, 0, top - 0.12), chance(0, 1.5))
    yield part("box", CAR, (0.25, width - 0.5, 0.35), Finish(0.12, 0.3), (0, 0, waist - 0.05))
    for end in (-1, 1):
        tyre = Finish(0.12, 0.4, 0.3, 0.3, rounding=0.6)
        yield part("box", CAR, (0.62, width + 0.02, 0.64), tyre, (0.31 * end * length, 0, -0.02))
        yield part("box", CAR, (0.06, 0.5, 0.12), _REFLECTOR, (end * (length / 2 + 0.03), 0, 0.42))


def person(chance: Chance) -> Iterator[Shape]:
    """Standing or walking, facing x."""
    tall = chance(1.5, 1.95) if chance.happens(0.9) else chance(1.1, 1.5)
    stride, build = chance(0, 0.35), chance(0.85, 1.25) * tall / 1.75
    legs, coat = (Finish(chance.scale(0.1, 0.5), 0.2, 0.2, lumps=0.015) for _ in range(2))
    for side in (-1, 1):
        size, at = (0.18 * build, 0.17 * build, 0.52 * tall), (side * stride, side * 0.1, 0.0)
        yield part("cylinder", PERSON, size, legs._replace(lean=-side * stride), at)
        at = (-side * stride * 0.6, side * 0.25 * build, 0.44 * tall)
        arm = coat._replace(lean=side * stride * 0.6)
        yield part("cylinder", PERSON, (0.11, 0.1, 0.37 * tall), arm, at)
    size = (0.3 * build, 0.43 * build, 0.37 * tall)
    yield part("cylinder", PERSON, size, coat, (0, 0, 0.48 * tall))
    yield part("ellipsoid", PERSON, (0.21, 0.18, 0.27), Finish(0.22, 0.3), (0, 0, tall - 0.27))


def pole(chance: Chance) -> Iterator[Shape]:
    """A street lamp, a signpost or a bollard. A sign itself has no class."""
    kind = chance.pick({"lamp": 4, "sign": 4, "bollard": 1.2})
    girth, height = {
        "lamp": (chance(0.12, 0.26), chance(4, 9)),
        "sign": (chance(0.07, 0.11), chance(2.2, 3.3)),
        "bollard": (chance(0.08, 0.16), chance(0.8, 1.2)),
    }[kind]
    steel = Finish(chance(0.2, 0.5), 0.3, 0.2, chance(0, 0.3), lean=chance(-0.08, 0.08))
    yield part("cylinder", POLE, (girth, girth, height + 0.2), steel, (0, 0, -0.2))
    if kind == "lamp" and chance.happens(0.5):
        yield part("box", POLE, (0.15, 1.6, 0.15), steel, (0, -0.8, height))
    if kind == "sign" or (kind == "lamp" and chance.happens(0.25)):
        size = (0.04, chance(0.4, 0.8), chance(0.4, 0.9))
        yield part("box", UNLABELLED, size, _REFLECTOR, (0.07, 0, min(height, 3.2) - 0.5))


def bicycle(chance: Chance) -> Iterator[Shape]:
    """A parked one, facing x."""
    finish = Finish(chance.scale(0.08, 0.4), 0.4, gloss=0.3, lumps=0.02)
    for x in (-0.52, 0.52):
        yield part("ellipsoid", OBJECT, (0.7, 0.08, 0.7), finish, (x, 0, 0), 0.12)
    yield part("box", OBJECT, (0.9, 0.1, 0.65), finish, (0, 0, 0.3), 0.2)
    yield part("box", OBJECT, (0.08, 0.6, 0.08), finish, (0.4, 0, 1))


def bench(chance: Chance) -> Iterator[Shape]:
    """With a back or without."""
    length, finish = chance(1.4, 2), Finish(chance(0.15, 0.45))
    yield part("box", OBJECT, (length, 0.45, 0.07), finish, (0, 0, 0.4))
    for end in (-0.4, 0.4):
        yield part("box", OBJECT, (0.08, 0.4, 0.4), finish, (end * length, 0, 0))
    if chance.happens(0.7):
        yield part("box", OBJECT, (length, 0.06, 0.3), finish, (0, 0.25, 0.55))


def clutter(chance: Chance) -> Iterator[Shape]:
    """A bin, a box, a cabinet, a barrel or a cone."""
    finish = Finish(chance.scale(0.1, 0.6), gloss=chance(0, 0.1))
    kind = chance.pick({"bin": 3, "box": 3, "cabinet": 1, "barrel": 1, "cone": 0.7})
    size = {
        "bin": (chance(0.5, 0.65), chance(0.55, 0.75), chance(0.9, 1.15)),
        "box": (chance(0.35, 1), chance(0.35, 0.8), chance(0.35, 0.9)),
        "cabinet": (chance(0.7, 1.3), chance(0.35, 0.6), chance(0.9, 1.4)),
        "barrel": (0.58, 0.58, chance(0.7, 1)),
        "cone": (0.35, 0.35, chance(0.5, 0.8)),
    }[kind]
    taper = {"bin": -0.15, "cone": 0.85}.get(kind, 0)
    form: Form = "cylinder" if kind in ("barrel", "cone") else "box"
    yield part(form, OBJECT, size, finish._replace(taper_x=taper, taper_y=taper))
