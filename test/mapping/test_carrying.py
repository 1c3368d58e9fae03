"""Obstacles by a scan's own shape, and the labels of an earlier scan."""

import lidar
import numpy as np
import pytest

from ocl3dss_ros import Scan
from ocl3dss_ros.mapping.carrying import JudgedScan, carry
from ocl3dss_ros.mapping.free_rule import (
    FORBIDDEN_GROUND,
    FREE,
    NON_GROUND,
    UNTAUGHT_GROUND,
    FreeRule,
)
from ocl3dss_ros.mapping.ground import find_ground

BEFORE, TRUTH, _ = lidar.cast()
ONLY_ROAD = FreeRule([lidar.ROAD], {}, [lidar.LAWN, lidar.BOX], [], 0.5, 0.0)
JUDGED = JudgedScan(
    BEFORE, TRUTH, np.array([FREE, FORBIDDEN_GROUND, NON_GROUND]).take(TRUTH), ONLY_ROAD
)
CRATE = (4, -2, 0), (4.6, -1, 0.4)


def carried(scan, judged=JUDGED, shift=(0, 0, 0)):
    motion = np.eye(4)
    motion[:3, 3] = shift
    return carry(judged, motion, scan, find_ground(scan, 0.1), 0.2)


def test_a_new_thing_is_an_obstacle_at_once_and_takes_no_label_of_the_ground():
    scan, _, box = lidar.cast(1.0, CRATE)
    reason, sources = carried(scan, shift=(-1, 0, 0))
    crate = (box == 0) & (scan.xyz[:, 2] > 0.15 - lidar.HEIGHT)
    assert crate.sum() > 20
    assert (reason[crate] == NON_GROUND).all() and (sources[crate] == -1).all()


def test_the_ground_keeps_its_reason_at_its_place():
    scan = Scan(BEFORE.xyz + np.float32([0, 2, 0]))
    reason, sources = carried(scan, shift=(0, 2, 0))
    assert np.mean(reason == JUDGED.reason) > 0.97
    assert np.mean(TRUTH.take(sources) == TRUTH) > 0.97
    assert np.mean(carried(scan).reason == JUDGED.reason) < 0.9


def test_ground_far_from_any_that_was_labelled_is_not_free():
    seen = BEFORE.xyz[:, 0] < 2.4
    judged = JudgedScan(BEFORE[seen], TRUTH[seen], JUDGED.reason[seen], ONLY_ROAD)
    reason, sources = carried(BEFORE, judged)
    beyond = BEFORE.xyz[:, 0] > 2.4 + 4.2
    assert (sources[beyond] == -1).all() and FREE not in reason[beyond]
    assert np.mean(reason[beyond & (TRUTH == lidar.ROAD)] == UNTAUGHT_GROUND) > 0.9


@pytest.mark.parametrize(("free_height", "expected"), [(0.5, FREE), (0.15, NON_GROUND)])
def test_what_is_no_higher_than_the_free_class_under_it_is_free(free_height, expected):
    scan, _, box = lidar.cast(0, CRATE)
    judged = JUDGED._replace(rule=ONLY_ROAD._replace(free_heights={lidar.ROAD: free_height}))
    reason, _ = carried(scan, judged)
    assert {*reason[(box == 0) & (scan.xyz[:, 2] > 0.2 - lidar.HEIGHT)]} == {expected}


def test_invalid_points_are_no_obstacles_and_give_no_labels():
    xyz = BEFORE.xyz.copy()
    xyz[::3] = np.nan
    is_valid = np.roll(Scan(xyz).valid, 1)
    reason, sources = carried(Scan(np.roll(xyz, 1, axis=0)), JUDGED._replace(scan=Scan(xyz)))
    assert (reason[~is_valid] == FREE).all() and (sources[~is_valid] == -1).all()
    assert (sources[sources >= 0] % 3).all()
