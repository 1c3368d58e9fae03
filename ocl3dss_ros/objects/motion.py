"""Measuring motion: by the space that an object enters or leaves, and by how its shape shifts.

A thing that is seen from another side shifts too, and leaves let rays through by chance. So a
thing moves only if both say so. Lengths are in metres, and times in seconds.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.scan import Array
from ..geometry.range_image import COLUMNS, ROWS, Pixels
from ..mapping.view import RangeView
from ..native.kernels import kernel
from .groups import Groups
from .hulls import diameters_of
from .registration import register
from .sightings import Sighting, are_settled, at_ages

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
    least, most = np.sort(_vacancies(samples, view, ids, earlier, now), axis=0)
    is_vacant = most > _MIN_VACANCY * ease
    is_vacant |= (ease < 1) & (least > _MIN_VACANCY_AT_BOTH_ENDS * ease)
    asked = np.flatnonzero(is_vacant | was_moving)
    settled = _settled_shares(samples.taken(asked), ids.take(asked), earlier, now)
    asked = asked[settled <= _MAX_SETTLED * (1 + was_moving.take(asked))]
    motion = Motion(np.zeros((len(tracks), 2)), np.zeros(len(tracks), int))
    motion.velocities[asked[was_moving.take(asked)]] = np.nan
    numbers = np.array([then.numbers_of(ids.take(asked)) for then in earlier])
    for number, found in zip(asked.tolist(), numbers.T.tolist(), strict=True):
        shapes = {
            now - then.time: then.samples.of(there)
            for then, there in zip(earlier, found, strict=True)
            if there >= 0
        }
        if shapes:
            velocity, gain = _velocity(samples.of(number), shapes, tracks[number], lengths[number])
            motion.velocities[number] = velocity
            if gain and is_vacant[number]:
                motion.proofs[number] = FULL_PROOF if most[number] + gain > _CLEAR else 1
    return motion


def _velocity(
    own: Array, shapes: Mapping[float, Array], track: Array, length: float
) -> tuple[tuple[float, float], float]:
    """An object's velocity from its earlier shapes by their ages, and the gain if that is sound."""
    ease = _SHORT / max(length, _SHORT)
    if track["is_moving"]:
        ease /= 2
    expected_x, expected_y = track["velocity"].tolist()
    velocities = []
    gains = []
    for age in dict.fromkeys(min(shapes, key=lambda age: abs(age - best)) for best in _AGES):
        x, y, fit, gain = register(own, shapes[age], expected_x * age, expected_y * age)
        is_sound = fit > _MIN_FIT and gain > _least_gain(own, shapes[age]) * ease
        velocities.append((x / age, y / age))
        gains.append(gain * is_sound)
        if is_sound and math.hypot(x, y) > _SURE_SHIFT * length:
            break
    best = -1 if gains[-1] else 0
    return velocities[best], gains[best]


def _settled_shares(samples: Groups, ids: Array, earlier: Sequence[Sighting], now: float) -> Array:
    """The share of each object that lies where something else stood still."""
    is_settled = are_settled(samples.rows, ids.repeat(samples.sizes), earlier, now)
    return np.diff(np.append(0, is_settled.cumsum()).take(samples.starts)) / samples.sizes


def _least_gain(own: Array, earlier: Array) -> float:
    """By how much a shift must improve the fit of two shapes, to be no accident."""
    fewer, more = sorted((len(own), len(earlier)))
    if fewer < _MIN_SIZE_RATIO * more or own[:, 2].max() < own[:, 2].min() + _MIN_HEIGHT:
        return np.inf
    return _MIN_GAIN + _CHANCE_MATCHES / fewer


def _vacancies(
    samples: Groups, view: RangeView | None, ids: Array, earlier: Sequence[Sighting], now: float
) -> Array:
    """The share of each object that entered empty space, and in a second row that left it."""
    vacancies = np.zeros((2, len(ids)))
    for then in at_ages(earlier, now, _AGES):
        entered = _seen_through(samples, then.view)
        left = np.append(_seen_through(then.samples, view), 0).take(then.numbers_of(ids))
        vacancies = np.maximum(vacancies, (entered, left))
    return vacancies


def _seen_through(samples: Groups, view: RangeView | None) -> Array:
    """For each object, the share of its samples that the view sees through, of those it reaches."""
    if view is None:
        return np.zeros(len(samples.sizes))
    pixels = view.pixels(samples.rows)
    return _shares_seen_through(pixels, samples.starts, view.nearest, view.non_ground)


@kernel
def _shares_seen_through(places: Pixels, starts: Array, nearest: Array, raised: Array) -> Array:
    shares = np.zeros(len(starts) - 1)
    for number in range(len(shares)):
        step = (starts[number + 1] - starts[number]) // _PROBES + 1
        empty = filled = 0
        for first in range(step):
            for i in range(starts[number] + first, starts[number + 1], step):
                column: Any = np.int64(places.columns[i])
                row: Any = np.int64(places.rows[i])
                distance = places.ranges[i]
                margin = _MARGIN + _MARGIN_SHARE * distance
                under, least = _next_ray(nearest, raised, column, row, -_ROWS_UNDER)
                if least > distance + margin:
                    least = min(least, _next_ray(nearest, raised, column, row, _ROWS_OVER)[1])
                if least > distance + margin:
                    empty += distance + margin < under < np.inf
                else:
                    filled += least > distance - 3 * margin
            if not empty:
                break
        shares[number] = empty / (empty + filled + _DOUBT)
    return shares


@kernel
def _next_ray(
    nearest: Array, raised: Array, column: int, row: int, rows: int
) -> tuple[float, float]:
    """The least range in the next row with a return near the column: of all, and of raised ones."""
    right = column + 1 - COLUMNS  # Negative indices wrap round.
    for level in range(row, min(max(row + rows, 0), ROWS - 1), 1 if rows > 0 else -1):
        least = min(nearest[column - 1, level], nearest[column, level], nearest[right, level])
        if least < np.inf:
            return least, min(
                raised[column - 1, level], raised[column, level], raised[right, level]
            )
    return np.inf, np.inf
