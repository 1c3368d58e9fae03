import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
from nodes import wait_until
from rosbags.highlevel import AnyReader

from ocl3dss_ros import Learner, Settings
from ocl3dss_ros.datasets import open_dataset
from ocl3dss_ros.io.pointcloud2 import fields_of, scan_of
from ocl3dss_ros.learner.advice import UNFAMILIAR, familiarity
from ocl3dss_ros.settings import live_settings

ROOT = Path(__file__).parents[3]
COMMANDS = "".join(re.findall(r"```bash\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.S))


def test_the_tutorials_commands_teach_save_and_reload(tmp_path):
    (tmp_path / "bags").symlink_to(ROOT / "bags")
    # The tutorial has no namespace, so it gets a domain of its own.
    environment = {**os.environ, "ROS_DOMAIN_ID": str(30 + os.getpid() % 60)}
    where, log, node = {"cwd": tmp_path, "env": environment}, tmp_path / "node.txt", None

    def stop():
        node.send_signal(signal.SIGINT)
        assert node.wait(60) == 0, log.read_text()

    try:
        for line in COMMANDS.splitlines():
            program, *arguments = shlex.split(line)
            assert program == "ocl3dss"
            command = [sys.executable, "-m", "ocl3dss_ros", *arguments]
            if arguments[0] != "live":
                subprocess.run(command, check=True, timeout=180, **where)
                continue
            if node:
                stop()
            with log.open("w") as output:
                # At its own pace, the bag would keep a core busy for as long as the commands take.
                node = subprocess.Popen([*command, "--rate", "0.2"], stderr=output, **where)
            wait_until(lambda n=node: n.poll() or "the first cloud came" in log.read_text(), 180)
        stop()
    finally:
        if node:
            node.kill()

    assert "knows road, grass\n" in log.read_text()
    assert (tmp_path / "runs/tutorial/segmented/metadata.yaml").is_file()
    assert_finds_the_road(Learner.load(tmp_path / "runs/tutorial/street.safetensors"))


def test_the_clicks_teach_the_road_whichever_street_is_held():
    with AnyReader([ROOT / "bags" / "street"]) as bag:
        topics = [topic for topic in bag.connections if topic.topic == "/points"]
        clouds = [bag.deserialize(data, topic.msgtype) for topic, _, data in bag.messages(topics)]
    streets = {cloud.data.tobytes(): scan_of(fields_of(cloud)) for cloud in clouds}
    assert len(streets) == 3
    for scan in streets.values():
        learner = Learner(live_settings({"threads": 1}))
        for name, places in re.findall(r"teach (road|grass) (.*)", COMMANDS):
            for place in places.split():
                learner.teach(scan, place.split(","), name)
        assert_finds_the_road(learner)
        assert familiarity(learner.snapshot(), scan, learner.predict(scan)) > UNFAMILIAR


def assert_finds_the_road(learner):
    street = open_dataset(Settings())
    scan, truth = street.read(street.val[0])
    labels = learner.predict(scan).labels
    names = np.array([info.name for info in street.classes]).take(truth, mode="clip")
    assert (labels[names == "road"] == 0).mean() > 0.6
    assert (labels[names == "building"] == 0).mean() < 0.02
