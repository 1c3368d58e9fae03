"""From each voxel's class scores to its label and confidence."""

from typing import NamedTuple

import numpy as np

from ...scan import Array
from .layers import Layer

SEGMENT, WINDOW = 0.3, 0.2
"""The shares of a voxel's smoothed score that come from its segment and from its window."""
PRIOR = (0.1, 0.05)
"""The weight of a class's share of the scan, for the raised layer and for the ground."""
KNOWN = (0.4, 0.5)
"""The least sum of scores that is not unknown, likewise."""
POWER = 1
SHARP = 6
KP = 1


class Decision(NamedTuple):
    """Of each voxel."""

    best: Array
    confidence: Array
    is_known: Array


def decide(layer: Layer, scores: Array) -> Decision:
    """`scores` has a row a voxel and a column a class, and `best` names a column."""
    scores = _smooth(layer, scores)
    known = scores.sum(axis=0)
    # Training gave every class the same weight. This scan's own shares put the rare ones back.
    w = layer.counts**POWER
    shares = (_softmax(12 * scores) * w).sum(axis=1) / w.sum()
    scores += PRIOR[layer.is_ground] * np.log(shares + 0.003)[:, None]
    familiarity = 1 / (1 + np.exp(np.minimum(6 * (KNOWN[layer.is_ground] - known), 50)))
    confidence = _softmax(SHARP * scores).max(axis=0) * familiarity**KP
    return Decision(scores.argmax(axis=0), confidence, known >= KNOWN[layer.is_ground])


def _smooth(layer: Layer, scores: Array) -> Array:
    """A row a class."""
    level = 2 if layer.is_ground else 1
    window = layer.means(scores, (level,))[0].take(layer.pyramid.cells[level], axis=1)
    segment = layer.segments.means(scores).T.take(layer.segments.of_voxel, axis=1)
    return (1 - SEGMENT - WINDOW) * scores.T.copy() + SEGMENT * segment + WINDOW * window


def _softmax(scores: Array) -> Array:
    odds = np.exp(scores - scores.max(axis=0))
    return odds / odds.sum(axis=0)
