"""A shape's finish, and what it does to the hits on the shape.

A thing is a few plain shapes, each with a finish that bends its form and varies its surface.
Rays are cast at the plain shape, and the hits are then moved. Its shadow stays as it was.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.scan import Array
from ..datasets.synthetic.rays import Form, Shape, Triple
from .chance import Chance, RayDraws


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
    sway: float = 0  # How far its top is moved along y.


REFLECTOR = Finish(1.5)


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
    y = local[1] * (1 - finish.taper_y * up) + finish.sway * up
    moved = centre + np.array([cos * x - sin * y, sin * x + cos * y, local[2]])
    grain = chance.log_uniform(0.7, 1.7)
    moved += finish.lumps * np.array([chance.noise(grain * k, 3)(*xyz) for k in (1, 1, 1.4)])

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
