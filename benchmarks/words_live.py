"""Teaching by words through the running nodes, beside `ocl3dss learn` on the same bag.

python benchmarks/words_live.py FOLDER [--seconds 120] [--words LIST]

FOLDER has drives/. The bag has the even frames of drive 00 at 5 Hz, with raw images that are
stamped 20 ms after their scans, and TF. Both models are scored all round on the odd frames.
"""

import argparse
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from analytic_trials import confusion, miou
from drives import frames, nine_ids
from live_robot import Robot, use_profile
from sensor_msgs.msg import PointCloud2
from words import DESCRIBED

from ocl3dss_ros import Learner
from ocl3dss_ros.camera.calibration import Calibration, read_kitti_calibration
from ocl3dss_ros.camera.images import read_image
from ocl3dss_ros.cli import main as ocl3dss
from ocl3dss_ros.io.bags import messages
from ocl3dss_ros.io.bags.writing import new_bag
from ocl3dss_ros.io.pointcloud2 import scan_fields
from ocl3dss_ros.live.transforms import SECOND, values_of

CAMERA = "camera/image_raw"
LATE = SECOND // 50


def message(kind: str, *values: object) -> object:
    return messages.ROS2.types[f"sensor_msgs/msg/{kind}"](*values)


def camera_info(header: object, calibration: Calibration) -> object:
    matrix, region = calibration.matrix, message("RegionOfInterest", 0, 0, 0, 0, False)
    matrices = [m.ravel() for m in (matrix, np.eye(3), np.column_stack([matrix, np.zeros(3)]))]
    size = calibration.height, calibration.width
    return message("CameraInfo", header, *size, "plumb_bob", np.zeros(5), *matrices, 0, 0, region)


def write_bag(path: Path, data: Path, numbers: Sequence[int]) -> None:
    """Each image was taken with its scan, so the poses stand still until its later stamp."""
    folder, drive = data / "drives/sequences/00", frames(data / "drives", "00")
    with new_bag(path) as bag:
        for number in numbers:
            scan, _, pose = drive[number]
            stamp = 100 * SECOND + number * SECOND // 10
            pixels = read_image(folder / f"image_2/{number:06d}.png")
            calibration, to_camera = read_kitti_calibration(folder / "calib.txt", pixels.shape)
            header, height, width = messages.header(stamp + LATE, "camera"), *pixels.shape[:2]
            if number == numbers[0]:
                mounting = values_of(np.linalg.inv(to_camera))
                fixed = messages.transform(messages.header(stamp, "lidar"), "camera", mounting)
                bag.write("/tf_static", stamp, messages.transforms([fixed]))
            for at in (stamp, stamp + LATE):
                moving = messages.transform(messages.header(at, "odom"), "lidar", values_of(pose))
                bag.write("/tf", at, messages.transforms([moving]))
            cloud = messages.cloud(messages.header(stamp, "lidar"), scan_fields(scan))
            image = message("Image", header, height, width, "rgb8", 0, 3 * width, pixels.ravel())
            bag.write("/points", stamp + 1, cloud)
            bag.write("/camera/camera_info", stamp + LATE + 1, camera_info(header, calibration))
            bag.write(f"/{CAMERA}", stamp + LATE + 2, image)


def score(model: Path, data: Path) -> str:
    learner, drive = Learner.load(model, unknown=False), frames(data / "drives", "00")
    scans = [(drive[number].scan, nine_ids(drive[number].raw)) for number in range(1, 10, 2)]
    names = ", ".join(learner.classes[number].name for number in learner.learned)
    return f"{miou(confusion(learner.predict, scans)):.1f} mIoU; it knows {names}"


def run_nodes(folder: Path, bag: Path, words: str, seconds: float) -> None:
    heard: Counter[str] = Counter()
    with Robot(folder) as robot:
        robot.stop_reading()
        for topic in ("points", "segmented", "labels"):
            count = lambda _, topic=topic: heard.update([topic])  # noqa: E731
            robot.node.create_subscription(PointCloud2, topic, count, 10, raw=True)
        robot.start(data=bag, camera=CAMERA, words=words, checkpoint=folder / "live.safetensors")
        robot.wait(lambda: robot.facts and robot.count("updates"))
        heard.clear()
        time.sleep(seconds)
        print(
            f"{100 * heard['segmented'] / heard['points']:.1f}% of {heard['points']} clouds are "
            f"segmented, and {heard['labels']} images labelled, in {seconds:g} s"
        )
        print(*{line.partition("]: ")[2] for line in robot.log.splitlines() if "[WARN]" in line})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--words", default=DESCRIBED, help="The nine classes, in their order.")
    options = parser.parse_args()
    use_profile()
    with tempfile.TemporaryDirectory() as name:
        folder, words = Path(name), options.words
        write_bag(bag := folder / "bag", options.data, range(0, 10, 2))
        offline = folder / "offline.safetensors"
        assert not ocl3dss(["learn", str(bag), f"--words={words}", f"--checkpoint={offline}"])
        run_nodes(folder, bag, words, options.seconds)
        print(f"learn: {score(offline, options.data)}")
        print(f"nodes: {score(folder / 'live.safetensors', options.data)}")


if __name__ == "__main__":
    main()
