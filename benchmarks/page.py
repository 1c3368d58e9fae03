"""The page's speed on real scans: clicks, large recordings, and a live node beside it.

python benchmarks/page.py FOLDER [clicks] [file] [bag] [live]

FOLDER has drives/. The bag takes 6 GB of the temporary folder.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from threading import Event, Thread

import numpy as np
import psutil
from drives import NINE, Frame, clicked, clicks_on, endless, frames
from page_user import Client, Labelling, User, address_in, chromium
from rosbags.rosbag2 import StoragePlugin, Writer

from ocl3dss_ros.io.bags import messages
from ocl3dss_ros.io.bags.writing import NewBag
from ocl3dss_ros.io.cloud_files import write_cloud
from ocl3dss_ros.io.pointcloud2 import scan_fields
from ocl3dss_ros.live.transforms import transformed, values_of

RATE = 10


def click_delays(client: Client, frame: Frame, where: str) -> None:
    """From the click's request until the cloud has arrived in the colours that follow from it."""
    delays = []
    for name in NINE:
        for position in clicks_on(frame, name, 1, 2):
            cloud = client.cloud()
            point = int(np.linalg.norm(cloud["xyz"].reshape(-1, 3) - position, axis=1).argmin())
            start, lesson = time.monotonic(), client.state()["lesson"]
            client.act("teach", name=name, drawing=cloud["drawing"], points=[point])
            while cloud["lesson"] <= lesson:
                cloud = client.cloud(cloud["tag"], more=f"&drawing={cloud['drawing']}")
            delays.append(time.monotonic() - start)
            time.sleep(0.3)
    median, slowest = np.median(delays), max(delays)
    print(f"a click on {cloud['total']:,} points, {where}: {median:.2f} s (at most {slowest:.2f})")


def clicks(data: Path, drive: list[Frame], folder: Path, model: Path) -> None:
    with Labelling(folder / "log", data / "drives/sequences/00", "--checkpoint", model) as run:
        client = Client(run.address)
        client.cloud()
        while client.state()["source"]["is_warming_up"]:
            time.sleep(0.1)
        click_delays(client, drive[0], "in a recording")


@contextmanager
def on_screen(what: str, recording: Path, model: Path) -> Iterator[tuple[User, Labelling]]:
    """The time from the command until Chromium has drawn the cloud in a taught model's colours."""
    with chromium() as browser:
        start = time.monotonic()
        with (
            Labelling(model.with_name("log"), recording, "--checkpoint", model) as run,
            User(browser, run.address) as user,
        ):
            user.waits_for_cloud()
            user.page.screenshot()
            print(f"{what} is on screen after {time.monotonic() - start:.1f} s")
            yield user, run


def megabytes(run: Labelling) -> str:
    return f"{psutil.Process(run.process.pid).memory_info().rss >> 20} MB"


def file(_: Path, drive: list[Frame], folder: Path, model: Path) -> None:
    scans = [*islice(endless(drive), 41)]
    xyz = np.concatenate([transformed(pose, scan.xyz, np.float64) for scan, _, pose in scans])
    fields = dict(zip("xyz", (xyz + np.array([5e5, 5.4e6, 100])).T, strict=True))
    fields["intensity"] = np.concatenate([frame.scan.intensity for frame in scans])
    write_cloud(folder / "survey.ply", fields)
    with on_screen(f"a file of {len(xyz):,} points", folder / "survey.ply", model) as (user, run):
        user.names("road")
        client, start = Client(run.address), time.monotonic()
        user.clicks(user.pixel_of((5e5 + 10, 5.4e6, 98.4)))
        cloud = client.cloud()
        while not cloud["lesson"]:
            cloud = client.cloud(cloud["tag"])
        print(f"a click on it shows after {time.monotonic() - start:.1f} s, at {megabytes(run)}")


def bag(_: Path, drive: list[Frame], folder: Path, model: Path, count: int = 3000) -> None:
    with Writer(folder / "bag", version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        written = NewBag(writer)
        for number, (scan, _, pose) in enumerate(islice(endless(drive), count), 1):
            stamp = number * 10**9 // RATE
            moved = messages.transform(messages.header(stamp, "odom"), "lidar", values_of(pose))
            written.write("/tf", stamp, messages.transforms([moved]))
            cloud = messages.cloud(messages.header(stamp, "lidar"), scan_fields(scan))
            written.write("/points", stamp, cloud)
    with on_screen(f"a bag of {count:,} clouds", folder / "bag", model) as (user, run):
        user.page.close()
        client, seeks, cloud = Client(run.address), [], {"tag": ""}
        for position in (2900, 1500, 700, 2200, 0):
            cloud, start = client.cloud(), time.monotonic()
            client.act("seek", position=position)
            cloud = client.cloud(cloud["tag"])
            seeks.append(time.monotonic() - start)
        print(f"a seek takes {np.median(seeks):.2f} s")
        client.act("play", is_playing=True)
        for position in (100, 1000, 2000, count - 1):
            while client.state()["source"]["position"] < position:
                cloud = client.cloud(cloud["tag"])
            print(f"after playing {position} clouds: {megabytes(run)}", flush=True)


def live(_: Path, drive: list[Frame], folder: Path, model: Path, seconds: int = 40) -> None:
    from live_robot import Robot, use_profile

    def send() -> None:
        start, number = time.monotonic(), 0
        while not done.wait(max(start + number / RATE - time.monotonic(), 0)):
            cloud, number = clouds[number % len(clouds)], number + 1
            cloud.header = robot.header()
            robot.points.publish(cloud)

    def share(how: str, meanwhile: Callable[[], object]) -> None:
        before = robot.facts
        meanwhile()
        segmented, dropped = (robot.count(n) - int(before[n]) for n in ("segmented", "drops"))
        print(f"{100 * segmented / (segmented + dropped):.1f}% of clouds are segmented {how}")

    use_profile()
    with Robot(folder) as robot:
        robot.start(web=True, web_port=0, checkpoint=model, free_classes="road")
        robot.connect()
        address, done = robot.wait(lambda: address_in(robot.log)), Event()
        clouds = [robot.cloud(frame.scan) for frame in drive]
        (sender := Thread(target=send, daemon=True)).start()
        time.sleep(3)
        share("without a browser", lambda: time.sleep(seconds))
        with chromium() as browser, User(browser, address) as user:
            user.waits_for_cloud()
            time.sleep(3)
            first = len(user.requests)
            share(
                "with Chromium on the same cores",
                lambda: user.page.wait_for_timeout(1000 * seconds),
            )
            drawn = sum("/cloud?" in url for url in user.requests[first:])
            print(f"it drew {drawn / seconds:.1f} clouds a second")
        share("meanwhile", lambda: click_delays(Client(address), drive[0], "following the node"))
        done.set()
        sender.join()


TRIALS = {trial.__name__: trial for trial in (clicks, file, bag, live)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("trials", nargs="*", metavar="TRIAL")
    options = parser.parse_args()
    if unknown := set(options.trials) - set(TRIALS):
        parser.error(f"no trial {min(unknown)}: choose from {', '.join(TRIALS)}")
    drive = [frame for _, frame in sorted(frames(options.data / "drives", "00").items())]
    for name in options.trials or TRIALS:
        with tempfile.TemporaryDirectory() as folder:
            clicked(options.data, "00", 0).save(model := Path(folder, "model.safetensors"))
            TRIALS[name](options.data, drive, Path(folder), model)


if __name__ == "__main__":
    main()
