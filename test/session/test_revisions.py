"""Going back: undo of the edits that remove much, revisions, restore and load."""

import re
import shutil

import numpy as np
import pytest
from live_parts import CLOUD, running, teach
from model_files import released, saved, small
from teaching_scene import BOX, GROUND, POST, SCAN, TRUTH

from ocl3dss_ros import InputError, Learner
from ocl3dss_ros.cli import main
from ocl3dss_ros.session import revisions


def outcome(session):
    result = session.pipeline.run(CLOUD, is_next=False)
    arrays = result.labels, result.confidence, result.reason
    return [each.tobytes() for each in arrays], session.learner.classes, session.learner.clicks


def causes(path):
    return [revision.cause for revision in revisions.Revisions(path).all()]


def other_model(folder, **settings):
    learner = small(**settings)
    learner.teach(SCAN, POST, "post")
    return saved(learner, folder / "other")


@pytest.mark.parametrize("version", [1, 2])
def test_forget_reset_and_load_are_undone_and_redone_exactly(version, path, tmp_path):
    if version == 1:
        path = released("0.1.0/analytic", tmp_path)
    with running(path, free_classes="lawn") as session:
        states = []
        for edit in (
            lambda: teach(session, lawn=GROUND),
            lambda: teach(session, crate=BOX),
            lambda: session.forget("lawn").result(60),
            lambda: session.load(other_model(tmp_path)).result(60),
            lambda: session.reset().result(60),
        ):
            edit()
            states.append(outcome(session))
        assert causes(path) == ["forget lawn", "load other", "reset"]
        for step, expected in [(session.undo, states[-2::-1]), (session.redo, states[1:])]:
            for state in expected:
                step().result(60)
                assert outcome(session) == state


def test_undoing_a_forget_keeps_the_labels_and_marks_that_came_meanwhile(path):
    whole = small(features=256, classes="ground,box,post", unknown=True)
    with running(path, classes="ground,box,post", free_classes="box") as session:
        for learner in (whole, session.learner):
            learner.learn(SCAN[::2], TRUTH[::2])
        session.forget("post").result(60)
        for learner in (whole, session.learner):
            learner.learn(SCAN[1::2], TRUTH[1::2])
        session.set_free("box", False).result(60)
        assert session.undo().result(60) == "undid forgetting post"
        assert not session.snapshot().table.free_names
        ours = session.learner.predict(SCAN).confidence
    np.testing.assert_array_equal(ours, whole.predict(SCAN).confidence)


def test_learn_and_restore_keep_revisions_that_are_listed(path, tmp_path, capsys):
    np.save(data := tmp_path / "scan.npy", np.column_stack([SCAN.xyz, SCAN.intensity, TRUTH]))
    shutil.copy(other_model(tmp_path), path)
    first = Learner.load(path).content_id
    assert main(["learn", str(data), "--checkpoint", str(path), "--classes", "a,b,c"]) == 0
    second = Learner.load(path).content_id
    assert main(["restore", str(path)]) == 0
    assert Learner.load(path).content_id == first != second
    capsys.readouterr()
    assert main(["revisions", str(path)]) == 0
    rows = [re.split("  +", line.strip()) for line in capsys.readouterr().out.splitlines()[2:]]
    assert [[number, *rest] for number, _, *rest in rows[:2]] == [
        ["1", first, "1", "1", "learn scan.npy", "model.before-learn-1.safetensors"],
        ["2", second, "4", "1", "restore 1", "model.before-restore-2.safetensors"],
    ]
    assert re.fullmatch(r"\d{4}-\d\d-\d\d [\d:]{8}", rows[0][1]) and rows[2][:2] == ["now", first]
    path.write_bytes(b"damaged")
    assert main(["restore", str(path), "2"]) == 0
    assert Learner.load(path).content_id == second
    assert revisions.Revisions(path).get(3).path.read_bytes() == b"damaged"


def test_a_restore_that_cannot_be_made_changes_nothing(path, capsys, monkeypatch):
    monkeypatch.setattr("ocl3dss_ros.session.store._LOCK_WAIT", 0.1)

    def refusal(*arguments):
        assert main([*arguments]) == 2
        return capsys.readouterr().err

    assert "is not a file" in refusal("revisions", str(path))
    assert "no revision to go back to" in refusal("restore", str(path))
    with running(path) as session:
        teach(session, box=BOX)
        session.reset().result(60)
        before = path.read_bytes()
        assert "stop it first, or have it load" in refusal("restore", str(path))
    assert "no revision 7, only 1" in refusal("restore", str(path), "7")
    revisions.Revisions(path).get(1).path.write_bytes(before[:-9])
    assert "damaged" in refusal("restore", str(path))
    assert path.read_bytes() == before and causes(path) == ["reset"]


@pytest.mark.parametrize(("bound", "value", "left"), [("MAX_REVISIONS", 2, 2), ("MAX_BYTES", 1, 1)])
def test_the_store_is_bounded_and_keeps_the_newest(bound, value, left, path, monkeypatch):
    monkeypatch.setattr(revisions, bound, value)
    with running(path, features=16) as session:
        for _ in range(4):
            session.reset().result(60)
    store = revisions.Revisions(path)
    assert [revision.number for revision in store.all()] == [1, 2, 3, 4][-left:]
    assert len([*store.folder.iterdir()]) == 2 * left


def test_a_bad_file_leaves_the_old_model_running(path, tmp_path):
    (tmp_path / "cut").write_bytes(other_model(tmp_path, voxel_size=0.1).read_bytes()[:-9])
    with running(path, voxel_size=0.2) as session:
        teach(session, box=BOX)
        before = outcome(session), path.read_bytes()
        for name, cause in [("cut", "damaged"), ("absent", "not a file"), ("other", "with 0.1")]:
            with pytest.raises(InputError, match=cause):
                session.load(tmp_path / name).result(60)
        assert (outcome(session), path.read_bytes()) == before and not causes(path)


def test_a_file_that_was_copied_over_the_checkpoint_is_loaded(path, tmp_path):
    with running(path, fuse=True, free_classes="post") as session:
        teach(session, box=BOX)
        reach = session.pipeline.fusion.reach
        shutil.copy(other_model(tmp_path, voxel_size=0.1), path)
        teach(session, ground=GROUND)  # Saved beside the checkpoint.
        assert "id 0 is now post, not box" in session.load().result(60)
        assert session.pipeline.fusion.reach == reach / 2
        assert session.pipeline.settings.voxel_size == 0.1
        teach(session, bench=BOX)
    learner = Learner.load(path)
    assert [info.name for info in learner.classes] == ["post", "", "bench"]
    assert learner.settings.free_classes == "post"
    assert len(Learner.load(revisions.Revisions(path).get(None).path).clicks) == 2


def test_an_undo_whose_revision_has_gone_takes_no_other_for_it(path):
    with running(path) as session:
        session.reset().result(60)
        shutil.rmtree(session.store.revisions.folder)
        session.reset().result(60)
        session.undo().result(60)
        with pytest.raises(InputError, match="its revision has gone"):
            session.undo().result(60)
