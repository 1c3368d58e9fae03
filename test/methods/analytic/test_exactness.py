"""What the learner promises to the last bit."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from model_files import saved
from yard import BUSH, CLASSES, CRATE, PAVING, WALL, yard
from yard_lessons import SCAN, TRUTH, click, fresh, keeping, learned, least_recall, outcome

from ocl3dss_ros import OTHER, UNLABELLED, InputError, Learner, Scan
from ocl3dss_ros.methods.analytic.memory import MAX_NAMES

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(scope="module")
def usual():
    learner = learned()
    assert least_recall(learner) > 0.9
    return outcome(learner)


def test_the_order_of_scans_changes_nothing_but_another_scan_does(usual):
    assert outcome(learned(seeds=(1, 0))) == usual != outcome(learned(seeds=(0, 2)))


def test_a_scan_that_comes_again_changes_nothing(usual):
    assert outcome(learned(seeds=(0, 1, 0))) == usual


@pytest.mark.parametrize(("order", "rest"), [(CLASSES, OTHER), (CLASSES[::-1], UNLABELLED)])
def test_a_task_for_each_class_in_any_order_equals_all_at_once(order, rest, usual):
    learner = fresh()
    for number in order:
        learner.start_task([number])
        for scan, truth in map(yard, (0, 1)):
            learner.learn(scan, keeping(truth, [number], rest))
        learner.finish_task()
    assert outcome(learner) == usual


def test_the_order_of_clicks_and_of_scans_with_other_channels_changes_nothing():
    scan, truth = yard()
    steps = [
        lambda learner: click(learner, BUSH),
        lambda learner: learner.learn(Scan(scan.xyz), keeping(truth, [PAVING, CRATE])),
        lambda learner: click(learner, BUSH, 1),
        lambda learner: learner.learn(Scan(scan.xyz, scan.intensity), keeping(truth, [WALL])),
        lambda learner: click(learner, CRATE),
    ]
    forwards, backwards = fresh(), fresh()
    for first, last in zip(steps, steps[::-1], strict=True):
        first(forwards)
        last(backwards)
    assert outcome(forwards) == outcome(backwards)


def test_threads_change_nothing(usual):
    learner = learned(threads=3)
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(outcome, [learner] * 4)) == {usual}


def test_threads_that_share_a_large_layer_change_nothing(tmp_path):
    places = [(15 * x, 15 * y, 0) for x in range(3) for y in range(2)]
    wide = Scan(np.concatenate([SCAN.xyz + place for place in places]))
    path = saved(learned(seeds=[0]), tmp_path / "model")
    assert outcome(Learner.load(path, threads=3), wide) == outcome(Learner.load(path), wide)


def test_a_loaded_learner_predicts_learns_and_undoes_the_same(tmp_path):
    learner = learned([PAVING, WALL], seeds=[0])
    for number in (BUSH, CRATE, WALL):
        click(learner, number)
    loaded = Learner.load(saved(learner, tmp_path / "model"))
    assert (outcome(loaded), loaded.memory_bytes) == (outcome(learner), learner.memory_bytes)
    for each in (learner, loaded):
        each.learn(*yard(1))
        each.undo(2)
    assert outcome(loaded) == outcome(learner)


def test_a_forgotten_class_was_never_seen_and_can_come_back(usual):
    learner = learned()
    click(learner, WALL)
    learner.forget("wall")
    assert outcome(learner) == outcome(learned([PAVING, BUSH, CRATE]))
    for scan, truth in map(yard, (0, 1)):
        learner.learn(scan, keeping(truth, [WALL]))
    assert outcome(learner) == usual


@pytest.mark.parametrize("unknown", [False, True])
def test_later_classes_leave_the_decision_among_earlier_ones_as_it_was(unknown):
    learner, (scan, truth) = fresh(classes=None), yard()
    learner.learn(Scan(scan.xyz, scan.intensity), truth)
    before = learner.predict(SCAN, unknown=unknown)
    # More than a shortlist holds, made of the same things, and with another channel.
    learner.learn(scan, len(CLASSES) + scan.xyz[:, 0].argsort().argsort() * 12 // len(scan))
    learner.teach(SCAN, SCAN.xyz[TRUTH == WALL][0], "poster")
    after = learner.predict(SCAN, among=CLASSES, unknown=unknown)
    np.testing.assert_array_equal(after.labels, before.labels)
    np.testing.assert_array_equal(after.confidence, before.confidence)
    assert learner.predict(SCAN).labels.max() > max(CLASSES)


def test_a_source_that_was_taken_back_was_never_learned(usual):
    learner, (scan, truth) = learned(), yard(2)
    learner.learn(scan, (truth + 1) % len(CLASSES), source="intern")
    assert outcome(learner) != usual
    learner.unlearn("intern")
    assert outcome(learner) == usual
    with pytest.raises(InputError, match="keeps no 'intern' apart: choose from labels"):
        learner.unlearn("intern")
    learner.unlearn("labels")
    assert not learner.learned


def test_old_sources_share_their_samples_and_can_still_be_taken_back():
    named, plain, sizes = fresh(), fresh(), []
    for seed in range(MAX_NAMES + 4):
        named.learn(*yard(seed), source=f"day {seed}")
        plain.learn(*yard(seed))
        sizes.append(named.memory_bytes)
    assert outcome(named) == outcome(plain)
    assert sizes[-1] == pytest.approx(sizes[MAX_NAMES], rel=0.01)
    for seed in range(MAX_NAMES + 3):
        named.unlearn(f"day {seed}")
    assert outcome(named) == outcome(learned(seeds=[MAX_NAMES + 3]))


def test_a_channel_goes_with_the_only_class_that_had_it():
    learner, (scan, truth) = fresh(), yard()
    learner.learn(Scan(scan.xyz), keeping(truth, [PAVING, WALL]))
    before = outcome(learner)
    learner.learn(scan, keeping(truth, [BUSH]))
    learner.forget("bush")
    assert outcome(learner) == before


def test_a_deleted_click_among_scans_was_never_made():
    learner, twin = learned(seeds=[0]), learned(seeds=[0])
    for number in range(3):
        click(learner, CRATE, number)
    for number in (0, 2):
        click(twin, CRATE, number)
    assert outcome(learner) != outcome(twin)
    learner.undo(2)
    assert outcome(learner) == outcome(twin)


def test_a_click_over_the_limit_is_refused_and_changes_nothing(monkeypatch):
    monkeypatch.setattr("ocl3dss_ros.methods.analytic.memory.MAX_CLICKS", 2)
    learner = fresh()
    for number, place in [(BUSH, 0), (BUSH, 1), (PAVING, 0)]:
        click(learner, number, place)
    before = outcome(learner), learner.clicks, learner.memory_bytes
    with pytest.raises(InputError, match="2 clicks: delete some"):
        click(learner, BUSH, 2)
    assert (outcome(learner), learner.clicks, learner.memory_bytes) == before
    learner.undo(1)
    assert click(learner, BUSH, 2).number == 4


def test_memory_does_not_grow_with_scans():
    learner = learned(seeds=[0])
    learner.learn(SCAN, np.full_like(TRUTH, BUSH))  # Now both layers have it.
    before = learner.memory_bytes
    for seed in range(1, 7):
        learner.learn(*yard(seed))
    assert learner.memory_bytes == pytest.approx(before, rel=0.01)


def test_a_channel_that_is_constant_or_never_learned_is_not_read():
    bare, seeing, blind = Scan(SCAN.xyz), learned(seeds=[0]), fresh()
    constant = Scan(SCAN.xyz, np.ones(len(SCAN)))
    assert outcome(seeing, constant) == outcome(seeing, bare) != outcome(seeing)
    blind.learn(bare, TRUTH)
    assert outcome(blind) == outcome(blind, bare)
