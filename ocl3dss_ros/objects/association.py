"""Which object continues which track. Lengths are in metres, and times in seconds."""

import math

import numpy as np

from ..core.scan import Array
from ..native.kernels import kernel
from .hulls import HALF, centres_of, diameters_of, shifted

_PADDING = 0.2  # Round a hull, so that two views of a pole overlap.
_DRIFT = 1.5  # In m/s, of a hidden thing that moves, from where it is expected.
# The velocity of a track that is not firm is not known, so it may jump.
_MAX_SPEED = 35.0
_MAX_JUMP = 7.0
_MAX_JUMP_MISS = 0.45  # If scans have missed it for longer, it is hidden or gone.
_JUMP_GAIN = 0.1  # At best. Any overlap gains more.
_SENIORITY_GAIN = 0.25  # For each second of a track's age,
_MAX_SENIORITY = 2.0  # up to this one.


def expected_hulls(tracks: Array, now: float) -> Array:
    """Where the tracks are by now, at their last velocity."""
    return shifted(tracks["hull"], tracks["velocity"] * (now - tracks["seen"])[:, None])


def missed_for(tracks: Array) -> Array:
    """For how long scans have lacked each track. It is 0 for those of the last scan."""
    return tracks["seen"].max(initial=0) - tracks["seen"]


def associate(hulls: Array, sizes: Array, tracks: Array, now: float) -> tuple[Array, Array, Array]:
    """The pairs of an object and its track, and the overlap of each, which is negative if none.

    `sizes` count the objects' points. Of the parts of a thing that falls apart, the one with most
    of them continues it. Parts that join again go on as the older track.
    """
    absence = now - tracks["seen"]
    may_jump = ~tracks["is_firm"] & (missed_for(tracks) < _MAX_JUMP_MISS)
    drifts = _DRIFT * absence * tracks["is_moving"]
    reaches = np.where(may_jump, np.minimum(_MAX_SPEED * absence, _MAX_JUMP), drifts)
    expected = expected_hulls(tracks, now)
    own, others, gains = _candidates(hulls, expected, reaches)
    seniority = 1 + _SENIORITY_GAIN * np.minimum(tracks["seen"] - tracks["born"], _MAX_SENIORITY)
    ratios = sizes.take(own) / tracks["points"].take(others)
    costs = -gains * seniority.take(others) * np.minimum(ratios, 1 / ratios) ** 0.25
    pairs = np.flatnonzero(_are_chosen(own, others, costs))
    return own.take(pairs), others.take(pairs), gains.take(pairs) - _JUMP_GAIN


def _are_chosen(own: Array, others: Array, costs: Array) -> Array:
    """Whether each pair is in the cheapest assignment. Many have no rival, and need no solver."""
    from scipy.optimize import linear_sum_assignment  # Slow to import.

    is_chosen = (np.bincount(own).take(own) == 1) & (np.bincount(others).take(others) == 1)
    rivals = np.flatnonzero(~is_chosen)
    rows, height = _ranks(own.take(rivals))
    columns, width = _ranks(others.take(rivals))
    matrix = np.zeros((height, width))
    matrix[rows, columns] = costs.take(rivals)
    is_assigned = np.zeros(matrix.shape, bool)
    is_assigned[linear_sum_assignment(matrix)] = True
    is_chosen[rivals] = is_assigned[rows, columns]
    return is_chosen


def _ranks(numbers: Array) -> tuple[Array, int]:
    """The place of each among the distinct numbers, and how many those are."""
    distinct = np.flatnonzero(np.bincount(numbers))
    return distinct.searchsorted(numbers), len(distinct)


def _candidates(hulls: Array, expected: Array, reaches: Array) -> tuple[Array, Array, Array]:
    """The objects and the tracks that may be pairs, and what each pair gains."""
    own, others = np.empty((2, len(hulls) * len(expected)), np.int64)
    gains = np.empty(len(own))
    discs = _discs(hulls, 0)
    count = _pair(hulls, discs, expected, _discs(expected, reaches), reaches, own, others, gains)
    return own[:count], others[:count], gains[:count]


def _discs(hulls: Array, reaches: Array | float) -> Array:
    """The x, y and radius of a disc about as large as each hull and its reach."""
    discs = np.empty((len(hulls), 3))
    discs[:, :2] = centres_of(hulls)
    discs[:, 2] = diameters_of(hulls) / 2 + _PADDING + reaches
    return discs


@kernel
def _pair(
    hulls: Array,
    discs: Array,
    expected: Array,
    places: Array,
    reaches: Array,
    own: Array,
    others: Array,
    gains: Array,
) -> int:
    count = 0
    for i in range(len(hulls)):
        for j in range(len(expected)):
            x = discs[i, 0] - places[j, 0]
            y = discs[i, 1] - places[j, 1]
            radius = discs[i, 2] + places[j, 2]
            if x * x + y * y < radius * radius:
                own[count] = i
                others[count] = j
                gains[count] = _gain(hulls[i], expected[j], math.sqrt(x * x + y * y), reaches[j])
                count += gains[count] > 0
    return count


@kernel
def _gain(one: Array, other: Array, distance: float, reach: float) -> float:
    """The mean overlap of the hulls' extents, or else a little for being near and of one size."""
    overlap = likeness = 0.0
    is_apart = False
    for k in range(HALF):
        shared = min(one[k], other[k]) + min(one[k + HALF], other[k + HALF]) + 2 * _PADDING
        own = one[k] + one[k + HALF] + 2 * _PADDING
        others = other[k] + other[k + HALF] + 2 * _PADDING
        is_apart |= shared < 0
        overlap += shared / (own + others - shared) / HALF
        likeness += min(own, others) / max(own, others) / HALF
    if not is_apart:
        return _JUMP_GAIN + overlap
    return _JUMP_GAIN * max(2 * likeness - 1, 0) * max(1 - distance / (reach + 1e-9), 0)
