"""The node's entry on /diagnostics."""

import time

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from ...session.live import LiveSession

_WINDOW = 5.0  # The seconds over which the input rate is measured, and for which a warning stands.


class Diagnostics:
    """The publisher of the node's state, counts and latencies."""

    def __init__(self, node: Node, session: LiveSession) -> None:
        self._node = node
        self._session = session
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 5)

    def publish(self) -> None:
        session = self._session
        status = session.status
        state = session.state()
        topic = ",".join(session.topics)
        now = time.monotonic()
        arrivals = [at for at in status.arrivals if now - at < _WINDOW]
        rate = (len(arrivals) - 1) / (arrivals[-1] - arrivals[0]) if len(arrivals) > 1 else 0
        median, high = 1000 * np.percentile(status.latencies.copy() or [0.0], (50, 95))
        table = session.snapshot().table
        learned = [table.of_id[number].name for number in table.learned]
        values = {
            "input_rate_hz": f"{rate:.1f}",
            "latency_ms": f"{median:.1f}",
            "latency_p95_ms": f"{high:.1f}",
            **status.counts,
            "classes": len(learned),
            "class_names": ",".join(learned),
            "last_click": session.last_click,
            "paused": str(session.is_paused).lower(),
            "topic": topic,
            "frame": session.frame,
            "fixed_frame": session.fixed_frame,
            "map_voxels": session.map_voxels,
            "checkpoint": state["checkpoint"],
        }
        entry = DiagnosticStatus(
            name=self._node.get_fully_qualified_name(),
            hardware_id=topic,
            message="segmenting" if status.arrivals else "waiting for the first cloud",
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        if error := state["save_error"]:
            entry.level = DiagnosticStatus.ERROR
            entry.message = error
        elif warning := status.recent_warning(_WINDOW):
            entry.level = DiagnosticStatus.WARN
            entry.message = warning
        report = DiagnosticArray(status=[entry])
        report.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(report)

    def close(self) -> None:
        self._node.destroy_publisher(self._publisher)
