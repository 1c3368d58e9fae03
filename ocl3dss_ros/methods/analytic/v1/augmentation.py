"""A scan as another sensor might see another place."""

import numpy as np

from ....core.scan import OTHER, Labels, Scan

_STRETCH = (0.2, 0.2, 0.4)
"""The largest logarithm of the scale in x, y and z."""
_SENSOR_HEIGHT = 1.5
"""Metres above the scan's median, which mostly lies on the ground."""
_FEW = 200
"""Every point is kept of a class that has no more labels than this."""


def variant(
    scan: Scan, labels: Labels, voxel_size: float, degrade: bool, rng: np.random.Generator
) -> tuple[Scan, Labels]:
    """The scan thinned, stretched and rotated; with `degrade`, also noisy and fading."""
    x, y, z = (axis - np.median(axis[::16]) for axis in scan.xyz.T)
    # A cloud names neither its sensor nor its beams. A point over the middle, and cones, stand in.
    z = z - _SENSOR_HEIGHT
    elevation = np.degrees(np.arctan2(z, np.hypot(x, y))) / rng.uniform(0.8, 1.6)
    share = np.sqrt(rng.uniform(0.2, 0.7))
    kept = (elevation - np.floor(elevation) < share) & (rng.random(len(scan)) < share)
    labelled = np.flatnonzero(labels < OTHER)
    ids = labels[labelled]
    kept[labelled[np.bincount(ids)[ids] <= _FEW]] = True
    kept[labelled[np.unique(ids, return_index=True)[1]]] = True
    points = np.flatnonzero(kept)
    thinned, xyz = scan[points], np.array([x[points], y[points], z[points]], np.float64)
    intensity = thinned.intensity
    if degrade:
        ranges = np.hypot(np.hypot(xyz[0], xyz[1]), xyz[2]) + voxel_size
        xyz *= 1 + rng.normal(0, rng.uniform(0, 0.15 * voxel_size), len(points)) / ranges
        if intensity is not None:
            # Only ranks matter, and factors up to 1 cannot overflow.
            fading = ranges ** rng.uniform(-0.6, 0.3)
            intensity = intensity * (fading / fading.max())
    xyz *= np.exp(rng.uniform(-1, 1, 3) * _STRETCH)[:, None]
    plan = (xyz[0] + 1j * xyz[1]) * np.exp(1j * rng.uniform(0, 2 * np.pi))
    xyz = np.stack([plan.real, plan.imag, xyz[2]], axis=1)
    return Scan(xyz, intensity, thinned.rgb), labels[points]
