import numpy as np
import pytest

from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.features.extractor import COLOUR, INTENSITY, FeatureRows
from ocl3dss_ros.methods.analytic.projection import SCALE, RandomLayer
from ocl3dss_ros.methods.analytic.solver import UNIT_WEIGHT, Regression, TrainingSet

ROWS = FeatureRows(intensity=range(4), colour=range(4, 10), geometry=range(10, 40))
UNITS = RandomLayer.draw(0, False, ROWS, 150).units(INTENSITY | COLOUR)
IDS, COUNT = [7, 2, 9], 3000


def samples(start=0, stop=COUNT, factor=1):
    rng = keyed_rng(0, "samples")
    whole = (
        rng.integers(-127, 128, (COUNT, ROWS.size), np.int8),
        rng.random(COUNT),
        rng.choice([1023, 21845], COUNT) * factor,
        rng.choice([2, 7], COUNT).astype(np.uint16),
    )
    return TrainingSet(*(array[start:stop] for array in whole))


def solution(*history, channels=INTENSITY | COLOUR):
    regression = Regression(UNITS)
    for each in history:
        regression.update(each)
    return regression.solve(IDS, UNITS.reading(channels), 1e-5)[0]


def test_sums_that_followed_other_samples_equal_fresh_ones_exactly():
    last = samples(500, 2500)
    history = [
        samples(0, 1500),
        samples(0, 0),
        samples(1000, factor=3),
        last._replace(labels=np.full_like(last.labels, 9)),
        last._replace(values=last.values[:, ::-1].copy()),
        samples(),
    ]
    for length in (1, 3, 4, 5, 6):
        np.testing.assert_array_equal(solution(*history[:length], last), solution(last))


@pytest.mark.parametrize("channels", [0, INTENSITY, INTENSITY | COLOUR])
def test_the_solution_is_that_of_a_plain_weighted_ridge(channels):
    values, _, weights, labels = given = samples()
    outputs = UNITS.outputs(values)[UNITS.reading(channels)].astype(np.float64)
    weighted, size = outputs * (weights / UNIT_WEIGHT), len(outputs)
    gram = weighted @ outputs.T + 1e-5 * size * len(IDS) * SCALE**2 * np.eye(size)
    expected = np.linalg.solve(gram, weighted @ (labels[:, None] == IDS))
    np.testing.assert_allclose(solution(given, channels=channels), expected, atol=1e-10)


@pytest.mark.parametrize(("channel", "rows"), [(INTENSITY, ROWS.colour), (COLOUR, ROWS.intensity)])
def test_the_units_of_one_channel_never_read_the_other(channel, rows):
    values = samples(0, 50).values
    before = UNITS.outputs(values)
    values[:, rows] = 0
    is_same = (UNITS.outputs(values) == before).all(axis=1)
    assert is_same[UNITS.reading(channel)].all()
    assert not is_same.all()


def test_scores_stack_the_products_of_long_and_short_weights(monkeypatch):
    monkeypatch.setattr("ocl3dss_ros.methods.analytic.projection._VOXELS_A_THREAD", 100)
    values, rng = samples(0, 333).values.T.copy(), keyed_rng(0, "weights")
    heads = [rng.normal(size=shape).astype(np.float32) for shape in [(150, 4), (70, 2)]]
    features = UNITS.projection.features(values.astype(np.float32))
    scores = UNITS.projection.scores(values, heads, threads=3)
    expected = np.vstack([weights.T @ features[: len(weights)] for weights in heads])
    np.testing.assert_allclose(scores, expected, atol=0.01)
