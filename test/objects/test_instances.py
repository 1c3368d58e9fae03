"""Which points of one scan are an object, and what class and box it gets."""

import numpy as np
import pytest
from traffic import PARKED, driven, object_of, sweeps, untaught

from ocl3dss_ros import UNLABELLED, Pipeline, Prediction, Scan
from ocl3dss_ros.frames import estimator
from ocl3dss_ros.learner.snapshot import Snapshot
from ocl3dss_ros.objects import instances
from tools import simulator as sim
from tools.drives import frames, nine_ids
from tools.scoring import count_pairs, miou

WALL = sim.wall((-12, 4), (20, 4))
CAR, ROAD, BUILDING = 0, 1, 3


def standing(x, y, seed=0):
    return sim.person(sim.steady(x=x, y=y), seed)


def iou(result, is_member):
    is_found = result.instance == object_of(result, is_member).id
    return (is_found & is_member).sum() / (is_found | is_member).sum()


@pytest.fixture
def labelled(street, monkeypatch):
    """The result for a sweep whose prediction is given, so that no test rests on the model."""

    def labelled(sweep, labels, learner=street):
        prediction = Prediction(labels.astype(np.uint16), np.full(len(labels), 0.5, np.float32))
        monkeypatch.setattr(Snapshot, "predict", lambda *_: prediction)
        return Pipeline(learner, objects=True).process(sweep.scan, sweep.pose)

    return labelled


@pytest.mark.parametrize(
    "other",
    [WALL, sim.wall((5, 4), (9, 4)), sim.ceiling(7, 3, 6, 6, 2.4), standing(7.1, 2.3, seed=1)],
    ids=["a wall", "a short wall", "a roof", "a person"],
)
def test_a_person_of_no_class_is_apart_from_what_is_near(other):
    (sweep,) = sweeps(standing(7, 3.2), other, count=1)
    (result,) = driven([sweep])
    assert iou(result, sweep.instance == 1) > 0.9
    assert object_of(result, sweep.instance == 1)[1:4] == (UNLABELLED, "", 0)


def test_ground_and_structure_are_no_objects_and_low_boxes_stay_apart():
    (sweep,) = sweeps(WALL, *(sim.box(5, y, (0.4, 0.4, 0.4)) for y in (-1, 0)), count=1)
    (result,) = driven([sweep])
    assert (result.instance[sweep.on_ground] > 0).mean() < 0.001
    assert not result.instance[(sweep.labels == BUILDING) & (np.abs(sweep.xyz[:, 0]) < 10)].any()
    near = sorted(round(each.centre[1]) for each in result.objects if each.centre[1] < 3)
    assert near == [-1, 0]


def test_a_box_lies_along_the_two_sides_that_are_seen():
    (sweep,) = sweeps(PARKED, count=1)
    (result,) = driven([sweep])
    car = object_of(result, ~sweep.on_ground)
    np.testing.assert_allclose(car.centre, (9, -4, 0.75), atol=0.2)
    np.testing.assert_allclose(car.size, (4.4, 1.8, 1.5), atol=0.35)
    assert car.yaw == pytest.approx(0.3, abs=0.04)
    assert car.points == (result.instance == car.id).sum()


def test_half_a_van_is_no_building(labelled):
    (sweep,) = sweeps(WALL, sim.box(0, -5, (5, 2, 1.9)), count=1)
    is_van = ~sweep.on_ground & (sweep.xyz[:, 1] < 0)
    labels = np.where(sweep.on_ground, ROAD, BUILDING)
    labels[is_van & (sweep.xyz[:, 0] > 0.2)] = CAR
    assert (labels[is_van] == CAR).mean() < 0.5
    result = labelled(sweep, labels)
    assert (result.labels[is_van] == CAR).mean() > 0.97
    np.testing.assert_array_equal(result.labels[~is_van], labels[~is_van])
    van = object_of(result, is_van)
    assert van.name == "car"
    assert set(result.confidence[result.labels != labels]) == {np.float32(van.confidence)}


def test_a_trunk_in_a_bush_keeps_its_class(labelled):
    (sweep,) = sweeps(
        sim.box(8, 0.8, (1, 1.4, 1), label=5), sim.box(8, 0, (0.3, 0.3, 3), label=6), count=1
    )
    result = labelled(sweep, sweep.labels)
    assert all((result.labels[sweep.labels == own] == own).mean() > 0.8 for own in (5, 6))


def test_an_indoor_model_keeps_its_finer_labels(labelled):
    (sweep,) = sweeps(sim.box(3, 0, (0.6, 1.2, 1.0)), count=1)
    labels = np.where(sweep.on_ground, 0, np.where(sweep.world_xyz[:, 2] > 0.7, 1, 2))
    learner = untaught(voxel_size=0.05, classes="floor,sink,counter")
    result = labelled(sweep, labels, learner)
    assert result.objects
    np.testing.assert_array_equal(result.labels, labels)


def test_without_poses_or_an_estimator_there_are_instances_alone(monkeypatch, caplog):
    monkeypatch.setattr(estimator, "find_spec", lambda _: None)
    pipeline = Pipeline(untaught(), objects=True, up="x")
    drive = sweeps(sim.car(sim.steady(5, x=8)), count=3)
    results = [pipeline.process(Scan(sweep.xyz[:, [2, 0, 1]])) for sweep in drive]
    cars = [object_of(result, sweep.moving) for result, sweep in zip(results, drive, strict=True)]
    assert len({car.id for car in cars}) == 3 and not any(car.moving for car in cars)
    np.testing.assert_allclose(cars[0].centre, (-0.8, 7.5, 0), atol=0.8)  # In the scan's axes.
    assert caplog.text.count("its objects are not tracked") == 1


def test_of_too_many_objects_the_nearest_are_kept(monkeypatch, caplog):
    monkeypatch.setattr(instances, "MAX_OBJECTS", 2)
    (result,) = driven(sweeps(*(standing(x, x - 8) for x in (12, 5, 7, 10)), count=1))
    assert sorted(round(each.centre[0]) for each in result.objects) == [5, 7]
    assert len(np.unique(result.instance)) == 3 and "too many objects" in caplog.text


@pytest.mark.parametrize("xyz", [np.empty((0, 3)), np.full((5, 3), np.nan), np.ones((1, 3))])
def test_a_cloud_with_nothing_in_it_ends_no_track(xyz):
    pipeline = Pipeline(untaught(), objects=True, fuse=True)
    first, last = sweeps(PARKED, count=2)
    before = pipeline.process(first.scan, first.pose)
    empty = pipeline.process(Scan(xyz), first.pose)
    assert empty.objects == () and not empty.instance.any() and len(empty.moving) == len(xyz)
    after = pipeline.process(last.scan, last.pose)
    assert object_of(after, ~last.on_ground).id == object_of(before, ~first.on_ground).id


def test_without_the_setting_nothing_is_added_and_asking_warns():
    (sweep,) = sweeps(PARKED, count=1)
    result = Pipeline(untaught()).process(sweep.scan)
    assert "instance" not in result.fields
    with pytest.warns(UserWarning, match="set objects"):
        assert result.objects == () and not result.moving.any()


def test_on_a_real_drive_labels_gain_and_the_motorcyclist_moves(street, real_data):
    drive = [*frames(real_data / "drives", "00").values()][:4]
    counts = []
    for objects in (False, True):
        pipeline = Pipeline(street, objects=objects)
        results = [pipeline.process(frame.scan, frame.pose) for frame in drive]
        counts.append(count_pairs(nine_ids(drive[-1].raw), results[-1].labels))
    assert miou(counts[1]) > miou(counts[0])
    kinds = drive[-1].raw & 0xFFFF
    assert results[-1].moving[kinds == 255].mean() > 0.9
    assert results[-1].moving[(kinds > 1) & (kinds < 252)].sum() < 20
