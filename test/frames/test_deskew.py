"""Deskewing on a synthetic drive at 10 m/s and 1 rad/s."""

from functools import cache

import lidar
import numpy as np
import pytest
from lidar import link, stamp
from live_parts import click, running
from toy_drive import moved, pose, read_bag

from ocl3dss_ros import Pipeline, Scan, Settings
from ocl3dss_ros.cli import main
from ocl3dss_ros.frames.mounting import Mounting
from ocl3dss_ros.io.bags.reading import Bag
from ocl3dss_ros.io.cloud_files import read_cloud
from ocl3dss_ros.io.pointcloud2 import Cloud, decode, fields_of, scan_of
from ocl3dss_ros.recordings.labelled import labelled_scans
from tools.simulator import (
    Simulator,
    World,
    fixed_pattern,
    mounting,
    non_repeating,
    spinning,
    steady,
)
from tools.skewed_drives import DRIVERS, MOUNT, wall_thickness, write_bag, write_folder, yard

SPINNING = spinning(16, 360)
ROBOT = yard(SPINNING)
SWEEPS = [*ROBOT.sweeps(6)]


@pytest.fixture(scope="module")
def learner():
    return lidar.taught()


@pytest.fixture(scope="module")
def model(learner, tmp_path_factory):
    learner.save(path := tmp_path_factory.mktemp("model") / "model.safetensors")
    return path


def timed(sweep, xyz=None):
    return Scan(sweep.xyz if xyz is None else xyz, sweep.intensity, time=sweep.time)


def straight(sweep):
    """The sweep as perfect deskewing gives it."""
    return moved(np.linalg.inv(sweep.pose), sweep.world_xyz).astype(np.float32)


def error(preprocessed, sweep):
    """Of the worst point within 20 m."""
    found = moved(preprocessed.rotation.T, preprocessed.scan.xyz)
    is_near = np.linalg.norm(sweep.xyz, axis=1) < 20
    return np.linalg.norm(found - straight(sweep), axis=1)[is_near].max()


def preprocessed(robot, number, scan, poses=None):
    """With the poses up to its stamp."""
    poses = poses or [robot.pose(step / 10) for step in range(number + 1)]
    track = tuple((stamp(step), each) for step, each in enumerate(poses))
    cloud = Cloud(np.empty(0), scan, stamp=stamp(number), pose=poses[number], track=track)
    return Mounting(Settings(), print).preprocess(cloud)


@cache
def standing_thickness():
    return wall_thickness(yard(SPINNING, 0, 0).sweep().world_xyz)


def mapped(model, data):
    file = data.with_name("map.npy")
    assert main(["segment", str(model), str(data), f"--output={data}_out", f"--map={file}"]) == 0
    return read_cloud(file).scan.xyz


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_bags_wall_is_as_thin_as_a_standing_one(model, driver, tmp_path):
    bag = write_bag(tmp_path / "bag", ROBOT, DRIVERS[driver], 3)
    assert wall_thickness(mapped(model, bag)) < standing_thickness() + 0.03
    given = read_bag(bag)[1]["/points"]
    written = read_bag(tmp_path / "bag_out")[1]["/segmented"]
    for (*_, before), (*_, after) in zip(given, written, strict=True):
        np.testing.assert_array_equal(*(scan_of(fields_of(each)).xyz for each in (before, after)))


def test_files_are_deskewed_by_their_poses_for_a_map_and_for_learning(model, tmp_path):
    folder = write_folder(tmp_path / "drive", ROBOT, DRIVERS["Hesai"], 3)
    assert wall_thickness(mapped(model, folder)) < standing_thickness() + 0.03
    scans = labelled_scans([folder], Settings(dataset="none"), print)
    for found, sweep in zip(scans, SWEEPS[:3], strict=True):
        np.testing.assert_allclose(found.scan.xyz, straight(sweep), atol=0.02)


@pytest.mark.parametrize("deskew", [True, False])
def test_the_first_scan_of_a_process_leaves_no_bent_wall(learner, deskew):
    pipeline = Pipeline(learner, fuse=True, deskew=deskew)
    for sweep in SWEEPS[:3]:
        pipeline.process(timed(sweep), sweep.pose, sweep.stamp)
    thickness = wall_thickness(pipeline.fusion.whole()["xyz"])
    assert thickness < standing_thickness() + 0.03 if deskew else thickness > 0.5


def test_a_click_in_python_reaches_its_point_without_fusion():
    pipeline = Pipeline(learner := lidar.taught(), up="0.1,0,1")
    results = [pipeline.process(timed(sweep), sweep.pose) for sweep in SWEEPS[:2]]
    cloud = results[1].segmented.cloud
    assert error(cloud, SWEEPS[1]) < 0.005
    last = SWEEPS[1].time.argmax()
    taught = []
    learner.teach_points = lambda scan, points, *_: taught.extend(points)
    pipeline.teach(results[1], SWEEPS[1].xyz[last], "box")
    assert taught == [last]


def test_a_held_cloud_stays_deskewed_and_its_click_is_marked_in_the_world(tmp_path):
    sweep = SWEEPS[2]
    with running(tmp_path / "model") as session:
        frames = session.pipeline.frames
        link(frames, "base_link", "lidar", MOUNT)
        for step in range(3):  # TF ends where the sweep starts.
            link(frames, "odom", "base_link", ROBOT.footprint(step / 10), step)
        session.recent.add(lidar.cloud(2, timed(sweep)))
        session.pipeline.run(session.recent.newest()[0])
        session.hold().result(60)
        for step in (600, 601):
            link(frames, "odom", "base_link", np.eye(4), step)
        last = sweep.time.argmax()
        click(session, "box", tuple(sweep.xyz[last])).result(60)
        made = session.learner.snapshot().clicks[0].correction
    in_world = (made.pose @ made.rotation.T @ [*made.place, 1])[:3]
    np.testing.assert_allclose(in_world, sweep.world_xyz[last], atol=0.005)


def test_a_robot_that_spins_while_it_goes_straight_is_followed():
    robot = yard(SPINNING)
    robot.motion = lambda time: (10 * time, 0, time)
    robot.mount = mounting(1.5)
    sweep = robot.sweep(2)
    assert error(preprocessed(robot, 2, timed(sweep)), sweep) < 0.005


@pytest.mark.parametrize("jump", [pose((0, 1, 0)), pose((300, 0, 0)), pose(z=40)])
@pytest.mark.parametrize("first", [2, 3, 4, 5])
def test_a_jump_of_the_poses_bends_nothing(jump, first):
    poses = [(jump if n >= first else np.eye(4)) @ sweep.pose for n, sweep in enumerate(SWEEPS)]
    known = poses[: max(first, 4) + 1]  # One that comes after the stamp lies within the sweep.
    assert error(preprocessed(ROBOT, 4, timed(SWEEPS[4]), known), SWEEPS[4]) < 0.02


def test_a_correction_of_the_drift_is_no_motion():
    mounted = Mounting(Settings(fixed_frame="map"), print)
    for step in range(4):
        link(mounted.frames, "odom", "lidar", SWEEPS[step].pose, step)
        link(mounted.frames, "map", "odom", pose((0, 0.2 * (step > 2), 0)), step)
    assert error(mounted.preprocess(lidar.cloud(2, timed(SWEEPS[2]))), SWEEPS[2]) < 0.02


def raster():
    """A MEMS lidar, whose bowed lines run to and fro from the top down."""
    shares = np.arange(12_000) / 12_000
    across = 2 * np.abs(20 * shares % 1 * 2 - 1) - 1
    rise = 0.2 - 0.45 * shares + 0.01 * across**2
    return fixed_pattern(np.column_stack([np.cos(across), np.sin(across), rise]), shares)


@pytest.mark.parametrize(
    ("sensor", "speed", "turn_rate"),
    [
        *((SPINNING, *motion) for motion in [(10, 1), (2, 0), (0, 1), (0, 0.2)]),
        *((raster(), *motion) for motion in [(10, 0), (1, 0.5)]),
        (non_repeating(), 10, 1),
    ],
)
def test_a_compensated_scan_stays_and_a_raw_one_does_not(sensor, speed, turn_rate):
    robot = yard(sensor, speed, turn_rate)
    robot.mount = mounting(1.5)
    sweep = robot.sweep(1)
    assert error(preprocessed(robot, 1, timed(sweep)), sweep) < 0.005
    at_end = moved(np.linalg.inv(robot.pose(0.2)), sweep.world_xyz)
    for xyz in (straight(sweep), at_end):
        assert preprocessed(robot, 1, scan := timed(sweep, xyz)).scan is scan


@pytest.mark.parametrize("is_compensated", [False, True])
def test_the_same_holds_for_a_cloud_in_the_bodys_frame(is_compensated):
    robot = yard(SPINNING)
    robot.mount = mounting(1.5, pitch=0.3, x=1)
    sweep = robot.sweep(1)
    mounted = Mounting(Settings(), print)
    link(mounted.frames, "base_link", "lidar", robot.mount)
    for step in range(2):
        link(mounted.frames, "odom", "base_link", robot.footprint(step / 10), step)
    expected = moved(robot.mount, straight(sweep))
    scan = timed(sweep, expected if is_compensated else moved(robot.mount, sweep.xyz))
    found = mounted.preprocess(lidar.cloud(1, scan, frame="base_link"))
    np.testing.assert_allclose(found.scan.xyz, expected, atol=0.005)


@pytest.mark.parametrize("name", ["ouster_os1_64", "lidar_32_ring"])
@pytest.mark.parametrize("motion", [(10, 1), (1, 0.5), (0, 0.5)])
def test_real_drivers_scans_are_known_as_raw_and_as_compensated(real_data, name, motion):
    robot = yard(SPINNING, *motion)
    with Bag(real_data / "bags" / name) as bag:
        raw = decode(next(bag.messages(*bag.types)).content).scan
    once = preprocessed(robot, 1, raw).scan
    assert np.abs(once.xyz - raw.xyz).max() > 0.2 and (once.valid == raw.valid).all()
    assert preprocessed(robot, 1, once).scan is once


@pytest.mark.parametrize("factor", [0, np.nan, 1000])
def test_times_that_make_no_sense_bend_nothing(factor):
    scan = Scan(SWEEPS[1].xyz, time=factor * SWEEPS[1].time)
    assert preprocessed(ROBOT, 1, scan).scan is scan


def test_a_field_that_holds_no_sweeps_times_is_warned_of_once_there_are_poses():
    warnings = []
    mounted = Mounting(Settings(), warnings.append)
    points = np.zeros(len(SWEEPS[1].xyz), [("t", "u4")])
    cloud = lidar.cloud(1, Scan(SWEEPS[1].xyz))._replace(points=points)
    mounted.preprocess(cloud)
    assert not warnings
    for step in range(2):
        link(mounted.frames, "odom", "lidar", SWEEPS[step].pose, step)
        mounted.preprocess(cloud)
    assert len(warnings) == 1 and "not deskewed, as its field t " in warnings[0]


def test_a_sweep_that_starts_in_a_gap_of_tf_is_deskewed():
    mounted = Mounting(Settings(), print)
    link(mounted.frames, "odom", "lidar", np.eye(4), -30)
    for step in np.arange(1.2, 2, 0.2):
        link(mounted.frames, "odom", "lidar", ROBOT.pose(step / 10), step)
    sweep = SWEEPS[1]
    found = mounted.preprocess(lidar.cloud(2, Scan(sweep.xyz, time=sweep.time - 0.1)))
    world = moved(ROBOT.pose(0.2), found.scan.xyz)
    assert np.percentile(np.linalg.norm(world - sweep.world_xyz, axis=1), 95) < 0.05


def test_a_registered_cloud_stays():
    mounted = Mounting(Settings(), print)
    for step in range(3):
        link(mounted.frames, "map", "camera_init", pose((step, 0, 0)), step)
        link(mounted.frames, "camera_init", "body", SWEEPS[step].pose, step)
    scan = timed(SWEEPS[1], SWEEPS[1].world_xyz)
    assert mounted.preprocess(lidar.cloud(1, scan, frame="camera_init")).sweep is None


def test_estimated_poses_deskew_from_the_third_scan_on(learner):
    pytest.importorskip("kiss_icp")
    circle = steady(10, 1)

    def hovering(time):
        x, y, yaw = circle(time)
        return mounting(0.4, yaw=yaw, x=x, y=y - 3)

    pipeline = Pipeline(learner, fuse=True)
    for number, sweep in enumerate(Simulator(World.town(1), spinning(16, 900), hovering).sweeps(7)):
        found = pipeline.process(timed(sweep)).segmented.cloud
        assert error(found, sweep) < 0.25 if number > 1 else error(found, sweep) > 2
