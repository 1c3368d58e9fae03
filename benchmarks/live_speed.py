"""The live node's speed on real scans, and with --faults its endurance.

python benchmarks/live_speed.py FOLDER [--seconds 60] [--faults]

FOLDER has semantickitti/. Clouds come at 10 Hz and dense labels once a second.
"""

import argparse
import re
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
from drives import NINE, Frame, frames, is_of, nine_ids
from engine_trial import sgemm_rate
from live_robot import Robot, use_profile
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import PointCloud2

from ocl3dss_ros import Learner
from ocl3dss_ros.io.output_fields import segmented_fields
from ocl3dss_ros.io.pointcloud2 import fields_of, scan_of
from ocl3dss_ros.ros.messages import to_cloud

T = TypeVar("T")
RATE = 10
PARTS = 6
"""The run is reported in so many equal parts. With --faults, each starts with both."""


def timed(action: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    return action(), 1000 * (time.perf_counter() - start)


def resident_megabytes(robot: Robot) -> float:
    status = Path(f"/proc/{robot.process.pid}/status").read_text()
    return int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) / 1024


def stream(robot: Robot, scans: list[Frame], seconds: float, faults: bool) -> None:
    clouds = [(robot.cloud(scan), nine_ids(raw)) for scan, raw, _ in scans]
    sent: dict[int, float] = {}
    latencies: list[float] = []

    def hear(answer: PointCloud2) -> None:
        if (at := sent.pop(answer.header.stamp.nanosec, None)) is not None:
            latencies.append(1000 * (time.monotonic() - at))

    robot.on_segmented = hear
    robot.node.create_subscription(PointCloud2, "obstacles", lambda _: None, 1, raw=True)
    time.sleep(1)
    each, number = round(seconds * RATE / PARTS), 0
    for part in range(PARTS):
        if faults:  # The driver comes back with the other QoS, and its time starts again.
            robot.restart_driver(qos_profile_sensor_data if part % 2 else 10)
            time.sleep(1)
        start, first, memory = time.monotonic(), len(latencies), []
        for step in range(each):
            time.sleep(max(start + step / RATE - time.monotonic(), 0))
            number += 1
            cloud, labels = clouds[number % len(clouds)]
            cloud.header.stamp.sec = (step if faults else number) // RATE
            cloud.header.stamp.nanosec, sent[number] = number, time.monotonic()
            robot.points.publish(cloud)
            if step % RATE == 0:
                robot.label(cloud, labels)
                memory.append(resident_megabytes(robot))
        median, high = np.percentile(latencies[first:] or [np.nan], (50, 95))
        print(
            f"part {part + 1}: {len(latencies) - first} of {each} segmented, latency "
            f"{median:.0f} ms (95th percentile {high:.0f}), {np.median(memory):.0f} MB",
            flush=True,
        )
    time.sleep(2)
    robot.on_segmented = robot.segmented.append
    print(
        f"in all: {100 * len(latencies) / number:.1f}% segmented, 95th-percentile latency "
        f"{np.percentile(latencies, 95):.0f} ms, {robot.count('updates')} updates"
    )


def click_delays(robot: Robot, frame: Frame) -> None:
    """From the click to the first output that differs, with one cloud after another."""
    (scan, raw, _), delays = frame, []
    robot.set("teach_class", "pole")
    for position in scan.xyz[is_of(raw, "pole")][::50][:10]:
        before, start = robot.segment(scan)["confidence"], time.monotonic()
        robot.click(position)
        robot.wait(lambda was=before: not np.array_equal(robot.segment(scan)["confidence"], was))
        delays.append(time.monotonic() - start)
    print(f"a click shows after {np.median(delays):.2f} s (the slowest {max(delays):.2f})")


def stages(robot: Robot, frame: Frame) -> None:
    learner, cloud, rows = Learner.load(robot.facts["checkpoint"]), robot.cloud(frame[0]), []
    for _ in range(11):
        scan, decode = timed(lambda: scan_of(fields_of(cloud)))
        found, predict = timed(lambda scan=scan: learner.predict(scan))
        _, encode = timed(
            lambda s=scan, f=found: to_cloud(cloud.header, segmented_fields(s, f, learner.classes))
        )
        cloud.header = robot.header()
        _, whole = timed(lambda: robot.segment(cloud))
        rows.append((decode, predict, encode, whole - decode - predict - encode))
    names = ("decode", "predict", "encode", "transport (the rest)")
    print(", ".join(f"{n} {ms:.1f} ms" for n, ms in zip(names, np.median(rows, 0), strict=True)))


def second_start(robot: Robot, frame: Frame) -> None:
    robot.stop()
    start, cloud = time.monotonic(), robot.cloud(frame[0])
    robot.segmented.clear()
    robot.start()
    robot.wait(lambda: robot.points.publish(cloud) or time.sleep(1 / RATE) or robot.segmented)
    print(f"second start to first output: {time.monotonic() - start:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--faults", action="store_true", help="Restart the driver and the time.")
    parser.add_argument("--strategy", default="analytic")
    options = parser.parse_args()
    scans = [*frames(options.data / "semantickitti", "00").values()][:7]
    use_profile()
    with tempfile.TemporaryDirectory() as folder, Robot(Path(folder)) as robot:
        robot.start(classes=",".join(NINE), free_classes="road", strategy=options.strategy)
        robot.connect()
        cloud = robot.cloud(scans[0][0])
        robot.segment(cloud)
        robot.label(cloud, nine_ids(scans[0][1]))
        robot.wait(lambda: robot.count("updates"))
        stream(robot, scans, options.seconds, options.faults)
        robot.call("save")
        stages(robot, scans[0])
        click_delays(robot, scans[0])
        second_start(robot, scans[0])
    print(f"sgemm: {sgemm_rate('cpu') / 1e9:.0f} GFLOP/s")


if __name__ == "__main__":
    main()
