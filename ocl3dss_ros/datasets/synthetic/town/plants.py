"""Trees, bushes and hedges."""

from collections.abc import Iterator

from ..rays import Shape
from .chance import Chance
from .classes import TRUNK, VEGETATION
from .surfaces import Finish, part


def tree(chance: Chance) -> Iterator[Shape]:
    """A broadleaf of any age, or a conifer."""
    girth, clear = chance(0.14, 0.8), chance(1.5, 3.8)
    crown = min(2 + 9 * girth * chance(0.5, 1.2), 8)
    bark = Finish(chance(0.24, 0.42), 0.3, 0.15, lumps=chance(0.01, 0.05), taper_x=0.2, taper_y=0.2)
    bark = bark._replace(lean=chance(-0.4, 0.4))
    yield part("cylinder", TRUNK, (girth, girth, clear + 1.3), bark, (0, 0, -0.3))
    if chance.happens(0.4):
        for side in (-1, 1):
            limb, fork = bark._replace(lean=side * chance(0.3, 1.2)), clear * chance(0.4, 0.9)
            yield part("cylinder", TRUNK, (0.6 * girth, 0.6 * girth, 2), limb, (0, 0, fork))
    leaves = _leaves(chance, chance(0.1, 0.25))
    if chance.happens(0.15):
        cone, size = leaves._replace(taper_x=0.9, taper_y=0.9), (crown, crown, chance(4, 10))
        yield part("cylinder", VEGETATION, size, cone, (0, 0, chance(0.2, 2)), chance(0.3, 0.8))
        return
    porosity = chance.scale(0.4, 2)
    for _ in range(3):
        at = (chance(-0.3, 0.3) * crown, chance(-0.3, 0.3) * crown, clear + chance(-0.4, 1))
        size = (crown * chance(0.5, 1), crown * chance(0.5, 1), crown * chance(0.5, 1.1))
        yield part("ellipsoid", VEGETATION, size, leaves, at, porosity)


def bush(chance: Chance, largest: float = 4.5) -> Iterator[Shape]:
    """A few clumps of leaves down to the ground."""
    width, porosity = chance.scale(0.8, largest), chance.scale(0.04, 0.3)
    leaves = _leaves(chance, width * chance(0.015, 0.05))
    for _ in range(2):
        size = (width * chance(0.7, 1.3), width * chance(0.7, 1.3), width * chance(0.6, 1.5))
        at = (chance(-0.4, 0.4) * width, chance(-0.4, 0.4) * width, -size[2] * chance(0.1, 0.4))
        yield part("ellipsoid", VEGETATION, size, leaves, at, porosity)


def hedge(chance: Chance, length: float) -> Iterator[Shape]:
    """A length of it, clipped or overgrown."""
    size = (length + 0.3, chance(0.6, 1.6), chance(1, 3))
    leaves = _leaves(chance, chance.scale(0.035, 0.16))._replace(taper_y=chance(0, 0.4))
    yield part("box", VEGETATION, size, leaves, (0, size[1] / 2, -0.3), chance.scale(0.07, 0.3))


def _leaves(chance: Chance, lumps: float) -> Finish:
    return Finish(chance(0.25, 0.4), chance(0.2, 0.35), 0.1, lumps=lumps)
