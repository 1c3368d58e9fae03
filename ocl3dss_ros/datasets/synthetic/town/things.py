"""What stands in the town: buildings, fences, plants, cars, people, poles and clutter.

A thing is a few plain shapes, each with a finish that bends its form and varies its surface.
Rays are cast at the plain shape, and the hits are then moved. Its shadow stays as it was.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ....core.scan import UNLABELLED, Array
from ..rays import Form, Shape, Triple
from .chance import Chance, RayDraws
from .classes import BUILDING, CAR, FENCE, OBJECT, PERSON, POLE, TRUNK, VEGETATION

_FOOTING = 2  # How far walls go under the ground, which may slope.


class Finish(NamedTuple):
    """How a shape's form is bent and its surface varies. Lengths are in metres."""

    reflectivity: float
    speckle: float = 0.1  # The deviation of its logarithm from ray to ray.
    mottle: float = 0.1  # The same, from patch to patch.
    gloss: float = 0  # The share of the rays that it mirrors away, all but a trace.
    lumps: float = 0
    rounding: float = 0  # From 0 for a box, to 1 for an ellipsoid.
    taper_x: float = 0  # The share of its length that it loses towards the top.
    taper_y: float = 0
    lean: float = 0  # How far its top is moved along x.
    windows: float = 0  # Their share of a wall's length.
    recess: float = 0
    relief: float = 0  # Of ledges, panels and doors.


_REFLECTOR = Finish(1.5)


def part(
    form: Form,
    label: int,
    size: Triple,
    finish: Finish,
    at: Triple = (0, 0, 0),
    porosity: float = 0,
) -> Shape:
    """A shape in its thing's frame, with the middle of its base at `at`."""
    return Shape(form, (at[0], at[1], at[2] + size[2] / 2), size, 0, label, finish, porosity)


def apply_finish(
    chance: Chance, draws: RayDraws, shapes: Sequence[Shape], hit: Array, xyz: Array
) -> tuple[Array, Array]:
    """The moved hits, with a row for each axis, and their reflectivity: 0 where no ray returns."""
    table = np.array([(*s.centre, *s.size, s.yaw, *s.paint) for s in shapes], np.float32)
    rows = table.T.take(hit, axis=1)
    centre = rows[:3]
    half = rows[3:6] / 2
    cos, sin = np.cos(rows[6]), np.sin(rows[6])
    finish = Finish(*rows[7:])
    x, y, z = xyz - centre
    local = np.array([cos * x + sin * y, cos * y - sin * x, z])
    is_window = _is_window(local, half, finish.windows, hit)
    unit = local / half
    radius = np.sqrt(np.sqrt(np.square(np.square(unit)).sum(axis=0)))
    local *= 1 + finish.rounding * (np.abs(unit).max(axis=0) / (radius + 1e-6) - 1)
    up = (unit[2] + 1) / 2
    x = local[0] * (1 - finish.taper_x * up) + finish.lean * up
    y = local[1] * (1 - finish.taper_y * up)
    moved = centre + np.array([cos * x - sin * y, sin * x + cos * y, local[2]])
    moved += finish.lumps * np.array([chance.noise(size, 3)(*xyz) for size in (1.3, 1.3, 1.8)])

    pane_draw = draws.uniform()
    # Through a pane a ray meets the frame, a curtain, the room, or nothing.
    depth = is_window * (finish.recess + (pane_draw < 0.2) * np.abs(draws.normal()) * 1.5)
    depth += finish.relief * np.rint(0.8 * chance.noise(2.2, 3)(xyz[0], xyz[1], 0.7 * xyz[2]))
    moved[:2] += depth * xyz[:2] / np.hypot(*xyz[:2])
    patches = chance.noise(0.9, 3)(*xyz)
    variation = finish.speckle * draws.normal() + (finish.mottle + 0.4 * is_window) * patches
    reflectivity = finish.reflectivity * np.exp(variation)
    gloss = np.where(is_window, 0.35, finish.gloss)
    is_mirrored = (draws.uniform() + 0.2 * patches < gloss) & (gloss > 0)
    reflectivity *= np.where(is_mirrored, 0.04, 1) * ~(is_window & (pane_draw > 0.75))
    return moved, reflectivity


def _is_window(local: Array, half: Array, share: Array | float, hit: Array) -> Array:
    """Which hits are on a window. The rows' spacing and height differ from shape to shape."""
    is_front = half[1] - np.abs(local[1]) < half[0] - np.abs(local[0])
    along = np.where(is_front, local[0], local[1])
    spacing = 2.2 + hit * 0.618 % 1 * 2
    height = (local[2] + half[2] - hit * 0.414 % 1) % 2.9
    return (along / spacing % 1 < share) & (height < 1.4)


def building(chance: Chance, length: float, depth: float, height: float) -> Iterator[Shape]:
    """A building with windows, a roof, and what juts from its front, which faces -y."""
    plain = Finish(chance(0.22, 0.6), chance(0.05, 0.22), chance(0.03, 0.25), lumps=chance(0, 0.02))
    plain = plain._replace(relief=chance.log_uniform(0.02, 0.18))
    wall = plain._replace(windows=chance(0.2, 0.6) * chance.happens(0.85), recess=chance(0.08, 0.3))
    yield part("box", BUILDING, (length, depth, height + _FOOTING), wall, (0, 0, -_FOOTING))
    if chance.happens(0.7):
        tiles = Finish(chance(0.12, 0.4), taper_y=1, taper_x=0.5 * chance.happens(0.3))
        yield part("box", BUILDING, (length + 0.6, depth + 1, chance(2, 4)), tiles, (0, 0, height))
    for _ in range(chance.pick({0: 2, 1: 3, 2: 2, 4: 1})):
        x = chance(-0.45, 0.45) * length
        width = chance(1.2, 4.5)
        jut = chance.log_uniform(0.3, 3)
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
        size = (length, chance(0.2, 0.4), chance.log_uniform(0.4, 1.6) + 0.5)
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
    """A length of guard rail."""
    steel = Finish(chance(0.25, 0.45), 0.2, gloss=0.1)
    yield part("box", FENCE, (length, 0.1, 0.33), steel, (0, 0, chance(0.38, 0.5)))
    yield part("box", FENCE, (0.1, 0.1, 0.7), steel, (0, 0.1, 0))


def tree(chance: Chance) -> Iterator[Shape]:
    """A broadleaf of any age, or a conifer."""
    girth = chance(0.14, 0.8)
    clear = chance(1.5, 3.8)
    crown = min(2 + 9 * girth * chance(0.5, 1.2), 8)
    bark = Finish(chance(0.24, 0.42), 0.3, 0.15, lumps=chance(0.01, 0.05), taper_x=0.2, taper_y=0.2)
    bark = bark._replace(lean=chance(-0.4, 0.4))
    yield part("cylinder", TRUNK, (girth, girth, clear + 1.3), bark, (0, 0, -0.3))
    if chance.happens(0.4):
        for side in (-1, 1):
            limb = bark._replace(lean=side * chance(0.3, 1.2))
            fork = clear * chance(0.4, 0.9)
            yield part("cylinder", TRUNK, (0.6 * girth, 0.6 * girth, 2), limb, (0, 0, fork))
    leaves = _leaves(chance, chance(0.1, 0.25))
    if chance.happens(0.15):
        cone = leaves._replace(taper_x=0.9, taper_y=0.9)
        size = (crown, crown, chance(4, 10))
        yield part("cylinder", VEGETATION, size, cone, (0, 0, chance(0.2, 2)), chance(0.3, 0.8))
        return
    porosity = chance.log_uniform(0.4, 2)
    for _ in range(3):
        at = (chance(-0.3, 0.3) * crown, chance(-0.3, 0.3) * crown, clear + chance(-0.4, 1))
        size = (crown * chance(0.5, 1), crown * chance(0.5, 1), crown * chance(0.5, 1.1))
        yield part("ellipsoid", VEGETATION, size, leaves, at, porosity)


def bush(chance: Chance) -> Iterator[Shape]:
    """A few clumps of leaves down to the ground."""
    width = chance.log_uniform(0.8, 4.5)
    porosity = chance.log_uniform(0.04, 0.3)
    leaves = _leaves(chance, width * chance(0.015, 0.05))
    for _ in range(2):
        size = (width * chance(0.7, 1.3), width * chance(0.7, 1.3), width * chance(0.6, 1.5))
        at = (chance(-0.4, 0.4) * width, chance(-0.4, 0.4) * width, -size[2] * chance(0.1, 0.4))
        yield part("ellipsoid", VEGETATION, size, leaves, at, porosity)


def hedge(chance: Chance, length: float) -> Iterator[Shape]:
    """A length of hedge, clipped or overgrown."""
    size = (length + 0.3, chance(0.6, 1.6), chance(1, 3))
    leaves = _leaves(chance, chance.log_uniform(0.035, 0.16))._replace(taper_y=chance(0, 0.4))
    yield part(
        "box", VEGETATION, size, leaves, (0, size[1] / 2, -0.3), chance.log_uniform(0.07, 0.3)
    )


def _leaves(chance: Chance, lumps: float) -> Finish:
    return Finish(chance(0.25, 0.4), chance(0.2, 0.35), 0.1, lumps=lumps)


def car(chance: Chance) -> Iterator[Shape]:
    """A car, from a hatchback to a van, facing x."""
    is_van = chance.happens(0.12)
    length = chance(3.6, 4.8) + 0.6 * is_van
    width = chance(1.65, 1.9)
    waist = chance(1, 1.2) if is_van else chance(0.8, 1)
    top = chance(1.8, 2.2) if is_van else chance(1.4, 1.7)
    paint = Finish(chance.log_uniform(0.08, 0.45), speckle=0.3, mottle=0.35, lumps=0.015)
    paint = paint._replace(gloss=chance(0.2, 0.8), rounding=chance(0.2, 0.7))
    body = paint._replace(taper_x=0.06, taper_y=0.04)
    yield part("box", CAR, (length + 0.1, width, waist - 0.18), body, (0, 0, 0.2))
    cabin = length * (0.85 if is_van else chance(0.62, 0.8))
    x = -(length - cabin) / 2 * chance(0.3, 0.9)
    taper = 0.15 if is_van else chance(0.3, 0.5)
    glass = Finish(0.2, speckle=0.4, mottle=0.4, gloss=0.6, lumps=0.02, rounding=0.4)
    glass = glass._replace(taper_x=taper, taper_y=0.22, lean=-0.12)
    size = (cabin, width - 0.08, top - waist + 0.05)
    yield part("box", CAR, size, glass, (x, 0, waist - 0.15), chance.log_uniform(0.4, 2))
    roof = (cabin * (1 - taper), width * 0.74, 0.12)
    yield part("box", CAR, roof, paint, (x - 0.12, 0, top - 0.12), chance(0, 1.5))
    yield part("box", CAR, (0.25, width - 0.5, 0.35), Finish(0.12, 0.3), (0, 0, waist - 0.05))
    for end in (-1, 1):
        tyre = Finish(0.12, 0.4, 0.3, 0.3, rounding=0.6)
        yield part("box", CAR, (0.62, width + 0.02, 0.64), tyre, (0.31 * end * length, 0, -0.02))
        yield part("box", CAR, (0.06, 0.5, 0.12), _REFLECTOR, (end * (length / 2 + 0.03), 0, 0.42))


def person(chance: Chance) -> Iterator[Shape]:
    """A person, standing or walking, facing x."""
    height = chance(1.5, 1.95) if chance.happens(0.9) else chance(1.1, 1.5)
    stride = chance(0, 0.35)
    build = chance(0.85, 1.25) * height / 1.75
    legs, coat = (Finish(chance.log_uniform(0.1, 0.5), 0.2, 0.2, lumps=0.015) for _ in range(2))
    for side in (-1, 1):
        size = (0.18 * build, 0.17 * build, 0.52 * height)
        at = (side * stride, side * 0.1, 0.0)
        yield part("cylinder", PERSON, size, legs._replace(lean=-side * stride), at)
        at = (-side * stride * 0.6, side * 0.25 * build, 0.44 * height)
        arm = coat._replace(lean=side * stride * 0.6)
        yield part("cylinder", PERSON, (0.11, 0.1, 0.37 * height), arm, at)
    size = (0.3 * build, 0.43 * build, 0.37 * height)
    yield part("cylinder", PERSON, size, coat, (0, 0, 0.48 * height))
    yield part("ellipsoid", PERSON, (0.21, 0.18, 0.27), Finish(0.22, 0.3), (0, 0, height - 0.27))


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
    """A parked bicycle, facing x."""
    finish = Finish(chance.log_uniform(0.08, 0.4), 0.4, gloss=0.3, lumps=0.02)
    for x in (-0.52, 0.52):
        yield part("ellipsoid", OBJECT, (0.7, 0.08, 0.7), finish, (x, 0, 0), 0.12)
    yield part("box", OBJECT, (0.9, 0.1, 0.65), finish, (0, 0, 0.3), 0.2)
    yield part("box", OBJECT, (0.08, 0.6, 0.08), finish, (0.4, 0, 1))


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
    """A bin, a box, a cabinet, a barrel or a cone."""
    finish = Finish(chance.log_uniform(0.1, 0.6), gloss=chance(0, 0.1))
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
