"""How far a click spreads. The clouds have no channels, so that only their shape can stop it."""

import numpy as np
from yard import CRATE, PAVING, yard

from ocl3dss_ros.core.scan import Scan
from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.features.geometric.v2 import GeometricExtractorV2


def odds_of_points(xyz, position):
    region = GeometricExtractorV2(0.2)(Scan(xyz))
    return region.spread(np.linalg.norm(xyz - position, axis=1).argmin())[region.of_point]


def test_a_click_covers_its_object_and_stops_at_a_gap_and_at_the_ground():
    scan, truth = yard()
    crate = scan.xyz[truth == CRATE]
    xyz = np.vstack([scan.xyz, crate + np.array([1.7, 0, 0])])
    odds, of_twin = np.split(odds_of_points(xyz, crate[crate[:, 2].argmax()]), [len(scan)])
    assert np.mean(odds[truth == CRATE] > 0) > 0.8
    assert not odds[truth != CRATE].any()
    assert not of_twin.any()


def test_a_click_on_the_ground_spreads_for_metres_and_stays_off_objects():
    scan, truth = yard()
    odds, reach = odds_of_points(scan.xyz, (1, 0, -1.5)), np.hypot(*(scan.xyz - (1, 0, 0)).T[:2])
    assert np.mean(odds[(truth == PAVING) & (reach < 3)] > 0) > 0.9
    assert not odds[(truth != PAVING) | (reach > 13)].any()


def test_a_click_on_the_ground_at_a_post_s_foot_does_not_climb_it():
    scan, _ = yard()
    post = keyed_rng(0, "post").uniform((0.97, -0.03, -1.5), (1.03, 0.03, 0.5), (400, 3))
    xyz = np.vstack([post, scan.xyz])
    low, high = (odds_of_points(xyz, (1, 0, z))[:400] for z in (-1.5, -0.5))
    assert not low[post[:, 2] > -1].any()
    assert np.mean(high > 0) > 0.9


def test_a_kerb_stops_a_click():
    xyz = keyed_rng(0, "kerb").uniform((-8, -8, 0), (8, 8, 0.01), (30000, 3))
    beyond = xyz[:, 1] > 1
    level, kerbed = (
        odds_of_points(xyz + np.outer(beyond, [0, 0, height]), (0, 0, 0)) for height in (0, 0.13)
    )
    assert level[beyond].sum() > 0.15 * level.sum()
    assert kerbed[beyond].sum() < 0.02 * kerbed.sum()
    assert kerbed[~beyond].sum() > 0.5 * level[~beyond].sum()
