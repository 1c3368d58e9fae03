"""Poses from the clouds alone, by KISS-ICP (Vizzo et al., 2023)."""

from importlib.util import find_spec

import numpy as np

from ..core.scan import Array, Scan, valid_part
from ..errors import InputError

_CELL, _NEAREST, _FARTHEST = 5, 10, 500
"""In voxels. At the outdoor size they are KISS-ICP's usual 1 m and 100 m."""
_FEWEST = 100


def has_estimator() -> bool:
    """Whether KISS-ICP is installed."""
    return find_spec("kiss_icp") is not None


def require_estimator() -> None:
    """Raise InputError, with the remedy, if KISS-ICP is missing."""
    if not has_estimator():
        raise InputError(
            "there are no poses, and KISS-ICP, which estimates them, is not installed: give TF or "
            "odometry, or install the extra, with pip install '.[odometry]' in the checkout"
        )


class Estimator:
    """Follows one sensor from its first cloud on."""

    def __init__(self, voxel_size: float) -> None:
        require_estimator()
        from kiss_icp.config import KISSConfig
        from kiss_icp.kiss_icp import KissICP

        config = KISSConfig()
        config.mapping.voxel_size, config.data.deskew = _CELL * voxel_size, False
        config.data.min_range, config.data.max_range = _NEAREST * voxel_size, _FARTHEST * voxel_size
        config.registration.max_num_threads = 1  # Sums on several would not repeat.
        self._icp = KissICP(config)

    def pose_of(self, scan: Scan) -> Array:
        """The sensor's pose at its next cloud, in the frame of the first."""
        if (count := int(scan.valid.sum())) < _FEWEST:
            raise InputError(f"its {count} valid points are too few to estimate one")
        self._icp.register_frame(valid_part(scan).xyz.astype(np.float64), np.empty(0))
        return self._icp.last_pose.copy()
