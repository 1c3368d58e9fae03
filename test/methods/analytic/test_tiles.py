"""A cloud in tiles, against the same cloud in one piece."""

import numpy as np
import pytest
from yard import CLASSES, yard
from yard_lessons import NAMES, fresh, learned

from ocl3dss_ros import Scan
from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.features.geometric.v2 import GeometricExtractorV2


@pytest.fixture(scope="module")
def avenue():
    """Ten yards in a row, shuffled, and their labels."""
    scans, truths = zip(*map(yard, range(10)), strict=True)
    xyz = np.concatenate([scan.xyz + np.array([14 * n, 0, 0]) for n, scan in enumerate(scans)])
    order = keyed_rng(0, "avenue").permutation(len(xyz))
    cloud = Scan(xyz, np.concatenate([scan.intensity for scan in scans]))
    return cloud[order], np.concatenate(truths)[order]


def cut(monkeypatch, cloud):
    for module in ("v2", "v2.tiles"):
        monkeypatch.setattr(f"ocl3dss_ros.features.geometric.{module}.MAX_POINTS", 20_000)
    tiles = GeometricExtractorV2(0.2).tiles(cloud)
    assert len(tiles) > 2
    return tiles


def assert_alike(first, second, labels, probabilities):
    assert np.mean(first.labels != second.labels) < labels
    for name in NAMES:
        assert np.abs(first.probability([name]) - second.probability([name])).mean() < probabilities


def test_each_point_is_one_tile_s_own(avenue, monkeypatch):
    cloud = Scan(np.vstack([avenue[0].xyz, [[1e9, 0, 0], [-500, 800, 3]]]))
    tiles = cut(monkeypatch, cloud)
    own = np.concatenate([tile.points[: tile.own] for tile in tiles])
    np.testing.assert_array_equal(np.sort(own), np.arange(len(cloud)))
    for tile in tiles:
        assert len(np.unique(tile.points)) == len(tile.points) < len(cloud) * 0.8


# The network sees a little farther than a tile's margin.
@pytest.mark.parametrize(("backbone", "differing"), [("geometric", 1e-3), ("pretrained", 5e-3)])
def test_tiles_are_segmented_with_no_seams(avenue, monkeypatch, backbone, differing):
    learner, cloud = learned(backbone=backbone), avenue[0]
    whole = learner.predict(cloud)
    cut(monkeypatch, cloud)
    tiled = learner.predict(cloud)
    assert set(CLASSES) <= set(tiled.labels)
    assert_alike(tiled, whole, differing, differing)
    # Other voxels stand for the cloud when the scores are adapted to it.
    assert np.quantile(np.abs(tiled.confidence - whole.confidence), 0.999) < 0.05


def test_tiles_teach_what_the_whole_does(avenue, monkeypatch):
    whole, tiled, unseen = fresh(), fresh(), yard(20)[0]
    whole.learn(*avenue)
    cut(monkeypatch, avenue[0])
    tiled.learn(*avenue)
    assert_alike(tiled.predict(unseen), whole.predict(unseen), 0.02, 0.02)
