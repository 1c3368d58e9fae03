"""Which points are obstacles, and why."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from ..core.classes import ClassInfo, find_class
from ..core.scan import Array, Prediction
from ..settings import Settings, comma_list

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
        free, others = ([n for n in range(len(table)) if (n in named) == side] for side in (1, 0))
        return cls(free, [n for n in free if n in standing], others, settings.free_confidence)


def find_obstacles(
    on_ground: Array, seen: Prediction, fused: Prediction | None, rule: Rule
) -> Array:
    """Each point's reason. It is free if it is on the ground and probably of a free class.

    Fused evidence decides only where the scan itself is in doubt or says free, so it hides nothing.
    """
    share, reasons = _ground(seen, rule)
    if fused:
        is_open = share > min(1 - rule.confidence, rule.confidence)
        reasons = np.where(is_open, _ground(fused, rule)[1], reasons)
    reasons = np.where(on_ground, reasons, RAISED)
    if rule.standing:
        least = np.minimum.reduce([p.probability(rule.standing) for p in (seen, fused) if p])
        reasons[~on_ground & (least >= rule.confidence) & (least > 0)] = FREE
    return reasons


def _ground(prediction: Prediction, rule: Rule) -> tuple[Array, Array]:
    """If each point were ground: the free classes' share of the probability, and its reason."""
    free, others = prediction.probability(rule.free), prediction.probability(rule.others)
    unknown = np.maximum(1 - free - others, 1e-4) * _UNKNOWN_WEIGHT
    share = free / (free + others + unknown)
    is_free = (share >= rule.confidence) & (free > 0)
    return share, np.where(is_free, FREE, np.where(others > unknown, NOT_ALLOWED, UNTAUGHT))
