"""The random layer and the running sums of version 1."""

import numpy as np
import pytest

from ocl3dss_ros.core.scan import OTHER
from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.features.extractor import FeatureRows
from ocl3dss_ros.methods.analytic.v1.statistics import RidgeSums, draw_projection

ROWS = FeatureRows(intensity=range(15), colour=range(15, 33), geometry=range(33, 139))


@pytest.mark.parametrize(("size", "read"), [(64, 64), (75, 75), (21, 10)])
@pytest.mark.parametrize(("classes", "coloured"), [(3, 1300), (7, 2), (1, 0)])
def test_scores_are_the_product_of_features_and_weights(size, read, classes, coloured, monkeypatch):
    monkeypatch.setattr("ocl3dss_ros.methods.analytic.batches._VOXELS_A_THREAD", 100)
    rng, projection = keyed_rng(0, "scores"), draw_projection(0, False, ROWS, size)
    values = rng.normal(size=(ROWS.size, 1300)).astype(np.float32)
    values[ROWS.colour, coloured:] = 0
    values[ROWS.colour, 0] = 0
    weights = rng.normal(size=(read, classes)).astype(np.float32)
    linear = np.einsum("fk,fkn->fn", projection.gains[:, :6], values[projection.inputs])
    features = np.maximum(linear + projection.gains[:, 6:], 0)
    np.testing.assert_allclose(projection.features(values), features, atol=1e-5)
    scores = projection.scores(values, [weights], threads=2, coloured=coloured > 0)
    np.testing.assert_allclose(scores, weights.T @ features[:read], atol=1e-4)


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
