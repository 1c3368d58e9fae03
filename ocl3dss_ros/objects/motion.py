"""Measuring motion: by the space that an object enters or leaves, and by how its shape shifts.

A thing that is seen from another side shifts too, and leaves let rays through by chance. So a
thing moves only if both say so. Lengths are in metres, and times in seconds.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core.scan import Array
from ..geometry.range_image import COLUMNS, ROWS, Pixels
from ..mapping.view import RangeView
from ..native.kernels import kernel
from .groups import Groups
from .hulls import diameters_of
from .sightings import Sighting, are_settled, at_ages

_BASELINE = 0.28  # A shift is measured over about this time.
_LOOK_BACK = 0.1, 0.35, 1.0  # The ages of the sightings whose rays are asked.
_MIN_VACANCY = 0.5  # The share of a thing that must enter empty space, or leave its place empty.
_MIN_GAIN = 0.08  # Of the fit of its shapes, by the shift,
_CHANCE_MATCHES = 6  # besides so many samples, which may match by chance.
_MIN_SIZE_RATIO = 0.5  # Of the samples of the two shapes.
_MIN_HEIGHT = 0.1  # One ring on a slope travels with the lidar.
_MIN_FIT = 0.5
_MAX_SETTLED = 0.35  # The share of it that may lie where something else stood still, at its start.
_SHORT = 4.0  # A longer thing covers much of its own earlier place, so less is asked of it.
_DOUBT = 5  # So many samples are added that show no motion, as a few rays tell little.
_PROBES = 10  # If none of so many samples is seen through, the others are not asked.
_MARGIN = 0.15  # A ray must go so far beyond a place,
_MARGIN_SHARE = 0.005  # and this share of its range.
_SEARCH_ROWS = 8
_MAX_QUERIES = 32
_ITERATIONS = 4
_MATCH_SCALE = 0.25  # Pairs that lie farther apart count less and less.
_HEIGHT_WEIGHT = 0.3  # The rings meet a thing at other heights when its range changes.


class Motion(NamedTuple):
    """For each object of a scan."""

    velocities: Array  # Zero where it was not measured.
    is_proved: Array


def motion_of(
    samples: Groups, view: RangeView | None, tracks: Array, earlier: Sequence[Sighting], now: float
) -> Motion:
    """`tracks` are those of the objects, and `earlier` the same lidar's, oldest first."""
    ids = tracks["id"]
    ease = _SHORT / np.maximum(diameters_of(tracks["hull"]), _SHORT)
    is_vacant = _vacancy(samples, view, ids, earlier, now) > _MIN_VACANCY * ease
    motion = Motion(np.zeros((len(tracks), 2)), np.zeros(len(tracks), bool))
    asked = np.flatnonzero(is_vacant | tracks["is_moving"])
    for number, (then, shape) in _earlier_shapes(asked, ids, earlier, now).items():
        own = samples.of(number)
        track = tracks[number]
        settled = are_settled(own, np.full(len(own), track["id"]), earlier, now).mean()
        if settled > _MAX_SETTLED * (2 if track["is_moving"] else 1):
            continue
        x, y, fit, gain = _register(own, shape, *(track["velocity"] * (now - then)))
        motion.velocities[number] = x / (now - then), y / (now - then)
        is_shifted = fit > _MIN_FIT and gain > _least_gain(own, shape) * ease[number]
        motion.is_proved[number] = is_vacant[number] and is_shifted
    return motion


def _least_gain(own: Array, earlier: Array) -> float:
    """By how much a shift must improve the fit of two shapes, to be no accident."""
    fewer, more = sorted((len(own), len(earlier)))
    if fewer < _MIN_SIZE_RATIO * more or np.ptp(own[:, 2]) < _MIN_HEIGHT:
        return np.inf
    return _MIN_GAIN + _CHANCE_MATCHES / fewer


def _earlier_shapes(
    numbers: Array, ids: Array, earlier: Sequence[Sighting], now: float
) -> dict[int, tuple[float, Array]]:
    """For these objects: the time and the samples of the sighting that is best to compare with."""
    shapes: dict[int, tuple[float, Array]] = {}
    for then in sorted(earlier, key=lambda then: abs(now - then.time - _BASELINE)):
        found = then.numbers_of(ids.take(numbers))
        for number, own in zip(numbers[found >= 0], found[found >= 0], strict=True):
            shapes[number] = then.time, then.samples.of(own)
        numbers = numbers[found < 0]
        if not len(numbers):
            break
    return shapes


def _vacancy(
    samples: Groups, view: RangeView | None, ids: Array, earlier: Sequence[Sighting], now: float
) -> Array:
    """The greatest share of each object that entered empty space, or left its place empty."""
    vacancy = np.zeros(len(ids))
    for then in at_ages(earlier, now, _LOOK_BACK):
        entered = _seen_through(samples, then.view)
        left = np.append(_seen_through(then.samples, view), 0).take(then.numbers_of(ids))
        vacancy = np.maximum(vacancy, np.maximum(entered, left))
    return vacancy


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
                under, least = _next_ray(nearest, raised, column, row, -1)
                if least > distance + margin:
                    least = min(least, _next_ray(nearest, raised, column, row, 1)[1])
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
    nearest: Array, raised: Array, column: int, row: int, step: int
) -> tuple[float, float]:
    """The least range in the next row with a return near the column: of all, and of raised ones."""
    right = column + 1 - COLUMNS  # Negative indices wrap round.
    for level in range(row, min(max(row + step * _SEARCH_ROWS, 0), ROWS - 1), step):
        least = min(nearest[column - 1, level], nearest[column, level], nearest[right, level])
        if least < np.inf:
            return least, min(
                raised[column - 1, level], raised[column, level], raised[right, level]
            )
    return np.inf, np.inf


@kernel
def _register(now: Array, then: Array, x: float, y: float) -> tuple[float, float, float, float]:
    """The shift from one sample of a shape to the next by ICP, its fit, and its gain over none.

    It starts from the best of the given shift, that of the means, and none.
    """
    best = at_rest = _match(now, then, 0.0, 0.0)
    mean_x = now[:, 0].mean() - then[:, 0].mean()
    mean_y = now[:, 1].mean() - then[:, 1].mean()
    for start in ((mean_x, mean_y), (x, y)):
        found = _match(now, then, start[0], start[1])
        best = found if found[2] > best[2] else best
    for _ in range(_ITERATIONS):
        best = _match(now, then, best[0], best[1])
    return best[0], best[1], best[2], best[2] - at_rest[2]


@kernel
def _match(now: Array, then: Array, x: float, y: float) -> tuple[float, float, float]:
    """One step of ICP in both directions: the better shift, and how well this one fits, up to 1."""
    step_x = step_y = total = 0.0
    count = 0
    for side in range(2):
        queries = then if side else now
        targets = now if side else then
        sign = -1.0 if side else 1.0
        for i in range(0, len(queries), len(queries) // _MAX_QUERIES + 1):
            u = queries[i, 0] - sign * x
            v = queries[i, 1] - sign * y
            least = np.inf
            nearest = 0
            for j in range(len(targets)):
                rise = _HEIGHT_WEIGHT * (queries[i, 2] - targets[j, 2])
                squared = (u - targets[j, 0]) ** 2 + (v - targets[j, 1]) ** 2 + rise**2
                nearest = j if squared < least else nearest
                least = min(least, squared)
            weight = 1 / (1 + least / _MATCH_SCALE**2) ** 2
            step_x += weight * sign * (u - targets[nearest, 0])
            step_y += weight * sign * (v - targets[nearest, 1])
            total += weight
            count += 1
    return x + step_x / total, y + step_y / total, total / count
