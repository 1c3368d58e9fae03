import numpy as np
import pytest

from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.features.extractor import COLOUR, INTENSITY, FeatureRows
from ocl3dss_ros.methods.analytic.pairs import Sums, WeightedRows, solve_pair
from ocl3dss_ros.methods.analytic.products import lower_products, padded
from ocl3dss_ros.methods.analytic.projection import SCALE, RandomLayer
from ocl3dss_ros.methods.analytic.tournament import compete
from ocl3dss_ros.methods.specification import DecisionRuleV3

ROWS = FeatureRows(intensity=range(4), colour=range(4, 10), geometry=range(10, 40))
SIZE = 203  # No multiple of a register, and more than the detectors read.
UNITS = RandomLayer.draw(0, False, ROWS, SIZE, width=6).units(INTENSITY | COLOUR)


def samples(seed, count):
    rng = keyed_rng(seed, "samples")
    values = rng.integers(-60, 60, (count, ROWS.size)) + rng.integers(-20, 20, ROWS.size)
    return WeightedRows(values.astype(np.int8), rng.random(count) / count)


def outputs_of(values):
    return UNITS.projection.features(values.T.astype(np.float32, order="C")).astype(np.float64)


@pytest.mark.parametrize("channels", [0, INTENSITY, INTENSITY | COLOUR])
def test_a_pair_s_weights_are_those_of_a_plain_weighted_ridge(channels):
    first, second, scene = samples(0, 700), samples(1, 300), samples(2, 200)
    used = UNITS.reading(channels)
    one, other, rest = (outputs_of(each.values)[used] for each in (first, second, scene))
    gram = (one * first.weights) @ one.T + (other * second.weights) @ other.T
    gram += scene.weights.sum() * np.cov(rest, aweights=scene.weights, bias=True)
    gram += 2 * 1e-4 * len(used) * SCALE**2 * np.eye(len(used))
    expected = np.zeros(padded(SIZE))
    expected[used] = np.linalg.solve(gram, one @ first.weights - other @ second.weights)
    sums = Sums.of(UNITS, first, scene), Sums.of(UNITS, second, samples(3, 0))
    weights = solve_pair(*sums, used, 1e-4)
    np.testing.assert_allclose(weights, expected, atol=1e-3 * np.abs(expected).max())
    np.testing.assert_array_equal(solve_pair(*sums[::-1], used, 1e-4), -weights)


def test_lower_products_are_the_lower_part_of_the_product():
    rows = keyed_rng(0, "rows").normal(size=(11, padded(50))).astype(np.float32)
    found = np.zeros((11, 7), np.float32)
    lower_products(rows, rows[:7], found)
    np.testing.assert_allclose(found, np.tril(rows @ rows[:7].T), atol=1e-4)


@pytest.mark.parametrize(("count", "gap"), [(1, 9), (2, 9), (6, 9), (14, 9), (14, 0.3)])
def test_a_contest_gives_the_shortlist_s_margins_against_the_best(count, gap, monkeypatch):
    monkeypatch.setattr("ocl3dss_ros.methods.analytic.batches._VOXELS_A_THREAD", 100)
    rng, values = keyed_rng(0, "contest"), samples(0, 333).values
    outputs, places = outputs_of(values), 2 * np.arange(count)
    # Margins that are differences of scores have no ring, and one round finds the best.
    scorers = rng.normal(0, 1e-3, (2 * count, SIZE))
    later, earlier = np.tril_indices(2 * count, -1)
    pairs = np.pad(scorers[later] - scorers[earlier], [(0, 0), (0, padded(SIZE) - SIZE)])
    detectors = rng.normal(0, 2e-3, (160, count)).astype(np.float32)
    rule = DecisionRuleV3(contested_gap=gap)
    classes, scores = compete(
        values.T.copy(), UNITS.projection, detectors, pairs.astype("f4"), places, rule, threads=3
    )
    detected = detectors.T @ outputs[:160]
    listed = np.take_along_axis(detected, classes[:-1], axis=0)
    np.testing.assert_allclose(listed, -np.sort(-detected, axis=0)[:9], atol=1e-4)
    np.testing.assert_allclose(scores[-1], listed.clip(0).sum(axis=0), atol=1e-3)
    plain = np.take_along_axis((scorers @ outputs)[places], classes[:-1], axis=0)
    plain[listed < listed[0] - gap] = -np.inf
    second, best = np.sort(np.vstack([plain, np.full(333, -np.inf)]), axis=0)[-2:]
    expected = np.where(plain == best, best - second, plain - best).clip(-1, 1) + 1
    np.testing.assert_allclose(scores[:-1], expected, atol=1e-3)


@pytest.mark.parametrize(("channel", "rows"), [(INTENSITY, ROWS.colour), (COLOUR, ROWS.intensity)])
def test_the_units_of_one_channel_never_read_the_other(channel, rows):
    values = samples(0, 50).values
    before = UNITS.outputs(values)
    values[:, rows] = 0
    is_same = (UNITS.outputs(values) == before).all(axis=1)
    assert is_same[UNITS.reading(channel)].all()
    assert not is_same.all()


def test_scores_stack_the_products_of_long_and_short_weights(monkeypatch):
    monkeypatch.setattr("ocl3dss_ros.methods.analytic.batches._VOXELS_A_THREAD", 100)
    values, rng = samples(0, 333).values.T.copy(), keyed_rng(0, "weights")
    heads = [rng.normal(size=shape).astype(np.float32) for shape in [(SIZE, 4), (70, 2)]]
    features = UNITS.projection.features(values.astype(np.float32))
    scores = UNITS.projection.scores(values, heads, threads=3, coloured=True)
    expected = np.vstack([weights.T @ features[: len(weights)] for weights in heads])
    np.testing.assert_allclose(scores, expected, atol=0.01)
