"""The node's entry on /diagnostics."""

import time

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from ...live.status import Status
from ...live.store import Store
from ...live.teaching import Teaching

_RECENT = 5.0
"""The seconds over which the input rate is measured, and for which a warning stands."""


class Diagnostics:
    """The publisher of the node's state, counts and latencies."""

    def __init__(self, node: Node, status: Status, store: Store, teaching: Teaching) -> None:
        self._node, self._status, self._store, self._teaching = node, status, store, teaching
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 5)

    def publish(self, topic: str, frame: str, fixed_frame: str) -> None:
        now, status = time.monotonic(), self._status
        arrivals = [at for at in status.arrivals if now - at < _RECENT]
        rate = (len(arrivals) - 1) / (arrivals[-1] - arrivals[0]) if len(arrivals) > 1 else 0
        median, high = 1000 * np.percentile(status.latencies.copy() or [0.0], (50, 95))
        learner = self._teaching.learner
        names = dict(enumerate(info.name for info in learner.classes))
        learned = [names[number] for number in learner.learned if number in names]
        values = {
            "input_rate_hz": f"{rate:.1f}",
            "latency_ms": f"{median:.1f}",
            "latency_p95_ms": f"{high:.1f}",
            **status.counts,
            "classes": len(learned),
            "class_names": ",".join(learned),
            "last_click": self._teaching.last_click,
            "paused": str(self._teaching.is_paused).lower(),
            "topic": topic,
            "frame": frame,
            "fixed_frame": fixed_frame,
            "map_voxels": len(fusion.voxels) if (fusion := self._teaching.pipeline.fusion) else 0,
            "checkpoint": self._store.path,
        }
        entry = DiagnosticStatus(
            name=self._node.get_fully_qualified_name(),
            hardware_id=topic,
            message="segmenting" if status.arrivals else "waiting for the first cloud",
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        warned_at, warning = status.last_warning
        if error := self._teaching.learning.save_error:
            entry.level, entry.message = DiagnosticStatus.ERROR, error
        elif now - warned_at < _RECENT:
            entry.level, entry.message = DiagnosticStatus.WARN, warning
        report = DiagnosticArray(status=[entry])
        report.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(report)

    def close(self) -> None:
        self._node.destroy_publisher(self._publisher)
