"""The figures of learning from the drive."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ocl3dss_ros import Learner, Pipeline, Scan
from ocl3dss_ros.core.scan import Array
from ocl3dss_ros.io.kitti_poses import read_poses_after
from tools.drives import NINE, labelled_scans, nine_ids

from .common.driving import RATE, live_learner, predicted_names, read_drive
from .common.measuring import percent, report

NO_SCAN = Scan(np.empty((0, 3), np.float32))
LATER_POSES = 50


class Drive(NamedTuple):
    """Scans with their poses, and a scan with its points' class names, which is scored."""

    name: str
    steps: list[tuple[Scan, Array]]
    scored: Scan
    truth: Array


def _drives(folder: Path, names: Sequence[str]) -> Iterator[Drive]:
    """PandaSet's first scan with its whole path, and KITTI's ten scans with any later poses."""
    positions = np.loadtxt(folder / "elsewhere" / "pandaset_positions.txt")
    poses = np.tile(np.eye(4), (len(positions), 1, 1))
    poses[:, :3, 3] = positions
    for lidar in ("spinning", "forward"):
        (first, _), later = labelled_scans(folder / "elsewhere" / f"pandaset_{lidar}")
        scans = [first, *[NO_SCAN] * (len(poses) - 1)]
        yield Drive(f"PandaSet's {lidar} lidar", [*zip(scans, poses, strict=True)], *later)
    for name in names:
        frames = read_drive(folder, name)
        truth = np.array([*NINE, ""]).take(nine_ids(frames[-1].raw), mode="clip")
        steps = [(frame.scan, frame.pose) for frame in frames]
        last = folder / "semantickitti" / "sequences" / name / "velodyne" / f"{len(frames) - 1}.bin"
        steps += [(NO_SCAN, pose) for _, pose in read_poses_after([last])[last][:LATER_POSES]]
        yield Drive(f"drive {name}", steps, frames[-1].scan, truth)


def _driven(learner: Learner, drive: Drive) -> Learner:
    pipeline = Pipeline(learner, driven_class="road")
    for number, (scan, pose) in enumerate(drive.steps):
        pipeline.process(scan, pose, number / RATE)
    return learner


def _iou(found: Array, truth: Array, name: str) -> float:
    is_either = ((found == name) | (truth == name)) & (truth != "")
    return percent((found == truth)[is_either])


def accuracy(folder: Path, drives: Sequence[str] = ("00", "05")) -> None:
    """The last scan of each drive is scored. The robot has the default width."""
    logging.disable(logging.WARNING)  # Each empty scan would be reported.
    for drive in _drives(folder, drives):
        print(drive.name)
        truth = drive.truth
        learner = live_learner(threads=1, start_from="street")
        before = predicted_names(learner, drive.scored, unknown=False)
        after = predicted_names(_driven(learner, drive), drive.scored, unknown=False)
        for name in ("road", "sidewalk"):
            report(f"  IoU of {name} with the starter", _iou(before, truth, name))
            report("    after driving", _iou(after, truth, name))
        alone = predicted_names(_driven(live_learner(threads=1), drive), drive.scored, unknown=True)
        is_terrain = np.isin(truth, ("terrain", "ground"))
        print("  from nothing, the % that is called road")
        report("    of the road", percent(alone[truth == "road"] == "road"))
        report("    of the sidewalk", percent(alone[truth == "sidewalk"] == "road"))
        report("    of the terrain", percent(alone[is_terrain] == "road"))
