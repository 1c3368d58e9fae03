"""Trees, bushes and hedges."""

from collections.abc import Iterator

from ...core.kinds import BUSH, TRUNK, VEGETATION
from ...datasets.synthetic.rays import Shape
from ..chance import Chance
from ..finish import Finish, part


def tree(chance: Chance) -> Iterator[Shape]:
    """A broadleaf of any age, in leaf or nearly bare, or a conifer."""
    girth = chance.log_uniform(0.13, 0.9)
    clear = chance(1.4, 3.6) if chance.happens(0.85) else chance(3.6, 7)
    crown = min(2 + 9 * girth * chance(0.5, 1.3), 9)
    lean, sway = chance(-0.4, 0.4), chance(-0.3, 0.3)
    bark = Finish(chance(0.22, 0.44), 0.3, 0.15, lumps=chance(0.01, 0.05), taper_x=0.2, taper_y=0.2)
    stem = bark._replace(lean=lean, sway=sway)
    yield part("cylinder", TRUNK, (girth, girth, clear + 1.3), stem, (0, 0, -0.3))
    leaves = _leaves(chance, chance(0.08, 0.25))
    if chance.happens(0.15):
        cone = leaves._replace(taper_x=0.9, taper_y=0.9)
        size = (crown, crown, chance(4, 12))
        yield part("cylinder", VEGETATION, size, cone, (0, 0, chance(0.2, 2)), chance(0.3, 0.8))
        return
    for _ in range(chance.pick({0: 4, 2: 3, 3: 1})):
        limb = bark._replace(lean=chance(-1.4, 1.4), sway=chance(-1.4, 1.4), taper_x=0.5)
        share = chance(0.4, 1)
        at = (0.7 * share * lean, 0.7 * share * sway, share * clear)
        yield part("cylinder", TRUNK, (0.6 * girth, 0.5 * girth, chance(1.5, 3)), limb, at)
    porosity = chance.log_uniform(0.3, 2) if chance.happens(0.85) else chance(2, 7)
    for _ in range(3):
        at = (chance(-0.35, 0.35) * crown, chance(-0.35, 0.35) * crown, clear + chance(-0.7, 1))
        size = (crown * chance(0.5, 1), crown * chance(0.5, 1), crown * chance(0.5, 1.2))
        yield part("ellipsoid", VEGETATION, size, leaves, at, porosity)


def bush(chance: Chance) -> Iterator[Shape]:
    """A few clumps of leaves down to the ground: low and wide, round, or slim like a person."""
    width = chance.log_uniform(0.6, 4.5)
    slimness = chance.pick({0.45: 1, 1: 3, 2: 0.8 * (width < 2)})
    porosity = chance.log_uniform(0.04, 0.6)
    leaves = _leaves(chance, width * chance(0.015, 0.05))
    for _ in range(chance.pick({1: 1, 2: 3})):
        height = width * slimness * chance(0.6, 1.5)
        size = (width * chance(0.7, 1.3), width * chance(0.7, 1.3), height)
        at = (chance(-0.4, 0.4) * width, chance(-0.4, 0.4) * width, -height * chance(0.1, 0.4))
        yield part("ellipsoid", BUSH, size, leaves, at, porosity)


def shrub(chance: Chance) -> Iterator[Shape]:
    """A plant of a person's size: a column, a cone, or a sapling with its crown on a stem."""
    width = chance(0.35, 1)
    leaves = _leaves(chance, chance(0.02, 0.07))._replace(taper_x=chance(0, 0.7), taper_y=0.3)
    stem = chance(0.4, 1.3) * chance.happens(0.4)
    if stem:
        yield part("cylinder", BUSH, (0.07, 0.07, stem + 0.3), Finish(0.3, 0.3))
    size = width, width * chance(0.7, 1.4), chance(1.4, 2.5) - stem
    yield part("ellipsoid", BUSH, size, leaves, (0, 0, stem - 0.15), chance.log_uniform(0.04, 0.5))


def hedge(chance: Chance, length: float) -> Iterator[Shape]:
    """A length of hedge, clipped or overgrown."""
    size = (length + 0.3, chance(0.6, 1.8), chance(0.9, 3.3))
    leaves = _leaves(chance, chance.log_uniform(0.025, 0.16))._replace(taper_y=chance(0, 0.4))
    porosity = chance.log_uniform(0.05, 0.3)
    yield part("box", BUSH, size, leaves, (0, size[1] / 2, -0.3), porosity)


def _leaves(chance: Chance, lumps: float) -> Finish:
    return Finish(chance(0.23, 0.43), chance(0.2, 0.35), 0.1, lumps=lumps)
