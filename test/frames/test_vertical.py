"""Fixed frames that are not level."""

from itertools import pairwise

import lidar
import numpy as np
import pytest
from lidar import ROAD, at, cast, cloud, link, tilted
from live_parts import running
from toy_drive import Recorder, moved, pose

from ocl3dss_ros import Pipeline, Scan, Settings
from ocl3dss_ros.cli import main
from ocl3dss_ros.frames.mounting import Mounting
from ocl3dss_ros.io.bags import messages
from ocl3dss_ros.io.cloud_files import read_cloud
from ocl3dss_ros.mapping.costmap import LETHAL
from tools.simulator import Simulator, World, ceiling, mounting, spinning, steady, wall

LEVEL, TILTED, FLIPPED = np.eye(4), pose(y=25), pose(x=180)
SIDE = pose(y=90)
Y_UP = pose(z=90) @ pose(x=90)
OPTICAL = pose(z=-90) @ pose(x=-90)
POST = (4, -2, 0), (4.3, -1.7, 1)
SCAN, TRUTH, _ = cast(0, POST)

# The fixed frame's name and axes, the frame that it moves with its axes, the lidar's axes, and
# whether TF has a level base_link and a level map. All axes are in the robot's.
TREES = {
    "LOAM under a map": ("camera_init", Y_UP, "camera", Y_UP, LEVEL, True, True),
    "LOAM": ("camera_init", Y_UP, "camera", Y_UP, LEVEL, True, False),
    "LOAM, bare": ("camera_init", Y_UP, "camera", Y_UP, Y_UP, False, False),
    "FAST-LIO, tilted": ("camera_init", TILTED, "body", TILTED, TILTED, True, False),
    "FAST-LIO, tilted, map": ("camera_init", TILTED, "body", TILTED, TILTED, False, True),
    "FAST-LIO, tilted, bare": ("camera_init", TILTED, "body", TILTED, TILTED, False, False),
    "FAST-LIO, flipped": ("camera_init", FLIPPED, "body", FLIPPED, FLIPPED, True, False),
    "FAST-LIO, on its side": ("camera_init", SIDE, "body", SIDE, SIDE, False, False),
    "aligned with gravity": ("camera_init", LEVEL, "body", TILTED, TILTED, True, False),
    "aligned, bare": ("camera_init", LEVEL, "body", FLIPPED, FLIPPED, False, False),
    "a tilted odom": ("odom", TILTED, "imu", TILTED, TILTED, True, False),
    "optical": ("odom", OPTICAL, "camera_optical", OPTICAL, OPTICAL, True, False),
    "NED": ("odom_ned", FLIPPED, "base_link", LEVEL, LEVEL, False, False),
    "FRD in a level odom": ("odom", LEVEL, "base_link", FLIPPED, LEVEL, False, False),
}


@pytest.fixture(scope="module")
def learner():
    return lidar.taught()


def links(tree, robot):
    """The static links, and the moving one for a pose of the robot."""
    fixed, axes, child, child_axes, mount, has_base, has_map = TREES[tree]
    static = [(child, "lidar", child_axes.T @ mount)]
    static += [(child, "base_link", child_axes.T)] * has_base
    static += [("map", fixed, axes)] * has_map
    return static, (fixed, child, axes.T @ robot @ child_axes)


def give(frames, tree, robot, step):
    static, moving = links(tree, robot)
    for each in static:
        link(frames, *each)
    link(frames, *moving, step - 1)
    link(frames, *moving[:2], moving[2] @ pose((1e-4, 0, 0)), step)


@pytest.mark.parametrize("tree", TREES)
def test_the_road_is_free_the_map_is_level_and_a_slope_is_a_slope(learner, tree):
    _, axes, _, _, mount, *_ = TREES[tree]
    pipeline = Pipeline.of(learner, Settings(fuse=True, free_classes="road"), print)
    give(pipeline.frames, tree, at(0), 0)
    found = pipeline.run(cloud(0, tilted(SCAN, mount)))
    assert found.obstacle[TRUTH == ROAD].mean() < 0.03
    voxels = pipeline.fusion.present()
    ground = voxels["xyz"][voxels["on_ground"]]
    assert np.percentile(np.abs(ground[:, 2]), 90) < 0.05
    assert np.percentile(np.abs(moved(axes @ found.pose.to_fixed, ground)[:, 2]), 90) < 0.05
    slope = at(0) @ pose(y=-20)
    give(pipeline.frames, tree, slope, 10)
    up = pipeline.mounting.up_of(cloud(10, tilted(SCAN, mount)))
    np.testing.assert_allclose(up, (slope @ mount)[2, :3], atol=0.005)


@pytest.mark.parametrize("tree", ["LOAM under a map", "NED", "FAST-LIO, tilted, map"])
def test_a_robot_that_starts_on_a_slope_follows_gravity(tree):
    mounted = Mounting(Settings(), print)
    slope, mount = pose(y=20), TREES[tree][4]
    give(mounted.frames, tree, slope, 0)
    up = mounted.up_of(cloud(0, tilted(SCAN, mount)))
    np.testing.assert_allclose(up, (slope @ mount)[2, :3], atol=1e-6)


def test_a_lidar_on_a_mast_that_sees_only_a_ceiling_turns_nothing():
    mounted = Mounting(Settings(), print)
    link(mounted.frames, "odom", "base_link", LEVEL, 0)
    link(mounted.frames, "base_link", "lidar", at(0))
    assert mounted.up_of(cloud(0, tilted(SCAN, FLIPPED))).tolist() == [0, 0, 1]


UPWARD = spinning(columns=120, elevations=np.radians(np.linspace(52, -7, 30)))  # Like a Mid-360.
DOWNWARD = spinning(32, 120)


def walled(reach, sensor, roof=None):
    """A level lidar's scan, 1 m high in the middle of a square yard or room."""
    corners = reach * np.array([(1, 1), (1, -1), (-1, -1), (-1, 1), (1, 1)])
    world = World.flat().add([wall(*ends, height=6) for ends in pairwise(corners)])
    if roof:
        world.add(ceiling(0, 0, 2 * reach, 2 * reach, roof))
    return Simulator(world, sensor, steady(0), mounting(1)).sweep().scan


def error_and_warning(scan, fixed, child, axes=LEVEL, mount=LEVEL, body=None):
    """How many degrees up is off for a level scan, and whether one warning names the setting."""
    warnings = []
    mounted = Mounting(Settings(), warnings.append)
    body = mount if body is None else body
    link(mounted.frames, fixed, child, axes.T @ body, 0)
    link(mounted.frames, child, "lidar", body.T @ mount)
    for _ in range(2):
        up = mounted.up_of(cloud(0, tilted(scan, mount)))
    assert len(warnings) <= 1 and all(fixed in w and w.endswith("set up") for w in warnings)
    return round(np.degrees(np.arccos(min(up @ mount[2, :3], 1)))), bool(warnings)


@pytest.mark.parametrize(
    "frames", [("odom", "base_link"), ("odom", "sensor"), ("camera_init", "body")]
)
def test_a_ceiling_is_no_floor(frames):
    assert error_and_warning(walled(6, UPWARD, roof=2.8), *frames) == (0, True)
    assert error_and_warning(walled(25, UPWARD, roof=2.8), *frames) == (0, False)


def test_only_a_plane_that_is_too_large_for_a_room_turns_a_robot_over():
    room = walled(6, spinning(16, 120, np.radians(np.linspace(25, -10, 16))), roof=2.8)
    assert error_and_warning(room, "odom", "base_link", LEVEL, FLIPPED, LEVEL) == (0, True)
    outdoors = walled(25, DOWNWARD)  # NED, with a base_link whose z points down too.
    assert error_and_warning(outdoors, "odom", "base_link", FLIPPED, LEVEL, FLIPPED) == (0, True)


@pytest.mark.parametrize("child", ["base_link", "sensor"])
def test_a_hillside_tilts_no_odom(child):
    assert error_and_warning(tilted(SCAN, pose(y=15)), "odom", child) == (0, True)


@pytest.mark.parametrize("fixed", ["odom", "camera_init"])
def test_a_robot_on_a_hillside_is_no_doubt(fixed):
    assert error_and_warning(SCAN, fixed, "sensor", axes=pose(y=15)) == (15, False)


@pytest.mark.parametrize(
    ("fixed", "axes", "mount"),
    [
        ("camera_init", Y_UP, LEVEL),
        ("odom", Y_UP, LEVEL),
        *(("camera_init", pose(y=tilt), pose(y=tilt)) for tilt in (35, 90, 180)),
    ],
)
def test_a_far_wall_is_no_floor(fixed, axes, mount):
    assert error_and_warning(walled(25, DOWNWARD), fixed, "body", axes, mount)[0] == 0


def test_a_room_may_hide_a_tilt_but_not_without_a_warning():
    room = walled(5, DOWNWARD, roof=2.8)
    assert error_and_warning(room, "camera_init", "body", Y_UP) == (0, False)
    assert error_and_warning(room, "camera_init", "body", TILTED, TILTED) == (0, True)
    room = walled(6, UPWARD, roof=2.8)
    assert error_and_warning(room, "camera_init", "body", Y_UP) == (0, True)
    assert error_and_warning(room, "camera_init", "body", SIDE, SIDE)[1]
    assert error_and_warning(SCAN, "odom", "imu", TILTED, TILTED) == (25, True)


def test_a_registered_cloud_is_levelled(learner):
    pipeline = Pipeline.of(learner, Settings(fuse=True, free_classes="road"), print)
    give(pipeline.frames, "FAST-LIO, on its side", at(0), 0)
    registered = Scan(moved(SIDE.T @ at(0), SCAN.xyz), SCAN.intensity)
    found = pipeline.run(cloud(0, registered, frame="camera_init"))
    assert found.obstacle[TRUTH == ROAD].mean() < 0.03
    np.testing.assert_allclose(found.pose.robot_centre, (0, 0, lidar.HEIGHT), atol=1e-3)


@pytest.mark.parametrize(("axes", "mount"), [(Y_UP, LEVEL), (TILTED, TILTED), (LEVEL, TILTED)])
def test_given_poses_need_not_be_level(learner, axes, mount):
    pipeline = Pipeline(learner, fuse=True, up=",".join(map(str, mount[2, :3])))
    pipeline.process(tilted(SCAN, mount), axes.T @ at(0) @ mount)
    voxels = pipeline.fusion.present()
    assert np.percentile(np.abs(voxels["xyz"][voxels["on_ground"], 2]), 90) < 0.05


def test_the_live_maps_are_right_in_the_frame_that_they_name(learner, tmp_path):
    learner.save(tmp_path / "model")
    with running(tmp_path / "model", fuse=True, free_classes="road") as session:
        give(session.pipeline.frames, "LOAM", at(0), 0)
        result = session.pipeline.run(cloud(0, SCAN, header=messages.header(0, "lidar")))
        maps = session.maps.after(result, readers=1)
    assert maps.frame == "camera_init"
    assert np.median(np.abs(maps.fields["y"][maps.fields["label"] == ROAD])) < 0.03
    places = moved(np.linalg.inv(Y_UP @ maps.to_frame), np.array([(4.01, -1.85, 0), (5, 1, 0)]))
    x, y = ((places - maps.grid.corner)[:, :2] // maps.grid.resolution).astype(int).T
    assert maps.grid.costs[y, x].tolist() == [LETHAL, 0]


def test_a_written_map_is_in_the_bags_own_frame(learner, tmp_path):
    learner.save(tmp_path / "model")
    static, (*names, moving) = links("LOAM under a map", at(0))
    with Recorder(tmp_path / "bag") as bag:
        for *frames, matrix in static:
            bag.transform(0, matrix, frames, "/tf_static")
        bag.transform(0, moving, names)
        bag.cloud(0, np.column_stack([SCAN.xyz, SCAN.intensity]))
    outputs = f"--output={tmp_path / 'out'}", f"--map={tmp_path / 'map.npy'}"
    assert main(["segment", str(tmp_path / "model"), str(bag.path), *outputs]) == 0
    written = read_cloud(tmp_path / "map.npy")
    road = written.scan.xyz[written.points["label"] == ROAD]
    assert len(road) > 500 and np.percentile(np.abs(road[:, 1]), 90) < 0.05
