"""mib, ewc, er_ace and gdumb: each formula by hand, and each mechanism on and off."""

from math import log
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import tensor
from toys import BUILDING, CAR, ROAD, recall, teach, toy_learner, toy_output, toy_scan

from ocl3dss_ros import InputError, Learner, Settings
from ocl3dss_ros.benchmark.dry_run import estimate
from ocl3dss_ros.methods.gradient.batch import Target
from ocl3dss_ros.strategies import er_ace, ewc, gdumb, mas, mib


def batch_of(odds, scenes, new=1, old_odds=None):
    """A voxel a scene. Each of `scenes` has its counts and its labelled columns."""
    targets = [Target(slice(n, n + 1), tensor([c]), own) for n, (c, own) in enumerate(scenes)]
    return SimpleNamespace(
        output=SimpleNamespace(scores=tensor(odds).log()),
        output_of=lambda *_, **__: SimpleNamespace(scores=tensor(old_odds).log()),
        counts=torch.cat([target.counts for target in targets]),
        targets=targets,
        new=new,
    )


def test_mib_pools_the_old_class_for_the_labels_and_the_new_one_for_the_teacher():
    strategy = mib.ModelingTheBackground(Settings(strategy="mib", method_weight=10))
    strategy.teacher = object()
    batch = batch_of([[0.1, 0.6, 0.3]], [([1.0, 0, 1], [2])], old_odds=[[0.25, 0.75]])
    learned, held = -log(0.7 * 0.3) / 2, -0.25 * log(0.4) - 0.75 * log(0.6)
    assert strategy.loss(batch).item() == pytest.approx(learned + 10 * held)


def test_mib_starts_new_classes_with_equal_shares_of_the_background():
    learner = toy_learner("mib")
    teach(learner, CAR, 2)
    background, car = toy_output(learner).scores.softmax(dim=1).T
    learner.start_task([ROAD, BUILDING])
    expected = torch.stack([background / 3, car, background / 3, background / 3], dim=1)
    assert torch.allclose(toy_output(learner).scores.softmax(dim=1), expected, atol=1e-5)


def test_mib_holds_an_old_class_by_its_distillation():
    def moved(weight):
        learner, scan = toy_learner("mib", method_weight=weight), toy_scan(99)[0]
        teach(learner, CAR, 8)
        before = learner.predict(scan).probability(CAR)
        teach(learner, ROAD, 8)
        return np.abs(learner.predict(scan).probability(CAR) - before).mean()

    assert moved(10) < 0.75 * moved(0)


def test_ewc_weighs_by_half_the_squared_gradient_of_the_likelihood():
    bias = tensor([0, log(3)], requires_grad=True)  # Softmax gives (1/4, 3/4).
    found = ewc.ElasticWeightConsolidation(Settings()).importance(
        bias[None], tensor([[1, 0.0]]), {"b": bias}
    )
    assert found["b"].tolist() == pytest.approx([(3 / 4) ** 2 / 2] * 2)
    moved = mas.penalty({"b": bias + tensor([2, 0])}, {"b": bias}, found)
    assert moved.item() == pytest.approx(9 / 8)


def test_ewc_holds_the_important_weights():
    def moved(weight):
        learner = toy_learner("ewc", method_weight=weight)
        teach(learner, CAR, 3)
        before = learner._history.method.network.weights()
        teach(learner, ROAD, 8)
        method = learner._history.method
        after, fisher = method.network.weights(), method.strategy.state()["importance"]
        return sum((value * (after[n] - before[n]) ** 2).sum() for n, value in fisher.items())

    assert moved(1e6) < 0.1 * moved(0)


def test_er_ace_leaves_the_old_class_out_of_the_new_scan_alone():
    odds = [[0.1, 0.6, 0.3], [0.2, 0.5, 0.3]]
    batch = batch_of(odds, [([0.0, 0, 1], [2]), ([0.0, 1, 0], [1])])
    found = er_ace.AsymmetricReplay(Settings(strategy="er_ace")).loss(batch)
    assert found.item() == pytest.approx(-log(0.3 / 0.4) - log(0.5))


@pytest.mark.parametrize(("strategy", "is_pushed"), [("er_ace", False), ("er", True)])
def test_a_new_scan_does_not_push_an_old_output_in_er_ace(strategy, is_pushed, monkeypatch):
    learner = toy_learner(strategy, inputs="relative", optimizer="sgd")
    learner.start_task(CAR)
    method = learner._history.method
    monkeypatch.setattr(method.strategy, "replayed", lambda new: [])
    before = method.network.weights()["decoder.outputs.1"]
    teach(learner, ROAD, 1)
    assert (method.network.weights()["decoder.outputs.1"] != before).any() == is_pushed


def test_gdumb_keeps_the_first_scans_and_passes_over_them_alone():
    learner = toy_learner("gdumb", inputs="relative", memory_size=2, memory_epochs=2, averaging=0.9)
    teach(learner, CAR, 6)
    teach(learner, ROAD, 6)
    method = learner._history.method
    assert method.strategy.memory.keys == {(CAR, 0), (CAR, 1), (ROAD, 0), (ROAD, 1)}
    batches = [*method.strategy.retraining()]
    assert [done for _, done in batches] == [n / 8 for n in range(8)]
    assert sorted(batch[0].classes[0] for batch, _ in batches[:4]) == [CAR, CAR, ROAD, ROAD]
    state, name = method.state(), "decoder.outputs.1"
    assert state["updates"][0] == 8 and (state["average"][name] != state["weights"][name]).any()


def test_gdumb_retrains_from_pre_trained_weights_whose_file_is_gone(tmp_path):
    teach(source := toy_learner("ft"), ROAD, 1)
    source.save(tmp_path / "weights")
    values = {"inputs": "relative", "memory_epochs": 1, "freeze_backbone": True}
    teach(learner := toy_learner("gdumb", backbone_weights=tmp_path / "weights", **values), CAR, 1)
    learner.save(tmp_path / "saved")
    (tmp_path / "weights").unlink()
    teach(loaded := Learner.load(tmp_path / "saved"), ROAD, 1)
    assert torch.equal(toy_output(loaded).features, toy_output(source).features)
    with pytest.raises(InputError, match="put it back"):
        loaded.blank_copy()


def test_a_dry_run_counts_gdumbs_passes_over_its_memory(toy_kitti):
    values = {"inputs": "relative", "scenes_per_task": 5, "memory_size": 2, "memory_epochs": 3}
    assert estimate(Settings(**toy_kitti, strategy="gdumb", **values)).updates == 3 * (2 + 4 + 6)


def test_gdumb_learns_from_its_memory_whatever_the_order(monkeypatch, tmp_path):
    def taught(*order):
        learner = toy_learner("gdumb", inputs="relative", memory_size=2, memory_epochs=6)
        learner.start_task([CAR, ROAD])
        for class_id in order:
            teach(learner, class_id, 3)
        return learner

    one, other, scan = taught(CAR, ROAD), taught(ROAD, CAR), toy_scan(99)[0]
    assert np.array_equal(one.predict(scan).confidence, other.predict(scan).confidence)
    assert min(recall(one, CAR), recall(one, ROAD)) > 0.8
    one.save(tmp_path / "saved")
    monkeypatch.setattr(gdumb.GreedySampler, "retraining", lambda self: iter(()))
    assert recall(Learner.load(tmp_path / "saved"), CAR) == recall(one, CAR)
    untrained = taught(CAR, ROAD)
    assert min(recall(untrained, CAR), recall(untrained, ROAD)) < 0.5
