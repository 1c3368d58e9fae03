"""The running IoU and forgetting of a live session."""

import numpy as np
import pytest
from live_parts import TOPIC, message, running
from toys import only, toy_scan

from ocl3dss_ros import UNLABELLED, Scan
from ocl3dss_ros.camera.words import CHECKSUM
from ocl3dss_ros.io.pointcloud2 import scan_fields
from ocl3dss_ros.session import scores

SCAN, TRUTH = toy_scan()
SCAN = Scan(SCAN.xyz, SCAN.intensity.clip(0, 1).astype(np.float32))
TRUTH = np.minimum(TRUTH, 2)
NAMES = "car", "road", "wall"
CAR, ROAD, WALL = range(3)


@pytest.fixture
def session(tmp_path):
    with running(tmp_path / "model", features=64, label_field="label") as session:
        for number, name in enumerate(NAMES):
            session.learner.edit_classes(lambda table, n=number: table.with_label_ids([n]))
            session.rename(f"class {number}", name).result(60)
        yield session


def send(session, labels, scan=SCAN):
    """The summary once the message is learned."""
    second = session.status.counts["clouds"] + 1
    session.add_cloud(TOPIC, message({**scan_fields(scan), "label": labels.astype("u4")}, second))
    session.save().result(60)
    return session.scores.summary()


def counts(session, labels, number):
    """The hits and the union of a class, by the model as it is now."""
    is_scored = labels != UNLABELLED
    given = session.learner.predict(SCAN).labels[is_scored] == number
    true = labels[is_scored] == number
    return np.array([(given & true).sum(), (given | true).sum()])


def test_a_message_is_scored_before_it_is_learned(session):
    first = send(session, TRUTH)
    assert (first["miou"], first["iou"]) == (None, dict.fromkeys(NAMES))
    total = 0
    for step in (3, 5):
        labels = np.where(np.arange(len(SCAN)) % step, TRUTH, np.roll(TRUTH, 250))
        labels[::7] = UNLABELLED
        total += np.array([counts(session, labels, number) for number in range(3)])
        summary = send(session, labels)
    expected = 100 * total[:, 0] / total[:, 1]
    assert [summary["iou"][name] for name in NAMES] == pytest.approx(expected)
    assert (summary["messages"], summary["miou"]) == (3, pytest.approx(expected.mean()))


def test_labels_of_one_class_move_no_other_and_an_absent_class_lapses(tmp_path, monkeypatch):
    monkeypatch.setattr(scores, "_WINDOW", 2)
    with running(tmp_path / "m", features=64, classes=",".join(NAMES), label_field="label") as live:
        send(live, TRUTH)
        before = send(live, TRUTH)
        # Most points of the road are called car, and the rest is other.
        labels = only(np.where(np.arange(len(SCAN)) < 200, CAR, TRUTH), CAR)
        after = send(live, labels)
        assert after["iou"]["road"] == before["iou"]["road"] > 95
        assert after["iou"]["car"] == pytest.approx(100 * 500 / 700, abs=2)
        last = send(live, labels)
        assert (last["iou"]["road"], last["points"]["road"]) == (None, 0)
        assert last["miou"] == last["iou"]["car"]


def test_forgetting_is_the_models_loss_and_not_a_harder_place(session):
    send(session, TRUTH)
    hits, union = counts(session, TRUTH, ROAD)
    elsewhere = Scan(np.random.default_rng(0).uniform(-3, 3, (30, 3)).astype(np.float32))
    summary = send(session, np.full(30, WALL), elsewhere)
    assert summary["iou"]["wall"] < 90 and summary["forgetting"]["wall"] < 5
    for point in range(0, 250, 50):
        session.learner.teach(SCAN, SCAN.xyz[point], "mud")
    for _ in range(2):  # No message labels the road any more.
        summary = send(session, np.where(TRUTH == CAR, CAR, UNLABELLED))
    hits_now, union_now = counts(session, TRUTH, ROAD)
    lost = 100 * (hits / union - hits_now / union_now)
    assert summary["forgetting"]["road"] == pytest.approx(lost) and lost > 20
    assert summary["mean_forgetting"] == pytest.approx(
        sum(filter(None, summary["forgetting"].values())) / 3
    )


def test_scores_follow_a_rename_and_go_with_their_class_or_model(session):
    send(session, TRUTH)
    before = send(session, TRUTH)
    session.rename("road", "street").result(60)
    session.forget("car").result(60)
    after = session.scores.summary()
    assert after["iou"] == {"street": before["iou"]["road"], "wall": before["iou"]["wall"]}
    assert send(session, TRUTH)["iou"]["car"] is None
    session.reset().result(60)
    fresh = session.scores.summary()
    assert (fresh["messages"], fresh["iou"], fresh["mean_forgetting"]) == (0, {}, None)


def test_refused_labels_and_a_cameras_do_not_count(session):
    before = send(session, TRUTH)
    assert send(session, np.where(TRUTH == CAR, 255, TRUTH)) == before
    session.change_settings({"words": "car"}).result(60)
    checksum = np.full(len(SCAN), session.vocabulary.checksum, "u4")
    labels = only(TRUTH, CAR).astype("u4")
    session.add_labels(message({**scan_fields(SCAN), "label": labels, CHECKSUM: checksum}))
    session.save().result(60)
    assert (session.status.counts["labels_refused"], session.status.counts["updates"]) == (1, 2)
    assert session.scores.summary() == before


def test_the_kept_clouds_are_bounded(session, monkeypatch):
    monkeypatch.setattr(scores, "_MAX_KEPT_POINTS", 2 * len(SCAN))
    for number in range(3):
        summary = send(session, only(TRUTH, number))
    assert [lost is None for lost in summary["forgetting"].values()] == [False, False, True]
