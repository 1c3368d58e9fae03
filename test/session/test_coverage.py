"""What a cloud lacks, on simulated lidars and real ones."""

import math

import numpy as np
import pytest

from ocl3dss_ros import Scan
from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.frames.mounting import Mounting
from ocl3dss_ros.io.bags.reading import Bag
from ocl3dss_ros.io.pointcloud2 import Cloud, decode
from ocl3dss_ros.session.coverage import Coverage
from ocl3dss_ros.settings import Settings
from tools import simulator as sim

HALL = sim.World.flat().add(
    *(sim.wall((-10, y), (5, y)) for y in (-2, 2)),
    sim.wall((-10, -2), (-10, 2)),
    sim.ceiling(-2.5, 0, 15, 4, 2.5),
)


def verdicts(*clouds, frame="lidar", **settings):
    coverage = Coverage()
    mounting = Mounting(Settings(**settings), print)
    return [coverage.judge(Cloud(np.empty(0), Scan(xyz), frame=frame), mounting) for xyz in clouds]


def some(xyz, share):
    return keyed_rng(0, "some").random((len(xyz), 1)) < share


@pytest.fixture(scope="module")
def xyz():
    return sim.Simulator(HALL, sim.spinning(64)).sweep().xyz


@pytest.mark.parametrize(
    ("spoil", "cause", "is_blind", "shows_at_the_start"),
    [
        (lambda xyz: xyz[:0], "its cloud is empty", True, True),
        (lambda xyz: xyz * np.nan, "points is valid", True, True),
        (lambda xyz: xyz * 0, "points is valid", True, True),
        (lambda xyz: xyz / 300, "covered", True, True),
        (lambda xyz: xyz / 300 + (1, 0, 2), "covered", True, True),
        (lambda xyz: xyz * some(xyz, 0.002), "only", True, True),
        (lambda xyz: xyz[::499], "only", True, True),
        (lambda xyz: xyz[::11], "only", False, False),
        (lambda xyz: xyz * some(xyz, 0.1), "only", False, False),
        (lambda xyz: xyz * some(xyz, 0.5), "only", False, False),
        (lambda xyz: xyz[xyz[:, 0] < 3 * abs(xyz[:, 1])], "from -15 to 15 degrees", False, False),
        (lambda xyz: xyz[xyz[:, 2] > 0], "only", False, False),
        (lambda xyz: xyz[xyz[:, 0] < 0], "from -90 to 90 degrees", False, False),
        (lambda xyz: xyz[-xyz[:, 0] < abs(xyz[:, 1])], "from 135 to -135 degrees", False, False),
        (lambda xyz: np.where(xyz[:, 1:2] > 0, xyz / 300, xyz), "from 0 to", False, False),
    ],
)
def test_a_loss_is_named_for_as_long_as_it_lasts(xyz, spoil, cause, is_blind, shows_at_the_start):
    before, *during, after = verdicts(xyz, *[spoil(xyz)] * 20, xyz)
    assert before is after is None
    assert all(cause in fault.cause and fault.is_blind == is_blind for fault in during)
    first, then = verdicts(spoil(xyz), xyz)
    assert bool(first) == shows_at_the_start and then is None


def test_a_lidar_that_loses_the_far_ground_is_partly_blind():
    xyz = sim.Simulator(sim.World.flat(), sim.spinning(32, 400), mount=sim.mounting(1)).sweep().xyz
    assert "only" in verdicts(xyz, xyz[np.linalg.norm(xyz, axis=1) < 3.5])[-1].cause


def test_a_stray_large_cloud_sets_no_standard(xyz):
    assert not any(verdicts(xyz[::11], xyz, xyz[::11]))
    assert verdicts(xyz[::11], *[xyz] * 15, xyz[::11])[-1]


def test_a_slow_loss_is_not_learned(xyz):
    assert verdicts(*(xyz * some(xyz, 0.95**step) for step in range(40)))[-1]


@pytest.mark.parametrize("setting", [{"min_range": 90}, {"body_box": "-90,-90,-9,90,90,9"}])
def test_settings_that_leave_nothing_are_named(xyz, setting):
    (fault,) = verdicts(xyz, frame="base_link", **setting)
    assert fault.is_blind and "min_range or body_box" in fault.cause


@pytest.mark.parametrize(
    ("lidar", "pitch"),
    [
        (sim.spinning(16, 900, organised=True), 0),
        (sim.spinning(16, 900), 0.5),
        (sim.forward_facing(32, 300), 0),
        (sim.non_repeating(elevations=np.radians([-7, 52]), organised=True), 0),
        (sim.non_repeating(10_000, width=1.2), 0),
    ],
)
def test_leaving_a_hall_for_an_open_field_is_no_fault(lidar, pitch):
    robot = sim.Simulator(HALL, lidar, sim.steady(10), sim.mounting(0.6, pitch))
    clouds = [robot.sweep(number).xyz for number in (0, 5, 8, 90, 0)]
    assert not any(verdicts(*clouds, up=f"{-math.sin(pitch)},0,{math.cos(pitch)}"))


def test_a_view_that_only_moves_is_no_fault(xyz):
    assert not any(verdicts(xyz[xyz[:, 1] > 0], xyz[xyz[:, 1] < 0]))
    assert not any(verdicts(xyz, xyz + np.array([90, 0, 9]), frame="odom"))


def test_an_ouster_with_mostly_zeros_is_sound_until_its_front_goes(real_data):
    with Bag(real_data / "bags" / "ouster_os1_64") as bag:
        clouds = [decode(each.content).scan.xyz for each in bag.messages("/os1_cloud_node/points")]
    *sound, halved = verdicts(*clouds, clouds[0] * (clouds[0][:, :1] < 0))
    assert not any(sound) and "sector" in halved.cause
