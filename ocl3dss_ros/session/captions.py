"""Which objects a person is shown, in the page and in RViz, and under what name."""

import math
from collections.abc import Sequence

from ..objects.found import TrackedObject

_MAX_DRAWN = 100  # A street has hundreds, of which most are a few points of a far bush or wall.


def drawn_objects(objects: Sequence[TrackedObject]) -> list[TrackedObject]:
    """Those that move, and then those with the most points."""
    return sorted(objects, key=lambda each: (each.moving, each.points), reverse=True)[:_MAX_DRAWN]


def caption_of(each: TrackedObject) -> str:
    """An object's class and id, and its speed if it moves."""
    caption = f"{each.name or 'unknown'} {each.id}"
    return f"{caption}, {math.hypot(*each.velocity):.1f} m/s" if each.moving else caption
