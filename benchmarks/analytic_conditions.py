"""A labelled scan as another sensor, mount, street or mapper would give it."""

from pathlib import Path

import numpy as np
from analytic_trials import ROAD, Labelled

from ocl3dss_ros import UNLABELLED, Scan
from ocl3dss_ros.core.scan import Array, Labels
from ocl3dss_ros.core.seeds import keyed_rng


def as_recorded(scan: Scan, labels: Labels) -> Labelled:
    return scan, labels


def half_the_beams(scan: Scan, labels: Labels) -> Labelled:
    """Every other point of every other beam. KITTI stores a scan beam by beam."""
    azimuth = np.arctan2(scan.xyz[:, 1], scan.xyz[:, 0]) % (2 * np.pi)
    beam = np.append(0, np.cumsum(np.diff(azimuth) < -4))
    kept = (beam % 2 == 0) & (np.arange(len(scan)) % 2 == 0)
    return scan[kept], labels[kept]


def downsampled(scan: Scan, labels: Labels) -> Labelled:
    """One point in each cube of 20 cm, as in many maps."""
    kept = np.unique(np.floor(scan.xyz / 0.2) @ [1, 1e4, 1e8], return_index=True)[1]
    return scan[kept], labels[kept]


def shifted_and_rescaled(scan: Scan, labels: Labels) -> Labelled:
    assert scan.intensity is not None
    return Scan(scan.xyz + np.array([0, 0, 1.2]), 255 * np.sqrt(scan.intensity)), labels


def without_intensity(scan: Scan, labels: Labels) -> Labelled:
    return Scan(scan.xyz), labels


def another_lidar(scan: Scan, labels: Labels) -> Labelled:
    """Half the beams, 2 cm more range noise, another height, and intensity that fades."""
    scan, labels = half_the_beams(scan, labels)
    assert scan.intensity is not None
    ranges = np.linalg.norm(scan.xyz, axis=1)
    noise = keyed_rng(0, "range noise", len(scan)).normal(0, 0.02, len(scan))
    noisy = Scan(scan.xyz * (1 + noise / ranges)[:, None], scan.intensity / np.sqrt(ranges))
    return shifted_and_rescaled(noisy, labels)


def standing(scan: Scan, labels: Labels, noise: Array | None = None) -> Labelled:
    """Eight scans of a standing sensor, simulated by 2 cm of noise in range."""
    assert scan.intensity is not None
    xyz = np.tile(scan.xyz, (8, 1))
    if noise is None:
        along = keyed_rng(0, "standing", len(scan)).normal(0, 0.02, (len(xyz), 1))
        noise = along * xyz / np.linalg.norm(xyz, axis=1, keepdims=True)
    return Scan(xyz + noise, np.tile(scan.intensity, 8)), np.tile(labels, 8)


def shaking(scan: Scan, labels: Labels) -> Labelled:
    """The same, with 2 cm of noise along every axis."""
    noise = keyed_rng(0, "shaking", len(scan)).normal(0, 0.02, (8 * len(scan), 3))
    return standing(scan, labels, noise)


def ghosts(scan: Scan, labels: Labels) -> Labelled:
    """100 dim mirror returns under the road, as if it were wet."""
    assert scan.intensity is not None
    rng, near = keyed_rng(0, "ghosts", len(scan)), np.hypot(*scan.xyz[:, :2].T) < 15
    some = rng.choice(np.flatnonzero((labels == ROAD) & near), 100, replace=False)
    xyz = np.vstack([scan.xyz, scan.xyz[some] * rng.uniform(1.3, 2.5, (100, 1))])
    intensity = np.append(scan.intensity, 0.2 * scan.intensity[some])
    return Scan(xyz, intensity), np.append(labels, np.full(100, UNLABELLED, np.uint16))


def slope(scan: Scan, labels: Labels) -> Labelled:
    return _raised(scan, scan.xyz[:, 0], 12), labels


def ramp(scan: Scan, labels: Labels) -> Labelled:
    return _raised(scan, np.maximum(scan.xyz[:, 0] - 4, 0), 20), labels


def rolled(scan: Scan, labels: Labels) -> Labelled:
    return _rotated(scan, 7, 1), labels


def pitched(scan: Scan, labels: Labels) -> Labelled:
    return _rotated(scan, 12, 0), labels


def _raised(scan: Scan, run: Array, degrees: float) -> Scan:
    return Scan(scan.xyz + np.outer(run, [0, 0, np.tan(np.radians(degrees))]), scan.intensity)


def _rotated(scan: Scan, degrees: float, axis: int) -> Scan:
    cosine, sine, matrix = np.cos(np.radians(degrees)), np.sin(np.radians(degrees)), np.eye(3)
    matrix[np.ix_([axis, 2], [axis, 2])] = [[cosine, sine], [-sine, cosine]]
    return Scan(scan.xyz @ matrix, scan.intensity)


def merged(sequence: Path, frames: dict[int, Labelled]) -> Labelled:
    """Some frames of a SemanticKITTI sequence as one cloud, by their poses."""
    rows = dict(line.split(":") for line in (sequence / "calib.txt").read_text().splitlines())
    poses, parts = np.loadtxt(sequence / "poses.txt"), []
    to_camera = _matrix(np.array(rows["Tr"].split(), float))
    for number, (scan, _) in frames.items():
        pose = np.linalg.inv(to_camera) @ _matrix(poses[number]) @ to_camera
        parts.append(scan.xyz @ pose[:3, :3].T + pose[:3, 3])
    intensity = np.concatenate([scan.intensity for scan, _ in frames.values()])
    return Scan(np.vstack(parts), intensity), np.concatenate([own for _, own in frames.values()])


def _matrix(twelve: Array) -> Array:
    return np.append(twelve, [0, 0, 0, 1]).reshape(4, 4)
