"""What the commands say and do about starters and kinds of places."""

from shutil import copy

import pytest
from model_files import saved, small
from places import clear_scan
from teaching_scene import BOX, SCAN

from ocl3dss_ros import Learner
from ocl3dss_ros.cli import main
from ocl3dss_ros.io.cloud_files import write_cloud
from ocl3dss_ros.io.pointcloud2 import scan_fields
from ocl3dss_ros.learner.starters import STARTERS


@pytest.fixture(autouse=True)
def room(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scan, labels = clear_scan("indoor")
    write_cloud(tmp_path / "room.ply", scan_fields(scan) | {"label": labels})


@pytest.mark.parametrize(("starter", "count"), [("field", 1), ("indoor", 0)])
def test_segment_says_once_that_a_cloud_is_another_starters(starter, count, caplog):
    copy("room.ply", "hall.ply")
    assert main(["segment", starter, "room.ply", "hall.ply", "--output=out", "--threads=1"]) == 0
    assert caplog.text.count("the starter indoor may suit it") == count


def test_learn_gives_a_new_model_the_indoor_voxel_unless_one_is_given(caplog, recwarn):
    def voxel_size(*flags):
        assert main(["learn", "room.ply", "--features=64", "--threads=1", *flags]) == 0
        return Learner.load(flags[1]).settings.voxel_size

    for _ in range(2):
        assert voxel_size("--checkpoint", "model") == STARTERS["indoor"].voxel_size
    assert voxel_size("--checkpoint", "own", "--voxel-size=0.2") == 0.2
    assert not any("indoor" in str(warning.message) for warning in recwarn)
    assert caplog.text.count("so the new model gets voxels") == 1


def test_info_describes_a_pretrained_model(capsys):
    assert main(["info", "indoor"]) == 0
    text = capsys.readouterr().out
    assert "pretrained network" in text and "ceiling" in text and "descriptors" not in text


def test_merging_with_a_geometric_model_names_the_remedy(capsys):
    for name in ("geometric", "pretrained"):
        learner = small(backbone=name)
        learner.teach(SCAN, BOX, "box")
        saved(learner, name)
    assert main(["merge", "geometric", "pretrained", "--output=both"]) == 2
    assert "give backbone geometric to the new robots" in capsys.readouterr().err
