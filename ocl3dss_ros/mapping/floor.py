"""The floor: the plane that the robot stands on, which its lidar cannot see near by.

A plane is its height under the lidar, and its slopes along x and y. Lengths are in metres.
"""

import numpy as np

from ..core.scan import Array
from ..core.seeds import keyed_rng
from ..frames.footprint import Footprint
from ..native.kernels import kernel
from .profiles import SECTORS, Profiles

_MIN_RANGE = 1.5  # What is nearer may be the robot's own deck.
_MAX_RANGE = 20.0
_MAX_SLOPE = 0.4
_MIN_RUN = 0.5  # Over which a slope is measured.
_SAMPLES_PER_SECTOR = 3
_MIN_SAMPLES = 12
_TRIALS = keyed_rng(0, "floor").random((96, 3))  # The samples that each trial plane goes through.
_THICKNESS = 0.05  # To each side of a plane.
_BASE_HEIGHTS = (-0.1, 0.25)  # Of `base_link` above the floor, on most robots.
_MAX_BASE_TILT = 0.03  # Against the floor, by the springs and a rough calibration.
_BASE_WEIGHT = 8  # So much more do the samples count for a plane that is under the base like that.
_MIN_LIDAR_HEIGHT = 0.05


def find_floor(profiles: Profiles, footprint: Footprint) -> Array | None:
    """The plane that most of the nearest flat places lie on, above all if TF agrees with it.

    With none in sight, it is the footprint's, or else under all that is seen. It is None for a
    cloud whose origin is not over its ground, as a map's may be.
    """
    is_sample = np.zeros(len(profiles.ranges), bool)
    _choose_nearest_flat(profiles, is_sample)
    samples = profiles.xyz.compress(is_sample, axis=0)
    base = _plane_of(footprint)
    if len(samples) >= _MIN_SAMPLES:
        floor = _best_plane(samples, base, footprint.is_on_floor)
        if floor is not None:
            return floor
    if base is not None and footprint.is_on_floor:
        return base
    near = profiles.xyz[profiles.ranges < _MAX_RANGE, 2]
    lowest = np.quantile(near, 0.01) if len(near) else 0.0
    if base is not None and base[0] < min(lowest, -_MIN_LIDAR_HEIGHT):
        return base
    return np.array([lowest, 0, 0]) if lowest < -_MIN_LIDAR_HEIGHT else None


def _plane_of(footprint: Footprint) -> Array | None:
    if footprint.base is None:
        return None
    up = footprint.base[:3, 2]
    if np.hypot(up[0], up[1]) > 2 * _MAX_SLOPE * up[2]:
        return None
    height = (footprint.base[:3, 3] - footprint.lidar) @ up
    return np.array([height, -up[0], -up[1]]) / up[2]


def _best_plane(samples: Array, base: Array | None, is_on_floor: bool) -> Array | None:
    """RANSAC. Level planes are tried too, as an arc of samples leaves the tilt open."""
    design = np.column_stack([np.ones(len(samples)), samples[:, :2]])
    z = samples[:, 2]
    triples = (_TRIALS * len(samples)).astype(np.intp)
    usual = np.zeros(3) if base is None else base
    tilted = _fit(design[triples], z[triples], usual)
    parallel = usual + np.outer((z - design @ usual)[triples[:, 0]], [1, 0, 0])
    planes = np.vstack([parallel, tilted])
    scores = np.zeros(len(planes))
    _add_closeness(np.ascontiguousarray(planes.T), samples, scores)
    scores[np.hypot(planes[:, 1], planes[:, 2]) > _MAX_SLOPE] = 0
    scores[planes[:, 0] > -_BASE_HEIGHTS[0]] = 0
    if base is not None:
        lowest, highest = _BASE_HEIGHTS
        base_heights = base[0] - planes[:, 0]
        agrees = (base_heights > lowest) & (base_heights < (-lowest if is_on_floor else highest))
        agrees &= np.linalg.norm(planes[:, 1:] - base[1:], axis=1) < _MAX_BASE_TILT
        is_trusted = is_on_floor and base[0] < -_MIN_LIDAR_HEIGHT
        scores *= np.where(agrees, _BASE_WEIGHT, 0 if is_trusted else 1)
    best = scores.argmax()
    is_inlier = np.abs(design @ planes[best] - z) < _THICKNESS
    if not scores[best] or is_inlier.sum() < _MIN_SAMPLES:
        return None
    return _fit(design[is_inlier], z[is_inlier], usual)


def _fit(design: Array, z: Array, usual: Array) -> Array:
    """Least squares, for one set of points or a stack. What they leave open stays as usual."""
    transposed = design.swapaxes(-1, -2)
    normal = transposed @ design + np.diag([1e-9, 0.1, 0.1])
    return usual + np.linalg.solve(normal, transposed @ (z - design @ usual)[..., None])[..., 0]


@kernel
def _add_closeness(planes: Array, samples: Array, scores: Array) -> None:
    """A sample gives 1 to a plane that it lies on, and less the farther off. A column a plane."""
    for i in range(len(samples)):
        x, y, z = samples[i, 0], samples[i, 1], samples[i, 2]
        for n in range(len(scores)):
            gap = abs(planes[0, n] + planes[1, n] * x + planes[2, n] * y - z)
            scores[n] += max(1 - gap / _THICKNESS, 0.0)


@kernel
def _choose_nearest_flat(profiles: Profiles, is_chosen: Array) -> None:
    """In each sector, the nearest bins under the lidar from which the surface goes on flat."""
    starts, xyz, ranges, is_bare, _ = profiles
    for sector in range(SECTORS):
        count = 0
        here = -1
        for there in range(starts[sector], starts[sector + 1]):
            if ranges[there] < _MIN_RANGE or xyz[there, 2] > _MAX_SLOPE:
                continue
            if here >= 0:
                run = ranges[there] - ranges[here]
                if ranges[here] > _MAX_RANGE or count == _SAMPLES_PER_SECTOR:
                    break
                if run < _MIN_RUN:
                    continue
                is_chosen[here] = abs(xyz[there, 2] - xyz[here, 2]) < _MAX_SLOPE * run
                count += is_chosen[here]
            here = there if is_bare[there] else -1
