from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from toys import BUILDING, CAR, ROAD, only, recall, teach, toy_scan

from ocl3dss_ros import OTHER, UNLABELLED, InputError, Learner, Scan, Settings
from ocl3dss_ros.io import checkpoint
from ocl3dss_ros.settings import Scope, names_in
from ocl3dss_ros.settings.names import BUILT_IN
from ocl3dss_ros.settings.unused import NEVER_SAVED

FAMILIES = ("analytic", "partial_er")


def learner_of(strategy, **values):
    small = {"features": 64} if strategy == "analytic" else {}
    return Learner(Settings(strategy=strategy, threads=1, **small, **values))


def same_predictions(one, other):
    first, second = (learner.predict(toy_scan(99)[0]) for learner in (one, other))
    return (first.labels == second.labels).all() and (first.confidence == second.confidence).all()


def feed(learner, class_id, seeds):
    for scan, truth in map(toy_scan, seeds):
        learner.learn(scan, only(truth, class_id))


@pytest.mark.filterwarnings("ignore:.* has no effect")
@pytest.mark.parametrize("strategy", BUILT_IN["strategy"])
def test_a_loaded_learner_predicts_the_same_and_goes_on_the_same(strategy, tiny_clip, tmp_path):
    learner = learner_of(strategy, text_encoder=tiny_clip, batch_size=2, memory_size=2)
    feed(learner, CAR, range(3))
    feed(learner, ROAD, range(3))  # The third waits for its batch.
    learner.save(tmp_path / "saved")
    loaded = Learner.load(tmp_path / "saved")
    assert same_predictions(learner, loaded) and loaded.memory_bytes == learner.memory_bytes
    for each in (learner, loaded):
        feed(each, ROAD, [3])
        feed(each, BUILDING, range(2))
    assert same_predictions(learner, loaded)
    assert not same_predictions(learner, Learner.load(tmp_path / "saved"))


def test_a_file_holds_every_setting_of_the_model(tmp_path):
    Learner(Settings(strategy="lwf")).save(tmp_path / "saved")
    saved = checkpoint.read(tmp_path / "saved")["settings"]
    assert saved.keys() >= {*names_in(Scope.MODEL)} - {*NEVER_SAVED, "config"}


@pytest.mark.parametrize("strategy", FAMILIES)
def test_three_classes_one_after_another(strategy):
    learner = learner_of(strategy)
    for class_id in (CAR, ROAD, BUILDING):
        teach(learner, class_id, 15)
    assert min(recall(learner, class_id) for class_id in (CAR, ROAD, BUILDING)) > 0.8


@pytest.mark.parametrize("strategy", FAMILIES)
def test_unknown_marks_what_was_never_taught(strategy):
    learner, (scan, truth) = learner_of(strategy, unknown=True), toy_scan(99)
    teach(learner, ROAD, 25)
    assert (learner.predict(scan).labels[truth == BUILDING] == UNLABELLED).mean() > 0.8
    assert recall(learner, ROAD) > 0.8
    assert (learner.predict(scan, unknown=False).labels == ROAD).all()


@pytest.mark.parametrize("strategy", FAMILIES)
def test_predicting_meanwhile_and_declaring_tasks_change_nothing(strategy):
    quiet, busy = learner_of(strategy), learner_of(strategy)
    teach(quiet, CAR, 3)
    teach(quiet, ROAD, 3)
    with ThreadPoolExecutor(2) as pool:
        watched = [pool.submit(busy.predict, toy_scan(7)[0]) for _ in range(20)]
        feed(busy, CAR, range(3))
        watched += [pool.submit(busy.predict, toy_scan(7)[0]) for _ in range(20)]
        feed(busy, ROAD, range(3))
    assert all(len(future.result().labels) == 750 for future in watched)
    assert same_predictions(quiet, busy)


@pytest.mark.parametrize("strategy", FAMILIES)
def test_invalid_points_are_unlabelled_and_change_no_other(strategy):
    learner, (scan, _) = learner_of(strategy), toy_scan()
    assert (learner.predict(scan).labels == UNLABELLED).all()
    teach(learner, CAR, 1)
    teach(learner, ROAD, 1)
    holes = np.array([[np.nan, 1, 1], [0, 0, 0], [1, np.inf, 1]], np.float32)
    found = learner.predict(Scan(np.vstack([holes, scan.xyz]), np.r_[1, 1, 1, scan.intensity]))
    assert (found.labels[:3] == UNLABELLED).all() and not found.confidence[:3].any()
    assert (found.labels[3:] == learner.predict(scan).labels).all()
    assert len(learner.predict(Scan(np.zeros((0, 3)))).labels) == 0


@pytest.mark.parametrize("strategy", FAMILIES)
@pytest.mark.parametrize(
    "xyz",
    [
        np.ones((1, 3)),
        np.ones((50, 3)),
        toy_scan()[0].xyz + np.array([5e6, 4e5, 300]),
        np.vstack([toy_scan()[0].xyz, [[3e5, -2e6, 1e4]]]),
        np.vstack([toy_scan()[0].xyz, [[1e30, 1, 1]]]).astype(np.float32),
    ],
    ids=["one point", "identical", "map frame", "outlier", "1e30"],
)
def test_odd_clouds(strategy, xyz):
    learner, scan = learner_of(strategy), Scan(xyz)
    learner.learn(scan, np.arange(len(scan)) % 2)
    learner.learn(scan, np.arange(len(scan)) % 2)
    found = learner.predict(scan)
    assert np.isfinite(found.confidence).all()
    assert (found.labels[np.abs(xyz).max(axis=1) < 1e8] < 2).all()


def test_float32_coarser_than_a_voxel_gets_a_warning():
    scan = Scan((toy_scan()[0].xyz + np.array([5e6, 0, 0])).astype(np.float32))
    with pytest.warns(UserWarning, match="float64"):
        learner_of("analytic").learn(scan, np.zeros(len(scan), int))


@pytest.mark.parametrize(
    ("labels", "classes", "cause"),
    [
        (np.zeros(5, int), None, "750 points"),
        (np.zeros(750), None, "integers"),
        (np.full(750, -1), None, "-1 is out of range"),
        (np.full(750, 9), None, "9 is out of range"),
        (np.full(750, ROAD), ["car"], "not in classes"),
        (np.full(750, OTHER), ["cars"], "did you mean 'car'"),
    ],
)
def test_bad_labels_are_named_and_change_nothing(labels, classes, cause):
    learner, untouched = learner_of("analytic"), learner_of("analytic")
    feed(learner, CAR, [0])
    feed(untouched, CAR, [0])
    with pytest.raises(InputError, match=cause):
        learner.learn(toy_scan()[0], labels, classes)
    assert same_predictions(learner, untouched)


def test_a_scan_beyond_the_limit_is_refused_at_once():
    xyz = np.broadcast_to(np.float32(1), (50_000_001, 3))
    with pytest.raises(InputError, match="50,000,000"):
        Scan(xyz)


def test_load_refuses_a_change_to_the_model(tmp_path):
    learner_of("analytic").save(tmp_path / "saved")
    assert Learner.load(tmp_path / "saved", unknown=True).settings.unknown
    with pytest.raises(InputError, match="voxel_size cannot change"):
        Learner.load(tmp_path / "saved", voxel_size=1)


def test_the_python_pages_example_runs(tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs" / "how-to" / "python.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    exec(page.split("```python")[1].split("```")[0], {})
    assert int(capsys.readouterr().out.removesuffix("% right\n")) >= 95
