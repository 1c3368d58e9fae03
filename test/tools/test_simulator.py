"""The simulator gives the truth that other tests rely on."""

import numpy as np
import pytest

from ocl3dss_ros import UNLABELLED
from tools import simulator as sim
from tools.simulator import Simulator, World

NAMES = [info.name for info in sim.CLASSES]


def exact(beams=16, **options):
    return sim.spinning(beams, columns=360, noise=0, **options)


def placed(pose, xyz):
    return xyz @ pose[:3, :3].T + pose[:3, 3]


@pytest.mark.parametrize("lidar", [sim.spinning, sim.forward_facing, sim.non_repeating])
def test_a_tilted_lidar_sees_flat_ground_at_zero(lidar):
    mount = sim.mounting(0.7, pitch=0.3, roll=0.1)
    sweep = Simulator(World.flat(), lidar(noise=0), mount=mount).sweep()
    assert len(sweep.xyz) > 5000
    assert np.abs(placed(sweep.pose, sweep.xyz)[:, 2]).max() < 1e-4
    assert sweep.pose[2, 0] == pytest.approx(-np.sin(0.3))


def test_each_ray_is_cast_from_the_pose_at_its_own_time():
    world = World.flat().add(sim.wall((15.1, -30), (15.1, 30)))
    robot = Simulator(world, exact(), sim.steady(10, 1))
    sweep = robot.sweep(2)
    on_wall = np.flatnonzero(sweep.labels == NAMES.index("building"))[::20]
    poses = [robot.pose(sweep.stamp + time) for time in sweep.time[on_wall].tolist()]
    x = [placed(pose, point)[0] for pose, point in zip(poses, sweep.xyz[on_wall], strict=True)]
    assert x == pytest.approx([15] * len(x), abs=1e-3)
    assert np.ptp(placed(sweep.pose, sweep.xyz[on_wall])[:, 0]) > 1
    robot.rolling_shutter = False
    sweep = robot.sweep(2)
    assert placed(sweep.pose, sweep.xyz[~sweep.on_ground])[:, 0] == pytest.approx(15, abs=1e-3)


def test_a_pit_has_exact_edges_and_the_robot_follows_a_ramp():
    world = World.flat().add(sim.pit(4, length=3, depth=0.4), sim.ramp(10, slope=-0.1))
    robot = Simulator(world, exact(64), sim.steady(1))
    x, y, z = robot.sweep().world_xyz.T
    on_far_side = (np.abs(x - 7) < 1e-6) & (np.abs(y) < 1)
    assert on_far_side.any()
    assert (z[~on_far_side & (np.abs(y) < 0.99)] < -0.39).any()
    is_level = ~on_far_side & (np.abs(np.abs(y) - 1) > 1e-6)
    assert z[is_level] == pytest.approx(world.height(x, y)[is_level], abs=1e-6)
    assert len(world.drop_edges(0.1)) == 100
    assert robot.footprint(15)[2] == pytest.approx([-0.0995, 0, 0.995, -0.5], abs=1e-3)


def test_a_puddle_swallows_rays_or_shows_a_wall_under_the_ground():
    def sweep(mirrors):
        water = sim.puddle(4, length=3, mirrors=mirrors)
        seen = Simulator(World.flat().add(water, sim.wall((9.1, -9), (9.1, 9))), exact()).sweep()
        assert not water.area.contains(*seen.world_xyz[seen.on_ground, :2].T).any()
        return seen

    assert sweep(False).world_xyz[:, 2].min() > -1e-6
    seen = sweep(True)
    assert seen.world_xyz[seen.mirrored, 0] == pytest.approx(9)
    assert seen.world_xyz[seen.mirrored, 2].max() < -0.2


def test_movers_rain_and_the_body_are_told_apart():
    world = World.flat().add(sim.car(sim.steady(8, y=5)), sim.cyclist(sim.steady(4, y=-3)))
    mast = sim.box(-0.5, 0, (0.1, 0.1, 1.5))
    robot = Simulator(world, exact(organised=True), sim.steady(2), body=[mast], rain=0.01)
    sweep = robot.sweep(10)
    assert sweep.xyz.shape == (16 * 360, 3)
    assert (sweep.labels[~sweep.scan.valid | sweep.rain | sweep.own] == UNLABELLED).all()
    assert sweep.xyz[sweep.own, 0] == pytest.approx(-0.45)
    assert 30 < sweep.rain.sum() < 70
    for instance, place in ((1, (8.4, 5)), (2, (4.2, -3))):
        middle = sweep.world_xyz[sweep.instance == instance, :2].mean(axis=0)
        assert np.linalg.norm(middle - place) < 2
    assert np.array_equal(robot.sweep(10).xyz, sweep.xyz, equal_nan=True)


def test_the_town_is_driven_on_its_road():
    world = World.town(1)
    robot = Simulator(world, exact(), world.along_road(10), sim.mounting(0.5))
    for sweep in map(robot.sweep, (0, 30)):
        is_ahead = (np.abs(sweep.xyz[:, 1]) < 0.5) & (np.abs(sweep.xyz[:, 0]) < 5)
        assert {NAMES[label] for label in sweep.labels[is_ahead]} == {"road"}
        x, y, z = sweep.world_xyz[is_ahead].T
        assert z == pytest.approx(world.height(x, y), abs=0.005)
        assert len(set(sweep.labels.tolist())) > 5
