"""What the learner makes of labels and clicks."""

import subprocess
import sys

import numpy as np
import pytest
from model_files import saved
from yard import BUSH, CLASSES, CRATE, PAVING, WALL, yard
from yard_lessons import SCAN, TRUTH, click, fresh, keeping, learned, least_recall

from ocl3dss_ros import OTHER, UNLABELLED, Learner, Scan
from ocl3dss_ros.core.scan import keep_points
from ocl3dss_ros.core.seeds import keyed_rng

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
EITHER_CHANNEL = pytest.mark.parametrize("channel", ["intensity", "rgb"])


def with_only(channel, scan):
    return Scan(scan.xyz, **{channel: getattr(scan, channel)})


@pytest.mark.parametrize("unknown", [False, True])
def test_a_few_labels_are_enough(unknown):
    learner, (scan, truth) = fresh(), yard()
    learner.learn(scan, keep_points(truth, 10, keyed_rng(0, "few")))
    assert least_recall(learner, unknown=unknown) > 0.8


@pytest.mark.parametrize("unknown", [False, True])
def test_a_few_clicks_are_enough(unknown):
    learner = fresh()
    for number in CLASSES * 2:
        click(learner, number, len(learner.clicks))
    assert least_recall(learner, unknown=unknown) > 0.8


@pytest.mark.parametrize("rest", [OTHER, UNLABELLED])
def test_a_class_from_one_scan_holds_against_classes_from_many(rest):
    learner, (scan, truth) = learned([PAVING, WALL, BUSH], rest, range(8)), yard(20)
    learner.learn(scan, keeping(truth, [CRATE], rest))
    assert least_recall(learner, unknown=True) > 0.9


@EITHER_CHANNEL
@pytest.mark.parametrize("without", [[CRATE], [PAVING, WALL, BUSH]], ids=["one", "the others"])
def test_classes_learned_with_and_without_a_channel_are_found_either_way(channel, without):
    learner, (scan, truth) = fresh(), yard()
    learner.learn(with_only(channel, scan), keeping(truth, np.setdiff1d(CLASSES, without)))
    learner.learn(Scan(scan.xyz), keeping(truth, without))
    for cloud in (with_only(channel, SCAN), Scan(SCAN.xyz)):
        assert least_recall(learner, scan=cloud, unknown=True) > 0.8


@EITHER_CHANNEL
def test_appearance_tells_apart_what_geometry_cannot(channel):
    def painted(seed):
        scan, truth = yard(seed)
        paving = scan[truth == PAVING]
        side = paving.xyz[:, seed % 2] * (-1) ** (seed // 2) > 0
        paint = Scan(paving.xyz, paving.intensity + side, paving.rgb + np.outer(side, [90, 0, 0]))
        return with_only(channel, paint), side.astype(np.uint16)

    learner = fresh()
    for seed in range(3):
        learner.learn(*painted(seed))
    scan, side = painted(3)
    assert np.mean(learner.predict(scan).labels == side) > 0.9


def test_what_was_not_learned_is_unknown_and_least_confident():
    learner, strange = learned([PAVING, CRATE]), np.isin(TRUTH, [WALL, BUSH])
    prediction = learner.predict(SCAN, unknown=True)
    assert least_recall(learner, [PAVING, CRATE], unknown=True) > 0.9
    assert np.mean(prediction.labels[strange] == UNLABELLED) > 0.9
    confidence = prediction.confidence
    assert np.quantile(confidence[strange], 0.9) < np.quantile(confidence[~strange], 0.1)
    assert set(learner.predict(SCAN, unknown=False).labels) == {PAVING, CRATE}


def test_an_object_that_was_cut_out_of_its_cloud_leaves_the_rest_unknown():
    learner, (scan, truth) = learned([PAVING]), yard()
    learner.learn(scan[truth == CRATE], truth[truth == CRATE])
    labels = learner.predict(SCAN, unknown=True).labels
    assert np.mean(labels[TRUTH == WALL] == UNLABELLED) > 0.5


def test_a_few_clicks_overrule_many_wrong_scans():
    learner = fresh()
    for scan, truth in map(yard, range(8)):
        learner.learn(scan, np.where(truth == CRATE, BUSH, truth))
    assert least_recall(learner, [CRATE]) == 0
    for number in range(5):
        click(learner, CRATE, number)
    assert least_recall(learner) > 0.9


def test_a_few_clicks_overrule_many_wrong_scans_for_a_class_that_has_scans_too():
    learner = fresh()
    for scan, truth in map(yard, range(8)):
        learner.learn(scan, np.where(truth == CRATE, BUSH, truth))
    assert least_recall(learner, [CRATE]) == 0
    for point in keyed_rng(0, "crates").choice(np.flatnonzero(TRUTH == CRATE), 3):
        learner.teach(SCAN, SCAN.xyz[point], "wall")
    labels = learner.predict(SCAN, unknown=False).labels
    assert np.mean(labels[TRUTH == CRATE] == WALL) > 0.5
    assert least_recall(learner, [PAVING, WALL, BUSH]) > 0.9


def test_a_single_wrong_label_weighs_little_beside_a_scan():
    learner, (scan, truth) = learned(seeds=[0]), yard(1)
    labels = np.full(len(scan), UNLABELLED)
    labels[np.flatnonzero(truth == WALL)[500]] = CRATE
    learner.learn(scan, labels)
    assert least_recall(learner, scan=SCAN) > 0.9
    crate = learner.snapshot().predictor.samples[CRATE]
    assert crate.amounts.min() == 1 < crate.amounts.max() / 5


def test_each_of_more_classes_than_a_shortlist_holds_is_found():
    scan, truth = yard()
    paving = scan[truth == PAVING]
    stripes = paving.xyz[:, 0].argsort().argsort() * 12 // len(paving)
    palette = np.array([(r, g, b) for r in (30, 220) for g in (30, 120, 220) for b in (30, 220)])
    painted = Scan(paving.xyz, rgb=palette[stripes])
    learner = fresh(classes=None)
    learner.learn(painted, stripes)
    prediction = learner.predict(painted, unknown=False)
    assert min(np.mean(prediction.labels[stripes == n] == n) for n in range(12)) > 0.7
    chances = np.array([prediction.probability(n) for n in range(12)])
    np.testing.assert_allclose(chances.max(axis=0), prediction.confidence, rtol=1e-5)


def test_one_click_on_a_small_object_shows_at_once():
    learner = learned([PAVING, WALL, BUSH])
    click(learner, CRATE)
    assert least_recall(learner, unknown=True) > 0.9


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return saved(learned(), tmp_path_factory.mktemp("yard") / "model")


ODD = {
    "one point": np.array([[1.0, 2, 3]]),
    "one place": np.ones((50, 3), np.float32),
    "a column": np.outer(np.arange(1, 60), [0, 0, 0.1]),
    "far apart": np.outer(np.arange(1, 60), [1e4, 0, 0]),
    "outliers": np.vstack([SCAN.xyz[::20], [[1e30, 0, 0], [0, -3e38, 3e38]]]).astype("f"),
    "float64 outliers": np.vstack([SCAN.xyz[::20], [[1e300, -1e300, 1e300], [0, 0, -1e9]]]),
    "no ground": SCAN.xyz[TRUTH == WALL],
    "only ground": SCAN.xyz[TRUTH == PAVING],
}


@pytest.mark.parametrize("name", ODD)
def test_an_odd_cloud_is_learned_clicked_and_segmented(name, model):
    learner, scan = Learner.load(model), Scan(ODD[name], np.arange(len(ODD[name])))
    assert set(learner.predict(scan, unknown=False).labels[scan.valid]) <= set(CLASSES)
    for position in scan.xyz[scan.valid][[0, -1]]:
        learner.teach(scan, position, "odd")
    learner.learn(scan, np.full(len(scan), 4))
    prediction = learner.predict(scan, unknown=False)
    assert np.mean(prediction.labels == 4) > 0.5
    assert ((prediction.confidence >= 0) & (prediction.confidence <= 1)).all()
    assert least_recall(learner) > 0.8


def test_far_outliers_leave_the_other_points_alone(model):
    learner, far = Learner.load(model), np.vstack([SCAN.xyz, [[1e9, 0, 0], [0, 0, -1e6]]])
    with_them, without = (learner.predict(Scan(xyz)).labels for xyz in (far, SCAN.xyz))
    assert np.mean(with_them[:-2] == without) > 0.98


def test_no_version_needs_torch():
    modules = ", ".join(f"ocl3dss_ros.methods.analytic.{name}" for name in ("method", "v1.method"))
    code = f"import sys, {modules}; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
