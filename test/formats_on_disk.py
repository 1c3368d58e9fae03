"""Writes scans in the layouts of the real data sets.

The ids and names here come from the formats' descriptions, not from the readers, so that a
mistake in either shows.
"""

import numpy as np

KITTI_IDS = (10, 40, 48, 50, 51, 70, 71, 72, 80)


def recode(labels, ids, outside):
    """Each label's entry in `ids`, and `outside` for the rest."""
    return np.array([*ids, outside])[np.minimum(labels, len(ids))]


def write_semantickitti(folder, sequences):
    """Write {sequence: [(scan, labels)]} under `folder`/sequences, and return `folder`."""
    for sequence, scenes in sequences.items():
        root = folder / "sequences" / f"{int(sequence):02d}"
        for part in ("velodyne", "labels"):
            (root / part).mkdir(parents=True, exist_ok=True)
        for frame, (scan, labels) in enumerate(scenes):
            remission = np.zeros(len(scan)) if scan.intensity is None else scan.intensity
            points = np.column_stack([scan.xyz, remission])
            points.astype("<f4").tofile(root / f"velodyne/{frame:06d}.bin")
            instances = np.arange(len(labels)) % 7
            raw = recode(labels, KITTI_IDS, 0) | instances << 16
            raw.astype("<u4").tofile(root / f"labels/{frame:06d}.label")
    return folder
