"""The rate, latency and memory of a driving node that has everything on."""

import struct
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from threading import Event, Thread

import numpy as np
import psutil
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import PointCloud2
from visualization_msgs.msg import MarkerArray

from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.geometry.rigid import interpolate, values_of
from ocl3dss_ros.io.pointcloud2 import SECOND
from tools.drives import NINE, Frame, is_of, nine_ids
from tools.live_robot import FRAME, Robot, header_at
from tools.page_user import Client, User, address_in, chromium

from ..common.driving import FREE, RATE, dense_drive, endless, read_drive
from ..common.node import STRETCHES, Monitor, count_messages, new_robot, print_warnings, sleep_until

TF_PER_CLOUD = 5
CLOUDS_PER_CLICK = 100
JUDGING_PERIOD = 1.0  # In seconds, as the page has it.
OTHER_OUTPUTS = {
    "semantic_grid": OccupancyGrid,
    "nav2/grid": OccupancyGrid,
    "semantic_map": PointCloud2,
    "object_markers": MarkerArray,
}


def node(
    folder: Path,
    beams: int = 64,
    seconds: int = 60,
    teaches: bool = False,
    browser: bool = False,
    lean: bool = False,
) -> None:
    """Clouds come at 10 Hz and TF at 50 Hz. Every output has a reader, and the page is open."""
    drive = read_drive(folder, "00") if beams == 64 else dense_drive(folder)
    with new_robot() as robot:
        robot.use_tf()
        robot.mount({("base_link", FRAME): (0, 0, 0, 0, 0, 0, 1)})
        classes = {"classes": ",".join(NINE), "free_classes": ",".join(FREE), "teach_class": "car"}
        more = {} if lean else {"objects": True, "web": True, "web_port": 0}
        robot.start(**classes, start_from="street", fuse=True, **more)
        robot.connect()
        robot.wait(robot.tf.get_subscription_count)
        robot.move(SECOND, values_of(drive[0].pose))
        robot.segment(drive[0].scan)
        address = "" if lean else robot.wait(lambda: address_in(robot.log))
        with _open_page(address, browser) if address else nullcontext():
            _keep_driving(robot, drive, seconds, teaches)
        print_warnings(robot)


@contextmanager
def _open_page(address: str, has_browser: bool) -> Iterator[None]:
    """Without a browser on these cores, a thread asks for all that one elsewhere would."""

    def ask() -> None:
        client = Client(address)
        tag = ""
        judged_at = 0.0
        while not done.is_set():
            start = time.monotonic()
            period = client.state()["source"]["period"]
            try:
                tag = client.cloud(tag)["tag"]
            except OSError:
                if done.is_set():  # The node ends while the next cloud is waited for.
                    return
                raise
            if start - judged_at > JUDGING_PERIOD:
                judged_at = start
                client.act("familiarity", lidar="")
            done.wait(start + period - time.monotonic())

    done = Event()
    with ExitStack() as stack:
        stack.callback(done.set)
        if has_browser:
            stack.enter_context(User(stack.enter_context(chromium()), address)).waits_for_cloud()
        else:
            Thread(target=ask, daemon=True).start()
        yield


def _keep_driving(robot: Robot, drive: list[Frame], seconds: int, teaches: bool) -> None:
    def hear(monitor: Monitor, answer: bytes) -> None:
        whole, nanoseconds = struct.unpack_from("<iI", answer, 4)  # Its stamp, and no more.
        monitor.heard(whole * SECOND + nanoseconds)

    clouds = [robot.cloud(frame.scan) for frame in drive]
    monitors = {topic: Monitor(robot) for topic in ("segmented", "obstacles")}
    robot.stop_reading()
    for topic, monitor in monitors.items():
        robot.node.create_subscription(PointCloud2, topic, partial(hear, monitor), 10, raw=True)
    heard = count_messages(robot, OTHER_OUTPUTS, depth=3)
    time.sleep(1)
    steps = round(seconds * RATE / STRETCHES)
    moves = enumerate(pairwise(values_of(frame.pose) for frame in endless(drive)))
    process = psutil.Process(robot.node_pid)
    process.cpu_percent()
    start = time.monotonic()
    for _ in range(STRETCHES):
        for number, (pose, next_pose) in islice(moves, steps):
            for tick in range(TF_PER_CLOUD):
                due = (number + tick / TF_PER_CLOUD) / RATE
                sleep_until(start + due)
                stamp = round((100 + due) * SECOND)
                robot.move(stamp, interpolate(pose, next_pose, tick / TF_PER_CLOUD))
                if tick:
                    continue
                cloud = clouds[number % len(clouds)]
                cloud.header = header_at(stamp, FRAME)
                for monitor in monitors.values():
                    monitor.sent(stamp)
                robot.points.publish(cloud)
                if teaches:
                    _teach(robot, drive, cloud, number)
            if number % RATE == 0:
                monitors["segmented"].sample_memory()
        stretch = monitors["segmented"].end_stretch(steps)
        print(f"{stretch}, {robot.count('map_voxels')} voxels", flush=True)
    print(f"the node used {process.cpu_percent() / 100:.2f} cores")
    time.sleep(2)
    for topic, monitor in monitors.items():
        print(f"{topic}: {monitor.total(STRETCHES * steps)}")
    counts = ("early_obstacles", "updates", "labels_dropped", "clicks", "clicks_refused")
    print({name: robot.count(name) for name in counts} | heard)


def _teach(robot: Robot, drive: list[Frame], cloud: PointCloud2, number: int) -> None:
    """Dense labels once a second, and a click on the last cloud every ten seconds."""
    if number % RATE == number // RATE % RATE:  # Each scan has its turn.
        robot.label(cloud, nine_ids(drive[number % len(drive)].raw))
    if number % CLOUDS_PER_CLICK == CLOUDS_PER_CLICK - 1:
        scan, raw, _ = drive[(number - 1) % len(drive)]
        point = keyed_rng(0, "clicks", number).choice(np.flatnonzero(is_of(raw, "car")))
        robot.click(scan.xyz[point])
