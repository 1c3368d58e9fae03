"""Joining pillars into objects, by their shapes and labels. No class's name is read.

Pillars that touch and have one label are a patch. Patches then join, the nearest first, for as
long as the result could be one thing. Lengths are in metres.
"""

from typing import Any, NamedTuple

import numpy as np

from ..core.scan import Array
from ..native.kernels import kernel
from .hulls import SIDES, centres_of, include, joint_size, nearest_hulls
from .patches import TOUCH, gaps_between, patches_of, root_of
from .pillars import HEADROOM, Pillars

# Each is a length and a width. The first two shrink with voxels that are finer than outdoors.
_VAN_SIZE = 6.5, 2.6  # Up to this size, parts of different labels may be one thing,
_CAR_SIZE = 5.2, 2.3  # and up to this one, parts with a gap between them.
_MAX_SIZE = 19.0, 4.0  # What is larger is structure, such as a wall or a hedge, and no object.
_OUTDOOR_VOXEL = 0.2
# Between the middles of pillars.
_FLUSH = 0.2
_MAX_GAP = 0.8  # Between parts with one label.
_FRAGMENT_HEIGHT = 0.5
_MIN_HANGING = 0.45  # What starts higher above the ground hangs, or is hidden below.
_NARROW = 0.9  # An upright thing, such as a person, a trunk or a pole, is no longer than this,
_UPRIGHT_TOP = 1.5  # reaches this high,
_UPRIGHT_HEIGHT = 0.3  # and shows this much of its height.
_MIN_POINTS = 5
_MAX_BOTTOM = 1.5  # What starts higher is a branch or a sign.
_HOME_MARGIN = 0.1
_PART = np.dtype(
    [
        ("hull", "f8", SIDES),
        ("count", "i8"),
        ("bottom", "f8"),
        ("top", "f8"),
        ("kind", "i8"),  # The label, or for a moving track a negative number of its own.
        ("stillness", "i8"),
        ("home", "i8"),  # Which of the homes it lies in, or -1.
        ("length", "f8"),
        ("width", "f8"),
        ("is_narrow", "?"),
        ("is_upright", "?"),
    ],
    align=True,
)


class Expectation(NamedTuple):
    """What the tracks say of a scan's pillars."""

    movers: Array  # For each pillar, the moving track that is expected there, or -1.
    stillness: Array  # For each near such a track: above 0 if it stood there before, else below.
    homes: Array  # The hulls of the static things that were just seen.


def cluster(
    pillars: Pillars, expected: Expectation, voxel_size: float
) -> tuple[Array, Array, Array]:
    """Each pillar's object or else -1, and for each object its hull and whether it is small."""
    scale = min(voxel_size / _OUTDOOR_VOXEL, 1.0)
    kinds = np.where(expected.movers < 0, pillars.labels, -1 - expected.movers)
    patches, count = patches_of(pillars.keys, pillars.xyz, kinds)
    parts = np.zeros(count, _PART)
    parts["hull"] = -np.inf
    parts["bottom"] = np.inf
    _describe(pillars, kinds, expected.stillness, patches, parts)
    parts["home"], _ = nearest_hulls(centres_of(parts["hull"]), expected.homes, _HOME_MARGIN)
    roots = np.arange(count)
    _join(parts, *gaps_between(pillars.keys, pillars.xyz, patches), scale, roots)
    is_object = (roots == np.arange(count)) & _are_within(parts, _MAX_SIZE, 1.0)
    is_object &= (parts["count"] >= _MIN_POINTS) & (parts["bottom"] < _MAX_BOTTOM)
    is_small = _are_within(parts, _VAN_SIZE, scale)
    numbers = np.where(is_object, is_object.cumsum() - 1, -1)
    hulls = parts["hull"].compress(is_object, axis=0)
    return numbers.take(roots).take(patches), hulls, is_small[is_object]


def _are_within(parts: Array, size: tuple[float, float], scale: float) -> Array:
    return (parts["length"] <= scale * size[0]) & (parts["width"] <= scale * size[1])


@kernel
def _describe(pillars: Pillars, kinds: Array, still: Array, patches: Array, parts: Array) -> None:
    for i in range(len(patches)):
        part = parts[patches[i]]
        include(part["hull"], pillars.xyz[i, 0], pillars.xyz[i, 1])
        part["count"] += pillars.counts[i]
        part["stillness"] += still[i]
        part["bottom"] = min(part["bottom"], pillars.bottoms[i])
        part["top"] = max(part["top"], pillars.tops[i])
        part["kind"] = kinds[i]
    for n in range(len(parts)):
        _measure(parts[n])


@kernel
def _measure(part: Any) -> None:
    """Fill in what follows from a part's hull and heights."""
    part["length"], part["width"] = joint_size(part["hull"], part["hull"])
    part["is_narrow"] = part["length"] < _NARROW
    is_tall = part["top"] > max(_UPRIGHT_TOP, part["bottom"] + _UPRIGHT_HEIGHT)
    part["is_upright"] = is_tall and part["is_narrow"]


@kernel
def _join(
    parts: Array, firsts: Array, seconds: Array, gaps: Array, scale: float, roots: Array
) -> None:
    """Join the pairs of patches in turn, which uses them up. Each root then describes its group."""
    count = len(gaps)
    for _ in range(2):  # A pair that was refused may fit once its parts have grown.
        refused = 0
        for n in range(count):
            one = root_of(roots, firsts[n])
            other = root_of(roots, seconds[n])
            if one == other:
                continue
            if parts[one]["count"] < parts[other]["count"]:
                one, other = other, one
            large = parts[one]
            small = parts[other]
            if not _are_one_thing(large, small, gaps[n], scale):
                firsts[refused] = firsts[n]
                seconds[refused] = seconds[n]
                gaps[refused] = gaps[n]
                refused += 1
                continue
            roots[other] = one
            for k in range(SIDES):
                large["hull"][k] = max(large["hull"][k], small["hull"][k])
            large["count"] += small["count"]
            large["stillness"] += small["stillness"]
            large["bottom"] = min(large["bottom"], small["bottom"])
            large["top"] = max(large["top"], small["top"])
            _measure(large)
        count = refused
    for n in range(len(parts)):
        roots[n] = root_of(roots, n)


@kernel
def _are_one_thing(large: Any, small: Any, gap: float, scale: float) -> bool:
    """The rules for two parts, of which `large` has more points."""
    movers = (large["kind"] < 0) + (small["kind"] < 0)
    if movers == 1 and (small if large["kind"] < 0 else large)["stillness"] > 0:
        return False  # It walks along a wall, or passes a parked car.
    is_alike = large["kind"] == small["kind"]
    if is_alike and gap < TOUCH:
        return True
    were_one = large["home"] == small["home"] >= 0
    apart = _stands_apart(large, small, gap) + _stands_apart(small, large, gap)
    hangs = small["bottom"] > _MIN_HANGING
    is_thin = small["top"] - small["bottom"] < _FRAGMENT_HEIGHT or small["count"] < _MIN_POINTS
    if not is_alike and apart > min(movers, 1):  # A rider does not stand apart from the bicycle.
        may_join = False
    elif gap < TOUCH:
        may_join = True
    elif hangs and is_thin:
        may_join = gap < _MAX_GAP or not large["is_upright"]
    elif were_one or (is_alike and movers):
        may_join = not apart or (gap < _MAX_GAP and not (large["is_narrow"] and small["is_narrow"]))
    else:
        is_whole = small["is_upright"] or (large["is_narrow"] and large["bottom"] < _MIN_HANGING)
        may_join = is_alike and gap <= _MAX_GAP and (hangs or not is_whole)
    if not may_join:
        return False
    limit = _MAX_SIZE if movers == 2 else _VAN_SIZE if gap < TOUCH or were_one else _CAR_SIZE
    scale = 1.0 if movers else scale
    length, width = joint_size(large["hull"], small["hull"])
    return length <= scale * limit[0] and width <= scale * limit[1]


@kernel
def _stands_apart(part: Any, other: Any, gap: float) -> bool:
    """An upright part is a thing of its own, unless it is flush with the other, as a door is."""
    rises_above = part["top"] > min(other["top"] + _FLUSH, HEADROOM - _FLUSH / 2)
    return part["is_upright"] and (gap > _FLUSH or rises_above)
