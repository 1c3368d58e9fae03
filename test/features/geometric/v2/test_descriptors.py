import numpy as np
import pytest
from yard import PAVING, yard

from ocl3dss_ros import Scan, Settings
from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.datasets.synthetic.street import Street
from ocl3dss_ros.features.extractor import COLOUR, INTENSITY, UNIT
from ocl3dss_ros.features.geometric.v2 import GeometricExtractorV2
from ocl3dss_ros.features.geometric.v2.ground import (
    COARSEST,
    FARTHEST,
    NOWHERE,
    GroundLayer,
    distances,
)
from ocl3dss_ros.features.geometric.v2.raised import RaisedLayer
from ocl3dss_ros.features.geometric.v2.scene import LEVELS, LayeredScan, Reference
from ocl3dss_ros.geometry.grid import Pyramid, quantise

BOTH, EXTRACTOR = INTENSITY | COLOUR, GeometricExtractorV2(0.2)
SCAN, TRUTH = yard()
EITHER_LAYER = pytest.mark.parametrize("is_ground", [False, True])


def described(scan, is_ground, channels=BOTH):
    return EXTRACTOR(scan, channels).layer(is_ground).values.astype(int)


@pytest.mark.parametrize("kind", [RaisedLayer, GroundLayer])
def test_each_group_fills_the_rows_that_it_declares(kind):
    layer = kind(LayeredScan(SCAN, 0.2, Reference.of(SCAN, BOTH)))
    for group, size in layer.groups.items():
        parts = [*group(layer)]
        assert sum(len(values) for values, _ in parts) == size, group.__name__
        for values, cells in parts:
            of_voxels = np.array(values) if cells is None else np.array(values)[:, cells]
            assert of_voxels.shape[1] == len(layer), group.__name__
            assert np.isfinite(of_voxels).all(), group.__name__


@EITHER_LAYER
@pytest.mark.parametrize(("channel", "other"), [(INTENSITY, "colour"), (COLOUR, "intensity")])
def test_a_channel_that_is_not_read_blanks_its_rows_and_no_others(is_ground, channel, other):
    expected, rows = described(SCAN, is_ground), getattr(EXTRACTOR.rows(is_ground), other)
    assert expected[rows].any()
    expected[rows] = 0
    np.testing.assert_array_equal(described(SCAN, is_ground, channel), expected)


SAME = {
    "origin": Scan(SCAN.xyz + np.array([4e5, 5e6, 300]), SCAN.intensity, SCAN.rgb),
    "order": SCAN[keyed_rng(0, "order").permutation(len(SCAN))],
    "intensity scale": Scan(SCAN.xyz, 800 * np.exp(SCAN.intensity), SCAN.rgb),
    "repeated points": SCAN[np.tile(np.arange(len(SCAN)), 3)],
}


@EITHER_LAYER
@pytest.mark.parametrize("change", SAME)
def test_how_a_cloud_is_written_down_changes_only_rounding(change, is_ground):
    differences = np.abs(described(SAME[change], is_ground) - described(SCAN, is_ground))
    assert np.mean(differences > 1) < 1e-3


@pytest.mark.parametrize("is_ground", [False, True])
def test_a_few_classes_of_each_voxel_are_smoothed_as_all_would_be(is_ground):
    layer = GeometricExtractorV2(0.2)(yard()[0]).layer(is_ground)
    rng = keyed_rng(0, "sparse")
    classes = rng.random((7, len(layer.counts))).argsort(axis=0)[:3].astype(np.uint16)
    scores = rng.random(classes.shape, np.float32)
    dense = np.zeros((7, len(layer.counts)), np.float32)
    np.put_along_axis(dense, classes, scores, axis=0)
    expected = np.take_along_axis(layer.smooth(dense.T, 0.3, 0.2), classes, axis=0)
    np.testing.assert_allclose(layer.smooth_sparse(classes, scores, 0.3, 0.2), expected, atol=1e-3)


def test_a_slope_hardly_changes_the_ground_s_descriptors():
    def means(xyz):
        values = described(Scan(xyz, SCAN.intensity, SCAN.rgb), True)
        return values.mean(axis=1) / UNIT

    sloping = SCAN.xyz + np.outer(SCAN.xyz[:, 0], [0, 0, 0.2])
    np.testing.assert_allclose(means(sloping), means(SCAN.xyz), atol=0.2)


def test_a_slope_hardly_changes_the_descriptors_of_what_stands_on_it():
    sloping = SCAN.xyz + np.outer(SCAN.xyz[:, 0], [0, 0, 0.2])
    level, tilted = (described(Scan(xyz), False, 0) for xyz in (SCAN.xyz, sloping))
    assert np.abs(level.mean(axis=1) - tilted.mean(axis=1)).mean() < 0.1 * UNIT


@pytest.mark.parametrize("reflections", [0, 30, 100])
@pytest.mark.parametrize(
    "rise",
    [lambda x: 0 * x, lambda x: 0.21 * x, lambda x: 0.36 * np.maximum(x - 1, 0)],
    ids=["level", "slope", "ramp"],
)
def test_the_ground_is_found(rise, reflections):
    xyz = SCAN.xyz + np.outer(rise(SCAN.xyz[:, 0]), [0, 0, 1])
    depths = keyed_rng(0, "reflections").uniform(0.6, 2.6, reflections)
    region = EXTRACTOR(Scan(np.vstack([xyz, xyz[:reflections] - np.outer(depths, [0, 0, 1])])))
    on_ground, below = np.split(region.on_ground[region.of_point], [len(SCAN)])
    assert on_ground[TRUTH == PAVING].mean() > 0.9
    assert on_ground[TRUTH != PAVING].mean() < 0.03
    assert below.sum() <= 0.1 * reflections


def test_the_ground_of_a_very_sparse_cloud_is_found():
    street = Street(Settings())
    scan, truth = street.read(street.train[0])
    region, is_road = EXTRACTOR(scan[::29]), truth[::29] == 1
    assert region.on_ground[region.of_point][is_road].mean() > 0.95


def test_a_wall_whose_foot_is_hidden_is_no_ground():
    wall = keyed_rng(0, "wall").uniform((-5, 30, 0), (5, 30.02, 3), (8000, 3))
    region = EXTRACTOR(Scan(np.vstack([SCAN.xyz, wall])))
    assert not region.on_ground[region.of_point[len(SCAN) :]].any()


@pytest.mark.parametrize("finest", [1, 2])
@pytest.mark.parametrize("count", [0, 1, 40])
def test_distances_are_nearly_those_of_brute_force_and_never_shorter(finest, count):
    rng = keyed_rng(0, "distances")
    grid, points = quantise(rng.uniform(-50, 50, (20000, 3)) * [1, 1, 0], 1.0, np.zeros(3))
    columns = Pyramid.over(grid.columns(), LEVELS)
    centres = {level: columns.grids[level].centres(level) for level in range(1, COARSEST + 1)}
    cells = columns.cells[finest][grid.of_finer]
    sources = np.full((len(columns.grids[finest]), 2), NOWHERE, np.float32)
    sources[cells[:count]] = points[:count, :2]
    offsets = centres[finest][:, None] - sources[cells[:count]]
    exact = np.linalg.norm(offsets, axis=2).min(axis=1, initial=FARTHEST)
    excess = distances(columns, centres, sources, finest) - exact
    assert excess.min() > -1e-3
    assert excess[exact < 2**finest].max(initial=0) < 1
    # A coarse cell offers only one of its sources, so a far one is sometimes missed.
    assert np.mean(excess > 0.01) < 0.12
