from queue import Queue
from threading import Event

import numpy as np
import pytest
from live_parts import SMALL, message, opened
from teaching_scene import BOX, GROUND, POST, SCAN, TRUTH

from ocl3dss_ros import InputError, Learner, Scan
from ocl3dss_ros.io.pointcloud2 import scan_fields
from ocl3dss_ros.live import store
from ocl3dss_ros.live.clicking import Click
from ocl3dss_ros.live.cloud import decode
from ocl3dss_ros.live.segmenting import SegmentingThreads
from ocl3dss_ros.live.starting import live_settings
from ocl3dss_ros.live.status import Status
from ocl3dss_ros.live.teaching import Teaching

CLOUD = decode(message(scan_fields(SCAN)))
LABELS = {"label": TRUTH.astype("u4")}


@pytest.fixture
def status():
    return Status(print, print)


@pytest.fixture
def shown():
    return []


@pytest.fixture
def teaching(tmp_path, status, shown):
    file, learner = opened(tmp_path / "model")
    yield (teaching := Teaching(learner, file, status, shown.append))
    teaching.learning.stop(save=False)


def saved(teaching):
    return Learner.load(teaching.save().result(60).removeprefix("saved "))


def click(teaching, name, cloud, position, frame=None):
    if cloud:
        teaching.recent.add(cloud)
    return teaching.click(Click(name, position, frame))


def outcome(learner):
    prediction = learner.predict(SCAN)
    return prediction.labels.tobytes(), prediction.confidence.tobytes(), learner.classes


def test_each_click_teaches_its_own_class_on_its_own_cloud(teaching):
    moved = decode(message(scan_fields(Scan(SCAN.xyz + 40, SCAN.intensity))))
    clicks = [("ground", CLOUD, GROUND), ("box", moved, tuple(np.add(BOX, 40)))]
    teaching.change_settings({"teach_class": "something else"})
    answers = [click(teaching, *each) for each in (*clicks, ("post", CLOUD, POST))]
    assert [answer.result(60) for answer in answers] == [
        f"taught {name} (click {n})" for n, name in enumerate(("ground", "box", "post"), 1)
    ]
    teaching.undo()
    twin = Learner(live_settings(SMALL))
    for name, cloud, position in clicks:
        twin.teach(cloud.scan, position, name)
    assert outcome(saved(teaching)) == outcome(twin)
    teaching.forget("box")
    assert saved(teaching).learned == (0,)


def test_any_click_is_listed_and_deleted(teaching):
    assert teaching.clicks().result(60) == "0 clicks"
    for name, position in [("ground", GROUND), ("box", BOX), ("post", POST)]:
        click(teaching, name, CLOUD, position)
    assert teaching.delete(2).result(60) == "undid click 2 (box at 2.0, 2.5, -1.1)"
    for number, reason in [(0, "no click is chosen"), (2, "there is no click 2")]:
        with pytest.raises(InputError, match=reason):
            teaching.delete(number).result(60)
    assert teaching.undo().result(60) == "undid click 3 (post at -3.0, 0.0, -0.5)"
    changes = teaching.learning.changes
    assert teaching.clicks().result(60) == "1 click\nclick 1 (ground at 3.0, -2.0, -1.5)"
    assert teaching.learning.changes == changes


def test_a_click_is_listed_as_it_was_made_whatever_is_up(tmp_path, status):
    optical = decode(message(scan_fields(Scan(SCAN.xyz[:, [0, 2, 1]] * np.float32([1, -1, 1])))))
    for up in ("-y", "0.1,-1,0"):
        file, learner = opened(tmp_path / "model", up=up)
        teaching = Teaching(learner, file, status)
        click(teaching, "box", optical, (2.0, 1.1, 2.5)).result(60)
        listed = teaching.clicks().result(60).splitlines()
        teaching.learning.stop(save=True)
        file.close()
    assert listed == ["2 clicks", *(f"click {n} (box at 2.0, 1.1, 2.5)" for n in (1, 2))]


@pytest.mark.parametrize(
    ("made", "reason"),
    [
        ((None, CLOUD, BOX), "no class is chosen"),
        (("box", None, BOX), "no cloud has arrived"),
        (("box", CLOUD, BOX, "map"), "the frame is 'map'"),
        (("box", CLOUD, (0, 0, 30)), "from the nearest point"),
    ],
)
def test_a_refused_click_says_why_and_teaches_nothing(teaching, status, made, reason):
    with pytest.raises(InputError, match=reason):
        click(teaching, *made).result(60)
    assert reason in teaching.last_click and status.counts["clicks_refused"] == 1
    assert teaching.learner.learned == ()


def test_the_held_cloud_is_shown_again_after_each_change(teaching, shown):
    with pytest.raises(InputError, match="no cloud to hold"):
        teaching.hold().result(60)
    teaching.recent.add(CLOUD)
    teaching.hold()
    teaching.recent.add(decode(message(scan_fields(Scan(SCAN.xyz + 40)), second=2)))
    teaching.click(Click("box", BOX)).result(60)
    teaching.release().result(60)
    assert [result and 0 in result.fields["label"] for result in shown] == [False, True, None]


def test_labels_meet_their_cloud_whichever_comes_first(teaching, status):
    teaching.add_labels(message(LABELS, second=1))
    for second in (1, 2, 2):
        teaching.add_cloud(message(scan_fields(SCAN), second))
    teaching.add_labels(message(LABELS, second=2))
    assert saved(teaching).learned == (0, 1, 2) and status.counts["updates"] == 2


def test_pause_drops_the_labels_that_wait_to_be_learned(teaching, status):
    teaching.learning.request((go := Event()).wait)
    for second in (1, 2, 3, 4):
        if second == 4:
            teaching.pause()
        teaching.add_cloud(message(scan_fields(SCAN), second))
        teaching.add_labels(message(LABELS, second))
    teaching.pause(False)
    go.set()
    assert (saved(teaching).learned, status.counts["labels_dropped"]) == ((), 4)


@pytest.mark.parametrize("settings", [SMALL, {"strategy": "partial_er", "threads": 1}])
def test_segmenting_goes_on_in_the_middle_of_an_update(settings, status, tmp_path, monkeypatch):
    if "strategy" in settings:
        pytest.importorskip("torch")
    learner, results, labels = Learner(live_settings(settings)), Queue(), []
    learner.teach(SCAN, GROUND, "ground")
    teaching = Teaching(learner, store.Store(tmp_path / "model", print), status)
    segmenting = SegmentingThreads(teaching, status, results.put)

    def update(batch):  # The learner is locked from here until the cloud is through.
        segmenting.offer(message(scan_fields(SCAN)))
        labels.extend(results.get(timeout=120).prediction.labels)

    monkeypatch.setattr(learner._history.method, "update", update)
    learner.learn(SCAN, TRUTH)
    segmenting.stop()
    teaching.learning.stop(save=False)
    assert len(labels) == len(teaching.recent.newest()[0].scan) == len(SCAN)


def test_a_cloud_can_be_clicked_on_while_it_is_being_segmented(teaching, status, monkeypatch):
    newest = Queue()
    monkeypatch.setattr(
        teaching.learner, "predict", lambda _: newest.put(*teaching.recent.newest())
    )
    segmenting = SegmentingThreads(teaching, status, print)
    segmenting.offer(message(scan_fields(SCAN)))
    assert len(newest.get(timeout=60).scan) == len(SCAN)
    segmenting.stop()
