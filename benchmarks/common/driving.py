"""The real drives, models that were taught on another street, and their obstacles."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ocl3dss_ros import Learner, Pipeline, Result, Scan
from ocl3dss_ros.core.scan import Array
from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.geometry.rigid import transformed
from ocl3dss_ros.settings import live_settings
from tools.drives import NINE, Frame, frames, is_of

from .sample import as_table

RATE = 10  # Scans a second.
DENSE_POINTS = 128 * 2048
FREE = ("road", "sidewalk", "terrain")
OBJECTS = ("car", "building", "fence", "trunk", "pole")
TAUGHT_ON = {"00": "05", "05": "00", "08": "00"}  # For each drive, the one that is clicked on.


def read_drive(folder: Path, name: str) -> list[Frame]:
    return list(frames(folder / "drives", name).values())


def dense_drive(folder: Path) -> list[Frame]:
    """Drive 00 as 128 beams would see it: each scan with its neighbours' points, and with times."""
    drive = read_drive(folder, "00")
    dense = []
    for number, own in enumerate(drive):
        nearest = sorted(range(len(drive)), key=lambda other: abs(other - number))
        parts = [drive[other] for other in nearest[:3]]
        to_own = np.linalg.inv(own.pose)
        xyz = np.vstack([transformed(to_own @ pose, scan.xyz) for scan, _, pose in parts])
        intensity = np.concatenate([part.scan.intensity for part in parts])
        raw = np.concatenate([part.raw for part in parts])
        times = np.arctan2(xyz[:, 1], xyz[:, 0]) / (2 * np.pi * RATE)
        scan = Scan(xyz, intensity, time=times)[:DENSE_POINTS]
        dense.append(own._replace(scan=scan, raw=raw[:DENSE_POINTS]))
    return dense


def endless(drive: Sequence[Frame]) -> Iterator[Frame]:
    """A drive again and again, each time from where it ended. So the street changes each second."""
    step = np.linalg.inv(drive[-2].pose) @ drive[-1].pose
    lap = drive[-1].pose @ step @ np.linalg.inv(drive[0].pose)
    start = np.eye(4)
    while True:
        for frame in drive:
            yield frame._replace(pose=start @ frame.pose)
        start = start @ lap


def live_learner(**settings: Any) -> Learner:
    """A learner with a live node's defaults."""
    return Learner(live_settings(settings))


def clicks_on(frame: Frame, name: str, seed: int, count: int = 10) -> Array:
    """The positions of random points of a class."""
    points = np.flatnonzero(is_of(frame.raw, name))
    chosen = keyed_rng(seed, f"clicks on {name}").choice(points, count if len(points) else 0)
    return frame.scan.xyz[chosen]


def clicked(folder: Path, drive: str, seed: int, names: Sequence[str] = tuple(NINE)) -> Learner:
    """A live node's model after ten clicks a class on one scan of another street."""
    frame = read_drive(folder, TAUGHT_ON[drive])[0]
    learner = live_learner(classes=",".join(NINE), seed=seed)
    learner.start_task(names)
    for name in names:
        for position in clicks_on(frame, name, seed):
            learner.teach(frame.scan, position, name)
    learner.finish_task()
    return learner


def process(
    learner: Learner, drive: Iterable[Frame], has_poses: bool = True, **settings: Any
) -> list[Result]:
    pipeline = Pipeline(learner, **settings)
    return [pipeline.process(scan, pose if has_poses else None) for scan, _, pose in drive]


def marked(
    learner: Learner, drive: Iterable[Frame], free: Sequence[str] = FREE, fuse: bool = False
) -> Array:
    """Whether each point of all the drive's scans is an obstacle."""
    results = process(learner, drive, free_classes=free, fuse=fuse)
    return np.concatenate([result.obstacle for result in results])


def marked_by_peer(scan: Scan) -> Array:
    """Whether Patchwork++ finds each point to be off the ground."""
    peer().estimateGround(as_table(scan))
    return ~np.isin(np.arange(len(scan)), peer().getGroundIndices())


@cache
def peer() -> Any:
    """Patchwork++, which adapts its thresholds from scan to scan."""
    import pypatchworkpp

    return pypatchworkpp.patchworkpp(pypatchworkpp.Parameters())


def drive_truth(drive: Sequence[Frame]) -> tuple[Array, Array]:
    """The raw label of each point of all the scans, and whether it is in the empty lane ahead."""
    raw = np.concatenate([frame.raw for frame in drive])
    x, y, _ = np.concatenate([frame.scan.xyz for frame in drive]).T
    return raw, is_of(raw, "road") & (np.abs(y) < 1.5) & (x > 0) & (x < 30)


def predicted_names(learner: Learner, scan: Scan, unknown: bool) -> Array:
    """Each point's class by its name, which is empty for an unknown point."""
    names = np.array([*(info.name for info in learner.classes), ""])
    return names.take(learner.predict(scan, unknown=unknown).labels, mode="clip")
