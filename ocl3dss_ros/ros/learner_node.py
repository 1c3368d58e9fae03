"""Learns from `points` and `labels`, and publishes `segmented`: live, or for a benchmark."""

import sys

from rclpy.node import Node

from ..heap import share_one_heap
from .lockstep import LEARNER
from .parameters import WAIT_FOR_PLAYER
from .process import run_node


def _work(node: Node) -> None:
    # Imported on use: each way needs much that the other does not.
    if str(node.get_parameter_or(WAIT_FOR_PLAYER).value).lower() != "true":
        from .live.running import run_live

        if not run_live(node):
            return
    from .following import follow_player

    follow_player(node)


def main() -> int:
    share_one_heap()  # Before DDS starts its threads.
    return run_node(LEARNER, _work)


if __name__ == "__main__":
    sys.exit(main())
