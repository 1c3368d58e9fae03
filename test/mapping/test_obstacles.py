import lidar
import numpy as np
import pytest
from lidar import BOX, HEIGHT, LAWN, ROAD, cast, cloud, link, tilted
from live_parts import SMALL
from toy_drive import pose

from ocl3dss_ros import UNLABELLED, InputError, Learner, Scan, Settings
from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.datasets import open_dataset
from ocl3dss_ros.mapping.free_rule import FORBIDDEN_GROUND, FREE, NON_GROUND, UNTAUGHT_GROUND
from ocl3dss_ros.mapping.ground import find_ground
from ocl3dss_ros.pipeline import Pipeline
from ocl3dss_ros.session.startup import live_settings

SCAN, TRUTH, _ = cast()
ABOVE = SCAN.xyz[:, 2] + HEIGHT


@pytest.fixture(scope="module")
def learner():
    return lidar.taught()


def reasons(learner, scan=SCAN, **settings):
    return Pipeline(learner, **settings).process(scan).reason


def test_ground_is_free_forbidden_or_untaught(learner):
    found = reasons(learner, free_classes="road")
    assert (found[TRUTH == ROAD] == FREE).mean() > 0.95
    assert (found[TRUTH == LAWN] == FORBIDDEN_GROUND).mean() > 0.9
    assert (found[ABOVE > 0.12] == NON_GROUND).mean() > 0.999


def test_ground_that_was_never_taught_is_told_apart_and_can_be_freed():
    learner = Learner(live_settings({**SMALL, "classes": "road"}))
    learner.learn(SCAN, np.where(TRUTH == ROAD, ROAD, UNLABELLED))
    found = reasons(learner, free_classes="road", free_confidence=0.88)
    assert (found[TRUTH == ROAD] == FREE).mean() > 0.95
    assert (found[TRUTH == LAWN] == UNTAUGHT_GROUND).mean() > 0.8
    assert (
        reasons(learner, free_classes="road", free_confidence=0.3)[TRUTH == LAWN] == FREE
    ).mean() > 0.9


def test_free_classes_that_are_confused_with_each_other_add_up():
    learner = Learner(live_settings({**SMALL, "classes": "road,lawn,box,tarmac"}))
    is_renamed = (TRUTH == ROAD) & (np.arange(len(SCAN)) % 2 == 0)
    learner.learn(SCAN, np.where(is_renamed, 3, TRUTH))
    shares = [
        (reasons(learner, free_classes=names)[TRUTH == ROAD] == FREE).mean()
        for names in ("road", "tarmac", "road,tarmac")
    ]
    assert shares[0] + shares[1] < 0.6 and shares[2] > 0.95


@pytest.mark.parametrize("width", [0.2, 2.0])
def test_a_low_box_that_was_never_taught_is_marked(learner, width):
    scan, _, box = cast(0, ((5, -1, 0), (5 + width, width - 1, 0.15)))
    assert (reasons(learner, scan, free_classes="road")[box == 0] == NON_GROUND).sum() >= 2


def test_a_ramp_and_reflections_under_it_leave_the_ground_where_it_is():
    xyz = SCAN.xyz.copy()
    xyz[:, 2] += np.maximum(xyz[:, 0] - 4, 0) * np.tan(np.radians(20))
    is_ghost = (np.arange(len(xyz)) % 200 == 0) & (TRUTH == ROAD)
    xyz[is_ghost, 2] -= 2
    is_on = find_ground(Scan(xyz), 0.1).is_on
    assert is_on[(TRUTH != BOX) & (xyz[:, 0] > 4) & ~is_ghost].mean() > 0.9
    assert not is_on[is_ghost].any() and is_on[ABOVE > 0.3].mean() < 0.01


def test_only_a_class_that_was_taught_standing_is_free_above_the_ground():
    rng = keyed_rng(0, "reeds")
    reeds = rng.uniform((-7, -2, -HEIGHT), (-4, 2, 0.7 - HEIGHT), (3000, 3)).astype(np.float32)
    scan = Scan(np.vstack([SCAN.xyz, reeds]), np.append(SCAN.intensity, rng.normal(1, 0.05, 3000)))
    truth, learner = np.append(TRUTH, [3] * 3000), Learner(live_settings(SMALL))
    learner.learn(scan, truth)
    found = reasons(learner, scan, free_classes="class 0,class 3")
    assert (found[truth == 3] == FREE).mean() > 0.8
    assert (found[: len(SCAN)][ABOVE > 0.2] == NON_GROUND).all()
    learner = Learner(live_settings({**SMALL, "unknown": False}))
    learner.learn(scan, np.where(truth == 3, ROAD, truth))  # Mostly flat, so it does not stand.
    is_tall = scan.xyz[:, 2] > 0.3 - HEIGHT
    assert (reasons(learner, scan, free_classes="class 0")[is_tall] == NON_GROUND).all()


def test_the_robots_own_returns_are_neither_labelled_nor_obstacles(learner):
    mount = pose((1, 0, 0), z=90)
    own = np.float32([(0.2, 0.1, -0.1), (-1, 0, -0.5), (-1, 0.8, -0.5)])  # In base_link's axes.
    scan = tilted(Scan(np.vstack([own, SCAN.xyz]), np.append([0] * 3, SCAN.intensity)), pose(z=90))
    settings = Settings(min_range=0.5, body_box=[-0.5, -0.4, -1, 0.5, 0.4, 0], free_classes="road")
    pipeline = Pipeline.of(learner, settings, print)
    link(pipeline.frames, "base_link", "lidar", mount)
    found = pipeline.run(cloud(0, scan))
    assert found.obstacle[:3].tolist() == [False, False, True]
    assert (found.fields["label"][:2] == UNLABELLED).all()
    np.testing.assert_array_equal(found.fields["x"], scan.xyz[:, 0])


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("body_box", "1,2,3"),
        ("body_box", "1,0,0,0,1,1"),
        ("class_costs", "grass"),
        ("class_costs", "grass=101"),
        ("class_costs", "grass=1, Grass=2"),
    ],
)
def test_a_bad_box_or_cost_is_refused(name, value):
    with pytest.raises(InputError, match=f"^{name}: "):
        Settings(**{name: value})


def test_a_real_lane_is_free_and_real_objects_are_not(real_data):
    sample = {"dataset": "semantickitti", "data": real_data / "drives", "train_split": "00,05"}
    dataset, learner = open_dataset(Settings(**sample)), Learner(Settings(**sample))
    (scan, truth), elsewhere = dataset.read(dataset.train[0]), dataset.read(dataset.train[-1])
    learner.learn(*elsewhere)
    is_free = reasons(learner, scan, free_classes="road,sidewalk,terrain") == FREE
    assert is_free[(truth == 1) & (np.abs(scan.xyz[:, 1]) < 1.5)].mean() > 0.995
    assert is_free[np.isin(truth, (1, 2, 7))].mean() > 0.95
    assert is_free[np.isin(truth, (0, 3, 4, 6, 8))].mean() < 0.025
    learner = Learner(Settings(**sample))
    for scene in dataset.train[-3:]:
        other, labels = dataset.read(scene)
        learner.learn(other, np.where(labels == 1, 1, UNLABELLED))
    assert (reasons(learner, scan, free_classes="road")[truth == 7] != FREE).mean() > 0.5
