"""Plays a robot's own bag into the live node."""

import time

from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.publisher import Publisher
from sensor_msgs.msg import PointCloud2

from ..bags.messages import serialized
from ..bags.reading import Bag
from ..errors import InputError
from ..settings import Settings

_POLL = 0.05
_FIRST_GAP = 0.1
"""Seconds from one pass to the next, for a bag too short to have a pace."""
_FIRST_ANSWER = Duration(seconds=5)


def play_bag(node: Node, settings: Settings) -> None:
    """Publish the clouds in `data` at their own pace, in a loop, until interrupted."""
    if settings.data is None:
        raise InputError("data: the player needs a bag to play, or set dataset for a benchmark")
    topic = settings.topic or "points"
    with Bag(settings.data) as bag:
        source = bag.cloud_topic(topic)
        publisher = node.create_publisher(PointCloud2, topic, 2)
        node.get_logger().info(
            f"playing the {bag.count(source)} cloud(s) of {source} in {bag.path} "
            f"on {publisher.topic_name}, in a loop, once a node subscribes"
        )
        while not publisher.get_subscription_count():
            time.sleep(_POLL)
        _play_once(bag, source, publisher, is_first=True)
        while True:
            _play_once(bag, source, publisher)


def _play_once(bag: Bag, source: str, publisher: Publisher, *, is_first: bool = False) -> None:
    due, previous, gap = time.monotonic(), None, 0.0
    for _, recorded, cloud in bag.messages(source):
        gap = 0.0 if previous is None else (recorded - previous) / 1e9
        # After a stall, go on from now: a burst would only be dropped.
        due, previous = max(due + gap, time.monotonic()), recorded
        data = serialized(cloud)
        time.sleep(max(due - time.monotonic(), 0))
        publisher.publish(data)
        if is_first:
            # The reader may not know this publisher yet, and later clouds would push this one out.
            publisher.wait_for_all_acked(_FIRST_ANSWER)
            due, is_first = time.monotonic(), False
    time.sleep(gap if gap > 0 else _FIRST_GAP)
