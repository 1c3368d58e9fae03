"""Wires the live node. Its callbacks only hand messages to the threads that do the work."""

import time
from concurrent.futures import Future
from typing import Any

from geometry_msgs.msg import PointStamped
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2

from ...classes import find_class
from ...errors import suggestion
from ...learner import Learner
from ...settings import Settings, comma_list
from ..legend import Legend
from .clicking import Clicking
from .controls import Parameters, Services
from .diagnostics import Diagnostics
from .learning import Learning
from .pairing import Pair, Pairing, stamp_of
from .segmenting import Segmenting
from .status import Status
from .store import Store
from .subscription import Matching, MatchingLatched, why_silent

_SILENCE = 3.0
_CLICKS = ("/clicked_point", "~/clicked_point")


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
        self._segmented_for: tuple[Any, ...] = ()
        self._not_classes: set[str] = set()
        self._clicks_reported = 0
        self._frame, self._heard_at = "", time.monotonic()
        self._services = Services(
            node,
            {
                "save": self._save,
                "pause": lambda: self._pause(True),
                "resume": lambda: self._pause(False),
                "reset": self._reset,
                "hold": lambda: learning.request(clicks.hold()),
                "release": lambda: learning.request(clicks.release()),
                "undo": lambda: learning.request(clicks.undo()),
                "forget": lambda: learning.request(clicks.forget()),
            },
        )
        topic = learner.settings.topic or "points"
        self._points = MatchingLatched(node, PointCloud2, topic, self._on_cloud, 10, history=1)
        # Once each, or a click would count twice where one is remapped to the other.
        click_topics = {node.resolve_topic_name(name): name for name in _CLICKS}.values()
        self._inputs = [
            self._points,
            MatchingLatched(node, PointCloud2, "labels", self._on_labels, 100, history=100),
            *(Matching(node, PointStamped, name, self._on_click, 1000) for name in click_topics),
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

    def settle(self) -> None:
        """Hand every label message that has its cloud to learning, on the executor's thread."""
        self._learn(self._pairing.settled(time.monotonic(), at_once=True))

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
        self._segmented_for = self._result_depends_on()
        self._segmenting.offer(cloud, now)
        self._learn(self._pairing.add_cloud(cloud, now))
        if field := self._settings().label_field:
            self._learning.offer(cloud, field)

    def _on_labels(self, labels: PointCloud2) -> None:
        if self._learning.is_paused:
            self._status.count("labels_dropped")
        else:
            self._learn(self._pairing.add_labels(labels, time.monotonic()))

    def _learn(self, pairs: list[Pair]) -> None:
        for labels, cloud, is_ambiguous in pairs:
            stamped = "labels stamped {}.{:09d}".format(*stamp_of(labels))
            if cloud is None:
                self._status.count("labels_unmatched")
                self._status.warn(
                    f"{stamped} match no cloud: copy the cloud's stamp exactly, "
                    "or raise label_wait if they are late"
                )
            elif is_ambiguous:
                self._status.count("labels_refused")
                self._status.warn(
                    f"{stamped} are refused, as different clouds have that stamp: give each "
                    "cloud its own, or put the labels in the cloud and set label_field"
                )
            else:
                self._learning.offer(cloud, labels)

    def _on_click(self, click: PointStamped) -> None:
        self._learning.request(self._clicking.click(click))

    def _save(self) -> "Future[str]":
        self.settle()
        return self._learning.request_save()

    def _reset(self) -> "Future[str]":
        self._status.count("labels_dropped", self._pairing.drop_labels())
        return self._learning.request(self._clicking.reset())

    def _pause(self, is_paused: bool) -> "Future[str]":
        """It answers once an update that is under way has ended."""
        self._learning.is_paused = is_paused
        if is_paused:
            self._status.count("labels_dropped", self._pairing.drop_labels())
            self._learning.drop_labels()
        return self._learning.request(lambda: f"learning is {'paused' if is_paused else 'on'}")

    def _look_round(self) -> None:
        for subscription in self._inputs:
            subscription.rematch()
        self._learn(self._pairing.settled(time.monotonic()))
        self._check_free_classes()
        if self._is_standing() and (state := self._result_depends_on()) != self._segmented_for:
            # No next cloud will show a new reader the result, or anyone what was just learned.
            self._segmented_for = state
            self._segmenting.repeat()
        if (shown := (self._learning.learner.classes, self._frame)) != self._shown:
            self._legend.publish(*shown, self._settings().up)
            self._shown = shown
        clicks = self._status.counts["clicks"] + self._status.counts["clicks_refused"]
        if clicks != self._clicks_reported:  # Whoever clicked waits to hear of it.
            self._clicks_reported = clicks
            self._report()

    def _is_standing(self) -> bool:
        """Whether the newest cloud is latched, as a map is. Some sensors latch their stream too."""
        arrivals = self._status.arrivals
        is_stream = len(arrivals) > 2 and arrivals[-1] - arrivals[-3] < 2 * _SILENCE
        return self._points.is_latched and not is_stream and self._segmenting.newest is not None

    def _result_depends_on(self) -> tuple[Any, ...]:
        return self._learning.changes, self._settings(), self._segmenting.readers()

    def _check_free_classes(self) -> None:
        table, names = self.learner.classes, comma_list(self._settings().free_classes or "")
        unknown = {name for name in names if find_class(table, name) is None}
        for name in sorted(unknown - self._not_classes):
            hint = suggestion(name, (info.name for info in table), "teach it, or mend the name")
            warning = f"free_classes: '{name}' is no class, so it frees nothing: {hint}"
            self._status.warn(warning, throttle=False)
        self._not_classes = unknown

    def _report(self) -> None:
        topic, learner = self._points.topic, self._learning.learner
        if time.monotonic() - self._heard_at > _SILENCE and not self._is_standing():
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
