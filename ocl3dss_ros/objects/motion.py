"""Measuring motion: by the space that an object enters or leaves, and by how its shape shifts.

A thing that is seen from another side shifts too, and leaves let rays through by chance. So a
thing moves only if both say so. Lengths are in metres, and times in seconds.
"""

import math
from collections.abc import Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from ..core.scan import Array
from ..geometry.range_image import COLUMNS, ROWS, Pixels
from ..mapping.view import RangeView
from ..native.kernels import kernel
from .groups import Groups
from .hulls import diameters_of
from .registration import register, workspace
from .sightings import Sighting, are_settled, at_ages, by_age

FULL_PROOF = 3  # So many scans with weak evidence count as one with clear evidence.
_AGES = 0.28, 1.0  # Of the sightings to compare with. The second shows what is slow or long.
_SHORT = 3.0  # A longer thing covers much of its own earlier place, so less is asked of it.
# Vacancy is the share of a thing that enters empty space, or that leaves its place empty.
_MIN_VACANCY = 0.5
_MIN_VACANCY_AT_BOTH_ENDS = 0.15  # Of a long thing.
_DOUBT = 5  # So many samples are added that show no motion, as a few rays tell little.
_PROBES = 10  # If none of so many samples is seen through, the others are not asked.
_MARGIN = 0.15  # A ray must go so far beyond a place,
_MARGIN_SHARE = 0.005  # and this share of its range.
_ROWS_OVER = 8  # That are searched for the next ray: a little more than lie between 16 beams.
_ROWS_UNDER = 32  # Rays into the sky do not return, but what stands would stop the lower ones.
_MAX_SETTLED = 0.35  # The share of a thing that may lie where another stood. Once it moves, twice.
_MIN_FIT = 0.5
_SURE_SHIFT = 0.12  # The share of a thing's length. A side that slides by less looks much the same.
_MIN_GAIN = 0.08  # Of the fit, by the shift,
_CHANCE_MATCHES = 6  # besides so many samples, which may match by chance.
_CLEAR = 0.85  # The vacancy and the gain together, of evidence that is clear.
_MIN_SIZE_RATIO = 0.5  # Of the samples of the two shapes.
_MIN_HEIGHT = 0.1  # One ring on a slope travels with the lidar.


class Motion(NamedTuple):
    """For each object of a scan."""

    velocities: Array  # NaN for a moving one that has been hidden for too long to tell.
    proofs: Array  # 0, 1 or FULL_PROOF.


def motion_of(
    samples: Groups, view: RangeView | None, tracks: Array, earlier: Sequence[Sighting], now: float
) -> Motion:
    """`tracks` are those of the objects, and `earlier` the same lidar's scans, at least one."""
    ids = tracks["id"]
    was_moving = tracks["is_moving"]
    lengths = diameters_of(tracks["hull"])
    ease = _SHORT / np.maximum(lengths, _SHORT)
    entered, left = _vacancies(samples, view, tracks, earlier, now)
    least = np.minimum(entered, left)
    most = np.maximum(entered, left)
    is_vacant = most > _MIN_VACANCY * ease
    is_vacant |= (ease < 1) & (least > _MIN_VACANCY_AT_BOTH_ENDS * ease)
    asked = np.flatnonzero(is_vacant | was_moving)
    settled = _settled_shares(samples.taken(asked), ids.take(asked), earlier, now)
    asked = asked[settled <= _MAX_SETTLED * (1 + was_moving.take(asked))]
    velocities = np.zeros((len(tracks), 2))
    velocities[asked[was_moving.take(asked)]] = np.nan
    gains = np.zeros(len(tracks))
    asked, shapes, ages = _earlier_shapes(asked, ids, earlier, now)
    work = workspace(max(samples.sizes.max(initial=0), shapes.sizes.max(initial=0)))
    _measure(samples, tracks, lengths, asked, shapes, ages, work, velocities, gains)
    proofs = np.where(most + gains > _CLEAR, FULL_PROOF, 1) * (is_vacant & (gains > 0))
    return Motion(velocities, proofs)


def _earlier_shapes(
    asked: Array, ids: Array, earlier: Sequence[Sighting], now: float
) -> tuple[Array, Groups, Array]:
    """Of those objects the ones that were sighted, and for each two shapes with their ages."""
    orders = [by_age(earlier, now, age) for age in _AGES]
    sighted = []
    shapes = []
    ages = []
    for number, track in zip(asked.tolist(), ids.take(asked).tolist(), strict=True):
        for order in orders:
            for then in order:
                if track in then.numbers:
                    sighted.append(number)
                    shapes.append(then.samples.of(then.numbers[track]))
                    ages.append(now - then.time)
                    break
    starts = np.cumsum([0, *map(len, shapes)])
    joined = Groups(np.concatenate([np.empty((0, 3)), *shapes]), starts)
    return np.array(sighted[:: len(_AGES)], np.int64), joined, np.array(ages)


@kernel
def _measure(
    samples: Groups,
    tracks: Array,
    lengths: Array,
    asked: Array,
    shapes: Groups,
    ages: Array,
    work: Array,
    velocities: Array,
    gains: Array,
) -> None:
    """Each asked object's velocity from its two earlier shapes, and the gain if it is sound."""
    for n in range(len(asked)):
        number = asked[n]
        own = samples.rows[samples.starts[number] : samples.starts[number + 1]]
        expected = tracks[number]["velocity"]
        is_moving = tracks[number]["is_moving"]
        ease = _SHORT / max(lengths[number], _SHORT) / (2 if is_moving else 1)
        for k in range(2 * n, 2 * n + 2):
            then = shapes.rows[shapes.starts[k] : shapes.starts[k + 1]]
            age = ages[k]
            least_gain = _least_gain(own, len(then)) * ease
            if least_gain >= 1 and not is_moving:  # Its velocity counts only with a proof.
                continue
            x, y, fit, gain = register(own, then, expected[0] * age, expected[1] * age, work)
            is_sound = fit > _MIN_FIT and gain > least_gain
            if is_sound or k == 2 * n:
                velocities[number, 0] = x / age
                velocities[number, 1] = y / age
                gains[number] = gain * is_sound
            is_sure = is_sound and math.hypot(x, y) > _SURE_SHIFT * lengths[number]
            if is_sure or age == ages[2 * n + 1]:
                break


def _settled_shares(samples: Groups, ids: Array, earlier: Sequence[Sighting], now: float) -> Array:
    """The share of each object that lies where something else stood still."""
    is_settled = are_settled(samples.rows, ids.repeat(samples.sizes), earlier, now)
    return np.diff(np.append(0, is_settled.cumsum()).take(samples.starts)) / samples.sizes


@kernel
def _least_gain(own: Array, earlier_size: int) -> float:
    """By how much a shift must improve the fit of two shapes, to be no accident."""
    bottom = top = own[0, 2]
    for i in range(len(own)):
        bottom = min(bottom, own[i, 2])
        top = max(top, own[i, 2])
    fewer = min(len(own), earlier_size)
    if fewer < _MIN_SIZE_RATIO * max(len(own), earlier_size) or top < bottom + _MIN_HEIGHT:
        return np.inf
    return _MIN_GAIN + _CHANCE_MATCHES / fewer


def _vacancies(
    samples: Groups, view: RangeView | None, tracks: Array, earlier: Sequence[Sighting], now: float
) -> tuple[Array, Array]:
    """The share of each object that entered empty space, and the share that left it."""
    ids = tracks["id"].tolist()
    # A new track has no earlier shape, so nothing could prove that it moves.
    own = np.where(tracks["born"] < now, np.arange(len(ids)), -1)
    entered = left = np.zeros(len(ids))
    for then in at_ages(earlier, now, _AGES):
        numbers = np.fromiter(map(then.numbers.get, ids, repeat(-1)), np.int64, len(ids))
        entered = np.maximum(entered, _seen_through(samples, own, then.view))
        left = np.maximum(left, _seen_through(then.samples, numbers, view))
    return entered, left


def _seen_through(samples: Groups, numbers: Array, view: RangeView | None) -> Array:
    """For those objects, the share of the samples that the view sees through, of all it reaches.

    It is 0 for the number -1.
    """
    shares = np.zeros(len(numbers))
    if view is not None:
        pixels = view.pixels(samples.rows)
        _look_through(pixels, samples.starts, numbers, view.nearest, view.non_ground, shares)
    return shares


@kernel
def _look_through(
    places: Pixels, starts: Array, numbers: Array, nearest: Array, raised: Array, shares: Array
) -> None:
    for n in range(len(numbers)):
        if numbers[n] < 0:
            continue
        start = starts[numbers[n]]
        end = starts[numbers[n] + 1]
        step = (end - start) // _PROBES + 1
        empty = filled = 0
        for first in range(start, start + step):
            for i in range(first, end, step):
                column: Any = np.int64(places.columns[i])
                row: Any = np.int64(places.rows[i])
                distance = places.ranges[i]
                margin = _MARGIN + _MARGIN_SHARE * distance
                under, least = _next_ray(nearest, raised, column, row, max(row - _ROWS_UNDER, 0))
                if least > distance + margin:
                    over = min(row + _ROWS_OVER, ROWS - 1)
                    least = min(least, _next_ray(nearest, raised, column, row, over)[1])
                if least > distance + margin:
                    empty += distance + margin < under < np.inf
                else:
                    filled += least > distance - 3 * margin
            if not empty:
                break
        shares[n] = empty / (empty + filled + _DOUBT)


@kernel
def _next_ray(
    nearest: Array, raised: Array, column: int, row: int, end: int
) -> tuple[float, float]:
    """The least range in the next row with a return near the column: of all, and of raised ones."""
    left = np.uint64(column - 1 if column else COLUMNS - 1)
    middle = np.uint64(column)
    right = np.uint64(column + 1 if column + 1 < COLUMNS else 0)
    step = 1 if end > row else -1
    while row != end:
        level = np.uint64(row)
        least = min(nearest[left, level], min(nearest[middle, level], nearest[right, level]))
        if least < np.inf:
            return least, min(raised[left, level], min(raised[middle, level], raised[right, level]))
        row += step
    return np.inf, np.inf
