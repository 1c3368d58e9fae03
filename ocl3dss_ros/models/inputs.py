"""What a network sees of each voxel."""

import numpy as np

from ..scan import Array, Scan

CHANNELS = {"relative": 10, "xyz": 6}
_GROUND_CELL = 10  # voxels


def voxel_inputs(kind: str, scan: Scan, coords: Array, inverse: Array, size: float) -> Array:
    """A float32 row for each voxel. A channel that the scan lacks is zero."""
    points = np.bincount(inverse, minlength=len(coords))

    def mean(values: Array) -> Array:
        return np.bincount(inverse, values, len(coords)) / points

    rows = np.zeros((len(coords), CHANNELS[kind]), np.float32)
    if scan.rgb is not None:
        rows[:, 3:6] = np.stack([mean(channel) for channel in scan.rgb.T], axis=1) / 127.5 - 1
    xyz = np.stack([mean(axis) for axis in scan.xyz.T], axis=1)
    if kind == "xyz":
        rows[:, :3] = xyz
        return rows
    # Nothing below depends on the sensor's height or on its scale of intensity.
    rows[:, :3] = 2 * (xyz / size - coords) - 1
    rows[:, 6] = 1
    height = (xyz[:, 2] - _ground(coords, xyz[:, 2])) / size
    rows[:, 7] = np.log1p(height) - 1
    rows[:, 8] = np.tanh((xyz[:, 2] - np.quantile(xyz[:, 2], 0.2)) / (10 * size))
    if scan.intensity is not None:
        intensity = mean(scan.intensity)
        if (scale := np.abs(intensity).mean()) > 0:
            rows[:, 9] = 2 * (intensity / scale - 1).clip(-2, 2)
    return rows


def _ground(coords: Array, z: Array) -> Array:
    """The lowest point in each voxel's column of ground cells and the eight around it."""
    cells = (coords[:, :2] - coords[:, :2].min(axis=0)) // _GROUND_CELL % (1 << 30)
    keys, column = np.unique(cells[:, 0] << 32 | cells[:, 1], return_inverse=True)
    lowest = np.full(len(keys), np.inf)
    np.minimum.at(lowest, column, z)
    around = keys[:, None] + [(x << 32) + y for x in (-1, 0, 1) for y in (-1, 0, 1)]
    found = np.searchsorted(keys, around).clip(max=len(keys) - 1)
    return np.where(keys[found] == around, lowest[found], np.inf).min(axis=1)[column]
