"""What turns a plain shape into part of a real thing: its form is bent, and its surface varies.

Rays are cast at the plain shape, and the hits are then moved. Its shadow stays as it was.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....core.scan import Array
from ..rays import Form, Shape, Triple
from .chance import Chance, RayDice


class Finish(NamedTuple):
    """A shape's paint. Lengths are in metres."""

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


def finished(
    chance: Chance, dice: RayDice, shapes: Sequence[Shape], hit: Array, xyz: Array
) -> tuple[Array, Array]:
    """The moved hits, with a row for each axis, and their reflectivity: 0 where no ray returns."""
    table = np.array([(*s.centre, *s.size, s.yaw, *s.paint) for s in shapes], np.float32)
    rows = table.T.take(hit, axis=1)
    centre, half, cos, sin = rows[:3], rows[3:6] / 2, np.cos(rows[6]), np.sin(rows[6])
    finish, (x, y, z) = Finish(*rows[7:]), xyz - centre
    local = np.array([cos * x + sin * y, cos * y - sin * x, z])
    is_window = _is_window(local, half, finish.windows, hit)
    unit = local / half
    radius = np.sqrt(np.sqrt(np.square(np.square(unit)).sum(axis=0)))
    local *= 1 + finish.rounding * (np.abs(unit).max(axis=0) / (radius + 1e-6) - 1)
    up = (unit[2] + 1) / 2
    x = local[0] * (1 - finish.taper_x * up) + finish.lean * up
    y = local[1] * (1 - finish.taper_y * up)
    moved = centre + np.array([cos * x - sin * y, sin * x + cos * y, local[2]])
    moved += finish.lumps * np.array([chance.field(size, 3)(*xyz) for size in (1.3, 1.3, 1.8)])

    fate = dice.uniform()
    # Through a pane a ray meets the frame, a curtain, the room, or nothing.
    depth = is_window * (finish.recess + (fate < 0.2) * np.abs(dice.normal()) * 1.5)
    depth += finish.relief * np.rint(0.8 * chance.field(2.2, 3)(xyz[0], xyz[1], 0.7 * xyz[2]))
    moved[:2] += depth * xyz[:2] / np.hypot(*xyz[:2])
    patches = chance.field(0.9, 3)(*xyz)
    reflectivity = finish.reflectivity * np.exp(
        finish.speckle * dice.normal() + (finish.mottle + 0.4 * is_window) * patches
    )
    gloss = np.where(is_window, 0.35, finish.gloss)
    is_mirrored = (dice.uniform() + 0.2 * patches < gloss) & (gloss > 0)
    reflectivity *= np.where(is_mirrored, 0.04, 1) * ~(is_window & (fate > 0.75))
    return moved, reflectivity


def _is_window(local: Array, half: Array, share: Array | float, hit: Array) -> Array:
    """Rows of windows, whose spacing and height differ from shape to shape."""
    is_front = half[1] - np.abs(local[1]) < half[0] - np.abs(local[0])
    along, spacing = np.where(is_front, local[0], local[1]), 2.2 + hit * 0.618 % 1 * 2
    height = (local[2] + half[2] - hit * 0.414 % 1) % 2.9
    return (along / spacing % 1 < share) & (height < 1.4)
