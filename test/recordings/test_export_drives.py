"""`ocl3dss segment` on the files of a drive: obstacles, fusion, maps and sequences."""

import json
import shutil
import sys
from pathlib import Path

import laspy
import numpy as np
import pytest
from scipy.spatial import KDTree
from toy_drive import (
    NAMES,
    TRUTH,
    WORLD,
    driven,
    moved,
    pose,
    save_model,
    seen_from,
    write_sequence,
)

from ocl3dss_ros import UNLABELLED
from ocl3dss_ros.cli import main
from ocl3dss_ros.io.cloud_files import read_cloud


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("learner") / "saved")


@pytest.fixture
def segment(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_sequence(tmp_path / "07", (0, 2, 3))
    return lambda command: main(["segment", str(saved), *command.split()])


def points_of(name):
    return read_cloud(Path(name)).points


@pytest.mark.parametrize("kind", ["ply", "pcd", "npy", "laz"])
def test_only_free_classes_add_obstacles(segment, kind):
    assert segment(f"07/velodyne/000000.bin --output a.{kind}") == 0
    assert segment(f"07/velodyne/000000.bin --output b.{kind} --free-classes ROAD") == 0
    assert "obstacle" not in points_of(f"a.{kind}").dtype.names
    points = points_of(f"b.{kind}")
    assert points["obstacle"].dtype == points["reason"].dtype == np.uint8
    assert points["obstacle"][TRUTH != 1].all() and points["obstacle"][TRUTH == 1].mean() < 0.3


def test_a_las_with_an_intensity_of_fractions_is_read_with_it(segment):
    assert segment("07/velodyne/000000.bin --output a.las --keep-fields intensity") == 0
    written = read_cloud(Path("07/velodyne/000000.bin")).scan.intensity
    assert "input_intensity" in laspy.read("a.las").point_format.dimension_names
    np.testing.assert_array_equal(read_cloud(Path("a.las")).scan.intensity, written)


def test_a_survey_keeps_its_old_obstacles(segment):
    assert segment("07/velodyne/000000.bin --output a.las --free-classes road") == 0
    assert segment("a.las --output b.las --keep-fields all") == 0
    assert segment("b.las --output c.las --free-classes road --free-confidence 1") == 0
    first, second, third = (laspy.read(f"{name}.las") for name in "abc")
    assert "input_obstacle" not in second.point_format.dimension_names
    assert first["obstacle"].tolist() == third["input_obstacle"].tolist()


def test_the_robots_own_returns_keep_their_place_and_get_no_label(segment):
    flags = "--min-range 1 --body-box -9,3,-9,9,9,9"
    assert segment(f"07/velodyne/000000.bin --output a.npy {flags}") == 0
    scan, points, _ = read_cloud(Path("a.npy"))
    is_own = (np.linalg.norm(WORLD.xyz, axis=1) < 1) | (TRUTH == 2)
    np.testing.assert_array_equal(points["label"] == UNLABELLED, is_own)
    np.testing.assert_array_equal(scan.xyz, WORLD.xyz)


@pytest.mark.parametrize("name", ["map.ply", "out/map.laz"])
def test_the_map_is_the_scene(segment, name, caplog):
    assert segment(f"07 --output out --map {name}") == 0 and not caplog.text
    scan, points, _ = read_cloud(Path(name))
    gaps, nearest = KDTree(WORLD.xyz).query(scan.xyz)
    assert gaps.max() < 0.25 and len(TRUTH) / 3 < len(scan) <= 1.2 * len(TRUTH)
    assert (points["label"] == TRUTH[nearest]).mean() > 0.9


def test_a_jump_in_the_poses_is_named(segment, caplog):
    poses = np.loadtxt("07/poses.txt")
    poses[3, 3] += 50
    np.savetxt("07/poses.txt", poses)
    assert segment("07 --output out --format kitti --map map.npy") == 0
    assert "may not fit together" in caplog.text and "first at scan 2" in caplog.text


def test_each_folder_is_a_drive_of_its_own(segment):
    for name, frame in (("9", 0), ("10", 2)):
        Path("07/velodyne", f"{frame:06d}.bin").rename(f"07/velodyne/scan{name}.bin")
    Path("07/velodyne/000003.bin").unlink()
    Path("07/times.txt").unlink()
    Path("07/calib.txt").unlink()
    np.savetxt("07/poses.txt", [driven(frame)[:3].ravel() for frame in (0, 2)])
    shutil.copytree("07", "both/a"), shutil.copytree("07", "both/b")
    assert segment("both --output fused --fuse") == segment("07 --output plain") == 0
    first, second, plain = (
        [points_of(f"{folder}/velodyne/scan{n}.ply")["confidence"].tolist() for n in (9, 10)]
        for folder in ("fused/a", "fused/b", "plain")
    )
    assert first == second and first[1] != plain[1]


@pytest.mark.parametrize(
    ("flags", "fault"),
    [
        ("--free-classes rood", "free_classes: unknown class 'rood': did you mean 'road'?"),
        ("--map m.ply --fuse false", "leave out --fuse false"),
        ("--map m.csv", "has no format of a map"),
        ("--map old.npy", "never overwritten"),
        ("--map out/velodyne/000000.ply", "also the name of an output"),
        ("old.npy --map m.ply", "lie in 2 folders"),
        ("--format kitti --output 07", "never overwritten"),
        ("--format kitti --output a.ply", "leave .ply out"),
        ("--format kitti --min-range 99", "3 cloud(s) of"),
    ],
)
def test_a_refusal_writes_nothing(segment, tmp_path, capsys, flags, fault):
    np.save("old.npy", WORLD.xyz)
    before = sorted(tmp_path.rglob("*"))
    assert segment(f"--output out 07 {flags}") == 2 and fault in capsys.readouterr().err
    assert sorted(tmp_path.rglob("*")) == before


def test_poses_are_read_only_when_they_are_needed(segment, capsys, monkeypatch):
    Path("07/poses.txt").write_text("1 2 3")
    assert segment("07 --output a") == 0
    assert segment("07 --output b --fuse") == 2 and "poses.txt has 1" in capsys.readouterr().err
    Path("07/poses.txt").unlink()
    monkeypatch.setitem(sys.modules, "kiss_icp", None)  # As if it were not installed.
    assert segment("07 --output b --fuse") == 2 and "KISS-ICP" in capsys.readouterr().err
    assert not Path("b").exists()


def test_flags_without_effect_get_a_warning(segment, caplog):
    assert segment("07 --output a --free-confidence 0 --odom-topic a --keep-topics all") == 0
    assert segment("07 --output b --format kitti --free-classes road") == 0
    assert [text.removesuffix(": leave it out") for text in caplog.messages] == [
        "free-confidence has no effect without free-classes",
        "odom-topic has no effect on files",
        "keep-topics has no effect on files",
        "free-classes has no effect on format kitti",
    ]


def test_a_sequence_is_level_and_valid_and_a_benchmark_reads_it(segment):
    sensors = [driven(frame) @ pose(x=180) for frame in range(3)]
    Path("in").mkdir()
    for number, sensor in enumerate(sensors):
        np.save(f"in/{number}.npy", np.vstack([seen_from(sensor), [np.nan] * 4, [0] * 4]))
    np.savetxt("in/poses.txt", [sensor[:3].ravel() for sensor in sensors])
    assert segment("in --output out --format kitti --up -z") == 0
    points = np.fromfile("out/sequences/00/velodyne/000002.bin", "<f4").reshape(-1, 4)
    last = np.loadtxt("out/sequences/00/poses.txt")[2].reshape(3, 4)
    np.testing.assert_allclose(moved(last, points[:, :3]), WORLD.xyz, atol=1e-5)
    np.testing.assert_allclose(points[:, 2], WORLD.xyz[:, 2], atol=1e-5)
    labels = np.fromfile("out/sequences/00/labels/000002.label", "<u4")
    assert (labels == np.array([1000, 40, 81])[TRUTH]).mean() > 0.9
    flags = "--dataset semantickitti --data out --output run --features 64 --threads 1"
    assert main(["benchmark", *flags.split()]) == 0
    results = json.loads(Path("run/results.json").read_text())
    assert results["classes"] == [*NAMES[:3]] and results["miou"][-1] > 0.8


def test_a_sequence_keeps_its_number_and_is_whole_or_absent(segment, capsys):
    assert segment("07 --output out --format kitti") == 0
    assert np.loadtxt("out/sequences/07/times.txt").tolist() == [0, 0.22, 0.33]
    Path("07/velodyne/000003.bin").write_bytes(b"cut")
    assert segment("07 --output none --format kitti") == 2
    assert "000003.bin" in capsys.readouterr().err and not Path("none").exists()


def test_a_cloud_that_two_inputs_hold_is_written_for_both(tmp_path):
    folder, model = write_sequence(tmp_path / "in", [0]), save_model(tmp_path / "model")
    sources = [str(folder), str(folder / "velodyne")]
    assert main(["segment", str(model), *sources, "--output", str(tmp_path / "out")]) == 0
    assert len([*(tmp_path / "out").rglob("000000.ply")]) == 2
