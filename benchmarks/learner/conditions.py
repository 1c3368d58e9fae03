"""A labelled scan as another sensor, mount, street or mapper would give it."""

from collections.abc import Sequence

import numpy as np

from ocl3dss_ros import UNLABELLED, Scan
from ocl3dss_ros.core.scan import Array, Labels
from ocl3dss_ros.core.seeds import keyed_rng
from tools.drives import Frame, nine_ids
from tools.scoring import Labelled

from ..common.sample import ROAD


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
    _, kept = np.unique(np.floor(scan.xyz / 0.2) @ [1, 1e4, 1e8], return_index=True)
    return scan[kept], labels[kept]


def shifted_and_rescaled(scan: Scan, labels: Labels) -> Labelled:
    return Scan(scan.xyz + np.array([0, 0, 1.2]), 255 * np.sqrt(scan.intensity)), labels


def without_intensity(scan: Scan, labels: Labels) -> Labelled:
    return Scan(scan.xyz), labels


def another_lidar(scan: Scan, labels: Labels) -> Labelled:
    """Half the beams, 2 cm more range noise, another height, and intensity that fades."""
    scan, labels = half_the_beams(scan, labels)
    ranges = np.linalg.norm(scan.xyz, axis=1)
    noise = keyed_rng(0, "range noise", len(scan)).normal(0, 0.02, len(scan))
    noisy = Scan(scan.xyz * (1 + noise / ranges)[:, None], scan.intensity / np.sqrt(ranges))
    return shifted_and_rescaled(noisy, labels)


def standing(scan: Scan, labels: Labels, noise: Array | None = None) -> Labelled:
    """Eight scans of a standing sensor, simulated by 2 cm of noise in range."""
    xyz = np.tile(scan.xyz, (8, 1))
    if noise is None:
        along = keyed_rng(0, "standing", len(scan)).normal(0, 0.02, (len(xyz), 1))
        noise = along * xyz / np.linalg.norm(xyz, axis=1, keepdims=True)
    return Scan(xyz + noise, np.tile(scan.intensity, 8)), np.tile(labels, 8)


def shaking(scan: Scan, labels: Labels) -> Labelled:
    """Eight scans of a standing sensor, with 2 cm of noise along every axis."""
    noise = keyed_rng(0, "shaking", len(scan)).normal(0, 0.02, (8 * len(scan), 3))
    return standing(scan, labels, noise)


def ghosts(scan: Scan, labels: Labels) -> Labelled:
    """100 dim mirror returns under the road, as if it were wet."""
    rng = keyed_rng(0, "ghosts", len(scan))
    is_near = np.hypot(*scan.xyz[:, :2].T) < 15
    mirrors = rng.choice(np.flatnonzero((labels == ROAD) & is_near), 100, replace=False)
    xyz = np.vstack([scan.xyz, scan.xyz[mirrors] * rng.uniform(1.3, 2.5, (100, 1))])
    intensity = np.append(scan.intensity, 0.2 * scan.intensity[mirrors])
    return Scan(xyz, intensity), np.append(labels, np.full(100, UNLABELLED, np.uint16))


def slope(scan: Scan, labels: Labels) -> Labelled:
    return _raised(scan, scan.xyz[:, 0], degrees=12), labels


def ramp(scan: Scan, labels: Labels) -> Labelled:
    return _raised(scan, np.maximum(scan.xyz[:, 0] - 4, 0), degrees=20), labels


def rolled(scan: Scan, labels: Labels) -> Labelled:
    return _tilted(scan, degrees=7, axis=1), labels


def pitched(scan: Scan, labels: Labels) -> Labelled:
    return _tilted(scan, degrees=12, axis=0), labels


def _raised(scan: Scan, run: Array, degrees: float) -> Scan:
    return Scan(scan.xyz + np.outer(run, [0, 0, np.tan(np.radians(degrees))]), scan.intensity)


def _tilted(scan: Scan, degrees: float, axis: int) -> Scan:
    """The scan with that axis turned towards z."""
    angle = np.radians(degrees)
    turn = [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    matrix = np.eye(3)
    matrix[np.ix_([axis, 2], [axis, 2])] = turn
    return Scan(scan.xyz @ matrix, scan.intensity)


def merged(frames: Sequence[Frame]) -> Labelled:
    """Some frames of a drive as one cloud, by their poses."""
    xyz = np.vstack([scan.xyz @ pose[:3, :3].T + pose[:3, 3] for scan, _, pose in frames])
    intensity = np.concatenate([frame.scan.intensity for frame in frames])
    return Scan(xyz, intensity), nine_ids(np.concatenate([frame.raw for frame in frames]))
