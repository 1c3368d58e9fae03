"""What a model's file keeps, and that whatever was answered is in it."""

import shutil

import numpy as np
import pytest
from live_parts import CLOUD, click, message, running, teach
from model_files import released, saved, small
from nodes import wait_until
from teaching_scene import BOX, GROUND, POST, SCAN, TRUTH

from ocl3dss_ros import InputError, Learner, Pipeline, Scan
from ocl3dss_ros.cli import main
from ocl3dss_ros.io.pointcloud2 import scan_fields
from ocl3dss_ros.learner.merging import merge_models
from ocl3dss_ros.settings import mounting_of

MOUNTED = {"up": "-y", "min_range": 2.5, "body_box": "2,-2,2,4,2,4"}
OPTICAL = Scan(SCAN.xyz[:, [0, 2, 1]] * np.float32([1, -1, 1]), SCAN.intensity)


def ids(learner):
    return {info.name: number for number, info in enumerate(learner.classes) if info.name}


def test_every_answered_edit_is_in_the_file(path):
    with running(path, save_period=1000) as session:
        session.recent.add(CLOUD)
        for edit in (
            lambda: click(session, "ground", GROUND),
            lambda: click(session, "box", BOX),
            lambda: session.set_free("ground", True),
            lambda: session.change_settings({"class_costs": "ground=5"}),
            lambda: session.change_settings({"free_confidence": 0.5}),
            lambda: session.change_settings({"words": "lawn=grass"}),
            lambda: session.rename("box", "crate"),
            lambda: session.forget("crate"),
            session.undo,
            session.reset,
        ):
            before = session.state()["content_id"]
            edit().result(60)
            in_file = Learner.load(path).content_id
            assert in_file == session.learner.content_id == session.state()["content_id"] != before


def test_marks_and_the_mounting_apply_everywhere_until_others_are_given(path, tmp_path):
    with running(path, label_field="id", **MOUNTED) as session:
        session.add_cloud("/points", message({**scan_fields(OPTICAL), "id": TRUTH.astype("u1")}))
        session.save().result(60)
        session.change_settings({"free_classes": "class 0", "free_confidence": 0.6}).result(60)
        before = session.pipeline.process(OPTICAL)
    assert 0.02 < before.obstacle.mean() < 0.5 and 0.05 < np.mean(before.labels == 65535) < 0.5
    for _ in range(2):
        with running(path) as session:
            again = session.pipeline.process(OPTICAL)
            session.save().result(60)
    in_python = Pipeline(Learner.load(path)).process(OPTICAL)
    np.save(tmp_path / "cloud.npy", np.column_stack([OPTICAL.xyz, OPTICAL.intensity]))
    arguments = ["segment", str(path), str(tmp_path / "cloud.npy"), "--output"]
    assert main([*arguments, str(tmp_path / "a.npy")]) == 0
    exported = np.load(tmp_path / "a.npy")
    for labels, reason in (
        (again.labels, again.reason),
        (in_python.labels, in_python.reason),
        (exported["label"], exported["reason"]),
    ):
        np.testing.assert_array_equal(labels, before.labels)
        np.testing.assert_array_equal(reason, before.reason)

    assert main([*arguments, str(tmp_path / "b.npy"), "--free-classes", "", "--body-box", ""]) == 0
    plain = np.load(tmp_path / "b.npy")
    assert "reason" not in plain.dtype.names
    assert np.sum(plain["label"] == 65535) < np.sum(before.labels == 65535)
    unmarked = Pipeline(Learner.load(path), free_classes=None).process(OPTICAL)
    assert unmarked.obstacle[before.labels == 0].all()
    with running(path, up="auto", free_classes="class 1") as session:
        assert "up" not in session.settings.model_fields_set
        wait_until(lambda: Learner.load(path).settings.free_classes == "class 1")
    assert mounting_of(Learner.load(path).settings) == {**MOUNTED, "up": "auto", "body_frame": None}


@pytest.mark.parametrize("own", [{}, {"up": "z", "min_range": 1.0}], ids=str)
@pytest.mark.parametrize("way", ["load", "copy", "start"])
def test_a_robot_that_is_given_anothers_model_keeps_its_own_mounting(way, own, path, tmp_path):
    theirs = small(features=256, free_classes="ground", **MOUNTED)
    theirs.teach(SCAN, GROUND, "ground")
    theirs = saved(theirs, tmp_path / "theirs")
    with running(path, **own, **({"start_from": theirs} if way == "start" else {})) as session:
        mounting = mounting_of(session.settings)
        assert (
            mounting == {"up": "auto", "min_range": 0, "body_box": None, "body_frame": None} | own
        )
        (session.load(theirs) if way == "load" else session.save()).result(60)
    if way == "copy":
        shutil.copy(theirs, path)
    with running(path) as session:
        assert mounting_of(session.settings) == mounting
        assert session.pipeline.run(CLOUD).obstacle[TRUTH == 0].mean() < 0.3


def test_the_free_classes_of_an_older_file_apply(tmp_path):
    learner = Learner.load(released("276caf3/clicked", tmp_path))
    assert learner.snapshot().table.free_names == ["road"]


@pytest.mark.parametrize("name", ["0.1.0/analytic", "0.1.0/mas", "276caf3/merged"])
def test_an_older_file_keeps_its_id_when_it_is_saved_again(name, tmp_path, capsys):
    path = released(name, tmp_path)
    assert main(["info", str(path)]) == 0
    again = Learner.load(saved(Learner.load(path), path))
    assert f"Id:    {again.content_id}\n" in capsys.readouterr().out


@pytest.mark.parametrize("what", ["file", "folder"])
def test_a_checkpoint_that_vanishes_is_written_again(what, tmp_path, monkeypatch):
    monkeypatch.setattr("ocl3dss_ros.session.store._LOCK_WAIT", 0.1)
    path = tmp_path / "folder" / "model"
    with running(path, warnings := []) as session:
        teach(session, box=BOX)
        (path if what == "file" else path.parent).rename(tmp_path / "moved")
        session.poll()
        wait_until(path.exists)
        assert len(Learner.load(path).clicks) == 1 and "written again" in warnings[0]
        with pytest.raises(InputError, match="another node is using"), running(path):
            pass


def test_no_class_gets_the_id_of_another(path):
    seen = {}

    def note(session):
        for name, number in ids(session.learner).items():
            assert seen.setdefault(number, name) == name

    with running(path, words="cars") as session:
        for edit in (
            lambda: session.change_settings({"words": "car"}),
            session.delete_click,
            lambda: session.forget(session.teach_class),
            session.reset,
        ):
            teach(session, **{f"thing {len(seen)}": BOX})
            note(session)
            edit().result(60)
            note(session)
    assert main(["restore", str(path), "1"]) == 0
    with running(path) as session:
        teach(session, last=POST)
        note(session)
    assert len(seen) == 7


def test_a_click_takes_no_id_that_a_stream_of_labels_may_bring(path):
    def send(session, labels):
        session.add_cloud("/points", message({**scan_fields(SCAN), "id": labels.astype("u2")}))
        session.save().result(60)

    with running(path, label_field="id") as session:
        send(session, np.where(TRUTH == 0, 0, 65535))
    with running(path, warnings := [], label_field="id") as session:
        teach(session, bench=BOX)
        send(session, TRUTH)
        assert ids(session.learner) == {"class 0": 0, "class 1": 1, "class 2": 2, "bench": 1000}
        assert not warnings
        send(session, np.where(TRUTH == 1, 1000, 65535))
        assert "labels with the id 1000 now teach bench, which clicks made" in warnings[0]


def test_numbered_classes_show_a_source_of_labels_before_it_sends_any(path):
    learner = small()
    learner.learn(SCAN, TRUTH)
    with running(saved(learner, path)) as session:
        teach(session, bench=BOX)
        assert ids(session.learner)["bench"] == 1000


def test_a_mounting_that_learn_is_given_becomes_the_robots_and_outlasts_its_file(path, tmp_path):
    with running(path):
        pass
    data = tmp_path / "scan.npy"
    np.save(data, np.column_stack([OPTICAL.xyz, OPTICAL.intensity, TRUTH]))
    assert main(["learn", str(data), "--checkpoint", str(path), "--up", "-y"]) == 0
    for _ in range(2):
        with running(path) as session:
            assert mounting_of(session.settings)["up"] == "-y"
        path.unlink(missing_ok=True)


def test_a_start_brings_its_marks_unless_they_are_cleared(tmp_path):
    start = small(free_classes="ground", free_confidence=0.95)
    start.teach(SCAN, GROUND, "ground")
    given = {"start_from": saved(start, tmp_path / "start")}
    assert small(**given).content_id == small(**given, free_classes="ground").content_id
    assert small(**given).settings.free_confidence == 0.95
    assert not small(**given, free_classes=None).snapshot().table.free_names


def test_a_standing_flag_is_the_robots_own_but_a_changed_one_is_an_edit(path, tmp_path):
    def free_after_merging(name):
        merge_models([path, site], tmp_path / name)
        return Learner.load(tmp_path / name).snapshot().table.free_names

    with running(path, free_classes="ground") as session:
        teach(session, ground=GROUND, box=BOX)
        site = saved(Learner.load(path, free_classes="ground,box"), tmp_path / "site")
        session.load(site).result(60)
        assert session.snapshot().table.free_names == ["ground"]
    assert free_after_merging("loaded") == ["ground", "box"]
    shutil.copy(site, path)
    with running(path, free_classes="ground"):
        pass
    assert free_after_merging("copied") == ["ground", "box"]
    with running(path, free_classes="box"):
        pass
    assert free_after_merging("changed") == ["box"]


def test_only_other_content_is_a_conflict_and_a_load_ends_that(path, tmp_path):
    with running(path, warnings := []) as session:
        teach(session, box=BOX)
        path.touch()
        teach(session, post=POST)
        assert not warnings and len(Learner.load(path).clicks) == 2
        shutil.copy(other := saved(small(), tmp_path / "other"), path)
        teach(session, ground=GROUND)
    with running(path, warnings := []) as session:
        assert "model.conflict-1.safetensors has teaching" in warnings[0]
        shutil.copy(tmp_path / "model.conflict-1.safetensors", path)
        session.load(other).result(60)
        assert session.store.path == path and not Learner.load(path).clicks
        assert len(Learner.load(session.store.revisions.get(1).path).clicks) == 3


@pytest.mark.parametrize("is_a_slip", [False, True])
def test_a_flag_follows_a_renaming_only_while_the_class_is_marked(is_a_slip, path):
    with running(path, free_classes="road", class_costs="road=5") as session:
        teach(session, road=GROUND)
        session.rename("road", "street").result(60)
        session.set_free("street", not is_a_slip).result(60)
    with running(path, free_classes="road", class_costs="road=9") as session:
        entry = session.snapshot().table.get("street")
        assert (entry.is_free, entry.cost) == (not is_a_slip, 9)
