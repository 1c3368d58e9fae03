"""The tuned code of deskewing and of rigid transforms, each against a plain twin."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ocl3dss_ros import Scan
from ocl3dss_ros.frames import compensation
from ocl3dss_ros.frames.sweep import Sweep
from ocl3dss_ros.geometry.rigid import matrix_of, transformed, values_of


@pytest.mark.parametrize("is_ordered", [True, False])
def test_each_point_moves_by_the_poses_round_its_time(is_ordered):
    rng = np.random.default_rng(0)
    poses = np.array([matrix_of(tuple(values)) for values in rng.normal(size=(5, 7))])
    xyz = rng.normal(0, 9, (500, 3)).astype(np.float32)
    xyz[::7] = 0
    xyz[3::40, 1] = np.inf
    times = np.linspace(-0.06, 0.06, 500)
    times[::11] = np.nan
    scan = Scan(xyz, time=times if is_ordered else rng.permutation(times))
    expected = xyz.copy()
    for i in np.flatnonzero(scan.valid & ~np.isnan(scan.time)):
        place = (float(scan.time[i]) + 0.05) / 0.025
        knot = min(max(int(place), 0), 3)
        pose = poses[knot] + (place - knot) * (poses[knot + 1] - poses[knot])
        expected[i] = pose[:3] @ (*xyz[i], 1)
    np.testing.assert_allclose(Sweep(-0.05, 0.05, poses).moved(scan), expected, atol=1e-5)


def test_the_sharpness_of_elevations():
    xyz = np.random.default_rng(0).normal(0, (9, 9, 1), (3000, 3)).astype(np.float32)
    lidar = matrix_of((0.2, 0, 0.5, 0.1, 0, 0, 1))
    rays = (xyz - lidar[:3, 3]) @ lidar[:3, :3]
    sines = rays[:, 2] / np.linalg.norm(rays, axis=1)
    counts = np.bincount((2000 * (sines[np.abs(sines) > 0.03] + 1)).astype(int))

    def density(width):
        within = np.convolve(counts, np.ones(width))
        return (within * (within - 1)).sum() / width**2 + 500

    assert compensation._elevation_sharpness(xyz, lidar) == pytest.approx(density(4) / density(32))


def test_positions_are_transformed_in_any_layout():
    rng = np.random.default_rng(0)
    pose = matrix_of(tuple(rng.normal(size=7)))
    table = rng.normal(size=(37, 4))
    for xyz in (table[:, :3], np.asfortranarray(table[:, 1:]), table[0, :3], table[:0, :3]):
        np.testing.assert_allclose(transformed(pose, xyz), xyz @ pose[:3, :3].T + pose[:3, 3])


def test_a_matrix_has_the_quaternion_of_the_nearest_rotation():
    rng = np.random.default_rng(0)
    for values in (*rng.normal(size=(20, 7)), *np.eye(7)[3:]):
        matrix = matrix_of(tuple(values)) + rng.normal(0, 0.003, (4, 4))
        left, _, right = np.linalg.svd(matrix[:3, :3])
        expected = *matrix[:3, 3], *Rotation.from_matrix(left @ right).as_quat()
        assert values_of(matrix) == pytest.approx(expected, abs=1e-7)
