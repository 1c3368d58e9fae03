import subprocess
from pathlib import Path
from uuid import uuid4
from xml.etree import ElementTree

from nodes import ending, start

from ocl3dss_ros.ros import profiles

LISTENER = """
import sys, threading
from std_msgs.msg import Float64
from ocl3dss_ros.ros.process import run_node

def work(node):
    sys.stdin.readline()
    heard = threading.Event()
    node.create_subscription(Float64, sys.argv[1], lambda _: heard.set(), 1)
    print("heard", heard.wait(30))

sys.exit(run_node(sys.argv[1], work))
"""
# Plain ROS nodes. The first announces a type and leaves before the listener can ask about it.
NEIGHBOURS = """
import os, signal, sys, time
import rclpy
from std_msgs.msg import Float64

signal.alarm(120)
name, listener = sys.argv[1], int(sys.argv[2])

def join():
    rclpy.init()
    node = rclpy.create_node("neighbour")
    while name not in node.get_node_names():
        time.sleep(0.05)
    time.sleep(1)
    return node

first = join()
os.kill(listener, signal.SIGSTOP)
first.create_publisher(Float64, name, 1)
time.sleep(0.3)
first.destroy_node()
rclpy.shutdown()
os.kill(listener, signal.SIGCONT)
publisher = join().create_publisher(Float64, name, 1)
time.sleep(1)
print(flush=True)
while True:
    publisher.publish(Float64())
    time.sleep(0.05)
"""


def test_a_node_hears_a_publisher_whose_type_a_departed_node_announced_first():
    name = f"test_{uuid4().hex}"
    listener = start("-c", LISTENER, name, stdin=subprocess.PIPE)
    neighbours = start("-c", NEIGHBOURS, name, listener.pid)
    try:
        assert "\n" in iter(neighbours.stdout.readline, "")
    finally:
        status, printed = ending(listener, 60)  # It subscribes when its input closes.
        neighbours.terminate()
        ending(neighbours)
    assert status == 0 and "heard True" in printed, printed


def test_the_profiles_for_large_clouds_turn_the_lookup_off_too():
    files = Path(profiles.__file__).parent.glob("*.xml")
    properties = [
        [part.text for part in ElementTree.parse(file).findall(".//{*}rtps/*/*/{*}property/*")]
        for file in files
    ]
    assert properties == [["fastdds.type_propagation", "disabled"]] * 3
