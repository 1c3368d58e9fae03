"""From smoothed scores to probabilities.

Scores have a column a voxel: a row for each class, and last how well any class explains it.
"""

from collections.abc import Sequence

import numpy as np

from ...core.scan import Array
from ..specification import DecisionRuleV2


def class_priors(pieces: Sequence[Array], is_ground: bool, rule: DecisionRuleV2) -> Array:
    """What is added to each class's score in one layer, from its share of the whole cloud's votes.

    Training gave every class the same weight. The cloud's own shares make the rare ones rare.
    """
    votes = sum(_softmax(rule.vote_sharpness * piece[:-1]).sum(axis=1) for piece in pieces)
    prior = np.log(votes / max(np.sum(votes), 1) + rule.least_share)
    return (rule.prior_weight[is_ground] * prior).astype(np.float32)


def decide(scores: Array, priors: Array, rule: DecisionRuleV2) -> tuple[Array, Array, Array]:
    """Each voxel's best row, its probability, and whether the voxel is of any class at all.

    The classes' rows become their probabilities.
    """
    classes, explained = scores[:-1], scores[-1]
    classes += priors[:, None]
    classes *= rule.sharpness
    known = 0.5 + 0.5 * np.tanh((explained - rule.least_known) * (rule.known_sharpness / 2))
    best = _softmax(classes).argmax(axis=0)
    classes *= known
    return best, classes.max(axis=0), explained >= rule.least_known


def _softmax(scores: Array) -> Array:
    """In place."""
    scores -= scores.max(axis=0)
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=0)
    return scores
