import numpy as np
import pytest

from ocl3dss_ros.core.scan import UNLABELLED
from ocl3dss_ros.datasets import open_dataset
from ocl3dss_ros.datasets.synthetic.world import _cached_scene
from ocl3dss_ros.settings import Settings

WORLDS = pytest.mark.parametrize("name", ["street", "rooms"])


def world(name, **values):
    return open_dataset(Settings(dataset=name, **values))


def best_iou(cells, members):
    """The best IoU that any choice of cells reaches for one class, chosen in hindsight."""
    inside, total = np.bincount(cells, members), np.bincount(cells)
    order = np.argsort(-inside / np.maximum(total, 1))
    found, chosen = inside[order].cumsum(), total[order].cumsum()
    return (found / (chosen + members.sum() - found)).max()


def labelled_points(name):
    dataset = world(name)
    scans, labels = zip(*map(dataset.read, dataset.train), strict=True)
    labels = np.concatenate(labels)
    kept = np.flatnonzero(labels != UNLABELLED)[::5]
    xyz = np.concatenate([scan.xyz for scan in scans])
    looks = np.concatenate([scan.intensity if scan.rgb is None else scan.rgb for scan in scans])
    return xyz[kept], looks[kept], labels[kept]


@pytest.mark.parametrize(
    ("name", "train", "val", "least"), [("street", 16, 4, 25_000), ("rooms", 20, 5, 20_000)]
)
def test_both_splits_hold_every_class_and_some_clutter(name, train, val, least):
    dataset = world(name)
    assert dataset.synthetic
    assert (len(dataset.train), len(dataset.val)) == (train, val)
    assert len({scene.domain for scene in dataset.train}) == 4
    for split in (dataset.train, dataset.val):
        counts = dataset.point_counts(split)
        assert counts.sum(axis=0).min() >= 100
        clutter = 0
        for scene, row in zip(split, counts, strict=True):
            scan, labels = dataset.read(scene)
            assert least <= len(scan) == len(labels) <= 30_000
            assert scan.valid.all() and (scan.xyz.dtype, labels.dtype) == (np.float32, np.uint16)
            assert row.sum() == (labels != UNLABELLED).sum()
            clutter += (labels == UNLABELLED).mean() / len(split)
        assert 0.003 < clutter < 0.1


@WORLDS
def test_no_single_feature_gives_a_class_away(name):
    xyz, looks, labels = labelled_points(name)
    for feature in [*xyz.T, np.linalg.norm(xyz, axis=1), *looks.reshape(len(xyz), -1).T]:
        cells = np.quantile(feature, np.linspace(0, 1, 65)[1:-1]).searchsorted(feature)
        # A level floor is known by its height in real rooms too.
        classes = set(labels.tolist()) - ({1} if name == "rooms" else set())
        assert max(best_iou(cells, labels == class_id) for class_id in classes) < 0.7


def test_colour_helps_but_gives_no_class_away():
    _, rgb, labels = labelled_points("rooms")
    cells = (rgb // 32).astype(int) @ (64, 8, 1)
    scores = np.array([best_iou(cells, labels == class_id) for class_id in range(20)])
    chance = np.bincount(labels) / len(labels)
    assert scores.max() < 0.75
    assert np.median(scores / chance) > 3


def test_rooms_are_long_tailed_in_points_and_in_scenes():
    dataset = world("rooms")
    counts = dataset.point_counts(dataset.train)
    assert counts.sum(axis=0).max() > 50 * counts.sum(axis=0).min()
    scenes = (counts > 0).sum(axis=0)
    assert scenes.max() == 20 and 2 <= scenes.min() <= 4


def test_street_sequences_differ_in_character():
    dataset = world("street")
    town, _, country, _ = dataset.point_counts(dataset.train).reshape(4, 4, 9).sum(axis=1)
    building, vegetation = 3, 5
    assert town[building] > 2 * country[building] and country[vegetation] > 2 * town[vegetation]


def test_a_street_scan_has_beams_and_at_most_one_return_a_ray():
    dataset = world("street")
    x, y, z = dataset.read(dataset.val[0])[0].xyz.astype(float).T
    beams = np.round(np.degrees(np.arctan2(z, np.hypot(x, y))), 3)
    columns = np.floor(np.degrees(np.arctan2(y, x)) * 2)
    assert len(set(beams)) == 50
    assert len(set(zip(beams, columns, strict=True))) == len(x)


@WORLDS
def test_any_sequence_or_area_exists_and_is_new(name):
    dataset = world(name, train_split="21,22")
    first_points = {tuple(dataset.read(scene)[0].xyz[0]) for scene in dataset.train}
    assert len(first_points) == len(dataset.train) >= 8


@WORLDS
def test_a_scene_depends_neither_on_the_seed_nor_on_what_readers_did_to_it(name):
    dataset = world(name)
    scene = dataset.val[0]
    for array in (dataset.read(scene)[0].xyz, dataset.read(scene)[1]):
        array[:] = 0
    scan, labels = dataset.read(scene)
    _cached_scene.cache_clear()
    again, labels_again = world(name, seed=7).read(scene)
    np.testing.assert_array_equal(scan.xyz, again.xyz)
    np.testing.assert_array_equal(labels, labels_again)
