"""Comparing voxels with one another and with what was taught, by their descriptors."""

from collections.abc import Sequence
from math import ceil

import numpy as np

from ...features.extractor import UNIT, FeatureRows
from .channels import descriptor_rows
from .linear_algebra import in_parallel, squared_distances
from .predictor import AnalyticPredictor, PiecedProbabilities
from .samples import Samples

_MAX_SAMPLES = 32768  # That a scan's distance from the taught is measured on.
_MAX_VOXELS = 1000
_BLOCKS = 8  # Of those voxels, to bound the memory.


def some_samples(parts: Sequence[Samples], most: int, one_in: int = 1) -> Samples:
    """The first samples of each part, which are equally many from each of its clicks or scans."""
    quota = max(most // len(parts), 1)
    return Samples.joined([part.part(0, min(ceil(part.size / one_in), quota)) for part in parts])


def distance_from_taught(predictor: AnalyticPredictor, seen: PiecedProbabilities) -> float:
    """The mean distance from a voxel to the nearest sample of its layer, for each descriptor.

    Backgrounds count too, or the very scene that was taught would lie far from its few classes.
    """
    samples = some_samples([*predictor.samples, *predictor.backgrounds], _MAX_SAMPLES)
    voxels = sum(part.step * part.values.shape[1] for part in seen.subsamples)

    def part_of_mean(is_ground: bool) -> float:
        parts = [part for part in seen.subsamples if part.is_ground == is_ground]
        if not parts:
            return 0
        weights = np.concatenate([np.full(p.values.shape[1], p.step / voxels) for p in parts])
        step = len(weights) // _MAX_VOXELS + 1
        rows = _compared_rows(predictor.extractor.rows(is_ground), seen.channels)
        own = np.hstack([part.values for part in parts])[rows, ::step].T / np.float32(UNIT)
        taught = samples.values[samples.on_ground == is_ground][:, rows] / np.float32(UNIT)
        # Where nothing was taught in the layer, each descriptor is off by about its whole range.
        blocks = (squared_distances(block, taught) for block in np.array_split(own, _BLOCKS))
        nearest = np.concatenate([block.min(axis=1, initial=len(rows)) for block in blocks])
        return float(np.average(np.sqrt(nearest), weights=weights[::step]) * weights.sum())

    # One scale serves both layers, so the ground, with its fewer descriptors, counts for less.
    width = len(_compared_rows(predictor.extractor.rows(False), seen.channels))
    return float(sum(in_parallel(part_of_mean, (False, True), 1)) / np.sqrt(width))


def _compared_rows(rows: FeatureRows, channels: int) -> list[int]:
    """Not the pretrained network's, which was trained to be the same in every street."""
    if rows.kinds:
        rows = rows._replace(learned=range(0), kinds=range(0))
    return descriptor_rows(rows, channels)
