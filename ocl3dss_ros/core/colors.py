"""The colour of a new class: the usual one for its name, and apart from those that are taken."""

from collections.abc import Sequence
from functools import cache
from itertools import product

import numpy as np

from .classes import Color, name_key, new_class
from .scan import Array

# Distances are those of CIELAB.
MIN_DISTANCE = 25
_MIN_LIGHTNESS = 42  # The page and RViz are dark.
_RESERVE = 1.5  # A usual colour that is not taken yet counts as so many times as far.
_MAX_SEPARATED = 64  # More colours cannot be told apart anyway.
_GREYS: tuple[Color, ...] = ((128, 128, 128), (215, 212, 205), (118, 128, 146), (255, 255, 255))
"""Those of points without a class, in clouds and on the page."""
_NAMES: dict[Color, str] = {  # Most are the starter's, which has SemanticKITTI's.
    (255, 0, 255): "road,street,asphalt,lane",
    (140, 90, 255): "sidewalk,pavement,footpath,path",
    (100, 150, 245): "car,vehicle",
    (255, 200, 0): "building,house,wall",
    (255, 120, 50): "fence",
    (0, 175, 0): "vegetation,tree,bush,hedge,plant,shrub",
    (150, 240, 80): "terrain,grass,lawn",
    (135, 60, 0): "trunk",
    (255, 240, 150): "pole",
    (255, 30, 30): "person,people,pedestrian",
    (190, 140, 90): "ground,floor,dirt,soil,mud",
    (0, 190, 220): "water,puddle",
}
_USUAL = {name: color for color, names in _NAMES.items() for name in names.split(",")}
_XYZ_OF_RGB = np.array([[0.434, 0.376, 0.19], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]])
"""Relative to white."""


def new_color(name: str, class_id: int, taken: Sequence[Color]) -> Color:
    """A colour for a class that joins those with the `taken` ones."""
    # A numbered class looks the same on every robot, whichever labels came first.
    if name == f"class {class_id}" or len(taken) > _MAX_SEPARATED:
        return new_class(name, class_id).color
    key = name_key(name)
    usual = _USUAL.get(key) or _USUAL.get(key.removesuffix("s"))
    if usual and stands_apart(usual, taken):
        return usual
    choices = _choices()
    room = distances(choices, [*taken, *_GREYS]).min(axis=1)
    if room.max() < MIN_DISTANCE:
        merit = room
    elif usual:
        merit = np.where(room >= MIN_DISTANCE, -distances(choices, [usual])[:, 0], -np.inf)
    else:
        reserved = _RESERVE * distances(choices, [*_NAMES]).min(axis=1)
        merit = np.where(room >= MIN_DISTANCE, np.minimum(room, reserved), -np.inf)
    return choices[int(merit.argmax())]


def stands_apart(color: Color, taken: Sequence[Color]) -> bool:
    """Whether it can be told from each of those. Among very many, any colour will do."""
    if not 0 < len(taken) <= _MAX_SEPARATED:
        return True
    return bool(distances([color], taken).min() >= MIN_DISTANCE)


def distances(first: Sequence[Color], second: Sequence[Color]) -> Array:
    """A row for each of the first. They are rounded, so that every machine chooses alike."""
    return np.linalg.norm(_lab(first)[:, None] - _lab(second), axis=2).round(3)


@cache
def _choices() -> list[Color]:
    grid = [*product(range(0, 256, 51), range(0, 256, 51), range(0, 256, 51))]
    lightness = _lab(grid)[:, 0]
    return [color for color, own in zip(grid, lightness, strict=True) if own >= _MIN_LIGHTNESS]


def _lab(colors: Sequence[Color]) -> Array:
    shares = np.array(colors) / 255
    linear = np.where(shares > 0.04045, ((shares + 0.055) / 1.055) ** 2.4, shares / 12.92)
    xyz = linear @ _XYZ_OF_RGB.T
    x, y, z = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116).T
    return np.column_stack([116 * y - 16, 500 * (x - y), 200 * (y - z)])
