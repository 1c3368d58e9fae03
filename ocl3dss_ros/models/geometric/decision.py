"""From each voxel's class scores to its label and confidence."""

from typing import NamedTuple

import numpy as np

from ...scan import Array
from .compiled import kernel
from .layers import Layer

OWN_SCORE = 0.7
"""What a class scores on its own samples, on average. The numbers below are relative to it."""
SEGMENT, WINDOW = 0.3, 0.2
"""The shares of a voxel's smoothed score that come from its segment and from its window."""
PRIOR = (0.08, 0.06)
"""The weight of the logarithm of a class's share of the scan: raised, and on the ground."""
FEW_LABELS, MOST_RELIANCE = 1000, 2.5
"""Scores from fewer labels are noisier, so the shares count for more, by up to this factor."""
KNOWN = (0.36, 0.56)
"""The least sum of scores that is not unknown, likewise."""
CONTEXT = 0.3
"""The most that its surroundings take from a score, so that a small, clear thing survives."""


class Decision(NamedTuple):
    """Of each voxel."""

    best: Array
    confidence: Array
    is_known: Array


def decide(layer: Layer, scores: Array, evidence: int) -> Decision:
    """`scores` has a row a voxel and a column a class, and `best` names a column."""
    own = scores.T.copy()
    smoothed = _smoothed(layer, scores, own)
    known = smoothed.sum(axis=0)
    # Training gave every class the same weight. This scan's own shares make the rare ones rare.
    votes = (_softmax(12 * smoothed) * np.sqrt(layer.counts)).sum(axis=1, keepdims=True)
    prior = np.log(votes / votes.sum() + 0.01)
    weight = PRIOR[layer.is_ground] * min(max(FEW_LABELS / evidence, 1), MOST_RELIANCE)
    final = np.maximum(smoothed + weight * (prior - prior.max()), own - CONTEXT)
    # What no class explains competes too, so an unknown voxel has a low confidence.
    odds = _softmax(7 * np.vstack([final, OWN_SCORE - known]))
    return Decision(final.argmax(axis=0), odds[:-1].max(axis=0), known >= KNOWN[layer.is_ground])


def _smoothed(layer: Layer, scores: Array, own: Array) -> Array:
    """A row a class, like `own`: the transposed `scores`."""
    level, segments = 2 if layer.is_ground else 1, layer.segments
    smoothed = (1 - SEGMENT - WINDOW) * own
    _add(np.multiply(segments.means(scores).T, SEGMENT, order="C"), segments.of_voxel, smoothed)
    _add(WINDOW * layer.means(scores, (level,))[0], layer.pyramid.cells[level], smoothed)
    return smoothed


@kernel
def _add(scores: Array, cells: Array, voxels: Array) -> None:
    for k in range(len(scores)):
        for i in range(len(cells)):
            voxels[k, i] += scores[k, cells[i]]


def _softmax(scores: Array) -> Array:
    odds = np.exp(scores - scores.max(axis=0))
    return odds / odds.sum(axis=0)
