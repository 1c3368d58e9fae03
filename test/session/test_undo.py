import numpy as np
import pytest
from model_files import saved, small
from teaching_scene import BOX, GROUND, POST, SCAN, TRUTH

from ocl3dss_ros import InputError, Learner, Scan
from ocl3dss_ros.learner import learner as learner_module
from ocl3dss_ros.methods.analytic import memory
from ocl3dss_ros.methods.specification import Specification
from ocl3dss_ros.session.undo import UndoStack

CLICKS = [(GROUND, "ground"), (BOX, "box"), (POST, "ground"), ((2.5, 2.5, -0.5), "box")]


def new(kind="analytic"):
    if kind == "version 1":
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(learner_module, "new_specification", lambda _: Specification())
            return small()
    return small() if kind == "analytic" else small(strategy=kind, features=None)


def taught(clicks, kind="analytic"):
    learner = new(kind)
    edits = UndoStack(learner, lambda *_: None)
    for position, name in clicks:
        learner.teach(SCAN, position, name)
        edits.add_click()
    return learner, edits


def entry_of(learner, name):
    return learner.snapshot().table.get(name)


def outcome(learner):
    prediction = learner.predict(SCAN)
    return prediction.labels.tobytes(), prediction.confidence.tobytes(), learner.classes


@pytest.mark.parametrize("kind", ["analytic", "version 1", "ft"])
def test_a_click_that_gets_another_class_is_as_if_it_always_had_it(kind):
    learner, edits = taught(CLICKS[:3], kind)
    before = outcome(learner)
    edits.relabel(3, "post")
    assert [(click.number, click.name) for click in learner.clicks][2] == (3, "post")
    assert outcome(learner) == outcome(taught([*CLICKS[:2], (POST, "post")], kind)[0]) != before
    edits.undo()
    assert outcome(learner) == before
    for edit in (lambda: edits.delete(1), lambda: edits.relabel(2, "ground")):
        edit()
        edits.undo()
        assert outcome(learner) == before
    assert learner.undo().number == 3


def test_every_edit_is_undone_and_redone_exactly():
    learner, edits = taught(CLICKS)
    states = [(outcome(learner), learner.clicks)]
    for edit in (
        lambda: edits.relabel(3, "post"),
        lambda: edits.rename(entry_of(learner, "post"), "pole"),
        lambda: edits.recolor(entry_of(learner, "pole"), (1, 2, 3)),
        lambda: edits.delete(2),
        lambda: edits.delete(4),  # The last of their classes, whose ids and colours must come back.
        lambda: edits.delete(3),
    ):
        edit()
        states.append((outcome(learner), learner.clicks))
    assert len({state[0] for state in states}) == 7
    for step, expected in [(edits.undo, states[-2::-1]), (edits.redo, states[1:])]:
        for state in expected:
            step()
            assert (outcome(learner), learner.clicks) == state
    edits.undo()
    assert learner.teach(SCAN, POST, "box").number == 5
    edits.add_click()
    with pytest.raises(InputError, match="nothing to redo"):
        edits.redo()


def test_after_a_restart_clicks_are_still_undone_redone_and_relabelled(tmp_path):
    learner, edits = taught(CLICKS)
    edits.rename(entry_of(learner, "box"), "crate")
    edits.recolor(entry_of(learner, "crate"), (1, 2, 3))
    loaded = Learner.load(saved(learner, tmp_path / "model"))
    assert loaded.classes[1] == ("crate", (1, 2, 3))
    later = UndoStack(loaded, print)
    assert (later.next_undo, later.next_redo) == ("click 4 (crate)", "")
    assert (later.undo(), later.redo()) == ("undid click 4 (crate)", "redid click 4 (crate)")
    for each in (edits, later):
        each.relabel(3, "post")
    assert outcome(loaded) == outcome(learner)


def test_an_edit_that_is_refused_loses_nothing(monkeypatch):
    learner, edits = taught(CLICKS)
    before = outcome(learner)
    monkeypatch.setattr(memory, "MAX_CLICKS", 2)
    for cause, edit in [
        ("the most that a class takes", lambda: edits.relabel(3, "box")),
        ("without a comma", lambda: edits.relabel(3, "a,b")),
        ("already", lambda: edits.rename(entry_of(learner, "box"), "GROUND")),
    ]:
        with pytest.raises(InputError, match=cause):
            edit()
        assert outcome(learner) == before and len(learner.clicks) == 4


@pytest.mark.parametrize("kind", ["analytic", "version 1"])
def test_a_box_teaches_its_points_and_counts_as_one_click(kind):
    xyz = SCAN.xyz.copy()
    xyz[:1000] = np.nan
    scan, learner = Scan(xyz, SCAN.intensity), new(kind)
    for number, name in enumerate(("ground", "box", "post")):
        learner.teach_points(scan, np.flatnonzero((number == TRUTH) & scan.valid), name, POST)
    labels = learner.predict(SCAN).labels
    assert all((labels[number == TRUTH] == number).mean() > 0.8 for number in range(3))
    assert learner.undo() == (3, "post", POST)
    assert learner.learned == (0, 1)
