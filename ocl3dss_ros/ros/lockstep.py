"""What keeps a benchmark's three nodes lossless and in step.

The player numbers its events, and a cloud's stamp is its event's number. Each node reports on
`status` the last event that it has finished with, and the player stays at most WINDOW ahead.
Every topic keeps more than that for late joiners, so it does not matter who starts first.
"""

import json
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from threading import Condition
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header, String

from ..benchmark.protocol import Step
from ..errors import InputError
from ..settings import Settings, explicit_values
from .launching import NODE_TIMEOUT, STARTED_TOGETHER
from .parameters import declare_settings

PLAYER = "bag_player_node"
LEARNER = "learner_node"
EVALUATOR = "evaluator_node"
ROLES = (PLAYER, LEARNER, EVALUATOR)
FRAME = "lidar"
WINDOW = 3
KEPT = QoSProfile(depth=WINDOW + 1, durability=DurabilityPolicy.TRANSIENT_LOCAL)

_STATUS = QoSProfile(depth=8 * WINDOW, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_HEARTBEAT_SECONDS = 0.5
_GOODBYE_SECONDS = 5.0
_REMINDER_SECONDS = 15.0
# A stall is longer than a silence, as a node may be slow to start, or a cloud to arrive.
_STALL_TIMEOUTS = 6


class PeerFailed(Exception):
    """Another node failed or fell silent. `status` is the exit status to end with."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def exit_status(error: BaseException) -> int:
    """The exit status for the error that ended a node."""
    if isinstance(error, PeerFailed):
        return error.status
    # Native code that an interrupt hits can wrap it in an error of its own.
    if KeyboardInterrupt in (type(error), type(error.__cause__)):
        return 130
    return 2 if isinstance(error, InputError) else 1


def header_of(event: int) -> Header:
    """The header of an event's clouds."""
    header = Header(frame_id=FRAME)
    header.stamp.sec = event
    return header


def read_status(message: String) -> dict[str, Any]:
    """A message on `status`, or nothing if no benchmark sent it: robots have that topic too."""
    with suppress(ValueError, TypeError, KeyError):
        status = json.loads(message.data)
        if status["node"] in ROLES and "done" in status:
            return status
    return {}


class Lockstep:
    """One node's place in the run. Leaving its `with` tells the others how this one ended."""

    def __init__(self, node: Node, role: str, *clouds: str) -> None:
        """With `clouds`, it listens to those topics and to `stream`."""
        self._timeout = NODE_TIMEOUT
        self._node = node
        self._others = [other for other in ROLES if other != role]
        self._changed = Condition()
        self._own: dict[str, Any] = {"node": role, "done": -1, "waited": 0}
        self._heard: dict[str, tuple[float, dict[str, Any]]] = {}
        self._inboxes: dict[str, deque[Any]] = {}
        self._status = node.create_publisher(String, "status", _STATUS)
        node.create_subscription(String, "status", self._hear, _STATUS)
        node.create_timer(_HEARTBEAT_SECONDS, self.report)
        if clouds:
            self._subscribe(String, "stream")
        for topic in clouds:
            self._subscribe(PointCloud2, topic)

    def __enter__(self) -> "Lockstep":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, _: object) -> None:
        if error is None:
            self.report(ended=0)
        else:
            cause = str(error) or type(error).__name__
            if not isinstance(error, PeerFailed):
                cause = f"{self._own['node']} failed: {cause}"
            self.report(ended=exit_status(error), error=cause)
        # A message dies with its publisher, so stay until the others have answered it.
        with self._changed:
            self._changed.wait_for(
                lambda: all("ended" in self.status_of(other) for other in self._others),
                _HEARTBEAT_SECONDS if kind is KeyboardInterrupt else _GOODBYE_SECONDS,
            )

    def report(self, **news: Any) -> None:
        with self._changed:
            self._own.update(news)
            self._status.publish(String(data=json.dumps(self._own)))

    def status_of(self, role: str) -> dict[str, Any]:
        return self._heard[role][1] if role in self._heard else {"done": -1}

    def agree(self, given: dict[str, Any]) -> Settings:
        """The run's settings: each may be given to any of the nodes, or to all of them."""
        explicit_values(given)  # A wrong name is refused before any waiting.
        if "node_timeout" in given:
            self._timeout = Settings(node_timeout=given["node_timeout"]).node_timeout
        self.report(given=given)
        self.wait(lambda: all("given" in self.status_of(other) for other in self._others))
        merged = dict(given)
        for other in self._others:
            for name, value in self.status_of(other)["given"].items():
                if str(merged.setdefault(name, value)) != str(value):
                    raise InputError(
                        f"{name}: {other} has {value}, and another node {merged[name]}: "
                        "give all the same value"
                    )
        settings = Settings(**merged)
        self._timeout = settings.node_timeout
        declare_settings(self._node, settings)
        return settings

    def opening(self) -> dict[str, Any] | None:
        """The run's `plan` and `tasks_done`, or None if the player finds it finished already."""
        opening = self._event(0)
        if "plan" in opening:
            return opening
        self.report(done=0)
        return None

    def steps(self) -> Iterator[tuple[int, Step]]:
        """Each of the player's steps with its number. The one before is reported as done."""
        for number in count(1):
            self.report(done=number - 1)
            event = self._event(number)
            if "step" not in event:
                return
            yield number, Step(**event["step"])

    def finish(self, **news: Any) -> None:
        """Report the player's last event, which follows its steps, as done."""
        self.report(done=self._own["done"] + 1, **news)

    def _event(self, number: int) -> dict[str, Any]:
        event = json.loads(self._take("stream").data)
        if event["number"] != number:
            raise InputError(
                f"event {event['number']} came in place of {number}: another benchmark uses "
                "this namespace, so give each its own"
            )
        return event

    def cloud(self, topic: str, number: int) -> PointCloud2:
        while (cloud := self._take(topic)).header.stamp.sec != number:
            pass  # A training cloud that was segmented only to be watched.
        return cloud

    def drop(self, topic: str, before: int) -> None:
        with self._changed:
            inbox = self._inboxes[topic]
            while inbox and inbox[0].header.stamp.sec < before:
                inbox.popleft()

    def wait_for_others(self, event: int) -> None:
        self.wait(lambda: all(self.status_of(other)["done"] >= event for other in self._others))

    def wait(self, ready: Callable[[], Any]) -> None:
        """Wait for `ready`. Raises PeerFailed if a node fails or falls silent, or all stall."""
        start = time.monotonic()
        remind_at = start + _REMINDER_SECONDS
        with self._changed:
            self._check_others()
            while not ready():
                self._own["waited"] = time.monotonic() - start
                self._check_stall()
                self._changed.wait(_HEARTBEAT_SECONDS)
                self._check_others()
                absent = self._absent()
                if absent and time.monotonic() > remind_at:
                    remind_at += 4 * _REMINDER_SECONDS
                    where = self._node.get_namespace()
                    self._node.get_logger().info(f"waiting for {absent} in {where}")
            self._own["waited"] = 0

    def _absent(self) -> str:
        return " and ".join(other for other in self._others if other not in self._heard)

    def _take(self, topic: str) -> Any:
        self.wait(lambda: self._inboxes[topic])
        return self._inboxes[topic].popleft()

    def _subscribe(self, kind: type, topic: str) -> None:
        def keep(message: Any) -> None:
            with self._changed:
                self._inboxes[topic].append(message)
                self._changed.notify_all()

        self._inboxes[topic] = deque()
        self._node.create_subscription(kind, topic, keep, KEPT)

    def _hear(self, message: String) -> None:
        status = read_status(message)
        with self._changed:
            if status.get("node") in self._others:
                self._heard[status["node"]] = time.monotonic(), status
                self._changed.notify_all()

    def _check_others(self) -> None:
        for role, (heard_at, status) in self._heard.items():
            if status.get("ended"):
                raise PeerFailed(status["error"], status["ended"])
            if "ended" not in status and time.monotonic() - heard_at > self._timeout:
                raise PeerFailed(f"{role} died: it has been silent for {self._timeout:g} s", 1)

    def _check_stall(self) -> None:
        """Give up when no node has worked for a long time: what they wait for is not coming."""
        limit = _STALL_TIMEOUTS * self._timeout
        idle = [
            time.monotonic() - heard_at if "ended" in status else status["waited"]
            for heard_at, status in self._heard.values()
        ]
        if min([self._own["waited"], *idle]) < limit:
            return
        absent = self._absent()
        if not absent:
            raise PeerFailed(
                f"all nodes have waited for {limit:g} s: a topic between them is not connected", 1
            )
        if self._node.has_parameter(STARTED_TOGETHER):
            raise PeerFailed(f"{absent} did not join in {limit:g} s: see node_timeout", 1)
