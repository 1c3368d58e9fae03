"""KITTI's tracking sequence 0000: its scans and its boxes."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ocl3dss_ros import Scan
from ocl3dss_ros.core.scan import Array
from ocl3dss_ros.geometry.rigid import transformed
from ocl3dss_ros.io.cloud_files import read_cloud

from .driving import RATE

MIN_SPEED = 0.6  # In m/s. A slower track is parked.


class KittiBox(NamedTuple):
    """An object in one scan."""

    kind: str
    pose: Array  # From its middle, with x along its length and z up, to the lidar.
    size: Array

    def holds(self, xyz: Array) -> Array:
        return (np.abs(transformed(np.linalg.inv(self.pose), xyz)) <= self.size / 2).all(axis=1)


def read_scans(folder: Path) -> list[Scan]:
    return [read_cloud(file).scan for file in sorted((folder / "data_2").glob("*.pcd"))]


def read_tracks(folder: Path) -> list[dict[int, KittiBox]]:
    """Each track's boxes, by the numbers of their scans."""
    lines = (line.split() for line in (folder / "calib.txt").read_text().splitlines())
    matrices = {words[0]: np.array(words[1:], float).reshape(3, -1) for words in lines if words}
    to_camera = np.eye(4)
    to_camera[:3] = matrices["R0_rect:"] @ matrices["Tr_velo_to_cam:"]
    tracks: dict[int, dict[int, KittiBox]] = defaultdict(dict)
    for line in (folder / "label.txt").read_text().splitlines():
        frame, track, kind, *values = line.split()
        if kind == "DontCare":
            continue
        height, width, length, x, y, z, yaw = map(float, values[7:14])
        cos, sin = np.cos(yaw), np.sin(yaw)
        in_camera = [[cos, sin, 0, x], [0, 0, -1, y - height / 2], [-sin, cos, 0, z], [0, 0, 0, 1]]
        pose = np.linalg.inv(to_camera) @ in_camera
        tracks[int(track)][int(frame)] = KittiBox(kind, pose, np.array([length, width, height]))
    return [tracks[track] for track in sorted(tracks)]


def speed_of(track: dict[int, KittiBox], poses: list[Array], first: int, last: int) -> float:
    """A track's mean speed over those of these scans that have it."""
    ends = max(first, min(track)), min(last, max(track))
    start, end = ((poses[number] @ track[number].pose)[:2, 3] for number in ends)
    return float(np.linalg.norm(end - start)) * RATE / (ends[1] - ends[0])


def is_moving(track: dict[int, KittiBox], poses: list[Array]) -> bool:
    return speed_of(track, poses, 0, len(poses)) > MIN_SPEED
