"""`ocl3dss segment --objects`: instances in each format, and the table of tracks."""

import csv
from pathlib import Path

import numpy as np
import pytest
from toy_drive import Recorder, read_bag
from traffic import crossing, driven, on_mover, untaught

from ocl3dss_ros import Learner, Pipeline
from ocl3dss_ros.cli import main
from ocl3dss_ros.frames import estimator
from ocl3dss_ros.io.cloud_files import read_cloud
from ocl3dss_ros.io.pointcloud2 import fields_of
from ocl3dss_ros.recordings import tracks

DRIVE = crossing(4)
FORMULA = '=1+"2"'


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    learner = untaught()
    sweep = DRIVE[0]
    learner.teach(sweep.scan, sweep.xyz[sweep.on_ground][-300], "road")
    learner.teach(sweep.scan, sweep.xyz[~sweep.on_ground & ~sweep.moving][50], "car")
    learner.teach(sweep.scan, on_mover(sweep), FORMULA)
    learner.save(path := tmp_path_factory.mktemp("learner") / "saved")
    return path


@pytest.fixture(scope="module")
def expected(saved):
    return driven(DRIVE, Pipeline(Learner.load(saved), objects=True))


@pytest.fixture
def segment(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("drive").mkdir()
    for number, sweep in enumerate(DRIVE):
        np.save(f"drive/{number}.npy", np.column_stack([sweep.xyz, sweep.intensity]))
    np.savetxt("drive/poses.txt", [sweep.pose[:3].ravel() for sweep in DRIVE])
    np.savetxt("drive/times.txt", [sweep.stamp for sweep in DRIVE])
    return lambda command: main(["segment", str(saved), *command.split(), "--objects"])


def rows_of(file):
    with open(file, newline="", encoding="utf-8") as lines:
        return [*csv.DictReader(lines)]


@pytest.mark.parametrize("kind", ["ply", "pcd", "npy", "laz"])
def test_files_have_what_python_gives(segment, expected, kind):
    assert segment(f"drive --output out --format {kind}") == 0
    points = read_cloud(Path(f"out/3.{kind}")).points
    for name in ("label", "instance", "moving"):
        np.testing.assert_array_equal(points[name], expected[3].fields[name])
    rows = rows_of("out/tracks.csv")
    assert len(rows) == sum(len(result.objects) for result in expected)
    (row,) = [row for row in rows if row["cloud"] == f"3.{kind}" and row["moving"] == "1"]
    assert (row["class"], row["stamp"], row["age"]) == (f"'{FORMULA}", "0.600000000", "0.6")
    figures = [float(row[name]) for name in ("x", "y", "vx", "vy", "yaw")]
    np.testing.assert_allclose(figures, (7, 1.34, 0, 1.4, np.pi / 2), atol=0.25)


@pytest.mark.parametrize(
    ("kind", "file"), [("label", "3.label"), ("kitti", "sequences/00/labels/000003.label")]
)
def test_label_files_have_the_instance_in_their_upper_half(segment, expected, kind, file):
    assert segment(f"drive --output out --format {kind}") == 0
    entries = np.fromfile(f"out/{file}", "<u4")
    np.testing.assert_array_equal(entries >> 16, expected[3].instance)
    np.testing.assert_array_equal(entries & 0xFFFF == 10, expected[3].labels == 1)


def test_ids_beyond_16_bits_take_those_of_tracks_that_have_gone(segment, monkeypatch, caplog):
    monkeypatch.setattr(tracks, "_MAX_SHORT_ID", 5)
    monkeypatch.setattr(estimator, "find_spec", lambda _: None)
    Path("drive/poses.txt").unlink()
    assert segment("drive --output out --format label") == 0
    assert "its objects are not tracked" in caplog.text
    last = [row for row in rows_of("out/tracks.csv") if row["cloud"] == "3.label"]
    sizes = np.bincount(np.fromfile("out/3.label", "<u4") >> 16)
    assert min(int(row["id"]) for row in last) > 5 >= len(sizes) - 1
    assert [sizes[int(row["label_id"])] for row in last] == [int(row["points"]) for row in last]


def test_a_bag_gets_the_fields_and_the_table(segment, expected):
    with Recorder(Path("bag")) as bag:
        for number, sweep in enumerate(DRIVE):
            bag.transform(2 * number, sweep.pose, ("odom", "lidar"))
            bag.cloud(2 * number, np.column_stack([sweep.xyz, sweep.intensity]))
    assert segment("bag --output out") == 0
    last = fields_of(read_bag(Path("out"))[1]["/segmented"][-1][2])
    np.testing.assert_array_equal(last["moving"], expected[3].moving)
    assert {(row["cloud"], row["frame"]) for row in rows_of("out/tracks.csv")} == {
        ("/points", "odom")
    }


def test_times_before_zero_are_kept_and_missing_ones_are_named(segment, caplog):
    np.savetxt("drive/times.txt", [sweep.stamp - 0.6 for sweep in DRIVE])
    assert segment("drive --output early") == 0 and "times.txt" not in caplog.text
    assert rows_of("early/tracks.csv")[0]["stamp"] == "-0.600000000"
    Path("drive/times.txt").unlink()
    assert segment("drive --output untimed") == 0 and "has no times.txt" in caplog.text


def test_one_file_has_its_table_beside_it_which_is_never_overwritten(segment, capsys):
    assert segment("drive/0.npy --output one.ply") == 0
    rows = rows_of("one.tracks.csv")
    assert {row["cloud"] for row in rows} == {"one.ply"}
    assert segment("drive/1.npy --output one.pcd") == 2
    assert "one.tracks.csv exists" in capsys.readouterr().err
    assert rows_of("one.tracks.csv") == rows and not Path("one.pcd").exists()
