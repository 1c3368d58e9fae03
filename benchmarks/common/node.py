"""A running live node, and its latencies."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from tools.drives import Frame, nine_ids
from tools.live_robot import Robot, use_profile

from .measuring import megabytes

STRETCHES = 6  # A run is reported in so many equal stretches.


@contextmanager
def new_robot() -> Iterator[Robot]:
    use_profile()
    with TemporaryDirectory() as folder, Robot(Path(folder)) as robot:
        yield robot


def teach_scan(robot: Robot, frame: Frame) -> None:
    """Send a cloud and its dense labels, and wait until the node has learned them."""
    cloud = robot.cloud(frame.scan)
    robot.segment(cloud)
    robot.label(cloud, nine_ids(frame.raw))
    robot.wait(lambda: robot.count("updates"))


def count_messages(robot: Robot, kinds: Mapping[str, Any], depth: int) -> Counter[str]:
    """A running count for each topic. It decodes nothing, as the robot shares the node's cores."""
    heard: Counter[str] = Counter()
    for topic, kind in kinds.items():
        robot.node.create_subscription(
            kind, topic, lambda _, topic=topic: heard.update([topic]), depth, raw=True
        )
    return heard


def print_warnings(robot: Robot) -> None:
    print(*{line.partition("]: ")[2] for line in robot.log.splitlines() if "[WARN]" in line})


def sleep_until(moment: float) -> None:
    time.sleep(max(moment - time.monotonic(), 0))


class Monitor:
    """The latency of each cloud that is segmented, and samples of the node's memory."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._sent: dict[int, float] = {}
        self._latencies: list[float] = []  # In ms.
        self._reported = 0
        self._memory: list[float] = []

    def sent(self, key: int) -> None:
        self._sent[key] = time.monotonic()

    def heard(self, key: int) -> None:
        if key in self._sent:
            self._latencies.append(1000 * (time.monotonic() - self._sent.pop(key)))

    def sample_memory(self) -> None:
        self._memory.append(megabytes(self._robot.node_pid))

    def end_stretch(self, clouds: int) -> str:
        """The figures since the last call, in which time so many clouds were sent."""
        latencies = self._latencies[self._reported :]
        self._reported += len(latencies)
        median, high = np.percentile(latencies or [np.nan], (50, 95))
        memory = np.median(self._memory)
        self._memory.clear()
        return (
            f"{len(latencies)} of {clouds} segmented, latency {median:.0f} ms (95th percentile "
            f"{high:.0f}), {memory:.0f} MB, {self._robot.count('updates')} updates"
        )

    def total(self, clouds: int) -> str:
        median, high = np.percentile(self._latencies, (50, 95))
        return (
            f"{100 * len(self._latencies) / clouds:.1f}% of all clouds are answered, latency "
            f"{median:.0f} ms (95th percentile {high:.0f})"
        )
