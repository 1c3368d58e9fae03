import pickle
from copy import deepcopy

import numpy as np
import pytest
from teaching_scene import BOX, GROUND, POST, SCAN, TRUTH

from ocl3dss_ros import UNLABELLED, InputError, Learner, Prediction, Scan, Settings
from ocl3dss_ros.settings.names import BUILT_IN

NAMES = "ground,box,post,café"
HOLED = Scan(np.where(np.arange(len(SCAN))[:, None] % 7, SCAN.xyz, np.nan), SCAN.intensity)


def learned(strategy, **values):
    size = {"features": 64} if strategy == "analytic" else {}
    learner = Learner(
        Settings(dataset="none", classes=NAMES, strategy=strategy, threads=1, **size, **values)
    )
    learner.learn(SCAN[::4], TRUTH[::4])
    learner.finish_task()
    return learner


@pytest.fixture(scope="module", params=["analytic", "partial_er"])
def learner(request):
    return learned(request.param)


def by_class(prediction):
    return np.array([prediction.probability(number) for number in range(3)])


@pytest.mark.filterwarnings("ignore:.* has no effect")
@pytest.mark.parametrize("strategy", BUILT_IN["strategy"])
def test_a_labels_probability_is_its_confidence(strategy, tiny_clip):
    learner = learned(strategy, text_encoder=tiny_clip)
    for scan in (SCAN, HOLED):
        prediction = learner.predict(scan)
        each, points = by_class(prediction), np.flatnonzero(scan.valid)
        assert each.dtype == np.float32 and each.shape == (3, len(scan))
        own = each[prediction.labels[points], points]
        np.testing.assert_array_equal(own, prediction.confidence[points])
        assert not each[:, ~scan.valid].any()
        total = prediction.probability(range(4))
        np.testing.assert_allclose(total, each.sum(axis=0), atol=1e-6)
        assert total.max() <= 1 and total[points].min() < 1


def test_a_network_on_descriptors_answers_for_the_points_that_it_thinned_out():
    prediction = learned("ft", inputs="descriptors").predict(SCAN)
    np.testing.assert_array_equal(by_class(prediction).max(axis=0), prediction.confidence)


def test_classes_are_ids_or_names_and_count_once(learner):
    probability = learner.predict(HOLED).probability
    for same in ([" BOX", 2, "post", 1], np.array([2, 1], np.uint16), iter((1, 2)), {1, 2, 3}):
        np.testing.assert_array_equal(probability(same), probability([1, 2]))
    np.testing.assert_array_equal(probability("box"), probability(np.int64(1)))
    for nothing in ([], 3, "CAFE\u0301"):
        assert probability(nothing).tolist() == [0] * len(HOLED)


def test_among_leaves_the_others_nothing_and_unknown_changes_nothing(learner):
    prediction = learner.predict(SCAN, among=["ground", "post"])
    assert not prediction.probability("box").any()
    np.testing.assert_array_equal(by_class(prediction).max(axis=0), prediction.confidence)
    strict = learner.predict(SCAN, among=["ground", "post"], unknown=True)
    np.testing.assert_array_equal(by_class(strict), by_class(prediction))


@pytest.mark.parametrize(
    ("classes", "reason"),
    [
        (["box", "psot"], "unknown class 'psot'"),
        (4, "class id 4 is out of range: use 0 to 3"),
        ([-1], "class id -1 is out"),
        (UNLABELLED, "class id 65535 is out"),
        (1.5, "not 1.5"),
        (None, "not None"),
    ],
)
def test_what_is_no_class_is_refused_by_name(learner, classes, reason):
    with pytest.raises(InputError, match=reason):
        learner.predict(SCAN).probability(classes)


def test_with_nothing_to_predict_it_is_zero(learner):
    blank = Learner(Settings(dataset="none", classes=NAMES, features=64))
    for prediction in (
        blank.predict(SCAN),
        learner.predict(SCAN, among=[]),
        learner.predict(Scan(np.zeros((5, 3)))),
        learner.predict(Scan(np.zeros((0, 3)))),
    ):
        assert (prediction.labels == UNLABELLED).all() and not prediction.confidence.any()
        assert prediction.probability("box").tolist() == [0] * len(prediction.labels)


@pytest.mark.parametrize("strategy", ["analytic", "partial_er"])
def test_later_changes_leave_a_prediction_as_it_was(strategy):
    learner = learned(strategy)
    learner.teach(SCAN, BOX, "crate")
    prediction = learner.predict(SCAN)
    before = learner.predict(SCAN).probability(["crate", "ground"])
    learner.undo()
    learner.teach(SCAN, POST, "mast")  # It takes the crate's id.
    learner.teach(SCAN, GROUND, "ground")
    learner.forget("mast")
    learner.learn(SCAN, TRUTH)
    assert not learner.predict(HOLED).probability(4).any()
    prediction.probability(["crate", "ground"])[:] = 0
    np.testing.assert_array_equal(prediction.probability(["crate", "ground"]), before)
    with pytest.raises(InputError, match="unknown class 'mast'"):
        prediction.probability("mast")


def test_a_prediction_is_copied_and_pickled_without_torch(learner):
    prediction = learner.predict(HOLED)
    pickled = pickle.dumps(prediction)
    assert b"torch" not in pickled
    for copy in (pickle.loads(pickled), deepcopy(prediction)):
        np.testing.assert_array_equal(copy.labels, prediction.labels)
        np.testing.assert_array_equal(copy.probability("box"), prediction.probability("box"))


def test_a_prediction_of_two_arrays_says_that_it_has_no_probabilities():
    with pytest.raises(InputError, match="only labels and confidence"):
        Prediction(np.zeros(1, np.uint16), np.ones(1, np.float32)).probability(0)
