"""What the robot's benchmarks share: the drives, and models that were taught elsewhere."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np
from analytic_trials import Sample

from ocl3dss_ros import UNLABELLED, Learner, Scan
from ocl3dss_ros.core.scan import Array
from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.io.kitti_poses import read_moments
from ocl3dss_ros.live.cloud import Cloud
from ocl3dss_ros.live.pipeline import Pipeline, Segmented
from ocl3dss_ros.live.starting import live_settings

NINE = {
    "car": (10, 252),
    "road": (40, 60),
    "sidewalk": (48,),
    "building": (50,),
    "fence": (51,),
    "vegetation": (70,),
    "trunk": (71,),
    "terrain": (72,),
    "pole": (80,),
}
FREE = ("road", "sidewalk", "terrain")
TAUGHT_ON = {"00": "05", "05": "00", "08": "00"}
"""For each drive, the one that is clicked on."""


class Frame(NamedTuple):
    """A scan, its raw labels with the instance in their upper half, and the lidar's pose."""

    scan: Scan
    raw: Array
    pose: Array


def frames(folder: Path, sequence: str) -> dict[int, Frame]:
    folder, found = folder / "sequences" / sequence, {}
    for path, (_, pose) in read_moments([*(folder / "velodyne").glob("*.bin")]).items():
        points = np.fromfile(path, np.float32).reshape(-1, 4)
        raw = np.fromfile(folder / "labels" / f"{path.stem}.label", np.uint32)
        found[int(path.stem)] = Frame(Scan(points[:, :3], points[:, 3]), raw, pose)
    return found


def endless(drive: Sequence[Frame]) -> Iterator[Frame]:
    """A drive again and again, each time from where it ended. So the street changes each second."""
    step = np.linalg.inv(drive[-2].pose) @ drive[-1].pose
    lap, start = drive[-1].pose @ step @ np.linalg.inv(drive[0].pose), np.eye(4)
    for frame in cycle(drive):
        yield frame._replace(pose=start @ frame.pose)
        start = start @ lap if frame is drive[-1] else start


def is_of(raw: Array, *names: str) -> Array:
    return np.isin(raw & 0xFFFF, [number for name in names for number in NINE[name]])


def nine_ids(raw: Array) -> Array:
    return np.select([is_of(raw, name) for name in NINE], list(range(len(NINE))), UNLABELLED)


def clicks_on(frame: Frame, name: str, seed: int, count: int = 10) -> Array:
    points = np.flatnonzero(is_of(frame.raw, name))
    chosen = keyed_rng(seed, f"clicks on {name}").choice(points, count if len(points) else 0)
    return frame.scan.xyz[chosen]


@cache
def clicked(data: Path, drive: str, seed: int, names: tuple[str, ...] = (*NINE,)) -> Learner:
    """A live node's model after ten clicks a class on one scan of another street."""
    frame = frames(data / "drives", TAUGHT_ON[drive])[0]
    learner = Learner(live_settings({"classes": ",".join(NINE), "seed": seed}))
    learner.start_task(names)
    for name in names:
        for position in clicks_on(frame, name, seed):
            learner.teach(frame.scan, position, name)
    learner.finish_task()
    return learner


@cache
def labelled(data: Path, drive: str, seed: int) -> Learner:
    """A model that has learned the sample's training scans, but for those of this sequence."""
    sample = Sample(data / "semantickitti")
    return sample.learner([s for key, s in sample.training.items() if key[0] != drive], seed)


def run(
    drive: Iterable[Frame], learner: Learner, *, has_poses: bool = True, **settings: object
) -> list[Segmented]:
    """A drive's way through the pipeline, at 10 Hz."""
    pipeline = Pipeline(live_settings(settings), print)
    clouds = (
        Cloud(np.empty(0), scan, stamp=number * 10**8, pose=pose if has_poses else None)
        for number, (scan, _, pose) in enumerate(drive)
    )
    return [pipeline.segment(cloud, learner) for cloud in clouds]
