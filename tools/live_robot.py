"""A stand-in for a robot and its operator, round a real live node."""

import json
import os
import signal
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from pathlib import Path
from threading import Thread
from typing import Any
from uuid import uuid4

import numpy as np
import psutil
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Point, PointStamped, TransformStamped
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header, String
from std_srvs.srv import Trigger

from ocl3dss_ros import Scan
from ocl3dss_ros.geometry.rigid import Pose
from ocl3dss_ros.io.pointcloud2 import fields_of, scan_fields
from ocl3dss_ros.ros.launching import LOOPBACK
from ocl3dss_ros.ros.messages import LATCHED, to_cloud
from ocl3dss_ros.ros.profiles import node_environment

from . import ros_messages

FRAME = "sensor"
_NODE_MODULE = "ocl3dss_ros.ros.learner_node"
PATIENCE = 120.0  # Seconds for which anything is waited for.
_POLL_SHARE = 0.02  # Of the time waited so far. Asking more often would slow the node.
_POLL_PERIODS = 0.005, 0.05  # The shortest and the longest, in seconds.


class Robot:
    """A live node's peer, on loopback and in a namespace of its own. `folder` is its ROS_HOME."""

    def __init__(self, folder: Path) -> None:
        os.environ.update(LOOPBACK)
        self.folder = folder
        self.namespace = f"/robot_{uuid4().hex[:8]}"
        self.facts: dict[str, str] = {}  # The node's last diagnostics.
        self.on_facts: Callable[[dict[str, str]], None] = lambda _: None
        self.classes: list[dict[str, Any]] = []
        self.process: subprocess.Popen[bytes] | None = None
        self._log = folder / f"{self.namespace[1:]}.txt"
        self._log.touch()
        self._stamps = count(1)
        self._clients = {}
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self.node = rclpy.create_node("robot", namespace=self.namespace, context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self.points = self.node.create_publisher(PointCloud2, "points", 10)
        self.labels = self.node.create_publisher(PointCloud2, "labels", 100)
        self._clicks = self.node.create_publisher(PointStamped, "clicked_point", 200)
        self.segmented: deque[PointCloud2] = deque(maxlen=20)
        self.on_segmented: Callable[[PointCloud2], None] = self.segmented.append
        self._reader = self.node.create_subscription(
            PointCloud2, "segmented", lambda message: self.on_segmented(message), 10
        )
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)
        self.node.create_subscription(String, "classes", self._on_classes, LATCHED)
        self._spinner = Thread(target=self._executor.spin, daemon=True)
        self._spinner.start()

    def __enter__(self) -> "Robot":
        return self

    def __exit__(self, *_: object) -> None:
        if self.process and self.process.poll() is None:
            self.stop()
        self._executor.shutdown()
        self._spinner.join()
        self.node.destroy_node()
        self._context.try_shutdown()

    def start(self, *ros_arguments: str, rviz: bool = False, **settings: object) -> None:
        """Start `ocl3dss live`, without waiting for it."""
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
        flags += ["--rviz"] if rviz else []
        remaps = ["-r", f"__ns:={self.namespace}", *ros_arguments]
        command = [sys.executable, "-m", "ocl3dss_ros", "live", *flags, "--ros-args", *remaps]
        self.facts = {}
        with self._log.open("wb") as log:
            environment = {**os.environ, "ROS_HOME": str(self.folder)}
            self.process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)

    def use_tf(self) -> None:
        """Give this robot `tf` and `tf_static`."""
        self._tf_message = ros_messages.message_type("tf2_msgs", "TFMessage")
        self.tf = self.node.create_publisher(self._tf_message, "tf", 100)
        self._tf_static = self.node.create_publisher(self._tf_message, "tf_static", LATCHED)

    def mount(self, poses: Mapping[tuple[str, str], Pose]) -> None:
        """Publish all the static transforms, by their parent and child."""
        transforms = [transform(*frames, 0, pose) for frames, pose in poses.items()]
        self._tf_static.publish(self._tf_message(transforms=transforms))

    def move(self, stamp: int, pose: Pose) -> None:
        transforms = [transform("odom", "base_link", stamp, pose)]
        self.tf.publish(self._tf_message(transforms=transforms))

    def connect(self) -> None:
        self.wait(lambda: self.facts and self._clicks.get_subscription_count())
        self.wait(lambda: self.points.get_subscription_count())
        self.wait(lambda: self.labels.get_subscription_count())

    def stop(self) -> int:
        assert self.process
        self.process.send_signal(signal.SIGINT)
        try:
            status = self.process.wait(60)
        finally:
            self.process.kill()
        self.process = None
        self.wait(lambda: not self._clicks.get_subscription_count())
        return status

    def restart_driver(self, qos: Any) -> None:
        """Replace the publisher of `points`. The executor must not lose one that it is using."""

        def replace() -> None:
            self.node.destroy_publisher(self.points)
            self.points = self.node.create_publisher(PointCloud2, "points", qos)

        self.in_turn(replace)

    def stop_reading(self) -> None:
        self.in_turn(self.node.destroy_subscription, self._reader)

    def in_turn(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call it on the executor's thread, and return its result."""
        task = self._executor.create_task(function, *arguments)
        self.wait(task.done)
        return task.result()

    @property
    def node_pid(self) -> int:
        """That of the live node, which the command starts."""
        assert self.process
        children = psutil.Process(self.process.pid).children()
        return next(child.pid for child in children if _NODE_MODULE in child.cmdline())

    @property
    def log(self) -> str:
        return self._log.read_text()

    def wait(self, ready: Callable[[], Any]) -> Any:
        start = time.monotonic()
        while not (result := ready()):
            waited = time.monotonic() - start
            if waited > PATIENCE or (self.process and self.process.poll() is not None):
                raise TimeoutError(f"the node ended or did not respond:\n{self.log}")
            time.sleep(np.clip(waited * _POLL_SHARE, *_POLL_PERIODS))
        return result

    def count(self, name: str) -> int:
        return int(self.facts[name])

    def listen(self, topic: str, qos: Any = 10, kind: Any = PointCloud2) -> deque[Any]:
        inbox: deque[Any] = deque(maxlen=20)
        self.node.create_subscription(kind, topic, lambda message: inbox.append(message), qos)
        return inbox

    def header(self) -> Header:
        header = Header(frame_id=FRAME)
        header.stamp.sec = next(self._stamps)
        return header

    def cloud(self, scan: Scan) -> PointCloud2:
        return to_cloud(self.header(), scan_fields(scan))

    def answer_to(self, cloud: PointCloud2, inbox: deque[Any]) -> PointCloud2:
        def answer() -> PointCloud2 | None:
            return next((each for each in inbox.copy() if each.header == cloud.header), None)

        return self.wait(answer)

    def segment(self, cloud: PointCloud2 | Scan) -> np.ndarray:
        cloud = self.cloud(cloud) if isinstance(cloud, Scan) else cloud
        self.points.publish(cloud)
        return fields_of(self.answer_to(cloud, self.segmented))

    def label(self, cloud: PointCloud2, labels: np.ndarray, **more: np.ndarray) -> None:
        self.labels.publish(to_cloud(cloud.header, {**more, "label": labels.astype(np.uint32)}))

    def click(self, position: Sequence[float], frame: str = FRAME) -> None:
        x, y, z = map(float, position)
        point = Point(x=x, y=y, z=z)
        self._clicks.publish(PointStamped(header=Header(frame_id=frame), point=point))

    def teach(self, clicks: Mapping[str, Sequence[Sequence[float]]]) -> None:
        for name, positions in clicks.items():
            self.set("teach_class", name)
            for position in positions:
                taught = self.log.count("]: taught ")
                self.click(position)
                self.wait(lambda taught=taught: self.log.count("]: taught ") > taught)

    def set(self, name: str, value: object) -> Any:
        parameter = Parameter(name, value=value).to_parameter_msg()
        request = SetParameters.Request(parameters=[parameter])
        return self.ask(SetParameters, "set_parameters", request).results[0]

    def call(self, service: str) -> Any:
        return self.ask(Trigger, service, Trigger.Request())

    def ask(self, kind: Any, service: str, request: Any) -> Any:
        if service not in self._clients:
            name = service if service.startswith("/") else f"learner_node/{service}"
            self._clients[service] = self.node.create_client(kind, name)
        self.wait(self._clients[service].service_is_ready)
        answer = self._clients[service].call_async(request)
        self.wait(answer.done)
        return answer.result()

    def _on_diagnostics(self, report: DiagnosticArray) -> None:
        for entry in report.status:
            if entry.name == f"{self.namespace}/learner_node":
                level = int.from_bytes(entry.level, "big")
                values = {item.key: item.value for item in entry.values}
                self.facts = {**values, "level": str(level), "message": entry.message}
                self.on_facts(self.facts)

    def _on_classes(self, message: String) -> None:
        self.classes = json.loads(message.data)


def header_at(stamp: int, frame: str) -> Header:
    header = Header(frame_id=frame)
    header.stamp.sec, header.stamp.nanosec = divmod(stamp, 10**9)
    return header


def transform(parent: str, child: str, stamp: int, pose: Pose) -> TransformStamped:
    message = TransformStamped(header=header_at(stamp, parent), child_frame_id=child)
    place = message.transform.translation
    turn = message.transform.rotation
    place.x, place.y, place.z, turn.x, turn.y, turn.z, turn.w = map(float, pose)
    return message


def use_profile() -> None:
    """Use the DDS profile for large clouds, as a driver should. Call it before the first Robot."""
    os.environ.update(LOOPBACK)
    os.environ.update(node_environment(large_clouds=True))
