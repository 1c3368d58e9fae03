"""Subscriptions that hear any publisher, and say why when there is none."""

import math
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from rclpy.validate_topic_name import validate_topic_name

from ..errors import InputError, driver_remedy

try:
    from rclpy.event_handler import SubscriptionEventCallbacks
except ImportError:  # Humble
    from rclpy.qos_event import SubscriptionEventCallbacks

_CLOUD = "sensor_msgs/msg/PointCloud2"
_OUR_CLOUD_TOPICS = ("labels", "segmented", "obstacles", "teaching", "semantic_map")
_LATCHING = DurabilityPolicy.TRANSIENT_LOCAL
_FETCH_TIME = 2.0  # Seconds from a latching publisher's first message until its last has come.


def subscribe(
    node: Node,
    kind: Any,
    topic: str,
    callback: Callable[[Any], None],
    qos: QoSProfile,
    raw: bool = False,
) -> Subscription:
    """Subscribe without rclpy's warning about another QoS, which callers mend or expect."""
    quiet = SubscriptionEventCallbacks(use_default_callbacks=False)
    return node.create_subscription(kind, topic, callback, qos, event_callbacks=quiet, raw=raw)


class Subscriber:
    """A subscription that is reliable, unless a publisher is best effort and so would be unheard.

    It also fetches up to `history` messages that a latching publisher sent before the two met.
    That takes a second subscription for a moment, as a latched one hears no other publisher.
    """

    def __init__(
        self,
        node: Node,
        kind: Any,
        topic: str,
        callback: Callable,
        depth: int,
        history: int = 0,
        raw: bool = False,
    ) -> None:
        self._node = node
        self._callback = callback
        self._history = history
        self._subscribe = partial(subscribe, node, kind, topic, raw=raw)
        self._qos = QoSProfile(depth=depth, reliability=ReliabilityPolicy.RELIABLE)
        self._subscription = self._subscribe(self._hear, self._qos)
        self.topic = self._subscription.topic_name
        self._latching: set[bytes] = set()
        self._has_heard = False
        self._fetcher: Subscription | None = None
        self._fetch_until = math.inf
        self._heard_once: deque[tuple[bool, Any]] = deque(maxlen=depth)

    @property
    def is_latched(self) -> bool:
        return bool(self._latching)

    def rematch(self) -> None:
        """Follow the publishers that there are now. Call it often."""
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        offered = {publisher.qos_profile.reliability for publisher in publishers}
        best_effort = ReliabilityPolicy.BEST_EFFORT
        wanted = best_effort if best_effort in offered else ReliabilityPolicy.RELIABLE
        if wanted != self._qos.reliability:
            self.close()
            self._qos.reliability = wanted
            self._subscription = self._subscribe(self._hear, self._qos)
        latched = (each for each in publishers if each.qos_profile.durability == _LATCHING)
        latching = {bytes(publisher.endpoint_gid) for publisher in latched}
        if latching != self._latching or time.monotonic() > self._fetch_until:
            self._stop_fetching()
        if self._history and latching - self._latching and not self._has_heard:
            qos = QoSProfile(depth=self._history, reliability=wanted, durability=_LATCHING)
            self._fetcher = self._subscribe(self._fetch, qos)
        self._latching = latching
        self._has_heard = False

    def close(self) -> None:
        self._node.destroy_subscription(self._subscription)
        self._stop_fetching()

    def _hear(self, message: Any) -> None:
        self._pass_on(message, is_fetched=False)

    def _fetch(self, message: Any) -> None:
        self._fetch_until = min(self._fetch_until, time.monotonic() + _FETCH_TIME)
        self._pass_on(message, is_fetched=True)

    def _pass_on(self, message: Any, is_fetched: bool) -> None:
        self._has_heard = True
        # One that is sent meanwhile reaches both subscriptions.
        twin = not is_fetched, message
        if twin in self._heard_once:
            self._heard_once.remove(twin)
            return
        if self._fetcher is not None:
            self._heard_once.append((is_fetched, message))
        self._callback(message)

    def _stop_fetching(self) -> None:
        if self._fetcher is not None:
            self._node.destroy_subscription(self._fetcher)
        self._fetcher = None
        self._fetch_until = math.inf
        self._heard_once.clear()


def resolved(node: Node, setting: str, topic: str) -> str:
    """A topic's full name. The error for a bad one names its `setting`."""
    try:
        validate_topic_name(topic)
        return node.resolve_topic_name(topic)
    except (InvalidTopicNameException, RuntimeError):
        raise InputError(
            f"{setting}: '{topic}' is no ROS name: give one like /lidar/points"
        ) from None


def why_silent(node: Node, topic: str) -> str:
    """Say why no cloud comes on a topic, and what to do."""
    kinds = {publisher.topic_type for publisher in node.get_publishers_info_by_topic(topic)}
    if _CLOUD in kinds:
        return f"no cloud on {topic}, though it has a publisher: check the sensor and the network"
    if kinds:
        remedy = driver_remedy(min(kinds)) or "set topic to the driver's cloud"
        return f"{topic} carries {min(kinds)}, not PointCloud2: {remedy}"
    own = dict(node.get_publisher_names_and_types_by_node(node.get_name(), node.get_namespace()))
    clouds = [
        name
        for name, types in node.get_topic_names_and_types()
        if _CLOUD in types and name not in own and node.count_publishers(name)
        if name.rpartition("/")[2] not in _OUR_CLOUD_TOPICS
    ]
    hint = f"set topic to one of {', '.join(sorted(clouds))}"
    return f"nothing publishes {topic}: {hint if clouds else 'no cloud topic is in sight'}"
