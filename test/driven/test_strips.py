"""Which points the drive labels, on simulated drives. Nothing is learned here."""

import gc
import math
import weakref

import numpy as np
import pytest

from ocl3dss_ros import Scan
from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.driven.follower import Follower
from ocl3dss_ros.frames.mounting import Mounting
from ocl3dss_ros.frames.poses import Poses
from ocl3dss_ros.io.pointcloud2 import Cloud
from ocl3dss_ros.settings import Settings
from tools.drives import labelled_scans
from tools.simulator import Simulator, World, box, ceiling, mounting, person, ramp, spinning, steady

LIDAR = spinning(elevations=np.radians(np.linspace(10, -30, 32)), columns=360)
EMPTY = Scan(np.empty((0, 3)))


def yard():
    posts = [box(x, y, (1, 1, 2)) for x in (-6, -1, 3, 10, 12, 19) for y in (-5 - x % 3, 4 + x % 2)]
    return World.flat().add(posts)


def robot_in(world, motion=None, **mount):
    motion = motion or steady(10)
    return Simulator(world, LIDAR, motion, mounting(**mount), rolling_shutter=False)


def strips_of(steps, **settings):
    """`steps` are scans with their poses, at 10 Hz."""
    settings = Settings(**settings)
    mount = Mounting(settings, print)
    poses = Poses(mount, settings, print)
    follower = Follower(mount.frames, settings)
    for number, (scan, pose) in enumerate(steps):
        cloud = Cloud(np.empty(0), scan, stamp=number * 10**8, pose=pose)
        levelled = mount.preprocess(cloud)
        yield from follower.add_cloud(cloud, levelled, poses.follow(cloud, levelled))


def driven_points(robot, poses=None, **settings):
    """The first sweep, and its points that 20 later poses label."""
    sweep = robot.sweep()
    poses = poses or [robot.pose(n / 10) for n in range(1, 21)]
    steps = [(sweep.scan, sweep.pose), *((EMPTY, pose) for pose in poses)]
    return sweep, [*strips_of(steps, **settings)][-1].points()


def labelled_count(steps):
    return sum(len(strip.points()) for strip in strips_of(steps))


def shifted(pose, x=0.0, y=0.0, z=0.0):
    moved = pose.copy()
    moved[:3, 3] += x, y, z
    return moved


@pytest.mark.parametrize("slope", [0, 0.12, -0.08])
def test_the_ground_under_a_bent_path_is_labelled_and_no_other(slope):
    robot = robot_in(World.flat().add(ramp(6, length=40, slope=slope)), steady(10, 0.25))
    sweep, points = driven_points(robot)
    x, y, _ = sweep.world_xyz.T
    off_path = np.abs(np.hypot(x, y - 40) - 40)
    assert off_path[points].max() < 0.35 and 0 < x[points].min() < 2.5 and x[points].max() > 12
    assert np.isin(np.flatnonzero((off_path < 0.25) & (x > 0) & (x < 16)), points).mean() > 0.95


def test_what_stood_on_the_path_or_hung_over_it_is_not_labelled():
    things = person(steady(x=4)), box(9, 0, (2, 1.6, 1.4)), ceiling(6, 0, 3, 6, 1.9)
    sweep, points = driven_points(robot_in(World.flat().add(*things)))
    assert (~sweep.on_ground & (np.abs(sweep.world_xyz[:, 1]) < 0.3)).sum() > 100
    assert len(points) > 100 and sweep.on_ground[points].all()


def test_the_ground_under_a_bridge_is_not_labelled():
    robot = robot_in(World.flat())
    poses = [shifted(robot.pose(n / 10), z=0.2 * max(n - 4, 0)) for n in range(1, 21)]
    sweep, points = driven_points(robot, poses)
    assert 4 < sweep.world_xyz[points, 0].max() < 5.5


def test_the_body_box_gives_the_width_and_the_middle_beside_the_lidar():
    robot = robot_in(World.flat(), y=0.5)
    sweep, points = driven_points(robot, body_box="-1,-1.3,-0.9,1,0.3,0.2")
    y = sweep.world_xyz[points, 1]
    assert (y.min(), y.max()) == pytest.approx((-0.8, 0.8), abs=0.03)


def test_a_tilted_lidar_labels_the_ground_straight_below_its_path():
    robot = robot_in(World.flat(), pitch=0.4, roll=0.3, yaw=1, height=1.6)
    sweep, points = driven_points(robot, up=",".join(map(str, robot.mount[2, :3])))
    y = sweep.world_xyz[points, 1]
    assert (y.min(), y.max()) == pytest.approx((-0.3, 0.3), abs=0.03)


def test_only_poses_that_the_scans_bear_out_label_anything():
    sweeps = [*robot_in(yard()).sweeps(8)]
    assert labelled_count((sweep.scan, sweep.pose) for sweep in sweeps) > 100
    assert not labelled_count((s.scan, shifted(s.pose, y=0.4 * n)) for n, s in enumerate(sweeps))
    stuck = robot_in(yard(), steady()).sweeps(8)
    assert not labelled_count((s.scan, moved.pose) for s, moved in zip(stuck, sweeps, strict=True))


def test_odometry_that_freezes_and_then_catches_up_labels_nothing():
    sweeps = [*robot_in(yard()).sweeps(6)]
    poses = [*[sweeps[0].pose] * 4, sweeps[4].pose, sweeps[5].pose]
    assert not labelled_count(zip((sweep.scan for sweep in sweeps), poses, strict=True))


def test_standing_turning_and_jumping_label_nothing():
    turning = robot_in(World.flat(), steady(0, math.pi), x=1, height=0.4)
    assert not labelled_count((sweep.scan, sweep.pose) for sweep in turning.sweeps(12))
    sweep = robot_in(World.flat()).sweep()
    noise = keyed_rng(0, "noise").normal(0, 0.1, (100, 3))
    assert not labelled_count((sweep.scan, shifted(sweep.pose, *each)) for each in noise)
    jumping = [0, 0, 0, 4, 4, 4, 8, 8, 8]
    assert not labelled_count((sweep.scan, shifted(sweep.pose, x)) for x in jumping)


@pytest.mark.parametrize("later", [slice(0), slice(20), slice(None, None, 8)])
def test_small_clouds_only_bring_their_poses(later):
    robot = robot_in(yard())
    sweep, points = driven_points(robot)
    steps = [(sweep.scan[later] if n else sweep.scan, robot.pose(n / 10)) for n in range(21)]
    assert [*strips_of(steps)][-1].points().tolist() == points.tolist()


def test_a_cloud_that_stays_the_same_while_the_poses_slide_teaches_nothing():
    robot = robot_in(yard())
    scan = robot.sweep().scan
    strips = [*strips_of((scan, robot.pose(n / 10)) for n in range(21))]
    assert strips and not any(len(strip.points()) for strip in strips)


def test_a_long_drive_keeps_few_scans_and_learns_each_once():
    sweep = robot_in(World.flat()).sweep()
    scans = (Scan(sweep.xyz + n * 1e-5) for n in range(400))
    steps = ((scan, shifted(sweep.pose, n)) for n, scan in enumerate(scans))
    kept = weakref.WeakSet()
    waypoints = []
    for strip in strips_of(steps):
        kept |= {strip.kept, *strip.later}
        waypoints.append(strip.kept.waypoint)
        if len(waypoints) == 100:
            gc.collect()
            assert len(kept) <= 10
    assert len(waypoints) == pytest.approx(400 / 4, abs=6)
    assert set(np.diff(waypoints[20:])) == {4}


@pytest.mark.parametrize("lidar", ["spinning", "forward"])
def test_a_real_cars_path_is_road(real_data, lidar):
    scan, truth = labelled_scans(real_data / "elsewhere" / f"pandaset_{lidar}")[0]
    positions = np.loadtxt(real_data / "elsewhere" / "pandaset_positions.txt")
    steps = [(EMPTY if n else scan, shifted(np.eye(4), *xyz)) for n, xyz in enumerate(positions)]
    points = [*strips_of(steps)][-1].points()
    assert len(points) > 150 and np.mean(truth[points] == "road") > 0.98
