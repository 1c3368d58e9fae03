"""The background of a class that a camera labelled.

A camera leaves most of a class unlabelled: all that is behind it, and what it was unsure of. As
background, that would teach the class's detector to call most of the class unknown.
"""

import numpy as np

from ...core.scan import Array

_NARROWEST = 0.5
"""Half the width of a camera's view, in radians, if its labels span less."""
_EXAMPLES = 256
_UNLIKE_IN_VIEW, _UNLIKE_ELSEWHERE = 0.05, 0.6
"""The squared distance from the class's nearest voxel. That of two random voxels is 1."""
_STRAY = 0.1
"""A smaller share of a class's voxels does not make a layer the class's own."""


def probably_in_view(xyz: Array, is_labelled: Array) -> Array:
    """The sector that holds the labels, round the cloud's middle, where a lidar usually is."""
    plan = xyz[:, :2] - np.median(xyz[:, :2], axis=0)
    places = plan[:, 0] + 1j * plan[:, 1]
    ahead = np.exp(1j * np.angle(places[is_labelled])).mean()
    angles, ranges = np.angle(places * ahead.conjugate()), np.abs(places)
    left, right = (
        angles[is_labelled].max(initial=_NARROWEST),
        angles[is_labelled].min(initial=-_NARROWEST),
    )
    return (angles <= left) & (angles >= right) & (ranges >= ranges[is_labelled].min())


def unlike(values: Array, on_ground: Array, is_own: Array, in_view: Array) -> Array:
    """The voxels that differ enough from a class's own. Out of view, they must differ more."""
    distances = np.full(len(values), np.inf)
    for is_ground in (False, True):
        here = np.flatnonzero(on_ground == is_ground)
        if is_own[here].sum() <= _STRAY * is_own.sum():
            continue
        rows = values[here].astype(np.float32)
        rows -= rows.mean(axis=0)
        squares, own = np.square(rows).sum(axis=1), np.flatnonzero(is_own[here])
        own = own[:: len(own) // _EXAMPLES + 1]
        nearest = squares + (squares[own] - 2 * rows @ rows[own].T).min(axis=1)
        distances[here] = nearest / max(2 * squares.mean(), 1)
    return distances > np.where(in_view, _UNLIKE_IN_VIEW, _UNLIKE_ELSEWHERE)
