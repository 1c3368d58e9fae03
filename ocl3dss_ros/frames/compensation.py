"""Whether a scan has been compensated for its lidar's motion already, by its points alone.

A driver that deskews keeps the times and the frame. So each test compares the scan with what the
motion would make of it. Its ratio is above 1 where that speaks for a compensated scan.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ..core.scan import Array, Scan
from ..native.kernels import kernel
from .scan_lines import smoothness_ratio
from .sweep import Sweep

# Beyond each factor, or its inverse, a test's ratio is no chance.
_ELEVATION_MARGIN = 1.2
_SMOOTHNESS_MARGIN = 3.0
_THICKNESS_MARGIN = 1.1
_AMPLE_EVIDENCE = 2.0  # In margins. It spares the dearer tests.
_BEAM_POINTS = 4096
_SURFACE_POINTS = 20_000
_MIN_POINTS = 200
_ELEVATION_BINS = 4000  # Of its sine, so 0.03 degrees each.
_BINS_PER_BEAM = 4
_BINS_ROUND_BEAM = 32
_MIN_SINE = 0.03  # Driving changes no level ray, and seen from the ground, all of it is level.
_CHANCE_PAIRS = 500.0  # Added to each count of pairs, so that a few points decide nothing.
_MIN_SHIFT = 0.03  # In metres. A lidar's rays start about so far from its origin.
_MAX_AZIMUTH_SCATTER = 0.05  # As a share of the angle that a lidar sweeps, if it spins.
_MAX_SWEPT = 1.5 * math.tau  # One that turns more often in a scan sees each surface again.
_SPIN_STEP = 5 * math.tau  # In rad/s. Lidars spin at 5, 10, 15 or 20 Hz,
_SPIN_TOLERANCE = 0.1  # give or take this.
_CELL = 2.0  # In metres. Most surfaces are flat within it, and far ones still have points.
_MIN_CELL_POINTS = 8
_MIN_CELLS = 20
_NOISE = 0.01  # In metres. No surface counts as thinner.


def is_compensated(scan: Scan, sweep: Sweep, mountings: Sequence[Array]) -> bool | None:
    """None if the scan does not tell. `mountings` are the poses at which its lidar may sit."""
    evidence = 0.0
    for ratio, margin in _tests(scan, sweep, mountings):
        evidence += math.log(ratio, margin)
        if abs(evidence) > _AMPLE_EVIDENCE:
            break
    return evidence > 0 if abs(evidence) > 1 else None


def _tests(scan: Scan, sweep: Sweep, mountings: Sequence[Array]) -> Iterator[tuple[float, float]]:
    """The ratio and the margin of each test that suits the scan, the cheapest first.

    In a raw scan, each beam keeps its elevation, and each scan line is smooth. Compensation blurs
    both, and undoing it brings them back. A non-repeating lidar sees each surface all through the
    sweep, so its raw surfaces are thick.
    """
    sample = _sample(scan, _BEAM_POINTS)
    if len(sample) < _MIN_POINTS:
        return
    # Some compensate to the stamp, and some to an end of the sweep.
    references = np.eye(4), sweep.poses[0], sweep.poses[-1]

    def sharpness(xyz: Array) -> float:
        return max(_elevation_sharpness(xyz, mounting) for mounting in mountings)

    undone = max(sharpness(sweep.inverse(pose).moved(sample)) for pose in references)
    yield undone / sharpness(sample.xyz), _ELEVATION_MARGIN
    rate, scatter = _steady_turn(sample.xyz, sample)
    if not scatter / _MAX_AZIMUTH_SCATTER < abs(rate) * (sweep.end - sweep.start) < _MAX_SWEPT:
        sample = _sample(scan, _SURFACE_POINTS)
        ratio = _thickness(sweep.moved(sample)) / _thickness(sample.xyz)
        yield (1.0 if math.isnan(ratio) else ratio), _THICKNESS_MARGIN
    paths = [(np.linalg.inv(pose) @ sweep.poses)[:, :3, 3] for pose in references]
    if len(mountings) == 1 and np.linalg.norm(paths[0][-1] - paths[0][0]) > _MIN_SHIFT:
        times = np.linspace(sweep.start, sweep.end, len(sweep.poses))
        yield smoothness_ratio(scan, paths, times), _SMOOTHNESS_MARGIN


def lacks_own_turn(scan: Scan, sweep: Sweep) -> bool:
    """Whether the scan spins at a lidar's usual rate only once the motion is put back.

    It is the one sign of compensation on a robot that turns on the spot.
    """
    sample = _sample(scan, _BEAM_POINTS)
    if len(sample) < _MIN_POINTS:
        return False

    def excess(xyz: Array) -> float:
        rate = abs(_steady_turn(xyz, sample)[0])
        return abs(rate - _SPIN_STEP * max(round(rate / _SPIN_STEP), 1))

    return excess(sweep.inverse(np.eye(4)).moved(sample)) < _SPIN_TOLERANCE < excess(sample.xyz)


def _sample(scan: Scan, count: int) -> Scan:
    """About so many of the points that have a time, the earliest first."""
    assert scan.time is not None
    every = len(scan) // count | 1  # Odd, so that it meets every beam.
    points = every * np.flatnonzero(scan.valid[::every] & ~np.isnan(scan.time[::every]))
    points = points[scan.time[points].argsort(kind="stable")]
    return Scan(scan.xyz.take(points, axis=0), time=scan.time[points])


def _steady_turn(xyz: Array, sample: Scan) -> tuple[float, float]:
    """The rate at which the azimuth turns over the sample's times, and its scatter round that."""
    assert sample.time is not None
    times = sample.time - sample.time.mean(dtype=np.float64)
    azimuths = np.arctan2(xyz[:, 1], xyz[:, 0]).astype(np.float64)
    azimuths[1:] -= math.tau * np.rint(np.diff(azimuths) / math.tau).cumsum()
    rate = float((times * azimuths).sum()) / (float((times * times).sum()) or 1.0)
    return rate, float((azimuths - rate * times).std())


def _elevation_sharpness(xyz: Array, lidar: Array) -> float:
    """How much denser the elevations lie within a beam's width than round it: 1 without beams."""
    counts = np.zeros(_ELEVATION_BINS + _BINS_ROUND_BEAM, np.int64)
    _count_elevations(xyz, lidar, counts)
    return _pair_density(counts, _BINS_PER_BEAM) / _pair_density(counts, _BINS_ROUND_BEAM)


@kernel
def _count_elevations(xyz: Array, lidar: Array, counts: Array) -> None:
    """Count the points in each bin of elevation, seen from that pose. Level ones are left out."""
    for i in range(len(xyz)):
        x, y, z = xyz[i, 0] - lidar[0, 3], xyz[i, 1] - lidar[1, 3], xyz[i, 2] - lidar[2, 3]
        rise = x * lidar[0, 2] + y * lidar[1, 2] + z * lidar[2, 2]
        sine = rise / (math.sqrt(x * x + y * y + z * z) + 1e-9)
        if abs(sine) > _MIN_SINE:
            counts[min(max(int((sine + 1) / 2 * _ELEVATION_BINS), 0), _ELEVATION_BINS)] += 1


@kernel
def _pair_density(counts: Array, width: int) -> float:
    """The pairs of points for each bin of their distance, up to about that width."""
    pairs = within = 0
    for last in range(len(counts)):  # Windows overlap, as a beam may lie on a bin's edge.
        within += counts[last] - (counts[last - width] if last >= width else 0)
        pairs += within * (within - 1)
    return pairs / (width * width) + _CHANCE_PAIRS


def _thickness(xyz: Array) -> float:
    """The geometric mean of the points' spread across their plane, over cubic cells. Or NaN."""
    middles = np.rint(xyz / _CELL)
    x, y, z = middles.astype(np.int64).T & 0xFFFFF
    _, cells = np.unique(x << 40 | y << 20 | z, return_inverse=True)
    # From each cell's middle, so that far ones lose no digits.
    variances = _least_variances(xyz - _CELL * middles.astype(np.float64), cells)
    return math.exp(np.log(variances).mean() / 2) if len(variances) >= _MIN_CELLS else math.nan


def _least_variances(xyz: Array, cells: Array) -> Array:
    """Nearly the least eigenvalue of the covariance, for each cell that has enough points."""
    counts = np.bincount(cells)
    full = np.flatnonzero(counts >= _MIN_CELL_POINTS)
    x, y, z = xyz.T
    terms = x, y, z, x * x, y * y, z * z, x * y, x * z, y * z
    sums = np.array([np.bincount(cells, term).take(full) for term in terms])
    x, y, z, xx, yy, zz, xy, xz, yz = sums / counts.take(full)
    xx += _NOISE * _NOISE - x * x
    yy += _NOISE * _NOISE - y * y
    zz += _NOISE * _NOISE - z * z
    xy -= x * y
    xz -= x * z
    yz -= y * z
    volume = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
    area = xx * yy - xy * xy + xx * zz - xz * xz + yy * zz - yz * yz
    return volume / area
