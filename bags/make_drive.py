"""Makes the sample drive: a ROS 2 bag of a car in a synthetic street, with /points and TF."""

import math
import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ocl3dss_ros import InputError
from ocl3dss_ros.core.scan import Array, Labels, Scan
from ocl3dss_ros.core.seeds import keyed_rng
from ocl3dss_ros.datasets.synthetic.rays import Scanner
from ocl3dss_ros.datasets.synthetic.street import District, Ground, roadsides, scan_street
from ocl3dss_ros.geometry.rigid import matrix_of, values_of
from ocl3dss_ros.io.bags import messages
from ocl3dss_ros.io.bags.storage import Description
from ocl3dss_ros.io.bags.writing import NewBag, latched, new_bag
from ocl3dss_ros.io.pointcloud2 import SECOND, scan_fields
from ocl3dss_ros.io.progress import with_bar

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
START = 1_700_000_000 * SECOND  # To TF, a time of zero would mean the latest.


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


def write_drive(folder: Path, scans: int) -> None:
    """Write the bag. Its `odom` is the street's frame, in which `sample_drive` gives its poses."""
    mounting = matrix_of((0, 0, LIDAR_HEIGHT, 0, 0, 0, 1))
    with new_bag(folder) as bag:
        bag.declare(("/tf_static", messages.TRANSFORMS), Description(offers=(latched(1),)))
        _write_pose(bag, "/tf_static", START, "base_link", "lidar", mounting)
        for scan, _, stamp, pose in with_bar(sample_drive(scans), scans, "driving"):
            time = START + stamp
            _write_pose(bag, "/tf", time, "odom", "base_link", pose @ np.linalg.inv(mounting))
            cloud = messages.cloud(messages.header(time, "lidar"), scan_fields(scan))
            bag.write("/points", time, cloud)


def _write_pose(bag: NewBag, topic: str, time: int, parent: str, child: str, pose: Array) -> None:
    stamped = messages.transform(messages.header(time, parent), child, values_of(pose))
    bag.write(topic, time, messages.transforms([stamped]))


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", metavar="FOLDER", type=Path, help="The new bag.")
    parser.add_argument(
        "--scans", type=int, default=SCANS, metavar="N", help=f"Only the first N of {SCANS} scans."
    )
    options = parser.parse_args()
    try:
        write_drive(options.folder, options.scans)
    except InputError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
    print(f"Wrote {options.scans} scan(s) into {options.folder}")
