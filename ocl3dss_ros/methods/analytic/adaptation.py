"""Adapting the scores to a cloud: to its classes' shares, and to how the classes look in it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.scan import Array
from ...features.extractor import UNIT
from ...native.kernels import kernel
from ...native.vectors import floats_at
from ..specification import DecisionRuleV3
from .batches import BATCH, batch_buffer, in_blocks, load_batch, score_batch
from .candidates import Candidates
from .priors import class_priors
from .products import lower_products, padded, solve_in_place

_VOTERS = 1500  # About how many voxels stand for a layer of a scan.
_MAX_STEP = 20  # From one of them to the next, as a map has more kinds of things.
_MAX_VOTERS = 100_000
_NO_CANDIDATE = -4  # A score that gets no vote.
_INTERCEPT = 3  # A large constant descriptor, whose weight the penalty then hardly holds back.


def adapt(
    pieces: Sequence[Candidates], class_count: int, prior_weight: float, rule: DecisionRuleV3
) -> None:
    """Add each class's prior to its scores, and its score by a ridge on the cloud's own votes."""
    count = sum(len(piece.counts) for piece in pieces)
    step = max(min(count // _VOTERS + 1, _MAX_STEP), count // _MAX_VOTERS + 1)
    voters = Candidates(*(_every(step, arrays) for arrays in zip(*pieces, strict=True)))
    scores = np.full((class_count, len(voters.counts)), _NO_CANDIDATE, np.float32)
    np.put_along_axis(scores, voters.classes, voters.values, axis=0)
    priors = class_priors(scores, voters.counts, prior_weight, rule)
    scores += priors[:, None]
    votes = np.exp(rule.vote_sharpness * (scores - scores.max(axis=0)))
    votes /= votes.sum(axis=0)
    # The rows of a channel that is not read are zero.
    rows = np.flatnonzero(voters.descriptors.any(axis=1))
    fitted = rule.adaptation * _ridge(voters.descriptors[rows], votes, rule)
    weights = np.zeros((len(voters.descriptors), class_count), np.float32)
    weights[rows] = fitted[:, :-1].T / UNIT
    blocks = in_blocks(weights)
    biases = priors + _INTERCEPT * fitted[:, -1]
    buffers = batch_buffer(len(weights)), batch_buffer(blocks[:, 0].size)
    for piece in pieces:
        _add_linear(piece.descriptors, blocks, biases, buffers, piece.classes, piece.values)


def _every(step: int, arrays: Sequence[Array]) -> Array:
    return np.concatenate([array[..., ::step] for array in arrays], axis=-1)


def _ridge(descriptors: Array, votes: Array, rule: DecisionRuleV3) -> Array:
    """For each class, a row of the weights that predict its votes. The last is the intercept's.

    Voxels that look alike then agree, wherever they are, so a class that wins only scattered
    voxels of a wall loses those too.
    """
    size = len(descriptors) + 1
    count = votes.shape[1]
    rarity = (votes.mean(axis=1) + rule.least_share) ** -0.5
    weights = np.einsum("c,cv", rarity, votes)
    rows = np.zeros((size + len(votes), padded(count)), np.float32)
    np.multiply(descriptors, np.float32(1 / UNIT), out=rows[: size - 1, :count])
    rows[size - 1, :count] = _INTERCEPT
    rows[size:, :count] = votes
    rows[:, :count] *= np.sqrt(weights / weights.sum())
    system = np.zeros((len(rows), padded(size)), np.float32)
    lower_products(rows, rows[:size], system)
    system[np.diag_indices(size)] += rule.adaptation_penalty
    solve_in_place(system, size)
    return system[size:, :size]


@kernel
def _add_linear(
    descriptors: Array, blocks: Array, biases: Array, buffers: Any, classes: Array, values: Array
) -> None:
    batch, sums = buffers
    for done in range(0, values.shape[1], BATCH):
        count = min(BATCH, values.shape[1] - done)
        load_batch(descriptors, done, count, floats_at(batch.ctypes.data))
        score_batch(batch, blocks, biases, sums)
        for k in range(len(values)):
            for i in range(count):
                voxel = np.uint64(done + i)
                values[k, voxel] += sums[classes[k, voxel], i]
