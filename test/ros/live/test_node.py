"""One running node, which every test finds reset."""

import json
from array import array
from functools import partial

import numpy as np
import pytest
from driver_layouts import LAYOUTS, driver_cloud
from geometry_msgs.msg import PointStamped
from nodes import ending, start
from rcl_interfaces.srv import GetParameters
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import String
from teaching_scene import BOX, GROUND, POST, SCAN, TRUTH
from visualization_msgs.msg import MarkerArray

from ocl3dss_ros import UNLABELLED, Learner, Pipeline, Scan
from ocl3dss_ros.io.pointcloud2 import fields_of, scan_of
from ocl3dss_ros.ros.messages import LATCHED, to_cloud
from ocl3dss_ros.settings import live_settings
from tools.live_robot import FRAME, Robot

SETTINGS = {"features": 256, "threads": 1, "classes": "ground,box,post", "label_wait": 1.5}
CLICKS = {"ground": [GROUND], "box": [BOX]}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Robot(tmp_path_factory.mktemp("robot")) as robot:
        robot.start("-p", "use_sim_time:=true", keep_fields="all", **SETTINGS)
        robot.connect()
        yield robot
        assert robot.stop() == 0
        assert "Traceback" not in robot.log


@pytest.fixture
def robot(running):
    assert all(running.call(name).success for name in ("release", "resume", "reset"))
    running.segment(SCAN)
    return running


@pytest.fixture
def twin():
    return Learner(live_settings(SETTINGS))


def assert_same(robot, learner, scan=SCAN, cloud=None):
    points, expected = robot.segment(cloud or scan), Pipeline(learner).process(scan)
    np.testing.assert_array_equal(points["label"], expected.labels)
    np.testing.assert_array_equal(points["confidence"], expected.confidence)


def teach(learner, position, name):
    pipeline = Pipeline(learner)
    pipeline.teach(pipeline.process(SCAN), position, name)


def learn(robot, labels=TRUTH):
    cloud = robot.cloud(SCAN)
    robot.segment(cloud)
    robot.label(cloud, labels)
    robot.wait(lambda: (robot.segment(SCAN)["label"] != UNLABELLED).any())


def message(robot, layout):
    cloud, scan = driver_cloud(layout, SCAN)
    fields = [PointField(**vars(field)) for field in cloud.fields]
    parts = {**vars(cloud), "fields": fields, "data": array("B", cloud.data)}
    return PointCloud2(header=robot.header(), **parts), scan


def test_every_driver_gets_the_labels_of_predict_with_either_qos(robot, twin):
    learn(robot)
    twin.learn(SCAN, TRUTH)

    def is_heard(probe):  # What is sent before both sides have matched is lost.
        readers = robot.node.get_subscriptions_info_by_topic(robot.points.topic_name)
        if [r.qos_profile.reliability for r in readers] == [robot.points.qos_profile.reliability]:
            robot.points.publish(probe)
        return robot.segmented[-1].header == probe.header

    for qos in (qos_profile_sensor_data, 10):
        robot.restart_driver(qos)
        robot.wait(partial(is_heard, robot.cloud(SCAN[:3])))
        for layout in LAYOUTS.values():
            cloud, scan = message(robot, layout)
            assert_same(robot, twin, scan, cloud)
            answer = robot.answer_to(cloud, robot.segmented)
            assert (answer.height, answer.width) == (cloud.height, cloud.width)
            assert {f.name for f in cloud.fields} <= {f.name for f in answer.fields}
            np.testing.assert_array_equal(scan_of(fields_of(answer)).xyz, scan.xyz)


def test_tiny_and_empty_frames_are_answered(robot):
    learn(robot)
    for scan in (SCAN[:30], SCAN[:1], SCAN[:0], Scan(np.full((4, 3), np.nan))):
        assert len(robot.segment(scan)) == len(scan)
    assert len(robot.segment(PointCloud2(header=robot.header()))) == 0


def test_labels_come_early_or_late_and_dense_or_sparse(robot, twin):
    updates = robot.count("updates")
    early, late, few = robot.cloud(SCAN), robot.cloud(SCAN), np.arange(0, len(SCAN), 50)
    robot.label(early, TRUTH)
    robot.segment(SCAN)
    robot.segment(early)
    robot.segment(late)
    robot.segment(SCAN[::2])
    robot.label(late, TRUTH[few], **dict(zip("xyz", SCAN.xyz[few].T + 1e-5, strict=True)))
    twin.learn(SCAN, TRUTH)
    twin.learn(SCAN, np.where(np.arange(len(SCAN)) % 50, UNLABELLED, TRUTH))
    expected = twin.predict(SCAN).confidence
    robot.wait(lambda: np.array_equal(robot.segment(SCAN)["confidence"], expected))
    robot.wait(lambda: robot.count("updates") >= updates + 2)


def test_malformed_messages_warn_once_and_change_nothing(robot):
    learn(robot)
    before = robot.segment(SCAN)["confidence"]
    short = robot.cloud(SCAN)
    short.data = short.data[:-1]
    for bad, fault in [
        (short, "shorter than declared"),
        (to_cloud(robot.header(), {"y": SCAN.xyz[:, 1]}), "no field x"),
    ]:
        for _ in range(3):
            robot.points.publish(bad)
            robot.wait(lambda fault=fault: fault in robot.log)
    good = robot.cloud(SCAN)
    robot.segment(good)
    for _ in range(3):
        robot.label(good, TRUTH[1:])
        robot.label(good, TRUTH + 1)
        robot.label(robot.cloud(SCAN), TRUTH)
    robot.wait(lambda: (robot.count("labels_refused"), robot.count("labels_unmatched")) == (6, 3))
    faults = "shorter than", "no field x", "labels for a cloud of", "id 3 is out", "match no cloud"
    assert [robot.log.count(fault) for fault in faults] == [1] * len(faults)
    np.testing.assert_array_equal(robot.segment(SCAN)["confidence"], before)


def test_clicks_teach_as_the_python_api_does(robot, twin):
    legends = robot.listen("legend", LATCHED, MarkerArray)
    assert len(np.unique(robot.segment(SCAN)["rgb"].view(np.uint32))) > 20
    robot.teach({**CLICKS, "bench": [POST]})
    for position, name in [(GROUND, "ground"), (BOX, "box"), (POST, "bench")]:
        teach(twin, position, name)
    assert_same(robot, twin)
    bench = {"id": 3, "name": "bench", "color": list(twin.classes[3].color)}
    robot.wait(lambda: robot.classes[3:] == [bench])
    robot.wait(lambda: legends and legends[-1].markers[-1].text == "bench")
    assert legends[-1].markers[-1].header.frame_id == FRAME

    assert robot.call("forget").message == "forgot bench"
    twin.forget("bench")
    assert_same(robot, twin)
    robot.wait(lambda: len(robot.classes) == 3)
    assert robot.call("undo").success
    twin.undo()
    assert_same(robot, twin)
    assert [robot.call("undo").success for _ in range(2)] == [True, False]


def test_any_click_is_deleted_by_its_number_and_undo_means_the_last(robot, twin):
    robot.teach({**CLICKS, "post": [POST, POST]})
    assert "taught post (click 4)" in robot.log
    assert "no click is chosen" in robot.call("delete").message
    assert not robot.set("click_number", "one").successful
    assert robot.set("click_number", 1).successful
    assert robot.call("undo").message == "undid click 4 (post at -3.0, 0.0, -0.5)"
    assert robot.call("delete").message == "undid click 1 (ground at 3.0, -2.0, -1.5)"
    assert not robot.call("delete").success

    def call(*words):
        node = f"--node={robot.namespace}/learner_node"
        return ending(start("-m", "ocl3dss_ros", "call", *words, node))

    box, post = "click 2 (box at 2.0, 2.5, -1.1)", "click 3 (post at -3.0, 0.0, -0.5)"
    for words, expected, text in [
        (["clicks"], 0, f"2 clicks\n{box}\n{post}\n"),
        (["undo", "2"], 0, f"undid {box}\n"),
        (["undo", "2"], 2, "there is no click 2"),
        (["undo", "0"], 2, "'0' is not a click's number"),
        (["reset", "3"], 2, "reset takes no number"),
    ]:
        status, printed = call(*words)
        assert status == expected and text in printed, printed
    # How far a click corrects its own place depends on what the model knew at that time.
    for name, (position,) in {**CLICKS, "post": [POST]}.items():
        teach(twin, position, name)
    twin.undo(1)
    twin.undo(2)
    assert_same(robot, twin)


def test_a_click_is_refused_with_the_reason(robot):
    def refused(reason, *click):
        robot.click(*click)
        robot.wait(lambda: reason in robot.log)

    robot.set("teach_class", "")
    refused("set the parameter teach_class", BOX)
    robot.set("teach_class", "box")
    refused(f"set RViz's Fixed Frame to '{FRAME}'", BOX, "map")
    refused("m from the nearest point", (0, 0, 30))
    robot.call("pause")
    refused("learning is paused", BOX)
    robot.label(robot.segmented[-1], TRUTH)
    robot.wait(lambda: robot.count("labels_dropped"))
    assert (robot.segment(SCAN)["label"] == UNLABELLED).all()


def test_clicks_go_to_the_held_cloud_while_segmenting_runs_on(robot, twin):
    shown, moved = robot.listen("teaching", LATCHED), Scan(SCAN.xyz + 40, SCAN.intensity)
    held = robot.segmented[-1].header
    assert robot.call("hold").success
    robot.segment(moved)
    robot.teach({"box": [BOX]})
    teach(twin, BOX, "box")
    assert_same(robot, twin, moved)
    expected = Pipeline(twin).process(SCAN).labels
    robot.wait(lambda: shown and np.array_equal(fields_of(shown[-1])["label"], expected))
    assert shown[-1].header == held
    robot.call("release")
    robot.wait(lambda: shown[-1].width == 0)


def test_only_what_is_confidently_free_leaves_the_obstacles(robot):
    inbox = robot.listen("obstacles")
    cloud, scan = message(robot, LAYOUTS["velodyne"])
    robot.wait(lambda: len(robot.segment(SCAN)) and inbox)
    robot.teach({"ground": [GROUND, (-2, 3, -1.5)]})

    def obstacles():
        cloud.header = robot.header()
        return robot.segment(cloud), scan_of(fields_of(robot.answer_to(cloud, inbox))).xyz

    np.testing.assert_array_equal(obstacles()[1], scan.xyz[scan.valid])
    assert robot.set("free_classes", ["ground", "grass"]).successful
    points, found = obstacles()
    free = scan.valid & ~np.isin(scan.xyz[:, 0], found[:, 0])
    assert free[points["label"] == 0].mean() > 0.95 and not free[scan.xyz[:, 2] > -1.38].any()
    assert {*fields_of(inbox[-1])["reason"]} <= {1, 2, 3}
    assert robot.set("free_confidence", 0.99).successful
    assert len(found) < len(obstacles()[1])


@pytest.mark.parametrize("service", ["forget", "reset"])
def test_the_parameters_follow_the_table_however_soon_it_changes_again(robot, service):
    def marks():
        request = GetParameters.Request(names=["free_classes", "class_costs", "teach_class"])
        return [
            each.string_value for each in robot.ask(GetParameters, "get_parameters", request).values
        ]

    robot.teach({"box": [BOX]})
    robot.wait(lambda: marks() == ["", "", "box"])
    robot.set("free_classes", "box")
    robot.set("class_costs", "box=5")
    assert robot.call(service).success
    robot.wait(lambda: marks() == ["", "", "box"])


def test_settings_that_need_a_restart_say_so(robot):
    assert "needs a restart" in robot.set("voxel_size", 0.3).reason
    assert "free_confidence" in robot.set("free_confidence", 7).reason


def test_the_newest_cloud_wins_and_drops_are_counted(robot):
    learn(robot)

    def has_dropped():
        *older, newest = (robot.cloud(SCAN) for _ in range(8))
        for cloud in older:
            robot.points.publish(cloud)
        robot.segment(newest)
        answered = [answer.header for answer in robot.segmented]
        return any(cloud.header not in answered for cloud in older)

    robot.wait(has_dropped)
    fates = "segmented", "drops", "malformed"
    robot.wait(
        lambda: robot.count("drops") and robot.count("clouds") == sum(map(robot.count, fates))
    )
    assert float(robot.facts["input_rate_hz"]) > 0 < float(robot.facts["latency_ms"])


def test_reset_keeps_the_last_model(robot):
    robot.teach(CLICKS)
    before = robot.segment(SCAN)["label"]
    kept = robot.call("reset").message.rpartition("kept as ")[2]
    assert robot.call("reset").success
    assert (robot.segment(SCAN)["label"] == UNLABELLED).all()
    np.testing.assert_array_equal(Pipeline(Learner.load(kept)).process(SCAN).labels, before)
    assert Learner.load(robot.call("save").message.removeprefix("saved ")).learned == ()


def test_labels_for_a_repeated_stamp_are_refused(robot):
    refused, clouds = robot.count("labels_refused"), [robot.cloud(s) for s in (SCAN, SCAN[::-1])]
    for cloud in clouds:
        cloud.header.stamp.sec = 0
        robot.points.publish(cloud)
    robot.segment(SCAN)
    robot.label(clouds[0], TRUTH)
    robot.wait(lambda: robot.count("labels_refused") > refused)
    assert "different clouds have that stamp" in robot.log
    assert Learner.load(robot.call("save").message.removeprefix("saved ")).learned == ()


def test_reflectivity_serves_as_intensity_and_the_log_says_so(robot, twin):
    learn(robot)
    twin.learn(SCAN, TRUTH)
    fields = dict(zip("xyz", SCAN.xyz.T, strict=True)) | {"reflectivity": SCAN.intensity}
    assert_same(robot, twin, SCAN, to_cloud(robot.header(), fields))
    assert "intensity is read from the field reflectivity" in robot.log


def test_a_free_class_that_is_no_class_gets_a_warning(robot):
    assert robot.set("free_classes", "Ground,boxes").successful
    robot.wait(lambda: "'boxes' is no class, so it frees nothing: did you mean 'box'" in robot.log)
    assert "'Ground' is no class" not in robot.log


def test_teach_reaches_this_node_by_a_topic_of_its_own(robot):
    rviz = robot.listen("/clicked_point", kind=PointStamped)
    name, place = f"{robot.namespace}/learner_node", ",".join(map(str, BOX))
    status, printed = ending(start("-m", "ocl3dss_ros", "teach", "box", place, "--node", name))
    assert status == 0 and "taught box" in printed and not rviz, printed


def test_labels_are_scored_before_they_are_learned(robot, twin):
    def latest(messages):
        robot.wait(lambda: inbox and json.loads(inbox[-1].data)["messages"] == messages)
        return json.loads(inbox[-1].data)

    for labels in (TRUTH, np.minimum(TRUTH, 1)):  # Then the post is called a box.
        cloud = robot.cloud(SCAN)
        robot.segment(cloud)
        robot.label(cloud, labels)
    robot.wait(lambda: robot.facts["miou"])
    twin.learn(SCAN, TRUTH)
    is_box = twin.predict(SCAN).labels == 1
    inbox = robot.listen("scores", LATCHED, String)
    scores = latest(2)
    expected = 100 * (is_box & (TRUTH > 0)).sum() / (is_box | (TRUTH > 0)).sum()
    assert scores["iou"]["box"] == pytest.approx(expected) and scores["iou"]["post"] is None
    for key in ("miou", "mean_forgetting"):
        robot.wait(lambda key=key: robot.facts[key] == f"{latest(2)[key]:.1f}")
    robot.call("reset")
    assert latest(0)["iou"] == {}
    robot.wait(lambda: robot.facts["miou"] == "")
