"""What the drive teaches: in Python, from a recording, and in a robot's session."""

from itertools import product
from threading import Event

import numpy as np
import pytest
from lidar import BOX, LAWN, ROAD, at, cast, link, odometry, stamp
from live_parts import SMALL, TOPIC, running
from nodes import wait_until
from toy_drive import Recorder, pose

from ocl3dss_ros import UNLABELLED, InputError, Learner, Pipeline, Scan, Settings
from ocl3dss_ros.cli import main
from ocl3dss_ros.io.bags import messages
from ocl3dss_ros.io.cloud_files import write_cloud
from ocl3dss_ros.io.pointcloud2 import scan_fields
from ocl3dss_ros.settings import live_settings

SCAN, TRUTH, _ = cast()
LATER, LATER_TRUTH, _ = cast(4)
EMPTY = Scan(np.empty((0, 3)))
FLAGS = ("--features=256", "--threads=1", "--driven-class=track")


def drive(learner, name):
    """One scan, and then 8 m of poses."""
    pipeline = Pipeline(learner, driven_class=name)
    for x in range(9):
        pipeline.process(EMPTY if x else SCAN, at(x))
    return pipeline


def share_called(learner, name, truth):
    class_id = [info.name for info in learner.classes].index(name)
    return np.mean(learner.predict(LATER).labels[truth == LATER_TRUTH] == class_id)


def lane_called(learner, name):
    class_id = [info.name for info in learner.classes].index(name)
    is_lane = (LATER_TRUTH == ROAD) & (np.abs(LATER.xyz[:, 1]) < 0.3)
    return np.mean(learner.predict(LATER).labels[is_lane] == class_id)


def test_driving_teaches_the_road_beside_other_classes_and_can_be_taken_back():
    learner = Learner(live_settings({**SMALL, "classes": "unused,lawn,box"}))
    learner.learn(SCAN, np.where(TRUTH == ROAD, 65535, TRUTH))
    before = learner.predict(LATER)
    drive(learner, "track")
    assert lane_called(learner, "track") > 0.9
    assert share_called(learner, "lawn", LAWN) > 0.9 and share_called(learner, "box", BOX) > 0.9
    learner.unlearn("drive")
    assert np.array_equal(learner.predict(LATER).confidence, before.confidence)


def test_the_road_beside_the_path_is_no_background_and_the_lawn_is():
    learner = drive(Learner(live_settings(SMALL)), "track").learner
    assert share_called(learner, "track", ROAD) > 0.8
    assert share_called(learner, "track", LAWN) < 0.05


def test_clicks_overrule_a_drive_that_comes_after_them():
    learner = Learner(live_settings(SMALL))
    for x in (4, 5.5, 7):
        learner.teach(SCAN, (x, 0, -1.5), "gravel")
    drive(learner, "track")
    assert lane_called(learner, "gravel") > 0.8


def test_a_pose_that_is_not_finite_is_refused_and_teaches_nothing():
    pipeline = Pipeline(Learner(live_settings(SMALL)), driven_class="track")
    pipeline.process(SCAN, at(0))
    with pytest.raises(InputError, match="pose"):
        pipeline.process(LATER, at(np.nan))
    assert not pipeline.learner.learned


def test_bad_settings_are_refused(refused, sample_bag, tmp_path):
    with pytest.raises(InputError, match="driven_class: give one class's name"):
        Settings(driven_class="road,lawn")
    for command in (("segment", "street", sample_bag, "--output", tmp_path), ("label", sample_bag)):
        assert "ocl3dss learn DATA" in refused(*command, "--driven-class", "road")
    learn = "learn", sample_bag, "--checkpoint", tmp_path / "model", *FLAGS
    assert "give it or words" in refused(*learn, "--words", "car")


def write_folder(folder, places):
    folder.mkdir()
    write_cloud(folder / "0.pcd", scan_fields(SCAN))
    np.savetxt(folder / "poses.txt", [at(x)[:3].ravel() for x in places])
    return folder


def test_learn_follows_poses_after_the_last_cloud_of_a_bag_and_of_a_folder(tmp_path):
    with Recorder(tmp_path / "bag") as bag:
        for step in range(21):
            bag.odometry(step, at(0.4 * step))
            if not step:
                bag.cloud(step, np.column_stack([SCAN.xyz, SCAN.intensity]))
    for data in (bag.path, write_folder(tmp_path / "folder", range(9))):
        model = f"{data}.safetensors"
        assert main(["learn", str(data), "--checkpoint", model, *FLAGS]) == 0
        learner = Learner.load(model)
        assert lane_called(learner, "track") > 0.9 and share_called(learner, "track", LAWN) < 0.05
    assert main(["unlearn", model, "drive"]) == 0
    assert not Learner.load(model).learned


def test_learn_says_that_a_standing_robot_taught_nothing(tmp_path, refused):
    folder = write_folder(tmp_path / "folder", [0] * 9)
    error = refused("learn", folder, "--checkpoint", tmp_path / "model", *FLAGS)
    assert "no cloud shows ground that the robot then drove over" in error
    assert not (tmp_path / "model").exists()


def test_a_session_follows_the_body_pauses_and_takes_back(tmp_path):
    """The lidar is over the road, and the robot 4.5 m to its left, on the lawn."""
    with running(tmp_path / "model", driven_class="grass") as session:
        frames = session.pipeline.frames
        link(frames, "base_link", "lidar", pose((0, -4.5, 1.5)))

        def drive_from(step):
            segmented = session.status.counts["segmented"]
            odometry(frames, pose((-14, 4.5, 0)), step)
            header = messages.header(stamp(step), "lidar")
            session.add_cloud(TOPIC, messages.cloud(header, scan_fields(cast(-14)[0])))
            wait_until(lambda: session.status.counts["segmented"] > segmented, 60)
            for n in range(1, 21):
                odometry(frames, pose((0.5 * n - 14, 4.5, 0)), step + n)
            session.poll()
            session.save().result(60)

        session.pause().result(60)
        drive_from(0)
        with pytest.raises(InputError, match="no drive has taught"):
            session.forget_drive().result(60)
        assert not session.store.revisions.all()
        session.pause(False).result(60)
        drive_from(100)
        saved = Learner.load(tmp_path / "model")
        assert share_called(saved, "grass", LAWN) > 0.1 > 0.01 > share_called(saved, "grass", ROAD)
        session.rename("grass", "lawn").result(60)
        assert session.state()["source"]["driven_class"] == "lawn"
        session.forget_drive().result(60)
        assert not Learner.load(tmp_path / "model").learned
        session.learner.edit_classes(lambda table: table.with_id("box"))
        scan, truth, _ = cast()
        box = session.snapshot().table.get("box").id
        session.learner.learn(scan, np.where(truth == BOX, box, UNLABELLED))
        session.undo().result(60)
        drive_from(200)
        assert session.status.counts["updates"] == 2
        assert [*session.snapshot().table.learned_names.values()] == ["lawn", "box"]


def test_the_driven_class_follows_a_reset_that_brings_its_old_name_back(tmp_path):
    with running(tmp_path / "model", driven_class="road", start_from="street") as session:
        session.rename("road", "asphalt").result(60)
        session.reset().result(60)
        assert session.state()["source"]["driven_class"] == "road"
        session.undo().result(60)
        assert session.state()["source"]["driven_class"] == "asphalt"


def test_no_lidars_strip_displaces_anothers_while_the_worker_is_busy(tmp_path):
    with running(tmp_path / "model", driven_class="road") as session:
        frames = session.pipeline.frames
        session._worker.request((is_free := Event()).wait)
        for step in range(21):
            odometry(frames, pose((0.5 * step - 14, 0, 0)), step)
        for count, (step, name) in enumerate(product((0, 20), "abc"), 1):
            link(frames, "base_link", name, pose((0, 0, 1.5)))
            scan = cast(0.5 * step - 14)[0][count:]
            header = messages.header(stamp(step), name)
            session.add_cloud(TOPIC, messages.cloud(header, scan_fields(scan)))
            wait_until(lambda count=count: session.status.counts["segmented"] == count, 60)
        is_free.set()
        wait_until(lambda: session.status.counts["updates"] == 3, 60)
        assert session.learner.learned
