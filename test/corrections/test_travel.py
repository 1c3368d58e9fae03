"""Clicks and marks on the other scans of a simulated drive."""

import numpy as np
import pytest
from traffic import PARKED, crossing, driven, sweeps, untaught

from ocl3dss_ros import Learner, Pipeline
from ocl3dss_ros.core.set_by import SetBy
from ocl3dss_ros.geometry.rigid import matrix_of
from tools import simulator as sim

SHEDS = [sim.box(x, y, (3, 2, 2.5), yaw=x) for x, y in ((3, 6), (12, 7), (15, -7), (2, -8))]
DRIVE = sweeps(PARKED, *SHEDS, count=6, speed=4)
ELSEWHERE = sweeps(*(sim.box(x, y, (3, 2, 2.5)) for x, y in ((7, 5), (6, -9), (17, 3))), count=1)[0]
CROSSING = crossing(9)


def in_patch(sweep, margin=0.0):
    """A square of the ground that looks like all the rest."""
    return sweep.on_ground & (np.abs(sweep.world_xyz[:, :2] - (8, 1)) < 1.5 + margin).all(axis=1)


def on_car(sweep):
    return ~sweep.on_ground & (np.linalg.norm(sweep.world_xyz[:, :2] - (9, -4), axis=1) < 2.6)


def marked(number):
    pipeline = Pipeline(untaught())
    result = driven(DRIVE[: number + 1], pipeline)[-1]
    pipeline.mark(result, in_patch(DRIVE[number]), "patch")
    pipeline.mark(result, on_car(DRIVE[number]), "car")
    return pipeline


def carried(result, label):
    return (result.labels == label) & (result.set_by == SetBy.CARRIED_MARK)


def assert_arrived(pipeline, sweep):
    (result,) = driven([sweep], pipeline)
    assert carried(result, 0)[in_patch(sweep, -0.5)].mean() > 0.95
    assert in_patch(sweep, 0.5)[carried(result, 0)].all()
    assert carried(result, 1)[on_car(sweep)].mean() > 0.85
    assert on_car(sweep)[carried(result, 1)].mean() > 0.97


@pytest.mark.parametrize(("source", "target"), [(0, 3), (3, 0)])
def test_marks_reach_later_and_earlier_scans(source, target):
    pipeline = marked(source)
    driven(DRIVE[source + 1 : target], pipeline)
    assert_arrived(pipeline, DRIVE[target])


def test_after_a_restart_they_hold_only_where_the_place_is_known_again(tmp_path):
    marked(0).learner.save(tmp_path / "model")
    learner = Learner.load(tmp_path / "model")
    assert_arrived(Pipeline(learner), DRIVE[2])
    assert not Pipeline(learner).process(ELSEWHERE.scan, DRIVE[0].pose).set_by.any()
    assert not Pipeline(learner).process(DRIVE[2].scan).set_by.any()


def test_a_jump_of_the_poses_ends_them_until_their_own_scan_comes_again():
    pipeline = marked(1)
    jump = matrix_of((1, 3, 0, 0, 0, 0.2, 1))

    def is_reached(sweep):
        return pipeline.process(sweep.scan, jump @ sweep.pose, sweep.stamp).set_by.any()

    assert [is_reached(sweep) for sweep in (*DRIVE[2:4], *DRIVE[1:4])] == [0, 0, 1, 1, 1]


def test_poses_that_have_drifted_on_a_long_way_are_not_trusted():
    for drift, holds in ((0, True), (2, False)):
        pipeline = marked(0)
        way = np.sin(np.linspace(0, np.pi, 30)) * 70  # There and back, at up to 8 m/s.
        for second, y in enumerate(way[1:], 1):
            shift = matrix_of((drift * second / 29, y + drift * second / 29, 0, 0, 0, 0, 1))
            sweep = DRIVE[1] if second == 29 else ELSEWHERE
            scan = sweep.scan if second == 29 else sweep.scan[second::50]
            result = pipeline.process(scan, shift @ sweep.pose, second)
        assert result.set_by.any() == holds


def test_a_click_holds_at_its_place_even_within_a_mark():
    pipeline = marked(0)
    (result,) = driven([DRIVE[1]], pipeline)
    place = DRIVE[1].xyz[np.linalg.norm(DRIVE[1].world_xyz - (8, 1, 0), axis=1).argmin()]
    pipeline.teach(result, place, "drain")
    again = DRIVE[1].scan[::-1]  # As a robot that stands sees it.
    result = pipeline.process(again, DRIVE[1].pose, DRIVE[1].stamp + 0.2)
    assert result.labels[np.linalg.norm(again.xyz - place, axis=1).argmin()] == 2
    assert (result.labels[::-1][in_patch(DRIVE[1], -0.3)] == 0).mean() > 0.85


def test_what_moves_carries_its_mark_both_ways_and_takes_none_from_its_place():
    pipeline = Pipeline(untaught(), objects=True)
    results = driven(CROSSING[:6], pipeline)
    pipeline.mark(results[5], ~CROSSING[5].moving, "rest")
    pipeline.mark(results[5], CROSSING[5].moving, "walker")
    for order in (CROSSING[6:8], CROSSING):  # The second time, the tracks have other ids.
        for sweep, result in zip(order, driven(order, pipeline), strict=True):
            is_walker = (result.labels == 1) & (result.set_by >= SetBy.CARRIED_MARK)
            assert is_walker[sweep.moving].mean() > 0.85
            assert sweep.moving[is_walker].mean() > 0.9
