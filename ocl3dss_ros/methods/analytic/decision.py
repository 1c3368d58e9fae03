"""From smoothed scores to probabilities.

Scores have a column a voxel: a row for each class, and last how well any class explains it.
"""

from collections.abc import Sequence

import numpy as np

from ...core.scan import Array
from ...native.kernels import kernel
from ..specification import DecisionRuleV2

_EVERY, _ROUNDS = 4, 3
"""One voxel in so many votes, so many times."""


def class_priors(
    pieces: Sequence[Array], counts: Sequence[Array], is_ground: bool, rule: DecisionRuleV2
) -> Array:
    """What is added to each class's score in one layer, from its share of the whole cloud's votes.

    Training gave every class the same weight. The cloud's own shares make the rare ones rare. A
    voxel weighs as it does in sampling, and each round starts from the last one's shares, as in
    Saerens et al. (2002).
    """
    voters = np.hstack([scores[:-1, ::_EVERY] for scores in pieces])
    weights = np.sqrt(np.concatenate([points[::_EVERY] for points in counts]), dtype=np.float32)
    # The softmax's exponentials serve every round.
    odds = np.exp(rule.vote_sharpness * (voters - voters.max(axis=0)))
    priors = np.zeros(len(odds), np.float32)
    for _ in range(_ROUNDS):
        factors = np.exp(rule.vote_sharpness * priors)
        votes = factors * np.einsum("cv,v", odds, weights / np.einsum("c,cv", factors, odds))
        shares = votes / max(votes.sum(), 1) + rule.least_share
        priors = (rule.prior_weight[is_ground] * np.log(shares)).astype(np.float32)
    return priors


def decide(
    scores: Array, is_ground: bool, priors: Array, rule: DecisionRuleV2
) -> tuple[Array, Array, Array]:
    """Each voxel's best row, its probability, and whether the voxel is of any class at all.

    The classes' rows become their probabilities.
    """
    classes, explained = scores[:-1], scores[-1]
    classes += priors[:, None]
    classes *= rule.sharpness[is_ground]
    known = known_share(explained, is_ground, rule)
    best, highest = np.zeros(len(known), np.uint16), classes[0].copy()
    _best(classes, best, highest)
    classes -= highest
    confidence = known / np.exp(classes, out=classes).sum(axis=0)
    classes *= confidence
    return best, confidence, explained >= rule.least_known


def known_share(explained: Array, is_ground: bool, rule: DecisionRuleV2) -> Array:
    """The probability of being in any class at all."""
    return 0.5 + 0.5 * np.tanh(
        (explained - rule.least_known) * (rule.known_sharpness[is_ground] / 2)
    )


@kernel
def _best(scores: Array, rows: Array, highest: Array) -> None:
    """Ten times as fast as NumPy's argmax down the columns."""
    for k in range(1, len(scores)):
        for i in range(len(rows)):
            rows[i] = k if scores[k, i] > highest[i] else rows[i]
            highest[i] = max(highest[i], scores[k, i])
