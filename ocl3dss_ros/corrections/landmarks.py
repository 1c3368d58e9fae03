"""Whether a pose still puts a correction at its place. Lengths are in voxels.

Odometry starts anywhere, and drifts, so a pose alone does not prove that.
"""

from functools import cached_property
from typing import Any

import numpy as np

from ..core.scan import Array, Scan, valid_sample
from ..geometry.rigid import transformed
from .surroundings import Surroundings, thinned

MIN_LANDMARKS = 20  # With fewer, as on an open field, a place cannot be known again.
_MAX_LANDMARKS = 200
_MIN_HEIGHT = 2.0  # The ground is alike everywhere.
_SPACING = 3.0
_MAX_MISS = 1.5  # From a landmark to the scan's nearest point.
_MIN_FOUND = 0.5  # The share of them that the scan must show.
_SCAN_SAMPLE = 60_000


def landmarks_of(around: Surroundings, voxel_size: float) -> Array:
    """Evenly spread points of what stands there."""
    raised = around.xyz[around.height > _MIN_HEIGHT * voxel_size]
    spread = raised[thinned(raised, _SPACING * voxel_size)]
    return spread[:: len(spread) // _MAX_LANDMARKS + 1].copy()


class LandmarkSearch:
    """Looks for landmarks in a levelled scan."""

    def __init__(self, scan: Scan, voxel_size: float) -> None:
        self._scan = scan
        self._max_miss = _MAX_MISS * voxel_size

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree  # Slow to import.

        sample = valid_sample(self._scan, self._scan.xyz, _SCAN_SAMPLE)
        return KDTree(sample, balanced_tree=False, compact_nodes=False)

    def finds(self, landmarks: Array, to_scan: Array) -> bool:
        """Whether the scan shows enough of them where that pose puts them."""
        if len(landmarks) < MIN_LANDMARKS:
            return False
        misses = self._tree.query(
            transformed(to_scan, landmarks), distance_upper_bound=self._max_miss
        )[0]
        return bool(np.isfinite(misses).mean() >= _MIN_FOUND)
