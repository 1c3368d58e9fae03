"""Whether a scan has been compensated for its lidar's motion already, by its points alone.

A driver that deskews keeps the times and the frame. So each test compares the scan with what the
motion would make of it. Its ratio is above 1 where that speaks for a compensated scan.
"""

import math
from collections.abc import Sequence

import numpy as np

from ..core.scan import Array, Scan
from ..native.kernels import kernel
from .sweep import Sweep

# Beyond each factor, or its inverse, a test's ratio is no chance.
_ELEVATION_MARGIN = 1.2
_AZIMUTH_MARGIN = 3.0
_THICKNESS_MARGIN = 1.1
_BEAM_POINTS = 4096
_SURFACE_POINTS = 20_000
_MIN_POINTS = 200
_ELEVATION_BINS = 4000  # Of its sine, so 0.03 degrees each.
_BINS_PER_BEAM = 4
_BINS_ROUND_BEAM = 32
_MIN_SINE = 0.03  # Driving changes no level ray, and seen from the ground, all of it is level.
_CHANCE_PAIRS = 500.0  # Added to each count of pairs, so that a few points decide nothing.
_AZIMUTH_BIN = math.radians(0.1)
_MAX_AZIMUTH_SCATTER = 0.05  # As a share of the angle that a lidar sweeps, if it spins.
_MAX_SWEPT = 1.5 * math.tau  # One that turns more often in a scan sees each surface again.
_TURN_TOLERANCE = math.radians(0.75)  # A full turn lacks up to one column.
_CELL = 2.0  # In metres. Most surfaces are flat within it, and far ones still have points.
_MIN_CELL_POINTS = 8
_MIN_CELLS = 20
_NOISE = 0.01  # In metres. No surface counts as thinner.


def is_compensated(scan: Scan, sweep: Sweep, mountings: Sequence[Array]) -> bool | None:
    """None if the scan does not tell. `mountings` are the poses at which its lidar may sit.

    In a raw scan, each beam keeps its elevation, and its azimuth follows the time. Compensation
    blurs both, and undoing it brings them back. A non-repeating lidar sees each surface all
    through the sweep instead, so its raw surfaces are thick.
    """
    sample = _sample(scan, _BEAM_POINTS)
    if len(sample) < _MIN_POINTS:
        return None
    # Some compensate to the stamp, and some to an end of the sweep.
    references = np.eye(4), sweep.poses[0], sweep.poses[-1]
    undone = [sweep.inverse(pose).moved(sample) for pose in references]

    def elevation_sharpness(xyz: Array) -> float:
        return max(_elevation_sharpness(xyz, mounting) for mounting in mountings)

    ratio = max(map(elevation_sharpness, undone)) / elevation_sharpness(sample.xyz)
    if (answer := _verdict(ratio, _ELEVATION_MARGIN)) is not None:
        return answer
    rate, scatter = _steady_turn(sample.xyz, sample)
    swept = abs(rate) * (sweep.end - sweep.start)
    if scatter.std() / _MAX_AZIMUTH_SCATTER < swept < _MAX_SWEPT:
        best = max(_azimuth_sharpness(_steady_turn(xyz, sample)[1]) for xyz in undone)
        return _verdict(best / _azimuth_sharpness(scatter), _AZIMUTH_MARGIN)
    sample = _sample(scan, _SURFACE_POINTS)
    return _verdict(_thickness(sweep.moved(sample)) / _thickness(sample.xyz), _THICKNESS_MARGIN)


def lacks_own_turn(scan: Scan, sweep: Sweep) -> bool:
    """Whether the scan is one full turn only once the motion is put back.

    It is the one sign of compensation on a robot that turns on the spot.
    """
    sample = _sample(scan, _BEAM_POINTS)
    if len(sample) < _MIN_POINTS:
        return False

    def excess(xyz: Array) -> float:
        return abs(abs(_steady_turn(xyz, sample)[0]) * (sweep.end - sweep.start) - math.tau)

    undone = sweep.inverse(np.eye(4)).moved(sample)
    return excess(sample.xyz) > 2 * _TURN_TOLERANCE and excess(undone) < _TURN_TOLERANCE


def _verdict(ratio: float, margin: float) -> bool | None:
    return ratio > 1 if ratio > margin or ratio < 1 / margin else None


def _sample(scan: Scan, count: int) -> Scan:
    """About so many of the points that have a time, the earliest first."""
    assert scan.time is not None
    every = len(scan) // count | 1  # Odd, so that it meets every beam.
    points = every * np.flatnonzero(scan.valid[::every] & ~np.isnan(scan.time[::every]))
    points = points[scan.time[points].argsort(kind="stable")]
    return Scan(scan.xyz.take(points, axis=0), time=scan.time[points])


def _steady_turn(xyz: Array, sample: Scan) -> tuple[float, Array]:
    """The rate at which the azimuth turns over the sample's times, and each point's residual."""
    assert sample.time is not None
    times = sample.time - sample.time.mean(dtype=np.float64)
    azimuths = np.arctan2(xyz[:, 1], xyz[:, 0]).astype(np.float64)
    azimuths[1:] -= math.tau * np.rint(np.diff(azimuths) / math.tau).cumsum()
    rate = float((times * azimuths).sum()) / (float((times * times).sum()) or 1.0)
    return rate, azimuths - azimuths.mean() - rate * times


def _elevation_sharpness(xyz: Array, lidar: Array) -> float:
    """How much denser the elevations lie within a beam's width than round it: 1 without beams."""
    bins = _elevation_bins(xyz, lidar)
    return _pair_density(bins, _BINS_PER_BEAM) / _pair_density(bins, _BINS_ROUND_BEAM)


def _azimuth_sharpness(residuals: Array) -> float:
    bins = (residuals.clip(-math.pi, math.pi) + math.pi) / _AZIMUTH_BIN
    return _pair_density(bins.astype(np.intp), _BINS_PER_BEAM)


@kernel
def _elevation_bins(xyz: Array, lidar: Array) -> Array:
    """The bin of each point's elevation, seen from that pose. Level ones are left out."""
    bins = np.empty(len(xyz), np.intp)
    count = 0
    for i in range(len(xyz)):
        x, y, z = xyz[i, 0] - lidar[0, 3], xyz[i, 1] - lidar[1, 3], xyz[i, 2] - lidar[2, 3]
        rise = x * lidar[0, 2] + y * lidar[1, 2] + z * lidar[2, 2]
        sine = rise / (math.sqrt(x * x + y * y + z * z) + 1e-9)
        if abs(sine) > _MIN_SINE:
            bins[count] = min(max(int((sine + 1) / 2 * _ELEVATION_BINS), 0), _ELEVATION_BINS)
            count += 1
    return bins[:count]


@kernel
def _pair_density(bins: Array, width: int) -> float:
    """The pairs of points for each bin of their distance, up to about that width."""
    counts = np.zeros(bins.max() + width if len(bins) else 0)
    for first in bins:
        counts[first : first + width] += 1  # Windows overlap, as a beam may lie on a bin's edge.
    return (counts * (counts - 1)).sum() / width**2 + _CHANCE_PAIRS


def _thickness(xyz: Array) -> float:
    """The geometric mean of the points' spread across their plane, over cubic cells. Or NaN."""
    x, y, z = np.rint(xyz / _CELL).astype(np.int64).T & 0xFFFFF
    keys, cells = np.unique(x << 40 | y << 20 | z, return_inverse=True)
    variances = _least_variances(xyz.astype(np.float64), cells, len(keys))
    return math.exp(np.log(variances).mean() / 2) if len(variances) >= _MIN_CELLS else math.nan


@kernel
def _least_variances(xyz: Array, cells: Array, count: int) -> Array:
    """Nearly the least eigenvalue of the covariance, for each cell that has enough points."""
    sums = np.zeros((count, 10))
    origins = np.empty((count, 3))  # A point of each cell, so that far ones lose no digits.
    for i, cell in enumerate(cells):
        if not sums[cell, 0]:
            origins[cell] = xyz[i]
        x = xyz[i, 0] - origins[cell, 0]
        y = xyz[i, 1] - origins[cell, 1]
        z = xyz[i, 2] - origins[cell, 2]
        for k, term in enumerate((1.0, x, y, z, x * x, y * y, z * z, x * y, x * z, y * z)):
            sums[cell, k] += term
    full = np.flatnonzero(sums[:, 0] >= _MIN_CELL_POINTS)
    variances = np.empty(len(full))
    for n, cell in enumerate(full):
        _, x, y, z, xx, yy, zz, xy, xz, yz = sums[cell] / sums[cell, 0]
        xx += _NOISE * _NOISE - x * x
        yy += _NOISE * _NOISE - y * y
        zz += _NOISE * _NOISE - z * z
        xy -= x * y
        xz -= x * z
        yz -= y * z
        volume = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
        area = xx * yy - xy * xy + xx * zz - xz * xz + yy * zz - yz * yz
        variances[n] = volume / area
    return variances
