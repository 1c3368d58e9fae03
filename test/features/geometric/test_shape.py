"""The shape of a group of points, against plain NumPy."""

import numpy as np
import pytest

from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.features.geometric.shape import footprints, moments_by, planes, shapes


def moments_of(points):
    return moments_by(np.zeros(len(points), np.uint32), points, np.ones(len(points), "f"), 1)


@pytest.mark.parametrize("spread", [(3, 2, 1), (2, 1.9, 0.01), (3, 0.1, 0.05)])
def test_shapes_are_the_covariance_s_eigenvalues_and_axes(spread):
    rng = keyed_rng(0, "shapes")
    points = rng.normal(0, spread, (400, 3)) @ np.linalg.qr(rng.normal(size=(3, 3)))[0] + 500
    covariance = np.cov(points.T, bias=True)
    values, vectors = np.linalg.eigh(covariance)
    found = shapes(moments_of(points))
    np.testing.assert_allclose(np.ravel(found[:3]), np.sqrt(values[::-1]), atol=1e-4)
    axes = np.ravel([found.normal_z, found.axis_z])
    np.testing.assert_allclose(axes, np.abs(vectors[2, [0, 2]]), atol=1e-3)
    plan = np.sqrt(np.linalg.eigvalsh(covariance[:2, :2])[::-1])
    np.testing.assert_allclose(np.ravel(footprints(moments_of(points))), plan, atol=1e-6)


def test_a_plane_gives_the_height_above_a_slope():
    x, y = keyed_rng(0, "plane").uniform(-9, 9, (2, 200))
    fit = planes(moments_of(np.stack([x, y, 0.2 * x - 0.1 * y + 4], axis=1)), 1e-6)
    assert fit.height(np.array([0]), np.array([[10.0], [10], [8]])) == pytest.approx(3, abs=1e-4)
