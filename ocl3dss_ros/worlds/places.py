"""The kinds of places, and the classes that each one's starter has."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..core import kinds
from ..core.classes import ClassInfo
from ..core.scan import UNLABELLED, Labels


class PlaceClass(NamedTuple):
    """A starter's class, and the kinds of things that it is made of."""

    name: str
    color: tuple[int, int, int]
    kinds: tuple[int, ...]


_PERSON = PlaceClass("person", (255, 30, 30), (kinds.PERSON,))
_BUILDING = PlaceClass("building", (255, 200, 0), (kinds.BUILDING,))
_FENCE = PlaceClass("fence", (255, 120, 50), (kinds.FENCE,))
_OBJECT = PlaceClass("object", (50, 255, 255), (kinds.OBJECT,))

CLASSES: Mapping[str, tuple[PlaceClass, ...]] = {
    "street": (  # SemanticKITTI's nine, and what else a robot meets first.
        PlaceClass("car", (100, 150, 245), (kinds.CAR,)),
        PlaceClass("road", (255, 0, 255), (kinds.ROAD,)),
        PlaceClass("sidewalk", (140, 90, 255), (kinds.SIDEWALK,)),
        _BUILDING,
        _FENCE,
        PlaceClass("vegetation", (0, 175, 0), (kinds.VEGETATION, kinds.BUSH)),
        PlaceClass("trunk", (135, 60, 0), (kinds.TRUNK,)),
        PlaceClass("terrain", (150, 240, 80), (kinds.TERRAIN,)),
        PlaceClass("pole", (255, 240, 150), (kinds.POLE,)),
        PlaceClass("ground", (175, 0, 75), (kinds.GROUND,)),
        _PERSON,
        _OBJECT,
    ),
    "field": (
        PlaceClass("track", (255, 0, 255), (kinds.TRACK,)),
        PlaceClass("grass", (150, 240, 80), (kinds.TERRAIN,)),
        PlaceClass("tall_grass", (215, 205, 110), (kinds.TALL_GRASS,)),
        PlaceClass("bush", (0, 200, 140), (kinds.BUSH,)),
        PlaceClass("tree", (0, 140, 0), (kinds.VEGETATION, kinds.TRUNK)),
        _FENCE,
        _BUILDING,
        PlaceClass("vehicle", (100, 150, 245), (kinds.CAR,)),
        _PERSON,
        _OBJECT._replace(kinds=(kinds.OBJECT, kinds.POLE)),
    ),
    "indoor": (
        PlaceClass("floor", (140, 90, 255), (kinds.FLOOR,)),
        PlaceClass("wall", (255, 200, 0), (kinds.WALL,)),
        PlaceClass("ceiling", (100, 150, 245), (kinds.CEILING,)),
        PlaceClass("furniture", (255, 120, 50), (kinds.FURNITURE,)),
        _PERSON,
        _OBJECT,
    ),
}


def classes_in(place: str) -> list[ClassInfo]:
    """The classes of that place's starter, in the order of their ids."""
    return [ClassInfo(each.name, each.color) for each in CLASSES[place]]


def class_ids(place: str, kind_of_point: Labels) -> Labels:
    """Each point's class in that place's starter. A kind that it lacks is unlabelled."""
    ids = np.full(kinds.KINDS + 1, UNLABELLED, np.uint16)
    for class_id, each in enumerate(CLASSES[place]):
        ids[[*each.kinds]] = class_id
    return ids.take(kind_of_point, mode="clip")
