"""A scan as other sensors might see other places. No variant depends on the labels."""

from typing import NamedTuple

import numpy as np

from ...core.scan import Array, Scan

_STRETCH = (0.2, 0.2, 0.4)
"""The largest logarithm of the scale in x, y and z."""
_SENSOR_HEIGHT = 7.5
"""Voxels above the scan's median, which mostly lies on the ground."""
_LEAN, _RAMP = np.radians(8), 0.6


class VariedScan(NamedTuple):
    """A changed scan, and the point of the original that each of its points came from."""

    scan: Scan
    sources: Array


def sparser(scan: Scan, voxel_size: float, rng: np.random.Generator) -> VariedScan:
    """With fewer beams and points; half of the time, also with noisy ranges and fading light."""
    xyz = _from_the_sensor(scan, voxel_size)
    # A cloud names neither its sensor nor its beams. A point over the middle, and cones, stand in.
    beam = np.degrees(np.arctan2(xyz[2], np.sqrt(xyz[0] ** 2 + xyz[1] ** 2))) / rng.uniform(
        0.8, 1.6
    )
    share = np.sqrt(rng.uniform(0.2, 0.8))
    kept = (beam - np.floor(beam) < share) & (rng.random(len(scan), np.float32) < share)
    kept[0] = True
    sources = np.flatnonzero(kept)
    thinned, xyz = scan[sources], xyz.take(sources, axis=1)
    intensity = thinned.intensity
    if rng.random() < 0.5:
        ranges = np.sqrt(np.square(xyz).sum(axis=0)) + voxel_size
        xyz *= 1 + rng.normal(0, rng.uniform(0, 0.15 * voxel_size), len(sources)) / ranges
        if intensity is not None:
            # Only ranks matter, and factors up to 1 cannot overflow.
            fading = ranges ** rng.uniform(-0.6, 0.3)
            intensity = intensity * (fading / fading.max())
    return VariedScan(Scan(_reshaped(xyz, voxel_size, rng).T, intensity, thinned.rgb), sources)


def rougher(scan: Scan, voxel_size: float, rng: np.random.Generator) -> VariedScan:
    """Merged with a blurred copy of itself, and seen from a leaning mount."""
    xyz = _from_the_sensor(scan, voxel_size)
    blur = rng.standard_normal(xyz.shape, np.float32) * np.float32(rng.uniform(0, 0.175))
    shift = (rng.normal(0, 0.15, (3, 1)) * [[1], [1], [0.3]]).astype(np.float32)
    copy = xyz + (blur + shift) * np.float32(voxel_size)
    xyz = _reshaped(np.hstack([xyz, copy]), voxel_size, rng)
    sources = np.tile(np.arange(len(scan)), 2)
    twice = scan[sources]
    leaning = _rotation(rng.uniform(0, _LEAN), 1, 2) @ xyz
    return VariedScan(Scan(leaning.T, twice.intensity, twice.rgb), sources)


def _from_the_sensor(scan: Scan, voxel_size: float) -> Array:
    """A row for each axis."""
    origin = np.median(scan.xyz[::16], axis=0) + np.array([0, 0, _SENSOR_HEIGHT * voxel_size])
    return np.array([axis - at for axis, at in zip(scan.xyz.T, origin, strict=True)], np.float32)


def _reshaped(xyz: Array, voxel_size: float, rng: np.random.Generator) -> Array:
    """Stretched, rotated about z, and bent into a ramp."""
    stretch = np.exp(rng.uniform(-1, 1, 3) * _STRETCH).astype(np.float32)
    xyz = (_rotation(rng.uniform(0, 2 * np.pi), 0, 1) * stretch) @ xyz
    start, slope = rng.uniform(0, 50 * voxel_size), rng.uniform(-_RAMP / 2, _RAMP)
    xyz[2] += np.maximum(xyz[0] - np.float32(start), 0) * np.float32(slope)
    return xyz


def _rotation(angle: float, first: int, second: int) -> Array:
    matrix, axes = np.eye(3, dtype=np.float32), np.ix_((first, second), (first, second))
    matrix[axes] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
    return matrix
