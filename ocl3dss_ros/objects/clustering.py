"""Joining pillars into objects, by their shapes and labels. No class's name is read.

Pillars that touch and have one label are a patch. Patches then join, the nearest first, for as
long as the result could be one thing. Lengths are in metres.
"""

from typing import Any, NamedTuple

import numpy as np

from ..core.scan import Array
from ..geometry.grid import COLUMN_STEP
from ..native.kernels import kernel
from .hulls import SIDES, centres_of, include, joint_size, nearest_hulls
from .pillars import HEADROOM, Pillars

# Each is a length and a width. The first two shrink with voxels that are finer than outdoors.
_VAN_SIZE = 6.5, 2.6  # Up to this size, parts of different labels may be one thing,
_CAR_SIZE = 5.2, 2.3  # and up to this one, parts with a gap between them.
_MAX_SIZE = 19.0, 4.0  # What is larger is structure, such as a wall or a hedge, and no object.
_OUTDOOR_VOXEL = 0.2
# Between the middles of pillars.
_FLUSH = 0.2
_TOUCH = 0.33
_TOUCH_CELLS = 2
_MAX_GAP = 0.8  # Between parts with one label.
_MAX_FRAGMENT_GAP = 2.0  # Between a thing and a fragment, as between a car's rear and its roof.
_FRAGMENT_CELLS = 10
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
    ]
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
    patches = _patches(pillars.keys, pillars.xyz, kinds)
    parts = np.zeros(patches.max(initial=-1) + 1, _PART)
    parts["hull"] = -np.inf
    parts["bottom"] = np.inf
    _describe(pillars, kinds, expected.stillness, patches, parts)
    parts["home"], _ = nearest_hulls(centres_of(parts["hull"]), expected.homes, _HOME_MARGIN)
    nearest, gaps = _nearest_others(pillars.keys, pillars.xyz, patches)
    order = np.flatnonzero(gaps < _MAX_FRAGMENT_GAP)
    order = order.take(gaps.take(order).argsort())
    order = np.tile(order, 2)  # A pair that was refused may fit once its parts have grown.
    roots = _join(parts, patches.take(order), nearest.take(order), gaps.take(order), scale)
    is_object, is_small = _are_objects(parts, roots, scale)
    numbers = np.where(is_object, is_object.cumsum() - 1, -1)
    hulls = parts["hull"].compress(is_object, axis=0)
    return numbers.take(roots).take(patches), hulls, is_small[is_object]


@kernel
def _window(keys: Array, middle: int, reach: int, first: Any, last: Any) -> tuple[Any, Any]:
    """The range of the keys within reach of that one. It lies no earlier than the given range."""
    while first < len(keys) and keys[first] < middle - reach:
        first += np.uint64(1)
    while last < len(keys) and keys[last] <= middle + reach:
        last += np.uint64(1)
    return first, last


@kernel
def _root(parents: Array, item: int) -> int:
    while parents[item] != item:
        parents[item] = parents[parents[item]]
        item = parents[item]
    return item


@kernel
def _patches(keys: Array, xyz: Array, kinds: Array) -> Array:
    """Number the groups of touching pillars of one kind."""
    parents = np.arange(len(keys))
    for line in range(_TOUCH_CELLS + 1):
        first = last = np.uint64(0)
        for i in range(len(keys)):
            first, last = _window(keys, keys[i] + line * COLUMN_STEP, _TOUCH_CELLS, first, last)
            for j in range(first, last):
                squared = (xyz[i, 0] - xyz[j, 0]) ** 2 + (xyz[i, 1] - xyz[j, 1]) ** 2
                if kinds[i] == kinds[j] and squared < _TOUCH**2:
                    one = _root(parents, i)
                    other = _root(parents, np.int64(j))
                    parents[max(one, other)] = min(one, other)
    count = 0
    for i in range(len(keys)):  # A parent comes before its child, so it has its number already.
        is_root = parents[i] == i
        parents[i] = count if is_root else parents[parents[i]]
        count += is_root
    return parents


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


@kernel
def _nearest_others(keys: Array, xyz: Array, patches: Array) -> tuple[Array, Array]:
    """For each pillar, the nearest patch that is not its own, and the distance to it."""
    nearest = np.zeros(len(keys), np.int64)
    least = np.full(len(keys), np.inf)
    for line in range(_FRAGMENT_CELLS + 1):
        reach = int(np.sqrt(_FRAGMENT_CELLS**2 - max(line - 1, 0) ** 2))  # The search is a disc.
        first = last = np.uint64(0)
        for i in range(len(keys)):
            first, last = _window(keys, keys[i] + line * COLUMN_STEP, reach, first, last)
            for j in range(first, last):
                if patches[i] != patches[j]:
                    squared = (xyz[i, 0] - xyz[j, 0]) ** 2 + (xyz[i, 1] - xyz[j, 1]) ** 2
                    if squared < least[i]:
                        least[i] = squared
                        nearest[i] = patches[j]
                    if squared < least[j]:
                        least[j] = squared
                        nearest[j] = patches[i]
    return nearest, np.sqrt(least)


@kernel
def _join(parts: Array, firsts: Array, seconds: Array, gaps: Array, scale: float) -> Array:
    """Join the pairs of patches in turn. Returns for each the patch that describes its group."""
    parents = np.arange(len(parts))
    for n in range(len(gaps)):
        one = _root(parents, firsts[n])
        other = _root(parents, seconds[n])
        if parts[one]["count"] < parts[other]["count"]:
            one, other = other, one
        large = parts[one]
        small = parts[other]
        if one == other or not _are_one_thing(large, small, gaps[n], scale):
            continue
        parents[other] = one
        for k in range(SIDES):
            large["hull"][k] = max(large["hull"][k], small["hull"][k])
        large["count"] += small["count"]
        large["stillness"] += small["stillness"]
        large["bottom"] = min(large["bottom"], small["bottom"])
        large["top"] = max(large["top"], small["top"])
    for n in range(len(parts)):
        parents[n] = _root(parents, n)
    return parents


@kernel
def _are_one_thing(large: Any, small: Any, gap: float, scale: float) -> bool:
    """The rules for two parts, of which `large` has more points."""
    movers = (large["kind"] < 0) + (small["kind"] < 0)
    if movers == 1 and (small if large["kind"] < 0 else large)["stillness"] > 0:
        return False  # It walks along a wall, or passes a parked car.
    is_alike = large["kind"] == small["kind"]
    if is_alike and gap < _TOUCH:
        return True
    were_one = large["home"] == small["home"] >= 0
    limit = _MAX_SIZE if movers == 2 else _VAN_SIZE if gap < _TOUCH or were_one else _CAR_SIZE
    if not _fit_in(large, small, limit, 1.0 if movers else scale):
        return False
    apart = _stands_apart(large, small, gap) + _stands_apart(small, large, gap)
    if not is_alike and apart > min(movers, 1):  # A rider does not stand apart from the bicycle.
        return False
    hangs = small["bottom"] > _MIN_HANGING
    is_thin = small["top"] - small["bottom"] < _FRAGMENT_HEIGHT or small["count"] < _MIN_POINTS
    if gap < _TOUCH:
        return True
    if hangs and is_thin:
        return gap < _MAX_GAP or not _is_upright(large)
    if were_one or (is_alike and movers):
        return not apart or (gap < _MAX_GAP and not (_is_narrow(large) and _is_narrow(small)))
    if not is_alike or gap > _MAX_GAP:
        return False
    is_whole = _is_upright(small) or (_is_narrow(large) and large["bottom"] < _MIN_HANGING)
    return hangs or not is_whole


@kernel
def _fit_in(one: Any, other: Any, size: tuple[float, float], scale: float) -> bool:
    length, width = joint_size(one["hull"], other["hull"])
    return length <= scale * size[0] and width <= scale * size[1]


@kernel
def _stands_apart(part: Any, other: Any, gap: float) -> bool:
    """An upright part is a thing of its own, unless it is flush with the other, as a door is."""
    rises_above = part["top"] > min(other["top"] + _FLUSH, HEADROOM - _FLUSH / 2)
    return _is_upright(part) and (gap > _FLUSH or rises_above)


@kernel
def _is_narrow(part: Any) -> bool:
    return joint_size(part["hull"], part["hull"])[0] < _NARROW


@kernel
def _is_upright(part: Any) -> bool:
    is_tall = part["top"] > max(_UPRIGHT_TOP, part["bottom"] + _UPRIGHT_HEIGHT)
    return is_tall and _is_narrow(part)


@kernel
def _are_objects(parts: Array, roots: Array, scale: float) -> tuple[Array, Array]:
    is_object = np.zeros(len(parts), np.bool_)
    is_small = np.zeros(len(parts), np.bool_)
    for n in range(len(parts)):
        part = parts[n]
        if roots[n] == n and part["count"] >= _MIN_POINTS and part["bottom"] < _MAX_BOTTOM:
            is_object[n] = _fit_in(part, part, _MAX_SIZE, 1.0)
            is_small[n] = _fit_in(part, part, _VAN_SIZE, scale)
    return is_object, is_small
