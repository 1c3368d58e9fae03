"""`start_from`, and the camera's lessons: both are kept apart from what a person teaches."""

import numpy as np
import pytest
from live_parts import SMALL
from model_files import released
from teaching_scene import BOX, GROUND, SCAN, TRUTH
from toys import teach, toy_learner, toy_scan

from ocl3dss_ros import InputError, Learner, Settings
from ocl3dss_ros.benchmark.run import check
from ocl3dss_ros.io import checkpoint
from ocl3dss_ros.learner.merging import merge_models
from ocl3dss_ros.learner.source_edits import CameraState, swap_camera
from ocl3dss_ros.session.opening import Opener
from ocl3dss_ros.session.store import Store
from ocl3dss_ros.settings import live_settings

NAMES = "ground,box,post"
ON_BOX = SCAN.xyz[TRUTH == 1][::97][:4]


def new(**values):
    return Learner(live_settings({**SMALL, "unknown": False, **values}))


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    learner = new(classes=NAMES)
    learner.learn(SCAN, TRUTH)
    for position in SCAN.xyz[TRUTH == 1][::40][:10]:
        learner.teach(SCAN, position, "box")
    learner.save(path := tmp_path_factory.mktemp("taught") / "start.safetensors")
    return path


@pytest.fixture
def start(taught, tmp_path):
    (path := tmp_path / taught.name).write_bytes(taught.read_bytes())
    return path


def assert_same(one, other, scan=SCAN):
    ours, theirs = one.predict(scan), other.predict(scan)
    np.testing.assert_array_equal(ours.labels, theirs.labels)
    np.testing.assert_array_equal(ours.confidence, theirs.confidence)


def share(learner, name, truth=1):
    labels = learner.predict(SCAN).labels[truth == TRUTH]
    return np.mean([learner.classes[label].name == name for label in labels])


def test_it_predicts_as_its_start_which_it_only_reads_and_no_longer_needs(start, tmp_path):
    original, before = Learner.load(start), start.read_bytes()
    learner = Learner(Settings(start_from=start))
    assert_same(learner, original)
    assert (learner.classes, learner.clicks) == (original.classes, ())
    learner.teach(SCAN, BOX, "post")
    learner.save(tmp_path / "next")
    assert start.read_bytes() == before
    start.unlink()
    assert_same(Learner.load(tmp_path / "next"), learner)
    assert_same(Learner(Settings(start_from=tmp_path / "next")), learner)
    learner.undo()
    assert_same(learner, original)


@pytest.mark.parametrize("name", ["post", "crate"])
def test_a_few_clicks_outweigh_all_the_clicks_and_labels_of_the_start(start, name):
    learner = new(start_from=start)
    for position in ON_BOX:
        learner.teach(SCAN, position, name)
    assert share(learner, name) > 0.8
    assert share(learner, "ground", 0) > 0.95


def test_its_classes_follow_the_given_ones_by_name(start):
    learner = new(start_from=start, classes="cone,Post")
    assert [info.name for info in learner.classes] == ["cone", "Post", "ground", "box"]
    assert share(learner, "box") > 0.9
    assert new(start_from=start, dataset="street").learned == (9, 10, 11)
    learner.forget("box")
    assert learner.learned == (1, 2)
    assert learner.blank_copy().learned == (1, 2, 3)


def forget_camera(learner):
    swap_camera(learner, CameraState(()), learner.snapshot().seen_by_camera)


def test_a_chain_of_starts_stays_bounded_and_may_have_other_features(start):
    sizes = []
    for link in range(5):
        learner = new(start_from=start, features=64)
        learner.learn(SCAN[link::2], TRUTH[link::2])
        learner.save(start)
        sizes.append(start.stat().st_size)
    assert sizes[1] < sizes[2] == pytest.approx(sizes[4], rel=0.01)
    assert learner.settings.features == 64
    assert share(Learner.load(start), "box") > 0.9


def test_a_network_goes_on_from_its_weights(tmp_path):
    teach(network := toy_learner("ft"), 1, 1)
    network.save(path := tmp_path / "network")
    assert_same(Learner(Settings(start_from=path, threads=1)), network, toy_scan()[0])
    with pytest.raises(InputError, match="has car at id 0, and a network or a version 1"):
        Learner(live_settings({"start_from": path, "classes": "road"}))


def test_robots_with_one_start_merge_into_a_model_that_has_it_once(start, tmp_path):
    first, second, both = (new(start_from=start) for _ in range(3))
    for learner in (first, both):
        learner.teach(SCAN, GROUND, "lawn")
    for learner in (second, both):
        learner.learn(SCAN, TRUTH, source="camera")
    first.save(tmp_path / "first")
    second.save(tmp_path / "second")
    merge_models([tmp_path / "first", tmp_path / "second"], tmp_path / "merged")
    assert_same(merged := Learner.load(tmp_path / "merged"), both)
    forget_camera(merged)
    assert_same(merged, first)


def test_what_cannot_work_is_refused(start, tmp_path):
    for values, cause in [
        ({"start_from": "stret"}, "start_from: stret is not a file.*, or one of street, field"),
        ({"start_from": start, "voxel_size": 0.1}, "voxel_size: .* learned with 0.2, not 0.1"),
        ({"start_from": start, "strategy": "er"}, "was learned with"),
    ]:
        with pytest.raises(InputError, match=cause):
            Learner(Settings(**values))
    with pytest.raises(InputError, match="protocol starts from nothing"):
        check(Settings(start_from=start))


def test_a_checkpoint_starts_only_while_it_knows_nothing(start, tmp_path):
    warnings = []

    def opened(path=tmp_path / "own", **given):
        store = Store(path, warnings.append)
        try:
            opener = Opener(store, live_settings(given), given, print)
            store.save((learner := opener.open_on_robot()).state())
        finally:
            store.close()
        return opener.introduction(learner)

    assert opened().endswith("set start_from to street or field or indoor")
    for _ in range(2):
        assert opened(start_from=start).endswith("knows ground, box, post")
    assert not warnings
    old = released("0.1.0/analytic", tmp_path)
    for path in (start, start, old):
        assert "person" not in opened(path, start_from="street")
        assert "start_from" not in checkpoint.read(path)["settings"]
    assert sum("start_from is for a new learner" in warning for warning in warnings) == 3
    assert opened(tmp_path / "coarse", voxel_size=0.7).endswith("knows no class yet")
    with pytest.raises(InputError, match="is only read"):
        opened(start, start_from=start)
    with pytest.raises(InputError, match="learned with 256, not 1024"):
        opened(tmp_path / "other", start_from=start, features=1024)


def test_clicks_overrule_the_camera_and_outlast_it(tmp_path):
    learner, clicked = new(classes=NAMES), new(classes=NAMES)
    learner.learn(SCAN, TRUTH, source="camera")
    assert share(learner, "box") > 0.9
    for each in (learner, clicked):
        for position in ON_BOX:
            each.teach(SCAN, position, "post")
    assert share(learner, "post") > 0.8
    learner.save(tmp_path / "model")
    learner = Learner.load(tmp_path / "model")
    forget_camera(learner)
    assert (learner.clicks, learner.learned) == (clicked.clicks, (2,))
    assert_same(learner, clicked)
    for _ in ON_BOX:
        learner.undo()
    assert not learner.learned
