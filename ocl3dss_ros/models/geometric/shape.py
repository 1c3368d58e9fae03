"""Moments of points, and the shape that they describe."""

import math

import numpy as np

from ...scan import Array
from .compiled import kernel
from .grid import Grid

MOMENTS = 10
"""A row of moments: 1, x, y, z, xx, xy, xz, yy, yz, zz."""


def voxel_moments(voxels: Grid, points: Array) -> tuple[Array, Array]:
    """Each voxel's moments at a weight of one, whatever its number of points; and that number."""
    moments = np.zeros((len(voxels), MOMENTS))
    _accumulate(voxels.of_finer, points, moments)
    counts = moments[:, 0].copy()
    moments /= counts[:, None]
    return moments, counts


def shapes(moments: Array) -> Array:
    """Rows: three deviations, largest first; the normal, pointing up; the deviation in z; the
    main axis's z; and the centroid."""
    out = np.empty((11, len(moments)), np.float32)
    _shapes(moments, out)
    return out


@kernel
def _accumulate(voxels: Array, points: Array, moments: Array) -> None:
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        terms = (1.0, x, y, z, x * x, x * y, x * z, y * y, y * z, z * z)
        for k in range(MOMENTS):
            moments[voxels[i], k] += terms[k]


@kernel
def _shapes(moments: Array, out: Array) -> None:
    for i in range(len(moments)):
        m = moments[i]
        x, y, z = m[1] / m[0], m[2] / m[0], m[3] / m[0]
        xx, yy, zz = m[4] / m[0] - x * x, m[7] / m[0] - y * y, m[9] / m[0] - z * z
        xy, xz, yz = m[5] / m[0] - x * y, m[6] / m[0] - x * z, m[8] / m[0] - y * z
        mean = (xx + yy + zz) / 3
        a, b, c = xx - mean, yy - mean, zz - mean
        p = math.sqrt((a * a + b * b + c * c + 2 * (xy * xy + xz * xz + yz * yz)) / 6) + 1e-12
        det = a * (b * c - yz * yz) - xy * (xy * c - yz * xz) + xz * (xy * yz - b * xz)
        cosine = math.cos(math.acos(min(max(det / (2 * p * p * p), -1.0), 1.0)) / 3)
        large = mean + 2 * p * cosine
        small = mean - p * (cosine + math.sqrt(max(3 - 3 * cosine * cosine, 0.0)))
        middle = 3 * mean - large - small
        # The adjugate of (covariance - eigenvalue) is a multiple of the eigenvector's square.
        a, b, c = xx - small + 1e-6, yy - small + 1e-6, zz - small + 1e-6
        trace = abs(b * c - yz * yz + a * c - xz * xz + a * b - xy * xy) + 1e-18
        out[3, i] = (xy * yz - b * xz) / trace
        out[4, i] = (xy * xz - a * yz) / trace
        out[5, i] = math.sqrt(min(abs(a * b - xy * xy) / trace, 1.0))
        a, b, c = xx - large - 1e-6, yy - large - 1e-6, zz - large - 1e-6
        trace = abs(b * c - yz * yz + a * c - xz * xz + a * b - xy * xy) + 1e-18
        out[7, i] = math.sqrt(min(abs(a * b - xy * xy) / trace, 1.0))
        out[0, i] = math.sqrt(max(large, 0.0))
        out[1, i] = math.sqrt(max(middle, 0.0))
        out[2, i] = math.sqrt(max(small, 0.0))
        out[6, i] = math.sqrt(max(zz, 0.0))
        out[8, i], out[9, i], out[10, i] = x, y, z
