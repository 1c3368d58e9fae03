"""Each method does its job, and stops doing it when its own part is switched off."""

import numpy as np
import pytest
import torch
from toys import BUILDING, CAR, ROAD, only, recall, teach, toy_learner, toy_output, toy_scan

from ocl3dss_ros import UNLABELLED, InputError
from ocl3dss_ros.extend import Example, losses
from ocl3dss_ros.strategies import yang
from ocl3dss_ros.strategies.partial_er import PartialReplay


def around_a_second_task(strategy, look, **values):
    learner = toy_learner(strategy, **values)
    teach(learner, CAR, 25)
    before = look(learner)
    teach(learner, ROAD, 15)
    return before, look(learner), learner


def test_mas_holds_the_important_weights():
    def moved(weight):
        before, after, learner = around_a_second_task(
            "mas", lambda learner: learner._history.method.network.weights(), method_weight=weight
        )
        importance = learner._history.method.strategy.state()["importance"]
        return sum((value * (after[n] - before[n]) ** 2).sum() for n, value in importance.items())

    assert moved(1000) < 0.1 * moved(0)


def test_lwf_holds_the_old_outputs():
    def moved(weight):
        before, after, _ = around_a_second_task(
            "lwf",
            lambda learner: toy_output(learner).scores[:, :2].softmax(1),
            method_weight=weight,
        )
        return (after - before).abs().mean()

    assert moved(30) < 0.6 * moved(0)


def test_lwf_holds_the_new_output_down_by_its_softmax_over_all(monkeypatch):
    def new_output():
        learner = toy_learner("lwf", method_weight=10)
        teach(learner, CAR, 6)
        teach(learner, ROAD, 6)
        return learner.predict(toy_scan(99)[0]).probability(ROAD).mean()

    def over_old_outputs(scores, old_scores, temperature, distillation=losses.distillation):
        return distillation(scores[:, : old_scores.shape[1]], old_scores, temperature)

    over_all = new_output()
    monkeypatch.setattr(losses, "distillation", over_old_outputs)
    assert over_all < 0.5 * new_output()


@pytest.mark.parametrize("second", [ROAD, CAR])  # The same class again is another domain.
def test_the_papers_replay_leaves_the_current_task_out(second):
    def replayed(**values):
        learner = toy_learner("er", inputs="relative", **values)
        teach(learner, CAR, 1)
        teach(learner, second, 2)
        scan, truth = toy_scan()
        new = [Example(scan, only(truth, ROAD), (ROAD,), (ROAD, 3))] * 4
        return [example.key for example in learner._history.method.strategy.replayed(new)]

    assert replayed(replay_from="previous") == [(CAR, 0)]
    assert len(replayed()) == 3


def test_yang_holds_the_relations_of_features():
    def moved(weight):
        before, after, _ = around_a_second_task(
            "yang", lambda learner: toy_output(learner).features, method_weight=weight
        )
        return (after - before).std(dim=0).mean()

    assert moved(30) < 0.8 * moved(0)


def test_yang_keeps_an_old_class_by_its_pseudo_labels(monkeypatch):
    def kept():
        values = {"method_weight": 0, "decoder_learning_rate": 0.05, "unknown": True}
        return around_a_second_task("yang", lambda learner: recall(learner, CAR), **values)[1]

    with_them = kept()
    monkeypatch.setattr(yang, "pseudo_labelled", lambda counts, *_: counts)
    assert with_them > 0.7 > 0.3 > kept()


def test_replay_keeps_an_old_class_and_the_partial_loss_keeps_it_from_the_background():
    def confidence(strategy):
        values = {"decoder_learning_rate": 0.05, "learning_rate": 0.005, "averaging": 0}
        learner = around_a_second_task(
            strategy, lambda _: None, balance=0, inputs="relative", **values
        )[2]
        scan, truth = toy_scan(99)
        return learner.predict(scan, among=[CAR]).confidence[truth == CAR].mean()

    assert confidence("ft") < 0.15 < confidence("er") < 0.75 < confidence("partial_er")


@pytest.mark.parametrize("decoder", ["conv", "transformer"])
def test_language_guidance_draws_features_to_their_text(tiny_clip, decoder):
    def margin(weight):
        learner = toy_learner(
            "lg_clip", text_encoder=tiny_clip, method_weight=weight, decoder=decoder
        )
        teach(learner, CAR, 20)
        scan, truth = toy_scan(99)
        confidence = learner.predict(scan).confidence
        return confidence[truth == CAR].mean() - confidence[truth != CAR].mean()

    assert margin(1) > 0.5 > margin(0)


def test_language_guidance_with_replay_stores_ten_points_a_side(tiny_clip):
    learner = toy_learner("er_lg_clip", text_encoder=tiny_clip, voxel_size=0.05)
    teach(learner, CAR, 1)
    assert (learner._history.method.strategy.memory.recall(CAR, 0).labels != UNLABELLED).sum() == 20


def test_partial_replay_knows_a_late_class_from_its_first_scan(monkeypatch):
    def found():
        learner = toy_learner("partial_er", inputs="relative")
        teach(learner, ROAD, 6)
        teach(learner, CAR, 1)
        scan, truth = toy_scan(99)
        return ((learner.predict(scan, unknown=True).labels == CAR) == (truth == CAR)).mean()

    fitted = found()
    monkeypatch.setattr(PartialReplay, "_fit_outputs", lambda *_: None)
    assert fitted > 0.9 > 0.8 > found()


@pytest.mark.parametrize(("decoder", "fits"), [("conv", [[1]]), ("transformer", [])])
def test_partial_replay_fits_only_a_linear_output_and_only_once(decoder, fits, monkeypatch):
    fitted = []
    monkeypatch.setattr(PartialReplay, "_fit_outputs", lambda *args: fitted.append(args[-1]))
    teach(toy_learner("partial_er", inputs="relative", decoder=decoder), CAR, 2)
    assert fitted == fits


def test_partial_replay_stores_only_what_each_task_gave():
    learner = toy_learner("partial_er")
    for class_id in (CAR, ROAD, BUILDING):
        teach(learner, class_id, 1)
    memory = learner._history.method.strategy.memory
    assert len(memory.state()["scans"]) == 1
    for class_id in (CAR, ROAD, BUILDING):
        stored = memory.recall(class_id, 0)
        assert stored.classes == (class_id,)
        assert set(stored.labels) == set(only(toy_scan()[1], class_id))


@pytest.mark.parametrize("strategy", ["ft", "mas", "lwf", "yang", "er", "lg_clip", "er_lg_clip"])
@pytest.mark.filterwarnings("ignore:.* has no effect")
def test_dice_and_augment_each_change_what_is_learned(strategy, tiny_clip):
    found = []
    for values in ({}, {"dice": True}, {"augment": True}):
        learner = toy_learner(strategy, text_encoder=tiny_clip, **values)
        teach(learner, CAR, 1)
        teach(learner, ROAD, 1)
        found.append(toy_output(learner).scores)
    assert not torch.allclose(found[0], found[1]) and not torch.allclose(found[0], found[2])


def test_without_a_background_other_points_teach_nothing():
    scan, truth = toy_scan()
    ignoring, unlabelled = toy_learner("ft", background=False), toy_learner("ft")
    ignoring.learn(scan, only(truth, CAR))
    unlabelled.learn(scan, np.where(truth == CAR, CAR, UNLABELLED))
    assert torch.equal(toy_output(ignoring).scores, toy_output(unlabelled).scores)


def test_a_loss_that_is_not_finite_leaves_the_model_as_it_was():
    learner = toy_learner("lwf", method_weight=1e300)
    teach(learner, CAR, 2)
    learner.start_task(ROAD)
    before = toy_output(learner).scores
    scan, truth = toy_scan()
    with pytest.raises(InputError, match="not finite"):
        learner.learn(scan, only(truth, ROAD))
    assert torch.equal(toy_output(learner).scores, before)
