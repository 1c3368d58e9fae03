"""The pretrained extractor, and what a learner knows through it before it is taught."""

import gc
import weakref

import numpy as np
import pytest

from ocl3dss_ros import UNLABELLED, InputError, Learner, Pipeline, Scan, Settings
from ocl3dss_ros.core import kinds
from ocl3dss_ros.features.extractor import UNIT, channels_of
from ocl3dss_ros.features.geometric.v2.ground import GroundLayer
from ocl3dss_ros.features.geometric.v2.raised import RaisedLayer
from ocl3dss_ros.features.pretrained import PretrainedExtractor
from ocl3dss_ros.features.pretrained.graph import graph_of, voxels_of
from ocl3dss_ros.features.pretrained.layers import Layers
from ocl3dss_ros.features.pretrained.network import forward
from ocl3dss_ros.features.pretrained.place import place_of
from ocl3dss_ros.features.pretrained.weights import SHIPPED, read_weights, write_weights
from ocl3dss_ros.worlds.scans import world_scan
from tools.drives import frames, is_of

SEED = 5  # Of worlds that the network has not seen.


class PlainLayers(Layers):
    """The network's operations in plain NumPy."""

    def linear(self, name, x, width, plus=None, at=None, relu=True):
        out = x @ self.weights[name] + self.weights[f"{name}.bias"]
        if plus is not None:
            out += plus[at.of_row] if at else plus
        return np.maximum(out, 0) if relu else out

    def convolve(self, name, x, windows):
        products = x[windows.cells] * self.weights[name][windows.offsets]
        sums = np.add.reduceat(products[: windows.starts[-1]], windows.starts[:-1].astype(int))
        return np.maximum(sums, 0)

    def mean(self, x, groups):
        sums = np.zeros((groups.size, x.shape[1]))
        np.add.at(sums, groups.of_row, x)
        return sums / np.maximum(np.bincount(groups.of_row, minlength=groups.size), 1)[:, None]

    def highest(self, x, groups):
        out = np.zeros((groups.size, x.shape[1]))
        np.maximum.at(out, groups.of_row, x)
        return out


@pytest.fixture(scope="module")
def extractor():
    return PretrainedExtractor.of(0.2, read_weights(), threads=2)


def test_the_kernels_give_what_numpy_gives(extractor):
    scan = world_scan("street", SEED, 0)[0][::7]
    region = extractor(scan, channels_of(scan))
    layers = RaisedLayer(region.scene), GroundLayer(region.scene)
    voxels = [voxels_of(layer, layer.describe(), 0.2) for layer in layers]
    inputs = [each.inputs.T / UNIT for each in voxels]
    plain = forward(PlainLayers(extractor.weights), graph_of(*layers, *voxels), *inputs)
    for is_ground, (features, logits) in enumerate(plain):
        np.testing.assert_allclose(region.outputs(is_ground).logits, logits, atol=2e-3, rtol=1e-3)
        rows = extractor.rows(is_ground)
        values = region.layer(is_ground).values / UNIT
        odds = np.exp(logits[:, : kinds.KINDS])
        np.testing.assert_allclose(
            values[rows.kinds[kinds.CAR]], odds[:, 0] / odds.sum(1), atol=0.01
        )
        shares = odds / odds.sum(axis=1, keepdims=True)
        road = shares[:, kinds.ROAD] + shares[:, kinds.TRACK]
        np.testing.assert_allclose(values[rows.kinds[kinds.ROAD]], road, atol=0.01)
        places = np.exp(logits[:, kinds.KINDS : kinds.KINDS + len(kinds.PLACES)])
        indoor = places[:, kinds.PLACES.index("indoor")] / places.sum(axis=1)
        np.testing.assert_allclose(values[rows.kinds[-2:]], [indoor, 1 - indoor], atol=0.01)
        sizes = np.sqrt(np.square(features).mean(axis=1, keepdims=True))
        expected = np.minimum(0.6 * features / sizes, 127 / UNIT)
        np.testing.assert_allclose(values[rows.learned].T, expected, atol=0.01)


@pytest.mark.parametrize("xyz", [[[1, 2, 3]], [[x, 0, 0] for x in range(40)], [[0, 0, 0.1]] * 9])
def test_a_cloud_with_one_layer_or_one_voxel_is_taught_and_predicted(xyz):
    scan = Scan(np.array(xyz, np.float32) + 5)
    learner = Learner(Settings(dataset="none"))
    learner.teach(scan, scan.xyz[0], "thing")
    assert not learner.predict(scan, unknown=False).labels.any()
    assert place_of(scan) is None


def test_a_scans_arrays_are_freed_without_the_garbage_collector(extractor):
    region = extractor(Scan(np.random.default_rng(0).random((500, 3)) * 5))
    region.layer(False)
    scene = weakref.ref(region.scene)
    gc.disable()
    try:
        del region
        assert scene() is None
    finally:
        gc.enable()


def test_the_weights_are_small_and_others_must_fit_the_network(tmp_path):
    assert SHIPPED.stat().st_size < 1e6
    write_weights(tmp_path / "other", {"raised": np.zeros((3, 3))})
    with pytest.raises(InputError, match=r"backbone_weights: .* is not of the backbone pretrained"):
        Learner(Settings(dataset="none", backbone_weights=tmp_path / "other"))


@pytest.mark.parametrize("place", kinds.PLACES)
def test_a_world_looks_like_its_place(place):
    found = [place_of(world_scan(place, SEED, number)[0]) for number in range(4)]
    assert found.count(place) >= 3


def test_a_starter_says_unknown_only_in_the_wrong_place():
    scans = {place: world_scan(place, SEED, 0)[0] for place in ("street", "indoor")}
    for name in scans:
        learner = Learner(Settings(start_from=name))
        for place, scan in scans.items():
            unknown = np.mean(learner.predict(scan, unknown=True).labels == UNLABELLED)
            assert unknown < 0.1 if place == name else unknown > 0.9


def test_real_grass_is_not_free_when_only_the_road_is_taught(real_data):
    taught, driven = (frames(real_data / "drives", name)[0] for name in ("05", "00"))
    learner = Learner(Settings(dataset="none"))
    road = np.flatnonzero(is_of(taught.raw, "road"))
    for point in np.random.default_rng(0).choice(road, 10):
        learner.teach(taught.scan, taught.scan.xyz[point], "road")
    is_marked = Pipeline(learner, free_classes="road").process(driven.scan).obstacle
    assert is_marked[is_of(driven.raw, "terrain")].mean() > 0.8
    assert is_marked[is_of(driven.raw, "road")].mean() < 0.1
