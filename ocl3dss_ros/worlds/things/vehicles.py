"""Cars, lorries and bicycles. Each faces x."""

from collections.abc import Iterator

from ...core.kinds import CAR, OBJECT
from ...datasets.synthetic.rays import Shape
from ..chance import Chance
from ..finish import REFLECTOR, Finish, part

_RUBBER = Finish(0.12, 0.4, 0.3, 0.3, rounding=0.6)


def car(chance: Chance) -> Iterator[Shape]:
    """A car, from a hatchback to a van."""
    is_van = chance.happens(0.12)
    length = chance(3.5, 5) + 0.6 * is_van
    width = chance(1.62, 1.98)
    top = chance(1.8, 2.5) if is_van else chance(1.35, 1.8)
    waist = min(top * chance(0.55, 0.64), 1.25)
    paint = Finish(chance.log_uniform(0.06, 0.5), 0.3, 0.35, lumps=chance(0.008, 0.03))
    paint = paint._replace(gloss=chance(0.1, 0.9), rounding=chance(0.2, 0.9))
    body = paint._replace(taper_x=0.06, taper_y=0.04)
    yield part("box", CAR, (length + 0.1, width, waist - 0.18), body, (0, 0, 0.2))
    cabin = length * (0.85 if is_van else chance(0.55, 0.8))
    x = -(length - cabin) / 2 * chance(0.2, 0.95)
    taper = 0.15 if is_van else chance(0.3, 0.5)
    glass = Finish(0.2, speckle=0.4, mottle=0.4, gloss=0.6, lumps=0.02, rounding=0.4)
    glass = glass._replace(taper_x=taper, taper_y=0.22, lean=-0.12)
    size = (cabin, width - 0.08, top - waist + 0.05)
    yield part("box", CAR, size, glass, (x, 0, waist - 0.15), chance.log_uniform(0.2, 3))
    roof = (cabin * (1 - taper), width * 0.74, 0.12)
    yield part("box", CAR, roof, paint, (x - 0.12, 0, top - 0.12), chance(0, 1.5))
    if is_van and chance.happens(0.5):  # It has panels for windows.
        panels = (0.65 * length, width - 0.05, top - waist)
        yield part("box", CAR, panels, body, (-0.17 * length, 0, waist - 0.05))
    yield part("box", CAR, (0.25, width - 0.5, 0.35), Finish(0.12, 0.3), (0, 0, waist - 0.05))
    for end in (-1, 1):
        yield part("box", CAR, (0.62, width + 0.02, 0.64), _RUBBER, (0.31 * end * length, 0, -0.02))
        yield part("box", CAR, (0.06, 0.5, 0.12), REFLECTOR, (end * (length / 2 + 0.03), 0, 0.42))


def lorry(chance: Chance) -> Iterator[Shape]:
    """A lorry or a bus."""
    length = chance(6, 12)
    height = chance(2.7, 3.7)
    paint = Finish(chance.log_uniform(0.1, 0.6), 0.2, 0.3, chance(0.1, 0.5), 0.01, 0.1)
    if chance.happens(0.35):
        yield part("box", CAR, (length, 2.5, 1), paint, (0, 0, 0.3))
        yield part("box", CAR, (length, 2.45, 1.2), paint._replace(gloss=0.7), (0, 0, 1.3), 0.8)
        yield part("box", CAR, (length, 2.45, 0.6), paint, (0, 0, 2.5))
    else:
        yield part("box", CAR, (length - 2, 2.45, height - 1), paint, (-1, 0, 1))
        cab = paint._replace(taper_x=0.2, rounding=0.3)
        yield part("box", CAR, (1.9, 2.2, chance(1.7, 2.5)), cab, (length / 2 - 1, 0, 0.4))
        yield part("box", CAR, (length - 1, 1.6, 0.5), _RUBBER, (0, 0, 0.5))
    for end in (-1, 1):
        yield part("box", CAR, (1, 2.4, 1), _RUBBER, (0.32 * end * length, 0, -0.02))


def bicycle(chance: Chance) -> Iterator[Shape]:
    """A bicycle or a scooter."""
    finish = Finish(chance.log_uniform(0.08, 0.4), 0.4, gloss=0.3, lumps=0.02)
    for x in (-0.52, 0.52):
        yield part("ellipsoid", OBJECT, (0.7, 0.08, 0.7), finish, (x, 0, 0), 0.12)
    yield part("box", OBJECT, (0.9, 0.1, 0.65), finish, (0, 0, 0.3), 0.2)
    if chance.happens(0.25):
        yield part("ellipsoid", OBJECT, (1.7, 0.5, 0.7), finish, (0, 0, 0.25), 0.05)
    yield part("box", OBJECT, (0.08, 0.6, 0.08), finish, (0.4, 0, 1))
