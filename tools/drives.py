"""Real scans in SemanticKITTI's layout, with their labels and poses, and other lidars' scans."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ocl3dss_ros import UNLABELLED, InputError, Scan
from ocl3dss_ros.core.scan import Array
from ocl3dss_ros.io.kitti_poses import read_stamped_poses

# The benchmark's classes in the order of their ids, each with SemanticKITTI's ids for it.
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


class Frame(NamedTuple):
    """A scan, its raw labels with the instance in their upper half, and the lidar's pose."""

    scan: Scan
    raw: Array
    pose: Array


def frames(folder: Path, sequence: str) -> dict[int, Frame]:
    """A sequence's frames, by their numbers in order."""
    folder = folder / "sequences" / sequence
    paths = list(folder.glob("velodyne/*.bin"))
    if not paths:
        raise InputError(f"{folder} has no scans in velodyne/")
    found = {}
    for path, (_, pose) in read_stamped_poses(paths).items():
        points = np.fromfile(path, np.float32).reshape(-1, 4)
        raw = np.fromfile(folder / "labels" / f"{path.stem}.label", np.uint32)
        found[int(path.stem)] = Frame(Scan(points[:, :3], points[:, 3]), raw, pose)
    return found


def labelled_scans(folder: Path) -> list[tuple[Scan, Array]]:
    """A folder's `.npy` scans, with each point's name from `classes.txt`, or an empty one."""
    paths = sorted(folder.glob("*.npy"))
    if not paths:
        raise InputError(f"{folder} has no .npy scans")
    names = np.array([*(folder / "classes.txt").read_text().split(), ""])
    scans = []
    for points in map(np.load, paths):
        scan = Scan(np.column_stack([points[axis] for axis in "xyz"]), points["intensity"])
        scans.append((scan, names.take(points["label"], mode="clip")))
    return scans


def is_of(raw: Array, *names: str) -> Array:
    return np.isin(raw & 0xFFFF, [number for name in names for number in NINE[name]])


def nine_ids(raw: Array) -> Array:
    return np.select([is_of(raw, name) for name in NINE], list(range(len(NINE))), UNLABELLED)
