"""Variants of a scan, as other sensors might see other places. None depends on the labels.

Each comes with the point of the original that each of its points came from.
"""

import numpy as np

from ...core.scan import Array, Scan

_MAX_LOG_STRETCH = (0.2, 0.2, 0.4)  # In x, y and z.
_SENSOR_HEIGHT = 7.5  # In voxels above the scan's median, which mostly lies on the ground.
_MAX_TILT = np.radians(8)
_MAX_RAMP_SLOPE = 0.6


def sparser(scan: Scan, voxel_size: float, rng: np.random.Generator) -> tuple[Scan, Array]:
    """The scan with fewer beams and points, and half of the time with a worse sensor's noise."""
    xyz = _in_sensor_frame(scan, voxel_size)
    # A cloud names neither its sensor nor its beams. A point over the middle, and cones, stand in.
    elevation = np.degrees(np.arctan2(xyz[2], np.sqrt(xyz[0] ** 2 + xyz[1] ** 2)))
    beam = elevation / rng.uniform(0.8, 1.6)
    share = np.sqrt(rng.uniform(0.2, 0.8))
    kept = (beam - np.floor(beam) < share) & (rng.random(len(scan), np.float32) < share)
    kept[0] = True
    origins = np.flatnonzero(kept)
    thinned = scan[origins]
    xyz = xyz.take(origins, axis=1)
    intensity = thinned.intensity
    if rng.random() < 0.5:
        ranges = np.sqrt(np.square(xyz).sum(axis=0)) + voxel_size
        intensity = add_noise(xyz, ranges, intensity, voxel_size, rng)
    return Scan(_warped(xyz, voxel_size, rng).T, intensity, thinned.rgb), origins


def rougher(scan: Scan, voxel_size: float, rng: np.random.Generator) -> tuple[Scan, Array]:
    """The scan merged with a blurred copy of itself, and seen from a tilted mount."""
    xyz = _in_sensor_frame(scan, voxel_size)
    blur = rng.standard_normal(xyz.shape, np.float32) * np.float32(rng.uniform(0, 0.175))
    shift = (rng.normal(0, 0.15, (3, 1)) * [[1], [1], [0.3]]).astype(np.float32)
    copy = xyz + (blur + shift) * np.float32(voxel_size)
    xyz = _warped(np.hstack([xyz, copy]), voxel_size, rng)
    origins = np.tile(np.arange(len(scan)), 2)
    twice = scan[origins]
    tilted = _rotation(rng.uniform(0, _MAX_TILT), axes=(1, 2)) @ xyz
    return Scan(tilted.T, twice.intensity, twice.rgb), origins


def add_noise(
    xyz: Array, ranges: Array, intensity: Array | None, voxel_size: float, rng: np.random.Generator
) -> Array | None:
    """Move the points along their rays, in place. Returns an intensity that fades with range."""
    xyz *= 1 + rng.normal(0, rng.uniform(0, 0.15 * voxel_size), len(ranges)) / ranges
    if intensity is None:
        return None
    fading = ranges ** rng.uniform(-0.6, 0.3)
    return intensity * (fading / fading.max())  # Only ranks matter, and this cannot overflow.


def random_stretch(rng: np.random.Generator) -> Array:
    """A scale for each axis."""
    return np.exp(rng.uniform(-1, 1, 3) * _MAX_LOG_STRETCH)


def _in_sensor_frame(scan: Scan, voxel_size: float) -> Array:
    """The points as seen from a guessed sensor position, with a row for each axis."""
    origin = np.median(scan.xyz[::16], axis=0) + np.array([0, 0, _SENSOR_HEIGHT * voxel_size])
    return np.array([axis - at for axis, at in zip(scan.xyz.T, origin, strict=True)], np.float32)


def _warped(xyz: Array, voxel_size: float, rng: np.random.Generator) -> Array:
    """The points stretched, rotated about z, and bent into a ramp."""
    stretch = random_stretch(rng).astype(np.float32)
    xyz = (_rotation(rng.uniform(0, 2 * np.pi), axes=(0, 1)) * stretch) @ xyz
    start = rng.uniform(0, 50 * voxel_size)
    slope = rng.uniform(-_MAX_RAMP_SLOPE / 2, _MAX_RAMP_SLOPE)
    xyz[2] += np.maximum(xyz[0] - np.float32(start), 0) * np.float32(slope)
    return xyz


def _rotation(angle: float, axes: tuple[int, int]) -> Array:
    matrix = np.eye(3, dtype=np.float32)
    matrix[np.ix_(axes, axes)] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
    return matrix
