"""Every expected figure here is worked out by hand."""

import numpy as np
import pytest

from ocl3dss_ros import UNLABELLED
from ocl3dss_ros.benchmark.evaluation.tally import Tally
from ocl3dss_ros.benchmark.protocol import Plan, Task
from ocl3dss_ros.core import metrics
from ocl3dss_ros.core.classes import new_class


def tally_of(order, groups, domains=False):
    return Tally(
        Plan(
            table=[new_class(name, i) for i, name in enumerate("abc")],
            order=order,
            tasks=[Task(name=str(group), classes=group) for group in groups],
            domains=domains,
            synthetic=True,
            training_clouds=0,
            validation_clouds=0,
        )
    )


def test_two_tasks_of_three_in_another_order():
    tally = tally_of((2, 0, 1), [(2,), (0,)])
    truth = np.array([2, 2, 2, 2, 0, 0, 1, 1, UNLABELLED])
    tally.add(truth, np.full(9, 2))
    tally.close(0)
    tally.add(truth, np.array([2, 0, 0, 0, 0, 0, 2, 0, 2]))
    tally.close(1)
    scores = tally.scores()
    assert (scores["classes"], scores["classes_not_reached"]) == (["c", "a"], ["b"])
    assert scores["confusion"] == [[[4, 0], [2, 0], [2, 0]], [[1, 3], [0, 2], [1, 1]]]
    assert scores["iou"] == [[50, None], [20, pytest.approx(100 / 3)]]
    assert scores["iou_seen"] == scores["accuracy"] == [[100, None], [25, 40]]
    assert scores["miou"] == pytest.approx([50, 80 / 3])
    assert scores["miou_all"] == pytest.approx([50 / 3, 160 / 9])
    assert scores["miou_seen"] == [100, 32.5]
    assert scores["forgetting"] == {"c": 60, "a": 0}
    assert scores["metrics"] == {
        "average_accuracy": 32.5,
        "backward_transfer": -75,
        "forward_transfer": None,
        "average_incremental_accuracy": 66.25,
        "forgetting_measure": 75,
        "learning_accuracy": 70,
    }


def test_forgetting_is_undefined_for_a_class_never_found():
    lost = metrics.forgetting(np.array([0.0, 40.0]), np.array([10.0, 50.0]))
    assert np.isnan(lost[0]) and lost[1] == -25


def test_standard_metrics_of_three_tasks():
    accuracy = np.array([[60, 20, 5], [80, 70, 30], [50, 40, 90.0]])
    assert metrics.continual_metrics(accuracy, np.array([1, 10, 10.0])) == {
        "average_accuracy": 60,
        "backward_transfer": -20,
        "forward_transfer": 15,
        "average_incremental_accuracy": 65,
        "forgetting_measure": 30,
        "learning_accuracy": pytest.approx(220 / 3),
    }


def test_one_task_has_no_transfer():
    found = metrics.continual_metrics(np.array([[40.0]]))
    undefined = {name for name, value in found.items() if np.isnan(value)}
    assert undefined == {"backward_transfer", "forward_transfer", "forgetting_measure"}


def test_domains_are_scored_apart_and_before_training():
    tally, truth = tally_of((0, 1), [(0, 1), (0, 1)], domains=True), np.array([0, 1])
    right, lazy, wrong = [0, 1], [0, 0], [1, 0]
    for task, predictions in {-1: (wrong, wrong), 0: (right, lazy), 1: (lazy, right)}.items():
        for domain, predicted in enumerate(predictions):
            tally.add(truth, np.array(predicted), domain=domain)
        tally.close(task)
    scores = tally.scores()
    assert scores["accuracy"] == [[100, 25], [25, 100]]
    assert scores["metrics"]["forward_transfer"] == 25


def test_a_point_left_unknown_is_not_dropped_from_the_count():
    with pytest.raises(ValueError, match="without a learned class"):
        tally_of((0,), [(0,)]).add(np.array([0]), np.array([UNLABELLED]))


def answer(tally, truth, answers, domain=0):
    """A letter for each point. A capital is unknown, with that class as the forced choice."""
    ids = [np.array(["abc".index(each) for each in text.lower()]) for text in (truth, answers)]
    tally.add(*ids, np.array([each.isupper() for each in answers]), domain)


def test_open_scores_of_two_tasks_of_three():
    tally = tally_of((0, 1, 2), [(0,), (1,)])
    for task, answers in enumerate(["aaaAaAAA", "aAbBbbaB"]):
        answer(tally, "aaaabbcc", answers)
        tally.add(np.array([UNLABELLED]), np.array([0]), np.array([False]))
        tally.close(task)
    scores = tally.scores()
    assert scores["confusion_open"] == [
        [[3, 0, 1], [1, 0, 1], [0, 0, 2]],
        [[1, 1, 2], [0, 2, 0], [1, 0, 1]],
    ]
    assert scores["iou_open"] == [[60, None], [20, pytest.approx(200 / 3)]]
    assert scores["miou_open"] == pytest.approx([60, 130 / 3])
    assert scores["forgetting_open"] == {"a": 40, "b": 0}
    assert scores["metrics_open"]["backward_transfer"] == -40
    assert scores["metrics_open"]["learning_accuracy"] == pytest.approx(190 / 3)
    assert scores["metrics_open"]["worst_case_accuracy"] is None
    assert scores["iou"] == [[50, None], [40, 40]]


@pytest.mark.parametrize(
    ("rounds", "miou", "forgetting"),
    [
        (["aAAAA", "abAAA", "abccc"], [100, 100, 100], 0),
        (["aaaaa"] * 3, [20, 10, 20 / 3], 0),
        (["aAAAA", "AbAAA", "AAccc"], [100, 50, 100 / 3], 100),
    ],
    ids=["perfect", "constant", "forgetful"],
)
def test_open_scores_tell_learners_apart_from_the_first_task_on(rounds, miou, forgetting):
    tally = tally_of((0, 1, 2), [(0,), (1,), (2,)])
    for task, answers in enumerate(rounds):
        answer(tally, "abccc", answers)
        tally.close(task)
    scores = tally.scores()
    assert scores["miou_open"] == pytest.approx(miou)
    assert scores["forgetting_open"] == {"a": forgetting, "b": forgetting, "c": 0}
    assert scores["metrics_open"]["forgetting_measure"] == forgetting
    assert (scores["miou"][0], scores["miou_seen"][0]) == (20, 100)


def test_open_scores_of_domains():
    tally = tally_of((0, 1), [(0, 1), (0, 1)], domains=True)
    for task, answers in {-1: ("AA", "AA"), 0: ("ab", "aB"), 1: ("Ab", "ab")}.items():
        for domain in (0, 1):
            answer(tally, "ab", answers[domain], domain)
        tally.close(task)
    scores = tally.scores()
    assert scores["accuracy_open"] == [[100, 50], [50, 100]]
    assert scores["iou_open"] == [[100, 50], [50, 100]]
    assert scores["metrics_open"]["forward_transfer"] == 50


def test_a_drop_within_a_task_shows_in_the_worst_case_alone():
    tally = tally_of((0, 1), [(0,), (1,)])
    # The two tasks score 25, 100, then 50 and 25, and at last 100 and 75.
    for n, answers in enumerate(["aAAAAAAA", "aaaaAAAA", "aaAAbAAA", "aaaabbbA"]):
        answer(tally, "aaaabbbb", answers)
        tally.close(n // 2, clouds=5 * (n + 1), within=n % 2 == 0)
    scores = tally.scores()
    anytime, found = scores["anytime"], scores["metrics_open"]
    assert (anytime["task"], anytime["clouds"]) == ([0, 0, 1, 1], [5, 10, 15, 20])
    assert anytime["average_accuracy"] == [25, 100, 37.5, 87.5]
    assert anytime["worst_case_accuracy"] == [25, 100, 37.5, 62.5]
    assert found["average_anytime_accuracy"] == found["worst_case_accuracy"] == 62.5
    assert (found["minimum_accuracy"], found["forgetting_measure"]) == (50, 0)
    assert scores["miou_open"] == [100, 87.5] and len(scores["iou"]) == 2
