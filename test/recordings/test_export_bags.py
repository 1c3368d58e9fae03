import json

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from ocl3dss_ros import UNLABELLED, Learner, Scan, Settings
from ocl3dss_ros.cli import main
from ocl3dss_ros.datasets import open_dataset
from ocl3dss_ros.io.cloud_files import read_cloud
from ocl3dss_ros.io.pointcloud2 import fields_of


@pytest.fixture(scope="module")
def street():
    world = open_dataset(Settings())
    scan, labels = world.read(world.train[0])
    return scan[:24000:8], labels[:24000:8]


@pytest.fixture(scope="module")
def saved(street, tmp_path_factory):
    learner = Learner(Settings(threads=1))
    learner.learn(*street)
    learner.save(path := tmp_path_factory.mktemp("learner") / "street.ckpt")
    return path


@pytest.fixture(scope="module")
def points(street):
    table = np.column_stack([street[0].xyz, street[0].intensity])
    table[5, :3], table[6, :3] = 0, np.nan
    return table


@pytest.fixture(scope="module")
def expected(saved, points):
    prediction = Learner.load(saved).predict(Scan(points[:, :3], points[:, 3]))
    assert len(set(prediction.labels)) > 4 and prediction.labels[5] == UNLABELLED
    return prediction


def segment(*arguments):
    assert main(["segment", *map(str, arguments)]) == 0


def messages(path, topic):
    with AnyReader([path]) as reader:
        return [
            (time, reader.deserialize(data, link.msgtype))
            for link, time, data in reader.messages()
            if link.topic == topic
        ]


@pytest.mark.parametrize("storage", ["mcap", "sqlite3", "ros1"])
def test_a_bag_keeps_its_times_headers_shape_and_order(
    storage, robot_bag, saved, points, expected, tmp_path
):
    clouds = [points.reshape(30, 100, 4), np.zeros((1, 0, 4))]
    bag = robot_bag({"/velodyne_points": clouds, "/imu": "other/msg/Imu"}, storage)
    segment(saved, bag, "--output", tmp_path / "out", "--keep-fields", "ring")
    (time, cloud), (later, empty) = messages(tmp_path / "out", "/segmented")
    assert (time, later, empty.width) == (10**18, 10**18 + 50_000_000, 0)
    assert (cloud.header.frame_id, cloud.header.stamp.sec) == ("velodyne", 7)
    assert (cloud.height, cloud.width) == (30, 100)
    fields = fields_of(cloud)
    assert fields.dtype.names == ("x", "y", "z", "rgb", "label", "confidence", "set_by", "ring")
    np.testing.assert_array_equal(fields["x"], points[:, 0])
    np.testing.assert_array_equal(fields["label"], expected.labels)
    np.testing.assert_array_equal(fields["ring"], np.arange(30).repeat(100))
    assert json.loads(messages(tmp_path / "out", "/classes")[0][1].data)[1]["name"] == "road"


@pytest.mark.parametrize(
    ("name", "zeros"), [("ouster_os1_64", [85_356, 85_263]), ("lidar_32_ring", [4_578])]
)
def test_real_drivers_bags(name, zeros, real_data, saved, tmp_path):
    segment(saved, real_data / "bags" / name, "--output", tmp_path / "out")
    labels = [fields_of(cloud)["label"] for _, cloud in messages(tmp_path / "out", "/segmented")]
    assert [(each == UNLABELLED).sum() for each in labels] == zeros


def test_a_malformed_cloud_is_left_out_with_a_warning(robot_bag, saved, tmp_path, caplog, refused):
    clouds = {"/points": [np.ones((1, 9, 4))] * 2}
    segment(saved, robot_bag(clouds, spoil=[0]), "--output", tmp_path / "out")
    assert "message 1 of /points: the cloud's data is shorter" in caplog.text
    assert len(messages(tmp_path / "out", "/segmented")) == 1
    spoilt = robot_bag(clouds, "ros1", spoil=[0, 1])
    assert "no cloud can be" in refused("segment", saved, spoilt, "--output", tmp_path / "none")
    assert not (tmp_path / "none").exists()


@pytest.mark.parametrize(
    ("topics", "flags", "remedy"),
    [
        ({"/imu": "a/msg/Imu", "/livox": "livox_ros_driver2/msg/CustomMsg"}, (), "xfer_format"),
        ({"/packets": "ouster_sensor_msgs/msg/PacketMsg"}, (), "through the driver"),
        ({"/scan": "a/msg/Laser"}, (), "has a/msg/Laser on /scan"),
        ({"/a": None, "/b": None}, (), "set topic to one of /a, /b"),
        ({"/a": None}, ("--topic", "/b"), "has no clouds on /b"),
        ({"/a": None, "/b": "livox/msg/CustomMsg"}, ("--topic", "b"), "0, or set topic to one of"),
    ],
)
def test_a_wrong_topic_is_named_with_its_remedy(
    topics, flags, remedy, robot_bag, saved, tmp_path, refused
):
    bag = robot_bag({topic: kind or [np.ones((1, 3, 4))] for topic, kind in topics.items()})
    assert remedy in refused("segment", saved, bag, "--output", tmp_path / "out", *flags)


@pytest.mark.parametrize("kind", ["ply", "pcd", "npy"])
def test_files_get_the_labels_of_predict(kind, saved, points, expected, tmp_path):
    (tmp_path / "in" / "day 1").mkdir(parents=True)
    points.tofile(tmp_path / "in" / "day 1" / "a.bin")
    np.save(tmp_path / "in" / "b.npy", points)
    segment(saved, tmp_path / "in", "--output", tmp_path / "out", "--format", kind)
    for name in ("day 1/a", "b"):
        scan, fields, _ = read_cloud(tmp_path / "out" / f"{name}.{kind}")
        np.testing.assert_array_equal(scan.xyz, points[:, :3])
        np.testing.assert_array_equal(fields["label"], expected.labels)
        np.testing.assert_array_equal(fields["confidence"], expected.confidence)
        assert {tuple(rgb) for rgb in scan.rgb[expected.labels == 1]} == {(255, 0, 255)}


def test_up_turns_the_input_and_leaves_the_output_in_its_frame(saved, points, expected, tmp_path):
    np.save(tmp_path / "a.npy", upside_down := points * np.float32([1, -1, -1, 1]))
    segment(saved, tmp_path / "a.npy", "--output", tmp_path / "a.ply", "--up=-z")
    scan, fields, _ = read_cloud(tmp_path / "a.ply")
    np.testing.assert_array_equal(scan.xyz, upside_down[:, :3])
    np.testing.assert_array_equal(fields["label"], expected.labels)


def test_map_coordinates_keep_their_precision(saved, points, tmp_path):
    np.save(tmp_path / "map.npy", mapped := points + np.array([456_789.123, 5_432_109.876, 0, 0]))
    segment(saved, tmp_path / "map.npy", "--output", tmp_path / "map.pcd")
    np.testing.assert_array_equal(read_cloud(tmp_path / "map.pcd")[0].xyz, mapped[:, :3])


def test_label_files_have_semantickittis_layout_and_ids(saved, points, expected, tmp_path):
    (folder := tmp_path / "dataset/sequences/08/velodyne").mkdir(parents=True)
    points.tofile(folder / "000003.bin")
    segment(saved, folder, "--output", tmp_path / "out", "--format", "label")
    written = np.fromfile(tmp_path / "out/sequences/08/predictions/000003.label", "<u4")
    official = dict(enumerate((10, 40, 48, 50, 51, 70, 71, 72, 80))) | {UNLABELLED: 0}
    assert written.tolist() == [official[label] for label in expected.labels]


def test_label_files_need_semantickittis_classes(street, tmp_path, refused):
    learner = Learner(Settings(dataset="none", classes="crate", threads=1))
    learner.learn(street[0], np.zeros(len(street[0]), int))
    learner.save(tmp_path / "crate.ckpt")
    np.save(tmp_path / "a.npy", street[0].xyz)
    command = ("segment", tmp_path / "crate.ckpt", tmp_path / "a.npy")
    assert "no id for crate" in refused(*command, "--output", tmp_path / "a.label")


def test_nothing_is_overwritten(saved, points, robot_bag, tmp_path, refused):
    np.save(source := tmp_path / "a.npy", points)
    points.tofile(tmp_path / "a.bin")
    before, bag = source.read_bytes(), robot_bag({"/points": [np.ones((1, 3, 4))]})
    for given, output in ((source, source), (source, tmp_path), (bag, bag)):
        assert "never overwritten" in refused("segment", saved, given, "--output", output)
    both = ("segment", saved, source, tmp_path / "a.bin", "--output")
    assert "would both become" in refused(*both, tmp_path / "out", "--format", "ply")
    assert "one file for 2 clouds" in refused(*both, tmp_path / "out.ply")
    assert source.read_bytes() == before and not (tmp_path / "out").exists()
