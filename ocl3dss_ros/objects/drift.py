"""Taking the drift out of the poses, by what stands still. Lengths are in metres.

Odometry that is off by half a metre in a second would make every parked car move.
"""

import math

import numpy as np

from ..core.scan import Array
from ..geometry.rigid import matrix_of, transformed
from .pillars import Pillars
from .still import NO_TRACK, StillPillars

_MIN_PILLARS = 500  # Fewer may be mostly of things that move.
_QUERIES = 300
_MIN_MATCHED = 0.3  # Their share.
_ITERATIONS = 6
_MIN_STEP = 0.005  # Of an iteration, for another to follow.
_MIN_DRIFT = 0.06  # Less may be an error of the fit, and good poses are better left alone.
_REACH = 0.6
_MATCH_SCALE = 0.25  # Pairs that lie farther apart count less and less.


def correction_of(pillars: Pillars, pose: Array, still: StillPillars) -> Array:
    """The shift and the turn about z that fit the pillars to an earlier scan's, as 4 x 4.

    `pose` leads from their frame to that scan's, as far as the drift is known.
    """
    if min(len(pillars.xyz), len(still.xyz)) < _MIN_PILLARS:
        return np.eye(4)
    chosen = np.arange(0, len(pillars.xyz), len(pillars.xyz) // _QUERIES)
    places = transformed(pose, pillars.xyz.take(chosen, axis=0))
    ids = np.full(len(places), NO_TRACK)
    moved = places
    for _ in range(_ITERATIONS):
        nearest = still.nearest(moved, ids, _REACH, np.inf)
        matched = np.flatnonzero(nearest >= 0)
        if len(matched) < _MIN_MATCHED * len(places):
            return np.eye(4)
        targets = still.xyz.take(nearest.take(matched), axis=0)
        misses = _distances(targets, moved.take(matched, axis=0))
        weights = 1 / (1 + (misses / _MATCH_SCALE) ** 2) ** 2
        correction = _fit(places.take(matched, axis=0), targets, weights / weights.sum())
        before = moved
        moved = transformed(correction, places)
        if _distances(moved, before).mean() < _MIN_STEP:
            break
    floors = places[:, 2] - pillars.tops.take(chosen)
    rise = np.median(still.floors.take(nearest.take(matched)) - floors.take(matched))
    correction[2, 3] = rise
    drift = math.hypot(_distances(moved, places).mean(), rise)
    return np.eye(4) if drift < _MIN_DRIFT else correction


def _distances(one: Array, other: Array) -> Array:
    """In the top view."""
    x, y, _ = (one - other).T
    return np.sqrt(x * x + y * y)


def _fit(places: Array, targets: Array, weights: Array) -> Array:
    """The turn about z and the level shift that take places nearest to their targets, as 4 x 4."""
    middle = weights @ places
    target = weights @ targets
    moments = weights * (places - middle).T @ (targets - target)
    angle = math.atan2(moments[0, 1] - moments[1, 0], moments[0, 0] + moments[1, 1])
    pose = matrix_of((0, 0, 0, 0, 0, math.sin(angle / 2), math.cos(angle / 2)))
    pose[:2, 3] = target[:2] - pose[:2, :2] @ middle[:2]
    return pose
