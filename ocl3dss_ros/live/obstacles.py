"""Which points are obstacles, and why."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..core.classes import ClassInfo, find_class
from ..core.probabilities import probability_of
from ..core.scan import Array, Prediction
from ..features.geometric.grid import gather
from ..native.kernels import kernel
from ..settings import Settings, comma_list
from .fusion import Fused

FREE, RAISED, NOT_ALLOWED, UNTAUGHT = np.arange(4, dtype=np.uint8)
"""The values of the field `reason`. The last two are ground."""
_UNKNOWN_WEIGHT = 0.03
"""On the ground, what no class explains counts so little. Another street's road is such ground."""


class Rule(NamedTuple):
    """The ids of the classes that are free, of those among them that stand, and of the others."""

    free: list[int]
    standing: list[int]
    others: list[int]
    confidence: float

    @classmethod
    def of(
        cls, table: Sequence[ClassInfo], standing: Collection[int], settings: Settings
    ) -> "Rule":
        # A name that is no class yet may be taught later.
        named = {find_class(table, name) for name in comma_list(settings.free_classes or "")}
        free = [number for number in range(len(table)) if number in named]
        others = [number for number in range(len(table)) if number not in named]
        return cls(free, [n for n in free if n in standing], others, settings.free_confidence)


def find_obstacles(on_ground: Array, seen: Prediction, fused: Fused | None, rule: Rule) -> Array:
    """Each point's reason. It is free if it is on the ground and probably of a free class.

    The map decides only where the scan itself is in doubt or says free, so it hides nothing.
    """
    share, reasons = _as_ground(seen.probability, rule)
    if fused:
        voxels = fused.probabilities
        of_voxel = _as_ground(partial(probability_of, values=voxels.values, ids=voxels.ids), rule)[
            1
        ]
        doubt = min(1 - rule.confidence, rule.confidence)
        _overrule(reasons, share, doubt, fused.points, gather(of_voxel, voxels.of_point))
    reasons = np.where(on_ground, reasons, RAISED)
    if rule.standing:
        least = seen.probability(rule.standing)
        if fused:
            least[fused.points] = np.minimum(
                least[fused.points], fused.probabilities(rule.standing)
            )
        reasons[~on_ground & (least >= rule.confidence) & (least > 0)] = FREE
    return reasons


def _as_ground(probability: Callable[[list[int]], Array], rule: Rule) -> tuple[Array, Array]:
    return _judge(probability(rule.free), probability(rule.others), rule.confidence)


@kernel
def _judge(free: Array, others: Array, confidence: float) -> tuple[Array, Array]:
    """If each point were ground: the free classes' share of the probability, and its reason."""
    shares, reasons = np.empty_like(free), np.empty(len(free), np.uint8)
    for i in range(len(free)):
        unknown = max(1 - free[i] - others[i], 1e-4) * _UNKNOWN_WEIGHT
        shares[i] = share = free[i] / (free[i] + others[i] + unknown)
        reason = NOT_ALLOWED if others[i] > unknown else UNTAUGHT
        reasons[i] = FREE if share >= confidence and share > 0 else reason
    return shares, reasons


@kernel
def _overrule(reasons: Array, share: Array, doubt: float, points: Array, fused: Array) -> None:
    for n, i in enumerate(points):
        reasons[i] = fused[n] if share[i] > doubt else reasons[i]
