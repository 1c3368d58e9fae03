"""The shapes of groups of points, and the fixed functions that scale a measurement to -1 to 1."""

import math
from typing import NamedTuple

import numpy as np

from ...core.scan import Array
from ...geometry.grid import Cells, Pyramid, Segments, components
from ...geometry.reductions import gather
from ...native.kernels import kernel


class Shapes(NamedTuple):
    """The extent and orientation of groups of points."""

    long: Array
    wide: Array
    thick: Array  # The three principal deviations, largest first.
    tall: Array  # The deviation in z.
    normal_z: Array
    axis_z: Array
    z: Array
    weight: Array


class Planes(NamedTuple):
    """Least-squares fits of z to x and y."""

    x: Array
    y: Array
    z: Array
    slope_x: Array
    slope_y: Array
    roughness: Array
    weight: Array

    def height(self, cells: Array, xyz: Array) -> Array:
        """The height of each point (a column of `xyz`) above its cell's plane."""
        heights = np.empty(len(cells), np.float32)
        _above(self, cells, xyz, heights)
        return heights


def moments_by(groups: Array, points: Array, weights: Array, count: int) -> Array:
    """A row for each group: the weighted sums of 1, x, y, z, xx, xy, xz, yy, yz and zz."""
    moments = np.zeros((count, 10))
    _accumulate(groups, points, weights, moments)
    return moments


def shapes(moments: Array) -> Shapes:
    """The shape of each row of moments, from its covariance's eigenvalues and axes."""
    out = np.empty((len(Shapes._fields), len(moments)), np.float32)
    _shapes(_central(moments), out)
    return Shapes(*out)


def planes(moments: Array, stiffness: float) -> Planes:
    """Fit planes. `stiffness`, a variance added to x and y, levels one that a beam leaves open."""
    central = _central(moments)
    fits = np.empty((3, len(moments)))
    _planes(central, float(stiffness), fits)
    weight, x, y, z = central[:4]
    slope_x, slope_y, roughness = fits
    return Planes(x, y, z, slope_x, slope_y, roughness, weight)


def footprints(moments: Array) -> tuple[Array, Array]:
    """The two principal deviations in x and y, largest first."""
    xx, xy, _, yy = _central(moments)[4:8]
    mean = (xx + yy) / 2
    spread = np.sqrt((xx - yy) ** 2 / 4 + xy * xy)
    return np.sqrt(np.maximum(mean + spread, 0)), np.sqrt(np.maximum(mean - spread, 0))


def stacked_above(grid: Cells, z: Array) -> Array:
    """How far each voxel's column goes on upwards, across gaps of at most one cell."""
    tops = np.flatnonzero(np.append(np.diff(grid.keys) > 2, True))
    return np.repeat(z[tops], np.diff(tops, prepend=-1)) - z


def flat_patches(columns: Pyramid, is_flat: Array, z: Array, step: float) -> Segments:
    """Stretches of flat ground without a higher `step`. Rough ground is left in single columns."""
    heights = np.full(len(columns.grids[0]), np.nan, np.float32)
    heights[columns.cells[0][is_flat]] = z[is_flat]
    groups = gather(components(columns.grids[0], heights, step), columns.cells[0])
    # Columns without ground leave gaps in the numbers.
    used = np.cumsum(np.bincount(groups) > 0, dtype=np.uint32)
    return Segments(gather(used, groups) - np.uint32(1))


def _central(moments: Array) -> Array:
    """Rows of weight, mean and covariance."""
    central = np.empty(moments.shape[::-1])
    _centre(moments, central)
    return central


@kernel
def _accumulate(groups: Array, points: Array, weights: Array, moments: Array) -> None:
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        terms = (1.0, x, y, z, x * x, x * y, x * z, y * y, y * z, z * z)
        group = groups[i]
        weight = weights[i]
        for k in range(10):
            moments[group, k] += weight * terms[k]


@kernel
def _centre(moments: Array, out: Array) -> None:
    for i in range(len(moments)):
        scale = 1 / max(moments[i, 0], 1e-30)
        x, y, z = moments[i, 1] * scale, moments[i, 2] * scale, moments[i, 3] * scale
        out[0, i] = moments[i, 0]
        out[1, i], out[2, i], out[3, i] = x, y, z
        products = (x * x, x * y, x * z, y * y, y * z, z * z)
        for k in range(6):
            out[4 + k, i] = moments[i, 4 + k] * scale - products[k]


@kernel
def _planes(central: Array, stiffness: float, out: Array) -> None:
    for i in range(central.shape[1]):
        xx, yy = abs(central[4, i]) + stiffness, abs(central[7, i]) + stiffness
        xy, xz, yz, zz = central[5, i], central[6, i], central[8, i], central[9, i]
        determinant = max(xx * yy - xy * xy, stiffness**2)
        out[0, i] = a = (xz * yy - yz * xy) / determinant
        out[1, i] = b = (yz * xx - xz * xy) / determinant
        left = zz - a * xz - b * yz - stiffness * (a * a + b * b)
        out[2, i] = math.sqrt(max(left, 0.0))


@kernel
def _above(fit: Planes, cells: Array, xyz: Array, heights: Array) -> None:
    for i, cell in enumerate(cells):
        x, y, z = xyz[0, i] - fit.x[cell], xyz[1, i] - fit.y[cell], xyz[2, i] - fit.z[cell]
        heights[i] = z - fit.slope_x[cell] * x - fit.slope_y[cell] * y


@kernel
def _shapes(central: Array, out: Array) -> None:
    for i in range(central.shape[1]):
        xx, xy, xz = central[4, i], central[5, i], central[6, i]
        yy, yz, zz = central[7, i], central[8, i], central[9, i]
        mean = (xx + yy + zz) / 3
        a, b, c = xx - mean, yy - mean, zz - mean
        p = math.sqrt((a * a + b * b + c * c + 2 * (xy * xy + xz * xz + yz * yz)) / 6) + 1e-12
        det = a * (b * c - yz * yz) - xy * (xy * c - yz * xz) + xz * (xy * yz - b * xz)
        # The cubic's root is cos(acos(r) / 3) = 1/2 + t, with 4t^3 + 6t^2 = 1 + r. Newton's
        # method finds it to rounding, and unlike acos it vectorises.
        s = math.sqrt(1 + min(max(det / (2 * p * p * p), -1.0), 1.0))
        t = s * (0.4082 - s * (0.0509 - 0.0087 * s))
        t -= (t * t * (4 * t + 6) - s * s) / (12 * t * (t + 1) + 1e-30)
        t -= (t * t * (4 * t + 6) - s * s) / (12 * t * (t + 1) + 1e-30)
        cosine = 0.5 + t
        large = mean + 2 * p * cosine
        small = mean - p * (cosine + math.sqrt(max(3 - 3 * cosine * cosine, 0.0)))
        out[0, i] = math.sqrt(max(large, 0.0))
        out[1, i] = math.sqrt(max(3 * mean - large - small, 0.0))
        out[2, i] = math.sqrt(max(small, 0.0))
        out[3, i] = math.sqrt(max(zz, 0.0))
        # The adjugate of (covariance - eigenvalue) is a multiple of the eigenvector's square.
        for row, value in ((4, small - 1e-6), (5, large + 1e-6)):
            a, b, c = xx - value, yy - value, zz - value
            trace = abs(b * c - yz * yz + a * c - xz * xz + a * b - xy * xy) + 1e-18
            out[row, i] = math.sqrt(min(abs(a * b - xy * xy) / trace, 1.0))
        out[6, i] = central[3, i]
        out[7, i] = central[0, i]


def squash_signed(value: Array, half: float) -> Array:
    """Scale a signed value to between -1 and 1. It gives 0 at 0, and a half at `half`."""
    return value / (np.abs(value) + np.float32(half))


def squash(value: Array, typical: float) -> Array:
    """Scale a size to between -1 and 1. It gives -1 at 0, and 0 at `typical`."""
    scaled = np.empty(value.shape, value.dtype)
    _squash(value.ravel(), np.float32(typical), scaled.ravel())
    return scaled


@kernel
def _squash(values: Array, typical: float, out: Array) -> None:
    for i in range(len(values)):
        out[i] = (values[i] + values[i]) / (abs(values[i]) + typical) - np.float32(1)


def deviation(mean: Array, mean_square: Array) -> Array:
    """The standard deviation, from two means."""
    return np.sqrt(np.maximum(mean_square - mean * mean, 0))
