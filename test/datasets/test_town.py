"""The randomised world that teaches the starter model."""

import numpy as np
import pytest

from ocl3dss_ros import UNLABELLED
from ocl3dss_ros.datasets.synthetic.town import CLASSES, classes, town_scan
from ocl3dss_ros.datasets.synthetic.town.chance import Chance, RayDraws
from ocl3dss_ros.datasets.synthetic.town.land import Land
from ocl3dss_ros.datasets.synthetic.town.layout import furnish
from ocl3dss_ros.datasets.synthetic.town.lidar import RandomLidar, cast


@pytest.fixture(scope="module")
def scans():
    return [town_scan(0, number) for number in range(6)]


def test_the_ids_are_those_of_the_names():
    assert [getattr(classes, info.name.upper()) for info in CLASSES] == [*range(len(CLASSES))]
    assert len({info.color for info in CLASSES}) == len(CLASSES)


def test_a_few_scans_show_every_class_and_are_valid(scans):
    seen = np.unique(np.concatenate([labels for _, labels in scans]))
    assert seen.tolist() == [*range(len(CLASSES)), UNLABELLED]
    for scan, labels in scans:
        assert len(scan) == len(labels) > 5000
        assert scan.valid.all()
        assert len(np.unique(scan.intensity)) > 10


def test_a_scan_depends_only_on_the_seed_and_its_number(scans):
    scan, labels = town_scan(0, 2)
    np.testing.assert_array_equal(scan.xyz, scans[2][0].xyz)
    np.testing.assert_array_equal(scan.intensity, scans[2][0].intensity)
    np.testing.assert_array_equal(labels, scans[2][1])
    assert len(town_scan(1, 2)[0]) != len(scan)


def test_the_sensors_range_from_small_robots_to_cars():
    land, origin = Land(chance := Chance(np.random.default_rng(0)), True), np.zeros(1, np.float32)
    scanners = [RandomLidar(chance).scanner(land) for _ in range(200)]
    heights = [scanner.position[2] for scanner in scanners] - land.at(origin, origin)[0]
    assert 0.4 <= heights.min() < 0.5 and heights.max() > 2
    assert {len(scanner.slopes) for scanner in scanners} == {16, 32, 64, 128}


def test_rays_meet_the_road_at_its_height():
    land = Land(chance := Chance(np.random.default_rng(1)), is_on_road=True)
    scanner = RandomLidar(chance).scanner(land)
    hits = cast(chance, scanner, land, furnish(chance, land))
    x, y, z = hits.xyz[:, hits.labels == classes.ROAD]
    assert np.percentile(np.abs(z + scanner.position[2] - land.at(x, y)[0]), 95) < 0.01


def test_a_ray_that_misses_changes_no_other_draw():
    every, fewer = (RayDraws(np.random.default_rng(0), 9, np.arange(first, 9)) for first in (0, 1))
    np.testing.assert_array_equal(every.normal()[1:], fewer.normal())
    np.testing.assert_array_equal(every.uniform()[1:], fewer.uniform())
