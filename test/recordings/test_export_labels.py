"""What an export says about its labels, and what becomes of the input's own."""

import os
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

import laspy
import numpy as np
import pytest
from toys import toy_scan

from ocl3dss_ros import UNLABELLED, Learner, Pipeline, Settings
from ocl3dss_ros.cli import main
from ocl3dss_ros.core.classes import SKIPPED, new_class
from ocl3dss_ros.datasets import open_dataset
from ocl3dss_ros.errors import InputError
from ocl3dss_ros.frames.tf import Frames
from ocl3dss_ros.io.bags import messages
from ocl3dss_ros.io.bags.writing import new_bag
from ocl3dss_ros.io.class_lists import read_class_list
from ocl3dss_ros.io.cloud_files import read_cloud, write_cloud
from ocl3dss_ros.recordings import formats
from ocl3dss_ros.recordings.existing import ExistingLabels
from ocl3dss_ros.recordings.labelled import labelled_scans
from ocl3dss_ros.recordings.recording import open_recording

SCAN, IDS = toy_scan(points=40)
TRUTH = np.minimum(IDS, 2).astype("u2")
AXES = dict(zip("xyz", SCAN.xyz.T, strict=True))
SET_BY = (np.arange(len(SCAN)) % 7).astype("u1")
NAMES = {"a": ["gone", 'crate # "é"', "road", "building", "unlearned"], "b": ["x", "y", "z", "w"]}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for model, names in NAMES.items():
        settings = Settings(dataset="none", classes=",".join(names), features=64, threads=1)
        learner = Learner(settings)
        learner.learn(SCAN[:5], np.zeros(5, int))
        learner.learn(SCAN, TRUTH + 1)
        learner.forget(names[0])
        learner.save(folder / model)
    return folder


@pytest.fixture
def segment(models, tmp_path, monkeypatch):
    """It runs the command, with results in which a person has set some points."""
    monkeypatch.chdir(tmp_path)
    run = Pipeline.run
    monkeypatch.setattr(Pipeline, "run", lambda *given: replace(run(*given), set_by=SET_BY))
    write_cloud(tmp_path / "in/a.ply", AXES)

    def segment(source, output, *flags, model="a"):
        arguments = [str(models / model), source, "--output", output, "--unknown", "false"]
        assert main(["segment", *arguments, *flags]) == 0

    return segment


def named(labels, table):
    return [table[label].name if label < len(table) else None for label in labels]


def learned(path, **settings):
    """Each cloud's names, as `learn` and `score` read them."""
    scans = labelled_scans([Path(path)], Settings(dataset="none", **settings), print)
    return [named(each.labels, each.table) for each in scans]


def opened(path, **values):
    """Each cloud's names as `label` reads them, or None."""
    settings = Settings(dataset="none", **values)
    with open_recording(Path(path), settings, print) as recording:
        existing = ExistingLabels(recording, settings, print)
        found = [
            existing.of(step.clouds[0]) for step in recording.steps(0, Frames(Settings(), print))
        ]
    return [each and named(*each) for each in found]


def predicted(model="a"):
    return [NAMES[model][label + 1] for label in TRUTH]


def sequence(raw):
    """One scan with a pose and these labels, whose first point is invalid."""
    folder = Path("kitti/sequences/03")
    points = np.column_stack([SCAN.xyz, SCAN.intensity]).astype("<f4")
    points[0] = 0
    for name, values in (("velodyne/0.bin", points), ("labels/0.label", raw.astype("<u4"))):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        values.tofile(folder / name)
    (folder / "poses.txt").write_text("1 0 0 0 0 1 0 0 0 0 1 0\n")
    return folder


@pytest.mark.parametrize("kind", ["ply", "pcd", "npy", "laz"])
def test_a_file_names_its_classes_and_who_set_them(segment, kind):
    segment("in/a.ply", f"b.{kind}")
    assert learned(f"b.{kind}") == opened(f"b.{kind}") == [predicted()]
    assert read_cloud(Path(f"b.{kind}")).points["set_by"].tolist() == SET_BY.tolist()
    assert read_class_list(Path(f"b.{kind}.classes.txt")).by_id[4].name == "unlearned"


def test_no_list_lies_where_two_models_share_a_folder(segment, caplog):
    segment("in", "out")
    first = Path("out/classes.txt").read_text()
    segment("in", "out", "--format", "npy")
    assert not caplog.messages
    segment("in", "out", "--format", "pcd", model="b")
    assert Path("out/classes.txt").read_text() == first
    assert learned("out") == opened("out") == [predicted(), predicted("b"), predicted()]
    data = open_dataset(Settings(dataset="folder", data="out"))
    assert named(data.read(data.train[1])[1], data.classes) == [None] * len(SCAN)
    Path("out/a.pcd").unlink()
    segment("in", "out", "--format", "pcd")
    assert learned("out") == [predicted()] * 3
    segment("in/a.ply", "in/", "--format", "npy")
    assert not Path("in/classes.txt").exists() and learned("in/a.npy") == [predicted()]


def test_a_users_list_is_never_overwritten(segment, models, refused):
    Path("b.ply.classes.txt").write_text("mine")
    assert "some other file" in refused("segment", models / "a", "in/a.ply", "--output", "b.ply")


def test_a_sequence_keeps_its_labels_in_every_format(segment, caplog):
    raw = np.array([252, 60, 99])[TRUTH] | np.arange(len(SCAN)) << 16
    sequence(raw)
    assert opened("kitti") == [[["car", "lane-marking", "other-object"][n] for n in TRUTH]]
    segment("kitti", "again", "--format", "kitti", "--map", "map.las")
    folder = Path("again/sequences/03")
    assert np.fromfile(folder / "input_labels/000000.label", "<u4").tolist() == raw[1:].tolist()
    assert read_class_list(folder / "input_labels/classes.txt").by_id[252].name == "moving-car"
    assert (folder / "set_by/000000.set_by").read_bytes() == SET_BY[1:].tobytes()
    assert learned("again") == opened("again") == [predicted()[1:]]
    assert learned("map.las") == [[NAMES["a"][n] for n in laspy.read("map.las").label]]
    segment("kitti", "files")
    points = read_cloud(Path("files/sequences/03/velodyne/0.ply")).points
    assert (points["input_instance"].astype(int) << 16 | points["input_label"] == raw).all()
    assert learned("files", label_field="input_label")[0][-1] == "moving-car"
    assert not caplog.messages
    segment("kitti", "kept", "--format", "label")
    assert "no room for the labels" in caplog.messages[-1]
    assert Path("kept/sequences/03/set_by/0.set_by").read_bytes() == SET_BY.tobytes()
    listed = read_class_list(Path("kept/sequences/03/predictions/classes.txt")).by_id
    ids = np.fromfile("kept/sequences/03/predictions/0.label", "<u4")
    assert {listed[raw].name for raw in ids[ids > 0]} == {"road", "building"}


def test_damaged_labels_are_named_and_stop_no_export(segment, caplog):
    sequence(np.full(5, 40))
    with pytest.raises(InputError, match="has 5 labels"):
        opened("kitti")
    segment("kitti", "out")
    assert "labels are not kept" in caplog.text


def test_a_field_of_labels_is_kept_twice_over(segment):
    write_cloud(Path("in/b.npy"), AXES | {"class": np.array([7, 9, -1])[TRUTH]})
    write_cloud(Path("in/c.npy"), AXES | {"label": np.zeros(len(SCAN))})
    Path("in/classes.txt").write_text("7 mud")
    theirs = [["mud", "class 9", None][n] for n in TRUTH]
    assert opened("in") == [None, theirs, None]
    segment("in", "out", "--format", "ply")
    assert opened("out", label_field="input_label") == [None, theirs, None]
    segment("out/b.ply", "again.ply", model="b")
    assert opened("again.ply", label_field="input_label") == [predicted()]
    assert read_cloud(Path("again.ply")).points["input_input_label"][-1] in (7, 9, -1)


def test_a_bag_keeps_its_labels_and_their_names(segment):
    with new_bag(Path("bag")) as bag:
        bag.write_classes(1, [SKIPPED, new_class("mud", 0), new_class("hay", 1)])
        bag.write("/points", 1, messages.cloud(messages.header(1, "a"), AXES | {"label": TRUTH}))
    theirs = [[None, "mud", "hay"][n] for n in TRUTH]
    segment("bag", "out")
    assert opened("bag") == opened("out", label_field="input_label") == [theirs]
    assert opened("out") == learned("out") == [predicted()]
    with open_recording(Path("out"), Settings(), print) as recording:
        assert (
            next(recording.steps(0, Frames(Settings(), print))).clouds[0].points["set_by"] == SET_BY
        ).all()


@pytest.mark.parametrize(("point_format", "own_code"), [(3, 1), (6, 65)])
def test_las_is_classified_and_read_by_name(segment, point_format, own_code):
    cloud = laspy.LasData(laspy.LasHeader(version="1.4", point_format=point_format))
    cloud.xyz = SCAN.xyz
    cloud.classification = np.array([1, 2, 6], "u1")[TRUTH]
    cloud.header.vlrs.append(lookup := laspy.vlrs.known.ClassificationLookupVlr())
    lookup[6] = "barn"
    cloud.write("a.las")
    theirs = [[None, "ground", "barn"][n] for n in TRUTH]
    assert learned("a.las") == opened("a.las") == [theirs]
    segment("a.las", "out")
    after = laspy.read("out/a.las")
    assert list(after.classification) == np.array([own_code, 11, 6])[TRUTH].tolist()
    assert (after.input_classification == cloud.classification).all()
    assert learned("out", label_field="input_label") == [theirs]
    ours = [["crate e" if own_code > 1 else None, "road", "building"][n] for n in TRUTH]
    field = {"label_field": "classification"}
    assert learned("out", **field) == opened("out", **field) == [ours]


def test_only_formats_that_can_succeed_are_offered(segment, monkeypatch):
    def offered(data):
        return formats.formats_for(Path(data), Settings())

    sequence(np.full(len(SCAN), UNLABELLED))
    write_cloud(Path("far.ply"), AXES | {"x": SCAN.xyz[:, 0] + 5e5})
    segment("far.ply", "far.las")
    monkeypatch.setattr(formats, "has_estimator", lambda: True)
    assert "kitti" in offered("in") and "kitti" not in offered("far.ply") + offered("far.las")
    monkeypatch.setattr(formats, "has_estimator", lambda: False)
    assert "kitti" in offered("kitti") and "kitti" not in offered("in")
    assert formats.formats_with([new_class("mud", 0)], ["ply", "label"]) == ("ply",)
    assert formats.formats_with([new_class("Road", 0)], ["label"]) == ("label",)


@pytest.mark.parametrize(
    ("output", "kind", "cause"),
    [
        ("in", "ply", "exists"),
        ("in", "kitti", "exists"),
        ("new.ply", "kitti", "leave .ply out"),
        ("file", "ply", "is a file"),
        ("file/below", "ply", "cannot write"),
    ],
)
def test_an_output_is_refused_at_once(segment, output, kind, cause):
    Path("file").touch()
    formats.require_output(Path("in"), Path("new/folder"), kind)
    with pytest.raises(InputError, match=cause):
        formats.require_output(Path("in"), Path(output), kind)
    assert sorted(os.listdir()) == ["file", "in"]


@pytest.mark.parametrize("buffering", [1, -1])
def test_a_reader_that_leaves_stops_nothing(segment, buffering):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w", buffering) as pipe, redirect_stdout(pipe):
        segment("in", "out")
        assert sys.stdout is pipe
    assert learned("out") == [predicted()]
