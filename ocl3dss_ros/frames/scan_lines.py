"""Where a scan's rays come from, by its scan lines. They are smooth only as seen from there."""

from collections.abc import Sequence

import numpy as np

from ..core.scan import Array, Scan
from ..native.kernels import kernel

_POINTS = 24_000
_SLICES = 8  # Of the sweep, from each of which a run of points is taken.
_TRIPLES = 2000
_REACH = 160  # In points. The next on a line comes within so many, as no lidar has more beams.
_MAX_STEP = 0.05  # In radians, from a point to the next on its line.
_MAX_KINK = 0.5  # As a share of that step.
_MIN_PARALLAX = 1e-5  # In radians. Less is lost in rounding.
_VOTERS = 200  # The triples with the most parallax.
_CHANCE_VOTES = 10  # Added to each side, so that a few points decide nothing.


def smoothness_ratio(scan: Scan, paths: Sequence[Array], times: Array) -> float:
    """Above 1 if the lines are smoother from one of those paths than from the scan's origin.

    A path has the lidar's place at each of the times.
    """
    triples = _line_triples(scan)
    assert triples.time is not None
    ratios = []
    for path in paths:
        places = np.column_stack([np.interp(triples.time, times, axis) for axis in path.T])
        ratios.append(_vote(_directions(triples.xyz), _directions(triples.xyz - places)))
    return max(ratios)


def _line_triples(scan: Scan) -> Scan:
    """Points that follow each other on a scan line, three by three."""
    assert scan.time is not None
    points = np.flatnonzero(scan.valid & ~np.isnan(scan.time))
    times = scan.time.take(points)
    slices = (times - times.min()) * (_SLICES / np.ptp(times))
    points = points[slices - np.floor(slices) < _POINTS / len(points)]
    points = points.take(scan.time.take(points).argsort(kind="stable"))
    rays = _directions(scan.xyz.take(points, axis=0))
    every = len(points) // _TRIPLES | 1
    triples = np.empty((len(points) // every + 1, 3), np.intp)
    count = _find_triples(rays, scan.time.take(points), every, triples)
    return scan[points.take(triples[:count].ravel())]


def _vote(rays: Array, other_rays: Array) -> float:
    """The triples that are much straighter along the other rays, for each that is much less so."""
    kinks = _kinks(rays)
    other_kinks = _kinks(other_rays)
    parallaxes = np.linalg.norm(other_kinks - kinks, axis=1)
    # A greater one might have put other points in the triple, whose vote would be biased.
    is_small = parallaxes < _MAX_KINK * np.linalg.norm(rays[1::3] - rays[::3], axis=1)
    voters = np.flatnonzero(is_small & (parallaxes > _MIN_PARALLAX))
    voters = voters[parallaxes[voters].argsort()[-_VOTERS:]]
    size, other_size = (np.linalg.norm(each[voters], axis=1) for each in (kinks, other_kinks))
    ayes = np.count_nonzero(2 * other_size < size)
    noes = np.count_nonzero(2 * size < other_size)
    return float(ayes + _CHANCE_VOTES) / float(noes + _CHANCE_VOTES)


def _directions(rays: Array) -> Array:
    rays = rays.astype(np.float64)
    return rays / np.sqrt(np.einsum("ij,ij->i", rays, rays) + 1e-18)[:, None]


def _kinks(directions: Array) -> Array:
    return directions[::3] - 2 * directions[1::3] + directions[2::3]


@kernel
def _find_triples(rays: Array, times: Array, every: int, triples: Array) -> int:
    """Some of the points, each between its nearest earlier ray and the one that continues both."""
    count = 0
    for middle in range(_REACH, len(rays) - _REACH, every):
        earlier = middle
        while earlier > middle - _REACH and times[earlier - 1] == times[middle]:
            earlier -= 1
        x, y, z = rays[middle, 0], rays[middle, 1], rays[middle, 2]
        first, step = _nearest(rays, middle - _REACH, earlier, x, y, z)
        x, y, z = 2 * x - rays[first, 0], 2 * y - rays[first, 1], 2 * z - rays[first, 2]
        last, kink = _nearest(rays, middle + 1, middle + _REACH, x, y, z)
        if step < _MAX_STEP and kink < _MAX_KINK * step:
            triples[count, 0], triples[count, 1], triples[count, 2] = first, middle, last
            count += 1
    return count


@kernel
def _nearest(rays: Array, start: int, end: int, x: float, y: float, z: float) -> tuple[int, float]:
    """The nearest to a direction among a run of rays, and how far off it is."""
    nearest = start
    least = np.inf
    for i in range(start, end):
        off_x = rays[np.uint64(i), 0] - x
        off_y = rays[np.uint64(i), 1] - y
        off_z = rays[np.uint64(i), 2] - z
        square = off_x * off_x + off_y * off_y + off_z * off_z
        if square < least:
            nearest, least = i, square
    return nearest, np.sqrt(least)
