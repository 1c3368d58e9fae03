"""From the probabilities of words over an image to labels for the points that it sees."""

import numpy as np

from ..core.scan import UNLABELLED, Array, Labels
from .projection import Sight, cells_of

_SURE = 0.6


def label_points(sight: Sight, probabilities: Array, voxel_size: float) -> Labels:
    """Each point's word, or UNLABELLED where it is unseen, unsure or none of the words."""
    labels = np.full(len(sight.scan), UNLABELLED, np.uint16)
    rows, columns = cells_of(sight.pixels, probabilities.shape[1:])
    own = probabilities[:-1, rows, columns]
    labels[sight.points] = np.where(own.max(axis=0) > _SURE, own.argmax(axis=0), UNLABELLED)
    return labels
