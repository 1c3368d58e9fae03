"""The randomised worlds that teach the network and the starters."""

import numpy as np
import pytest

from ocl3dss_ros import UNLABELLED
from ocl3dss_ros.core import kinds
from ocl3dss_ros.worlds.casting import cast
from ocl3dss_ros.worlds.chance import Chance, RayDraws
from ocl3dss_ros.worlds.places import CLASSES, class_ids
from ocl3dss_ros.worlds.scans import world_scan
from ocl3dss_ros.worlds.sensors import Sensor, draw_sensor
from ocl3dss_ros.worlds.town.land import Land
from ocl3dss_ros.worlds.town.layout import furnish


@pytest.mark.parametrize("place", kinds.PLACES)
def test_a_few_scans_show_nearly_every_class_of_the_place_and_are_valid(place):
    scans = [world_scan(place, 0, number) for number in range(5)]
    seen = np.concatenate([class_ids(place, labels) for _, labels in scans])
    assert len({*range(len(CLASSES[place]))} - {*np.unique(seen)}) <= 1
    assert np.mean(seen == UNLABELLED) < 0.01
    assert len({each.color for each in CLASSES[place]}) == len(CLASSES[place])
    for scan, labels in scans:
        assert len(scan) == len(labels) > 1000
        assert scan.valid.all()


def test_a_scan_depends_only_on_the_seed_and_its_number():
    (scan, labels), (again, labels_again) = (world_scan("street", 0, 2) for _ in range(2))
    np.testing.assert_array_equal(scan.xyz, again.xyz)
    np.testing.assert_array_equal(scan.intensity, again.intensity)
    np.testing.assert_array_equal(labels, labels_again)
    assert len(world_scan("street", 1, 2)[0]) != len(scan)


@pytest.mark.parametrize("place", kinds.PLACES)
def test_the_sensors_range_from_low_depth_cameras_to_lidars_on_cars(place):
    chance = Chance(np.random.default_rng(0))
    sensors = [draw_sensor(chance, place) for _ in range(400)]
    heights = [sensor.height for sensor in sensors]
    assert min(heights) < 0.45 and max(heights) > 1.7
    assert {16, 32, 64, 128} <= {len(sensor.elevations) for sensor in sensors}
    assert {sensor.is_camera for sensor in sensors} == {False, True}
    assert {sensor.pattern for sensor in sensors} > {"grid"}


def test_rays_meet_the_road_at_its_height():
    chance = Chance(np.random.default_rng(1))
    land = Land(chance, is_on_road=True)
    sensor = Sensor(1.7, np.linspace(-25, 3, 32), 900)
    hits = cast(chance, sensor, 0, land, furnish(chance, land))
    x, y, z = hits.xyz[:, hits.labels == kinds.ROAD]
    origin = np.zeros(1, np.float32)
    above_road = z + sensor.height + land.at(origin, origin)[0] - land.at(x, y)[0]
    assert np.percentile(np.abs(above_road), 95) < 0.01


def test_a_ray_that_misses_changes_no_other_draw():
    every, fewer = (RayDraws(np.random.default_rng(0), 9, np.arange(first, 9)) for first in (0, 1))
    np.testing.assert_array_equal(every.normal()[1:], fewer.normal())
    np.testing.assert_array_equal(every.uniform()[1:], fewer.uniform())
