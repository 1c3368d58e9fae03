"""Taking the drift out of the poses, by what stands still. Lengths are in metres.

Odometry that is off by half a metre in a second would make every parked car move.
"""

import numpy as np

from ..core.scan import Array
from ..native.kernels import kernel
from .pillars import Pillars
from .sightings import Sighting

_MIN_PILLARS = 500  # Fewer may be mostly of things that move.
_QUERIES = 300
_MIN_MATCHED = 0.3  # Their share.
_ITERATIONS = 6
_MIN_STEP = 0.005  # Of an iteration, for another to follow.
_MIN_DRIFT = 0.06  # Less may be an error of the fit, and good poses are better left alone.
_REACH = 0.6
_MATCH_SCALE = 0.25  # Pairs that lie farther apart count less and less.


def correction_of(pillars: Pillars, then: Sighting) -> Array:
    """The shift and the turn about z that fit the pillars to an earlier scan's, as 4 x 4."""
    correction = np.eye(4)
    others = then.still_xyz
    if min(len(pillars.xyz), len(others)) < _MIN_PILLARS:
        return correction
    chosen = slice(None, None, len(pillars.xyz) // _QUERIES)
    places = pillars.xyz[chosen, 0] + 1j * pillars.xyz[chosen, 1]
    middle = places.mean()
    offsets = places - middle
    moved = places
    for _ in range(_ITERATIONS):
        nearest = nearest_pillars(moved, others)
        matched = np.flatnonzero(nearest >= 0)
        if len(matched) < _MIN_MATCHED * len(places):
            return correction
        targets = others[nearest[matched], 0] + 1j * others[nearest[matched], 1]
        weights = 1 / (1 + np.abs(targets - moved[matched]) ** 2 / _MATCH_SCALE**2) ** 2
        turn, centre = _fit(offsets[matched], targets, weights / weights.sum())
        before, moved = moved, centre + turn * offsets
        if np.abs(moved - before).mean() < _MIN_STEP:
            break
    rise = np.median(then.still_floors[nearest[matched]] - pillars.floors[chosen][matched])
    if np.hypot(np.abs(moved - places).mean(), rise) < _MIN_DRIFT:
        return correction
    shift = centre - turn * middle
    correction[:2, :2] = (turn.real, -turn.imag), (turn.imag, turn.real)
    correction[:3, 3] = shift.real, shift.imag, rise
    return correction


def _fit(places: Array, targets: Array, weights: Array) -> tuple[complex, complex]:
    """The turn and the shift that take places nearest to their targets. All are complex numbers."""
    middle = (weights * places).sum()
    target = (weights * targets).sum()
    turn = np.exp(1j * np.angle((weights * (targets - target) * np.conj(places - middle)).sum()))
    return turn, target - turn * middle


def nearest_pillars(places: Array, others: Array) -> Array:
    """For each place, the nearest of the others within reach, or -1. Those rise by x."""
    return _nearest(places, others, others[:, 0].searchsorted(places.real - _REACH))


@kernel
def _nearest(places: Array, others: Array, firsts: Array) -> Array:
    nearest = np.full(len(places), -1)
    for i in range(len(places)):
        least = _REACH**2
        j = firsts[i]
        while j < len(others) and others[j, 0] < places[i].real + _REACH:
            squared = (others[j, 0] - places[i].real) ** 2 + (others[j, 1] - places[i].imag) ** 2
            if squared < least:
                least = squared
                nearest[i] = j
            j += 1
    return nearest
