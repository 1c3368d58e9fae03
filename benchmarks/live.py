"""The figures of a running live node: its speed, and what clicks teach it."""

import time
from pathlib import Path

import numpy as np
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import PointCloud2

from ocl3dss_ros import Learner, Scan
from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.io.output_fields import segmented_fields
from ocl3dss_ros.io.pointcloud2 import fields_of, scan_of
from ocl3dss_ros.ros.messages import to_cloud
from tools.drives import Frame, frames, is_of, nine_ids
from tools.live_robot import Robot
from tools.scoring import count_pairs, miou

from .common.driving import RATE, clicks_on
from .common.measuring import SEEDS, Seeds, percent, report, seconds_of, sgemm_rate, timed
from .common.node import STRETCHES, Monitor, new_robot, sleep_until, teach_scan
from .common.sample import CAR, LATER_FRAMES, NAMES

WRONG_MESSAGES = 100


def speed(folder: Path, seconds: int = 60) -> None:
    """Clouds come at 10 Hz, and dense labels once a second."""
    frame = frames(folder / "semantickitti", "00")[0]
    with new_robot() as robot:
        stream(robot, folder, seconds)
        robot.call("save")
        _time_stages(robot, frame.scan)
        _time_clicks(robot, frame)
        _time_restart(robot, frame.scan)
    print(f"sgemm: {sgemm_rate():.0f} GFLOP/s")


def stream(robot: Robot, folder: Path, seconds: int, restarts: bool = False) -> None:
    """Start the node and feed it. With `restarts`, each stretch has a new driver and clock."""
    scans = list(frames(folder / "semantickitti", "00").values())[:7]
    robot.start(classes=",".join(NAMES), free_classes="road")
    robot.connect()
    teach_scan(robot, scans[0])
    clouds = [(robot.cloud(scan), nine_ids(raw)) for scan, raw, _ in scans]
    monitor = Monitor(robot)
    robot.on_segmented = lambda answer: monitor.heard(answer.header.stamp.nanosec)
    robot.node.create_subscription(PointCloud2, "obstacles", lambda _: None, 1, raw=True)
    time.sleep(1)
    steps = round(seconds * RATE / STRETCHES)
    for stretch in range(STRETCHES):
        if restarts:  # The driver comes back with the other QoS.
            robot.restart_driver(qos_profile_sensor_data if stretch % 2 else 10)
            time.sleep(1)
        start = time.monotonic()
        for step in range(steps):
            sleep_until(start + step / RATE)
            number = stretch * steps + step + 1
            cloud, labels = clouds[number % len(clouds)]
            cloud.header.stamp.sec = (step if restarts else number) // RATE
            cloud.header.stamp.nanosec = number
            monitor.sent(number)
            robot.points.publish(cloud)
            if step % RATE == 0:
                robot.label(cloud, labels)
                monitor.sample_memory()
        print(monitor.end_stretch(steps), flush=True)
    time.sleep(2)
    robot.on_segmented = robot.segmented.append
    print(f"{monitor.total(STRETCHES * steps)}, {robot.count('updates')} updates")


def _time_stages(robot: Robot, scan: Scan) -> None:
    learner = Learner.load(robot.facts["checkpoint"])
    cloud = robot.cloud(scan)
    rows = []
    for _ in range(11):
        decoded, decoding = timed(lambda: scan_of(fields_of(cloud)))
        prediction, predicting = timed(learner.predict, decoded)
        fields, encoding = timed(segmented_fields, decoded, prediction, learner.classes)
        encoding += seconds_of(to_cloud, cloud.header, fields)
        cloud.header = robot.header()
        whole = seconds_of(robot.segment, cloud)
        rows.append((decoding, predicting, encoding, whole - decoding - predicting - encoding))
    stages = ("decode", "predict", "encode", "transport (the rest)")
    for stage, seconds in zip(stages, np.median(rows, axis=0), strict=True):
        report(f"ms to {stage}", 1000 * seconds)


def _time_clicks(robot: Robot, frame: Frame) -> None:
    """Time from a click to the first output that differs, with one cloud after another."""

    def click(position: np.ndarray, before: np.ndarray) -> None:
        robot.click(position)
        robot.wait(lambda: not np.array_equal(robot.segment(frame.scan)["confidence"], before))

    robot.set("teach_class", "pole")
    positions = frame.scan.xyz[is_of(frame.raw, "pole")][::50][:10]
    delays = [seconds_of(click, at, robot.segment(frame.scan)["confidence"]) for at in positions]
    print(f"a click shows after {np.median(delays):.2f} s (the slowest {max(delays):.2f})")


def _time_restart(robot: Robot, scan: Scan) -> None:
    def is_answered() -> bool:
        robot.points.publish(cloud)
        time.sleep(1 / RATE)
        return bool(robot.segmented)

    robot.stop()
    start = time.monotonic()
    cloud = robot.cloud(scan)
    robot.segmented.clear()
    robot.start()
    robot.wait(is_answered)
    print(f"second start to first output: {time.monotonic() - start:.1f} s")


def accuracy(folder: Path, seeds: Seeds = SEEDS) -> None:
    """Ten clicks a class on one scan, and then clicks against wrong labels. Unknown is off."""
    sequence = frames(folder / "semantickitti", "00")
    for trial in (_teach_by_clicks, _correct_labels):
        with new_robot() as robot:
            robot.start(unknown=False, classes=",".join(NAMES))
            robot.connect()
            trial(robot, sequence, seeds)


def _teach_by_clicks(robot: Robot, sequence: dict[int, Frame], seeds: Seeds) -> None:
    def score(scans: list[Scan]) -> float:
        labels = np.concatenate([robot.segment(scan)["label"] for scan in scans])
        return miou(count_pairs(truth, labels))

    scans = [sequence[number].scan for number in LATER_FRAMES]
    truth = np.concatenate([nine_ids(sequence[number].raw) for number in LATER_FRAMES])
    for seed in seeds:
        robot.call("reset")
        for name in NAMES:
            robot.segment(sequence[0].scan)
            robot.teach({name: clicks_on(sequence[0], name, seed)})
        without = score([Scan(scan.xyz) for scan in scans])
        print(f"seed {seed}: mIoU {score(scans):.1f}, without intensity {without:.1f}")


def _correct_labels(robot: Robot, sequence: dict[int, Frame], _: Seeds) -> None:
    scan, raw, _ = sequence[0]
    largest_car = raw == np.bincount(raw[is_of(raw, "car")]).argmax()
    wrong = np.where(is_of(raw, "car"), NAMES.index("building"), nine_ids(raw))
    for number in range(1, WRONG_MESSAGES + 1):
        cloud = robot.cloud(scan)
        robot.points.publish(cloud)
        robot.label(cloud, wrong)
        if number % 8 == 0 or number == WRONG_MESSAGES:  # Or the node would drop some.
            robot.wait(lambda number=number: robot.count("updates") == number)
    shares = [percent(robot.segment(scan)["label"][largest_car] == CAR)]
    for point in keyed_rng(0, "correction").choice(np.flatnonzero(largest_car), 5):
        robot.teach({"car": [scan.xyz[point]]})
        shares.append(percent(robot.segment(scan)["label"][largest_car] == CAR))
    print(
        f"after {robot.count('updates')} messages that call all cars buildings, the share of one "
        f"that is car after 0 to 5 clicks: {', '.join(f'{share:.0f}%' for share in shares)}"
    )
