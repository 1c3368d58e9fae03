"""Keeping only a few labels of a scan."""

import numpy as np

from .scan import UNLABELLED, Labels


def keep_points(labels: Labels, count: int, rng: np.random.Generator) -> Labels:
    """Keep `count` points of each label, OTHER included. The rest become UNLABELLED."""
    kept = np.full_like(labels, UNLABELLED)
    for label in np.unique(labels[labels != UNLABELLED]):
        points = np.flatnonzero(labels == label)
        kept[rng.choice(points, min(count, len(points)), replace=False)] = label
    return kept
