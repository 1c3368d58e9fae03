"""What a solved model gives the voxels of one layer, in either version that keeps samples."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ...core.scan import Array
from ...features.extractor import LayerFeatures
from ..specification import SharedRule


class Candidates(NamedTuple):
    """Each voxel's candidate classes, and their scores. All arrays have a column a voxel."""

    classes: Array  # Places among those that were asked for. One column may stand for all.
    values: Array
    explained: Array  # How well any class explains the voxel.
    counts: Array  # Its points.
    descriptors: Array

    def compress(self, is_kept: Array) -> "Candidates":
        """The same for some of the voxels."""
        width = len(is_kept)
        return Candidates(*(a.compress(is_kept, -1) if a.shape[-1] == width else a for a in self))

    @classmethod
    def of_no_voxel(cls) -> "Candidates":
        rows = np.empty((1, 0), np.float32)
        return cls(rows.astype(np.uint16), rows, rows[0], rows[0], rows)


class Solution(Protocol):
    """The solved weights. `columns` are the places of some classes among all that were taught."""

    @property
    def rule(self) -> SharedRule: ...

    def channels(self, columns: Sequence[int]) -> int:
        """The channels that it can read."""

    def score(
        self, layer: LayerFeatures, is_ground: bool, channels: int, columns: Sequence[int]
    ) -> Candidates:
        """The scores of one tile's layer, smoothed."""

    def adapt(
        self, pieces: Sequence[Candidates], is_ground: bool, channels: int, columns: Sequence[int]
    ) -> None:
        """Add what the whole cloud says to the scores of all its tiles, in place."""
