"""Replays the task-ordered stream."""

import json
import sys
from typing import Any

import numpy as np
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import String

from ..benchmark import check, finished_results, warn_of_unused
from ..cloud_fields import labelled_fields, scan_fields
from ..protocol import Event, Stream
from ..settings import Settings
from .cloud import to_cloud
from .lockstep import KEPT, PLAYER, WINDOW, Lockstep, header_of
from .parameters import declare_settings, given_settings
from .process import run_node


class Player:
    def __init__(self, node: Node, lockstep: Lockstep, stream: Stream) -> None:
        self._lockstep, self._stream = lockstep, stream
        self._events = node.create_publisher(String, "stream", KEPT)
        self._points = node.create_publisher(PointCloud2, "points", KEPT)
        self._labels = node.create_publisher(PointCloud2, "labels", KEPT)
        self._truth = node.create_publisher(PointCloud2, "ground_truth", KEPT)

    def play(self, tasks_done: int) -> None:
        self._announce(0, plan=self._stream.plan.model_dump(), tasks_done=tasks_done)
        # No cloud may leave before the learner knows that this is a benchmark.
        self._lockstep.wait_for_others(0)
        number = 0
        for number, event in enumerate(self._stream.events(tasks_done), start=1):
            self._lockstep.wait_for_others(number - WINDOW)
            self._announce(number, step=event.step.model_dump())
            self._send_clouds(number, event)
        self._lockstep.wait_for_others(number)
        self._announce(number + 1)
        self._lockstep.wait_for_others(number + 1)

    def dismiss(self) -> None:
        """An opening without a plan ends the others."""
        self._announce(0)
        self._lockstep.wait_for_others(0)

    def _announce(self, number: int, **content: Any) -> None:
        self._events.publish(String(data=json.dumps({"number": number, **content})))

    def _send_clouds(self, number: int, event: Event) -> None:
        step, scan, labels = event
        if scan is None or labels is None:
            return
        header = header_of(number)
        self._points.publish(to_cloud(header, scan_fields(scan)))
        if step.kind == "train":
            self._labels.publish(to_cloud(header, {"label": labels.astype(np.uint32)}))
        else:
            table = self._stream.plan.table
            self._truth.publish(to_cloud(header, labelled_fields(scan, labels, table)))


def _work(node: Node) -> None:
    given = given_settings(node)
    if str(given.get("dataset", "")).lower() == "none":
        from .bag_playing import play_bag

        play_bag(node, Settings(**given))
        return
    with Lockstep(node, PLAYER) as lockstep:
        settings = lockstep.agree(given)
        declare_settings(node, settings)
        stream, folder = check(settings)
        warn_of_unused(settings)
        with folder.claimed():
            player = Player(node, lockstep, stream)
            if finished_results(settings):
                player.dismiss()
            else:
                player.play(folder.tasks_done())


def main() -> int:
    return run_node(PLAYER, _work)


if __name__ == "__main__":
    sys.exit(main())
