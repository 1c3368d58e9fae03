"""The obstacles of an overloaded node, which take the labels of an earlier cloud."""

from pathlib import Path

import numpy as np

from ocl3dss_ros import Result
from ocl3dss_ros.core.scan import Array
from ocl3dss_ros.mapping.carrying import JudgedScan, carry
from ocl3dss_ros.mapping.ground import find_ground

from ..common.driving import FREE, live_learner, process, read_drive
from ..common.measuring import percent, report

DRIVES = ("00", "05", "08")
AGE = 4  # In scans.
REACH = 20.0


def early(folder: Path) -> None:
    """Within 20 m, by labels that are 0.4 s old."""
    learner = live_learner(start_from="street")
    for free in (FREE, FREE[:1]):
        kept = []
        added = []
        for name in DRIVES:
            results = process(learner, read_drive(folder, name), fuse=True, free_classes=free)
            pairs = map(_both_ways, results, results[AGE:])
            carried, labelled = np.hstack([*pairs])
            kept.append(percent(carried[labelled]))
            added.append(percent(carried[~labelled]))
        print(f"## free: {', '.join(free)}")
        report("% of the obstacles' points that are still marked", kept)
        report("% of the free points that are marked too", added)


def _both_ways(earlier: Result, result: Result) -> Array:
    """Two rows: whether each near point is an obstacle by carried labels, and by its own."""
    assert earlier.pose and result.pose
    scan = result.cloud.scan
    judged = JudgedScan(earlier.cloud.scan, earlier.labels, earlier.reason, earlier.segmented.rule)
    motion = np.linalg.inv(result.pose.matrix) @ earlier.pose.matrix
    settings = live_learner().settings
    ground = find_ground(scan, settings.min_obstacle_height)
    reason, _ = carry(judged, motion, scan, ground, settings.voxel_size)
    return np.array([reason > 0, result.obstacle])[:, np.hypot(*scan.xyz.T[:2]) < REACH]
