"""What 0.2.0 stored in its new formats. Every later release passes these."""

import json
import shutil
import tarfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from live_parts import opened

from ocl3dss_ros import Learner, Pipeline, Scan
from ocl3dss_ros.cli import main
from ocl3dss_ros.session.recorded import recorded_session
from ocl3dss_ros.session.status import Status

FOLDER = Path(__file__).with_name("0.2.0")
STORED = dict(np.load(FOLDER / "scans.npz"))
SCANS = [Scan(STORED[f"xyz_{number}"], STORED[f"intensity_{number}"]) for number in range(3)]
CONTENTS = json.loads((FOLDER / "contents.json").read_text())
BACKBONES = ["geometric", "pretrained"]
SAVED_AGAIN = ["version_1", "version_2", "network"]
CAR, BUILDING = 0, 3
BY_PERSON, CHECKED = 5, 6


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(FOLDER / "files.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(autouse=True)
def among_the_files(unpacked, monkeypatch):
    monkeypatch.chdir(unpacked)


def ocl3dss(*arguments):
    assert main([*map(str, arguments)]) == 0


def agreement(learner, confidence):
    """Another processor rounds otherwise, which can tip a near tie."""
    return np.mean(np.abs(learner.predict(SCANS[2]).confidence - confidence) < 1e-3)


def assert_is(learner, name):
    for part in ("classes", "learned", "clicks"):
        assert json.loads(json.dumps(getattr(learner, part))) == CONTENTS[name][part]
    assert np.mean(learner.predict(SCANS[2]).labels == STORED[name]) > 0.99
    assert agreement(learner, STORED[f"{name}_confidence"]) > 0.95


def learned_names(learner):
    return {learner.classes[number].name for number in learner.learned}


def scores_on(data, folder, *flags):
    ocl3dss("score", "geometric.safetensors", data, "--output", folder / "scores.json", *flags)
    return json.loads((folder / "scores.json").read_text())


@pytest.mark.parametrize("name", [*BACKBONES, "merged", "upgraded", *SAVED_AGAIN])
def test_a_model_opens_whole_predicts_the_same_and_goes_on_learning(name, tmp_path, capsys):
    Learner.load(f"{name}.safetensors").save(path := tmp_path / name)
    assert_is(learner := Learner.load(path), name)
    ocl3dss("info", path)
    assert CONTENTS[name]["id"] in capsys.readouterr().out
    assert learner.teach(SCANS[2], SCANS[2].xyz[0], "new").name in learned_names(learner)


@pytest.mark.parametrize("name", BACKBONES)
def test_a_model_keeps_its_marks_its_mounting_and_each_source_apart(name):
    learner = Learner.load(f"{name}.safetensors")
    kept = learner.settings
    assert (kept.free_classes, kept.class_costs) == ("road", "road=10")
    assert (kept.words, kept.min_range) == ("vegetation=tree|bush", 1)
    for source in ("yard", "camera", "drive", "labels"):
        assert agreement(learner, STORED[f"{name}_without_{source}"]) < 0.9
        learner.unlearn(source)
        assert agreement(learner, STORED[f"{name}_without_{source}"]) > 0.95
    assert learned_names(learner) == {"building", "Gehweg ä", "car"}


@pytest.mark.parametrize("name", BACKBONES)
def test_a_click_and_a_mark_hold_on_their_cloud_and_travel_to_the_next(name):
    pipeline = Pipeline(Learner.load(f"{name}.safetensors"))
    for number in (1, 2):
        result = pipeline.process(SCANS[number], STORED[f"pose_{number}"])
        set_by = STORED[f"{name}_set_by_{number}"]
        is_same = result.labels == STORED[f"{name}_corrected_{number}"]
        is_same &= result.set_by == set_by
        assert is_same.mean() > 0.99 and is_same[set_by > 0].mean() > 0.95
        assert is_same[set_by == BY_PERSON].all()


def test_a_merges_journal_keeps_its_edits_and_who_made_them(tmp_path):
    ocl3dss("merge", "geometric.safetensors", "merged.safetensors", "--output", tmp_path / "again")
    again = Learner.load(tmp_path / "again")
    assert [click.name for click in again.clicks] == ["car", "path"]
    assert "lawn" in learned_names(again)
    assert agreement(again, STORED["merged_confidence"]) > 0.95
    ocl3dss("merge", "merged.safetensors", "--without=second", "--output", tmp_path / "first")
    names = learned_names(Learner.load(tmp_path / "first"))
    assert "terrain" in names and not {"lawn", "path"} & names


def test_a_revision_is_listed_and_restored(tmp_path, capsys):
    model = shutil.copy("upgraded.safetensors", tmp_path)
    shutil.copytree("upgraded.safetensors.revisions", f"{model}.revisions")
    ocl3dss("revisions", model)
    (row,) = [line for line in capsys.readouterr().out.splitlines() if "upgrade-1" in line]
    assert CONTENTS["version_2"]["id"] in row
    ocl3dss("restore", model, 1)
    assert_is(Learner.load(model), "version_2")


def test_a_robots_note_keeps_its_mounting(tmp_path):
    shutil.copy(".robot.safetensors.json", tmp_path)
    opener, learner = opened(shutil.copy("geometric.safetensors", tmp_path / "robot.safetensors"))
    with closing(opener.store):
        assert (learner.settings.up, learner.settings.min_range) == ("x", 2.5)


@pytest.mark.parametrize("recording", ["drive", "bag"])
def test_a_moved_recording_finds_its_model_and_its_checked_scan(recording, tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_HOME", str(shutil.copytree("home", tmp_path / "home")))
    with recorded_session(Path(recording), {}, None, Status(print, print)) as session:
        assert session.store.path == tmp_path / CONTENTS["own_checkpoints"][recording]
        assert [click.name for click in session.learner.clicks] == ["road", "villa"]
    ocl3dss("segment", session.store.path, "drive/0.npy", "--output", tmp_path / "checked.npy")
    points = np.load(tmp_path / "checked.npy")
    assert set(points["set_by"]) == {CHECKED}
    names = [info.name for info in session.learner.classes]
    marked = np.flatnonzero(STORED["truth_0"] == BUILDING)[50:]  # The first 50 were erased.
    assert set(points["label"][marked]) == {names.index("villa")}


@pytest.mark.parametrize("export", ["ply", "pcd", "laz", "npy", "kitti", "segmented"])
def test_an_export_is_read_with_its_classes_names(export, tmp_path):
    scores = scores_on(export, tmp_path)
    assert scores["clouds"] == 2
    assert scores["points"]["Gehweg ä"] and scores["iou"]["road"] > 90
    assert scores["points"]["car"] >= np.count_nonzero(STORED["truth_1"] == CAR)


@pytest.mark.parametrize("data", ["drive", "ply", "npy"])
def test_earlier_scores_are_replaced_by_the_same_also_from_an_exports_input_labels(data, tmp_path):
    stored = json.loads(Path(shutil.copy("scores.json", tmp_path)).read_text())
    flags = [] if data == "drive" else ["--label-field=input_label"]
    scores = scores_on(data, tmp_path, *flags)
    assert scores.keys() >= stored.keys()
    assert scores["points"] == stored["points"]
    assert scores["iou"] == pytest.approx(stored["iou"], abs=2)
