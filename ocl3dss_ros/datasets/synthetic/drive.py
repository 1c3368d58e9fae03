"""The sample drive: consecutive scans from a car that follows one street."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...core.scan import Array, Labels, Scan
from ...core.seeds import keyed_rng
from ...errors import InputError
from .rays import Scanner
from .street import District, Ground, roadsides, scan_street

SCANS = 60
LIDAR_HEIGHT = 1.8
_SEED = 0
_PERIOD = 100_000_000  # Nanoseconds from scan to scan.
_STEP = 0.8  # Metres from scan to scan, which is about 30 km/h.
_EXTENT = 70.0  # The street goes on beyond the lidar's range at both ends of the drive.
_LANE_OFFSET = 1.2  # Metres right of the road's middle.
_DISTRICT = District(
    road=10.5,
    sidewalk=2.6,
    hills=0.3,
    garden=4.5,
    storeys=2,
    building_gap=4,
    tree_gap=9,
    car_gap=10,
    fenced=0.7,
)
_COLUMNS = 1080
_ELEVATIONS = np.radians(np.interp(np.arange(64), (0, 12, 44, 63), (-24, -13, -1.5, 16)))


class DrivenScan(NamedTuple):
    """A scan in the lidar's axes, with true labels in the classes of the data set `street`."""

    scan: Scan
    labels: Labels
    stamp: int  # Nanoseconds since the first scan.
    pose: Array  # From the lidar to the street, as 4 x 4.


def sample_drive(scans: int = SCANS) -> Iterator[DrivenScan]:
    """The drive's first scans. They are the same in every run."""
    if not 1 <= scans <= SCANS:
        raise InputError(f"scans: give 1 to {SCANS}, not {scans}")
    rng = keyed_rng(_SEED, "sample street")
    ground = Ground(rng, _DISTRICT.road, _DISTRICT.sidewalk, _DISTRICT.hills)
    shapes = roadsides(rng, _DISTRICT, ground, _EXTENT)
    for number in range(scans):
        along = (number - SCANS / 2) * _STEP
        x, y, yaw = ground.beside(along, -1, _LANE_OFFSET - ground.half_width)
        z = float(ground.height(np.asarray(x), np.asarray(y))) + LIDAR_HEIGHT
        cos, sin = math.cos(yaw), math.sin(yaw)
        pose = np.array([[cos, -sin, 0, x], [sin, cos, 0, y], [0, 0, 1, z], [0, 0, 0, 1]])
        scanner = Scanner((x, y, z), _ELEVATIONS, _COLUMNS)
        scan, labels = scan_street(scanner, ground, shapes, keyed_rng(_SEED, "sample scan", number))
        xyz = (scan.xyz @ pose[:3, :3]).astype(np.float32)
        yield DrivenScan(Scan(xyz, scan.intensity), labels, number * _PERIOD, pose)
