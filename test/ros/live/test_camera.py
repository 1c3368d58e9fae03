"""Teaching by words, and by a user's own segmenter, through the running nodes."""

import subprocess
import sys
import time
from pathlib import Path

import filmed
import numpy as np
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, Image

from ocl3dss_ros import UNLABELLED, Learner
from ocl3dss_ros.io.pointcloud2 import fields_of
from tools.page_user import Client, address_in

EXAMPLE = Path(__file__).parents[3] / "examples" / "camera_labels.py"


def saved(robot):
    assert robot.call("save").success
    return Learner.load(robot.facts["checkpoint"])


def test_a_bags_camera_teaches_until_it_is_taken_back(robot, tf2, colour_clip, tmp_path):
    bag = filmed.write_bag(tmp_path / "bag", topic="/camera/image_raw/compressed", late=2)
    camera = {"camera": "camera/image_raw", "camera_model": colour_clip, "words": filmed.WORDS}
    robot.use_tf()
    robot.start(data=bag, **camera, features=256, threads=1, web=True, web_port=0)
    robot.wait(lambda: robot.facts and robot.count("updates"))
    assert [each["name"] for each in robot.classes] == ["road", "lawn", "box"]
    assert filmed.recall(saved(robot)) > 0.85
    page = Client(address_in(robot.log))
    robot.wait(lambda: page.state()["camera"]["picture"])
    assert page.get("picture").startswith(b"\xff\xd8")

    robot.set("teach_class", "road")
    robot.click((5, 0, -1.5), "lidar")
    robot.wait(lambda: robot.count("clicks"))
    assert "comes twice" in robot.set("words", "a,a").reason
    assert robot.set("words", "").successful
    robot.wait(lambda: "took back what the camera taught of road, lawn, box" in robot.log)
    assert robot.call("forget_camera").success
    robot.wait(lambda: "the learner has no words" in robot.log)
    learner = saved(robot)
    assert (learner.learned, len(learner.clicks)) == ((0,), 1)
    assert robot.stop() == 0
    assert "Traceback" not in robot.log


def test_the_examples_segmenter_feeds_the_projection(robot):
    scan, truth = filmed.scan_at(0)
    cloud, size = robot.cloud(scan), {"height": filmed.HEIGHT, "width": filmed.WIDTH}
    image = Image(**size, step=3 * filmed.WIDTH, encoding="rgb8")
    image.data.frombytes(filmed.photo(filmed.turning(0)).tobytes())
    image.header.stamp.sec, image.header.stamp.nanosec = cloud.header.stamp.sec, 30_000_000
    sent = [
        (robot.points, cloud),
        (robot.node.create_publisher(Image, "image", qos_profile_sensor_data), image),
    ]

    def with_sensors(is_done):
        for publisher, message in sent:
            publisher.publish(message)
        return time.sleep(0.1) or is_done()

    inbox, model = robot.listen("labels"), {"classes": "other", "features": 256, "threads": 1}
    robot.start(label_image="label_image", words="plant,other", extrinsic=filmed.EXTRINSIC, **model)
    command = [sys.executable, EXAMPLE, "--ros-args", "-r", f"__ns:={robot.namespace}"]
    with subprocess.Popen(command) as example:
        try:
            robot.wait(lambda: with_sensors(lambda: "no calibration on" in robot.log))
            info = CameraInfo(**size, k=filmed.MATRIX.ravel())
            sent.append((robot.node.create_publisher(CameraInfo, "camera_info", 1), info))
            robot.wait(lambda: with_sensors(lambda: robot.facts and robot.count("updates")))
        finally:
            example.kill()
    assert inbox[-1].header == cloud.header
    labels = fields_of(inbox[-1])["label"]
    assert (labels[scan.xyz[:, 0] < 0] == UNLABELLED).all()
    assert (labels == (truth == 1))[labels != UNLABELLED].mean() > 0.97
    assert np.mean(robot.segment(scan)["label"] == (truth == 1)) > 0.9
