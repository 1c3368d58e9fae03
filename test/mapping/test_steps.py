"""Drops, platforms and ceilings, in simulated scans."""

import lidar
import numpy as np
import pytest

from ocl3dss_ros import Pipeline, Scan, Settings
from ocl3dss_ros.mapping.free_rule import DROP, NON_GROUND
from ocl3dss_ros.mapping.ground import find_ground
from tools import simulator as sim

LIDARS = {
    "16 beams": (sim.spinning(16, 900), 0.7),
    "64 beams": (sim.spinning(64, 500), 1.5),
    "no rings": (sim.non_repeating(20_000), 0.8),
}
UPWARD = sim.spinning(elevations=np.radians(np.linspace(-7, 52, 40)), columns=400)
DROPS = {
    "a dock": sim.dock(4.5),
    "a low dock, askew": sim.dock(4, depth=0.3, yaw=0.4),
    "a pit": sim.pit(3.8, length=3, width=2.5, depth=0.3),
    "stairs": sim.stairs(3.8),
}
BACKDROP = sim.wall((12, -15), (12, 15))
NO_DROPS = {
    "a kerb": sim.kerb(4),
    "a kerb upwards, in the blind zone": sim.kerb(1.7, depth=-0.15),
    "a ramp": sim.ramp(3.5, length=30, slope=-0.1),
    "a steep ramp": sim.ramp(2.8, length=100, slope=-0.17, yaw=0.3),
    "a short ramp": sim.ramp(3, length=5, slope=-0.1),
    "a ramp upwards": sim.ramp(2, length=4, slope=0.15),
    "a puddle": sim.puddle(3.5),
    "a puddle that mirrors a wall": [sim.puddle(3.2, mirrors=True), BACKDROP],
    "a shadow": sim.box(4, 0, (0.5, 2, 0.4)),
}


def sweep(name, *additions):
    sensor, height = LIDARS[name]
    world = sim.World.flat().add(*additions)
    return sim.Simulator(world, sensor, mount=sim.mounting(height, pitch=0.01)).sweep()


def room(length, width, height=2.5):
    x, y = length / 2 + 0.1, width / 2 + 0.1
    corners = [(x, y), (-x, y), (-x, -y), (x, -y), (x, y)]
    return [*map(sim.wall, corners, corners[1:]), sim.ceiling(0, 0, 2 * x, 2 * y, height)]


@pytest.fixture(scope="module")
def learner():
    return lidar.taught()


def run_with_tf(learner, scan, base, height):
    pipeline = Pipeline.of(learner, Settings(free_classes="road,lawn"), print)
    lidar.link(pipeline.frames, base, "lidar", sim.mounting(height))
    return pipeline.run(lidar.cloud(0, scan))


@pytest.mark.parametrize("name", LIDARS)
@pytest.mark.parametrize("drop", DROPS)
def test_a_drop_bars_the_way_and_the_ground_before_it_stays_ground(name, drop):
    seen = sweep(name, DROPS[drop])
    ground = find_ground(seen.scan, 0.1)
    x, y, z = seen.world_xyz[ground.is_edge].T
    assert ((np.abs(y) < 0.4) & (x > 2.5) & (x < 4.7)).sum() >= 3
    assert (np.abs(z) < 0.05).mean() > 0.8
    is_upper = (np.abs(seen.world_xyz[:, 2]) < 0.02) & (np.abs(seen.xyz).max(axis=1) < 10)
    assert ground.is_on[is_upper].mean() > 0.97


@pytest.mark.parametrize("name", LIDARS)
@pytest.mark.parametrize("what", NO_DROPS)
def test_what_only_looks_like_a_drop_is_none(name, what):
    seen = sweep(name, NO_DROPS[what])
    ground = find_ground(seen.scan, 0.1)
    assert not ground.is_edge.any()
    assert ground.is_on[seen.on_ground & (np.abs(seen.xyz).max(axis=1) < 10)].mean() > 0.95


def test_a_deep_drop_in_the_blind_zone_is_marked_where_the_first_beam_lands():
    world = sim.World.flat().add(sim.dock(2.5, depth=1.8))
    seen = sim.Simulator(world, sim.spinning(16, 900), mount=sim.mounting(1)).sweep()
    x, y, _ = seen.world_xyz[find_ground(seen.scan, 0.1).is_edge].T
    assert (np.abs(x[np.abs(y) < 1] - 10.4) < 0.2).sum() > 10


def test_a_gutter_at_the_rim_of_the_blind_zone_is_no_pit():
    seen = sweep("64 beams")
    xyz = seen.xyz.copy()
    ranges = np.hypot(*xyz[:, :2].T)
    turn = np.arctan2(xyz[:, 1], xyz[:, 0])
    xyz[:, 2] -= 0.14 * (ranges < ranges[np.abs(turn) < 0.3].min() + 0.1) * np.exp(-4 * turn**2)
    assert not find_ground(Scan(xyz), 0.1).is_edge.any()


def test_an_edge_has_the_reason_4_among_invalid_points_and_without_free_ground(learner):
    seen = sweep("16 beams", sim.dock(3.3))
    xyz = np.vstack([np.full((50, 3), np.nan), seen.xyz])
    result = Pipeline(learner, free_classes="box").process(Scan(xyz))
    x, y, _ = xyz[result.reason == DROP].T
    assert DROP == 4 and len(x) > 100
    assert (np.abs(x[np.abs(y) < 1] - 3.1) < 0.3).all()


@pytest.mark.parametrize("name", LIDARS)
@pytest.mark.parametrize(("front", "height"), [(1.5, 0.3), (2, 0.4), (4, 0.3)])
def test_a_platform_is_not_ground_even_if_its_front_is_in_the_blind_zone(name, front, height):
    seen = sweep(name, sim.platform(front + 1.25, 0, 2.5, 2.4, height))
    is_on = find_ground(seen.scan, 0.1).is_on
    assert is_on[seen.world_xyz[:, 2] > 0.14].mean() < 0.2
    assert is_on[seen.on_ground].mean() > 0.98


@pytest.mark.parametrize("name", LIDARS)
def test_a_platform_as_low_as_a_kerb_bars_the_way(name):
    seen = sweep(name, sim.platform(3.05, 0, 2.5, 2.4, 0.22))
    is_marked = ~find_ground(seen.scan, 0.1).is_on & (seen.world_xyz[:, 2] > 0.14)
    across, _ = np.histogram(seen.world_xyz[is_marked, 1], np.arange(-1, 1.1, 0.2))
    assert across.all()


@pytest.mark.parametrize("size", [(6, 4), (30, 2), (12, 6), (20, 12)])
def test_a_ceiling_is_never_ground_whether_or_not_some_floor_is_seen(size):
    world = sim.World.flat().add(room(*size))
    seen = sim.Simulator(world, UPWARD, mount=sim.mounting(0.5)).sweep()
    ground = find_ground(seen.scan, 0.1)
    assert np.quantile(ground.height[seen.world_xyz[:, 2] > 2.47], 0.01) > 2.2
    assert not ground.is_edge.any()
    assert not ground.is_on[seen.world_xyz[:, 2] > 0.3].any()
    assert ground.is_on[seen.on_ground].sum() >= 0.6 * seen.on_ground.sum()


@pytest.mark.parametrize("base", ["base_footprint", "base_link", "one/base_footprint"])
def test_the_footprint_tells_a_narrow_pier_from_the_ground_below(learner, base):
    sides = [sim.dock(0, side, 0.6, yaw=side * np.pi / 2) for side in (-1, 1)]
    seen = sweep("16 beams", sides)
    result = run_with_tf(learner, seen.scan, base, 0.7)
    is_pier = (np.abs(seen.world_xyz[:, 1]) < 0.6) & (np.abs(seen.world_xyz[:, 0]) < 6)
    assert (result.reason[is_pier] == 0).mean() > 0.95
    assert (result.reason == DROP).sum() > 100


def test_the_footprint_keeps_the_floor_from_tilting_onto_a_platform_that_fills_the_view(learner):
    world = sim.World.flat().add(sim.platform(4.5, 0, 5, 6, 0.3))
    sensor = sim.spinning(64, 1000, np.radians(np.linspace(-25, 15, 64)))
    seen = sim.Simulator(world, sensor, mount=sim.mounting(1)).sweep()
    is_ahead = seen.xyz[:, 0] > 0.84 * np.abs(seen.xyz[:, 1])
    result = run_with_tf(learner, seen.scan[is_ahead], "base_footprint", 1)
    assert (result.reason[seen.world_xyz[is_ahead, 2] > 0.25] == NON_GROUND).mean() > 0.8
    assert not (result.reason == DROP).any()


def test_a_platform_that_only_the_first_ring_meets_is_not_ground():
    world = sim.World.flat().add(sim.platform(4, 0, 6, 6, 0.3))
    seen = sim.Simulator(world, sim.spinning(16, 900), mount=sim.mounting(1.8)).sweep()
    assert find_ground(seen.scan, 0.1).is_on[seen.world_xyz[:, 2] > 0.25].mean() < 0.1


def test_the_footprint_tells_a_low_table_from_the_floor_that_is_out_of_sight(learner):
    table = sim.box(2.2, 0, (1.6, 3, 0.3))
    seen = sim.Simulator(sim.World.flat().add(room(6, 4), table), UPWARD, mount=sim.mounting(0.5))
    seen = seen.sweep()
    is_top = (np.abs(seen.world_xyz[:, 2] - 0.3) < 0.01) & (np.abs(seen.world_xyz[:, 1]) < 1.4)
    is_top &= seen.world_xyz[:, 0] > 1.5
    assert is_top.sum() > 50
    assert run_with_tf(learner, seen.scan, "base_footprint", 0.5).obstacle[is_top].all()


@pytest.mark.parametrize("origin", [(0, 0, 1.5), (0, 0, 5), (4e5, 5e6, 300)])
def test_a_cloud_whose_origin_is_not_its_lidar_keeps_its_ground(origin):
    seen = sweep("64 beams", sim.ramp(-60, length=120, slope=0.05), sim.box(6, 0, (1, 1, 1), 3.3))
    ground = find_ground(Scan(seen.xyz.astype(float) + origin), 0.1)
    assert ground.is_on[seen.on_ground].mean() > 0.99
    assert not ground.is_edge.any()


def test_the_robots_own_deck_is_not_its_floor():
    deck = [sim.box(0, 0, (2.6, 1.8, 0.1), base=1.1)]
    sensor = sim.spinning(32, 700)
    seen = sim.Simulator(sim.World.flat(), sensor, mount=sim.mounting(1.6), body=deck).sweep()
    ground = find_ground(seen.scan, 0.1)
    assert seen.own.sum() > 1000 and not ground.is_on[seen.own].any()
    assert ground.is_on[seen.on_ground].all() and not ground.is_edge.any()


@pytest.mark.parametrize("beam", [0, 3])
def test_a_beam_that_measures_too_low_raises_no_wall(beam):
    sensor = sim.forward_facing(100, 300)
    seen = sim.Simulator(sim.World.flat(), sensor, mount=sim.mounting(1.8)).sweep()
    xyz = seen.xyz.copy()
    xyz[len(xyz) - 300 * (beam + 1) :][:300] -= (0, 0, 0.13)
    ground = find_ground(Scan(xyz), 0.1)
    assert ground.is_on.mean() > 0.999 and not ground.is_edge.any()
