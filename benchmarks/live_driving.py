"""The live node's rate and memory on a robot that drives, with TF, fusion, obstacles and the maps.

python benchmarks/live_driving.py FOLDER [--seconds 900]

FOLDER has drives/. Clouds come at 10 Hz, TF at 50 Hz and dense labels once a second.
"""

import argparse
import struct
import tempfile
import time
from collections import Counter
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
from drives import FREE, NINE, Frame, endless, frames, nine_ids
from engine_trial import sgemm_rate
from live_robot import FRAME, Robot, header_at, use_profile
from live_speed import PARTS, RATE, resident_megabytes
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import PointCloud2

from ocl3dss_ros.live.transforms import SECOND, blend, values_of

TF_PER_CLOUD = 5
OUTPUTS = {"obstacles": PointCloud2, "semantic_grid": OccupancyGrid, "semantic_map": PointCloud2}


def drive(robot: Robot, scans: list[Frame], seconds: float) -> None:
    clouds = {id(scan): (robot.cloud(scan), nine_ids(raw)) for scan, raw, _ in scans}
    sent: dict[int, float] = {}
    latencies: list[float] = []
    heard: Counter[str] = Counter()

    def hear(answer: bytes) -> None:
        whole, rest = struct.unpack_from("<iI", answer, 4)  # Its stamp.
        if (at := sent.pop(whole * SECOND + rest, None)) is not None:
            latencies.append(1000 * (time.monotonic() - at))

    # The robot shares the node's cores, so it reads no more of a message than it must.
    robot.stop_reading()
    robot.node.create_subscription(PointCloud2, "segmented", hear, 10, raw=True)
    for topic, kind in OUTPUTS.items():
        robot.node.create_subscription(
            kind, topic, lambda _, t=topic: heard.update([t]), 3, raw=True
        )
    time.sleep(1)
    each = round(seconds * RATE / PARTS)
    steps = enumerate(pairwise(endless(scans)))
    start = time.monotonic()
    for part in range(PARTS):
        first, memory = len(latencies), []
        for number, (now, then) in islice(steps, each):
            ends = values_of(now.pose), values_of(then.pose)
            for tick in range(TF_PER_CLOUD):
                due = (number + tick / TF_PER_CLOUD) / RATE
                time.sleep(max(start + due - time.monotonic(), 0))
                stamp = round((100 + due) * SECOND)
                robot.move(stamp, blend(*ends, tick / TF_PER_CLOUD))
                if tick:
                    continue
                cloud, labels = clouds[id(now.scan)]
                cloud.header, sent[stamp] = header_at(stamp, FRAME), time.monotonic()
                robot.points.publish(cloud)
                if number % RATE == number // RATE % RATE:  # Each scan has its turn.
                    robot.label(cloud, labels)
                    memory.append(resident_megabytes(robot))
        median, high = np.percentile(latencies[first:] or [np.nan], (50, 95))
        print(
            f"part {part + 1}: {len(latencies) - first} of {each} segmented, latency {median:.0f} "
            f"ms (95th percentile {high:.0f}), {np.median(memory):.0f} MB, "
            f"{robot.count('map_voxels')} voxels, {robot.count('updates')} updates",
            flush=True,
        )
    time.sleep(2)
    print(
        f"in all: {100 * len(latencies) / (each * PARTS):.1f}% segmented, 95th-percentile latency "
        f"{np.percentile(latencies, 95):.0f} ms, {robot.count('labels_dropped')} labels dropped, "
        f"{robot.log.count('[WARN]')} warnings; heard {dict(heard)}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seconds", type=float, default=900)
    options = parser.parse_args()
    scans = [*frames(options.data / "drives", "00").values()]
    use_profile()
    with tempfile.TemporaryDirectory() as folder, Robot(Path(folder)) as robot:
        robot.use_tf()
        robot.mount({("base_link", FRAME): (0, 0, 0, 0, 0, 0, 1)})
        settings = {"classes": ",".join(NINE), "free_classes": ",".join(FREE)}
        robot.start(**settings, fuse=True, class_costs="road=0,sidewalk=30,terrain=60")
        robot.connect()
        robot.wait(robot.tf.get_subscription_count)
        robot.move(SECOND, values_of(scans[0].pose))
        robot.segment(cloud := robot.cloud(scans[0].scan))
        robot.label(cloud, nine_ids(scans[0].raw))
        robot.wait(lambda: robot.count("updates"))
        drive(robot, scans, options.seconds)
        print(*{line.partition("]: ")[2] for line in robot.log.splitlines() if "[WARN]" in line})
    print(f"sgemm: {sgemm_rate('cpu') / 1e9:.0f} GFLOP/s")


if __name__ == "__main__":
    main()
