import numpy as np
import pytest
from yard import BUSH, CRATE, PAVING, yard

from ocl3dss_ros.core.scan import Scan
from ocl3dss_ros.features.extractor import COLOUR, INTENSITY
from ocl3dss_ros.features.geometric.v1 import GeometricExtractor
from ocl3dss_ros.features.geometric.v1.descriptors import GROUPS, describe
from ocl3dss_ros.features.geometric.v1.layers import Layer, VoxelisedScan

BOTH = INTENSITY | COLOUR


@pytest.mark.parametrize("is_ground", [False, True])
def test_each_group_fills_the_rows_that_it_declares(is_ground):
    layer = Layer(VoxelisedScan(yard()[0], 0.2, BOTH), is_ground)
    for group, sizes in GROUPS.items():
        if sizes[is_ground]:
            assert np.shape(list(group(layer))) == (sizes[is_ground], len(layer)), group.__name__
    assert np.abs(describe(layer)).max() < 6


@pytest.mark.parametrize("is_ground", [False, True])
def test_origin_point_order_and_intensity_scale_change_nothing(is_ground):
    scan = yard()[0]
    other = Scan(scan.xyz + np.array([4e5, 5e6, 300]), 800 * np.exp(scan.intensity), scan.rgb)[::-1]
    first, second = (describe(Layer(VoxelisedScan(s, 0.2, BOTH), is_ground)) for s in (scan, other))
    np.testing.assert_allclose(first, second, atol=2e-3)


def test_the_ground_is_found_on_a_slope_with_reflections_under_it():
    scan, labels = yard()
    xyz = scan.xyz + np.outer(0.15 * scan.xyz[:, 0], [0, 0, 1])
    xyz[:20, 2] -= 4
    voxels = VoxelisedScan(Scan(xyz), 0.2, 0)
    on_ground = voxels.on_ground[voxels.of_point]
    assert on_ground[labels == PAVING].mean() > 0.97
    assert on_ground[labels != PAVING].mean() < 0.02


@pytest.mark.parametrize(("class_id", "spreads"), [(CRATE, True), (BUSH, False), (PAVING, False)])
def test_a_click_spreads_only_over_a_small_object(class_id, spreads):
    scan, truth = yard()
    own = np.flatnonzero(truth == class_id)
    found = GeometricExtractor(0.2)(scan).whole_object(own[[scan.xyz[own, 2].argmax()]])
    assert set(found) <= set(own)
    assert len(found) > 0.9 * len(own) if spreads else len(found) == 1
