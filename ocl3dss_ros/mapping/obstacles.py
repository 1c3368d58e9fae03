"""Which points are obstacles, and why."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..core.probabilities import probability_of
from ..core.scan import Array, Prediction
from ..geometry.reductions import gather
from ..learner.class_table import ClassTable
from ..methods.method import ObstaclePriors
from ..native.kernels import kernel
from .fusion import Fused

# The values of the field `reason`.
FREE = np.uint8(0)
NON_GROUND = np.uint8(1)
FORBIDDEN_GROUND = np.uint8(2)
UNTAUGHT_GROUND = np.uint8(3)

_MIN_DOUBT_WEIGHT = 4e-9  # At a `free_confidence` of 0. It rises to 0.003 at 0.7, and to 1 at 1.


class FreeRule(NamedTuple):
    """What frees a point: the ids of the classes, and the probabilities."""

    free: list[int]
    free_when_raised: list[int]
    not_free: list[int]
    confidence: float
    untaught_probability: float

    @classmethod
    def of(cls, table: ClassTable, priors: ObstaclePriors, confidence: float) -> "FreeRule":
        free = [number for number, entry in table.of_id.items() if entry.is_free]
        not_free = [number for number, entry in table.of_id.items() if not entry.is_free]
        raised = [number for number in free if number in priors.raised_classes]
        return cls(free, raised, not_free, confidence, priors.untaught_probability)


def find_obstacles(
    on_ground: Array, prediction: Prediction, fused: Fused | None, rule: FreeRule
) -> Array:
    """Each point's reason. It is free if it is on the ground and probably of a free class.

    The map decides only where the scan itself is in doubt or says free, so it hides nothing.
    """
    free_share, reasons = _judge_as_ground(prediction.probability, rule)
    if fused:
        voxels = fused.probabilities
        of_voxels = partial(probability_of, values=voxels.values, ids=voxels.ids)
        _, voxel_reasons = _judge_as_ground(of_voxels, rule)
        doubtful_share = min(1 - rule.confidence, rule.confidence)
        map_reasons = gather(voxel_reasons, voxels.of_point)
        _overrule(reasons, free_share, doubtful_share, fused.points, map_reasons)
    reasons = np.where(on_ground, reasons, NON_GROUND)
    if rule.free_when_raised:
        least = prediction.probability(rule.free_when_raised)
        if fused:
            remembered = fused.probabilities(rule.free_when_raised)
            least[fused.points] = np.minimum(least[fused.points], remembered)
        reasons[~on_ground & (least >= rule.confidence) & (least > 0)] = FREE
    return reasons


def _judge_as_ground(
    probability: Callable[[list[int]], Array], rule: FreeRule
) -> tuple[Array, Array]:
    free = probability(rule.free)
    not_free = probability(rule.not_free)
    return _judge(free, not_free, rule.confidence, rule.untaught_probability)


@kernel
def _judge(free: Array, others: Array, confidence: float, untaught: float) -> tuple[Array, Array]:
    """If each point were ground: the free classes' share of the probability, and its reason.

    Another street's road is much less known than the one that was taught, so doubt weighs little.
    But it grows without bound towards ground that no class explains at all.
    """
    shares = np.empty_like(free)
    reasons = np.empty(len(free), np.uint8)
    weight = _MIN_DOUBT_WEIGHT ** (1 - confidence)
    for i in range(len(free)):
        known = free[i] + others[i]
        doubt = known * weight * max(1 - known, 1e-3) / max(known - untaught, 1e-6)
        shares[i] = share = free[i] / max(known + doubt, 1e-12)
        reason = FORBIDDEN_GROUND if others[i] > doubt else UNTAUGHT_GROUND
        reasons[i] = FREE if share >= confidence and share > 0 else reason
    return shares, reasons


@kernel
def _overrule(reasons: Array, share: Array, least: float, points: Array, fused: Array) -> None:
    for n, i in enumerate(points):
        reasons[i] = fused[n] if share[i] > least else reasons[i]
