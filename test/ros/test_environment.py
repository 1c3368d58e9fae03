"""What the environment's variables make of a node's transport."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from nodes import ending, start

from ocl3dss_ros.ros.profiles import node_environment

RANGE, ONLY = "ROS_AUTOMATIC_DISCOVERY_RANGE", "ROS_LOCALHOST_ONLY"
PROFILES = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")
# In a network of its own, with only a loopback: a plain node may ignore ROS_LOCALHOST_ONLY.
BESIDE_A_PLAIN_NODE = """
import fcntl, os, socket, struct, subprocess, sys, time
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))
import rclpy
from std_msgs.msg import Empty
from ocl3dss_ros.ros.profiles import node_environment

PLAIN = '''
import rclpy, time
from std_msgs.msg import Empty
rclpy.init()
publisher = rclpy.create_node("plain").create_publisher(Empty, "pings", 1)
while not time.sleep(0.05):
    publisher.publish(Empty())
'''
plain, heard = subprocess.Popen([sys.executable, "-c", PLAIN]), []
os.environ.update(node_environment(large_clouds=True))
rclpy.init()
node, end = rclpy.create_node("ours"), time.monotonic() + 30
node.create_subscription(Empty, "pings", heard.append, 1)
while len(heard) < 10 and time.monotonic() < end:
    rclpy.spin_once(node, timeout_sec=0.1)
plain.kill()
print("heard", len(heard))
"""


@pytest.fixture
def environment(monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=1 << 30))

    def made(variables):
        for name in (RANGE, ONLY, "ROS_DISTRO", "ROS_LOG_DIR", *PROFILES):
            monkeypatch.delenv(name, raising=False)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return node_environment(large_clouds=True)

    return made


@pytest.mark.parametrize(
    ("variables", "profile"),
    [
        ({}, "fastdds.xml"),
        ({RANGE: "SUBNET", ONLY: "0"}, "fastdds.xml"),
        ({RANGE: "LOCALHOST"}, "fastdds_loopback.xml"),
        ({ONLY: "1", "ROS_DISTRO": "humble"}, "fastdds_loopback.xml"),
        ({RANGE: "LOCALHOST", "ROS_DISTRO": "humble"}, "fastdds.xml"),
        ({"FASTDDS_BUILTIN_TRANSPORTS": "LARGE_DATA"}, "fastdds_discovery.xml"),
        ({PROFILES[1]: "own.xml"}, None),
    ],
)
def test_the_profile_fits_what_the_middleware_will_do(environment, variables, profile):
    found = environment(variables)
    assert next((Path(found[name]).name for name in PROFILES if name in found), None) == profile


def test_localhost_only_confines_a_node_on_every_distribution(environment):
    assert environment({ONLY: "1"})[RANGE] == "LOCALHOST"
    assert environment({ONLY: "1", RANGE: "SUBNET"})[RANGE] == "LOCALHOST"
    assert RANGE not in environment({ONLY: "1", RANGE: "OFF"}) | environment({})


def test_localhost_only_does_not_cut_a_node_off_from_a_plain_one():
    apart = ["unshare", "--map-root-user", "--net"]
    if subprocess.run([*apart, "true"], capture_output=True).returncode:
        pytest.skip("this user may not make a network namespace")
    variables = {
        name: value for name, value in os.environ.items() if name not in (RANGE, *PROFILES)
    }
    command = [*apart, sys.executable, "-c", BESIDE_A_PLAIN_NODE]
    done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=90)
    assert "heard 10" in done.stdout, done.stderr


@pytest.mark.parametrize(("handler", "status"), [("SIG_DFL", 130), ("SIG_IGN", 0)])
def test_a_hangup_ends_a_node_in_good_order_unless_it_runs_under_nohup(handler, status):
    script = (
        "import signal, sys; from ocl3dss_ros.ros.process import run_node;"
        f"signal.signal(signal.SIGHUP, signal.{handler});"
        "sys.exit(run_node('a', lambda _: signal.raise_signal(signal.SIGHUP)))"
    )
    assert ending(start("-c", script))[0] == status
