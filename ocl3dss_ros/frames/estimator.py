"""Poses from the clouds themselves, by KISS-ICP (Vizzo et al., 2023)."""

from importlib.util import find_spec

import numpy as np

from ..core.scan import Array
from ..errors import InputError
from ..geometry.rigid import transformed
from .mounting import Preprocessed

# KISS-ICP's lengths, in voxels. At the outdoor size they are its usual 1 m and 100 m.
_VOXEL = 5
_MIN_RANGE = 10
_MAX_RANGE = 500
_MIN_POINTS = 100


class Estimator:
    """It follows one lidar from its first cloud on."""

    def __init__(self, voxel_size: float) -> None:
        require_estimator()
        from kiss_icp.config import KISSConfig
        from kiss_icp.kiss_icp import KissICP

        config = KISSConfig()
        config.mapping.voxel_size = _VOXEL * voxel_size
        config.data.min_range = _MIN_RANGE * voxel_size
        config.data.max_range = _MAX_RANGE * voxel_size
        config.data.deskew = False
        config.registration.max_num_threads = 1  # Sums on several would not repeat.
        self._icp = KissICP(config)
        self._is_map_deskewed = False

    def register(self, cloud: Preprocessed) -> Array:
        """The pose of the next cloud's own axes, in the first one's levelled frame."""
        icp = self._icp
        valid = cloud.scan.valid
        xyz = cloud.scan.xyz.compress(valid, axis=0).astype(np.float64)
        if len(xyz) < _MIN_POINTS:
            raise InputError(f"its {len(xyz)} valid points are too few to estimate one")
        if cloud.sweep and not self._is_map_deskewed:
            # The first clouds came before any motion was known, and fit only one as bent as they.
            bent = transformed(cloud.rotation, cloud.source.xyz.compress(valid, axis=0), np.float64)
            icp.register_frame(bent, np.empty(0))
            icp.local_map.clear()
            in_range = icp.preprocessor.preprocess(xyz, np.empty(0), np.eye(4))
            icp.local_map.update(icp.voxelize(in_range)[1], icp.last_pose)
            self._is_map_deskewed = True
        else:
            icp.register_frame(xyz, np.empty(0))
        return icp.last_pose @ cloud.rotation


def require_estimator() -> None:
    """Raise InputError, with the remedy, if KISS-ICP is missing."""
    if not has_estimator():
        raise InputError(
            "there are no poses, and KISS-ICP, which estimates them, is not installed: give TF or "
            "odometry, or install the extra, with pip install '.[odometry]' in the checkout"
        )


def has_estimator() -> bool:
    """Whether KISS-ICP is installed."""
    return find_spec("kiss_icp") is not None
