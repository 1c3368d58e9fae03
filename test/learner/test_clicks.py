import numpy as np
import pytest
from teaching_scene import BOX, GROUND, POST, SCAN, TRUTH

from ocl3dss_ros import UNLABELLED, InputError, Learner, Scan, Settings
from ocl3dss_ros.io import checkpoint
from ocl3dss_ros.io.migrations import upgrade_checkpoint
from ocl3dss_ros.learner.clicks import clicked_points
from ocl3dss_ros.methods.specification import Specification

EITHER = pytest.mark.parametrize("strategy", ["analytic", "partial_er"])


def taught(strategy, *clicks, **settings):
    size = {"features": 256} if strategy == "analytic" else {}
    learner = Learner(Settings(dataset="none", strategy=strategy, threads=1, **size, **settings))
    for position, name in clicks:
        learner.teach(SCAN, position, name)
    return learner


def outcome(learner):
    prediction = learner.predict(SCAN)
    return prediction.labels.tobytes(), prediction.confidence.tobytes()


def names(learner):
    return [info.name for info in learner.classes]


def test_a_click_on_an_object_stays_off_the_ground():
    near = np.linalg.norm(SCAN.xyz - BOX, axis=1) < 0.5
    assert (TRUTH[near] == 0).any()
    labelled = TRUTH[clicked_points(SCAN, BOX, 0.2, Specification())]
    assert len(labelled) > 100
    assert (labelled == 1).all()


def test_a_click_on_the_ground_stays_off_the_object():
    points = clicked_points(SCAN, (1.7, 2.5, -1.5), 0.2, Specification())
    assert len(points) > 10
    assert SCAN.xyz[points, 2].max() < -1.4


def test_new_names_make_classes_that_are_then_predicted():
    learner = taught("analytic", (GROUND, "ground"), (BOX, "box"), (POST, "post"), (BOX, " Box"))
    assert names(learner) == ["ground", "box", "post"]
    assert len({info.color for info in learner.classes}) == 3
    labels = learner.predict(SCAN).labels
    assert all((labels[number == TRUTH] == number).mean() > 0.7 for number in range(3))


def test_a_new_name_follows_a_data_sets_classes():
    learner = Learner(Settings(dataset="semantickitti", features=256))
    learner.teach(SCAN, GROUND, "road")
    learner.teach(SCAN, BOX, "bench")
    assert learner.learned == (1, 9)
    learner.forget("road")
    assert (learner.learned, names(learner)[1]) == ((9,), "road")


@EITHER
def test_undo_is_exact(strategy):
    learner = taught(strategy, (GROUND, "ground"), (BOX, "box"))
    before = outcome(learner)
    learner.teach(SCAN, POST, "box")
    learner.teach(SCAN, POST, "psot")
    assert outcome(learner) != before
    learner.undo()
    learner.undo()
    assert (outcome(learner), names(learner)) == (before, ["ground", "box"])
    learner.undo()
    learner.undo()
    assert (learner.predict(SCAN).labels == UNLABELLED).all()
    with pytest.raises(InputError, match="no click to undo"):
        learner.undo()


def test_clicks_are_listed_and_no_number_comes_twice(tmp_path):
    learner = taught("analytic", (GROUND, "ground"), (np.float32(POST), "post"), (BOX, "box"))
    assert learner.teach(SCAN, BOX, " BOX") == learner.undo() == (4, "box", BOX)
    learner.forget("box")
    learner.save(tmp_path / "saved")
    loaded = Learner.load(tmp_path / "saved")
    assert loaded.clicks == learner.clicks == ((1, "ground", GROUND), (2, "post", POST))
    record = loaded.teach(SCAN, (-2.996, -0.001, 0.25), "post")
    assert (record.number, record.name, record.position) == (5, "post", (-2.996, -0.001, 0.25))
    assert str(record) == "click 5 (post at -3.0, 0.0, 0.25)"


@EITHER
@pytest.mark.parametrize("number", [1, 2, 3])
def test_deleting_any_click_is_as_if_it_had_never_been(strategy, number):
    clicks = [(BOX, "box"), (GROUND, "ground"), (POST, "box"), (BOX, "box")]
    learner = taught(strategy, *clicks, classes="ground,box")
    position, name = clicks.pop(number - 1)
    assert learner.undo(number) == (number, name, position)
    twin = taught(strategy, *clicks, classes="ground,box")
    assert (outcome(learner), learner.learned) == (outcome(twin), twin.learned)
    for each in (learner, twin):
        each.teach(SCAN, POST, "box")
        each.undo(each.clicks[1].number)
    assert outcome(learner) == outcome(twin)


@EITHER
def test_a_made_class_goes_with_the_last_of_its_clicks(strategy):
    clicks = [(GROUND, "ground"), (BOX, "box"), (POST, "post"), (BOX, "box"), (POST, "post")]
    learner = taught(strategy, *clicks)
    learner.undo(2)
    learner.undo(3)
    assert (names(learner), learner.learned) == (["ground", "box", "post"], (0, 1, 2))
    learner.undo(4)
    assert (names(learner), learner.learned) == (["ground", "", "post"], (0, 2))
    learner.undo(5)
    assert (names(learner), outcome(learner)) == (
        ["ground"],
        outcome(taught(strategy, clicks[0])),
    )
    for name in ("bench", "post"):  # Only the same name gets an id again.
        learner.teach(SCAN, POST, name)
    assert names(learner) == ["ground", "", "post", "bench"]


@pytest.mark.parametrize("number", [0, -1, 2, 4, 10**30, 1.0, "1", True])
def test_a_number_that_no_click_has_is_refused_and_changes_nothing(number):
    learner = taught("analytic", (GROUND, "ground"), (BOX, "box"), (POST, "post"))
    learner.undo(np.int64(2))
    before = outcome(learner), learner.clicks
    with pytest.raises(InputError, match=f"no click {number}:|not {number!r}"):
        learner.undo(number)
    assert (outcome(learner), learner.clicks) == before


def test_a_network_deletes_only_the_clicks_that_it_has_copies_for():
    learner, twin = (taught("ft", (GROUND, "ground")) for _ in range(2))
    for each, positions in [(learner, (POST, BOX)), (twin, (BOX,))]:
        each.learn(SCAN[::4], TRUTH[::4])
        for position in positions:
            each.teach(SCAN, position, "box")
    with pytest.raises(InputError, match="strategy: ft cannot undo click 1 exactly"):
        learner.undo(1)
    learner.undo(2)
    assert outcome(learner) == outcome(twin)


def test_a_network_that_fails_to_learn_the_later_clicks_again_keeps_them_all(monkeypatch):
    learner = taught("ft", (GROUND, "ground"), (BOX, "box"), (POST, "post"))
    before = outcome(learner), learner.clicks

    def update(*_):
        raise MemoryError

    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(type(learner._history.method), "update", update)
        learner.undo(1)
    learner.teach(SCAN, BOX, "box")
    learner.undo()
    assert (outcome(learner), learner.clicks) == before


def test_the_clicks_of_a_file_that_kept_no_numbers_are_counted(tmp_path, monkeypatch):
    monkeypatch.setattr("ocl3dss_ros.learner.learner.new_specification", lambda _: Specification())
    learner = taught("analytic", (BOX, "box"), (GROUND, "ground"), (BOX, "box"), (POST, "box"))
    learner.undo(1)
    learner.save(path := tmp_path / "saved")
    state = checkpoint.read(path)
    state["clicks"] = [[1, True], [0, True], [0, False]]  # Each class, and whether it made that.
    state |= {"classes": learner.classes, "learned": [0, 1], "from_scans": []}
    upgrade_checkpoint(state)
    checkpoint.write(path, state)
    loaded = Learner.load(path)
    assert loaded.clicks == ((1, "ground", None), (2, "box", None), (3, "box", None))
    assert [str(loaded.undo(number)) for number in (2, 3)] == ["click 2 (box)", "click 3 (box)"]
    assert names(loaded) == ["", "ground"]
    assert loaded.teach(SCAN, POST, "post").number == 4


@EITHER
def test_forget_is_exact(strategy):
    given = {"classes": "ground,box,post"}
    clicks = [(GROUND, "ground"), (POST, "post"), (BOX, "box"), (POST, "post")]
    learner = taught(strategy, *clicks, **given)
    learner.forget("post")
    assert outcome(learner) == outcome(taught(strategy, clicks[0], clicks[2], **given))


def test_a_forgotten_id_is_never_used_again():
    learner = taught("analytic", (GROUND, "ground"), (BOX, "box"))
    learner.forget("box")
    learner.teach(SCAN, POST, "post")
    assert names(learner) == ["ground", "", "post"]
    with pytest.raises(InputError, match="id 1 was forgotten"):
        learner.learn(SCAN, TRUTH)
    with pytest.raises(InputError, match="unknown class ''"):
        learner.forget("")


def test_undo_keeps_what_labels_taught_since():
    learner = taught("analytic", (POST, "ground"))
    learner.learn(SCAN, np.where(TRUTH == 0, 0, UNLABELLED))
    learner.undo()
    assert (names(learner), learner.learned) == (["ground"], (0,))


def test_a_network_refuses_what_it_cannot_take_back():
    learner = taught("ft", (GROUND, "ground"))
    learner.learn(SCAN, TRUTH)
    before = outcome(learner)
    for action in (learner.undo, lambda: learner.undo(1), lambda: learner.forget("ground")):
        with pytest.raises(InputError, match=r"strategy: ft cannot .* exactly"):
            action()
    assert outcome(learner) == before


def test_clicks_can_be_undone_after_loading(tmp_path):
    learner = taught("analytic", (GROUND, "ground"), (BOX, "box"), (POST, "post"))
    learner.save(tmp_path / "saved")
    loaded = Learner.load(tmp_path / "saved")
    assert outcome(loaded) == outcome(learner)
    loaded.undo()
    assert outcome(loaded) == outcome(taught("analytic", (GROUND, "ground"), (BOX, "box")))


def test_a_saved_learner_takes_more_names_but_no_others(tmp_path):
    taught("analytic", (GROUND, "ground")).save(tmp_path / "saved")
    assert names(Learner.load(tmp_path / "saved", classes="ground,car")) == ["ground", "car"]
    with pytest.raises(InputError, match="id 0 is ground in the saved learner, not car"):
        Learner.load(tmp_path / "saved", classes="car")


@pytest.mark.parametrize(
    ("scan", "position", "name", "reason"),
    [
        (SCAN, (0, 0, 9), "box", "m from the nearest point"),
        (SCAN, (0, np.nan, 0), "box", "finite"),
        (SCAN, (1, 2), "box", "three numbers"),
        (SCAN, BOX, " ", "name"),
        (SCAN, BOX, "a,b", "comma"),
        (Scan(np.zeros((5, 3))), (0, 0, 0), "box", "no valid point"),
    ],
)
def test_a_bad_click_is_refused_and_changes_nothing(scan, position, name, reason):
    learner = taught("analytic", (GROUND, "ground"))
    before = outcome(learner)
    with pytest.raises(InputError, match=reason):
        learner.teach(scan, position, name)
    assert (outcome(learner), names(learner)) == (before, ["ground"])
