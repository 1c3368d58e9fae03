"""The parts that need no running node."""

import shutil
import time
from pathlib import Path
from threading import Event

import numpy as np
import pytest
import rclpy
from sensor_msgs.msg import LaserScan, PointCloud2
from std_msgs.msg import Header
from teaching_scene import BOX, GROUND, SCAN, TRUTH

from ocl3dss_ros import InputError, Learner
from ocl3dss_ros.cloud_fields import scan_fields
from ocl3dss_ros.errors import remedy_for
from ocl3dss_ros.ros.cloud import to_cloud
from ocl3dss_ros.ros.live import learning, store
from ocl3dss_ros.ros.live.labels import labels_for, require_shape
from ocl3dss_ros.ros.live.node import LiveNode
from ocl3dss_ros.ros.live.segmenting import Segmenting
from ocl3dss_ros.ros.live.starting import live_settings
from ocl3dss_ros.ros.live.status import Status
from ocl3dss_ros.ros.live.subscription import why_silent

SMALL = {"features": 256, "threads": 1}


def opened(path, warnings=None, **given):
    file = store.Store(path, ([] if warnings is None else warnings).append)
    return file, file.open(live_settings({**SMALL, **given}), given)


@pytest.mark.parametrize(
    ("frame", "fields", "fault"),
    [
        ("map", {"x": 3.0, "y": -2.0, "z": -1.5, "label": 0}, "frame is 'map'"),
        ("", {"x": 3.0, "y": -2.0, "z": 9.0, "label": 0}, "none of the positions"),
        ("", {"x": 3.0, "label": 0}, "no field y"),
        ("", {"label": 0.5}, "whole numbers"),
        ("", {"class": 0}, "no field label"),
    ],
)
def test_bad_labels_are_named(frame, fields, fault):
    arrays = {name: np.float32([value]) for name, value in fields.items()}
    with pytest.raises(InputError, match=fault):
        labels_for(SCAN, "sensor", to_cloud(Header(frame_id=frame), arrays), 0.2)


def test_each_namespace_and_topic_has_its_own_file(monkeypatch):
    monkeypatch.setenv("ROS_HOME", "/home")
    assert store.default_path("/", "/os/points") == Path("/home/ocl3dss/os.points.safetensors")
    pairs = [("/", "/a/b"), ("/a", "/b"), ("/", "/a_b"), ("/a", "/a/b")]
    assert len({store.default_path(*pair) for pair in pairs}) == len(pairs)


def test_the_config_file_wins_over_the_live_defaults(tmp_path):
    (tmp_path / "robot.yaml").write_text("dataset: semantickitti")
    assert live_settings({"config": tmp_path / "robot.yaml"}).dataset == "semantickitti"
    assert (live_settings({}).dataset, live_settings({}).unknown) == ("none", True)
    assert live_settings({"config": Path(__file__).parents[3] / "config" / "live.yaml"}).topic


def test_a_second_node_is_refused_until_the_first_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "_HANDOVER", 0.1)
    first, _ = opened(tmp_path / "model")
    with pytest.raises(InputError, match="another node is using"):
        opened(tmp_path / "model")
    first.close()
    opened(tmp_path / "model")


def test_what_another_program_saved_is_not_overwritten(tmp_path):
    path, warnings = tmp_path / "model.safetensors", []
    file, learner = opened(path, warnings)
    file.save(learner)
    other = Learner.load(path)
    other.teach(SCAN, BOX, "theirs")
    other.save(path)
    learner.teach(SCAN, BOX, "ours")
    file.save(learner)
    assert [Learner.load(p).classes[0].name for p in (path, file.path)] == ["theirs", "ours"]
    assert str(file.path) in warnings[0]


def test_a_model_whose_file_was_replaced_is_saved_at_the_end(tmp_path):
    file, learner = opened(tmp_path / "model")
    learner.teach(SCAN, BOX, "ours")
    file.save(learner)
    Learner(live_settings(SMALL)).save(tmp_path / "model")
    learning.Learning(learner, file, Status(print)).stop(save=True)
    assert Learner.load(tmp_path / "model.conflict-1").classes[0].name == "ours"


def test_reset_keeps_the_classes_of_a_data_set_that_is_gone(tmp_path):
    bag = shutil.copytree(Path(__file__).parents[3] / "bags" / "street", tmp_path / "bag")
    file, learner = opened(tmp_path / "model", dataset="bag", data=bag)
    classes = learner.classes
    learner.teach(SCAN, BOX, "box")
    shutil.rmtree(bag)
    worker = learning.Learning(learner, file, Status(print))
    worker.request(worker.reset).result(60)
    worker.stop(save=False)
    assert (worker.learner.classes, worker.learner.learned) == (classes, ())


def test_a_setting_that_contradicts_the_checkpoint_is_refused(tmp_path):
    Learner(live_settings({**SMALL, "voxel_size": 0.1, "up": "x", "threads": 64})).save(
        tmp_path / "model"
    )
    file, learner = opened(tmp_path / "model", unknown=False)
    settings = learner.settings
    assert (settings.voxel_size, settings.up, settings.unknown) == (0.1, "z", False)
    assert settings.threads == 1
    file.close()
    with pytest.raises(InputError, match=r"voxel_size: .* was learned with 0.1, not 0.2"):
        opened(tmp_path / "model", voxel_size="0.2")


def test_a_folder_that_cannot_be_written_refuses_save_and_reset_but_not_learning(tmp_path):
    (tmp_path / "file").touch()  # Unlike a folder's permissions, this also stops root.
    warnings = []
    file, learner = opened(tmp_path / "file" / "model", warnings)
    worker = learning.Learning(learner, file, Status(warnings.append))
    worker.offer(to_cloud(Header(), {**scan_fields(SCAN), "id": TRUTH.astype("u1")}), "id")
    for ask in (worker.request_save, lambda: worker.request(worker.reset)):
        with pytest.raises(InputError, match="not saved: cannot write"):
            ask().result(60)
    assert worker.learner.learned == (0, 1, 2)
    assert "nothing will be saved" in warnings[0]
    with pytest.raises(InputError, match="not saved"):
        worker.stop(save=True)


def test_a_backlog_of_labels_is_bounded_and_clicks_pass_it(tmp_path, monkeypatch):
    monkeypatch.setattr(learning, "_MOST_WAITING", 2)
    file, learner = opened(tmp_path / "model")
    status, go = Status(print), Event()
    worker = learning.Learning(learner, file, status)
    worker.request(go.wait)
    for _ in range(5):
        worker.offer(to_cloud(Header(), {**scan_fields(SCAN), "id": TRUTH.astype("u1")}), "id")
    saved, updates_before = worker.request_save(), worker.request(lambda: status.counts["updates"])
    go.set()
    saved.result(60)
    assert updates_before.result() == 0
    assert (status.counts["updates"], status.counts["labels_dropped"]) == (2, 3)
    worker.stop(save=True)


@pytest.mark.parametrize("settings", [SMALL, {"strategy": "partial_er", "threads": 1}])
def test_segmenting_goes_on_in_the_middle_of_an_update(robot, settings, monkeypatch):
    learner, status = Learner(live_settings(settings)), Status(print)
    learner.teach(SCAN, GROUND, "ground")
    segmenting = Segmenting(robot.node, status, lambda: learner, lambda: learner.settings)

    def update(batch):  # The learner is locked from here until the cloud is through.
        segmenting.offer(robot.cloud(SCAN), time.monotonic())
        robot.wait(lambda: status.counts["segmented"])

    monkeypatch.setattr(learner._method, "update", update)
    learner.learn(SCAN, TRUTH)
    segmenting.stop()
    assert status.counts["segmented"] == 1


def test_silence_is_explained(robot):
    other = rclpy.create_node("driver", namespace=robot.namespace, context=robot.node.context)
    other.create_publisher(PointCloud2, "lidar", 1)
    other.create_publisher(LaserScan, "flat", 1)

    def says(topic, words):
        return robot.wait(lambda: words in why_silent(robot.node, f"{robot.namespace}/{topic}"))

    says("absent", f"{robot.namespace}/lidar")
    says("flat", "carries sensor_msgs/msg/LaserScan, not PointCloud2")
    says("lidar", "though it has a publisher")
    other.destroy_node()


@pytest.mark.parametrize(
    ("kind", "remedy"),
    [
        ("livox_ros_driver2/msg/CustomMsg", "xfer_format to 0"),
        ("ouster_sensor_msgs/msg/PacketMsg", "through the driver"),
    ],
)
def test_a_drivers_own_type_is_named_with_its_remedy(kind, remedy):
    assert remedy in remedy_for(kind)


def test_an_empty_checkpoint_is_damaged_and_not_new(tmp_path):
    (tmp_path / "model").touch()
    with pytest.raises(InputError, match="model is empty"):
        opened(tmp_path / "model")


def test_a_setting_without_effect_contradicts_no_checkpoint(tmp_path):
    Learner(live_settings(SMALL)).save(tmp_path / "model")
    opened(tmp_path / "model", warnings := [], learning_rate=0.1, tasks=3)
    assert sorted(text.split()[0] for text in warnings) == ["learning_rate", "tasks"]


def test_an_image_of_labels_on_its_side_is_refused():
    cloud, labels = (to_cloud(Header(), {"label": np.zeros(6, "u4")}, rows) for rows in (2, 3))
    with pytest.raises(InputError, match="3 rows, and their cloud has 2"):
        require_shape(labels, cloud)


def test_pause_drops_the_labels_that_wait_to_be_learned(robot, tmp_path):
    file, learner = opened(tmp_path / "model")
    status, go = Status(print), Event()
    executor = robot.node.executor
    live = robot.wait(executor.create_task(LiveNode, robot.node, learner, file, status).result)
    live._learning.request(go.wait)

    def queue_and_pause():
        for _ in range(3):
            live._on_cloud(cloud := robot.cloud(SCAN))
            live._on_labels(to_cloud(cloud.header, {"label": TRUTH.astype("u4")}))
        live._pause(True)
        live._pause(False)
        return live._save()

    saved = robot.wait(executor.create_task(queue_and_pause).result)
    go.set()
    saved.result(60)
    live.stop(save=False)
    assert (learner.learned, status.counts["labels_dropped"]) == ((), 3)
