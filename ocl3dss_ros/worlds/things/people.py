"""People, on foot, seated or on a bicycle. Each faces x."""

from collections.abc import Iterator

from ...core.kinds import PERSON
from ...datasets.synthetic.rays import Shape
from ..chance import Chance
from ..finish import Finish, part
from .vehicles import bicycle


def person(chance: Chance) -> Iterator[Shape]:
    """A person who stands or walks, and may carry a bag or wear a long coat."""
    height = chance(1.52, 1.95) if chance.happens(0.92) else chance(1.1, 1.5)
    build = chance(0.85, 1.3) * height / 1.75
    stride = chance(0.05, 0.38) * chance.happens(0.7)
    hip = 0.5 * height
    trousers = _cloth(chance)._replace(taper_x=-0.6, taper_y=-0.55)
    for side in (-1, 1):
        leg = trousers._replace(lean=-side * stride, sway=-side * 0.02)
        at = (side * stride, side * 0.11, 0.0)
        yield part("cylinder", PERSON, (0.13 * build, 0.12 * build, hip + 0.03), leg, at)
    if chance.happens(0.2):
        coat = _cloth(chance)._replace(taper_x=0.2, taper_y=0.15)
        yield part("cylinder", PERSON, (0.4 * build, 0.47 * build, 0.45), coat, (0, 0, hip - 0.4))
    if chance.happens(0.2):
        yield part("box", PERSON, (0.35, 0.15, 0.35), _cloth(chance), (0, 0.33, chance(0.35, 0.9)))
    yield from _upper_body(chance, height, build, hip, chance(-0.03, 0.1), 0.6 * stride)


def seated(chance: Chance) -> Iterator[Shape]:
    """A person on a seat that is 45 cm high."""
    trousers = _cloth(chance)._replace(rounding=0.7)
    yield part("box", PERSON, (0.5, 0.38, 0.16), trousers, (0.18, 0, 0.45))
    for side in (-1, 1):
        yield part("cylinder", PERSON, (0.13, 0.12, 0.5), trousers, (0.4, side * 0.11, 0))
    yield from _upper_body(chance, chance(1.55, 1.9), chance(0.85, 1.25), 0.48, chance(0, 0.2), 0)


def cyclist(chance: Chance) -> Iterator[Shape]:
    """A person on a bicycle."""
    for shape in bicycle(chance):
        x, y, z = shape.centre
        yield shape._replace(centre=(x + 0.2, y, z))
    trousers = _cloth(chance)._replace(taper_x=-0.5, taper_y=-0.4)
    for side, foot in ((-1, chance(0.1, 0.25)), (1, chance(0.25, 0.45))):
        leg = trousers._replace(lean=-foot)
        yield part("cylinder", PERSON, (0.15, 0.12, 1 - foot), leg, (foot, side * 0.15, foot))
    yield from _upper_body(chance, chance(1.5, 1.8), chance(0.85, 1.2), 0.92, chance(0.1, 0.45), 0)


def _upper_body(
    chance: Chance, height: float, build: float, hip: float, stoop: float, swing: float
) -> Iterator[Shape]:
    """The trunk, arms and head of a person who is that tall when upright."""
    trunk = 0.36 * height
    top = _cloth(chance)
    size = (0.27 * build, 0.41 * build, trunk)
    yield part("box", PERSON, size, top._replace(rounding=0.9, lean=stoop), (0, 0, hip - 0.03))
    for side in (-1, 1):
        hand = stoop * 1.5 + side * swing + chance(-0.03, 0.25) * chance.happens(0.4)
        arm = top._replace(lean=stoop - hand, sway=-side * 0.05)
        at = (hand, side * 0.26 * build, hip - 0.08)
        yield part("cylinder", PERSON, (0.11 * build, 0.1 * build, trunk), arm, at)
    if chance.happens(0.25):
        pack = _cloth(chance)._replace(rounding=0.8)
        yield part("box", PERSON, (0.2, 0.32, 0.45), pack, (stoop / 2 - 0.2, 0, hip + 0.1))
    head = Finish(chance(0.12, 0.4), 0.3)
    yield part("ellipsoid", PERSON, (0.22, 0.18, 0.29), head, (1.1 * stoop, 0, hip + trunk - 0.05))


def _cloth(chance: Chance) -> Finish:
    reflectivity = chance(0.25, 0.6) if chance.happens(0.75) else chance(0.05, 0.25)
    return Finish(reflectivity, 0.2, 0.15, lumps=0.012)
