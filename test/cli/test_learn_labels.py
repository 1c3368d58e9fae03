"""`ocl3dss learn` on labelled folders and bags."""

import json
import shutil

import numpy as np
import pytest
from formats_on_disk import write_s3dis, write_semantickitti
from toy_drive import Recorder, moved, pose
from toys import toy_scan

from ocl3dss_ros import Learner, Scan, Settings
from ocl3dss_ros.cli import main
from ocl3dss_ros.io.bags import messages
from ocl3dss_ros.io.cloud_files import write_cloud
from ocl3dss_ros.io.pointcloud2 import scan_fields

MODEL = "model.safetensors"
FLAGS = f"--checkpoint={MODEL}", "--features=64", "--threads=1"
SCAN, TRUTH = toy_scan()
SCAN = Scan(SCAN.xyz, SCAN.intensity.clip(0, 1).astype(np.float32))
NAMES = np.array(["car", "road", "never seen", "building"])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def learned(*arguments):
    assert main(["learn", *map(str, arguments), *FLAGS]) == 0
    return Learner.load(MODEL, unknown=False)


def accuracy(learner, scan=SCAN):
    names = np.array([info.name for info in learner.classes])
    return (names[learner.predict(scan).labels] == NAMES[TRUTH]).mean()


def write(path, labels=TRUTH, scan=SCAN, field="label"):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_cloud(path, {**scan_fields(scan), field: labels.astype(np.int32)})
    return path


def test_a_folder_gives_the_model_that_python_does(tmp_path, capsys):
    write(tmp_path / "data/a.ply")
    (tmp_path / "data/classes.txt").write_text("\ufeff" + "\r\n".join(NAMES))
    direct = Learner(Settings(dataset="none", features=64))
    direct.learn(SCAN, TRUTH)
    found = learned("data").predict(SCAN)
    np.testing.assert_array_equal(found.confidence, direct.predict(SCAN).confidence)
    assert "3  building  1 cloud  250 points" in capsys.readouterr().out


def test_a_model_is_extended_by_names_whatever_their_ids(tmp_path):
    write(tmp_path / "first/a.pcd", np.where(TRUTH == 1, 0, -1))
    write(tmp_path / "second/train/b.npy", np.choose(TRUTH, [70, 255, 255, 5]))
    (tmp_path / "second/classes.txt").write_text("5 building\n70 car\n")
    (tmp_path / "classes.txt").write_text("of other data\n")
    learned("first", "--classes=road")
    learner = learned("second/train")
    assert [info.name for info in learner.classes] == ["road", "building", "car"]
    assert accuracy(learner) > 0.95


def test_validation_is_left_out_unless_it_is_named(tmp_path, caplog):
    write_semantickitti(tmp_path / "kitti", {"00": [(SCAN, TRUTH)], "08": [(SCAN, TRUTH * 0 + 8)]})
    assert learned("kitti").learned == (0, 1, 3)
    assert "08, which is for validation" in caplog.text
    assert learned(*tmp_path.glob("kitti/**/08")).learned == (0, 1, 3, 8)
    write(tmp_path / "own/train/a.ply")
    write(tmp_path / "own/val/a.ply", TRUTH * 0 + 4)
    assert learned("own").learned == (0, 1, 3, 8)
    assert "their ids are taken as the model's" in caplog.text


@pytest.mark.parametrize("storage", ["mcap", "ros1"])
def test_a_bags_labels_meet_their_cloud_and_are_learned_upright(tmp_path, storage, caplog):
    mount = pose(x=90)
    points = np.column_stack([moved(mount.T, SCAN.xyz), SCAN.intensity]).astype("<f4")
    entries = [{"id": n, "name": name, "color": [n, 0, 0]} for n, name in enumerate(NAMES)]
    with Recorder(tmp_path / "bag", storage) as bag:
        bag.transform(0, mount, ("base_link", "lidar"), "/tf_static")
        bag.write("/robot/classes", 0, bag.new("std_msgs/String", json.dumps(entries)))
        bag.cloud(0, points, "/robot/lidar")
        bag.cloud(1, points[::-1].copy(), "/robot/lidar")
        for frame in (0, 7):
            labels = messages.cloud(bag.header(frame, "lidar"), {"label": TRUTH.astype("u4")})
            bag.write("/robot/labels", 9 + frame, labels)
    assert accuracy(learned(bag.path)) > 0.95
    assert "left out 1 message(s) of labels" in caplog.text


def test_a_bags_field_is_learned_and_its_ground_truth_never(tmp_path, sample_bag):
    with Recorder(tmp_path / "bag") as bag:
        fields = {**scan_fields(SCAN), "semantic": TRUTH.astype("u2")}
        bag.write("/points", 0, messages.cloud(bag.header(0, "lidar"), fields))
    assert accuracy(learned(bag.path, f"--classes={','.join(NAMES)}")) > 0.95
    (tmp_path / MODEL).unlink()
    assert learned(sample_bag).learned == (0, 1, 3)


def test_splits_are_kept_and_unlabelled_sequences_left_out(tmp_path, refused):
    kitti = {"00": [(SCAN, TRUTH)], "01": [(SCAN, TRUTH * 0 + 4)], "11": [(SCAN, TRUTH)]}
    write_semantickitti(tmp_path / "kitti", kitti)
    shutil.rmtree(next(tmp_path.glob("kitti/**/11/labels")))
    assert "a split is of a data set" in refused("learn", "kitti", "--val-split=01", *FLAGS)
    assert learned("kitti", "--dataset=semantickitti", "--val-split=01").learned == (0, 1, 3)
    assert learned("kitti").learned == (0, 1, 3, 4)


def test_the_data_set_the_start_and_the_model_keep_their_settings(tmp_path):
    room = Scan(SCAN.xyz, rgb=np.zeros((len(SCAN), 3), np.uint8))
    write_s3dis(
        tmp_path / "s3dis", {1: {"office_1": (room, TRUTH)}, 5: {"hall_1": (room, TRUTH + 5)}}
    )
    indoors = learned("s3dis", "--dataset=s3dis", "--train-split=1")
    assert (indoors.settings.voxel_size, indoors.learned) == (0.05, (0, 1, 3))
    Learner(Settings(dataset="none", up="y", topic="/velo", features=64)).save(MODEL)
    assert learned(file := write(tmp_path / "a.ply")).settings.topic == "/velo"
    assert main(["learn", str(file), f"--start-from={MODEL}", "--checkpoint=next"]) == 0
    assert Learner.load("next").settings.up == "y"


@pytest.mark.parametrize("kind", ["file", "split", "sequences", "bag"])
def test_every_kind_of_data_is_mounted_as_the_flags_say(tmp_path, kind, capsys):
    turned = Scan(moved(pose(x=90), SCAN.xyz).astype(np.float32), SCAN.intensity)
    names = f"--classes={','.join(NAMES)}"
    if kind == "file":
        data = [write(tmp_path / "a.pcd", scan=turned), names]
    elif kind == "bag":
        with Recorder(tmp_path / "bag") as bag:
            fields = {**scan_fields(turned), "label": TRUTH.astype(np.uint32)}
            bag.write("/points", 0, messages.cloud(bag.header(0, "lidar"), fields))
        data = [bag.path, names]
    else:
        write_semantickitti(tmp_path / "kitti", {"00": [(turned, TRUTH)], "08": [(turned, TRUTH)]})
        data = ["kitti", *["--dataset=semantickitti", "--train-split=00"] * (kind == "split")]
    is_kept = (np.linalg.norm(SCAN.xyz, axis=1) >= 3) & (SCAN.xyz[:, 0] < 4)
    learner = learned(*data, "--up=-y", "--min-range=3", "--body-box=4,-99,-99,99,99,99")
    counts = [int(line.split()[-2]) for line in capsys.readouterr().out.splitlines()[1:]]
    assert 0 < sum(counts) == is_kept.sum() < len(SCAN)
    kept = SCAN[is_kept]
    direct = Learner(learner.settings)
    direct.learn(kept, TRUTH[is_kept])
    expected = direct.predict(kept).confidence
    assert np.abs(learner.predict(kept).confidence - expected).mean() < 0.02


def test_the_starter_segments_by_its_name(tmp_path):
    assert main(["segment", "street", str(write(tmp_path / "a.ply")), "--output=b.npy"]) == 0
    assert np.median(np.load("b.npy")["label"][TRUTH == 3]) in (3, 4)


def test_bad_input_is_named_and_the_model_stays(tmp_path, refused, robot_bag):
    good = write(tmp_path / "good/a.ply")
    learned(good, f"--classes={','.join(NAMES)}")
    before = (tmp_path / MODEL).read_bytes()
    write(tmp_path / "mixed/a.ply")
    write(tmp_path / "mixed/b.ply", field="kind")
    for arguments, cause in [
        (["mixed"], "b.ply has no field label"),
        ([good, "missing"], "missing does not exist"),
        ([good, "--classes=a,b"], "a.ply: the label 3 has no name"),
        ([write(tmp_path / "none/a.ply", TRUTH * 0 - 1)], "no point has a class"),
        ([robot_bag({"/points": [np.ones((1, 9, 4))]})], "has no topic labels"),
        ([good, "--voxel-size=0.1"], "was learned with 0.2, not 0.1"),
        ([good, "--words=car"], "has no images"),
    ]:
        assert cause in refused("learn", *arguments, *FLAGS)
    assert (tmp_path / MODEL).read_bytes() == before
    assert "checkpoint: give the model's file" in refused("learn", good)
