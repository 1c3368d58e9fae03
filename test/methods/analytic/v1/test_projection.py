import numpy as np
import pytest

from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.features.extractor import FeatureRows
from ocl3dss_ros.methods.analytic.v1.projection import draw_projection

ROWS = FeatureRows(intensity=range(15), colour=range(15, 33), geometry=range(33, 139))


@pytest.mark.parametrize(("size", "read"), [(64, 64), (75, 75), (21, 10)])
@pytest.mark.parametrize(("classes", "coloured"), [(3, 1300), (7, 2), (1, 0)])
def test_scores_are_the_product_of_features_and_weights(size, read, classes, coloured):
    rng, projection = keyed_rng(0, "scores"), draw_projection(0, False, ROWS, size)
    values = rng.normal(size=(ROWS.size, 1300)).astype(np.float32)
    values[ROWS.colour, coloured:] = 0
    values[ROWS.colour, 0] = 0
    weights = rng.normal(size=(read, classes)).astype(np.float32)
    linear = np.einsum("fk,fkn->fn", projection.gains[:, :6], values[projection.inputs])
    features = np.maximum(linear + projection.gains[:, 6:], 0)
    np.testing.assert_allclose(projection.features(values), features, atol=1e-5)
    scores = np.hstack([projection.scores(values, [weights], coloured > 0, n, 2) for n in (0, 1)])
    np.testing.assert_allclose(scores, weights.T @ features[:read], atol=1e-4)
