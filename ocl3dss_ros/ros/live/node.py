"""The live node. It translates between ROS and the session, which does the work."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from geometry_msgs.msg import PointStamped
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2

from ...io.cloud import nanoseconds
from ...session.live import LiveSession
from ..messages import Legend
from ..pose_inputs import PoseInputs
from ..subscription import Subscriber, why_silent
from .camera_link import CameraLink
from .controls import Parameters, Services
from .diagnostics import Diagnostics
from .outputs import Outputs

_CLICK_TOPICS = ("/clicked_point", "~/clicked_point")


class LiveNode:
    """The topics and services. Make and close it on the executor's thread, which uses them."""

    def __init__(self, node: Node, session: LiveSession, topics: dict[str, str]) -> None:
        """`topics` has each lidar's topic as it was given, by its full name."""
        self._node = node
        self._session = session
        self._outputs = Outputs(node, session)
        self._legend = Legend(node)
        self._legend_sent: tuple[Any, ...] = ()
        self._diagnostics = Diagnostics(node, session)
        self._clicks_reported = 0
        self._parameters = Parameters(node, session)
        self._camera = CameraLink(node, session)
        actions: dict[str, Callable[[], Future[str]]] = {
            "save": session.save,
            "pause": session.pause,
            "resume": partial(session.pause, False),
            "reset": session.reset,
            "hold": partial(session.hold, f"the cloud on {node.resolve_topic_name('teaching')}"),
            "release": session.release,
            "undo": session.delete_click,
            "clicks": session.list_clicks,
            "delete": self._delete,
            "forget": lambda: session.forget(session.teach_class),
            "forget_camera": session.forget_camera,
        }
        self._services = Services(node, actions)
        poses = PoseInputs(node, session.pipeline.frames, session.settings, session.status)
        self._lidars = [
            Subscriber(node, PointCloud2, given, partial(session.add_cloud, topic), 10, history=1)
            for topic, given in topics.items()
        ]
        # Once each, or a click would count twice where one is remapped to the other.
        click_topics = {node.resolve_topic_name(name): name for name in _CLICK_TOPICS}.values()
        self._inputs: list[Subscriber | PoseInputs] = [
            poses,
            *self._lidars,
            Subscriber(node, PointCloud2, "labels", session.add_labels, 100, history=100),
            *(Subscriber(node, PointStamped, name, self._on_click, 1000) for name in click_topics),
        ]
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # Simulated time may stand still.
        self._timers = [
            node.create_timer(0.2, self._poll, clock=steady),
            node.create_timer(1.0, self._report, clock=steady),
        ]
        self._poll()

    def close(self) -> None:
        for timer in self._timers:
            self._node.destroy_timer(timer)
        controls: list[Any] = [self._parameters, self._services]
        outputs: list[Any] = [self._diagnostics, self._legend, self._camera, self._outputs]
        for part in (*self._inputs, *controls, *outputs):
            part.close()

    def _delete(self) -> Future[str]:
        return self._session.delete_click(self._parameters.click_number())

    def _on_click(self, click: PointStamped) -> None:
        position = click.point.x, click.point.y, click.point.z
        self._session.click(position, click.header.frame_id, nanoseconds(click.header.stamp))

    def _poll(self) -> None:
        session = self._session
        for subscription in self._inputs:
            subscription.rematch()
        session.poll(all(lidar.is_latched for lidar in self._lidars), self._outputs.readers)
        self._parameters.follow()
        self._camera.poll()
        legend = session.learner.classes, session.frame
        if legend != self._legend_sent:
            self._legend.publish(*legend, session.up)
            self._legend_sent = legend
        clicks = session.status.counts["clicks"] + session.status.counts["clicks_refused"]
        if clicks != self._clicks_reported:  # Whoever clicked waits to hear of it.
            self._clicks_reported = clicks
            self._report()

    def _report(self) -> None:
        silences = [why_silent(self._node, topic) for topic in self._session.silent_topics()]
        for silence in silences:
            self._session.status.warn(silence)
        self._session.silence = "; ".join(silences)
        self._diagnostics.publish()
