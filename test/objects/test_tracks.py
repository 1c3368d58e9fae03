"""Ids, velocities and what moves, on simulated drives."""

import gc
import os
import subprocess
import sys
import weakref
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from toy_drive import pose
from traffic import LIDAR, PARKED, crossing, driven, object_of, on_mover, sweeps, untaught

from ocl3dss_ros import Pipeline, Scan
from ocl3dss_ros.geometry.rigid import transformed
from ocl3dss_ros.io.pointcloud2 import SECOND, Cloud
from ocl3dss_ros.mapping.costmap import LETHAL
from ocl3dss_ros.objects import tracks
from tools import simulator as sim
from tools.grids import cells_at, costs_in, grid_of
from tools.tracking import SCENES, followed

CROSSING = crossing()


@pytest.mark.parametrize("title", [title for title in SCENES if "oncoming" not in title])
def test_a_mover_keeps_its_id_and_has_its_velocity(title):
    speed, things = SCENES[title]
    drive = sweeps(*things, count=22, speed=speed)
    track = followed(sim.World.flat().add(*things), [*zip(drive, driven(drive), strict=True)])
    assert track.found > 0.9 and track.changes == 0
    assert track.moving > (0.5 if "creeps" in title else 0.7) and track.error < 0.3


def test_parked_cars_stand_still_as_the_robot_passes_close_by():
    cars = [sim.car(sim.steady(x=x, y=y), seed=x + 1) for x in (6, 12) for y in (-2, 2.5)]
    pipeline = Pipeline(untaught(), objects=True)
    ids = set()
    for sweep in sweeps(*cars, count=12, speed=8, rolling_shutter=True):
        result = pipeline.process(replace(sweep.scan, time=sweep.time), sweep.pose, sweep.stamp)
        assert not result.moving.any()
        assert {each.velocity for each in result.objects} == {(0, 0, 0)}
        ids.add(object_of(result, sweep.instance == 3).id)
    assert len(ids) == 1


@pytest.mark.parametrize("error", [{"position": (0.14, 0.1, 0.1)}, {"z": 0.5}], ids=str)
def test_poses_that_drift_move_nothing_but_the_walker(error):
    world = sim.World.flat().add(sim.World.town(3).shapes, sim.person(sim.steady(1.4, x=9, y=0.5)))
    robot = sim.Simulator(world, LIDAR, sim.steady(2), sim.mounting(1.6), rolling_shutter=False)
    pipeline = Pipeline(untaught(), objects=True)
    for number, sweep in enumerate(robot.sweeps(7)):
        drifted = sweep.pose @ np.linalg.matrix_power(pose(**error), number)
        result = pipeline.process(sweep.scan, drifted, sweep.stamp)
        assert result.moving[~sweep.moving].sum() < 30
    walker = object_of(result, sweep.moving)
    assert np.hypot(*walker.velocity[:2]) == pytest.approx(1.4, abs=0.3)
    seen_at = transformed(drifted, on_mover(sweep))
    np.testing.assert_allclose(walker.centre, seen_at, atol=0.35)


def test_a_car_stands_still_a_second_after_it_stops():
    drive = sweeps(sim.car(lambda time: (4 * min(time, 1) - 4, 6, 0), seed=1), count=11)
    cars = [
        object_of(result, sweep.moving) for sweep, result in zip(drive, driven(drive), strict=True)
    ]
    assert cars[4].moving and not cars[-1].moving and cars[-1].velocity == (0, 0, 0)
    assert cars[-1].id == cars[0].id and cars[-1].age == pytest.approx(2)


def test_a_person_who_comes_to_brush_a_wall_stays_a_person():
    def motion(time):
        return 4 + 1.3 * time, min(1.5 + 0.7 * time, 2.55), 0

    drive = sweeps(sim.person(motion), sim.wall((-10, 3), (30, 3)), count=16)
    first, *_, last = driven(drive)
    person = object_of(last, drive[-1].moving)
    assert person.id == object_of(first, drive[0].moving).id and person.moving
    assert person.size[0] < 1.2


def test_moving_things_are_obstacles_where_they_are_and_never_in_the_map(street):
    settings = {"fuse": True, "objects": True, "free_classes": "road,ground,car,person,object"}
    pipeline = Pipeline.of(street, Pipeline(street, **settings).settings, print, keeps_map=True)
    drive = sweeps(sim.car(sim.steady(8, x=-7)), PARKED, count=5, speed=8)
    result = driven(drive, pipeline)[-1]
    assert result.moving[drive[-1].moving].mean() > 0.9 and result.obstacle[result.moving].all()
    grid = grid_of(pipeline, result)
    now = cells_at(drive[-1].world_xyz[result.moving])
    trail = cells_at(np.concatenate([sweep.world_xyz[sweep.moving] for sweep in drive[:2]]))
    assert (costs_in(grid, now) == LETHAL).mean() > 0.9
    assert (costs_in(grid, trail - now) == LETHAL).mean() < 0.1
    for voxels in (pipeline.fusion.present(), pipeline.fusion.whole()):
        _, y, z = voxels["xyz"].T
        assert ((z > 0.3) & (np.abs(y) < 1.5)).sum() < 10 < ((z > 0.3) & (y < -2)).sum()


@pytest.mark.parametrize(("apart", "start"), [(0.55, 1.2), (0.7, 1.6)])
def test_a_box_stays_in_the_grid_when_the_person_beside_it_walks_off(apart, start):
    person = sim.person(lambda time: (5, apart + 1.4 * max(time - start, 0), np.pi / 2))
    world = sim.World.flat().add(person, sim.box(5, 0, (0.5, 0.5, 0.5)))
    lidar = sim.spinning(16, columns=900, max_range=25)
    drive = [*sim.Simulator(world, lidar, sim.steady(1), sim.mounting(1.3)).sweeps(32)]
    learner = untaught()
    learner.teach(drive[0].scan, drive[0].xyz[drive[0].on_ground][-300], "road")
    learner.teach(drive[0].scan, on_mover(drive[0]), "thing")
    is_box = [~sweep.on_ground & ~sweep.moving for sweep in drive]
    cells = cells_at(drive[0].world_xyz[is_box[0]])
    lethal = []
    for objects in (False, True):
        pipeline = Pipeline(learner, fuse=True, objects=objects, free_classes="road")
        result = driven(drive, pipeline)[-1]
        lethal.append((costs_in(grid_of(pipeline, result), cells) == LETHAL).sum())
    assert not is_box[-1].any() and object_of(result, drive[-1].moving).moving
    assert lethal[1] == lethal[0] >= 4


def test_a_bollard_does_not_walk_off_with_the_person_beside_it():
    person = sim.person(lambda time: (7, 0.4 + 1.4 * max(time - 0.6, 0), np.pi / 2))
    drive = sweeps(person, sim.box(7, 0, (0.2, 0.2, 1)), count=8)
    is_bollard = ~drive[-1].on_ground & ~drive[-1].moving
    result = driven(drive)[-1]
    assert result.moving[drive[-1].moving].mean() > 0.9 and not result.moving[is_bollard].any()


def test_one_scan_a_second_is_tracked():
    drive = crossing(16)[::5]
    people = [
        object_of(result, sweep.moving) for sweep, result in zip(drive, driven(drive), strict=True)
    ]
    assert len({person.id for person in people}) == 1
    assert people[-1].velocity[1] == pytest.approx(1.4, abs=0.2)


def test_ids_never_come_again_and_a_loop_starts_new_tracks():
    pipeline = Pipeline(untaught(), objects=True)
    first = driven(CROSSING, pipeline)
    again = driven(CROSSING, pipeline)
    pipeline.restart()
    third = driven(CROSSING, pipeline)
    ids = [{each.id for result in run for each in result.objects} for run in (first, again, third)]
    assert max(ids[0]) < min(ids[1]) and max(ids[1]) < min(ids[2])
    assert again[-1].moving.any() and not again[0].moving.any()


def test_the_longest_hidden_tracks_end_first(monkeypatch):
    monkeypatch.setattr(tracks, "MAX_OBJECTS", 2)
    pipeline = Pipeline(untaught(), objects=True)
    scans = [sweeps(sim.box(6, y, (1, 1, 1)), count=1)[0] for y in (-9, 0, 9)]
    ids = [
        object_of(pipeline.process(scans[n].scan, np.eye(4)), ~scans[n].on_ground).id
        for n in (0, 1, 2, 1, 0)
    ]
    assert ids[3] == ids[1] and len(set(ids)) == 4


def test_a_cloud_that_is_run_again_changes_no_track():
    pipeline = Pipeline(untaught(), objects=True)
    expected = driven(CROSSING)
    for sweep, own in zip(CROSSING, expected, strict=True):
        result = pipeline.process(sweep.scan, sweep.pose, sweep.stamp)
        for again in (pipeline.run(result.cloud), pipeline.run(result.cloud, is_next=False)):
            assert again.objects == result.objects == own.objects


@pytest.mark.parametrize("stamp", [0, 5])
def test_stamps_that_stand_still_give_no_wild_speeds(stamp):
    pipeline = Pipeline(untaught(), objects=True)
    results = [pipeline.process(sweep.scan, sweep.pose, stamp) for sweep in crossing(12)]
    assert max(np.hypot(*each.velocity[:2]) for result in results for each in result.objects) < 9


def test_objects_are_in_the_fixed_frame_also_if_it_is_far_away_and_has_y_up():
    to_fixed = np.eye(4)
    to_fixed[:3, :3] = Rotation.from_euler("x", -90, degrees=True).as_matrix()
    to_fixed[:3, 3] = 5e5, 100, -4e6
    drive = [replace(sweep, pose=to_fixed @ sweep.pose) for sweep in CROSSING]
    pipeline = Pipeline(untaught(), objects=True, up="z")
    person = object_of(driven(drive, pipeline)[-1], drive[-1].moving)
    np.testing.assert_allclose(person.centre - to_fixed[:3, 3], (7, 0.85, -1.9), atol=0.2)
    np.testing.assert_allclose(person.velocity, (0, 0, -1.4), atol=0.25)
    ahead, _, up = Rotation.from_quat(person.orientation).as_matrix().T
    np.testing.assert_allclose([ahead, up], [(0, 0, -1), (0, 1, 0)], atol=0.2)


def test_two_lidars_share_a_track():
    pipeline = Pipeline(untaught(), objects=True)
    people = []
    for number, sweep in enumerate(crossing(10)):
        stamp = round(sweep.stamp * SECOND)
        cloud = Cloud(np.empty(0), sweep.scan, topic="ab"[number % 2], stamp=stamp, pose=sweep.pose)
        people.append(object_of(pipeline.run(cloud), sweep.moving))
    assert len({person.id for person in people}) == 1
    assert all(person.velocity[1] == pytest.approx(1.4, abs=0.3) for person in people[4:])


def test_no_scan_outlives_its_result():
    pipeline = Pipeline(untaught(), objects=True)
    scans = [Scan(sweep.xyz) for sweep in CROSSING]
    for scan, sweep in zip(scans, CROSSING, strict=True):
        pipeline.process(scan, sweep.pose, sweep.stamp)
    references = [*map(weakref.ref, scans)]
    del scans, scan
    gc.collect()
    assert not any(reference() for reference in references)


COMPILES_NOTHING_LATE = """
import sys
from ocl3dss_ros.session.startup import warm_up
from traffic import Pipeline, crossing, driven, sim, sweeps, untaught

def compiled():
    owners = [name for name in sys.modules if ".objects." in name or "clearing" in name]
    return {
        (name, signature)
        for owner in owners
        for name, kernel in vars(sys.modules[owner]).items()
        for signature in getattr(kernel, "signatures", ())
    }

warm_up(untaught(fuse=True, objects=True))
before = compiled()
pipeline = Pipeline(untaught(), fuse=True, objects=True)
last = driven(crossing(), pipeline)[-1]
assert before and last.moving.any()
pipeline.teach(last, last.cloud.scan.xyz[last.moving][0], "person")
pipeline.run(last.cloud, is_next=False)
driven(sweeps(sim.World.town(3).shapes, count=2))
assert compiled() == before, compiled() - before
"""


def test_neither_the_first_mover_nor_a_click_on_it_waits_for_a_compiler():
    tests = Path(__file__).parents[1]
    environment = os.environ | {"PYTHONPATH": f"{tests}:{tests.parent}"}
    subprocess.run([sys.executable, "-c", COMPILES_NOTHING_LATE], env=environment, check=True)
