import numpy as np
from model_files import small

from ocl3dss_ros import UNLABELLED, Scan
from ocl3dss_ros.core.seeds import keyed_rng

RAW = {"car": 10, "road": 40, "sidewalk": 48, "building": 50, "vegetation": 70, "terrain": 72}


def read(folder, sequence, number):
    """What lies within 25 m in a scan, and its labels."""
    folder = folder / "semantickitti" / "sequences" / sequence
    points = np.fromfile(folder / "velodyne" / f"{number:06}.bin", "<f4").reshape(-1, 4)
    raw = np.fromfile(folder / "labels" / f"{number:06}.label", "<u4") & 0xFFFF
    truth = np.select([raw == each for each in RAW.values()], range(len(RAW)), UNLABELLED)
    near = np.hypot(points[:, 0], points[:, 1]) < 25
    return Scan(points[near, :3], points[near, 3]), truth[near]


def test_stacked_copies_a_slope_and_mirror_returns_cost_little(real_data):
    learner = small(features=256, classes=",".join(RAW))
    for sequence, number in [("00", 0), ("00", 850), ("02", 0), ("05", 0), ("09", 0)]:
        learner.learn(*read(real_data, sequence, number))
    (scan, truth), rng = read(real_data, "00", 88), keyed_rng(0, "conditions")

    def accuracy(xyz, intensity):
        labels = learner.predict(Scan(xyz, intensity), unknown=False).labels[: len(truth)]
        return np.mean((labels == truth)[truth != UNLABELLED])

    xyz, intensity = scan.xyz, scan.intensity
    stacked = np.tile(xyz, (8, 1))
    ranges = np.linalg.norm(stacked, axis=1, keepdims=True)
    stacked *= 1 + rng.normal(0, 0.02, ranges.shape) / ranges
    wet = rng.choice(np.flatnonzero(truth == 1), 100, replace=False)
    mirrored = np.vstack([xyz, xyz[wet] * rng.uniform(1.3, 2.5, (100, 1))])
    found = {
        "stacked": accuracy(stacked, np.tile(intensity, 8)),
        "slope": accuracy(xyz + np.outer(xyz[:, 0], [0, 0, np.tan(np.radians(12))]), intensity),
        "mirror": accuracy(mirrored, np.append(intensity, 0.2 * intensity[wet])),
    }
    clean = accuracy(xyz, intensity)
    assert clean > 0.75
    assert min(found.values()) > clean - 0.05, (clean, found)
