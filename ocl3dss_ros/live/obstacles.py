"""Which points are obstacles, and why."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..core.classes import ClassInfo, find_class
from ..core.probabilities import probability_of
from ..core.scan import Array, Prediction
from ..geometry.reductions import gather
from ..methods.method import ObstaclePriors
from ..native.kernels import kernel
from ..settings import Settings, comma_list
from .fusion import Fused

FREE, RAISED, NOT_ALLOWED, UNTAUGHT = np.arange(4, dtype=np.uint8)
"""The values of the field `reason`. The last two are ground."""
_LEAST_WEIGHT = 4e-9
"""Of doubt, at a `free_confidence` of 0. The weight rises to 0.003 at 0.7, and to 1 at 1."""


class Rule(NamedTuple):
    """The ids of the classes that are free, of those among them that stand, and of the others."""

    free: list[int]
    standing: list[int]
    others: list[int]
    confidence: float
    untaught: float

    @classmethod
    def of(
        cls, table: Sequence[ClassInfo], priors: ObstaclePriors, settings: Settings
    ) -> "Rule":
        # A name that is no class yet may be taught later.
        named = {find_class(table, name) for name in comma_list(settings.free_classes or "")}
        free = [number for number in range(len(table)) if number in named]
        standing = [number for number in free if number in priors.raised_classes]
        others = [number for number in range(len(table)) if number not in named]
        return cls(
            free, standing, others, settings.free_confidence, priors.untaught_probability
        )


def find_obstacles(on_ground: Array, seen: Prediction, fused: Fused | None, rule: Rule) -> Array:
    """Each point's reason. It is free if it is on the ground and probably of a free class.

    The map decides only where the scan itself is in doubt or says free, so it hides nothing.
    """
    share, reasons = _as_ground(seen.probability, rule)
    if fused:
        voxels = fused.probabilities
        of_voxels = partial(probability_of, values=voxels.values, ids=voxels.ids)
        _, of_voxel = _as_ground(of_voxels, rule)
        open_from = min(1 - rule.confidence, rule.confidence)
        _overrule(reasons, share, open_from, fused.points, gather(of_voxel, voxels.of_point))
    reasons = np.where(on_ground, reasons, RAISED)
    if rule.standing:
        least = seen.probability(rule.standing)
        if fused:
            remembered = fused.probabilities(rule.standing)
            least[fused.points] = np.minimum(least[fused.points], remembered)
        reasons[~on_ground & (least >= rule.confidence) & (least > 0)] = FREE
    return reasons


def _as_ground(probability: Callable[[list[int]], Array], rule: Rule) -> tuple[Array, Array]:
    free, others = probability(rule.free), probability(rule.others)
    return _judge(free, others, rule.confidence, rule.untaught)


@kernel
def _judge(free: Array, others: Array, confidence: float, untaught: float) -> tuple[Array, Array]:
    """If each point were ground: the free classes' share of the probability, and its reason.

    Another street's road is much less known than the one that was taught, so doubt weighs little.
    But it grows without bound towards ground that no class explains at all.
    """
    shares, reasons = np.empty_like(free), np.empty(len(free), np.uint8)
    weight = _LEAST_WEIGHT ** (1 - confidence)
    for i in range(len(free)):
        known = free[i] + others[i]
        doubt = known * weight * max(1 - known, 1e-3) / max(known - untaught, 1e-6)
        shares[i] = share = free[i] / max(known + doubt, 1e-12)
        reason = NOT_ALLOWED if others[i] > doubt else UNTAUGHT
        reasons[i] = FREE if share >= confidence and share > 0 else reason
    return shares, reasons


@kernel
def _overrule(reasons: Array, share: Array, least: float, points: Array, fused: Array) -> None:
    for n, i in enumerate(points):
        reasons[i] = fused[n] if share[i] > least else reasons[i]
