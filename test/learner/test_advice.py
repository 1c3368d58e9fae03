import pickle

import numpy as np
import pytest
from model_files import released
from yard import BUSH, CLASSES, CRATE, PAVING, yard
from yard_lessons import NAMES, SCAN, TRUTH, click, fresh, learned, least_recall, outcome

from ocl3dss_ros import Learner, Scan
from ocl3dss_ros.features.geometric import v2
from ocl3dss_ros.learner.advice import UNFAMILIAR, familiarity, suggest

NOWHERE = np.empty((0, 3))


@pytest.fixture(scope="module")
def taught():
    return learned(seeds=(0,))


def suggested(learner, scan=SCAN, avoided=NOWHERE, **options):
    return suggest(learner.snapshot(), scan, learner.predict(scan, **options), avoided)


def rated(learner, scan, **options):
    return familiarity(learner.snapshot(), scan, learner.predict(scan, **options))


def skipping(learner, scan, count):
    points = []
    for _ in range(count):
        points.append(suggested(learner, scan, scan.xyz[points]))
    return points


def test_suggestions_lead_a_new_learner_to_every_class():
    learner, points = fresh(), []
    for _ in range(7):
        points.append(point := suggested(learner, avoided=SCAN.xyz[points]))
        learner.teach(SCAN, SCAN.xyz[point], NAMES[TRUTH[point]])
    assert least_recall(learner) > 0.8


@pytest.mark.parametrize("missing", [BUSH, CRATE])
def test_what_was_never_taught_is_suggested_first(missing):
    learner = learned([number for number in CLASSES if number != missing], seeds=(0,))
    assert TRUTH[suggested(learner)] == missing


@pytest.mark.parametrize(("scale", "origin"), [(1, (5e5, 5e6, 300)), (0.25, (0, 0, 0))])
def test_avoided_places_are_kept_clear_on_a_map_and_indoors(scale, origin):
    scan = Scan(SCAN.xyz * scale + origin, SCAN.intensity)
    learner = fresh(voxel_size=0.2 * scale)
    points = skipping(learner, scan, 4)
    assert PAVING in TRUTH[points]
    assert len(set(TRUTH[points])) > 2
    # All but one corner of the yard.
    in_corner = (SCAN.xyz[:, :2] < -5.5).all(axis=1)
    avoided = scan.xyz[~in_corner][::5]
    point = suggested(learner, scan, avoided)
    assert in_corner[point]
    assert np.linalg.norm(avoided - scan.xyz[point], axis=1).min() > 0.75 * scale
    assert suggested(learner, scan, scan.xyz[::3]) is None


def test_invalid_points_and_the_unknown_setting_change_no_advice(taught):
    gaps = np.repeat([[np.nan] * 3, [0] * 3], 50, axis=0)
    channels = (np.concatenate([each[:100], each]) for each in (SCAN.intensity, SCAN.rgb))
    holed, before = Scan(np.vstack([gaps, SCAN.xyz]), *channels), outcome(taught)
    assert suggested(taught, holed, unknown=True) == 100 + suggested(taught, unknown=False)
    assert rated(taught, holed, unknown=True) == rated(taught, SCAN, unknown=False)
    assert outcome(taught) == before
    assert suggested(taught, Scan(gaps)) is None
    assert rated(taught, Scan(gaps)) is None


def test_lone_returns_are_not_suggested():
    strays = np.repeat([[x, -3, 6] for x in range(-6, 7, 3)], 3, axis=0)
    scan = Scan(np.vstack([SCAN.xyz, strays]))
    assert max(skipping(fresh(), scan, 6)) < len(SCAN)


@pytest.mark.parametrize("count", [1, 30])
def test_a_few_points_still_get_advice(taught, count):
    assert suggested(taught, SCAN[:count]) in range(count)
    assert 0 <= rated(taught, SCAN[:count]) <= 1


def test_the_tiles_of_a_large_cloud_take_turns(taught, monkeypatch):
    twice = SCAN[np.tile(np.arange(len(SCAN)), 2)]
    twice.xyz[len(SCAN) :, 0] += 200
    whole = rated(taught, twice)
    for module in (v2, v2.tiles):
        monkeypatch.setattr(module, "MAX_POINTS", len(SCAN))
    assert {point // len(SCAN) for point in skipping(taught, twice, 3)} == {0, 1}
    assert rated(taught, twice) == pytest.approx(whole, abs=0.05)


def test_only_a_scene_unlike_the_taught_one_is_unfamiliar():
    learner, (later, _) = fresh(), yard(3)
    assert rated(learner, later) is None
    for number in range(8):
        click(learner, number % 4, number)
    other = Scan(later.xyz * [1, 0.5, 3], -later.intensity, 255 - later.rgb)
    assert rated(learner, other) < UNFAMILIAR < rated(learner, later)
    copy = pickle.loads(pickle.dumps(learner.predict(later)))
    assert familiarity(learner.snapshot(), later, copy) == rated(learner, later)


def test_the_scene_that_was_taught_is_familiar_though_most_of_it_has_no_class():
    learner = fresh()
    for number in range(3):
        click(learner, PAVING, number)
    other = Scan(SCAN.xyz * [1, 0.5, 3], -SCAN.intensity, 255 - SCAN.rgb)
    assert rated(learner, other) < UNFAMILIAR < rated(learner, SCAN)


def test_a_model_of_version_1_gets_suggestions_but_no_familiarity(tmp_path):
    learner = Learner.load(released("0.1.0/analytic", tmp_path), threads=1)
    assert len(set(TRUTH[skipping(learner, SCAN, 6)])) > 2
    assert rated(learner, SCAN) is None
