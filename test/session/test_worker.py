import shutil
from functools import partial
from pathlib import Path
from threading import Event

import pytest
from live_parts import SMALL, TOPIC, message, opened, session_of
from teaching_scene import BOX, SCAN, TRUTH

from ocl3dss_ros import InputError, Learner
from ocl3dss_ros.io.pointcloud2 import scan_fields
from ocl3dss_ros.session import worker
from ocl3dss_ros.session.status import Status
from ocl3dss_ros.settings import live_settings


def test_a_model_whose_file_was_replaced_is_saved_at_the_end(tmp_path):
    opener, learner = opened(tmp_path / "model")
    learner.teach(SCAN, BOX, "ours")
    opener.store.save(learner.state())
    Learner(live_settings(SMALL)).save(tmp_path / "model")
    session_of(opener, learner).stop(save=True)
    assert Learner.load(tmp_path / "model.conflict-1").classes[0].name == "ours"


def test_reset_keeps_the_classes_of_a_data_set_that_is_gone(tmp_path):
    bag = shutil.copytree(Path(__file__).parents[2] / "bags" / "street", tmp_path / "bag")
    opener, learner = opened(tmp_path / "model", dataset="bag", data=bag)
    classes = learner.classes
    learner.teach(SCAN, BOX, "box")
    shutil.rmtree(bag)
    session = session_of(opener, learner)
    session.reset().result(60)
    session.stop(save=False)
    assert (session.learner.classes, session.learner.learned) == (classes, ())


def test_a_folder_that_cannot_be_written_refuses_save_and_reset_but_not_learning(tmp_path):
    (tmp_path / "file").touch()  # Unlike a folder's permissions, this also stops root.
    warnings = []
    opener, learner = opened(tmp_path / "file" / "model", warnings, label_field="id")
    session = session_of(opener, learner, warnings)
    session.add_cloud(TOPIC, message({**scan_fields(SCAN), "id": TRUTH.astype("u1")}))
    for ask in (session.save, session.reset):
        with pytest.raises(InputError, match="cannot write"):
            ask().result(60)
    assert session.learner.learned == (0, 1, 2)
    assert "nothing will be saved" in warnings[0]
    with pytest.raises(InputError, match="not saved"):
        session.stop(save=True)


def test_a_backlog_of_labels_is_bounded_and_clicks_pass_it(monkeypatch):
    monkeypatch.setattr(worker, "_MAX_BACKLOG", 2)
    status, go, learned = Status(print, print), Event(), []
    thread = worker.Worker(learned.copy, 60, status)
    thread.request(go.wait)
    for number in range(5):
        thread.offer_labels(partial(learned.append, number), 1)
    saved, before = thread.request_save(), thread.request(learned.copy)
    go.set()
    assert (before.result(60), saved.result(60)) == ([], [3, 4])
    assert status.counts["labels_dropped"] == 3
    thread.stop(learns_backlog=True)


def test_while_edits_are_suspended_clouds_go_on_and_a_stop_refuses_the_edits(tmp_path):
    opener, learner = opened(tmp_path / "model", label_field="id", teach_class="box")
    session = session_of(opener, learner)
    session.suspend_edits(True)
    segmented = Event()
    session.on_result = lambda _: segmented.set()
    session.add_cloud(TOPIC, message({**scan_fields(SCAN), "id": TRUTH.astype("u1")}))
    assert segmented.wait(60) and session.state()["source"]["is_warming_up"]
    answer = session.click(BOX)
    session.stop(save=True)
    with pytest.raises(InputError, match="ended before its kernels were compiled"):
        answer.result(0)
    assert not learner.learned
