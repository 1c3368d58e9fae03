"""Scores over the nine classes, in percent. An unknown point counts as wrong."""

from collections.abc import Callable, Iterable

import numpy as np

from ocl3dss_ros.core.scan import Array, Labels, Prediction, Scan

from .drives import NINE

Labelled = tuple[Scan, Labels]


def count_pairs(truth: Array, labels: Array) -> Array:
    """A row for each true class, and a column for each predicted one; the last is unknown."""
    size = len(NINE)
    is_scored = truth < size
    cells = truth[is_scored] * (size + 1) + np.minimum(labels[is_scored], size)
    return np.bincount(cells, minlength=size * (size + 1)).reshape(size, size + 1)


def confusion(predict: Callable[[Scan], Prediction], scans: Iterable[Labelled]) -> Array:
    return sum(count_pairs(truth, predict(scan).labels) for scan, truth in scans)


def iou(counts: Array) -> Array:
    hits = np.diag(counts)
    return 100 * hits / np.maximum(counts.sum(axis=1) + counts.sum(axis=0)[:-1] - hits, 1)


def miou(counts: Array) -> float:
    """The mean over the classes that have any point."""
    return float(iou(counts)[counts.any(axis=1)].mean())
