"""Wires the live node. Its callbacks only hand messages to the threads that do the work."""

import time
from concurrent.futures import Future
from typing import Any

from geometry_msgs.msg import PointStamped
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2

from ...learner import Learner
from ...settings import Settings
from ..legend import Legend
from .clicking import Clicking
from .controls import Parameters, Services
from .diagnostics import Diagnostics
from .learning import Learning
from .pairing import Pairing
from .segmenting import Segmenting
from .status import Status
from .store import Store
from .subscription import Matching, why_silent

_SILENCE = 3.0


class LiveNode:
    """Make it and close it on the executor's thread, which must not lose an entity in use."""

    def __init__(self, node: Node, learner: Learner, store: Store, status: Status) -> None:
        self._node, self._store, self._status = node, store, status
        self._parameters = Parameters(node, learner.settings)
        self._pairing = Pairing(learner.settings.label_wait)
        self._learning = learning = Learning(learner, store, status)
        self._segmenting = Segmenting(node, status, lambda: learning.learner, self._settings)
        self._clicking = clicks = Clicking(node, status, self._segmenting, learning, self._settings)
        self._legend, self._diagnostics = Legend(node), Diagnostics(node, status)
        self._shown: tuple[Any, ...] = ()
        self._clicks_reported = 0
        self._frame, self._heard_at = "", time.monotonic()
        self._services = Services(
            node,
            {
                "save": learning.request_save,
                "pause": lambda: self._pause(True),
                "resume": lambda: self._pause(False),
                "reset": lambda: learning.request(clicks.reset()),
                "hold": lambda: learning.request(clicks.hold()),
                "release": lambda: learning.request(clicks.release()),
                "undo": lambda: learning.request(clicks.undo()),
                "forget": lambda: learning.request(clicks.forget()),
            },
        )
        self._inputs = [
            Matching(node, PointCloud2, learner.settings.topic or "points", self._on_cloud, 10),
            Matching(node, PointCloud2, "labels", self._on_labels, 100),
            Matching(node, PointStamped, "/clicked_point", self._on_click, 1000),
        ]
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # Simulated time may stand still.
        self._timers = [
            node.create_timer(0.2, self._look_round, clock=steady),
            node.create_timer(1.0, self._report, clock=steady),
        ]
        self._look_round()

    @property
    def learner(self) -> Learner:
        return self._learning.learner

    def stop(self, save: bool) -> None:
        """Ends the threads. Call it before `close`, from another thread than the executor's."""
        self._segmenting.stop()
        self._learning.stop(save)

    def close(self) -> None:
        for timer in self._timers:
            self._node.destroy_timer(timer)
        parts: list[Any] = [*self._inputs, self._services, self._parameters, self._diagnostics]
        for part in (*parts, self._legend, self._clicking, self._segmenting):
            part.close()

    def _settings(self) -> Settings:
        return self._parameters.settings

    def _on_cloud(self, cloud: PointCloud2) -> None:
        self._heard_at = now = time.monotonic()
        if not self._status.counts["clouds"]:
            self._node.get_logger().info(f"the first cloud came, in frame {cloud.header.frame_id}")
        self._frame = cloud.header.frame_id
        self._status.arrivals.append(now)
        self._status.count("clouds")
        self._segmenting.offer(cloud, now)
        for labels in self._pairing.add_cloud(cloud, now):
            self._learning.offer(cloud, labels)
        if field := self._settings().label_field:
            self._learning.offer(cloud, field)

    def _on_labels(self, labels: PointCloud2) -> None:
        if (cloud := self._pairing.add_labels(labels, time.monotonic())) is not None:
            self._learning.offer(cloud, labels)

    def _on_click(self, click: PointStamped) -> None:
        self._learning.request(self._clicking.click(click))

    def _pause(self, is_paused: bool) -> "Future[str]":
        self._learning.is_paused = is_paused
        return self._learning.request(lambda: f"learning is {'paused' if is_paused else 'on'}")

    def _look_round(self) -> None:
        for subscription in self._inputs:
            subscription.rematch()
        for labels in self._pairing.unmatched(time.monotonic()):
            self._status.count("labels_unmatched")
            self._status.warn(
                f"labels stamped {labels.header.stamp.sec}.{labels.header.stamp.nanosec:09d} match "
                "no cloud: copy the cloud's stamp exactly, or raise label_wait if they are late"
            )
        if (shown := (self._learning.learner.classes, self._frame)) != self._shown:
            self._legend.publish(*shown, self._settings().up)
            self._shown = shown
        clicks = self._status.counts["clicks"] + self._status.counts["clicks_refused"]
        if clicks != self._clicks_reported:  # Whoever clicked waits to hear of it.
            self._clicks_reported = clicks
            self._report()

    def _report(self) -> None:
        topic, learner = self._inputs[0].topic, self._learning.learner
        if time.monotonic() - self._heard_at > _SILENCE:
            self._status.warn(why_silent(self._node, topic))
        names = dict(enumerate(info.name for info in learner.classes))
        learned = [names[number] for number in learner.learned if number in names]
        facts = {
            **self._status.counts,
            "classes": len(learned),
            "class_names": ",".join(learned),
            "last_click": self._clicking.last_click,
            "paused": str(self._learning.is_paused).lower(),
            "topic": topic,
            "frame": self._frame,
            "checkpoint": self._store.path,
        }
        self._diagnostics.publish(facts, self._learning.save_error)
