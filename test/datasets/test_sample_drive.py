"""The sample drive and its bag."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import KDTree
from toy_drive import moved

from bags.make_drive import sample_drive
from ocl3dss_ros import Settings
from ocl3dss_ros.datasets.synthetic.street import CLASS_ID
from ocl3dss_ros.frames.tf import Frames
from ocl3dss_ros.recordings.recording import open_recording

SCRIPT = str(Path(__file__).resolve().parents[2] / "bags" / "make_drive.py")


@pytest.fixture(scope="module")
def drive():
    return [*sample_drive(3)]


@pytest.fixture
def make_drive(monkeypatch):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", [SCRIPT, *map(str, arguments)])
        runpy.run_path(SCRIPT, run_name="__main__")

    return run


def test_a_scan_shows_every_class(drive):
    labels = drive[0].labels
    assert 55_000 < len(labels) < 65_000
    assert min((labels == number).sum() for number in CLASS_ID.values()) > 200


def test_the_car_moves_forward_and_its_poses_make_the_scans_fit(drive):
    first, _, last = drive
    step = np.linalg.inv(first.pose) @ last.pose
    np.testing.assert_allclose(step[:3, 3], (1.6, 0, 0), atol=0.1)
    old, new = (each.scan.xyz[each.labels == CLASS_ID["pole"]] for each in (first, last))
    assert np.median(KDTree(old).query(moved(step, new))[0]) < 0.1


def test_the_bag_holds_the_same_scans_and_poses(drive, make_drive, tmp_path):
    make_drive(tmp_path / "bag", "--scans", 2)
    frames = Frames(Settings(), pytest.fail)
    with open_recording(tmp_path / "bag", Settings(topic="/points"), pytest.fail) as recording:
        steps = [*recording.steps(0, frames)]
    assert [step.title for step in steps] == ["0.0 s", "0.1 s"]
    assert (frames.fixed_frame("lidar"), frames.body_frame("lidar")) == ("odom", "base_link")
    for step, (scan, _, _, pose) in zip(steps, drive, strict=False):
        (cloud,) = step.clouds
        np.testing.assert_array_equal(cloud.scan.xyz, scan.xyz)
        np.testing.assert_allclose(cloud.scan.intensity, scan.intensity, atol=1e-6)
        found = frames.between("odom", cloud.frame, cloud.stamp)
        np.testing.assert_allclose(found, pose, atol=1e-9)


def test_a_used_folder_and_a_bad_count_are_refused(make_drive, tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(SystemExit, match="never overwritten"):
        make_drive(tmp_path)
    with pytest.raises(SystemExit, match="scans: give 1 to 60, not 0"):
        make_drive(tmp_path / "bag", "--scans", 0)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
