"""A recording finds its work by its content."""

import shutil
from zlib import crc32

import numpy as np
import pytest
from live_parts import SMALL, message
from nodes import wait_until
from teaching_scene import SCAN

from ocl3dss_ros.io.bags.writing import new_bag
from ocl3dss_ros.io.pointcloud2 import scan_fields
from ocl3dss_ros.recordings.recording import open_recording
from ocl3dss_ros.session.known_recordings import recognise, remember
from ocl3dss_ros.session.recorded import recorded_session
from ocl3dss_ros.session.status import Status
from ocl3dss_ros.settings import Settings


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_HOME", str(tmp_path / "home"))


def folder(path, *shifts, first=1):
    path.mkdir(exist_ok=True)
    for number, shift in enumerate(shifts, first):
        np.save(path / f"{number}.npy", SCAN.xyz + shift)
    return path


def bag(path, *shifts):
    with new_bag(path) as writer:
        for second, shift in enumerate(shifts, 1):
            writer.write("/points", second * 10**9, message(scan_fields(SCAN[shift:]), second))
    return path


def model_of(path):
    with open_recording(path, Settings(), print) as recording:
        known = recognise(recording, None, print)
    remember(known, known.own_checkpoint)
    known.own_checkpoint.touch()
    return known.own_checkpoint


@pytest.mark.parametrize("is_given", [False, True])
def test_a_renamed_recording_has_its_clicks_at_their_steps(tmp_path, is_given):
    flags = {**SMALL, "checkpoint": tmp_path / "model"} if is_given else SMALL
    data = folder(tmp_path / "monday", 0, 1)
    with recorded_session(data, flags, None, Status(print, print)) as session:
        drawing = session.display.drawings.of(wait_until(lambda: session.display.current("")))
        session.teach("ground", drawing.number, 0).result(60)
        name = session.state()["source"]["name"]
    moved = data.rename(tmp_path / "car park")
    with recorded_session(moved, flags, None, Status(print, print)) as session:
        assert len(session.learner.clicks) == 1
        assert session.state()["source"]["name"] == name
        assert session.snapshot().clicks[0].note["stop"] == [name, 0]


@pytest.mark.parametrize("write", [folder, bag])
def test_a_copy_shares_the_model_and_one_that_begins_alike_does_not(tmp_path, write):
    model = model_of(write(tmp_path / "a", 0, 1, 2))
    assert model_of(shutil.copytree(tmp_path / "a", tmp_path / "copy")) == model
    assert model_of(write(tmp_path / "other", 0, 1, 3)) != model
    assert model_of(write(tmp_path / "longer", 0, 1, 2, 4)) != model
    assert model_of(tmp_path / "a") == model


def test_a_single_file_is_known_under_any_name(tmp_path):
    model = model_of(file := folder(tmp_path / "a", 0, 1) / "1.npy")
    assert model_of(file.rename(tmp_path / "x.npy")) == model != model_of(tmp_path / "a/2.npy")


def test_a_folder_may_gain_and_lose_files(tmp_path):
    model = model_of(data := folder(tmp_path / "a", 0, 1, 2))
    (data / "1.npy").unlink()
    assert model_of(folder(data, 3, first=4)) == model
    assert model_of(folder(data.rename(tmp_path / "b"), 9, first=0)) == model


def test_other_clouds_in_its_place_leave_its_work_alone(tmp_path, capsys):
    model = model_of(data := folder(tmp_path / "a", 0, 1))
    moved = data.rename(tmp_path / "b")
    other = model_of(folder(data, 5, 6))
    assert f"--checkpoint {model}" in capsys.readouterr().out
    assert model_of(moved) == model != other == model_of(data)


def test_an_earlier_versions_model_opens_and_then_follows_its_recording(tmp_path, capsys):
    data = folder(tmp_path / "a", 0, 1)
    old = tmp_path / f"home/ocl3dss/a-{crc32(bytes(data.resolve())):08x}.safetensors"
    old.parent.mkdir(parents=True)
    old.touch()
    assert model_of(folder(tmp_path / "new", 7)) != old
    assert "under another name" in capsys.readouterr().out
    assert model_of(data) == old == model_of(data.rename(tmp_path / "b"))
