"""The live node. It translates between ROS and the package `live`, which does the work."""

import time
from functools import partial
from typing import Any

import numpy as np
from geometry_msgs.msg import PointStamped
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from ...learner import Learner
from ...live.clicking import Click
from ...live.held import HeldView
from ...live.pipeline import Segmented
from ...live.segmenting import SegmentingThreads
from ...live.status import Status
from ...live.store import Store
from ...live.teaching import Teaching
from ...live.transforms import nanoseconds
from ...web.board import Board
from ...web.live_source import LiveSource
from ...web.page import Page
from ..messages import LATCHED, Legend, to_cloud
from .camera_link import CameraLink
from .controls import Parameters, Services, in_turn
from .diagnostics import Diagnostics
from .outputs import Outputs
from .pose_inputs import PoseInputs
from .subscription import Subscriber, why_silent

_SILENCE = 3.0
"""Seconds without a cloud, after which the node says why there may be none."""
_CLICKS = ("/clicked_point", "~/clicked_point")


class LiveNode:
    """The topics and services. Make and close it on the executor's thread, which uses them."""

    def __init__(
        self, node: Node, topics: list[str], learner: Learner, store: Store, status: Status
    ) -> None:
        self._node, self._status = node, status
        self.teaching = teaching = Teaching(learner, store, status, self._publish_held)
        self._board = board = Board()
        self._topics = ",".join(map(node.resolve_topic_name, topics))
        self._source = source = LiveSource(
            teaching, status, board, self._topics, partial(in_turn, node)
        )
        self.page = Page(teaching, store, status, board, source) if learner.settings.web else None
        self._outputs = Outputs(node, teaching, status)
        self.segmenting = SegmentingThreads(teaching, status, self._publish)
        self._held = node.create_publisher(PointCloud2, "teaching", LATCHED)
        self._legend, self._diagnostics = Legend(node), Diagnostics(node, status, store, teaching)
        self._held_header: Header | None = None
        self._shown: tuple[Any, ...] = ()
        self._segmented_for: tuple[Any, ...] = ()
        self._clicks_reported = 0
        self._frames = dict.fromkeys(topics, "")
        self._heard_at = dict.fromkeys(topics, time.monotonic())
        self._parameters = parameters = Parameters(node, teaching)
        services = {
            "save": teaching.save,
            "pause": teaching.pause,
            "resume": lambda: teaching.pause(False),
            "reset": teaching.reset,
            "hold": lambda: teaching.hold(f"the cloud on {self._held.topic_name}"),
            "release": teaching.release,
            "undo": teaching.undo,
            "clicks": teaching.clicks,
            "delete": lambda: teaching.delete(parameters.click_number),
            "forget": lambda: teaching.forget(teaching.settings.teach_class),
            "forget_camera": teaching.forget_camera,
        }
        self._camera = CameraLink(node, teaching, status, board.camera)
        self._controls = parameters, Services(node, services)
        poses = PoseInputs(node, teaching.pipeline.frames, learner.settings, status)
        self._lidars = {
            topic: Subscriber(node, PointCloud2, topic, partial(self._on_cloud, topic), 10, 1)
            for topic in topics
        }
        # Once each, or a click would count twice where one is remapped to the other.
        click_topics = {node.resolve_topic_name(name): name for name in _CLICKS}.values()
        self._inputs: list[Subscriber | PoseInputs] = [
            poses,
            *self._lidars.values(),
            Subscriber(node, PointCloud2, "labels", teaching.add_labels, 100, history=100),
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
        parts: list[Any] = [*self._inputs, *self._controls, self._diagnostics, self._legend]
        for part in (*parts, self._camera, self._outputs):
            part.close()
        self._node.destroy_publisher(self._held)

    @property
    def _frame(self) -> str:
        """That of the first lidar that has been heard."""
        return next(filter(None, self._frames.values()), "")

    def _on_cloud(self, topic: str, cloud: PointCloud2) -> None:
        if not self._status.counts["clouds"]:
            self._status.inform(f"the first cloud came, in frame {cloud.header.frame_id}")
        self._frames[topic], self._heard_at[topic] = cloud.header.frame_id, time.monotonic()
        self._segmented_for = self._result_depends_on()
        self.segmenting.offer(cloud, topic)
        self.teaching.add_cloud(cloud)

    def _on_click(self, click: PointStamped) -> None:
        name, position = self.teaching.settings.teach_class, click.point
        place = click.header.frame_id, nanoseconds(click.header.stamp)
        self.teaching.click(Click(name, (position.x, position.y, position.z), *place))

    def _publish(self, result: Segmented) -> None:
        self._outputs.publish(result)
        if self.page:
            self._board.show(result, self.teaching.pipeline)

    def _publish_held(self, held: HeldView | None) -> None:
        self._board.hold(held, self.teaching.pipeline)
        if held:
            self._held.publish(to_cloud(held.header, held.fields, held.height))
        elif self._held_header:
            nothing = {name: np.empty(0, np.float32) for name in ("x", "y", "z", "rgb")}
            self._held.publish(to_cloud(self._held_header, nothing))
        self._held_header = held.header if held else None

    def _poll(self) -> None:
        for subscription in self._inputs:
            subscription.rematch()
        self.teaching.poll()
        self._parameters.follow()
        self._camera.poll()
        if self.page and not self._is_standing():
            self._source.poll()
        if self._is_standing() and (state := self._result_depends_on()) != self._segmented_for:
            # No next cloud will show a new reader the result, or anyone what was just learned.
            self._segmented_for = state
            self.segmenting.repeat()
        if (shown := (self.teaching.learner.classes, self._frame)) != self._shown:
            self._legend.publish(*shown, self.teaching.pipeline.mounting.up_in(self._frame))
            self._shown = shown
        clicks = self._status.counts["clicks"] + self._status.counts["clicks_refused"]
        if clicks != self._clicks_reported:  # Whoever clicked waits to hear of it.
            self._clicks_reported = clicks
            self._report()

    def _is_standing(self) -> bool:
        """Whether the newest cloud is latched, as a map is. Some sensors latch their stream too."""
        arrivals = self._status.arrivals
        is_latched = all(lidar.is_latched for lidar in self._lidars.values())
        is_stream = len(arrivals) > 2 and arrivals[-1] - arrivals[-3] < 2 * _SILENCE
        return is_latched and not is_stream and bool(self.teaching.recent.newest())

    def _result_depends_on(self) -> tuple[Any, ...]:
        return self.teaching.learning.changes, self.teaching.settings, self._outputs.readers

    def _report(self) -> None:
        silences = [
            why_silent(self._node, lidar.topic)
            for topic, lidar in self._lidars.items()
            if time.monotonic() - self._heard_at[topic] > _SILENCE and not self._is_standing()
        ]
        for silence in silences:
            self._status.warn(silence)
        self._source.silence = "; ".join(silences)
        self._diagnostics.publish(self._topics, self._frame, self.segmenting.fixed_frame)
