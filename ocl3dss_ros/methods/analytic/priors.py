"""The classes' shares of a cloud, as the voxels' own scores estimate them."""

import numpy as np

from ...core.scan import Array
from ..specification import SharedRule

_ROUNDS = 3


def class_priors(scores: Array, counts: Array, weight: float, rule: SharedRule) -> Array:
    """What is added to each class's score: the logarithm of its share of the votes, weighted.

    Training gave every class the same weight. The cloud's own shares make the rare ones rare. A
    voxel weighs as it does in sampling, and each round starts from the last one's shares, as in
    Saerens et al. (2002). `scores` have a row a class, and `counts` are the voxels' points.
    """
    weights = np.sqrt(counts, dtype=np.float32)
    # The softmax's exponentials serve every round.
    odds = np.exp(rule.vote_sharpness * (scores - scores.max(axis=0)))
    priors = np.zeros(len(odds), np.float32)
    for _ in range(_ROUNDS):
        factors = np.exp(rule.vote_sharpness * priors)
        votes = factors * np.einsum("cv,v", odds, weights / np.einsum("c,cv", factors, odds))
        shares = votes / max(votes.sum(), 1) + rule.least_share
        priors = (weight * np.log(shares)).astype(np.float32)
    return priors
