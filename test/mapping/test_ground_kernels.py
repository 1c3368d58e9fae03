"""The ground's kernels, against plain NumPy."""

import lidar
import numpy as np
import pytest

from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.features.surface import MAX_DEPTH, _add_rises, columns_of
from ocl3dss_ros.mapping.floor import _THICKNESS, _add_closeness
from ocl3dss_ros.mapping.profiles import SECTORS, profiles_of

XYZ = lidar.cast()[0].xyz


@pytest.mark.parametrize("kind", ["f4", "f8"])
def test_a_column_has_the_points_of_one_square_and_knows_its_lowest(kind):
    xyz = XYZ.astype(kind)
    _, centre, grid, lowest = columns_of(xyz)
    squares = np.floor((xyz - centre)[:, :2] / 0.2)
    assert np.mean(squares[lowest.points][grid.of_finer] == squares) > 0.999
    bottoms = np.full(len(grid), np.inf)
    np.minimum.at(bottoms, grid.of_finer, xyz[:, 2])
    np.testing.assert_allclose(lowest.xyz, xyz[lowest.points] - centre)
    np.testing.assert_allclose(xyz[lowest.points, 2], bottoms)
    above = xyz[:, 2] - bottoms[grid.of_finer]
    standing = np.bincount(grid.of_finer, (above > 0.2) & (above < 0.6))
    np.testing.assert_array_equal(lowest.is_bare, standing == 0)


def test_profiles_go_round_the_lidar_and_outwards():
    place = np.array([0.5, -1, 0])
    starts, xyz, ranges, _, of_point = profiles_of(XYZ, place)
    assert len(starts) == SECTORS + 1 and starts[-1] == of_point.max() + 1
    assert all((np.diff(own) > 0).all() for own in np.split(ranges, starts))
    turns = np.angle(((XYZ - place) @ [1, 1j, 0]) / (xyz @ [1, 1j, 0])[of_point])
    assert np.abs(turns).max() < np.radians(2)
    assert (XYZ[:, 2] >= xyz[of_point, 2]).all()


def test_the_rises_of_a_column_add_up():
    rng = keyed_rng(0, "rises")
    cells = rng.integers(30, size=200).astype(np.uint32)
    rise = rng.normal(0, 0.5, 200).astype(np.float32)
    low = np.full(30, np.inf, np.float32)
    expected = low.copy()
    totals = np.zeros((30, 2))
    _add_rises(cells, rise, low, totals)
    np.minimum.at(expected, cells, np.where(rise < -MAX_DEPTH, np.inf, rise))
    np.testing.assert_array_equal(low, expected)
    np.testing.assert_allclose(totals.T, [np.bincount(cells), np.bincount(cells, rise)])


def test_a_planes_score_is_the_closeness_of_the_samples():
    rng = keyed_rng(0, "closeness")
    planes = rng.normal(0, 0.03, (3, 20))
    samples = rng.normal(0, [1, 1, 0.03], (50, 3))
    scores = np.zeros(20)
    _add_closeness(planes, samples, scores)
    gaps = np.abs(planes[0] + samples[:, :2] @ planes[1:] - samples[:, 2:])
    np.testing.assert_allclose(scores, np.maximum(1 - gaps / _THICKNESS, 0).sum(axis=0))
