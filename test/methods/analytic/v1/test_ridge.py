import numpy as np
import pytest

from ocl3dss_ros.core.scan import OTHER
from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.methods.analytic.v1.ridge import RidgeSums


@pytest.mark.parametrize("size", [2, 128, 300])
def test_sums_in_pieces_solve_the_weighted_least_squares_of_all_rows(size):
    rng = keyed_rng(0, "ridge")
    features, weights = rng.normal(size=(size, 500)), rng.uniform(0.1, 1, 500)
    labels = rng.choice([2, 7, OTHER], 500)
    sums = RidgeSums(size)
    for part in np.array_split(np.arange(500), 3):
        sums.add(features[:, part], weights[part], labels[part])
    sizes = (size // 2, size)
    for count, solved in zip(sizes, sums.solve(0.5, [7, 2, 9], sizes), strict=True):
        roots = np.sqrt(weights)[:, None]
        rows = np.vstack([roots * features[:count].T, np.sqrt(0.5) * np.eye(count)])
        targets = np.vstack([roots * (labels[:, None] == [7, 2, 9]), np.zeros((count, 3))])
        expected = np.linalg.lstsq(rows, targets, rcond=None)[0]
        np.testing.assert_allclose(solved, expected, atol=1e-10)
