"""The page's speed on real scans: clicks, large recordings, and a live node beside it."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer

from ocl3dss_ros.core.scan import Array, Scan
from ocl3dss_ros.geometry.rigid import transformed, values_of
from ocl3dss_ros.io.bags import messages
from ocl3dss_ros.io.bags.writing import NewBag
from ocl3dss_ros.io.cloud_files import write_cloud
from ocl3dss_ros.io.pointcloud2 import SECOND, scan_fields
from tools.drives import NINE, Frame
from tools.live_robot import Robot
from tools.page_user import Client, Labelling, User, address_in, chromium

from ..common.driving import RATE, clicked, clicks_on, endless, read_drive
from ..common.measuring import megabytes
from ..common.node import new_robot

MARK_RADIUS = 2.0  # In metres.
FILE_SCANS = 41
SURVEY_ORIGIN = np.array([5e5, 5.4e6, 100])  # As in UTM.
BAG_CLOUDS = 3000
SEEK_POSITIONS = (2900, 1500, 700, 2200, 0)
MEMORY_POSITIONS = (100, 1000, 2000, BAG_CLOUDS - 1)
LIVE_SECONDS = 40


def speed(folder: Path) -> None:
    """It needs Chromium, and 6 GB of temporary space."""
    learner = clicked(folder, "00", seed=0)
    for trial in (_on_recording, _on_large_file, _on_large_bag, _on_live_node):
        with TemporaryDirectory() as temporary:
            model = Path(temporary, "model.safetensors")
            learner.save(model)
            trial(folder, read_drive(folder, "00"), model)


def _time_edits(client: Client, frame: Frame, where: str, origin: Array | float = 0.0) -> None:
    """Time from a request until the cloud has arrived in the colours that follow."""
    delays: dict[str, list[float]] = {"teach": [], "mark": []}
    for name in NINE:
        for action, position in zip(delays, clicks_on(frame, name, seed=1, count=2), strict=False):
            cloud = client.cloud()
            place = transformed(np.array(cloud["from_cloud"]), position + origin)
            distances = np.linalg.norm(cloud["xyz"].reshape(-1, 3) - place, axis=1)
            points = np.flatnonzero(distances < MARK_RADIUS) if action == "mark" else []
            points = np.union1d(points, distances.argmin()).astype(int).tolist()
            start = time.monotonic()
            revision = client.state()["revision"]
            with ThreadPoolExecutor(1) as sender:  # As a page does, it listens meanwhile.
                sender.submit(
                    client.act, action, name=name, drawing=cloud["drawing"], points=points
                )
                while cloud["revision"] <= revision:
                    cloud = client.cloud(cloud["tag"], more=f"&drawing={cloud['drawing']}")
                delays[action].append(time.monotonic() - start)
            time.sleep(0.3)
    for what, seconds in zip(("click", "mark"), delays.values(), strict=True):
        figures = f"{np.median(seconds):.2f} s (at most {max(seconds):.2f})"
        print(f"a {what} on {cloud['total']:,} points, {where}: {figures}", flush=True)


def _on_recording(folder: Path, drive: list[Frame], model: Path) -> None:
    recording = folder / "drives/sequences/00"
    with Labelling(model.with_name("log"), recording, "--checkpoint", model) as labelling:
        client = Client(labelling.address)
        client.cloud()
        while client.state()["source"]["is_warming_up"]:
            time.sleep(0.1)
        client.cloud_at(0)
        _time_edits(client, drive[0], "in a recording")
        client.act("stack", scans=len(drive))
        client.cloud_at(0)
        _time_edits(client, drive[0], "in a stack")


@contextmanager
def _on_screen(what: str, recording: Path, model: Path) -> Iterator[tuple[User, Client, int]]:
    """Time from the command until Chromium has drawn the cloud. It yields the command's pid too."""
    with chromium() as browser:
        start = time.monotonic()
        with (
            Labelling(model.with_name("log"), recording, "--checkpoint", model) as labelling,
            User(browser, labelling.address) as user,
        ):
            user.waits_for_cloud()
            user.page.screenshot()
            print(f"{what} is on screen after {time.monotonic() - start:.1f} s")
            yield user, Client(labelling.address), labelling.process.pid


def _on_large_file(_: Path, drive: list[Frame], model: Path) -> None:
    scans = list(islice(endless(drive), FILE_SCANS))
    xyz = np.concatenate([transformed(pose, scan.xyz, np.float64) for scan, _, pose in scans])
    fields = dict(zip("xyz", (xyz + SURVEY_ORIGIN).T, strict=True))
    fields["intensity"] = np.concatenate([frame.scan.intensity for frame in scans])
    path = model.with_name("survey.ply")
    write_cloud(path, fields)
    with _on_screen(f"a file of {len(xyz):,} points", path, model) as (user, client, pid):
        user.page.close()
        first = drive[0]._replace(scan=Scan(xyz[: len(drive[0].scan)]))
        _time_edits(client, first, "in one file", SURVEY_ORIGIN)
        start = time.monotonic()
        client.cloud_at(0)
        seconds = time.monotonic() - start
        print(f"the model's labels follow within {seconds:.1f} s, at {megabytes(pid):.0f} MB")


def _on_large_bag(_: Path, drive: list[Frame], model: Path) -> None:
    path = model.with_name("bag")
    with Writer(path, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        bag = NewBag(writer)
        for number, (scan, _, pose) in enumerate(islice(endless(drive), BAG_CLOUDS), 1):
            stamp = number * SECOND // RATE
            moved = messages.transform(messages.header(stamp, "odom"), "lidar", values_of(pose))
            bag.write("/tf", stamp, messages.transforms([moved]))
            cloud = messages.cloud(messages.header(stamp, "lidar"), scan_fields(scan))
            bag.write("/points", stamp, cloud)
    with _on_screen(f"a bag of {BAG_CLOUDS:,} clouds", path, model) as (user, client, pid):
        user.page.close()
        seeks = []
        for position in SEEK_POSITIONS:
            cloud = client.cloud()
            start = time.monotonic()
            client.act("seek", position=position)
            cloud = client.cloud(cloud["tag"])
            seeks.append(time.monotonic() - start)
        print(f"a seek takes {np.median(seeks):.2f} s")
        client.act("play", is_playing=True)
        for position in MEMORY_POSITIONS:
            while client.state()["source"]["position"] < position:
                cloud = client.cloud(cloud["tag"])
            print(f"after playing {position} clouds: {megabytes(pid):.0f} MB", flush=True)


def _on_live_node(_: Path, drive: list[Frame], model: Path) -> None:
    with new_robot() as robot:
        robot.start(web=True, web_port=0, checkpoint=model, free_classes="road")
        robot.connect()
        address = robot.wait(lambda: address_in(robot.log))
        done = Event()
        sender = Thread(target=_send_clouds, args=(robot, drive, done), daemon=True)
        sender.start()
        time.sleep(3)
        with _counting_drops(robot, "without a browser"):
            time.sleep(LIVE_SECONDS)
        with chromium() as browser, User(browser, address) as user:
            user.waits_for_cloud()
            time.sleep(3)
            first = len(user.requests)
            with _counting_drops(robot, "with Chromium on the same cores"):
                user.page.wait_for_timeout(1000 * LIVE_SECONDS)
            drawn = sum("/cloud?" in url for url in user.requests[first:])
            print(f"it drew {drawn / LIVE_SECONDS:.1f} clouds a second")
        with _counting_drops(robot, "meanwhile"):
            _time_edits(Client(address), drive[0], "following the node")
        done.set()
        sender.join()


def _send_clouds(robot: Robot, drive: list[Frame], done: Event) -> None:
    clouds = [robot.cloud(frame.scan) for frame in drive]
    start = time.monotonic()
    for number in count():
        if done.wait(max(start + number / RATE - time.monotonic(), 0)):
            return
        cloud = clouds[number % len(clouds)]
        cloud.header = robot.header()
        robot.points.publish(cloud)


@contextmanager
def _counting_drops(robot: Robot, when: str) -> Iterator[None]:
    before = robot.facts
    yield
    segmented = robot.count("segmented") - int(before["segmented"])
    dropped = robot.count("drops") - int(before["drops"])
    print(f"{100 * segmented / (segmented + dropped):.1f}% of clouds are segmented {when}")
