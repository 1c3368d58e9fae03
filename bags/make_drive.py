"""Makes the sample drive: a ROS 2 bag of a car in a synthetic street, with /points and TF."""

import sys
from argparse import ArgumentParser
from pathlib import Path

import numpy as np

from ocl3dss_ros import InputError
from ocl3dss_ros.core.scan import Array
from ocl3dss_ros.datasets.synthetic.drive import LIDAR_HEIGHT, SCANS, sample_drive
from ocl3dss_ros.geometry.rigid import matrix_of, values_of
from ocl3dss_ros.io.bags import messages
from ocl3dss_ros.io.bags.storage import Description
from ocl3dss_ros.io.bags.writing import NewBag, latched, new_bag
from ocl3dss_ros.io.pointcloud2 import SECOND, scan_fields
from ocl3dss_ros.io.progress import with_bar

START = 1_700_000_000 * SECOND  # To TF, a time of zero would mean the latest.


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
