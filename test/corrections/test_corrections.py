"""Clicks and marks through `Pipeline`, on the scan that they are made on."""

import numpy as np
import pytest
from teaching_scene import BOX, GROUND, POST, SCAN, TRUTH
from traffic import untaught

from ocl3dss_ros import UNLABELLED, InputError, Learner, Pipeline, Scan
from ocl3dss_ros.cli import main
from ocl3dss_ros.core.set_by import SetBy

SCATTERED = np.arange(0, len(SCAN), 37)  # No model could tell these from their neighbours.


def taught(learner=None, **settings):
    pipeline = Pipeline(learner or untaught(), **settings)
    for name, position in (("ground", GROUND), ("box", BOX), ("post", POST)):
        pipeline.teach(run(pipeline), position, name)
    return pipeline


def run(pipeline):
    return pipeline.process(Scan(SCAN.xyz.copy(), SCAN.intensity), np.eye(4))


def names(pipeline, points):
    classes = pipeline.learner.classes
    labels = run(pipeline).labels[points]
    return {classes[label].name if label != UNLABELLED else None for label in labels}


@pytest.mark.parametrize("settings", [{}, {"fuse": True, "objects": True}])
def test_marked_points_keep_their_class_through_teaching_and_a_new_start(settings, tmp_path):
    pipeline = taught(**settings)
    record = pipeline.mark(run(pipeline), SCATTERED, "odd")
    assert (record.number, record.name) == (4, "odd")
    for point in SCATTERED[::30] + 1:
        pipeline.teach(run(pipeline), SCAN.xyz[point], ("ground", "box", "post")[TRUTH[point]])
    pipeline.learner.learn(SCAN, TRUTH)
    pipeline.learner.save(tmp_path / "model")
    for each in (pipeline, Pipeline(Learner.load(tmp_path / "model"), **settings)):
        result = run(each)
        assert names(each, SCATTERED) == {"odd"} and (result.confidence[SCATTERED] == 1).all()
        assert (result.set_by[SCATTERED] == SetBy.PERSON).all()
        assert (result.set_by == SetBy.PERSON).sum() == len(SCATTERED) + 9
    pipeline.learner.relabel(4, "post")
    assert names(pipeline, SCATTERED) == {"post"}
    pipeline.learner.undo(4)
    assert (run(pipeline).labels[SCATTERED] == TRUTH[SCATTERED]).mean() > 0.9


def test_a_mark_teaches_the_model_and_the_later_of_two_wins():
    pipeline = taught()
    pipeline.mark(run(pipeline), TRUTH == 1, "crate")
    pipeline.learner.undo(2)
    assert (pipeline.learner.predict(SCAN).labels[TRUTH == 1] == 3).mean() > 0.9
    box = np.flatnonzero(TRUTH == 1)
    pipeline.mark(run(pipeline), box[:10].tolist(), "ground")
    assert names(pipeline, box[:10]) == {"ground"} and names(pipeline, box[10:]) == {"crate"}


@pytest.mark.parametrize("strategy", ["analytic", "ft"])
def test_every_click_wins_at_its_point_also_beside_a_contrary_one(strategy):
    if strategy == "ft":
        pytest.importorskip("torch")
    pipeline = taught(
        untaught() if strategy == "analytic" else untaught(strategy="ft", features=None)
    )
    stale = run(pipeline)
    points = np.linalg.norm(SCAN.xyz - GROUND, axis=1).argsort()[1:5]
    wanted = ["post", "ground", "box", "ground"]
    for point, name in zip(points, wanted, strict=True):
        pipeline.teach(stale, SCAN.xyz[point], name)
    assert [names(pipeline, [point]) for point in points] == [{name} for name in wanted]


def test_a_click_stays_on_its_surface_or_object():
    pipeline = taught()
    for position, own in (((2.5, 2.5, -0.5), 1), ((-2.5, 0, -1.5), 0)):
        pipeline.teach(run(pipeline), position, f"new {own}")
        result = run(pipeline)
        is_set = (result.labels == len(pipeline.learner.classes) - 1) & (result.set_by > 0)
        is_foot = SCAN.xyz[:, 2] < -1.35
        assert is_set.sum() > 30 and (TRUTH[is_set & ~is_foot] == own).all()
        assert np.linalg.norm(SCAN.xyz[is_set] - position, axis=1).max() < 7


def test_a_click_that_corrects_nothing_does_not_fix_the_ground_far_round_it():
    pipeline = Pipeline(untaught())
    for _ in range(2):  # First the point has no class, and then the right one.
        pipeline.teach(run(pipeline), GROUND, "road")
        distances = np.linalg.norm(SCAN.xyz[run(pipeline).set_by > 0] - GROUND, axis=1)
        assert 0.5 < distances.max() < 1.8


@pytest.mark.parametrize("fuse", [False, True])
def test_a_correction_decides_what_is_an_obstacle(fuse):
    pipeline = taught(fuse=fuse, free_classes="ground")
    pipeline.learner.learn(SCAN, TRUTH)
    puddle = (TRUTH == 0) & (np.linalg.norm(SCAN.xyz[:, :2] - (0, 3), axis=1) < 0.5)
    assert not run(pipeline).obstacle[puddle].any()
    pipeline.mark(run(pipeline), puddle, "box")
    assert run(pipeline).obstacle[puddle].all()
    pipeline.mark(run(pipeline), np.ones(len(SCAN), bool), "ground")
    result = run(pipeline)
    assert not result.obstacle[puddle].any()
    assert result.obstacle[(TRUTH == 2) & (SCAN.xyz[:, 2] > 0)].all()


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        ([], "at least one valid"),
        ([0], "at least one valid"),
        ([-1], "from 0 to 6199"),
        ([6200], "from 0 to 6199"),
        ([1.5], "give indices"),
        ([[1, 2]], "give indices"),
        ([True, False], "give indices"),
        ("road", "give indices"),
    ],
)
def test_bad_points_are_refused_and_teach_nothing(points, cause):
    xyz = SCAN.xyz.copy()
    xyz[0] = np.nan
    pipeline = Pipeline(untaught())
    with pytest.raises(InputError, match=cause):
        pipeline.mark(pipeline.process(Scan(xyz)), points, "road")
    assert not pipeline.learner.classes


def test_a_click_on_an_empty_scan_is_refused():
    pipeline = Pipeline(untaught())
    for xyz in (np.empty((0, 3)), np.zeros((5, 3))):
        with pytest.raises(InputError, match="no valid point"):
            pipeline.teach(pipeline.process(Scan(xyz)), (0, 0, 0), "road")


def test_two_peoples_marks_survive_a_merge(tmp_path):
    for name, points in (("a", SCATTERED), ("b", SCATTERED + 1)):
        pipeline = Pipeline(untaught(robot_name=name))
        pipeline.mark(run(pipeline), points, f"of {name}")
        pipeline.learner.save(tmp_path / name)
    assert main(["merge", *(str(tmp_path / n) for n in "ab"), "--output", f"{tmp_path}/both"]) == 0
    both = Pipeline(Learner.load(tmp_path / "both"))
    assert names(both, SCATTERED) == {"of a"} and names(both, SCATTERED + 1) == {"of b"}
