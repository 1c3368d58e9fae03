import shutil
from pathlib import Path
from threading import Event

import pytest
from live_parts import SMALL, message, opened
from teaching_scene import BOX, SCAN, TRUTH

from ocl3dss_ros import InputError, Learner
from ocl3dss_ros.io.pointcloud2 import scan_fields
from ocl3dss_ros.live import learning
from ocl3dss_ros.live.pipeline import Pipeline
from ocl3dss_ros.live.starting import live_settings
from ocl3dss_ros.live.status import Status


def thread(learner, file, status):
    return learning.LearningThread(learner, file, status, Pipeline(learner.settings, print))


def test_a_model_whose_file_was_replaced_is_saved_at_the_end(tmp_path):
    file, learner = opened(tmp_path / "model")
    learner.teach(SCAN, BOX, "ours")
    file.save(learner)
    Learner(live_settings(SMALL)).save(tmp_path / "model")
    thread(learner, file, Status(print, print)).stop(save=True)
    assert Learner.load(tmp_path / "model.conflict-1").classes[0].name == "ours"


def test_reset_keeps_the_classes_of_a_data_set_that_is_gone(tmp_path):
    bag = shutil.copytree(Path(__file__).parents[2] / "bags" / "street", tmp_path / "bag")
    file, learner = opened(tmp_path / "model", dataset="bag", data=bag)
    classes = learner.classes
    learner.teach(SCAN, BOX, "box")
    shutil.rmtree(bag)
    worker = thread(learner, file, Status(print, print))
    worker.request(worker.reset).result(60)
    worker.stop(save=False)
    assert (worker.learner.classes, worker.learner.learned) == (classes, ())


def test_a_folder_that_cannot_be_written_refuses_save_and_reset_but_not_learning(tmp_path):
    (tmp_path / "file").touch()  # Unlike a folder's permissions, this also stops root.
    warnings = []
    file, learner = opened(tmp_path / "file" / "model", warnings)
    worker = thread(learner, file, Status(print, warnings.append))
    worker.offer([message({**scan_fields(SCAN), "id": TRUTH.astype("u1")})], "id")
    for ask in (worker.request_save, lambda: worker.request(worker.reset)):
        with pytest.raises(InputError, match="not saved: cannot write"):
            ask().result(60)
    assert worker.learner.learned == (0, 1, 2)
    assert "nothing will be saved" in warnings[0]
    with pytest.raises(InputError, match="not saved"):
        worker.stop(save=True)


def test_a_backlog_of_labels_is_bounded_and_clicks_pass_it(tmp_path, monkeypatch):
    monkeypatch.setattr(learning, "_MOST_WAITING", 2)
    file, learner = opened(tmp_path / "model")
    status, go = Status(print, print), Event()
    worker = thread(learner, file, status)
    worker.request(go.wait)
    for _ in range(5):
        worker.offer([message({**scan_fields(SCAN), "id": TRUTH.astype("u1")})], "id")
    saved, updates_before = worker.request_save(), worker.request(lambda: status.counts["updates"])
    go.set()
    saved.result(60)
    assert updates_before.result() == 0
    assert (status.counts["updates"], status.counts["labels_dropped"]) == (2, 3)
    worker.stop(save=True)
